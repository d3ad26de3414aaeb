"""Write the commonest checks from a schema's fields. Each result is an ordinary check, as a recipe holds it.

A field that is absent or null breaks none of them: it adds nothing to a sum, and is compared with nothing.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from workbench.core.values import Json, dump, json_path, shorten
from workbench.errors import InputError
from workbench.recipes.recipe import Recipe
from workbench.schema.index import Choice, Outline

_MAX_DEPTH = 6  # A schema may be recursive.
_MAX_FIELDS = 1000
_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_TIME_FORMATS = ("date", "date-time", "iso-date-time", "time", "iso-time")
# Keys that an expression must write in quotes: CEL's keywords and types, and the variables of a check.
_RESERVED = re.compile(
    "as|break|const|continue|else|false|for|function|if|import|in|let|loop|namespace|null|package|return|"
    "true|var|void|while|bool|bytes|double|dyn|int|list|map|null_type|string|type|uint|self|parent|root"
)


class _Hop(NamedTuple):
    """From an object to one of its keys, or from a list to its items."""

    key: str | None  # None for the items.
    is_optional: bool
    is_nullable: bool


@dataclass(frozen=True, slots=True)
class SchemaField:
    """A place in the schema that holds text or a number."""

    hops: tuple[_Hop, ...]
    allowed: Choice

    @property
    def path(self) -> str:
        return _path(self.hops)

    @property
    def label(self) -> str:
        return self.path.removeprefix("$").removeprefix(".")

    @property
    def is_number(self) -> bool:
        return self.allowed.asks_for("number") or self.allowed.asks_for("integer")

    @property
    def is_time(self) -> bool:
        return any(form.schema.get("format") in _TIME_FORMATS for form in self.allowed.forms)

    @property
    def item(self) -> tuple[_Hop, ...]:
        """The way to the nearest list item that holds it. Empty if it is in no list."""
        lists = [position for position, hop in enumerate(self.hops, 1) if hop.key is None]
        return self.hops[: max(lists, default=0)]

    def can_add_up_to(self, total: "SchemaField") -> bool:
        return self.is_number and total.is_number and self != total and self._is_inside(total.item)

    def can_be_ordered_with(self, other: "SchemaField") -> bool:
        is_one_pair = self.item == other.item or not self.item or not other.item
        return self != other and self.is_number == other.is_number and is_one_pair

    def _is_inside(self, hops: tuple[_Hop, ...]) -> bool:
        return self.hops[: len(hops)] == hops


def schema_fields(recipe: Recipe) -> dict[str, SchemaField]:
    """By label, in the schema's order."""
    places = islice(_places(Outline(recipe.json_schema or {}).root, ()), _MAX_FIELDS)
    fields = (
        field for field in places if field.hops and (field.is_number or field.allowed.asks_for("string"))
    )
    return {field.label: field for field in fields}


def _places(choice: Choice, hops: tuple[_Hop, ...]) -> Iterator[SchemaField]:
    yield SchemaField(hops, choice)
    if len(hops) == _MAX_DEPTH:
        return
    objects = [form for form in choice.forms if "object" in form.types]
    for key in dict.fromkeys(key for form in objects for key in form.fields):
        alternatives = [form.fields[key].node for form in objects if key in form.fields]
        inner = choice.outline.choice({"anyOf": alternatives})
        is_optional = any(key not in form.required for form in objects)
        yield from _places(inner, (*hops, _Hop(key, is_optional, inner.asks_for("null"))))
    if alternatives := [form.child(0).node for form in choice.forms if "items" in form.schema]:
        inner = choice.outline.choice({"anyOf": alternatives})
        yield from _places(inner, (*hops, _Hop(None, is_optional=False, is_nullable=inner.asks_for("null"))))


def sum_equals(parts: Sequence[SchemaField], total: SchemaField) -> dict[str, Any]:
    """A total inside a list is checked in each item, against that item's parts."""
    added = " + ".join(_sum(part, part.hops[len(total.item) :], "self") for part in parts)
    reference, guards = _reach_from_item(total, total.item)
    name = f"sum of {' and '.join(part.label for part in parts)} equals {total.label}"
    return _check(name, total.item, guards, f"{_number(total, reference)} == {added}")


def not_after(first: SchemaField, second: SchemaField) -> dict[str, Any]:
    item = first.item or second.item
    (left, left_guards), (right, right_guards) = _reach_from_item(first, item), _reach_from_item(second, item)
    test = (
        f"{_number(first, left)} <= {_number(second, right)}"
        if first.is_number
        else f"not_after({left}, {right})"
    )
    return _check(f"{first.label} is not after {second.label}", item, left_guards + right_guards, test)


def one_of(field: SchemaField, texts: Sequence[str]) -> dict[str, Any]:
    """`texts` are the allowed values as they were typed."""
    reference, guards = _reach_from_item(field, field.item)
    values: list[Json] = list(texts)
    if field.is_number:
        reference, values = _number(field, reference), list(map(_read_number, texts))
    return _check(f"{field.label} is one of the list", field.item, guards, f"{reference} in {dump(values)}")


def in_the_input(field: SchemaField) -> dict[str, Any]:
    return {"name": f"{field.label} appears in the input", "path": field.path, "grounded": True}


def _check(name: str, item: tuple[_Hop, ...], guards: list[str], test: str) -> dict[str, Any]:
    if guards:
        test = f"{' && '.join(dict.fromkeys(guards))} ? {test} : true"
    return {"name": shorten(name, 120), "path": _path(item), "expression": test}


def _sum(field: SchemaField, hops: tuple[_Hop, ...], start: str, depth: int = 1) -> str:
    """An expression for the sum of all that lies at `hops` below `start`."""
    keys = next((hops[:position] for position, hop in enumerate(hops) if hop.key is None), hops)
    reference, guards = _reach(start, keys)
    if rest := hops[len(keys) :]:
        item = "item" if depth == 1 else f"item{depth}"
        inner = _sum(field, rest[1:], item, depth + 1)
        if rest[0].is_nullable:
            inner = f"({item} != null ? {inner} : 0)"
        term = f"sum({reference})" if inner == item else f"sum({reference}.map({item}, {inner}))"
    else:
        term = _number(field, reference)
    return f"({' && '.join(guards)} ? {term} : 0)" if guards else term


def _reach_from_item(field: SchemaField, item: tuple[_Hop, ...]) -> tuple[str, list[str]]:
    """`_reach`, for a check that runs at `item`."""
    if field.item != item:
        return _reach("root", field.hops)
    reference, guards = _reach("self", field.hops[len(item) :])
    return reference, ["self != null", *guards] if item and item[-1].is_nullable else guards


def _reach(start: str, keys: tuple[_Hop, ...]) -> tuple[str, list[str]]:
    """An expression for the value at these keys, and the tests that must hold for it to be there."""
    reference, guards = start, []
    for key, is_optional, is_nullable in keys:
        if key and _IDENTIFIER.fullmatch(key) and not _RESERVED.fullmatch(key):
            reference = key if reference == "self" and not is_optional else f"{reference}.{key}"
            is_present = f"has({reference})"
        else:
            reference, is_present = f"{reference}[{dump(key)}]", f"{dump(key)} in {reference}"
        if is_optional:
            guards.append(is_present)
        if is_nullable:
            guards.append(f"{reference} != null")
    return reference, guards


def _number(field: SchemaField, reference: str) -> str:
    """A schema may also take the number as text."""
    return f"double({reference})" if field.allowed.asks_for("string") else reference


def _read_number(text: str) -> float:
    if not re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", text.strip()):
        raise InputError(f"This field is a number, and {shorten(text)!r} is not. Write it as 19 or 7.5.")
    return float(text) if "." in text else int(text)


def _path(hops: tuple[_Hop, ...]) -> str:
    return json_path(tuple(0 if hop.key is None else hop.key for hop in hops), any_index=True)
