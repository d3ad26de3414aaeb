"""Small helpers for names, and for numbers in messages."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from workbench.core.values import shorten

_SEPARATORS = re.compile(r"[\s_-]+")


@lru_cache(maxsize=4096)  # The same few names come with every row.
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


def some(texts: Sequence[str], limit: int = 3) -> str:
    """Such as `a.pdf, b.pdf, c.pdf and 12 more`."""
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def quoted(names: Iterable[str]) -> str:
    """Names from the user's file, such as its columns, for a message."""
    return some([repr(shorten(name)) for name in names], 20)


def first_lines(lines: Sequence[str], limit: int) -> list[str]:
    """With one more line that says how many were left out, if any were."""
    return [*lines[:limit], f"… and {len(lines) - limit:,} more."] if len(lines) > limit else list(lines)
