"""The `fields` retry: ask for the failing fields alone, and merge them into what the model already gave."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from workbench.core.values import Json, Location, dump, json_path, node_at, same, value_at
from workbench.pipeline.pipeline import Pipeline
from workbench.pipeline.trace import Trace
from workbench.schema.index import Outline
from workbench.schema.references import DEFINITIONS, definitions, referring

_ABSENT = object()


@dataclass(frozen=True, slots=True, kw_only=True)
class Patch:
    draft: Json
    fields: Mapping[str, Location]  # The fields to ask for, by the key that the model should use.
    removed: tuple[Location, ...]  # Keys that the schema forbids. The retry message names them.
    schema: dict[str, Any] | None  # None if the fields' schemas depend on the rest of the schema.

    def merge(self, answer: Json) -> Json:
        """Copy the requested fields from the answer into the draft, and ignore any others."""
        merged = deepcopy(self.draft)
        for *parent, key in self.removed:
            del node_at(merged, tuple(parent))[key]
        for label, location in self.fields.items():
            # Models also answer with the path as the key, or with the whole document again.
            for spelling in ((label,), (json_path(location),), location):
                if (value := value_at(answer, *spelling, default=_ABSENT)) is not _ABSENT:
                    node_at(merged, location[:-1])[location[-1]] = value
                    break
        return merged


def plan_patch(trace: Trace, pipeline: Pipeline) -> Patch | None:
    """The fields to ask for, or None if the whole reply must be asked for again."""
    draft, problems = trace.draft, trace.problems
    if not all(_can_hold(draft, problem.location) for problem in problems):
        return None
    wanted = dict.fromkeys(problem.location for problem in problems if problem.cause != "extra")
    extras = dict.fromkeys(problem.location for problem in problems if problem.cause == "extra")
    asked = [place for place in wanted if place not in extras and not _inside(place, wanted)]
    fields = {".".join(map(str, place)): place for place in asked}
    if not fields or len(fields) < len(asked):
        return None
    # The draft has been through the rules, and the merged value will go through them again.
    # A rule that is not idempotent, such as a unit conversion, would corrupt it.
    if not same(pipeline.repair(dump(draft), "stop").draft, draft):
        return None
    removed = tuple(
        place
        for place in extras
        if not _inside(place, wanted) and value_at(draft, *place, default=_ABSENT) is not _ABSENT
    )
    return Patch(draft=draft, fields=fields, removed=removed, schema=_schema_of(fields, pipeline.schema))


def _can_hold(draft: Json, location: Location) -> bool:
    if location and isinstance(location[-1], str):
        return isinstance(value_at(draft, *location[:-1]), dict)
    return bool(location) and value_at(draft, *location, default=_ABSENT) is not _ABSENT


def _inside(location: Location, others: Mapping[Location, None]) -> bool:
    return any(location[:length] in others for length in range(len(location)))


def _schema_of(fields: Mapping[str, Location], root: dict[str, Any] | None) -> dict[str, Any] | None:
    if root is None:
        return None
    properties, outline = {}, Outline(root)
    for label, location in fields.items():
        if not (choices := [form.schema for form in outline.at(location)]):
            return None
        properties[label] = choices[0] if len(choices) == 1 else {"anyOf": choices}
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
    if referring(schema):
        schema |= definitions(root)
    # Any other reference points into the old root, and would mean something else here.
    movable = tuple(f"#/{name}/" for name in DEFINITIONS)
    return schema if all(node["$ref"].startswith(movable) for node in referring(schema)) else None
