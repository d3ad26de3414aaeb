"""JSON Schema's keywords: which hold schemas, and what is wrong with a schema as written."""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache, partial
from typing import Any

from workbench.errors import SchemaError
from workbench.pipeline.declared import PlacedError, did_you_mean
from workbench.pipeline.schema import TYPES, compile_schema, resolve
from workbench.pipeline.values import Json, Location, dump, json_path, shorten

_NAMED = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_NESTED = (
    *("items", "prefixItems", "additionalItems", "additionalProperties", "contains", "propertyNames"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else", "unevaluatedItems", "unevaluatedProperties"),
)
_ASSERTING = (
    *(
        *_NAMED,
        *_NESTED,
        "$ref",
        "type",
        "enum",
        "const",
        "required",
        "dependentRequired",
        "format",
        "pattern",
    ),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties", "minContains", "maxContains"),
    "dependencies",
)
KEYWORDS = (
    *_ASSERTING,
    "$schema",
    "$id",
    "$anchor",
    "$comment",
    "title",
    "description",
    "default",
    "examples",
)
_SAME_VALUE = ("anyOf", "oneOf", "allOf", "not", "if", "then", "else")
_MAX_STEPS, _MAX_CHAIN = 100_000, 64
_SHORT_FORMS = {"min": "minimum", "max": "maximum"}
_OTHER_TYPES = {"str": "string", "text": "string", "float": "number", "dict": "object", "list": "array"}


def subschemas(schema: Json, location: Location = ()) -> Iterator[tuple[Location, dict[str, Any]]]:
    """Every schema object, parents first. A property called "type" is never taken for the keyword."""
    if not isinstance(schema, dict):
        return
    yield location, schema
    for keyword, inner in list(schema.items()):
        if keyword in _NAMED and isinstance(inner, dict):
            for name, item in inner.items():
                yield from subschemas(item, (*location, keyword, name))
        elif keyword in _NESTED and isinstance(inner, list):
            for index, item in enumerate(inner):
                yield from subschemas(item, (*location, keyword, index))
        elif keyword in _NESTED:
            yield from subschemas(inner, (*location, keyword))


def check_schema(schema: dict[str, Any]) -> None:
    """Raise `PlacedError` at the first thing that makes the schema invalid."""
    for location, node in subschemas(schema):
        named = node.get("type", [])
        for name in named if isinstance(named, list) else [named]:
            if name is None:
                raise PlacedError('As a type, "null" needs its quotes. Add them.', (*location, "type"))
            if name not in TYPES:
                hint = did_you_mean(_OTHER_TYPES.get(str(name), str(name)), TYPES)
                hint = hint or f" Choose from {', '.join(TYPES)}."
                raise PlacedError(f"{shorten(dump(name))} is not a type.{hint}", (*location, "type"))
    _refuse_runaway_references(schema)
    try:
        compile_schema(schema)
    except SchemaError as error:
        if where := tuple(getattr(error.__context__, "instance_path", ())):
            reason = str(error).removeprefix(f"The schema is not valid at {json_path(where)}: ")
            raise PlacedError(shorten(reason, 300), where) from None
        for location, node in subschemas(schema):
            if isinstance(reference := node.get("$ref"), str) and resolve(schema, reference) is True:
                raise PlacedError(
                    f"{shorten(dump(reference))} names nothing in this schema, and nothing is ever fetched. "
                    "Put the definition under $defs, and refer to it as #/$defs/NAME.",
                    (*location, "$ref"),
                ) from None
        raise PlacedError(shorten(str(error), 300), ()) from None


def _refuse_runaway_references(schema: dict[str, Any]) -> None:
    """Like aliases, references that each use the next one twice make a small text stand for a huge schema."""
    target, steps = cache(partial(resolve, schema)), 0
    for location, start in subschemas(schema):
        pending: list[tuple[Json, tuple[int, ...]]] = [(start, ())]
        while pending:
            node, trail = pending.pop()
            steps += 1
            if steps > _MAX_STEPS or len(trail) > _MAX_CHAIN:
                raise PlacedError(
                    f"With each $ref spelt out, the schema has over {_MAX_STEPS:,} parts, or over "
                    f"{_MAX_CHAIN} levels for one value. Simplify it.",
                    location,
                )
            if isinstance(node, dict) and id(node) not in trail:
                parts = [target(node["$ref"])] if isinstance(node.get("$ref"), str) else []
                for inner in (node[keyword] for keyword in _SAME_VALUE if keyword in node):
                    parts += inner if isinstance(inner, list) else [inner]
                if isinstance(dependent := node.get("dependentSchemas"), dict):
                    parts += dependent.values()
                pending += [(part, (*trail, id(node))) for part in parts]


def misspelt_keywords(schema: dict[str, Any]) -> Iterator[tuple[Location, str]]:
    """JSON Schema ignores keywords that it does not know, so `requird` would silently check nothing."""
    spellings = {keyword.lower(): keyword for keyword in _ASSERTING} | _SHORT_FORMS
    for location, node in subschemas(schema):
        for key in node:
            if key in KEYWORDS or key.startswith("x-"):
                continue
            if close := get_close_matches(
                key[:50].lower(), spellings, n=1, cutoff=0.75 if len(key) < 6 else 0.85
            ):
                yield (*location, key), f"{key!r} is not a keyword. Did you mean {spellings[close[0]]!r}?"
