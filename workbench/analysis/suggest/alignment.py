"""A value laid over its schema: which alternative each part was meant to be, even where it does not fit."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from workbench.analysis.suggest.spelling import nearest_member
from workbench.core.values import Json, Location, same
from workbench.errors import SchemaError
from workbench.schema import index
from workbench.schema.compiled import branches, child, compile_schema, type_of
from workbench.schema.references import resolve

_NUMERAL = re.compile(r"-?\d+(\.\d+)?")


@dataclass(frozen=True, eq=False)
class Form(index.Form):
    """One alternative of a schema. Those that read the same are one object, wherever they occur."""

    outline: "Layout"

    @cached_property
    def fields(self) -> dict[str, "Slot"]:
        return {key: self.outline.slot(node) for key, node in self.properties.items()}

    def slot_for(self, part: str | int) -> "Slot | None":
        """None where the schema says nothing of this key or item."""
        if isinstance(part, str) and part in self.fields:
            return self.fields[part]
        return self.outline.slot(node) if isinstance(node := child(self.schema, part), dict) else None

    def is_stranger(self, key: str) -> bool:
        return key not in self.fields and self.slot_for(key) is None

    def forbids(self, key: str) -> bool:
        return key not in self.fields and child(self.schema, key) is False

    def admits(self, value: Json) -> bool:
        """Type and membership only: what is inside the value may have slips of its own."""
        if self.members is not None:
            return any(same(value, member) for member in self.members)
        return type_of(value) in self.types or (
            isinstance(value, float) and value.is_integer() and "integer" in self.types
        )


@dataclass(eq=False)
class Slot:
    """A place in a schema, with its alternatives."""

    forms: tuple[Form, ...]
    defaults: tuple[Json, ...]  # The schema's `default`, if it has one.
    node: Json
    conditions: tuple[tuple[Callable[[Json], bool], dict[str, Any]], ...]  # Each `if`, and its schema.

    @cached_property
    def members(self) -> list[Json] | None:
        """Every value that it takes, where the schema lists them. A null beside others is left out."""
        forms = [form for form in self.forms if form.types != {"null"}]
        if not forms or any(form.members is None for form in forms):
            return None
        return [member for form in forms for member in form.members or ()]

    @cached_property
    def objects(self) -> frozenset[Form]:
        return frozenset(form for form in self.forms if form.admits({}))

    def admits(self, value: Json) -> bool:
        return any(form.admits(value) for form in self.forms)

    def could_hold(self, value: Json) -> bool:
        """Whether the value may be meant for this place, allowing for what other repairs mend."""
        if isinstance(value, dict):
            return any(f.admits(value) and (not f.fields or f.fields.keys() & value) for f in self.forms)
        if isinstance(value, str) and not self.admits(value):
            if self.members is not None:
                return bool(nearest_member(value, [m for m in self.members if isinstance(m, str)]))
            return bool(_NUMERAL.fullmatch(value)) and self.admits(float(value))
        return self.admits(value)


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    """A place in one value."""

    location: Location
    node: Json = field(repr=False)
    parent: "Site | None" = field(repr=False)
    slot: Slot | None = None
    form: Form | None = None  # For an object or a list: the alternative that it comes nearest to.
    sure: bool = True  # False where another alternative, here or above, comes as near.

    def child(self, part: str | int) -> "Site":
        slot = self.form.slot_for(part) if self.form else None
        return Site((*self.location, part), self.node[part], self, slot)

    def lineage(self) -> Iterator["Site"]:
        site: Site | None = self
        while site:
            yield site
            site = site.parent


class Layout(index.Outline):
    def __init__(self, schema: dict[str, Any]) -> None:
        super().__init__(schema)
        self._slots: dict[int, Slot] = {}  # A slot holds its node, which keeps the id its own.
        self._settlements: dict[tuple[Slot, tuple[bool, ...]], Slot] = {}
        self._forms: dict[str, Form] = {}

    def slot(self, node: Json) -> Slot:
        if id(node) not in self._slots:
            found = branches(self.schema, node)
            stating = [each for each in (node, *found) if isinstance(each, dict) and "default" in each]
            defaults = tuple(each["default"] for each in stating[:1])
            conditions = tuple(self._conditions(node, set()))
            self._slots[id(node)] = Slot(tuple(map(self._form, found)), defaults, node, conditions)
        return self._slots[id(node)]

    def _conditions(
        self, node: Json, seen: set[int]
    ) -> Iterator[tuple[Callable[[Json], bool], dict[str, Any]]]:
        if not isinstance(node, dict) or id(node) in seen:
            return
        seen.add(id(node))
        if isinstance(node.get("if"), dict):
            definitions = {
                name: self.schema[name] for name in ("$defs", "definitions") if name in self.schema
            }
            with suppress(SchemaError):
                yield compile_schema(node["if"] | definitions).is_valid, node
        referred = [resolve(self.schema, node["$ref"])] if "$ref" in node else []
        for part in (*node.get("allOf", ()), *referred):
            yield from self._conditions(part, seen)

    def _settled(self, slot: Slot, value: Json) -> Slot:
        """The slot with the `then` or `else` of each condition, as this value decides them."""
        if not slot.conditions:
            return slot
        holding = tuple(_holds(test, value) for test, _ in slot.conditions)
        if (slot, holding) not in self._settlements:
            parts = [slot.node]
            for holds, (_, node) in zip(holding, slot.conditions, strict=True):
                parts += [node["if"], node.get("then", True)] if holds else [node.get("else", True)]
            self._settlements[slot, holding] = self.slot({"allOf": parts})
        return self._settlements[slot, holding]

    def _form(self, schema: dict[str, Any]) -> Form:
        asserting = {
            key: item for key, item in schema.items() if key not in ("title", "description", "default")
        }
        return self._forms.setdefault(json.dumps(asserting, sort_keys=True), Form(self, schema))

    def objects(self, value: Json) -> list[Site]:
        """Every object in the value that the schema describes, parents first."""
        found = []
        pending = [Site((), value, None, self.slot(self.schema))]
        while pending:
            site = pending.pop()
            slot = site.slot and self._settled(site.slot, site.node)
            forms = [form for form in slot.forms if form.admits(site.node)] if slot else []
            if not forms or not isinstance(site.node, dict | list):
                continue
            form, sure = _nearest(site.node, forms)
            sure = sure and (site.parent is None or site.parent.sure)
            site = Site(site.location, site.node, site.parent, slot, form, sure)
            if isinstance(site.node, dict):
                found.append(site)
            parts = list(site.node) if isinstance(site.node, dict) else range(len(site.node))
            pending += [
                site.child(part) for part in reversed(parts) if isinstance(site.node[part], dict | list)
            ]
        return found


def _holds(test: Callable[[Json], bool], value: Json) -> bool:
    try:
        return test(value)
    except ValueError:  # The validator cannot take a lone surrogate.
        return False


def forms_below(slots: Iterable[Slot]) -> set[Form]:
    """Every alternative at these places, or at any depth beneath them."""
    seen: set[Form] = set()
    pending = [form for slot in slots for form in slot.forms]
    while pending:
        if (form := pending.pop()) not in seen:
            seen.add(form)
            inner = (*form.fields.values(), form.slot_for(0), form.slot_for(""))
            pending += [each for slot in inner if slot for each in slot.forms]
    return seen


def _nearest(node: Json, forms: list[Form]) -> tuple[Form, bool]:
    if len(forms) == 1 or isinstance(node, list):
        return forms[0], len(forms) == 1
    distances = [_distance(node, form, forms) for form in forms]
    best = min(distances)
    return forms[distances.index(best)], distances.count(best) == 1


def _distance(node: dict[str, Json], form: Form, rivals: list[Form]) -> tuple[bool, float]:
    """Whether the object breaks this alternative, and about how many edits lie between them."""
    strangers = [key for key in node if form.is_stranger(key)]
    misfits = [key for key, slot in form.fields.items() if key in node and not slot.admits(node[key])]
    missing = [key for key in form.required if key not in node]
    edits = float(len(strangers) + len(misfits) + len(missing))
    for key in misfits:
        slot = form.fields[key]
        if slot.could_hold(node[key]):
            edits -= 0.5
        elif slot.members and any(
            key in rival.fields and rival.fields[key].admits(node[key]) for rival in rivals
        ):
            edits += 1.25  # The model named another alternative. It takes more than one key to overrule that.
    for key in missing:
        if (wanted := form.fields.get(key)) and any(wanted.could_hold(node[other]) for other in strangers):
            edits -= (
                1.5 if wanted.members else 1
            )  # A rename is one edit, and a label that fits is a strong sign.
    return bool(misfits or missing or any(map(form.forbids, strangers))), edits
