"""Walk a schema as it is written: its subschemas, and the `$ref`s between them."""

import re
from collections.abc import Iterator
from copy import deepcopy
from functools import cache, partial
from graphlib import CycleError, TopologicalSorter
from typing import Any
from urllib.parse import unquote

from workbench.core.values import Json, Location, node_at, walk
from workbench.errors import SchemaError

DEFINITIONS = ("$defs", "definitions")
# Keywords that hold subschemas: NAMED in a mapping, NESTED directly or in a list.
NAMED = ("properties", "patternProperties", "dependentSchemas", *DEFINITIONS)
NESTED = (
    *("items", "prefixItems", "additionalItems", "additionalProperties", "contains", "propertyNames"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else", "unevaluatedItems", "unevaluatedProperties"),
)
_SAME_VALUE = ("anyOf", "oneOf", "allOf", "not", "if", "then", "else")  # These apply to their parent's value.
_MAX_STEPS, _MAX_CHAIN = 100_000, 64


def subschemas(schema: Json, location: Location = ()) -> Iterator[tuple[Location, dict[str, Any]]]:
    """Every schema object, parents first. A property called "type" is not mistaken for the keyword."""
    if not isinstance(schema, dict):
        return
    yield location, schema
    for keyword, inner in list(schema.items()):
        if keyword in NAMED and isinstance(inner, dict):
            for name, item in inner.items():
                yield from subschemas(item, (*location, keyword, name))
        elif keyword in NESTED and isinstance(inner, list):
            for index, item in enumerate(inner):
                yield from subschemas(item, (*location, keyword, index))
        elif keyword in NESTED:
            yield from subschemas(inner, (*location, keyword))


def reachable(schema: dict[str, Any]) -> list[tuple[Location, dict[str, Any]]]:
    """Every subschema, including those that only a `$ref` leads to, as under OpenAPI's `components`."""
    found = list(subschemas(schema))
    seen = {location for location, _ in found}
    for _, node in found:  # The list grows as targets are added.
        target = locate(schema, node["$ref"]) if isinstance(node.get("$ref"), str) else None
        if target is not None and target not in seen:
            more = [pair for pair in subschemas(node_at(schema, target), target) if pair[0] not in seen]
            seen.update(location for location, _ in more)
            found += more
    return found


def referring(schema: dict[str, Any]) -> list[dict[str, Any]]:
    """The subschemas that have a `$ref`."""
    return [node for _, node in reachable(schema) if isinstance(node.get("$ref"), str)]


def definitions(schema: dict[str, Any]) -> dict[str, Any]:
    return {keyword: schema[keyword] for keyword in DEFINITIONS if keyword in schema}


def gather_definitions(schema: dict[str, Any]) -> list[str]:
    """Edit the schema so that each `$ref` is `#` or `#/$defs/NAME`, and `$defs` has only what is used.

    Returns the references that lead nowhere.
    """
    original = deepcopy(schema)
    names: dict[Location, str] = {}
    gathered: dict[str, Json] = {}
    dangling, pending = [], [schema]
    for part in pending:  # The list grows as definitions are found.
        for _, node in subschemas(part):
            for keyword in DEFINITIONS:
                node.pop(keyword, None)
            if not isinstance(reference := node.get("$ref"), str):
                continue
            if (target := locate(original, reference)) is None:
                dangling.append(reference)
            elif target and target not in names:
                name = re.sub(r"[^\w.-]", "_", str(target[-1]))
                while name in gathered:
                    name += "_"
                names[target], gathered[name] = name, deepcopy(node_at(original, target))
                pending.append(gathered[name])
            if target is not None:
                node["$ref"] = f"#/$defs/{names[target]}" if target else "#"
    if gathered:
        schema["$defs"] = gathered
    return dangling


def is_recursive(schema: dict[str, Any]) -> bool:
    """Whether following `$ref`s leads back to where it started. Call `gather_definitions` first."""
    parts = {f"#/$defs/{name}": node for name, node in schema.get("$defs", {}).items()}
    parts["#"] = {key: item for key, item in schema.items() if key != "$defs"}
    uses = {ref: {node.get("$ref") for _, node in subschemas(part)} for ref, part in parts.items()}
    try:
        TopologicalSorter[Any](uses).prepare()
    except CycleError:
        return True
    return False


def count_properties(schema: Json) -> tuple[int, int]:
    """The number of properties and their deepest nesting, which providers limit in strict mode."""
    found = [(at, node["properties"]) for at, node in subschemas(schema) if node.get("properties")]
    levels = max((at.count("properties") + 1 for at, _ in found), default=0)
    return sum(len(properties) for _, properties in found), levels


def resolve(root: dict[str, Any], reference: str) -> Json:
    """The target of a `$ref`. If there is none, True (allow anything), and the validator reports it."""
    target = locate(root, reference)
    return True if target is None else node_at(root, target)


def locate(root: dict[str, Any], reference: str) -> Location | None:
    """Where in the schema a `$ref` points, or None if it has no such place."""
    base, _, fragment = reference.partition("#")
    location = _named(root, (), "$id", base) if base and base != root.get("$id") else ()
    if location is None:
        return None
    node = node_at(root, location)
    if fragment and not fragment.startswith("/"):
        # Drafts 4 to 7 write an anchor as an id.
        spellings = (("$anchor", fragment), ("$id", f"#{fragment}"), ("id", f"#{fragment}"))
        return next((at for pair in spellings if (at := _named(node, location, *pair)) is not None), None)
    try:
        for part in unquote(fragment).split("/")[1:]:
            location += (int(part) if isinstance(node, list) else part.replace("~1", "/").replace("~0", "~"),)
            node = node[location[-1]]
    except (LookupError, ValueError, TypeError):
        return None
    return location


def _named(root: Json, start: Location, keyword: str, name: str) -> Location | None:
    found = (at for at, node in walk(root, start) if isinstance(node, dict) and node.get(keyword) == name)
    return next(found, None)


def refuse_runaway_references(schema: dict[str, Any]) -> None:
    """Refuse a short schema that expands exponentially, as when each `$ref` uses the next one twice."""
    target, steps = cache(partial(resolve, schema)), 0
    for _, start in subschemas(schema):
        pending: list[tuple[Json, tuple[int, ...]]] = [(start, ())]
        while pending:
            node, trail = pending.pop()
            steps += 1
            if steps > _MAX_STEPS or len(trail) > _MAX_CHAIN:
                raise SchemaError(
                    f"With each $ref expanded, the schema has over {_MAX_STEPS:,} parts, or over "
                    f"{_MAX_CHAIN} levels for one value. Simplify it."
                )
            if isinstance(node, dict) and id(node) not in trail:
                parts = [target(node["$ref"])] if isinstance(node.get("$ref"), str) else []
                for inner in (node[keyword] for keyword in _SAME_VALUE if keyword in node):
                    parts += inner if isinstance(inner, list) else [inner]
                if isinstance(dependent := node.get("dependentSchemas"), dict):
                    parts += dependent.values()
                pending += [(part, (*trail, id(node))) for part in parts]
