"""Copy a record's fields to and from stored JSON, by an explicit list of keys.

With the keys written out, renaming a field cannot silently change the stored format.
"""

from collections.abc import Iterable, Mapping
from typing import Any


def write_keys(record: object, keys: Iterable[str]) -> dict[str, Any]:
    return {key: getattr(record, key) for key in keys}


def read_keys(data: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """A key that a later release added is ignored. One that an earlier release lacked keeps its default."""
    return {key: data[key] for key in keys if key in data}
