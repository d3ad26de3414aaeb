"""Find the numbers, dates and times of day that a longer text mentions."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import cache, cached_property
from itertools import accumulate

from workbench.core.values import Span
from workbench.core.written_values import read_amount

_DIGITS = re.compile(r"\d+(?:[.,'’]\d+|[ \u00a0\u202f]\d{3}(?!\d))*(?:[eE][+-]?\d{1,3}\b)?|\.(?<![\w.]\.)\d+")
_SCALES = {
    "%": -2,
    "percent": -2,
    "hundred": 2,
    "k": 3,
    "thousand": 3,
    "m": 6,
    "million": 6,
    "bn": 9,
    "billion": 9,
}
_SCALE = re.compile(rf" ?({'|'.join(_SCALES)})(?![a-z])", re.IGNORECASE)
_MINUS = re.compile(r"(?<![\w%-])[-−–][$€£]?\Z")
_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORD_VALUES = {
    **{word: value for value, word in enumerate(_UNITS.split())},
    **{word: value * 10 for value, word in enumerate(_TENS.split(), 2)},
    "dozen": 12,
}
_COMPOUND = rf"(?:{'|'.join(_TENS.split())})[ -](?:{'|'.join(_UNITS.split()[1:10])})"
_NUMBER_WORDS = re.compile(rf"\b(?=[defnostz])(?a:{_COMPOUND}|{'|'.join(_WORD_VALUES)})\b", re.IGNORECASE)
_TIME = re.compile(
    r"(?<![\d:])(\d\d?)(?:[:.h](\d\d)(?::\d\d)?)?(?: ?([ap])\.?m\b\.?)?(?![\d:])", re.IGNORECASE
)
_MONTH_LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pl", "pt", "ru", "sv", "tr")


class Numbers:
    """The numbers that a text can be read to mention: 1.200 gives both 1.2 and 1200.

    A document has thousands, so only those with the digits that are looked for are read.
    """

    def __init__(self, text: str) -> None:
        self._text = text
        self._matches = list(_DIGITS.finditer(text))
        digits = [_ascii_digits(match[0]) + " " for match in self._matches]
        self._digits, self._ends = "".join(digits), list(accumulate(map(len, digits)))
        self._readings: dict[int, list[tuple[Decimal, Span]]] = {}

    def find(self, number: Decimal) -> Iterator[Span]:
        """The places in digits, in order, and then those in words."""
        wanted = "".join(map(str, number.as_tuple().digits)).strip("0") or "0"
        at = 0
        while (at := self._digits.find(wanted, at)) >= 0:
            index = bisect_right(self._ends, at)
            if index not in self._readings:
                self._readings[index] = list(_read_digits(self._matches[index], self._text))
            yield from (span for found, span in self._readings[index] if found == number)
            at = self._ends[index]
        yield from self._in_words.get(number, ())

    @cached_property
    def _in_words(self) -> dict[Decimal, list[Span]]:
        spans: dict[Decimal, list[Span]] = {}
        for match in _NUMBER_WORDS.finditer(self._text):
            plain = sum(_WORD_VALUES[word] for word in re.split("[ -]", match[0].lower()))
            for number, span in _with_scale(Decimal(plain), self._text, *match.span()):
                spans.setdefault(number, []).append(span)
        return spans


def _ascii_digits(written: str) -> str:
    if written.isascii():
        return written.replace(".", "").replace(",", "").replace("'", "").replace(" ", "")
    return "".join(str(int(char)) for char in written if char.isdecimal())


def _read_digits(match: re.Match[str], text: str) -> Iterator[tuple[Decimal, Span]]:
    start, end = match.span()
    minus = _MINUS.search(text, max(start - 2, 0), start)
    marks = "." if match[0].isdecimal() else ".,"
    amounts = [amount for mark in marks if (amount := read_amount(match[0], mark))]
    for amount in amounts:
        yield from _with_scale(
            -amount.number if minus else amount.number, text, (minus or match).start(), end
        )
        if text[max(start - 2, 0) : start].strip("$€£ ").endswith("(") and text.startswith(")", end):
            yield -amount.number, (start, end)  # As accountants write it.
    if not amounts or " " in match[0]:
        # A list such as 1.5,2.5, a date such as 04.03.2026, or two numbers side by side.
        is_date = match[0].count(".") >= 2 and not {" ", ","} & set(match[0])
        for part in re.compile(r"\d+" if is_date else r"\d+(?:\.\d+)?").finditer(text, start, end):
            yield Decimal(part[0]), part.span()
            if minus and part.start() == start:
                yield -Decimal(part[0]), (minus.start(), part.end())


def _with_scale(number: Decimal, text: str, start: int, end: int) -> Iterator[tuple[Decimal, Span]]:
    """The number as written and, for "1.2 million" or "12%", also multiplied out."""
    yield number, (start, end)
    if scale := _SCALE.match(text, end):
        yield number.scaleb(_SCALES.get(scale[1].lower(), 0)), (start, scale.end())


def times_in(text: str) -> Iterator[tuple[tuple[int, int], Span]]:
    """Every hour and minute that the text can be read to mention: 7:30 gives both 7:30 and 19:30."""
    for match in _TIME.finditer(text):
        if time := _read_time(match):
            yield time, match.span()
            if not match[3] and time[0] < 12 and not match[1].startswith("0"):
                yield (time[0] + 12, time[1]), match.span()


def time_of_day(text: str) -> tuple[int, int] | None:
    """The hour and minute, if the whole text is a time such as 19:30 or 7 pm."""
    match = _TIME.fullmatch(text.strip())
    return _read_time(match) if match else None


def _read_time(match: re.Match[str]) -> tuple[int, int] | None:
    hour, minute = int(match[1]), int(match[2] or 0)
    if not (match[2] or match[3]) or hour > (12 if match[3] else 23) or minute > 59:
        return None
    return (hour % 12 + (12 if match[3].lower() == "p" else 0) if match[3] else hour), minute


def find_date(day: date, text: str) -> Span | None:
    """Where the text gives this day, in any order. Beside a month's name, the year may be left out."""
    d, m, year = rf"0?{day.day}", rf"0?{day.month}", f"{day.year:04}"
    ordinal, month = rf"{d}(?:st|nd|rd|th|er|º|\.)?", rf"\b(?:{_month_names(day.month)})\b\.?"
    in_words = rf"{ordinal}[ -]?(?:of |de )?{month}|{month}\s(?:the )?{ordinal}(?!\w)"
    spellings = (
        rf"{year}[./-]{m}[./-]{d}",
        rf"(?:{d}[./-]{m}|{m}[./-]{d})[./-](?:{year}|{year[2:]})",
        rf"(?:{year}[年년] ?|(?<![年년])(?<![年년] )){m}[月월] ?{d}[日일]",
        rf"(?>{in_words})(?:,?[\s-](?:de )?{year}|(?!,?[\s-](?:de )?\d{{4}}))",
    )
    match = re.search(rf"(?<!\d)(?:{'|'.join(spellings)})(?!\d)", text, re.IGNORECASE)
    return match.span() if match else None


@cache
def _month_names(month: int) -> str:
    from babel.dates import get_month_names

    names = {
        get_month_names(width, locale=language)[month].rstrip(".")
        for language in _MONTH_LANGUAGES
        for width in ("wide", "abbreviated")
    }
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
