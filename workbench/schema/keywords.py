"""Find mistakes in a schema as written: invalid values, and misspelt keywords."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from workbench.core.config_model import PlacedError, did_you_mean
from workbench.core.values import Location, dump, json_path, shorten
from workbench.errors import SchemaError
from workbench.schema.compiled import TYPES, compile_schema, declared_types
from workbench.schema.references import NAMED, NESTED, resolve, subschemas

_ASSERTING = (
    *NAMED,
    *NESTED,
    *("$ref", "type", "enum", "const", "required", "dependentRequired", "format", "pattern"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties", "minContains", "maxContains"),
    "dependencies",
)
_ANNOTATING = ("$schema", "$id", "$anchor", "$comment", "title", "description", "default", "examples")
KEYWORDS = (*_ASSERTING, *_ANNOTATING)
_SHORT_FORMS = {"min": "minimum", "max": "maximum"}
_OTHER_TYPES = {"str": "string", "text": "string", "float": "number", "dict": "object", "list": "array"}


def check_schema(schema: dict[str, Any]) -> None:
    """Raise `PlacedError` at the first thing that makes the schema invalid."""
    for location, node in subschemas(schema):
        for name in declared_types(node):
            if name is None:
                raise PlacedError(
                    'YAML reads a bare null as no value. Write the type in quotes: "null".',
                    (*location, "type"),
                )
            if name not in TYPES:
                hint = did_you_mean(_OTHER_TYPES.get(str(name), str(name)), TYPES)
                hint = hint or f" Choose from {', '.join(TYPES)}."
                raise PlacedError(f"{shorten(dump(name))} is not a type.{hint}", (*location, "type"))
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
