"""Whether one scalar matches its expected value. The schema decides how much tolerance there is."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.fuzz import ratio, token_sort_ratio

from workbench.core.values import Json, same
from workbench.core.written_values import (
    Amount,
    DateOrder,
    amount_of,
    as_json_number,
    decimal_marks_shown,
    has_unclear_mark,
    in_century,
    is_money,
    normalize_text,
    read_amount,
    read_date,
)
from workbench.schema.compiled import TYPES
from workbench.schema.index import Form
from workbench.scoring.settings import FieldSetting

# What may stand beside a number in a text that is plainly an amount, apart from a currency.
_UNITS = frozenset(["%", "kg", "g", "mg", "lb", "lbs", "oz", "km", "m", "cm", "mm", "ft", "l", "ml", "kwh"])
_CODE = re.compile(r"\de[+-]?\d|^\s*\+(?: ?\d){7,}\s*$", re.IGNORECASE)  # 2E3, or a phone number.
# The last word in the name of a field whose digits are no amount: the clause 4.10 is not 4.1.
_CODE_NAMES = frozenset(["code", "id", "icd", "sku", "version", "clause", "section", "ref", "reference"])
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_DIGIT = re.compile(r"\d")
# A space is extra unless it parts two letters or two numbers: "1, 5" is not "1,5".
_NEEDED_OR_EXTRA_SPACE = re.compile(r"((?<=[^\W\d]) (?=[^\W\d])|(?<=\d)[.,]? [.,]?(?=\d))| ")
_RAISED_OR_LOWERED = ("<super>", "<sub>", "<fraction>")


class Match(NamedTuple):
    is_right: bool
    reason: str = ""  # Only if one is worth showing.


_RIGHT, _WRONG = Match(True), Match(False)
_cached_amount = lru_cache(maxsize=4096, typed=True)(amount_of)  # Pairing reads each item several times.


class Matcher:
    """Compares the scalars at one place in the schema. Neither side is ever null."""

    def __init__(self, setting: FieldSetting, forms: Sequence[Form], name: str = "") -> None:
        self._is_exact, self._within, self._similar = setting.exact, setting.within, setting.similar
        self._date_order = setting.dates
        self._members = [member for form in forms for member in form.members or ()]
        self._is_number = any(
            len(form.types) < len(TYPES) and not form.types.isdisjoint(("number", "integer"))
            for form in forms
        )
        words = [word.lower().removesuffix("s") for word in _NAME_WORD.findall(name)]
        words = [word for word in words if word not in ("number", "no")]  # As in clause_number.
        self._is_code = bool(words) and words[-1] in _CODE_NAMES and not self._is_number

    def match(self, value: Json, expected: Json) -> Match:
        if self._is_exact:
            return _RIGHT if same(value, expected) else _WRONG
        if self._is_same(value, expected):
            return _RIGHT
        if self._within is not None:
            return _within(str(self._within), value, expected)
        if self._similar is not None:
            return _similar(self._similar, value, expected)
        return _WRONG

    def key(self, scalar: Json) -> Hashable:
        """A quick stand-in for `match`, by which list items are paired: most spellings have one key."""
        if isinstance(scalar, bool):
            return ("boolean", scalar)  # In Python, True equals 1.
        if not isinstance(scalar, str) or self._is_exact:
            return scalar  # type: ignore[no-any-return]
        if self._members and (named := members_named(scalar, self._members)):
            return named[0]  # type: ignore[no-any-return]
        if _DIGIT.search(scalar) and (amount := self._amount(scalar)):
            return as_json_number(amount.number) or amount.number
        return _compact(scalar)

    def _is_same(self, value: Json, expected: Json) -> bool:
        if isinstance(value, bool) or isinstance(expected, bool):
            return value is expected
        if value == expected:
            return True
        if self._members and (named := members_named(expected, self._members)):
            return len(named) == 1 and same(value, named[0])
        are_texts = isinstance(value, str) and isinstance(expected, str)
        if are_texts and (value.lower() == expected.lower() or _compact(value) == _compact(expected)):
            return True
        if are_texts and not (_DIGIT.search(value) and _DIGIT.search(expected)):
            return False  # Neither amounts nor dates, so the slower readings below can be skipped.
        if (given := self._amount(value, expected)) and (wanted := self._amount(expected, value)):
            return given.number == wanted.number and _is_same_unit(given, wanted)
        return are_texts and _is_same_date(value, expected, self._date_order)

    def _amount(self, scalar: Json, other: Json = None) -> Amount | None:
        """`other` is what it is compared with, which may show the decimal mark."""
        amount = _cached_amount(scalar)
        if amount is None or not isinstance(scalar, str):
            return amount
        if (self._is_code and isinstance(other, str | None)) or (
            _CODE.search(scalar) and not self._is_number
        ):
            return None
        if has_unclear_mark(scalar, "."):
            if isinstance(other, str) and decimal_marks_shown([other]) == {","}:
                amount = read_amount(scalar, ",") or amount
            elif is_money(amount.unit) and amount.number * 1000 % 10 == 0:
                return None  # Nobody writes 1.5 euros as 1.500 €, but it is not surely 1,500 either.
        ends_with_unit = amount.unit in _UNITS and normalize_text(scalar).endswith(amount.unit)
        return amount if not amount.unit or is_money(amount.unit) or ends_with_unit else None


def members_named(label: Json, members: Sequence[Json]) -> list[Json]:
    """The enum members that a label may mean. People type labels in another case, and tables lose types."""
    if isinstance(label, str) and label in members:
        return [label]
    if exact := [member for member in members if same(label, member)]:
        return exact[:1]
    if not members or isinstance(label, bool | dict | list):
        return []
    # Variants, and the alternatives of a union, often list the same members.
    scalars = dict.fromkeys(each for each in members if not isinstance(each, bool | dict | list | None))
    if retyped := [member for member in scalars if _compact(str(member)) == _compact(str(label))]:
        return retyped
    amount = amount_of(label)
    return [
        member
        for member in scalars
        if amount and isinstance(member, str) != isinstance(label, str) and amount_of(member) == amount
    ]


@lru_cache(maxsize=4096)
def _compact(text: str) -> str:
    """The text without case, extra spaces or Unicode form. Raised digits stay: 10⁶ is not 106."""
    if not text.isascii():
        text = "".join(
            f"<{ord(char)}>" if unicodedata.decomposition(char).startswith(_RAISED_OR_LOWERED) else char
            for char in text
        )
    text = normalize_text(text)
    return _NEEDED_OR_EXTRA_SPACE.sub(lambda space: space[1] or "", text) if " " in text else text


def _is_same_unit(given: Amount, wanted: Amount) -> bool:
    """$5 and CHF 5 are 5, but $5 is not €5, and 5 kg is not 5."""
    if given.unit == wanted.unit:
        return True
    return not (given.unit and wanted.unit) and is_money(given.unit or wanted.unit)


def _is_same_date(value: str, expected: str, order: DateOrder | None) -> bool:
    given, wanted = read_date(value, order), read_date(expected, order)
    if wanted and not given:
        given = read_date(in_century(value, wanted.year // 100), order)
    elif given and not wanted:
        wanted = read_date(in_century(expected, given.year // 100), order)
    return given is not None and wanted is not None and _as_moment(given) == _as_moment(wanted)


def _as_moment(day: date) -> datetime:
    """Spreadsheets and pandas write a date as its midnight."""
    return day if isinstance(day, datetime) else datetime.fromisoformat(day.isoformat())


def _within(tolerance: str, value: Json, expected: Json) -> Match:
    given, wanted = amount_of(value), amount_of(expected)
    if not given or not wanted or not _is_same_unit(given, wanted):
        return _WRONG
    # Decimal arithmetic, because with floats 1.1 - 1.0 is more than 0.1.
    allowed = Decimal(tolerance.rstrip(" %"))
    if tolerance.endswith("%"):
        allowed *= abs(wanted.number) / 100
    distance = abs(given.number - wanted.number)
    return Match(distance <= allowed, f"off by {distance.normalize():f}; the tolerance is {tolerance}")


def _similar(minimum: float, value: Json, expected: Json) -> Match:
    if not isinstance(value, str) or not isinstance(expected, str):
        return _WRONG
    texts = normalize_text(value), normalize_text(expected)
    similarity = round(max(ratio(*texts), token_sort_ratio(*texts)) / 100, 9)
    return Match(similarity >= minimum, f"similarity {similarity:.2f}; the minimum is {minimum:g}")
