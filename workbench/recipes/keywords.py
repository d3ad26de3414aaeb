"""JSON Schema's keywords: which hold schemas, and what is wrong with a schema as written."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any
from urllib.parse import unquote

import jsonschema_rs

from workbench.pipeline.declared import PlacedError, did_you_mean
from workbench.pipeline.values import Json, Location, dump, shorten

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
_ANNOTATING = ("$schema", "$id", "$anchor", "$comment", "title", "description", "default", "examples")
KEYWORDS = (*_ASSERTING, *_ANNOTATING)
_SHORT_FORMS = {"min": "minimum", "max": "maximum"}
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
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


def pointed_at(schema: Json, reference: str) -> Json:
    """What a `$ref` within the schema names, or None."""
    if not re.match("#(/|$)", reference):
        named = (
            node
            for _, node in subschemas(schema)
            if reference in (f"#{node.get('$anchor')}", node.get("$id"))
        )
        return next(named, None)
    try:
        for part in unquote(reference).split("/")[1:]:
            schema = schema[
                int(part) if isinstance(schema, list) else part.replace("~1", "/").replace("~0", "~")
            ]
    except (LookupError, TypeError, ValueError):
        return None
    return schema


def check_schema(schema: dict[str, Any]) -> None:
    """Raise `PlacedError` at the first thing that makes the schema invalid."""
    for location, node in subschemas(schema):
        types = node.get("type", [])
        for name in types if isinstance(types, list) else [types]:
            if name not in _TYPES:
                hint = did_you_mean(_OTHER_TYPES.get(str(name), str(name)), _TYPES)
                hint = (
                    ' Write "null" in quotes.'
                    if name is None
                    else hint or f" Choose from {', '.join(_TYPES)}."
                )
                raise PlacedError(f"{shorten(dump(name))} is not a type.{hint}", (*location, "type"))
        reference = node.get("$ref")
        if isinstance(reference, str) and "$id" not in schema and pointed_at(schema, reference) is None:
            raise PlacedError(
                f"{shorten(dump(reference))} names nothing in this schema, and nothing is ever fetched. "
                "Put the definition under $defs, and refer to it as #/$defs/NAME.",
                (*location, "$ref"),
            )
    try:
        jsonschema_rs.validator_for(schema, offline=True)
    except ValueError as error:
        message = shorten(getattr(error, "message", str(error)), 200)
        where = tuple(getattr(error, "instance_path", ()))
        raise PlacedError(f"This is not valid JSON Schema: {message}. Correct it.", where) from None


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
