"""Find what a class's validators changed, by comparing a JSON value with the instance made from it.

`model_dump` would not do. It runs serializers, adds defaults and respells dates, none of which is a change.
"""

import dataclasses
import json
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, RootModel, TypeAdapter
from pydantic_core import to_json

from workbench.core.values import Json, Location, dump, same
from workbench.pipeline.records import Change, Fidelity
from workbench.pipeline.validation.validators import Conversion

_ABSENT: Json = object()
# "root" and "value" name the attribute that holds the one value inside.
_CONTAINERS: tuple[tuple[str, Any], ...] = (
    *(("root", RootModel), ("value", Enum), ("object", BaseModel), ("mapping", Mapping)),
    ("list", (list, tuple, deque)),
)
_SCALARS = frozenset({str, int, float, bool, type(None)})


def conversion_of(value: Json, parsed: Any, class_name: str) -> Conversion | None:
    """None if the instance holds just what the value says."""
    comparer = _Comparer(class_name)
    try:
        after = comparer.held(value, parsed, ())
    except (ValueError, RecursionError):  # The instance has a cycle, or bytes that are not text.
        return None
    return Conversion(value, after, tuple(comparer.changes)) if comparer.changes else None


class _Comparer:
    def __init__(self, class_name: str) -> None:
        self._name = class_name
        self.changes: list[Change] = []

    def held(self, sent: Json, parsed: Any, place: Location) -> Json:
        """What `parsed` holds, as JSON data. What has not changed keeps the spelling it was sent in."""
        if type(sent) in _SCALARS and type(parsed) is type(sent) and parsed == sent:
            return sent
        match _kind_of(parsed.__class__), sent:
            case "root" | "value" as attribute, _:
                return self.held(sent, getattr(parsed, attribute), place)
            case "object", dict():
                return self._object(sent, parsed, place)
            case "mapping", dict():
                return self._mapping(sent, parsed, place)
            case "list", list() if len(sent) == len(parsed):
                return [
                    self.held(*pair, (*place, n)) for n, pair in enumerate(zip(sent, parsed, strict=True))
                ]
        if isinstance(parsed, Iterator) or _is_spelling_of(
            sent, parsed
        ):  # Reading an iterator would use it up.
            return sent
        after = json.loads(to_json(parsed, by_alias=True, inf_nan_mode="strings", fallback=str))
        if isinstance(parsed, set | frozenset):
            order = (
                {dump(item): n for n, item in reversed(list(enumerate(sent)))}
                if isinstance(sent, list)
                else {}
            )
            after.sort(key=lambda item: (order.get(dump(item), len(order)), dump(item)))
        if same(sent, after):
            return sent
        self._record("changed" if sent is not _ABSENT else "filled in", sent, after, place)
        return after

    def _object(self, sent: dict[str, Json], parsed: Any, place: Location) -> Json:
        result, renamed = dict(sent), {}  # Keys that the class does not know stay as they are.
        for name, keys in _fields(parsed.__class__):
            if (key := keys[0]) in sent:
                item, held = sent[key], getattr(parsed, name, _ABSENT)
                # The usual case is tested here too, as a call for each field would double the time.
                is_same = type(item) is type(held) and type(item) in _SCALARS and item == held
                if not is_same and held is not _ABSENT:
                    result[key] = self.held(item, held, (*place, key))
            elif (given := next(filter(sent.__contains__, keys), None)) is None:
                if name in getattr(parsed, "model_fields_set", ()):
                    result[key] = self.held(_ABSENT, getattr(parsed, name), (*place, key))
            elif hasattr(parsed, name):
                result[given] = self.held(sent[given], getattr(parsed, name), (*place, key))
                renamed[given] = key
                self._record("renamed", given, key, (*place, key))
        return {renamed.get(key, key): item for key, item in result.items()} if renamed else result

    def _mapping(self, sent: dict[str, Json], parsed: Mapping[Any, Any], place: Location) -> Json:
        if len(sent) == len(parsed) and not all(type(key) is str for key in parsed):
            parsed = dict(
                zip(sent, parsed.values(), strict=True)
            )  # The keys were read as numbers or the like.
        items = {str(key): item for key, item in parsed.items()}
        for key in sent:
            if key not in items:
                self._record("dropped", sent[key], _ABSENT, (*place, key))
        return {key: self.held(sent.get(key, _ABSENT), item, (*place, key)) for key, item in items.items()}

    def _record(self, verb: str, before: Json, after: Json, place: Location) -> None:
        old, new = ("" if side is _ABSENT else dump(side) for side in (before, after))
        fidelity: Fidelity = "reinterpreted" if new else "dropped"
        self.changes.append(
            Change("validate", "class", f"{self._name} {verb} it", fidelity, old, new, None, place)
        )


@lru_cache(maxsize=1024)
def _kind_of(kind: Any) -> str | None:
    """How an instance of the type holds other values. Cached, as `isinstance` is slow for models."""
    if dataclasses.is_dataclass(kind):
        return "object"
    return next((name for name, bases in _CONTAINERS if issubclass(kind, bases)), None)


def _is_spelling_of(sent: Json, parsed: Any) -> bool:
    """Whether `parsed` is simply `sent`, or the date, URL, Decimal or the like that `sent` spells."""
    if parsed is None or isinstance(parsed, str | int | float):
        return same(sent, parsed)
    if isinstance(sent, str) or isinstance(parsed, Decimal):
        kind = parsed.__class__
        with suppress(Exception):  # The type may be the user's own, and raise anything.
            return _kind_of(kind) is None and bool(_adapter(kind).validate_python(sent) == parsed)
    return False


@lru_cache(maxsize=256)
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@lru_cache(maxsize=1024)
def _fields(kind: Any) -> list[tuple[str, list[str]]]:
    """Each field's name, and the keys that it is read from. The first is the one in the JSON Schema."""
    if not hasattr(kind, "__pydantic_fields__"):
        return [(field.name, [field.name]) for field in dataclasses.fields(kind)]
    config = getattr(kind, "model_config", None) or getattr(kind, "__pydantic_config__", {})
    by_name = config.get("populate_by_name") or config.get("validate_by_name")
    fields = []
    for name, field in kind.__pydantic_fields__.items():
        alias = field.validation_alias if config.get("validate_by_alias", True) else None
        keys = [key for key in getattr(alias, "choices", [alias]) if isinstance(key, str)]
        fields.append((name, [*keys, name] if by_name or not keys else keys))
    return fields
