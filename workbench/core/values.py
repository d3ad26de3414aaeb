"""Helpers for JSON data: locations in a value, equality, and display."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from workbench.errors import InputError

Json: TypeAlias = Any
Location: TypeAlias = tuple[str | int, ...]
Span: TypeAlias = tuple[int, int]  # Start and end, in characters of the original reply.

_SHORTHAND = re.compile(r"[A-Za-z_\x80-\ud7ff\ue000-\U0010ffff][A-Za-z0-9_\x80-\ud7ff\ue000-\U0010ffff]*")
_ONE_LINE = json.JSONEncoder(ensure_ascii=False)  # Making one takes longer than writing a short value.
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def json_path(location: Location, *, any_index: bool = False) -> str:
    """An RFC 9535 path such as `$.lines[0].item`; with `any_index`, `$.lines[*].item`."""
    parts = ["$"]
    for part in location:
        if isinstance(part, int):
            parts.append("[*]" if any_index else f"[{part}]")
        else:
            parts.append(f".{part}" if _SHORTHAND.fullmatch(part) else f"[{dump(part)}]")
    return "".join(parts)


def printable(text: str) -> str:
    """Write lone surrogates as escapes. UTF-8 cannot encode them, so SQLite and HTTP would fail."""
    return text if text.isascii() else _SURROGATE.sub(_escape, text)


def dump(value: Json, *, indent: int | None = None) -> str:
    """JSON text with non-ASCII characters, such as Korean and emoji, left unescaped."""
    encoder = _ONE_LINE if indent is None else json.JSONEncoder(ensure_ascii=False, indent=indent)
    return printable(encoder.encode(value))


def text_or_json(value: Json) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else dump(value)


def shorten(text: str, limit: int = 60) -> str:
    return printable(text if len(text) <= limit else text[: limit - 1] + "…")


def same(left: Json, right: Json) -> bool:
    """JSON equality. Unlike Python's `==`, it treats `true` and `1` as different."""
    if left is right:
        return True
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(map(same, left.values(), map(right.get, left)))
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def node_at(value: Json, location: Location) -> Json:
    for part in location:
        value = value[part]
    return value


def value_at(value: Json, *path: str | int, default: Any = None) -> Json:
    """Like `node_at`, for data of any shape: `default` if a step of the path is missing."""
    for step in path:
        if isinstance(value, dict):
            is_present = step in value
        else:
            is_present = (
                isinstance(value, list) and isinstance(step, int) and -len(value) <= step < len(value)
            )
        if not is_present:
            return default
        value = value[step]
    return value


def as_tuple(name: str, given: Any) -> tuple[Any, ...]:
    """For the argument `name`, a list of rules, checks or tools. A single one needs no list around it."""
    if callable(given) or isinstance(given, Mapping) or hasattr(given, "model_fields_set"):
        return (given,)
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"`{name}` is {given!r}. Give a list.")
    return tuple(given)


def walk(value: Json, location: Location = ()) -> Iterator[tuple[Location, Json]]:
    """Every node with its location, parents first, in document order."""
    pending = [(location, value)]
    while pending:
        place, node = pending.pop()
        yield place, node
        if isinstance(node, dict):
            pending.extend(((*place, key), node[key]) for key in reversed(node))
        elif isinstance(node, list):
            pending.extend(((*place, index), node[index]) for index in reversed(range(len(node))))


def scalars(value: Json) -> list[tuple[Location, Json]]:
    """Every node that is neither an object nor a list, with its location."""
    return [(location, node) for location, node in walk(value) if not isinstance(node, dict | list)]


def for_xml(text: str) -> str:
    """Write the characters that XML cannot hold as escapes."""
    return _NOT_IN_XML.sub(_escape, text)


def _escape(character: re.Match[str]) -> str:
    return f"\\u{ord(character[0]):04x}"
