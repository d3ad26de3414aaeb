"""Small helpers for names, and for numbers in messages."""

import re

_SEPARATORS = re.compile(r"[\s_-]+")


def fold(name: str) -> str:
    """The spelling that `Guest Count`, `guestCount`, `guest_count` and `guest-count` have in common."""
    return _SEPARATORS.sub("", name).casefold()


def count(number: int, noun: str) -> str:
    """Such as `1 run` or `1,200 runs`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float | None, *, digits: int = 1) -> str:
    """Such as `62.5%`. It never rounds to 0% or 100% unless it is exactly that."""
    if share is None:
        return "-"
    step = 0.01 / 10**digits
    return f"{min(max(share, step), 1 - step) if 0 < share < 1 else share:.{digits}%}"
