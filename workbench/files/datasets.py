"""Read a table of inputs for a recipe."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from workbench.core.attachments import as_written
from workbench.core.cells import columns_of, plain
from workbench.core.label_columns import is_label_column
from workbench.core.values import Json, dump, shorten
from workbench.core.words import fold, quoted
from workbench.errors import InputError
from workbench.files.documents import exists_in, given_document, named_document, paths_in, read_folder
from workbench.files.records import MAX_ROW_CHARACTERS, BadRow, Note, OnNote, RawRow, log_note
from workbench.files.rows import read_rows
from workbench.files.streams import is_file, is_folder
from workbench.paths import shipped_samples

MAX_INPUTS = 100_000
BUNDLED_DATASETS = {"invoices": "invoices/documents", "booking": "booking/dataset.jsonl"}

_ROWS_TO_JUDGE = 1000  # A streamed table's first rows show its columns, and which of them hold paths.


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
    _check_columns(inputs, names)
    if first_empty:
        raise InputError(_nothing_under(first_empty, names))
    open_documents = _document_opener(path, inputs, names, encoding, on_note)
    for row in inputs:
        open_documents(row)
    return inputs


def _document_opener(
    path: str | None,
    sample: Sequence[dict[str, Any]],
    variables: Sequence[str],
    encoding: str | None,
    on_note: OnNote,
) -> Callable[[dict[str, Any]], None]:
    """A function that puts a row's documents in the place of their paths. `path` is the table's own."""
    columns = [
        name for name in variables or columns_of(sample) if not is_label_column(name) and fold(name) != "id"
    ]
    if path is None:
        document = partial(given_document, encoding=encoding)
    else:
        folder = Path(path).parent
        document = partial(named_document, folder=folder, encoding=encoding)
        paths = {name: found for name in columns if (found := paths_in(row.get(name) for row in sample))}
        columns = [name for name in paths if any(exists_in(folder, each) for each in paths[name])]
        for name in (name for name in paths if name not in columns):
            message = f"The column {name!r} names files such as {paths[name][0]!r}, but none is in {folder}."
            if list(variables) == [name]:  # The model would get nothing but a file's name.
                raise InputError(
                    f"{message} Write each path from that folder. To send the names themselves, write "
                    f"{{{{ row[{dump(name)}] }}}} in the prompt."
                )
            on_note(Note(message))

    def open_documents(row: dict[str, Any]) -> None:
        row.update({name: document(row[name]) for name in columns if name in row})

    return open_documents


class TableRow(NamedTuple):
    cells: dict[str, Any]  # As the table has them.
    input: dict[str, Any]  # As `read_inputs` gives them.
    problem: str | None = None  # Why the row cannot be sent.


def stream_inputs(
    source: Any, *, variables: Sequence[str], encoding: str | None = None, on_note: OnNote = log_note
) -> Iterator[TableRow]:
    """As `read_inputs`, for a table of any length. A bad row keeps its place, and says what is wrong."""
    if _is_bundled(source) or is_folder(source):
        for row in read_inputs(source, variables=variables, encoding=encoding, on_note=on_note):
            yield TableRow(as_written(row), row)
        return
    rows = _table_rows(source, tuple(variables), encoding, on_note)
    first = list(islice(rows, _ROWS_TO_JUDGE))
    if first and not any(row.input for row in first):
        raise InputError(first[0].problem)
    sample = [row.input for row in first]
    _check_columns(sample, variables)
    open_documents = _document_opener(dataset_path(source), sample, variables, encoding, on_note)
    for each in chain(first, rows):
        open_documents(each.input)
        yield each


def _table_rows(
    source: Any, names: tuple[str, ...], encoding: str | None, on_note: OnNote
) -> Iterator[TableRow]:
    spellings = _spellings(names)
    for raw in read_rows(source, spellings, encoding=encoding, on_note=on_note):
        row = raw.decode() if isinstance(raw, RawRow) else raw
        if isinstance(row, BadRow):
            yield TableRow(row.cells or {}, {}, str(row))
            continue
        cells = (
            row.data | dict(row.typed or {})
            if isinstance(row.data, dict)
            else {_only_column(names): row.data}
        )
        try:
            values = _values(row, names, spellings)
        except InputError as error:
            yield TableRow(cells, {}, str(error))
            continue
        if is_filled({name: values.get(name) for name in names or values}):
            yield TableRow(cells, values)
        elif is_filled(values) or not is_file(source):  # A file's empty line is no row, but a frame's is.
            yield TableRow(cells, values, _nothing_under(row.line, names or values))


def _check_columns(inputs: Sequence[dict[str, Any]], names: Sequence[str]) -> None:
    if not inputs:
        raise InputError("The table has no rows. It needs a header, and below it a row for each input.")
    columns = columns_of(inputs)
    if names and columns.keys().isdisjoint(names):
        raise InputError(
            f"The recipe reads {quoted(names)}, but the table's columns are {quoted(columns)}. "
            "Rename a column, add a header row, or remove what stands above it."
        )


def _nothing_under(line: int, names: Collection[str]) -> str:
    return f"Line {line}: the row has nothing under {quoted(names)}. Fill it in, or remove it."


def _spellings(variables: tuple[str, ...]) -> dict[str, str]:
    return {fold(each): each for each in ("input", "expected", *variables)}


def _only_column(variables: tuple[str, ...]) -> str:
    return variables[0] if len(variables) == 1 else "input"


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
    spellings = _spellings(names)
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
        cells = {_only_column(variables): cells}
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
