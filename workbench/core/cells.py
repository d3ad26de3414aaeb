"""Values from data frames and databases, such as dates, decimals and NumPy numbers, as JSON data."""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

from workbench.core.values import Json


def is_missing(value: Any) -> bool:
    """None, NaN, and pandas' `NA` and `NaT`."""
    if isinstance(value, Real | Decimal):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def plain(value: Any) -> Json:
    """The same value in Python's JSON types. One that JSON has no type for, such as a date, becomes text."""
    if is_missing(value):
        return None
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    # NumPy numbers and arrays. Its dates ("M") and durations ("m") would turn into counts of nanoseconds.
    if hasattr(value, "tolist") and getattr(getattr(value, "dtype", None), "kind", "") not in ("M", "m"):
        return plain(value.tolist())
    return str(value)
