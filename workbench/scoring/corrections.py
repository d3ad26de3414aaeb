"""Make a right answer from a model's value, or from an earlier right answer, by correcting single fields."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from workbench.core.label_columns import SomeItems
from workbench.core.values import Json, Location, dump, json_path, walk
from workbench.errors import InputError
from workbench.schema.compiled import Schema
from workbench.schema.index import Outline
from workbench.scoring.expected import as_label
from workbench.scoring.label_checks import LabelChecker
from workbench.scoring.results import Kind, Score, field_name


class FormField(NamedTuple):
    """One line of the form in which a right answer is corrected."""

    location: Location  # In the value.
    value: Json
    answer: Json  # The label, or the model's value where the input has no label yet.
    kind: Kind | None = None  # None if the field is not scored.
    reason: str = ""

    @property
    def text(self) -> str:
        return (
            "" if self.answer is None else self.answer if isinstance(self.answer, str) else dump(self.answer)
        )


def form_fields(value: Json, score: Score | None, schema: Schema | None) -> list[FormField]:
    """The scored fields, then the value's other fields. Pass None as the value if the model gave none."""
    complete = as_label({} if value is None and "properties" in (schema or {}) else value, schema)
    leaves = [(at, node) for at, node in walk(complete) if not isinstance(node, dict | list) or not node]
    if score is None:
        return [FormField(at, node, node) for at, node in leaves]
    scored = [
        FormField(each.location, each.value, each.expected, each.kind, each.reason)
        for each in score.fields
        if each.kind != "order"
    ]
    whole = {each.location for each in scored}
    inside = {at[:depth] for at in whole for depth in range(len(at))}
    return scored + [
        FormField(at, node, None)
        for at, node in leaves
        if at not in inside and not any(at[:depth] in whole for depth in range(len(at) + 1))
    ]


def corrected(
    answer: Json, fields: Sequence[FormField], texts: Mapping[int, str], schema: Schema | None
) -> Json:
    """`answer` with the text typed for some of `fields`, by their positions. Empty text means "not given"."""
    outline, root = Outline(schema or {}), [_copy(answer)]
    items: dict[Location, int] = {}  # For each item of a list in the value, its position in the answer.
    for number, text in texts.items():
        location = fields[number].location
        parent: Json = root
        key: str | int = 0
        for depth, part in enumerate(location, 1):
            if not isinstance(parent[key], list | SomeItems if isinstance(part, int) else dict):
                parent[key] = [] if isinstance(part, int) else {}
            parent, key = parent[key], part
            if isinstance(parent, dict):
                parent.setdefault(key, None)
            else:
                if location[:depth] not in items:
                    items[location[:depth]] = _position(parent, location[:depth], fields, items)
                key = items[location[:depth]]
        parent[key] = _read(text.strip(), location, outline)
    return check_answer(_without_empty_items(root[0]), schema)


def check_answer(answer: Json, schema: Schema | None) -> Json:
    """Raise if no reply could match the answer, because the schema does not allow it."""
    for error in LabelChecker([schema]).errors(answer):
        raise InputError(f"Not saved. {field_name(json_path(error.location))}: {error.message}")
    outline = Outline(schema or {})
    for location, label in walk(answer):
        if label is None and location and _must_be_given(outline, location):
            name = field_name(json_path(location))
            raise InputError(f"Not saved. {name}: the schema requires a value here. Type it.")
    return answer


def _must_be_given(outline: Outline, location: Location) -> bool:
    """An empty list counts as not given, so a required list may be labelled null."""
    parents = [form for form in outline.at(location[:-1]) if "object" in form.types]
    if not parents or not all(location[-1] in form.required for form in parents):
        return False
    return not any(form.admits(None) or form.types & {"array", "object"} for form in outline.at(location))


def _position(
    items: list[Json], at: Location, fields: Sequence[FormField], taken: Mapping[Location, int]
) -> int:
    """Which item of the answer the value's item `at` was scored against. A new one is added if none was.

    The two positions may differ, because lists are paired by content.
    """
    wanted = _paths_and_values(
        (field.location[len(at) :], field.answer)
        for field in fields
        if field.location[: len(at)] == at and field.answer is not None
    )
    used = {position for place, position in taken.items() if place[:-1] == at[:-1]}
    for position in sorted(range(len(items)), key=lambda position: position != at[-1]):
        if wanted and position not in used and wanted <= _paths_and_values(walk(items[position])):
            return position
    items.append(None)
    return len(items) - 1


def _paths_and_values(nodes: Iterable[tuple[Location, Json]]) -> set[object]:
    """Positions are dropped, because a list inside the item may be in another order too."""
    return {(json_path(at, any_index=True), dump(node)) for at, node in nodes}


def _read(text: str, location: Location, outline: Outline) -> Json:
    """Text is read as JSON, unless the schema wants text there. Quotes always make it text."""
    if not text:
        return None
    try:
        value = json.loads(text.lower() if text.lower() in ("true", "false") else text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
    forms = outline.at(location)
    wants_text = bool(forms) and all(set(form.types) <= {"string", "null"} for form in forms)
    return text if wants_text and not isinstance(value, str | None) else value


def _without_empty_items(node: Json) -> Json:
    """Clearing every field of a list's item removes the item."""
    if isinstance(node, list):
        return [_without_empty_items(item) for item in node if not _is_empty(item)]
    if isinstance(node, dict):
        return type(node)({key: _without_empty_items(item) for key, item in node.items()})
    return node


def _copy(node: Json) -> Json:
    """Unlike `deepcopy`, it also separates two items that are the same object."""
    if isinstance(node, dict):
        return type(node)({key: _copy(item) for key, item in node.items()})
    return list(map(_copy, node)) if isinstance(node, list) else node


def _is_empty(item: Json) -> bool:
    return all(isinstance(node, dict | list | None) for _, node in walk(item))
