"""The result of a shared part of an expression, with the indexes that make searching it fast."""

from collections.abc import Hashable
from functools import cached_property

from workbench.core.values import Json, node_at


class Shared:
    """Each method stands in for a CEL operation, and raises the error that the engine would."""

    def __init__(self, value: Json) -> None:
        self._value = value
        self._groups: dict[tuple[str, ...], dict[Hashable, list[Json]] | None] = {}

    def whole(self) -> Json:
        return self._value

    def contains(self, item: Json) -> bool:
        return equality_key(item) in self._members

    @cached_property
    def _members(self) -> frozenset[Hashable]:
        if not isinstance(self._value, dict | list):
            raise TypeError("`in` needs a list or a map")
        return frozenset(map(equality_key, self._value))

    def item(self, key: Json) -> Json:
        key = whole(key)
        if isinstance(self._value, dict):
            return self._value[key]
        if not isinstance(self._value, list) or type(key) is not int:
            raise TypeError("an index needs a list and an integer")
        if not 0 <= key < len(self._value):
            raise IndexError(f"index out of bounds: {key}")
        return self._value[key]

    def matching(self, fields: list[str], sought: Json) -> Json:
        """The items whose field equals `sought`. All of them if one lacks the field, for CEL to report."""
        path = tuple(fields)
        if path not in self._groups:
            self._groups[path] = self._grouped(path)
        groups = self._groups[path]
        return self._value if groups is None else groups.get(equality_key(sought), [])

    def _grouped(self, path: tuple[str, ...]) -> dict[Hashable, list[Json]] | None:
        groups: dict[Hashable, list[Json]] = {}
        try:
            for item in self._value:
                groups.setdefault(equality_key(node_at(item, path)), []).append(item)
        except (LookupError, TypeError):
            return None
        return None if isinstance(self._value, str) else groups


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
