"""Converts scalars of the wrong type or letter case, where only one conversion is possible."""

import math
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import NamedTuple

from workbench.core.values import Json
from workbench.pipeline.parsing.bare import GROUPED_NUMBER
from workbench.pipeline.parsing.lexicon import NUMBER
from workbench.schema.index import Form

_NUMBER = re.compile(NUMBER)
_GROUPED = re.compile(GROUPED_NUMBER)
_BOOLEANS = {"true": True, "false": False}
_BOOLEAN_WORDS = {"yes": True, "no": False}
_MAX_DIGITS = 400


class Retyped(NamedTuple):
    value: Json
    kind: str
    reason: str


def readings(value: Json, form: Form, spelling: Callable[[float], str | None]) -> Iterator[Retyped]:
    """The conversions of `value` that this form allows. `spelling` gives a float as the reply wrote it."""
    if isinstance(value, str):
        yield from _from_string(value, form)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        # Use the reply's own digits, since 1.50 and 1.5 are different strings and floats round long numbers.
        written = str(value) if isinstance(value, int) else spelling(value)
        if written and isinstance(value, float) and (whole := _number(written, form)) is not None:
            yield Retyped(whole, "scalar_types", "A whole number written with a decimal point")
        elif written and "string" in form.types:
            yield Retyped(written, "scalar_types", "A number where the schema wants a string")


def _from_string(text: str, form: Form) -> Iterator[Retyped]:
    alike = [
        member
        for member in form.members or ()
        if isinstance(member, str) and member.casefold() == text.casefold()
    ]
    if len(alike) == 1:
        yield Retyped(alike[0], "enum_case", "An enum member in another letter case")
    word = text.strip().lower()
    if "null" in form.types and "string" not in form.types and word == "null":
        yield Retyped(None, "scalar_types", "Null written as a string")
    if "boolean" in form.types and word in _BOOLEANS:
        yield Retyped(_BOOLEANS[word], "scalar_types", "A boolean written as a string")
    if "boolean" in form.types and word in _BOOLEAN_WORDS:
        yield Retyped(_BOOLEAN_WORDS[word], "boolean_words", "A word read as a boolean")
    if _NUMBER.fullmatch(word) and (number := _number(word, form)) is not None:
        yield Retyped(number, "scalar_types", "A number written as a string")
    if _GROUPED.fullmatch(word) and (number := _number(word.replace(",", ""), form)) is not None:
        yield Retyped(number, "thousands_separators", "The commas were read as thousands separators")


def _number(written: str, form: Form) -> int | float | None:
    if "integer" not in form.types or len(written) > _MAX_DIGITS:
        return None
    if written.lstrip("-").isdigit():
        return int(written)
    if not math.isfinite(rounded := float(written)) or (
        not rounded and written.lower().partition("e")[0].strip("-0.")
    ):
        return None
    if "number" in form.types:
        return rounded
    exact = Decimal(written) if rounded else Decimal(0)
    return int(exact) if exact == int(exact) else None
