"""The ways to compare one scalar with its expected value."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import TypeAlias

from rapidfuzz.fuzz import ratio, token_sort_ratio

from workbench.core.values import Json, same
from workbench.core.written_values import amount_of, normalize_text, same_written_value
from workbench.scoring.settings import Comparison

Verdict: TypeAlias = tuple[bool, str]  # Whether the value is right, and the reason if one is worth showing.


def matcher(comparison: Comparison) -> Callable[[Json, Json], Verdict]:
    """A function of the value and the expected value, neither of which is null."""
    if comparison.exact:
        return _exact
    if comparison.within is not None:
        return partial(_within, str(comparison.within))
    if comparison.similar is not None:
        return partial(_similar, comparison.similar)
    return _tolerant


def _exact(value: Json, expected: Json) -> Verdict:
    return same(value, expected), ""


def _tolerant(value: Json, expected: Json) -> Verdict:
    return same_written_value(value, expected), ""


def _within(tolerance: str, value: Json, expected: Json) -> Verdict:
    if same_written_value(value, expected):
        return True, ""
    given, wanted = amount_of(value), amount_of(expected)
    # Comparing the units alone, as amounts of 1, applies the usual rule: $5 may be 5, but 5 kg is not 5 g.
    if not given or not wanted or not same_written_value(f"1 {given.unit}", f"1 {wanted.unit}"):
        return False, ""
    # Decimal arithmetic, because with floats 1.1 - 1.0 is more than 0.1.
    allowed = Decimal(tolerance.rstrip(" %"))
    if tolerance.endswith("%"):
        allowed *= abs(wanted.number) / 100
    distance = abs(given.number - wanted.number)
    return distance <= allowed, f"off by {distance.normalize():f}; the tolerance is {tolerance}"


def _similar(minimum: float, value: Json, expected: Json) -> Verdict:
    if same_written_value(value, expected):
        return True, ""
    if not isinstance(value, str) or not isinstance(expected, str):
        return False, ""
    texts = normalize_text(value), normalize_text(expected)
    similarity = round(max(ratio(*texts), token_sort_ratio(*texts)) / 100, 9)
    return similarity >= minimum, f"similarity {similarity:.2f}; the minimum is {minimum:g}"
