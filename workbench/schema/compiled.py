"""Compile a JSON Schema into a validator, and name JSON's types."""

from functools import lru_cache
from typing import Any, TypeAlias

import jsonschema_rs

from workbench.core.values import Json, json_path
from workbench.errors import SchemaError
from workbench.schema.references import refuse_runaway_references

Schema: TypeAlias = dict[str, Any]

TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_TYPE_NAMES: dict[type, str] = {dict: "object", list: "array", str: "string", int: "integer", bool: "boolean"}
# What each keyword that sets a limit asks for, in words.
LIMITS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "minLength": "at least {} character{s}",
    "maxLength": "at most {} character{s}",
    "minItems": "at least {} item{s}",
    "maxItems": "at most {} item{s}",
}


def compile_schema(schema: Schema, *, formats: bool = True) -> jsonschema_rs.Validator:
    """A validator that never follows a `$ref` to the network or the disk."""
    refuse_runaway_references(schema)  # Such a schema would crash or hang the validator's native code.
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


@lru_cache(maxsize=1024)
def keyword_validator(keyword: str, argument: str | float | bool) -> jsonschema_rs.Validator:
    """A validator for one keyword, such as `minimum: 3`."""
    return compile_schema({keyword: argument})


def declared_types(node: Schema) -> list[Json]:
    """The `type` keyword as a list, which is empty if there is none."""
    named = node.get("type", [])
    return named if isinstance(named, list) else [named]


def type_of(value: Json) -> str:
    return "null" if value is None else _TYPE_NAMES.get(type(value), "number")
