"""The schemas inside a schema, and the references between them."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any
from urllib.parse import unquote

from workbench.core.values import Json, Location, walk
from workbench.errors import SchemaError

NAMED = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
NESTED = (
    *("items", "prefixItems", "additionalItems", "additionalProperties", "contains", "propertyNames"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else", "unevaluatedItems", "unevaluatedProperties"),
)
_SAME_VALUE = ("anyOf", "oneOf", "allOf", "not", "if", "then", "else")
_MAX_STEPS, _MAX_CHAIN = 100_000, 64


def subschemas(schema: Json, location: Location = ()) -> Iterator[tuple[Location, dict[str, Any]]]:
    """Every schema object, parents first. A property called "type" is never taken for the keyword."""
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


def resolve(root: dict[str, Any], reference: str) -> Json:
    """The target of a `$ref`; one that cannot be followed allows anything here, and validation decides."""
    base, _, fragment = reference.partition("#")
    node: Json = root
    if base and base != root.get("$id"):
        node = _named(root, "$id", base)
    if fragment and not fragment.startswith("/"):
        return _named(node, "$anchor", fragment)
    try:
        for part in unquote(fragment).split("/")[1:]:
            node = node[int(part) if isinstance(node, list) else part.replace("~1", "/").replace("~0", "~")]
    except (LookupError, ValueError, TypeError):
        return True
    return node


def _named(root: Json, keyword: str, name: str) -> Json:
    return next(
        (node for _, node in walk(root) if isinstance(node, dict) and node.get(keyword) == name), True
    )


def refuse_runaway_references(schema: dict[str, Any]) -> None:
    """Like aliases, references that each use the next one twice make a small text stand for a huge schema."""
    target, steps = cache(partial(resolve, schema)), 0
    for _, start in subschemas(schema):
        pending: list[tuple[Json, tuple[int, ...]]] = [(start, ())]
        while pending:
            node, trail = pending.pop()
            steps += 1
            if steps > _MAX_STEPS or len(trail) > _MAX_CHAIN:
                raise SchemaError(
                    f"With each $ref spelt out, the schema has over {_MAX_STEPS:,} parts, or over "
                    f"{_MAX_CHAIN} levels for one value. Simplify it."
                )
            if isinstance(node, dict) and id(node) not in trail:
                parts = [target(node["$ref"])] if isinstance(node.get("$ref"), str) else []
                for inner in (node[keyword] for keyword in _SAME_VALUE if keyword in node):
                    parts += inner if isinstance(inner, list) else [inner]
                if isinstance(dependent := node.get("dependentSchemas"), dict):
                    parts += dependent.values()
                pending += [(part, (*trail, id(node))) for part in parts]
