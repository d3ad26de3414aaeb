"""Values from data frames and databases, such as dates, decimals and NumPy numbers, as JSON data."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from pathlib import PurePath
from typing import Any, TypeAlias

from workbench.core.values import Json

InputCells: TypeAlias = Mapping[str, Any]  # One input of a dataset, by column.


class PathText(str):
    """The text of a `pathlib.Path`. Only a caller can make one, so it may be opened, unlike plain text."""


def is_missing(value: Any) -> bool:
    """None, NaN, and pandas' `NA` and `NaT`."""
    if isinstance(value, Real | Decimal):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def plain(value: Any, *, keep_bytes: bool = False) -> Json:
    """The same value in Python's JSON types. One that JSON has no type for, such as a date, becomes text."""
    if value is None or type(value) is int or isinstance(value, str):
        return value
    if type(value) is dict:  # Before the tests for abstract types, which are slow.
        return {str(key): plain(item, keep_bytes=keep_bytes) for key, item in value.items()}
    if keep_bytes and isinstance(value, bytes):
        return value
    if is_missing(value):
        return None
    if isinstance(value, int | float):
        return float(value) if isinstance(value, float) else value  # NumPy's float64 is a subclass.
    if isinstance(value, Mapping):
        return plain(dict(value), keep_bytes=keep_bytes)
    if isinstance(value, list | tuple):
        return [plain(item, keep_bytes=keep_bytes) for item in value]
    if hasattr(type(value), "model_dump"):  # A Pydantic model, such as a response of a provider's SDK.
        return value.model_dump(mode="json")
    numpy_kind = getattr(getattr(value, "dtype", None), "kind", "")
    if numpy_kind == "f":  # By its shortest text, or else the float32 19.99 would be 19.989999771118164.
        return plain(list(value)) if value.ndim else float(str(value))
    # NumPy's dates ("M") and durations ("m") would turn into counts of nanoseconds.
    if hasattr(value, "tolist") and numpy_kind not in ("M", "m"):
        return plain(value.tolist(), keep_bytes=keep_bytes)
    if numpy_kind and value.ndim:
        return plain(list(value))
    return PathText(value) if isinstance(value, PurePath) else str(value)


def columns_of(rows: Sequence[InputCells]) -> dict[str, None]:
    """The names of all columns, in order."""
    return dict.fromkeys(column for header in dict.fromkeys(map(tuple, rows)) for column in header)
