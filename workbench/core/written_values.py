"""Text, numbers, money and dates as people write them.

Rules, scoring and grounding all read values here, so they agree on what a spelling means.
Babel and dateparser are imported on first use, because most replies need neither.
"""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, Literal, TypeAlias

from workbench.core.values import Json

DateOrder: TypeAlias = Literal["DMY", "MDY", "YMD"]

_MAX_LENGTH = 64  # Longer text is not a single number or date.
_LOOK_ALIKES = str.maketrans("‘’‚‛′\u05f3\u05f4“”„‟‐‑‒–—−", "''''''\"\"\"\"\"------", "\u00ad\u200b\ufeff")
_AMOUNT = re.compile(r"([+-]?) ?([^\d.,+-]*?) ?([+-]?)([.,]?\d(?:[\d.,' ]*\d)?(?:e[+-]?\d{1,3})?) ?(\D*)")
_NUMERIC_DATE = re.compile(r"(\d{1,4})([./-]) ?(\d{1,2})\2 ?(\d{1,4})\.?")
_UNCLEAR_MARK = re.compile(r"[^\d.,]*[1-9]\d{0,2}([.,])\d{3}\D*")
# The list is closed because any other word may be a name: PHP 8.10 is not PHP 8.1, though PHP is a currency.
_CURRENCIES = frozenset([
    "usd", "eur", "gbp", "jpy", "cny", "chf", "cad", "aud", "nzd", "inr", "krw", "brl", "mxn", "sek", "nok",
    "dkk", "pln", "ils", "czk", "huf", "kr", "kr.", "zł", "kč",
])  # fmt: skip
_SHORT_YEAR = re.compile(r"(?<=[ ./'-])\d\d$")
_DIGIT = re.compile(r"\d")
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")
_TIME_OF_DAY = re.compile(r"\d:\d\d|\d ?[ap]\.?m\b", re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d|$)")
_PLAIN_NUMBER = {mark: re.compile(rf"(?:0|[1-9][0-9]*)(?:[{mark}][0-9]+)?") for mark in ".,"}


def normalize_text(text: str) -> str:
    """The text without differences of case, spacing, Unicode form, or style of quotes and dashes."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_LOOK_ALIKES)
    return " ".join(text.casefold().split())


@dataclass(frozen=True, slots=True)
class Amount:
    number: Decimal
    unit: str  # What was written beside the digits, normalised: "$", "eur", "kg", "%" or "".


def read_amount(text: str, decimal_mark: str = ".") -> Amount | None:
    """A number with at most one unit beside it. The other mark may only separate thousands."""
    if len(text) > _MAX_LENGTH or not _DIGIT.search(text):
        return None
    if _PLAIN_NUMBER[decimal_mark].fullmatch(text):  # Most are, and a document has thousands.
        return Amount(Decimal(text.replace(",", ".")), "")
    if not text.isascii() and any(char.isnumeric() and not char.isdecimal() for char in text):
        return None  # Normalising would turn 10² into 102.
    text = normalize_text(text)
    in_brackets = text.startswith("(") and text.endswith(")")
    match = _AMOUNT.fullmatch(text[1:-1] if in_brackets else text)
    if not match:
        return None
    sign, before, inner_sign, digits, after = match.groups()
    if (before and after) or (sign and inner_sign) or not _number_pattern(decimal_mark).fullmatch(digits):
        return None
    if in_brackets and (sign or inner_sign or not is_currency_sign(before or after)):
        return None  # Accountants write ($5) for a negative amount, but (5) may be a footnote.
    number = Decimal(
        "".join(char for char in digits if char == decimal_mark or char not in ".,' ").replace(",", ".")
    )
    return Amount(-number if in_brackets or "-" in (sign, inner_sign) else number, before or after)


@cache
def _number_pattern(decimal_mark: str) -> re.Pattern[str]:
    separator = "[,' ]" if decimal_mark == "." else "[.' ]"
    # Groups of three digits, or India's groups of two before the last three.
    # Digits with a leading zero, such as 0150, are a code and not a number.
    grouped = rf"[1-9]\d{{0,2}}(?P<mark>{separator})(?:(?:\d{{3}}(?P=mark))*|(?:\d\d(?P=mark))+)\d{{3}}"
    fraction = rf"{re.escape(decimal_mark)}\d+"
    return re.compile(rf"(?:(?:{grouped}|0|(?!0)\d+)(?:{fraction})?|{fraction})(?:e[+-]?\d+)?")


def has_unclear_mark(text: str, mark: str) -> bool:
    """Whether the mark may start the decimals or separate thousands, as the point of 1.500 may."""
    found = _UNCLEAR_MARK.fullmatch(text)
    return found is not None and found[1] == mark


def decimal_marks_shown(texts: Iterable[str]) -> set[str]:
    """The marks with which alone some text is a number: a comma for 980,10, and none for 1.500."""
    fitting = ([mark for mark in ".," if read_amount(text, mark)] for text in texts)
    return {marks[0] for marks in fitting if len(marks) == 1}


def is_currency_sign(unit: str) -> bool:
    return any(unicodedata.category(char) == "Sc" for char in unit)


def is_money(unit: str) -> bool:
    return unit in _CURRENCIES or (len(unit) <= 3 and is_currency_sign(unit))


def as_json_number(number: Decimal) -> int | float | None:
    """The same number as JSON data, or None if a float would change its digits."""
    if number == number.to_integral_value():
        return int(number)
    return float(number) if Decimal(repr(float(number))) == number else None


@cache
def find_locale(name: str) -> Any:
    """Babel's locale for a name such as de_DE or en-GB. Raises ValueError for an unknown one."""
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise ValueError(f"There is no locale {name!r}. Write one such as en_US, de_DE or fr.") from None


def decimal_mark_of(locale: str) -> str:
    from babel.numbers import get_decimal_symbol

    return "," if get_decimal_symbol(find_locale(locale)) == "," else "."


@cache
def currency_spellings(currency: str, locale: str) -> frozenset[str]:
    """A currency's code, signs and names, normalised. Raises ValueError for an unknown code."""
    from babel.numbers import get_currency_name, get_currency_symbol, is_currency

    if not is_currency(currency):
        raise ValueError(f"There is no currency {currency!r}. Write its ISO code, such as USD or EUR.")
    spellings = {currency}
    for language in (find_locale(locale), find_locale("en")):
        symbol = get_currency_symbol(currency, language)
        spellings.add(symbol)
        spellings.update(filter(is_currency_sign, symbol))  # The bare $ of CA$.
        for name in (get_currency_name(currency, count, language) for count in (1, 2)):
            spellings.update((name, name.rpartition(" ")[2]))  # "US dollars", and "dollars".
    return frozenset(map(normalize_text, spellings))


@lru_cache(maxsize=4096)
def date_readings(text: str, order: DateOrder | None = None, locale: str = "en") -> frozenset[date]:
    """Every date that the text can mean: two for 03/04/2026 with no `order`, none for other text.

    The text must give a day, a month and a four-digit year. With a time of day, the reading is a datetime.
    """
    text = text.strip()
    if len(text) > _MAX_LENGTH or not _YEAR.search(text):
        return frozenset()
    if _ISO_DATE.match(text):
        with suppress(ValueError):
            return frozenset([date.fromisoformat(text) if len(text) == 10 else datetime.fromisoformat(text)])
    if numeric := _NUMERIC_DATE.match(text):
        return _numeric_date_readings(numeric, text[numeric.end() :].lstrip(" ,T"), order, locale)
    reading = _parse_date_in_words(text, locale) if any(map(str.isalpha, text)) else None
    return frozenset([reading] if reading else [])


def _numeric_date_readings(
    match: re.Match[str], time: str, order: DateOrder | None, locale: str
) -> frozenset[date]:
    # Not left to dateparser, which tries another order when the stated one gives no date.
    first, middle, last = map(int, match.group(1, 3, 4))
    if len(match[1]) == 4:
        candidates = [(first, middle, last)]
    else:
        by_order = {"DMY": (last, middle, first), "MDY": (last, first, middle)}
        candidates = [
            parts for name, parts in by_order.items() if order in (name, None) and len(match[4]) == 4
        ]
    readings: set[date | None] = set()
    for parts in candidates:
        with suppress(ValueError):
            day = date(*parts)
            readings.add(_parse_date_in_words(f"{day.isoformat()} {time}", locale, "YMD") if time else day)
    return frozenset(filter(None, readings))


def _parse_date_in_words(text: str, locale: str, order: DateOrder | None = None) -> date | None:
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    found = _date_parser(locale, order).get_date_data(text) if len(numbers) >= 2 else None
    moment: datetime | None = found.date_obj if found else None
    if found is None or moment is None or moment.year not in numbers:
        return None
    # dateparser ignores a spare number, or takes it for an hour: "4-6 March 2026" is not one date.
    if found.period == "time":
        return moment if _TIME_OF_DAY.search(text) else None
    month_is_a_number = numbers == [moment.year, moment.month, moment.day]  # As in 2026年3月4日.
    return moment.date() if len(numbers) == 2 or month_is_a_number else None


@cache
def _date_parser(locale: str, order: DateOrder | None) -> Any:
    from dateparser.data.languages_info import language_order
    from dateparser.date import DateDataParser

    language = re.split("[_-]", locale)[0].lower()
    # Without these settings, dateparser fills in what is missing from today's date.
    settings = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"], "RETURN_TIME_AS_PERIOD": True}
    languages = dict.fromkeys([language if language in language_order else "en", "en"])
    return DateDataParser(list(languages), settings=settings | ({"DATE_ORDER": order} if order else {}))


def read_date(text: str, order: DateOrder | None = None, locale: str = "en") -> date | None:
    """The one date that the text means, or None if it means none or is ambiguous."""
    readings = date_readings(text, order, locale)
    return next(iter(readings)) if len(readings) == 1 else None


def in_century(text: str, century: int) -> str:
    """With 20, the date 10/24/16 becomes 10/24/2016. One that has its full year is unchanged."""
    return text if _YEAR.search(text) else _SHORT_YEAR.sub(rf"{century}\g<0>", text.strip())


def amount_of(scalar: Json, locale: str | None = None) -> Amount | None:
    """A JSON number, or text that spells one. With no locale, 1,200 is read as English and 3,5 as 3.5."""
    if type(scalar) in (int, float):
        return Amount(Decimal(repr(scalar)), "")
    if not isinstance(scalar, str):
        return None
    if locale:
        return read_amount(scalar, decimal_mark_of(locale))
    return read_amount(scalar, ".") or read_amount(scalar, ",")


def comparison_key(scalar: Json) -> object:
    """A hashable form of a scalar that is the same for its different spellings."""
    if amount := amount_of(scalar):
        return amount
    if not isinstance(scalar, str):
        return scalar
    return read_date(scalar) or normalize_text(scalar)
