"""Write a right answer into the user's dataset file. No other cell of the file changes."""

import io
from collections.abc import Mapping
from pathlib import Path
from threading import Lock
from typing import Any

from workbench.core.label_columns import without_labels
from workbench.core.values import Json, dump
from workbench.core.words import fold
from workbench.errors import InputError
from workbench.files.datasets import is_filled, numbered_inputs
from workbench.files.label_cells import BLANK, cell_text, label_cells
from workbench.files.splicing import DelimitedText, json_rows, json_text, with_json_row, with_members
from workbench.files.text import open_text
from workbench.files.writing import write_atomically

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
LABEL_SUFFIXES = (*_JSON_SUFFIXES, ".csv", ".tsv")

_WRITING = Lock()  # Several tabs may label one file.


def write_label(
    path: Path, inputs: Mapping[str, Any], expected: Json, *, encoding: str | None = None
) -> None:
    """Label every row that has these input cells, or add a row if none has. None removes the label.

    The file is created if it is absent. The new text is read back first, and is only saved if every cell
    that is not this label is unchanged.
    """
    if path.suffix.lower() not in LABEL_SUFFIXES:
        raise InputError(
            f"Labels cannot be written into {path.name} without changing the rest of it. "
            "Save it as CSV or JSON Lines, and label that copy."
        )
    try:
        with _WRITING:
            before = _content(path)
            after = _labelled(before, path.name, without_labels(inputs), expected, encoding)
            if _content(path) != before:
                raise InputError(f"{path.name} was changed by another program just now. Try again.")
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, after)
    except OSError as error:
        raise InputError(
            f"The label was not saved: {path.name} cannot be written ({error.strerror}). "
            "Close it in other programs, check its permissions, and try again."
        ) from None


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _labelled(
    content: bytes, name: str, inputs: dict[str, Any], expected: Json, encoding: str | None
) -> bytes:
    with open_text(io.BytesIO(content), name, encoding=encoding, newline="", on_note=_ignore) as stream:
        text, found_encoding = stream.read(), str(getattr(stream, "encoding", "utf-8"))

    def read(data: bytes) -> list[tuple[int, dict[str, Any]]]:
        source = io.BytesIO(data)
        return list(numbered_inputs(source, name=name, variables=inputs, encoding=encoding, on_note=_ignore))

    rows = read(content)
    targets = {position for position, (_, row) in enumerate(rows) if _has_cells(row, inputs)}
    if not targets and expected is None:
        return content
    ascii_only = not found_encoding.lower().startswith("utf")  # JSON escapes carry what a code page cannot.
    try:
        if name.lower().endswith(_JSON_SUFFIXES):
            empty = "[]\n" if name.lower().endswith(".json") else ""
            text = _in_json(text or empty, targets, inputs, expected, ascii_only)
        else:
            header = ("\t" if name.lower().endswith(".tsv") else ",").join([*inputs, "expected"]) + "\n"
            lines = [line for line, _ in rows]
            text = _in_delimited(text or header, lines, targets, inputs, expected, ascii_only)
        changed = text.encode(found_encoding)
        is_safe = _only_labels_changed(
            [row for _, row in rows], [row for _, row in read(changed)], targets, inputs
        )
    except (ValueError, IndexError, InputError):
        is_safe = False
    if not is_safe:
        raise InputError(
            f"The label was not saved, because writing it into {name} would change other cells. "
            "Save the file as UTF-8 CSV or as JSON Lines, with one input in each row, and label that copy."
        )
    return changed


def _ignore(_: object) -> None:
    """Notes on how the file was read were shown when it was opened."""


def _has_cells(row: Mapping[str, Any], cells: Mapping[str, Any]) -> bool:
    return all(_as_text(row.get(column)) == _as_text(cell) for column, cell in cells.items())


def _as_text(cell: Any) -> str:
    return "" if cell is None else cell.replace("\r\n", "\n") if isinstance(cell, str) else dump(cell)


def _only_labels_changed(
    before: list[dict[str, Any]], after: list[dict[str, Any]], targets: set[int], inputs: Mapping[str, Any]
) -> bool:
    def kept(position: int, row: dict[str, Any]) -> dict[str, Any]:
        cells = without_labels(row) if position in targets else row
        return {column: cell for column, cell in cells.items() if cell != ""}

    if len(after) != len(before) + (not targets) or not (targets or _has_cells(after[-1], inputs)):
        return False
    return all(dump(kept(at, row)) == dump(kept(at, after[at])) for at, row in enumerate(before))


def _in_json(text: str, targets: set[int], inputs: dict[str, Any], expected: Json, ascii_only: bool) -> str:
    def members(columns: list[str]) -> dict[str, str | None]:
        cells = label_cells(columns, expected)
        # A label that is text is read like a table's cell, so it is written like one.
        return {
            column: None
            if cell is BLANK
            else json_text(cell_text(cell) if isinstance(cell, str) else cell, ascii_only=ascii_only)
            for column, cell in cells.items()
        }

    if not targets:
        return with_json_row(text, with_members(json_text(inputs, ascii_only=ascii_only), members([])))
    rows = [(span, row) for span, row in json_rows(text) if is_filled(row)]
    for (start, end), row in (rows[position] for position in sorted(targets, reverse=True)):
        if isinstance(row, dict):
            labelled = with_members(text[start:end], members(list(row)))
        else:  # A row that is only the input's text becomes an object.
            labelled = with_members(json_text(inputs, ascii_only=ascii_only), members([]))
        text = text[:start] + labelled + text[end:]
    return text


def _in_delimited(
    text: str, lines: list[int], targets: set[int], inputs: dict[str, Any], expected: Json, ascii_only: bool
) -> str:
    table = DelimitedText(text, ("input", "expected", *inputs))
    labels = label_cells(table.columns, expected)
    cells = {column: cell_text(label, ascii_only=ascii_only) for column, label in labels.items()}
    for position in targets:
        table.set_cells(lines[position], cells)
    if not targets:
        spellings = {fold(column): column for column in table.columns}
        table.set_cells(None, {spellings.get(fold(k), k): _as_text(v) for k, v in inputs.items()} | cells)
    return table.text(lines)
