"""The rule actions that read a value out of text: `date`, `number`, `money` and `extract`.

Each returns the text unchanged where it holds no value or more than one, so validation still reports it.
"""

import math
import re
from functools import lru_cache

import regex

from workbench.core.values import Json, shorten
from workbench.core.written_values import DateOrder, amount_of, as_json_number, currency_spellings, read_date

_MAX_PATTERN = 400
_MAX_REPEATS = 100_000  # The product of all {n} counts. Compiling takes memory in step with it.
_MAX_SECONDS = 0.2


def to_date(text: str, order: DateOrder | None, locale: str | None) -> str:
    day = read_date(text, order, locale or "en")
    return day.isoformat() if day else text


def to_number(text: str, locale: str | None, currency: str | None) -> Json:
    """Any unit but the currency's own would be lost, so text with one is left as it is."""
    amount = amount_of(text, locale)
    units = currency_spellings(currency, locale or "en") if currency else frozenset()
    if amount is None or (amount.unit and amount.unit not in units):
        return text
    return text if (number := as_json_number(amount.number)) is None else number


def extract(text: str, pattern: str) -> str:
    """Raises TimeoutError if the pattern backtracks for too long."""
    compiled = read_pattern(pattern)
    found = {match[compiled.groups] for match in compiled.finditer(text, timeout=_MAX_SECONDS)}
    found -= {None, ""}
    return found.pop() if len(found) == 1 else text


@lru_cache(maxsize=256)
def read_pattern(pattern: str) -> "regex.Pattern[str]":
    """Raises ValueError for a pattern that cannot be used."""
    counts = (max(int(digits[:7]), 1) for digits in re.findall(r"\{\s*(\d+)", pattern))
    if len(pattern) > _MAX_PATTERN or math.prod(counts) > _MAX_REPEATS:
        raise ValueError("The pattern is too large. Shorten it, or write + in place of large counts.")
    try:
        compiled = regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"{shorten(pattern)!r} is not a valid regular expression: {error}.") from None
    if compiled.groups > 1:
        raise ValueError("The pattern has several groups. Keep one for the value, and write others as (?:…).")
    return compiled
