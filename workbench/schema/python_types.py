"""A Python type as a schema: anything that Pydantic's `TypeAdapter` takes."""

import json
import math
import re
import sys
from collections.abc import Iterator
from functools import partial
from inspect import isfunction
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter
from pydantic.errors import PydanticInvalidForJsonSchema
from pydantic.json_schema import GenerateJsonSchema

from workbench.core.config_model import did_you_mean
from workbench.core.values import shorten
from workbench.errors import SchemaError
from workbench.schema.compiled import Schema, is_pattern
from workbench.schema.dialects import standardize
from workbench.schema.references import subschemas

_NOT_VALIDATION = ("serialization", "metadata", "default", "config")


def import_type(name: str) -> Any:
    """The type that `MODULE:CLASS` names. It runs the module: never take the name from a recipe."""
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, folder)
    module, _, attribute = name.partition(":")
    if module.endswith(".py") or "/" in module:
        dotted = module.removesuffix(".py").removeprefix("./").replace("/", ".")
        raise SchemaError(
            f"{name} names a file. Name its module, from the current folder: {dotted}:{attribute}."
        )
    try:
        owner = resolve_name(f"{module}:")
    except (Exception, SystemExit) as error:  # The user's module may raise anything.
        is_absent = isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}.")
        remedy = "Check that Python can import it."
        if is_absent:
            remedy = "Run the command in the folder that holds it."
        raise SchemaError(f"Cannot import {module}: {type(error).__name__}: {error}. {remedy}") from error
    try:
        kind = resolve_name(name)
    except (AttributeError, ValueError):
        own = [key for key, item in vars(owner).items() if getattr(item, "__module__", None) == module]
        advice = did_you_mean(attribute, vars(owner)) or (
            f" It defines {shorten(', '.join(own), 200)}." if own else ""
        )
        raise SchemaError(f"The module {module} has no {attribute}.{advice}") from None
    if kind is None or isfunction(kind):
        raise SchemaError(
            f"{name} is not a class. Name a Pydantic model, a dataclass or a type such as list[Item]."
        )
    return kind


def adapter_for(kind: Any) -> TypeAdapter[Any]:
    try:
        return kind if isinstance(kind, TypeAdapter) else TypeAdapter(kind)
    except (PydanticUserError, PydanticUndefinedAnnotation, TypeError, AttributeError) as error:
        raise _unusable(kind, error) from None


def schema_of_type(kind: Any) -> Schema:
    """The JSON Schema for prompts, requests and repairs. What it cannot express is left out of it."""
    is_model = isinstance(kind, type) and issubclass(kind, BaseModel)  # It may override the method.
    try:
        try:
            generated = kind.model_json_schema() if is_model else adapter_for(kind).json_schema()
        except PydanticInvalidForJsonSchema:
            generated = adapter_for(kind).json_schema(schema_generator=_Lenient)
    except (PydanticUserError, PydanticUndefinedAnnotation) as error:
        raise _unusable(kind, error) from None
    schema = standardize(json.loads(json.dumps(generated, default=str), object_hook=_without_infinity))
    for _, node in subschemas(schema):
        if not is_pattern(node.get("pattern", "")):
            del node["pattern"]
    return schema


def validator_names(adapter: TypeAdapter[Any]) -> list[str]:
    """The user's own functions that run when the type validates. No JSON Schema can express them."""
    return list(dict.fromkeys(_validators_in(adapter.core_schema)))


def _validators_in(node: Any) -> Iterator[str]:
    if isinstance(node, list | tuple):
        for item in node:
            yield from _validators_in(item)
    if not isinstance(node, dict):
        return
    if isinstance(node.get("type"), str):  # A node of the core schema, and not a table of fields by name.
        function = node.get("function")
        while isinstance(function, partial):
            function = function.func
        if callable(function) and not _is_from_a_library(function):
            yield getattr(function, "__qualname__", type(function).__name__).rpartition("<locals>.")[2]
        if node.get("post_init") and not _is_from_a_library(getattr(node["cls"], "model_post_init", None)):
            method = "model_post_init" if node["type"] == "model" else "__post_init__"
            yield f"{node['cls'].__name__}.{method}"
        if node.get("custom_init"):
            yield f"{node['cls'].__name__}.__init__"
        node = {key: item for key, item in node.items() if key not in _NOT_VALIDATION}
    yield from _validators_in(list(node.values()))


def _is_from_a_library(function: Any) -> bool:
    """Pydantic validates URLs, paths and some bounds with functions too. The JSON Schema describes those."""
    package = (getattr(function, "__module__", None) or "").partition(".")[0]
    return package in ("pydantic", "pydantic_core") or package in sys.stdlib_module_names - {"__main__"}


def type_name(kind: Any) -> str:
    """Such as `Ticket`, `list[Ticket]` or `Cat | Dog`."""
    if isinstance(kind, type):
        return kind.__name__
    text = re.sub(r"(?:[\w<>]+\.)+(?=[A-Za-z_])", "", repr(kind))
    return shorten(re.sub(r"^TypeAdapter\((.*)\)$|^Annotated\[([^,]*),.*", r"\1\2", text))


class _Lenient(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}


def _without_infinity(node: dict[str, Any]) -> dict[str, Any]:
    return {key: item for key, item in node.items() if not isinstance(item, float) or math.isfinite(item)}


def _unusable(kind: Any, error: Exception) -> SchemaError:
    reason = str(getattr(error, "message", error)).partition("\n")[0]
    return SchemaError(f"Pydantic cannot validate with {type_name(kind)}: {reason}")
