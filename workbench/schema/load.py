"""Read a schema from text: JSON, YAML or Pydantic source."""

import json
import re
from contextlib import suppress
from typing import Any

from workbench.core.config_model import PlacedError, place
from workbench.core.values import Json, Location
from workbench.core.yaml_text import read_yaml_with_lines, unfenced, write_yaml
from workbench.errors import RecipeError, SchemaError
from workbench.schema.compiled import InvalidSchemaError, compile_schema
from workbench.schema.dialects import standardize
from workbench.schema.keywords import NOT_CHECKED, misspelt_keywords, refuse_non_schema
from workbench.schema.source.classes import schema_from_source
from workbench.schema.source.module import Module

_PYTHON_CLASS = re.compile(r"^[ \t]*(class +\w+ *[(\[]|@(\w+\.)*dataclass\b)", re.MULTILINE)
_JSON_START = re.compile(r'\s*(\{\s*)?(//|/\*)|\s*\{\s*"')


def read_schema(text: str) -> dict[str, Any]:
    text = unfenced(text.removeprefix("\ufeff"))
    schema, lines = (schema_from_source(text), {}) if _PYTHON_CLASS.search(text) else _read_data(text)
    if not isinstance(schema, dict):
        raise SchemaError('A schema is an object, such as {"type": "object", "properties": {…}}. Enter one.')
    if "schema" in schema and (isinstance(schema.get("format"), int) or "prompt" in schema):
        raise SchemaError("This is a recipe. Use it as a recipe, or give only what is under `schema`.")
    try:
        schema = checked_schema(schema)
        for location, message in misspelt_keywords(schema):
            raise PlacedError(f"{message} If it is a note of your own, start its name with x-.", location)
    except PlacedError as error:
        raise SchemaError(f"{place('Schema', error.location, lines)}: {error}") from None
    refuse_non_schema(schema)
    return schema


def without_validator(text: str, lost: str) -> str:
    """The schema's text with a validator commented out. `lost` is that validator's entry in `NOT_CHECKED`."""
    source = unfenced(text.removeprefix("\ufeff"))
    if not _PYTHON_CLASS.search(source):
        schema = read_schema(source)
        if others := [each for each in schema.pop(NOT_CHECKED) if each != lost]:
            schema[NOT_CHECKED] = others
        return write_yaml(schema)
    lines = source.split("\n")
    for owner in Module(source).classes.values():
        for statement in owner.body:
            if lost.endswith(f"(line {statement.lineno})"):
                first = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
                span = slice(first - 1, statement.end_lineno)
                indent = lines[span][0].removesuffix(lines[span][0].lstrip())
                lines[span] = [f"{indent}# {line.removeprefix(indent)}".rstrip() for line in lines[span]]
                if owner.body == [statement]:
                    lines.insert(span.stop, f"{indent}pass")
    return "\n".join(lines)


def checked_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema in standard form. Raises `PlacedError` at the first thing that makes it invalid."""
    try:
        compile_schema(standard := standardize(schema))
    except InvalidSchemaError as error:
        raise PlacedError(error.reason, error.location) from None
    except SchemaError as error:
        raise PlacedError(str(error), ()) from None
    return standard


def _read_data(text: str) -> tuple[Json, dict[Location, int]]:
    if _JSON_START.match(text):
        # Check it as JSON first. The YAML reader would misread broken JSON, or give a confusing error.
        try:
            with suppress(RecursionError):  # The YAML reader below reports nesting that is too deep.
                json.loads(text, parse_int=str)
        except json.JSONDecodeError as error:
            remedy = "Check the commas, quotes and brackets just before that place."
            if text.startswith("/", error.pos):
                remedy = "JSON has no comments: remove this one."
            raise SchemaError(
                f"The schema is not valid JSON on line {error.lineno}, column {error.colno}: {error.msg}. "
                + remedy
            ) from None
        text = text.replace("\t", " ")
    try:
        return read_yaml_with_lines(text)
    except RecipeError as error:
        raise SchemaError(f"The schema cannot be read. {error}") from None
