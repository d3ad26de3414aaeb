"""Convert a schema to the subset that a provider's strict structured output accepts.

The result is used only in the request. Replies are still validated against the schema as written.
"""

import json
import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from workbench.core.values import Json, Location, dump, json_path
from workbench.schema.compiled import LIMITS, UNICODE_WORD, ZONELESS_FORMATS, Schema, allows_nothing
from workbench.schema.dialects import in_latest_draft
from workbench.schema.index import ALIASES, alias_pattern
from workbench.schema.keywords import NOT_CHECKED, VALIDATORS
from workbench.schema.references import (
    DEFINITIONS,
    count_properties,
    gather_definitions,
    is_recursive,
    reachable,
    referring,
    resolve,
    subschemas,
)

# "compatible" is the part of OpenAI's subset that servers which imitate its API accept too.
Dialect: TypeAlias = Literal["compatible", "openai", "anthropic"]

_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_SHAPING = ("type", "enum", "const", "anyOf", "$ref")
_SILENT = ("$schema", "$comment", "$id", "$anchor", "default", "examples", "title", "description")
_COMMON = (
    *(*_SHAPING, "title", "description", "properties", "required", "additionalProperties", "items", "$defs"),
    *("pattern", "format", "minItems"),
)
_SUPPORTED: dict[Dialect, tuple[str, ...]] = {
    "compatible": (*_COMMON, *(keyword for keyword in LIMITS if not keyword.endswith("Length"))),
    "openai": (*_COMMON, *LIMITS),
    "anthropic": _COMMON,
}
_BLOCKING = ("allOf", "patternProperties", "prefixItems")  # These define fields, so cannot be left out.
_OF_A_BRANCH = ("type", "properties", "required", "additionalProperties", "items", "enum")
_MAX_NODES = 50_000  # Copying shared fields into nested alternatives multiplies them.
_NO_FIELD_LIMITS = re.compile(r"claude-(opus|sonnet)-5[-.][6-9]|claude-[a-z]+-[6-9]")
_REASONING_FIELD = re.compile(r"reason|think|thought|rationale|analysis|scratch", re.IGNORECASE)
_PATTERN_PARTS = re.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]|\(\?<?[=!]")

_OPENING = re.compile(r'\s*\{\s*"value"\s*:\s*')


@dataclass(frozen=True, slots=True, kw_only=True)
class Strict:
    schema: dict[str, Any]
    notes: tuple[str, ...]  # What was converted.
    blockers: tuple[str, ...]  # What cannot be converted. With any of these, the endpoint refuses the schema.
    warnings: tuple[str, ...] = ()  # What is accepted, but may give worse answers.
    made_nullable: bool = False


def for_request(schema: Mapping[str, Any]) -> Schema:
    """A copy without this project's own keywords and formats, which no provider knows."""
    root = deepcopy(dict(schema))
    root.pop(NOT_CHECKED, None)
    root.pop(VALIDATORS, None)
    for _, node in reachable(root):
        if node.get("format") in ZONELESS_FORMATS:
            node["format"] = ZONELESS_FORMATS[node["format"]]
        if "pattern" in node:
            node["pattern"] = node["pattern"].replace(f"[{UNICODE_WORD}]", r"\w").replace(UNICODE_WORD, r"\w")
        for field in node.get("properties", {}).values():
            if isinstance(field, dict) and (aliases := field.pop(ALIASES, None)):
                node.get("patternProperties", {}).pop(alias_pattern(aliases), None)
        if node.get("patternProperties") == {}:
            del node["patternProperties"]
    return root


def to_strict(schema: Mapping[str, Any], dialect: Dialect = "compatible", *, model: str = "") -> Strict:
    """`model` is its name at the provider, since some rules differ between one provider's models."""
    root = in_latest_draft(for_request(schema))
    notes: list[str] = []
    if isinstance(target := "$ref" in root and resolve(root, root["$ref"]), dict) and target is not root:
        own = {key: item for key, item in root.items() if key != "$ref"}
        root = deepcopy(target) | own
        root.pop("$anchor", None)
        notes.append("The root's $ref is replaced by its target.")
    blockers = [f"The $ref {ref} leads nowhere. Add its target to $defs." for ref in gather_definitions(root)]
    optional = []
    is_gpt = dialect == "openai" or re.search(r"\bgpt-\d", model) is not None
    inlinable = None if is_recursive(root) else root
    for visited, (location, node) in enumerate(subschemas(root)):
        if visited > _MAX_NODES:
            return Strict(
                schema=for_request(schema), notes=(), blockers=("It is too large. Make it smaller.",)
            )
        where = _field(location)
        notes += [f"{where}: {note}." for note in _simplify_combiners(node, inlinable)]
        if is_gpt:
            notes += [f"{where}: {note}." for note in _describe_refused_literals(node)]
        notes += [f"{where}: {note}." for note in _simplify(node, dialect)]
        blockers += [f"{where}: {blocker}." for blocker in _blockers(node)]
        if node.get("type") == "object" or "properties" in node:
            if node.get("additionalProperties", True) is True:
                node["additionalProperties"] = False
                notes.append(f"{where}: other keys are forbidden.")
            fields = node.setdefault("properties", {})
            if dialect != "anthropic":  # It alone has optional fields.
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
    blockers += _over_anthropics_limits(root, model) if dialect == "anthropic" else _over_openais_limits(root)
    warnings = tuple(_late_reasoning(root)) if dialect == "anthropic" else ()
    return Strict(
        schema=root,
        notes=tuple(notes),
        blockers=tuple(blockers),
        warnings=warnings,
        made_nullable=bool(nulled),
    )


def _simplify(node: Schema, dialect: Dialect) -> Iterator[str]:
    if dialect == "anthropic" and "enum" in node and isinstance(node.get("type"), list):
        del node["type"]
        yield "the list of types is left out, because it may not stand beside an enum"
    if "properties" in node:
        node.setdefault("type", "object")
    left_out = [key for key in node if key not in _BLOCKING and not _is_supported(key, node, dialect)]
    described = {key: node[key] for key in left_out if key in (*LIMITS, "pattern", "format", "uniqueItems")}
    for key in left_out:
        del node[key]
        if key not in _SILENT:
            yield f"{key} is left out of the request, and still checked on the reply"
    if dialect == "anthropic" and described:  # It lacks so many limits that the model should read them.
        limits = ", ".join(f"{key}: {dump(item)}" for key, item in described.items())
        node["description"] = f"{node.get('description', '')} ({limits})".lstrip()
        yield "what is left out is added to the description"
    if "$ref" in node and "description" in node and dialect != "anthropic":
        node["anyOf"] = [{"$ref": node.pop("$ref")}]
        yield "the $ref moves into an anyOf, because it may not have a description beside it"


def _describe_refused_literals(node: Schema) -> Iterator[str]:
    """OpenAI takes no line break or double quote in an enum's member or a const."""
    for key in ("enum", "const"):
        members = node.get("enum", []) if key == "enum" else [node.get("const")]
        if any(isinstance(member, str) and re.search(r'["\n]', member) for member in members):
            del node[key]
            node.setdefault("type", ["string", "null"] if None in members else "string")
            node["description"] = f"{node.get('description', '')} (one of: {dump(members)})".lstrip()
            yield f"{key} moves into the description, because a member has a quote or a line break"


def _simplify_combiners(node: Schema, root: Schema | None) -> Iterator[str]:
    """`root` is None if the schema is recursive, and so a `$ref` cannot be replaced by its target."""
    match node:
        case {"allOf": [dict(only)]} if node.keys().isdisjoint(only.keys() - {"title", "description"}):
            del node["allOf"]
            node.update(only | node)
            yield "an allOf with one member is unwrapped"
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
        yield "oneOf becomes anyOf"
    if possible := [option for option in node.get("anyOf", ()) if not allows_nothing(option)]:
        node["anyOf"] = possible  # Zod marks an optional field with an alternative that nothing fits.
    branches = node.get("anyOf", ())
    if not branches or node.keys().isdisjoint(_OF_A_BRANCH):
        return
    shaping = (*_SHAPING, "oneOf", "allOf", "properties", "items")
    only_limits = not any(isinstance(branch, dict) and branch.keys() & shaping for branch in branches)
    needs_targets = node.keys() & {"properties", "required"} and any(
        isinstance(each, dict) and "$ref" in each for each in branches
    )
    are_objects = all(isinstance(each, dict) for each in branches)
    if only_limits or (needs_targets and root is None) or not are_objects:
        del node["anyOf"]
        yield "anyOf is left out of the request, and still checked on the reply"
        return
    shared = {key: node.pop(key) for key in _OF_A_BRANCH if key in node}
    node["anyOf"] = [_with_shared(branch, shared, root) for branch in branches]
    yield "what stands beside anyOf moves into each alternative"


def _with_shared(branch: Schema, shared: Schema, root: Schema | None) -> Schema:
    if "$ref" in branch:
        target = resolve(root, branch["$ref"]) if root else None
        if not isinstance(target, dict) or shared.keys().isdisjoint(("properties", "required")):
            return branch
        branch = deepcopy(target)
    merged = deepcopy(shared) | branch
    if merged.get("type") == "null":
        return branch
    for name, general in deepcopy(shared.get("properties", {})).items():
        merged["properties"] = fields = dict(merged["properties"])
        own = fields.get(name, general)
        fields[name] = general | own if isinstance(general, dict) and isinstance(own, dict) else own
    if "properties" in shared:  # The shared fields come first, as they were written.
        merged["properties"] = dict.fromkeys(shared["properties"]) | merged["properties"]
    if "required" in merged:
        merged["required"] = list(dict.fromkeys([*shared.get("required", ()), *branch.get("required", ())]))
    return merged


def _is_supported(key: str, node: Schema, dialect: Dialect) -> bool:
    if "$ref" in node:
        return key in ("$ref", "$defs", "properties", "description")
    if key not in _SUPPORTED[dialect]:
        return False
    match key, dialect:
        case "format", _:
            return node[key] in _FORMATS or (node[key], dialect) == ("uri", "anthropic")
        case "pattern", _:  # No look-around or back-references, and at Anthropic no word boundaries.
            refused = r"\(.*|\\[1-9kbB]" if dialect == "anthropic" else r"\(.*|\\[1-9k]"
            return not any(re.fullmatch(refused, part) for part in _PATTERN_PARTS.findall(node[key]))
        case "minItems", "anthropic":
            return node[key] in (0, 1)
        case "required", _:
            return "anyOf" not in node or "properties" in node
    return True


def _blockers(node: Schema) -> Iterator[str]:
    for key in _BLOCKING:
        if key in node:
            yield f"strict mode cannot take {key}. List the fields under `properties`"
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


def _over_anthropics_limits(root: Schema, model: str) -> Iterator[str]:
    if is_recursive(root):
        yield "The schema refers to itself, which Anthropic does not accept. Use a fixed depth."
    if _NO_FIELD_LIMITS.search(model):
        return
    optional = unions = 0
    for _, node in subschemas(root):
        for name, field in node.get("properties", {}).items():
            if name not in node.get("required", ()):
                optional += 1
            if isinstance(field, dict) and ("anyOf" in field or isinstance(field.get("type"), list)):
                unions += 1
    if optional > 24:
        yield f"The schema has {optional:,} optional fields, and this model takes 24. Make some required."
    if unions > 16:
        yield (
            f"The schema has {unions:,} fields that are nullable or of several types, "
            "and this model takes 16. Give some of them one type."
        )


def _late_reasoning(root: Schema) -> Iterator[str]:
    for location, node in subschemas(root):
        names, required = list(node.get("properties", {})), set(node.get("required", ()))
        for position, name in enumerate(names):
            if name not in required and _REASONING_FIELD.search(name) and required & set(names[position:]):
                yield f"{_field(location)}: Claude writes required fields first, so {name} follows them."


def _over_openais_limits(root: Schema) -> Iterator[str]:
    nodes = [node for _, node in subschemas(root)]
    names = [name for node in nodes for keyword in ("properties", "$defs") for name in node.get(keyword, ())]
    enums = [node["enum"] for node in nodes if "enum" in node]
    values = [*(member for enum in enums for member in enum), *(n["const"] for n in nodes if "const" in n)]
    longest = max((_characters(enum) for enum in enums if len(enum) > 250), default=0)
    properties, levels = count_properties(root)
    for what, count, limit in (
        ("properties", properties, 5000),
        ("levels of nesting", levels, 10),
        ("enum members", sum(map(len, enums)), 1000),
        ("characters in names, enums and consts", _characters([*names, *values]), 120_000),
        ("characters in one enum of over 250 members", longest, 15_000),
    ):
        if count > limit:
            yield f"The schema has {count:,} {what}, and strict mode takes {limit:,}. Make it smaller."


def _characters(values: list[Json]) -> int:
    return sum(len(str(value)) for value in values)


def _field(location: Location) -> str:
    """`$.lines[*].item` for `properties/lines/items/properties/item`."""
    path: list[str | int] = []
    parts = iter(location)
    for part in parts:
        if part in ("properties", *DEFINITIONS):
            path.append(next(parts))
        elif part == "items":
            path.append(0)
    text = json_path(tuple(path), any_index=True)
    return text.lstrip("$.") if location[:1] == ("$defs",) else text


def as_object(schema: Mapping[str, Any]) -> dict[str, Any]:
    return dict(schema) if is_object(schema) else wrap(schema)


def is_object(schema: Mapping[str, Any]) -> bool:
    return bool(schema.get("type", "object" if "properties" in schema else None) == "object")


def wrap(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Strict mode and tool calls take only objects, so any other answer is asked for in `{"value": …}`."""
    inner = deepcopy({key: part for key, part in schema.items() if key not in ("$schema", "$id")})
    references = referring(inner)
    definitions = inner.pop("$defs", {})
    own_name = "answer"
    while own_name in definitions:
        own_name += "_"
    refers_to_root = False
    for node in references:
        if re.match(r"#(/(?!\$defs/)|$)", node["$ref"]):
            node["$ref"] = f"#/$defs/{own_name}{node['$ref'][1:]}"
            refers_to_root = True
    if refers_to_root:
        definitions[own_name], inner = inner, {"$ref": f"#/$defs/{own_name}"}
    outer = {"type": "object", "properties": {"value": inner}, "required": ["value"]}
    return {**outer, "additionalProperties": False, **({"$defs": definitions} if definitions else {})}


def unwrap(text: str) -> str:
    """The text inside a well-formed wrapper, unchanged. Anything else is returned whole, for repair."""
    if not (opening := _OPENING.match(text)):
        return text
    try:
        _, end = json.JSONDecoder().raw_decode(text, opening.end())
    except (ValueError, RecursionError):
        return text
    return text[opening.end() : end] if text[end:].strip() == "}" else text
