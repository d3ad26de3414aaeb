"""Write a right answer into the user's dataset file. No other cell's value changes."""

import codecs
import csv
import io
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import webencodings
from filelock import FileLock

from workbench.core.label_columns import (
    NullAnswer,
    is_label_column,
    is_partial,
    label_header_parts,
    without_labels,
)
from workbench.core.values import Json, dump, printable, shorten
from workbench.core.words import fold
from workbench.core.written_values import decimal_marks_shown
from workbench.errors import InputError
from workbench.files.datasets import is_filled, numbered_inputs
from workbench.files.delimited import find_layout, split_rows
from workbench.files.documents import write_answer
from workbench.files.header import HEAD_ROWS, Cells
from workbench.files.rows import encoding_problem
from workbench.files.spreadsheet import is_formula
from workbench.files.writing import write_atomically
from workbench.text import read_text

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_SUFFIXES = (*_JSON_SUFFIXES, ".csv", ".tsv")
_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_BLANK: Json = object()  # A cell with no label. None is the label "this field is not given".


def can_hold_labels(path: Path) -> bool:
    """False for a workbook or the like, and for a file that cannot be read unless its encoding is named."""
    if path.is_dir():
        return True
    return path.suffix.lower() in _SUFFIXES and not (path.is_file() and encoding_problem(path, path.name))


def write_label(path: Path, inputs: Mapping[str, Any], expected: Json) -> None:
    """Label every row that has these input cells, or add a row if none has. None removes the label.

    The file is created if it is absent. The new text is read back first, and is only saved if every cell
    that is not this label is unchanged. In a folder of documents, the label goes to NAME.json.
    """
    if path.suffix.lower() not in _SUFFIXES and not path.is_dir():
        raise _cannot_change(path.name)
    try:
        if path.is_dir():
            write_answer(path, inputs, expected)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        target = path.resolve()
        with FileLock(target.with_name(f".{target.name}.lock"), timeout=60):  # Other tabs and apps write too.
            before = _content(path)
            after = _labelled(before, path.name, without_labels(inputs), expected)
            if _content(path) != before:
                raise InputError(f"{path.name} was changed by another program just now. Try again.")
            write_atomically(path, after)
    except OSError as error:
        raise InputError(
            f"The label was not saved: {path.name} cannot be written ({error.strerror or 'it is locked'}). "
            "Close it in other programs, check its permissions, and try again."
        ) from None


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _cannot_change(name: str) -> InputError:
    return InputError(
        f"The label was not saved, because writing it into {name} would change other cells. "
        "Save the file as UTF-8 CSV or as JSON Lines, with one input in each row, and label that copy."
    )


def _labelled(content: bytes, name: str, inputs: dict[str, Any], expected: Json) -> bytes:
    def read(data: bytes) -> list[tuple[int, dict[str, Any]]]:
        # Notes on how the file was read were shown when it was opened.
        return list(numbered_inputs(io.BytesIO(data), name=name, variables=inputs, on_note=lambda _: None))

    text, rows = read_text(content, name, newline="", has_option=False), read(content)
    targets = {position for position, (_, row) in enumerate(rows) if _has_cells(row, inputs)}
    if not targets and expected is None:
        return content
    is_json = name.lower().endswith(_JSON_SUFFIXES)
    formulas = [cell for cell in inputs.values() if isinstance(cell, str) and is_formula(cell)]
    if formulas and not targets and not is_json:  # Escaped, it would be another input.
        raise InputError(
            f"The label was not saved: in {name}, a spreadsheet would run the new input "
            f"{shorten(formulas[0], 40)!r} as a formula. Save the file as JSON Lines, and label that copy."
        )
    try:
        if is_json:
            empty = "[]" if name.lower().endswith(".json") else ""
            text = _in_json(text or empty, targets, inputs, expected)
        else:
            header = ("\t" if name.lower().endswith(".tsv") else ",").join([*inputs, "expected"]) + "\n"
            mark = "," if _has_decimal_commas(row for _, row in rows) else "."
            text = _in_delimited(text or header, {rows[at][0] for at in targets}, inputs, expected, mark)
        bom = next((each for each in _BOMS if content.startswith(each)), b"")
        changed = bom + webencodings.encode(text, webencodings.decode(bom, "utf-8")[1])
        is_safe = _only_labels_changed(
            [row for _, row in rows], [row for _, row in read(changed)], targets, inputs
        )
    except (ValueError, IndexError, InputError):
        is_safe = False
    if not is_safe:
        raise _cannot_change(name)
    return bytes(changed)


def _has_cells(row: Mapping[str, Any], cells: Mapping[str, Any]) -> bool:
    return all(_as_text(row.get(column)) == _as_text(cell) for column, cell in cells.items())


def _as_text(cell: Any) -> str:
    if cell is None:
        return ""
    return cell.replace("\r\n", "\n") if isinstance(cell, str) else dump(cell)


def _only_labels_changed(
    before: list[dict[str, Any]], after: list[dict[str, Any]], targets: set[int], inputs: Mapping[str, Any]
) -> bool:
    def kept(position: int, row: dict[str, Any]) -> dict[str, Any]:
        cells = without_labels(row) if position in targets else row
        return {column: cell for column, cell in cells.items() if cell != ""}

    added = after[len(before) :]
    if targets and len(after) != len(before):
        return False
    if not targets and not (len(added) == 1 and _has_cells(added[0], inputs)):
        return False
    return all(dump(kept(at, row)) == dump(kept(at, after[at])) for at, row in enumerate(before))


def _in_json(text: str, targets: set[int], inputs: dict[str, Any], expected: Json) -> str:
    """In JSON Lines only the changed lines are written again. A JSON list is written whole."""

    def labelled(row: Json) -> Json:
        cells = dict(row if isinstance(row, dict) else inputs)  # A row may be just the input's text.
        for column, label in _label_cells(cells, expected).items():
            if label is _BLANK:
                cells.pop(column, None)
            else:  # A label that is text is read like a table's cell, so it is written like one.
                cells[column] = _cell_text(label) if isinstance(label, str) else label
        return cells

    newline = _newline(text)
    if text.lstrip().startswith("["):
        rows = json.loads(text, parse_float=_exact_float)
        filled = [at for at, row in enumerate(rows) if is_filled(row)]
        for at in (filled[position] for position in targets):
            rows[at] = labelled(rows[at])
        if not targets:
            rows.append(labelled(inputs))
        lines = printable(json.dumps(rows, ensure_ascii=False, indent=2)).split("\n")
        return newline.join([*lines, ""])
    lines = io.StringIO(text, newline="").readlines()
    filled = [at for at, line in enumerate(lines) if line.strip() and is_filled(json.loads(line))]
    for at in (filled[position] for position in targets):
        lines[at] = dump(labelled(json.loads(lines[at], parse_float=_exact_float))) + newline
    if not targets:
        return _with_line(text, dump(labelled(inputs)) + newline)
    return "".join(lines)


def _exact_float(text: str) -> float:
    if Decimal(repr(float(text))) != Decimal(text):
        raise ValueError("Writing this number again would round it.")
    return float(text)


def _has_decimal_commas(rows: Iterable[Mapping[str, Any]]) -> bool:
    labels = (cell for row in rows for column, cell in row.items() if is_label_column(column))
    return decimal_marks_shown(cell for cell in labels if isinstance(cell, str)) == {","}


def _in_delimited(
    text: str, target_lines: set[int], inputs: dict[str, Any], expected: Json, decimal_mark: str
) -> str:
    """Only the changed rows are written again, unless the label needs a new column."""
    lines = io.StringIO(text, newline="").readlines()
    layout = find_layout(lines[:HEAD_ROWS], ("input", "expected", *inputs))
    if layout is None:
        raise ValueError("The file has no header.")
    header = layout.header
    columns = [name.strip() for name in header.texts]
    new_cells = {
        column: dump(label).replace(".", decimal_mark) if isinstance(label, float) else _cell_text(label)
        for column, label in _label_cells(columns, expected).items()
    }
    if not target_lines:
        spellings = {fold(column): column for column in columns}
        new_cells |= {spellings.get(fold(key), key): _as_text(cell) for key, cell in inputs.items()}
    added = [column for column in new_cells if column not in columns]
    separator, newline = (layout.separator if len(columns) > 1 else ","), _newline(text)
    columns += added

    def written(texts: list[str], changes: Mapping[str, str]) -> str:
        texts = texts + [""] * (len(columns) - len(texts))
        for column, cell in changes.items():
            texts[columns.index(column)] = cell
        out = io.StringIO()
        csv.writer(out, delimiter=separator).writerow(texts)
        return out.getvalue().removesuffix("\r\n") + newline

    end = len(lines)
    for row in reversed(list(split_rows(lines, layout))):  # From the end, so that line numbers stay true.
        start = row.line - 1
        if isinstance(row, Cells) and row.line in target_lines:
            lines[start:end] = [written(row.texts, new_cells)]
        elif isinstance(row, Cells) and added and row.width and row.line >= header.line:
            names = {column: column for column in added} if row.line == header.line else {}
            lines[start:end] = [written(row.texts, names)]
        end = start
    return "".join(lines) if target_lines else _with_line("".join(lines), written([], new_cells))


def _newline(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"


def _with_line(text: str, line: str) -> str:
    is_ended = not text or text.endswith(("\r", "\n"))
    return text + line if is_ended else text + _newline(text) + line


def _label_cells(columns: Collection[str], expected: Json) -> dict[str, Json]:
    """The new content of each label column, and of any column that must be added to hold the answer."""
    paths = {column: label_header_parts(column) or [] for column in columns if is_label_column(column)}
    if expected is None:
        return dict.fromkeys(paths, _BLANK)
    if isinstance(expected, NullAnswer):
        return dict.fromkeys(paths, _BLANK) | {
            next((each for each in paths if not paths[each]), "expected"): None
        }
    cells = {column: _part_of(expected, parts) for column, parts in paths.items()}
    covered = [list(map(fold, paths[column])) for column, cell in cells.items() if cell is not _BLANK]
    return cells | dict(_uncovered(expected, [], covered, by_field=bool(paths)))


def _part_of(node: Json, parts: list[str]) -> Json:
    """A column for one position of a list is left blank where the list is given, and written, whole."""
    for part in parts:
        keys = [key for key in node if fold(str(key)) == fold(part)] if isinstance(node, dict) else []
        if not keys:
            return _BLANK
        node = node[part if part in keys else keys[0]]
    return _BLANK if is_partial(node) else node


def _uncovered(
    node: Json, path: list[str], covered: list[list[str]], *, by_field: bool = False
) -> Iterator[tuple[str, Json]]:
    folded = list(map(fold, path))
    if folded in covered:
        return
    by_field = by_field or is_partial(node) or any(parts[: len(path)] == folded for parts in covered)
    # A header cannot spell a key with a dot or a bracket in it, so the object around it is written whole.
    if by_field and isinstance(node, dict) and node and not any(set(str(key)) & set(".[") for key in node):
        for key, item in node.items():
            yield from _uncovered(item, [*path, str(key)], covered)
    else:
        yield ".".join(["expected", *path]), node


def _cell_text(label: Json) -> str:
    """Text is written plainly, unless it would be read back as something else or run as a formula."""
    if label is _BLANK:
        return ""
    return label if isinstance(label, str) and _reads_as_itself(label) else dump(label)


def _reads_as_itself(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(text.lower())
        return False
    return bool(text) and text == text.strip() and text.isprintable() and not is_formula(text)
