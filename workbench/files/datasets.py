"""Read a table of inputs for a recipe."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from workbench.core.cells import plain
from workbench.core.values import Json, shorten
from workbench.core.words import fold
from workbench.errors import InputError
from workbench.files.documents import open_given_paths, open_paths, read_folder
from workbench.files.records import MAX_ROW_CHARACTERS, BadRow, OnNote, RawRow, log_note
from workbench.files.rows import read_rows
from workbench.files.streams import is_folder
from workbench.paths import shipped_samples

MAX_INPUTS = 100_000
BUNDLED_DATASETS = {"invoices": "invoices/documents", "booking": "booking/dataset.jsonl"}


def read_inputs(
    source: Any,
    *,
    name: str | None = None,
    variables: Iterable[str] = (),
    encoding: str | None = None,
    on_note: OnNote = log_note,
) -> list[dict[str, Any]]:
    """One dict for each row of a file, a folder of documents, a data frame, a dict of columns or a list.

    A file's cells stay text, and columns take the spelling of the recipe's `variables`. A bad row is an
    error, because results from the remaining rows would not describe the whole table.
    """
    if _is_bundled(source):
        source = shipped_samples() / BUNDLED_DATASETS[source]
    names, path = tuple(variables), dataset_path(source)
    if path and is_folder(source):
        return read_folder(Path(path), variables=names, encoding=encoding, on_note=on_note)
    inputs: list[dict[str, Any]] = []
    first_empty = 0  # The first line with no value for any variable, such as a row of totals.
    for line, values in numbered_inputs(
        source, name=name, variables=names, encoding=encoding, on_note=on_note
    ):
        inputs.append(values)
        if names and not is_filled({column: values.get(column) for column in names}):
            first_empty = first_empty or line
        if len(inputs) > MAX_INPUTS:
            raise InputError(f"The table has more than {MAX_INPUTS:,} rows. Split it.")
    if not inputs:
        raise InputError("The table has no rows. It needs a header, and below it a row for each input.")
    columns = dict.fromkeys(column for values in inputs for column in values)
    if names and columns.keys().isdisjoint(names):
        raise InputError(
            f"The recipe reads {_listed(names)}, but the table's columns are {_listed(columns)}. "
            "Rename a column, add a header row, or remove what stands above it."
        )
    if first_empty:
        raise InputError(
            f"Line {first_empty}: the row has nothing under {_listed(names)}. Fill it in, or remove it."
        )
    if path:
        open_paths(inputs, names or columns, Path(path).parent, encoding, on_note)
    else:
        open_given_paths(inputs, names or columns, encoding)
    return inputs


def dataset_path(source: Any) -> str | None:
    """The absolute path of the user's file or folder, where new labels go. None for any other source."""
    is_own_file = isinstance(source, str | os.PathLike) and not _is_bundled(source)
    return str(Path(source).absolute()) if is_own_file else None


def _is_bundled(source: Any) -> bool:
    return isinstance(source, str) and source in BUNDLED_DATASETS and not Path(source).exists()


def numbered_inputs(
    source: Any, *, name: str | None, variables: Iterable[str], encoding: str | None = None, on_note: OnNote
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row that is not empty, with the line on which it starts."""
    names = tuple(variables)
    spellings = {fold(each): each for each in ("input", "expected", *names)}
    for raw in read_rows(source, spellings, name=name, encoding=encoding, on_note=on_note):
        row = raw.decode() if isinstance(raw, RawRow) else raw
        if isinstance(row, BadRow):
            raise InputError(str(row))
        if is_filled(values := _values(row, names, spellings)):
            yield row.line, values


def is_filled(row: Json) -> bool:
    cells = row.values() if isinstance(row, dict) else [row]
    return any(cell is not None and str(cell).strip() for cell in cells)


def _values(row: RawRow, variables: tuple[str, ...], spellings: dict[str, str]) -> dict[str, Any]:
    cells = row.data
    if isinstance(cells, str):
        cells = {variables[0] if len(variables) == 1 else "input": cells}
    if not isinstance(cells, dict):
        raise InputError(f"Line {row.line}: an input must be a JSON object or a string. Fix or remove it.")
    values: dict[str, Any] = {}
    for key, value in cells.items():
        start, dot, rest = key.partition(".")
        column = key if key in variables else spellings.get(fold(start), start) + dot + rest
        if column in values:
            raise InputError(f"Line {row.line}: two columns both mean {shorten(column)!r}. Rename one.")
        if isinstance(value, str):
            if len(value) > MAX_ROW_CHARACTERS:
                raise InputError(
                    f"Line {row.line}: {shorten(column)!r} is longer than {MAX_ROW_CHARACTERS:,} characters. "
                    "Shorten or remove it."
                )
            if "\r\n" in value:  # A file saved on Windows must give the same prompt.
                value = value.replace("\r\n", "\n")
        try:
            values[column] = plain(value)
        except RecursionError:
            raise InputError(
                f"Line {row.line}: {shorten(column)!r} is nested too deeply. Flatten it."
            ) from None
    return values


def _listed(names: Collection[str]) -> str:
    return ", ".join(repr(shorten(name, 40)) for name in list(names)[:20])
