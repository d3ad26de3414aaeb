"""Small helpers for the fields of JSON bodies."""

from collections.abc import Mapping
from typing import TypeVar

from workbench.core.values import Json

T = TypeVar("T")


def pick(data: Json, kind: type[T], *path: str) -> T | None:
    """The value at `path` if it has this type, else None. A server may omit or mistype any field."""
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    if type(data) is int and not 0 <= data < 2**31:
        return None  # Not a plausible count or index, and possibly too large for SQLite.
    return data if type(data) is kind else None


def without(fields: Mapping[str, Json], *keys: str) -> dict[str, Json]:
    return {key: value for key, value in fields.items() if key not in keys}


def renamed(fields: Mapping[str, Json], old: str, new: str) -> dict[str, Json]:
    return {new if key == old else key: value for key, value in fields.items()}
