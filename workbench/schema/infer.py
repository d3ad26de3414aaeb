"""Infer a starting schema from an example of the answer."""

from typing import Any

from workbench.core.values import Json
from workbench.schema.compiled import type_of


def covering_schema(values: list[Json]) -> dict[str, Any]:
    """A schema that all the values fit. A key is required only if every object at its place has it."""
    names = sorted(dict.fromkeys(map(type_of, values)), key=lambda name: name == "null")
    names = [name for name in names if name != "integer" or "number" not in names]
    if names == ["null"]:
        names = ["string", "null"]  # A null shows only that the field may be empty; text is the likeliest.
    schema: dict[str, Any] = {"type": names[0] if len(names) == 1 else names}
    objects = [value for value in values if isinstance(value, dict)]
    fields: dict[str, list[Json]] = {}
    for item in objects:
        for key, field in item.items():
            fields.setdefault(key, []).append(field)
    if fields:
        schema["properties"] = {key: covering_schema(seen) for key, seen in fields.items()}
        schema["required"] = [key for key, seen in fields.items() if len(seen) == len(objects)]
        schema["additionalProperties"] = False
    if items := [item for value in values if isinstance(value, list) for item in value]:
        schema["items"] = covering_schema(items)
    return schema
