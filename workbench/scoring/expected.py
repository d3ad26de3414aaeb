"""Right answers: read them from a dataset's row, and compare a value with them."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from workbench.core.values import Json, Location, json_path, same, walk
from workbench.schema.index import Outline


def expected_values(row: Mapping[str, Any], schema: dict[str, Any] | None) -> dict[str, Json] | None:
    """The right answers in the columns `expected` and `expected.FIELD`, by JSON path. Skips empty cells."""
    expected: dict[str, Json] = {}
    for column, cell in row.items():
        head, *parts = column.strip().split(".")
        if head.casefold() == "expected" and cell != "":
            location = _locate(parts, schema)
            expected.update(_leaves(_read_cell(cell, location, schema), location))
    return expected or None


def _locate(parts: list[str], schema: dict[str, Any] | None) -> Location:
    """The location that a column header names. Letter case is ignored, as people retype headers."""
    location: Location = ()
    for part in parts:
        nodes = [form.schema for form in Outline(schema).at(location)] if schema else []
        names = [name for node in nodes for name in node.get("properties", ())]
        alike = part if part in names else next((n for n in names if n.casefold() == part.casefold()), None)
        location += (alike or (int(part) if part.isdecimal() else part),)
    return location


def _read_cell(cell: Any, location: Location, schema: dict[str, Any] | None) -> Json:
    """A table's cells are text. They are read as JSON unless the schema wants text there."""
    if not isinstance(cell, str):
        return cell
    try:
        value = json.loads(cell.lower() if cell.lower() in ("true", "false") else cell, parse_constant=str)
    except (ValueError, RecursionError):
        return cell
    nodes = [form.schema for form in Outline(schema).at(location)] if schema else []
    wants_text = any("string" in node.get("type", ()) or cell in node.get("enum", ()) for node in nodes)
    return cell if wants_text and value is not None and not isinstance(value, str) else value


def _leaves(value: Json, location: Location) -> Iterator[tuple[str, Json]]:
    """An object is compared field by field, so it may name only the fields that matter."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves(item, (*location, key))
    else:
        yield json_path(location), value


def right_fields(value: Json, expected: Mapping[str, Json]) -> dict[str, bool]:
    """For each path of `expected_values`, whether the value has the expected content there."""
    found = {json_path(location): node for location, node in walk(value)}
    return {path: path in found and same(found[path], right) for path, right in expected.items()}
