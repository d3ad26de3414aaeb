"""Right answers: read them from the columns `expected` and `expected.FIELD` of a dataset's row.

A right answer is data of the same shape as the value. Under `expected` it is whole: a field of the
schema that it leaves out should be absent. Columns `expected.FIELD` label those fields only.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from workbench.core.label_columns import NullAnswer, SomeFields, SomeItems, is_partial, label_header_parts
from workbench.core.values import Json, Location, json_path
from workbench.core.words import fold
from workbench.schema.compiled import Schema
from workbench.schema.index import Form, Outline

_STORED_STEP = re.compile(r"""\.([^.\[]+)|\[(\d+|"(?:\\.|[^"\\])*")\]""")


def read_expected(row: Mapping[str, Any], schema: Schema | None) -> Json:
    """The row's right answer, or None if it has none. To read many rows, make one `LabelReader`."""
    return LabelReader([schema]).read(row)


class LabelReader:
    """Reads right answers. The schema decides how a header is spelt and whether a cell is text."""

    def __init__(self, schemas: Iterable[Schema | None]) -> None:
        """Give several schemas where variants differ."""
        self._outlines = [Outline(schema or {}) for schema in schemas]
        self._allows_null = any(outline.root.asks_for("null") for outline in self._outlines)
        self._columns: dict[str, tuple[Location, bool] | None] = {}

    def read(self, row: Mapping[str, Any]) -> Json:
        """An empty cell is not a label. To say that a field should not be given, write `null`."""
        answer, says_null = None, False
        for column, cell in row.items():
            if column not in self._columns:
                self._columns[column] = self._describe(column)
            if (described := self._columns[column]) and not is_blank(cell):
                location, wants_text = described
                label = read_cell(cell, wants_text=wants_text) if isinstance(cell, str) else cell
                if location or label is not None:
                    answer = with_label(answer, location, label)
                else:
                    says_null = True
        return NullAnswer() if answer is None and says_null and self._allows_null else answer

    def forms_of_column(self, column: str) -> list[Form]:
        """What the schemas allow in a label column. Empty for any other column."""
        described = self._describe(column)
        return self._forms_at(described[0]) if described else []

    def _forms_at(self, location: Location) -> list[Form]:
        return [form for outline in self._outlines for form in outline.at(location)]

    def _describe(self, column: str) -> tuple[Location, bool] | None:
        """The location that a header names, and whether the schema wants text there."""
        if (parts := label_header_parts(column)) is None:
            return None
        location: Location = ()
        for part in parts:
            forms = self._forms_at(location)
            names = [name for form in forms for name in form.properties]
            similar = [name for name in names if fold(name) == fold(part)]  # People retype headers.
            position_or_key = int(part) if part.isdecimal() and len(part) < 10 else part
            location += (part if part in names else similar[0] if similar else position_or_key,)
        forms = self._forms_at(location)
        return location, any("string" in form.types and "array" not in form.types for form in forms)


def is_blank(cell: Any) -> bool:
    """Whether a cell is empty. pandas reads an empty cell as NaN."""
    return not cell.strip() if isinstance(cell, str) else isinstance(cell, float) and cell != cell


def as_label(value: Json, schema: Schema | None) -> Json:
    """The value as a complete right answer: fields that it leaves out become null, so they are scored.

    Keys that the schema lacks are left out.
    """
    outline = Outline(schema or {})

    def complete(node: Json, location: Location) -> Json:
        if isinstance(node, list):
            return [complete(item, (*location, position)) for position, item in enumerate(node)]
        if not isinstance(node, dict):
            return node
        forms = [form for form in outline.at(location) if form.admits({})]
        # In a union it is not known which alternative's fields apply, so none are added.
        absent = dict.fromkeys(forms[0].properties) if len(forms) == 1 else {}
        known = [key for key in node if not absent or forms[0].slot_for(key)]
        return absent | {key: complete(node[key], (*location, key)) for key in known}

    return complete(value, ())


def as_data(expected: Json) -> Json:
    """A right answer as plain JSON data, with each `SomeItems` as a list."""
    if isinstance(expected, NullAnswer):
        return None
    if isinstance(expected, SomeItems):
        return [as_data(expected[position]) for position in sorted(expected)]
    return {key: as_data(item) for key, item in expected.items()} if isinstance(expected, dict) else expected


def expected_values(row: Mapping[str, Any], schema: Schema | None) -> dict[str, Json] | None:
    """The row's right answer by JSON path, which is the form that a stored run holds."""
    return to_paths(read_expected(row, schema))


def to_paths(answer: Json) -> dict[str, Json] | None:
    """Plain JSON data that still says which parts of the answer are labelled."""
    if answer is None:
        return None
    return {json_path(location): label for location, label in _labelled_parts(answer, ())}


def filled_in(answer: Json, value: Json) -> Json:
    """The answer as a whole one: the parts that it does not label are taken from `value`."""
    if not is_partial(answer):
        return as_data(answer)
    if isinstance(answer, SomeItems):
        items = dict(enumerate(value if isinstance(value, list) else ()))
        return [
            filled_in(answer[at], items.get(at)) if at in answer else items[at]
            for at in sorted({*items, *answer})
        ]
    fields = value if isinstance(value, dict) else {}
    return fields | {key: filled_in(label, fields.get(key)) for key, label in answer.items()}


def from_paths(stored: Mapping[str, Json] | None) -> Json:
    """The reverse of `to_paths`."""
    answer = None
    for path, label in (stored or {}).items():
        answer = with_label(answer, _stored_location(path), label)
    return NullAnswer() if stored and answer is None else answer


@lru_cache(maxsize=4096)
def _stored_location(path: str) -> Location:
    return tuple(name or json.loads(bracketed) for name, bracketed in _STORED_STEP.findall(path))


def _labelled_parts(node: Json, location: Location) -> Iterator[tuple[Location, Json]]:
    if is_partial(node):
        for key, item in node.items():
            yield from _labelled_parts(item, (*location, key))
    else:
        yield location, as_data(node)


def read_cell(cell: str, *, wants_text: bool) -> Json:
    """A table's cells are text. They are read as JSON, unless the schema wants text there."""
    try:
        value = json.loads(cell.lower() if cell.lower() in ("true", "false") else cell, parse_constant=str)
    except (ValueError, RecursionError):
        return cell
    return cell if wants_text and value is not None and not isinstance(value, str) else value


def with_label(node: Json, location: Location, label: Json) -> Json:
    """A copy of the node with the label at that location. The row's own data is never changed."""
    if not location:
        return {**label, **node} if isinstance(label, dict) and isinstance(node, dict) else label
    key, rest = location[0], location[1:]
    if isinstance(key, int) and isinstance(node, list) and key < len(node):
        return [*node[:key], with_label(node[key], rest, label), *node[key + 1 :]]
    kind: type[dict[Any, Json]] = SomeItems if isinstance(key, int) else SomeFields
    if kind is SomeFields and type(node) is dict:
        kind = dict  # A whole answer stays whole.
    copy: dict[Any, Json] = kind(node) if type(node) is kind else kind()
    copy[key] = with_label(copy.get(key), rest, label)
    return copy
