"""The functions that a CEL expression calls in Python: our own, and those where the engine departs from CEL.

Decimals are calculated as they are written, so that 0.1 + 0.2 is 0.3 and half a cent rounds up.
"""

import math
import operator
import re
from collections.abc import Callable, Hashable
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import reduce
from typing import Any
from zoneinfo import ZoneInfo

from workbench.core.values import Json

ARITHMETIC = {"+": Context.add, "-": Context.subtract, "*": Context.multiply, "/": Context.divide}
TIME_PARTS: dict[str, Callable[[datetime], int]] = {
    "getFullYear": operator.attrgetter("year"),
    "getMonth": lambda time: time.month - 1,
    "getDate": operator.attrgetter("day"),
    "getDayOfMonth": lambda time: time.day - 1,
    "getDayOfYear": lambda time: time.timetuple().tm_yday - 1,
    "getDayOfWeek": lambda time: time.isoweekday() % 7,
    "getHours": operator.attrgetter("hour"),
    "getMinutes": operator.attrgetter("minute"),
    "getSeconds": operator.attrgetter("second"),
    "getMilliseconds": lambda time: time.microsecond // 1000,
}

_DURATION_UNITS = {
    "getHours": timedelta(hours=1),
    "getMinutes": timedelta(minutes=1),
    "getSeconds": timedelta(seconds=1),
    "getMilliseconds": timedelta(milliseconds=1),
}
_BOOLEANS = dict.fromkeys(("1", "t", "true", "TRUE", "True"), True) | dict.fromkeys(
    ("0", "f", "false", "FALSE", "False"), False
)
_UTC_OFFSET = re.compile(r"[+-]?\d\d:\d\d")
# Enough digits to round the largest double. With no traps, 1.0 / 0.0 is infinity, as in CEL.
_DECIMALS = Context(prec=340, rounding=ROUND_HALF_UP, traps=[])


def calculate(sign: str, left: float, right: float) -> float:
    result = float(ARITHMETIC[sign](_DECIMALS, _decimal(left), _decimal(right)))
    # A third has no exact decimal form, and three of them must still make one.
    short = float(f"{result:.12g}")
    return short if not result.is_integer() and abs(short - result) <= 2 * math.ulp(result) else result


def time_part(name: str, time: datetime | timedelta, zone: str = "UTC") -> int:
    if isinstance(time, timedelta) and name in _DURATION_UNITS:
        return int(time / _DURATION_UNITS[name])
    if not isinstance(time, datetime):
        raise TypeError(f"{name} needs a timestamp")
    return TIME_PARTS[name](time.astimezone(_time_zone(zone)))


def equality_key(value: Json) -> Hashable:
    """Equal for equal JSON values: key order does not matter, 1 equals 1.0, and neither equals true."""
    if isinstance(value, dict):
        return frozenset((key, equality_key(item)) for key, item in value.items())
    if isinstance(value, list):
        return list, *map(equality_key, value)
    return isinstance(value, bool), value


def whole(value: Json) -> Json:
    """A double without a fraction as an integer; any other value unchanged."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value


def _decimal(number: float) -> Decimal:
    if not isinstance(number, int | float):
        raise TypeError("a number is needed")
    return Decimal(number if isinstance(number, int) else repr(number))


def _sum(numbers: list[Any]) -> Any:
    if not any(isinstance(number, float) for number in numbers):
        return sum(numbers)
    return reduce(lambda total, number: calculate("+", total, number), numbers, 0.0)


def _round(number: float, digits: float = 0) -> float:
    step = Decimal(1).scaleb(-max(-18, min(18, int(digits))))
    return type(number)(_DECIMALS.quantize(_decimal(number), step))


def _near(left: float, right: float, within: float = 1e-9) -> bool:
    return math.isclose(left, right) or abs(calculate("-", left, right)) <= within


def _not_after(first: str, second: str) -> bool:
    """For ISO dates, times of day, or both together. A date alone stands for its whole day."""
    left, right = _moment(first), _moment(second)
    if isinstance(left, datetime) and isinstance(right, datetime):
        if not (left.tzinfo and right.tzinfo):  # One with no zone is taken to be in the other's.
            left, right = left.replace(tzinfo=None), right.replace(tzinfo=None)
        return left <= right
    return left.toordinal() <= right.toordinal()


def _moment(text: str) -> date:
    try:
        if text[2:3] == ":":
            return datetime.fromisoformat(f"2000-01-01T{text.upper()}")
        return (
            date.fromisoformat(text)
            if len(text) <= len("YYYY-MM-DD")
            else datetime.fromisoformat(text.upper())
        )
    except ValueError:
        raise ValueError(f"{text!r} is not written as YYYY-MM-DD or HH:MM") from None


def _bool(value: Json) -> bool:
    if isinstance(value, bool):
        return value
    if value not in _BOOLEANS:
        raise ValueError(f"{value!r} is neither true nor false")
    return _BOOLEANS[value]


def _time_zone(name: str) -> tzinfo | None:
    if name == "UTC":
        return UTC
    if _UTC_OFFSET.fullmatch(name):
        return datetime.strptime(name if name[0] in "+-" else f"+{name}", "%z").tzinfo
    try:
        return ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError(f"there is no time zone {name!r}") from None


FUNCTIONS: dict[str, Callable[..., Json]] = {
    "sum": _sum,
    "min": min,
    "max": max,
    "abs": abs,
    "round": _round,
    "near": _near,
    "not_after": _not_after,
    "unique": lambda items: len(set(map(equality_key, items))) == len(items),
    "lower": str.lower,
    "upper": str.upper,
    "trim": str.strip,
    "bool": _bool,
}
