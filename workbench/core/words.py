"""Small helpers for names and for counts in messages."""

import re

_SEPARATORS = re.compile(r"[\s_-]+")


def fold(name: str) -> str:
    """The spelling that `Guest Count`, `guestCount`, `guest_count` and `guest-count` have in common."""
    return _SEPARATORS.sub("", name).casefold()


def count(number: int, noun: str) -> str:
    """Such as `1 run` or `1,200 runs`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
