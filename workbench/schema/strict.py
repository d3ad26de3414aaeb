"""Convert a schema to the subset that a provider's strict structured output accepts.

The result is used only in the request. Replies are still validated against the schema as written.
"""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from workbench.core.values import Json, Location, json_path
from workbench.schema.references import count_properties, resolve, subschemas

_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_SHAPING = ("type", "enum", "const", "anyOf", "$ref")
_SILENT = (
    "$schema",
    "$comment",
    "default",
    "examples",
)  # These do not affect validation, so they go without a note.
_SUPPORTED = (
    *(*_SHAPING, "title", "description", "properties", "required", "additionalProperties", "items", "$defs"),
    *("definitions", "pattern", "format", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "minItems", "maxItems"),
)
_BLOCKING = (
    "allOf",
    "patternProperties",
    "prefixItems",
)  # These define the fields, so they cannot be left out.


@dataclass(frozen=True, slots=True, kw_only=True)
class Strict:
    schema: dict[str, Any]
    notes: tuple[str, ...]  # What was converted.
    blockers: tuple[
        str, ...
    ]  # What cannot be converted. With any of these, the endpoint will refuse the schema.
    made_nullable: bool = False


def to_strict(schema: Mapping[str, Any]) -> Strict:
    root = deepcopy(dict(schema))
    notes: list[str] = []
    blockers: list[str] = []
    if isinstance(target := "$ref" in root and resolve(root, root["$ref"]), dict):
        root = deepcopy(target) | {key: item for key, item in root.items() if key != "$ref"}
        notes.append("The root's $ref is replaced by its target.")
    optional = []
    for location, node in subschemas(root):
        where = _field(location)
        notes += [f"{where}: {note}." for note in _simplify(node)]
        blockers += [f"{where}: {blocker}." for blocker in _blockers(node)]
        if node.get("type") == "object" or "properties" in node:
            if node.get("additionalProperties", True) is True:
                node["additionalProperties"] = False
                notes.append(f"{where}: other keys are forbidden.")
            fields = node.setdefault("properties", {})
            optional += [(where, fields, key) for key in fields if key not in node.get("required", ())]
            node["required"] = list(fields)
    nulled = [(where, fields, key) for where, fields, key in optional if not _nullable(fields[key])]
    for where, fields, key in nulled:
        fields[key] = {"anyOf": [fields[key], {"type": "null"}]}
        notes.append(f"{where}: the optional {key} is required but may be null; a null is dropped on return.")
    if len(optional) > len(nulled):
        notes.append("Optional fields that may be null are required.")
    if root.get("type") != "object" or "anyOf" in root:
        notes.append('The root is not one object, so it is sent as {"value": …} and is unwrapped on return.')
    blockers += _over_limits(root)
    return Strict(schema=root, notes=tuple(notes), blockers=tuple(blockers), made_nullable=bool(nulled))


def _simplify(node: dict[str, Any]) -> Iterator[str]:
    match node:
        case {"allOf": [dict(only)]} if node.keys().isdisjoint(only):
            del node["allOf"]
            node.update(only)
            yield "an allOf with one member is unwrapped"
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
        yield "oneOf becomes anyOf"
    if "properties" in node:
        node.setdefault("type", "object")
    for key in list(node):
        beside_reference = "$ref" in node and key not in ("$ref", "$defs", "definitions", "properties")
        unsupported = key not in _SUPPORTED or (key == "format" and node[key] not in _FORMATS)
        if (unsupported or beside_reference) and key not in _BLOCKING:
            del node[key]
            if key not in (*_SILENT, "title", "description"):
                yield f"{key} is left out of the request, and still checked on the reply"


def _blockers(node: dict[str, Any]) -> Iterator[str]:
    yield from (
        f"strict mode cannot take {key}. List the fields under `properties`"
        for key in _BLOCKING
        if key in node
    )
    types = node.get("type", ())
    fields, others = node.get("properties", {}), node.get("additionalProperties", True)
    if node.keys().isdisjoint((*_SHAPING, *_BLOCKING)) or any(isinstance(f, bool) for f in fields.values()):
        yield "a value of any type is not allowed. Give it a type"
    if "object" in types and (isinstance(others, dict) or (others and not fields)):
        yield "an object with free keys is not allowed. List its properties, or use a list of pairs"
    if "array" in types and not isinstance(node.get("items"), dict) and "prefixItems" not in node:
        yield "a list needs one schema for its items. Add `items`"
    if undeclared := [key for key in node.get("required", ()) if key not in fields]:
        yield f"{undeclared[0]} is required but not described. Add it to `properties`"


def _nullable(node: Json) -> bool:
    if not isinstance(node, dict):
        return True
    by_type = "null" in node.get("type", ()) and None in node.get("enum", [None])
    return by_type or any(map(_nullable, node.get("anyOf", ())))


def _over_limits(root: dict[str, Any]) -> Iterator[str]:
    found = list(subschemas(root))
    keys = [key for _, node in found for key in node.get("properties", ())]
    members = [member for _, node in found for member in node.get("enum", ())]
    properties, levels = count_properties(root)
    for what, count, limit in (
        ("properties", properties, 5000),
        ("levels of nesting", levels, 10),
        ("enum members", len(members), 1000),
        ("characters in names and enums", sum(len(str(text)) for text in (*keys, *members)), 120_000),
    ):
        if count > limit:
            yield f"The schema has {count:,} {what}, and strict mode takes {limit:,}. Make it smaller."


def _field(location: Location) -> str:
    """`$.lines[*].item` for `properties/lines/items/properties/item`."""
    path: list[str | int] = []
    parts = iter(location)
    for part in parts:
        if part in ("properties", "$defs", "definitions"):
            path.append(next(parts))
        elif part == "items":
            path.append(0)
    text = json_path(tuple(path), any_index=True)
    return text.lstrip("$.") if location[:1] in (("$defs",), ("definitions",)) else text
