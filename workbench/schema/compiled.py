"""Reading a JSON Schema: compiling it offline, and seeing through `$ref`, `allOf` and `anyOf`."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypeAlias

import jsonschema_rs

from workbench.core.values import Json, Location, json_path
from workbench.errors import SchemaError
from workbench.schema.references import refuse_runaway_references, resolve

Schema: TypeAlias = dict[str, Any]

TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")

_MAX_BRANCHES = 256
_COMBINERS = ("$ref", "allOf", "anyOf", "oneOf")


def compile_schema(schema: Schema, *, formats: bool = True) -> jsonschema_rs.Validator:
    """A validator that never follows a `$ref` to the network or the disk."""
    refuse_runaway_references(schema)  # The validator would take the process down with it.
    try:
        return jsonschema_rs.validator_for(schema, offline=True, validate_formats=formats)
    except jsonschema_rs.ValidationError as error:
        place, reason = json_path(tuple(error.instance_path)), error.message
        if "Retrieval is disabled" in reason:
            reason = "a $ref points outside the schema, and is never fetched. Copy its target into $defs"
        elif error.instance_path[-1:] == ["type"]:
            reason = f"{error.instance!r} is not a type. Use {', '.join(TYPES)}"
        raise SchemaError(f"The schema is not valid at {place}: {reason}.") from None
    except (ValueError, TypeError) as error:
        raise SchemaError(f"The schema cannot be used: {error}. Give JSON data only.") from None


def branches(root: Schema, node: Json) -> list[Schema]:
    """The alternatives that `node` allows, each one flat: no `$ref`, `allOf`, `anyOf` or `oneOf` on top."""
    return _branches(root, node, (), {})


def _branches(
    root: Schema, node: Json, trail: tuple[int, ...], known: dict[int, list[Schema]]
) -> list[Schema]:
    if not isinstance(node, dict):
        return [{}] if node else []
    if not any(keyword in node for keyword in _COMBINERS):
        return [node]
    if id(node) in trail:
        return []
    if id(node) not in known:
        trail = (*trail, id(node))
        factors = [[part] for part in node.get("allOf", ())]
        factors += [node[keyword] for keyword in ("anyOf", "oneOf") if keyword in node]
        if isinstance(node.get("$ref"), str):
            factors.append([resolve(root, node["$ref"])])
        flat = [{keyword: item for keyword, item in node.items() if keyword not in _COMBINERS}]
        for factor in factors:
            options = [branch for option in factor for branch in _branches(root, option, trail, known)]
            flat = [_merge(left, right) for left in flat for right in options][:_MAX_BRANCHES]
        known[id(node)] = flat
    return known[id(node)]


def _merge(left: Schema, right: Schema) -> Schema:
    merged = right | left
    for keyword in left.keys() & right.keys():
        ours, theirs = left[keyword], right[keyword]
        if keyword == "properties":
            merged[keyword] = (
                theirs | ours | {key: {"allOf": [ours[key], theirs[key]]} for key in ours if key in theirs}
            )
        elif keyword == "required":
            merged[keyword] = list(dict.fromkeys([*ours, *theirs]))
        elif keyword == "type":
            merged[keyword] = [name for name in TYPES if name in types(left) & types(right)]
        elif keyword == "enum":
            merged[keyword] = [member for member in ours if member in theirs]
        elif keyword in ("items", "additionalProperties"):
            merged[keyword] = False if False in (ours, theirs) else {"allOf": [ours, theirs]}
    return merged


def members(branch: Schema) -> list[Json] | None:
    return [branch["const"]] if "const" in branch else branch.get("enum")


def type_of(value: Json) -> str:
    names: Mapping[type, str] = {
        dict: "object",
        list: "array",
        str: "string",
        int: "integer",
        bool: "boolean",
    }
    return "null" if value is None else names.get(type(value), "number")


def types(branch: Schema) -> frozenset[str]:
    """The types that a flat branch admits. `number` brings `integer` with it."""
    declared = branch.get("type")
    if declared is None:
        listed = members(branch)
        declared = TYPES if listed is None else [type_of(member) for member in listed]
    names = frozenset([declared] if isinstance(declared, str) else declared)
    return names | {"integer"} if "number" in names else names


def child(branch: Schema, part: str | int) -> Json:
    """The schema of one member or item: False where it is forbidden, True where anything goes."""
    if isinstance(part, int):
        items = branch.get("items", True)
        prefix = items if isinstance(items, list) else branch.get("prefixItems", ())
        if part < len(prefix):
            return prefix[part]
        return branch.get("additionalItems", True) if isinstance(items, list) else items
    if part in branch.get("properties", ()):
        return branch["properties"][part]
    for pattern, schema in branch.get("patternProperties", {}).items():
        if _matches(pattern, part):
            return schema
    return branch.get("additionalProperties", branch.get("unevaluatedProperties", True))


def _matches(pattern: str, key: str) -> bool:
    # The validator's engine, not `re`: it reads \p{L} and bounds its backtracking.
    return keyword_validator("pattern", pattern).is_valid(key)


@lru_cache(maxsize=1024)
def keyword_validator(keyword: str, argument: str | float | bool) -> jsonschema_rs.Validator:
    return compile_schema({keyword: argument})


def schemas_at(root: Schema, location: Location) -> list[Schema]:
    """Every flat branch that may govern the value at `location`. Places left undeclared have none."""
    found = branches(root, root)
    for part in location:
        wanted = "array" if isinstance(part, int) else "object"
        nodes = {
            id(node): node for branch in found if wanted in types(branch) for node in [child(branch, part)]
        }
        found = [branch for node in nodes.values() if node is not True for branch in branches(root, node)]
    return found
