"""Match each part of a value to the schema alternative that it was meant to be, even if it is invalid."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from workbench.core.values import Json, Location
from workbench.schema.index import Choice, Form, Outline
from workbench.suggestions.spelling import nearest_member

_NUMERAL = re.compile(r"-?\d+(\.\d+)?")


def could_hold(slot: Choice, value: Json) -> bool:
    """Whether the value may be meant for this place, allowing for mistakes that other repairs fix."""
    if isinstance(value, dict):
        return any(f.admits(value) and (not f.fields or f.fields.keys() & value) for f in slot.forms)
    if isinstance(value, str) and not slot.admits(value):
        if slot.members is not None:
            return bool(nearest_member(value, [m for m in slot.members if isinstance(m, str)]))
        return bool(_NUMERAL.fullmatch(value)) and slot.admits(float(value))
    return slot.admits(value)


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    """A place in one value."""

    location: Location
    node: Json = field(repr=False)
    parent: "Site | None" = field(repr=False)
    slot: Choice | None = None
    form: Form | None = None  # For an object or a list: the alternative that it matches best.
    sure: bool = True  # False where another alternative, here or in a parent, matches equally well.

    def child(self, part: str | int) -> "Site":
        slot = self.form.slot_for(part) if self.form else None
        return Site((*self.location, part), self.node[part], self, slot)

    def lineage(self) -> Iterator["Site"]:
        site: Site | None = self
        while site:
            yield site
            site = site.parent


class Aligner:
    """Aligns values with one schema."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self._outline = Outline(schema, merge_equal=True)
        self._decided: dict[tuple[Choice, tuple[bool, ...]], Choice] = {}

    def _with_conditions(self, slot: Choice, value: Json) -> Choice:
        """The place with the `then` or `else` of each of its `if`s added, as this value decides them."""
        if not slot.conditions:
            return slot
        holding = tuple(_holds(test, value) for test, _ in slot.conditions)
        if (slot, holding) not in self._decided:
            parts = [slot.node]
            for holds, (_, node) in zip(holding, slot.conditions, strict=True):
                parts += [node["if"], node.get("then", True)] if holds else [node.get("else", True)]
            self._decided[slot, holding] = self._outline.choice({"allOf": parts})
        return self._decided[slot, holding]

    def objects(self, value: Json) -> list[Site]:
        """Every object in the value that the schema describes, parents first."""
        found = []
        pending = [Site((), value, None, self._outline.root)]
        while pending:
            site = pending.pop()
            slot = site.slot and self._with_conditions(site.slot, site.node)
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


def _nearest(node: Json, forms: list[Form]) -> tuple[Form, bool]:
    if len(forms) == 1 or isinstance(node, list):
        return forms[0], len(forms) == 1
    distances = [_distance(node, form, forms) for form in forms]
    best = min(distances)
    return forms[distances.index(best)], distances.count(best) == 1


def _distance(node: dict[str, Json], form: Form, rivals: list[Form]) -> tuple[bool, float]:
    """Whether the object is invalid for this alternative, and roughly how many edits would make it fit."""
    undeclared = [key for key in node if form.is_undeclared(key)]
    invalid = [key for key, slot in form.fields.items() if key in node and not slot.admits(node[key])]
    missing = [key for key in form.required if key not in node]
    edits = float(len(undeclared) + len(invalid) + len(missing))
    for key in invalid:
        slot = form.fields[key]
        if could_hold(slot, node[key]):
            edits -= 0.5
        elif slot.members and any(
            key in rival.fields and rival.fields[key].admits(node[key]) for rival in rivals
        ):
            edits += 1.25  # The value is another alternative's tag, which outweighs one matching key.
    for key in missing:
        if (wanted := form.fields.get(key)) and any(could_hold(wanted, node[other]) for other in undeclared):
            # A rename is one edit, not two, and a value that is in the enum is strong evidence for it.
            edits -= 1.5 if wanted.members else 1
    return bool(invalid or missing or any(map(form.forbids, undeclared))), edits
