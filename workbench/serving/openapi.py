"""The OpenAPI document of `workbench serve`, with each recipe's own schema."""

import re
from collections.abc import Sequence
from copy import deepcopy
from typing import Any
from urllib.parse import quote

from workbench.core.values import printable
from workbench.recipes.prompt import all_templates, sections, unfilled, variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.schema.compiled import Schema
from workbench.schema.references import gather_definitions, subschemas

_COMPONENTS = "#/components/schemas/"
_TEXT = {"type": "string"}
_ERROR = {"type": "object", "properties": {"error": _TEXT, "id": _TEXT}, "required": ["error"]}
_DOUBT = {
    "type": "object",
    "properties": {"path": _TEXT, "reasons": {"type": "array", "items": _TEXT}},
    "required": ["path", "reasons"],
}


def path_of(name: str) -> str:
    return "/" + quote(printable(name), safe="")


def openapi_document(recipes: Sequence[Recipe], *, has_token: bool) -> dict[str, Any]:
    schemas: dict[str, Schema] = {"Error": _ERROR, "Doubt": _DOUBT}
    paths = {}
    for recipe in recipes:
        stem = "".join(word.capitalize() for word in re.findall("[A-Za-z0-9]+", recipe.name))
        stem = stem if stem[:1].isalpha() else f"Recipe{stem}"
        while f"{stem}Input" in schemas:
            stem += "_"
        schemas[f"{stem}Input"] = _input_schema(recipe)
        schemas |= _value_schemas(recipe, f"{stem}Value")
        schemas[f"{stem}Answer"] = _answer_schema(f"{stem}Value")
        paths[path_of(recipe.name)] = {"post": _operation(recipe, stem)}
    document: dict[str, Any] = {
        "openapi": "3.1.0",
        "info": {"title": "workbench serve", "version": "-".join(map(digest, recipes))},
        "paths": paths,
        "components": {"schemas": schemas},
    }
    if has_token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    return document


def _operation(recipe: Recipe, stem: str) -> dict[str, Any]:
    def json_of(name: str) -> dict[str, Any]:
        return {"application/json": {"schema": _reference(name)}}

    # The event stream is only described: a generator would make the answer's type a union with text.
    answer = "The run. With `Accept: text/event-stream`, its events, of which `done` has these fields."
    return {
        "operationId": f"run{stem}",
        "summary": recipe.description or recipe.name,
        "requestBody": {"required": True, "content": json_of(f"{stem}Input")},
        "responses": {
            "200": {"description": answer, "content": json_of(f"{stem}Answer")},
            "4XX": {"description": "The request cannot be used.", "content": json_of("Error")},
            "5XX": {"description": "The model failed, or the server is busy.", "content": json_of("Error")},
        },
    }


def _reference(name: str) -> Schema:
    return {"$ref": _COMPONENTS + name}


def _input_schema(recipe: Recipe) -> Schema:
    """A recipe does not state its inputs' types. One is text unless a loop or an example says otherwise."""
    untyped = {name for each in all_templates(recipe) if each.has_loop for name in each.variables}
    untyped |= {name for row in recipe.inputs for name, cell in row.items() if not isinstance(cell, str)}
    properties: dict[str, Schema] = {name: {} if name in untyped else _TEXT for name in variables(recipe)}
    for name in recipe.prompt.attachment_columns:
        files = [_TEXT, {"type": "array", "items": _TEXT}]
        properties[name] = {"anyOf": files, "description": "A file's content, as a data URL."}
    required = unfilled(sections(recipe, None), {})
    return {"type": "object", "properties": properties, "required": required}


def _value_schemas(recipe: Recipe, name: str) -> dict[str, Schema]:
    """The schema and its definitions, each as a component, since a `$ref` is now read from the document."""
    schema = deepcopy(recipe.json_schema or {})
    gather_definitions(schema)
    for _, node in list(subschemas(schema)):
        for keyword in ("$schema", "$id", "$anchor", "discriminator"):  # Each names places as they were.
            node.pop(keyword, None)
        if isinstance(reference := node.get("$ref"), str) and reference.startswith("#"):
            part = reference.removeprefix("#").removeprefix("/$defs/")
            node |= _reference(_part_name(name, part) if part else name)
    parts = schema.pop("$defs", {})
    return {name: schema} | {_part_name(name, part): each for part, each in parts.items()}


def _part_name(value: str, part: str) -> str:
    return f"{value}_" + re.sub(r"[^A-Za-z0-9._-]", lambda match: f"_{ord(match[0]):x}", part)


def _answer_schema(value: str) -> Schema:
    properties = {
        "id": {**_TEXT, "description": "The run's id in the history."},
        "outcome": {**_TEXT, "enum": ["valid", "repaired", "retried", "fallback", "failed"]},
        "value": {"anyOf": [_reference(value), {"type": "null"}]},
        "needs_review": {"type": "boolean"},
        "doubts": {"type": "array", "items": _reference("Doubt")},
        "error": {"type": ["string", "null"], "description": "Why the model gave no valid value."},
    }
    return {"type": "object", "properties": properties, "required": list(properties)}
