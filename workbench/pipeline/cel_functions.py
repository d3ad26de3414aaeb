"""The operators and functions of a CEL expression.

JSON has one kind of number, so integers and decimals mix, and 7 / 2 is 3.5. Decimals are calculated as they
are written, so that 0.1 + 0.2 is 0.3 and half a cent rounds up.
"""

import math
import operator
import re
from collections.abc import Callable, Hashable
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import partial, reduce
from typing import Any
from zoneinfo import ZoneInfo

from workbench.core.values import Json

_TIME_PARTS: dict[str, Callable[[datetime], int]] = {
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
_DECIMALS = Context(prec=340, rounding=ROUND_HALF_UP, traps=[])  # Enough digits to round the largest double.
_NUMBERS = (int, float)
_ORDERED = (str, bytes, bool, datetime, timedelta)


def _add(left: Any, right: Any) -> Any:
    if type(left) not in (*_NUMBERS, bool):
        return left + right  # Texts, lists and times.
    return _result(_DECIMALS.add(_decimal(left), _decimal(right)), left, right)


def _subtract(left: Any, right: Any) -> Any:
    if isinstance(left, datetime | timedelta):
        return left - right
    return _result(_DECIMALS.subtract(_decimal(left), _decimal(right)), left, right)


def _multiply(left: float, right: float) -> float:
    return _result(_DECIMALS.multiply(_decimal(left), _decimal(right)), left, right)


def _divide(left: float, right: float) -> float:
    if right == 0:
        raise ZeroDivisionError("it divides by zero")
    return _result(_DECIMALS.divide(_decimal(left), _decimal(right)), left, right)


def _remainder(left: float, right: float) -> float:
    if right == 0:
        raise ZeroDivisionError("it divides by zero")
    return _result(_DECIMALS.remainder(_decimal(left), _decimal(right)), left, right)


def _decimal(number: float) -> Decimal:
    if type(number) not in _NUMBERS:
        raise TypeError("a number is needed")
    return Decimal(repr(number))


def _result(exact: Decimal, *operands: float) -> float:
    """A calculation's result as a JSON number. Integers stay exact where they give an integer."""
    result = float(exact)
    if not math.isfinite(result):
        raise OverflowError("a result is too large")
    if result.is_integer():
        stays_integer = float not in map(type, operands) and exact == int(exact)
        return int(exact) if stays_integer else result
    # A third has no exact decimal form, and three of them must still make one.
    short = float(f"{result:.12g}")
    return short if abs(short - result) <= 2 * math.ulp(result) else result


def _in_order(compare: Callable[[Any, Any], bool], left: Any, right: Any) -> bool:
    are_numbers = type(left) in _NUMBERS and type(right) in _NUMBERS
    if not (are_numbers or (type(left) is type(right) and isinstance(left, _ORDERED))):
        raise TypeError("these values have no order")
    return compare(left, right)


def _time_part(name: str, time: datetime | timedelta, zone: str = "UTC") -> int:
    if isinstance(time, timedelta) and name in _DURATION_UNITS:
        return int(time / _DURATION_UNITS[name])
    if not isinstance(time, datetime):
        raise TypeError(f"{name} needs a timestamp")
    return _TIME_PARTS[name](time.astimezone(_time_zone(zone)))


def equality_key(value: Json) -> Hashable:
    """Equal for equal JSON values: key order does not matter, 1 equals 1.0, and neither equals true."""
    if isinstance(value, dict):
        return frozenset((key, equality_key(item)) for key, item in value.items())
    if isinstance(value, list):
        return list, *map(equality_key, value)
    return isinstance(value, bool), value


def _sum(numbers: list[float]) -> float:
    return _result(reduce(_DECIMALS.add, map(_decimal, numbers), Decimal(0)), *numbers)


def _round(number: float, digits: float = 0) -> float:
    step = Decimal(1).scaleb(-max(-18, min(18, int(digits))))
    return type(number)(_DECIMALS.quantize(_decimal(number), step))


def _near(left: float, right: float, within: float = 1e-9) -> bool:
    is_rounding_error = math.isclose(left, right, rel_tol=1e-14)
    return is_rounding_error or abs(_subtract(left, right)) <= within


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


OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "/": _divide,
    "%": _remainder,
    "==": lambda left, right: equality_key(left) == equality_key(right),
    "!=": lambda left, right: equality_key(left) != equality_key(right),
    "<": partial(_in_order, operator.lt),
    "<=": partial(_in_order, operator.le),
    ">": partial(_in_order, operator.gt),
    ">=": partial(_in_order, operator.ge),
}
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
    # These are CEL's own. The engine lacks the first, counts a text's bytes, and ignores time zones.
    "bool": _bool,
    "size": len,
    **{name: partial(_time_part, name) for name in _TIME_PARTS},
}
