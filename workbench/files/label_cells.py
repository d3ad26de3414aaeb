"""Which cells of a dataset's row change when it gets a new right answer."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress

from workbench.core.label_columns import label_header_parts
from workbench.core.values import Json, printable
from workbench.core.words import fold
from workbench.files.spreadsheet import is_formula

BLANK: Json = object()  # A cell with no label. None is the label "this field is not given".


def label_cells(columns: Collection[str], expected: Json) -> dict[str, Json]:
    """The new content of each label column, and of any column that must be added to hold the answer."""
    paths = {column: parts for column in columns if (parts := label_header_parts(column)) is not None}
    if expected is None:
        return dict.fromkeys(paths, BLANK)
    cells = {column: _part_of(expected, parts) for column, parts in paths.items()}
    covered = [list(map(fold, paths[column])) for column, cell in cells.items() if cell is not BLANK]
    return cells | dict(_uncovered(expected, [], covered, by_field=bool(paths)))


def _part_of(node: Json, parts: list[str]) -> Json:
    """A column for one position in a list is left blank, because the list is written whole."""
    for part in parts:
        keys = [key for key in node if fold(key) == fold(part)] if isinstance(node, dict) else []
        if not keys:
            return BLANK
        node = node[part if part in keys else keys[0]]
    return node


def _uncovered(
    node: Json, path: list[str], covered: list[list[str]], *, by_field: bool = False
) -> Iterator[tuple[str, Json]]:
    folded = list(map(fold, path))
    if folded in covered:
        return
    by_field = by_field or any(parts[: len(path)] == folded for parts in covered)
    # A header cannot spell a key with a dot or a bracket in it, so the object around it is written whole.
    if by_field and isinstance(node, dict) and node and not any(set(key) & set(".[") for key in node):
        for key, item in node.items():
            yield from _uncovered(item, [*path, key], covered)
    else:
        yield ".".join(["expected", *path]), node


def cell_text(label: Json, *, ascii_only: bool = False) -> str:
    """Text is written plainly, unless it would be read back as something else or run as a formula."""
    if label is BLANK:
        return ""
    if isinstance(label, str) and _is_plain(label) and (label.isascii() or not ascii_only):
        return label
    return printable(json.dumps(label, ensure_ascii=ascii_only))


def _is_plain(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(text.lower())
        return False
    return bool(text) and text == text.strip() and text.isprintable() and not is_formula(text)
