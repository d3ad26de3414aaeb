"""Reads and edits the fields of JSON bodies."""

from collections.abc import Mapping
from typing import TypeVar

from workbench.core.values import Json, same

T = TypeVar("T")


def pick(data: Json, kind: type[T], *path: str) -> T | None:
    """The value at `path` if it has this type, else None. A server may omit or mistype any field."""
    for key in path:
        if not isinstance(data, dict) or key not in data:
            return None
        data = data[key]
    if type(data) is int and not 0 <= data < 2**31:
        return None  # Not a plausible count or index, and possibly too large for SQLite.
    return data if type(data) is kind else None


def without(fields: Mapping[str, Json], *keys: str) -> dict[str, Json]:
    return {key: value for key, value in fields.items() if key not in keys}


def renamed(fields: Mapping[str, Json], old: str, new: str) -> dict[str, Json]:
    return {new if key == old else key: value for key, value in fields.items()}


def apply_patch(target: Json, patch: Json) -> Json:
    """JSON Merge Patch (RFC 7386), the rule for `extra_body`: objects merge, and null removes."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            # A new object is taken whole, so that a null inside it, such as a schema's default, is kept.
            merged[key] = apply_patch(merged[key], value) if key in merged else value
    return merged


def make_patch(source: dict[str, Json], target: dict[str, Json]) -> dict[str, Json]:
    """The patch that turns `source` into `target`. It cannot add a null, since null means removal."""
    patch: dict[str, Json] = {key: None for key in source if key not in target}
    for key, value in target.items():
        if isinstance(value, dict) and isinstance(source.get(key), dict):
            if inner := make_patch(source[key], value):
                patch[key] = inner
        elif value is not None and not same(source.get(key), value):
            patch[key] = value
    return patch
