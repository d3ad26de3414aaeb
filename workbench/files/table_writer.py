"""Write a table of any length as CSV, JSON Lines, Parquet or xlsx, with little memory."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from workbench.core.cells import plain
from workbench.core.values import Json, dump, for_xml, printable, shorten
from workbench.errors import InputError
from workbench.files.spreadsheet import write_csv
from workbench.files.writing import check_writable, replacing

_SUFFIXES = (".csv", ".jsonl", ".ndjson", ".parquet", ".xlsx")
_PARQUET_GROUP_ROWS = 5000
_EXCEL_ROWS, _EXCEL_CHARACTERS, _EXCEL_DIGITS = 1_048_575, 32_767, 15


class TableWriter:
    """Rows wait in a nameless file, since the columns and their types are known only after the last."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path, self._suffix = Path(path), Path(path).suffix.lower()
        if self._suffix not in _SUFFIXES:
            raise InputError(f"Cannot write {path}: end its name with .csv, .jsonl, .parquet or .xlsx.")
        check_writable(path)
        self._waiting = TemporaryFile(dir=self._path.resolve().parent)  # noqa: SIM115
        self._kinds: defaultdict[str, set[str]] = defaultdict(set)
        self._length = 0

    def add(self, row: Mapping[str, Json]) -> None:
        self._length += 1
        self.require_room(row, self._length)
        for column, cell in row.items():
            if cell is not None:
                self._kinds[column].add(_kind(cell))
        self._waiting.write(json.dumps(row).encode() + b"\n")

    def save(self, columns: Sequence[str]) -> None:
        """Replace the file in one step."""
        self._waiting.seek(0)
        # JSON and Excel have no infinity, so there it is text.
        read = partial(json.loads, parse_constant=float if self._suffix == ".parquet" else str)
        rows = ({column: row.get(column) for column in columns} for row in map(read, self._waiting))
        try:
            with replacing(self._path) as file:
                if self._suffix == ".csv":
                    write_csv(file, rows, columns)
                elif self._suffix == ".parquet":
                    _write_parquet(file, rows, {column: self._kinds[column] for column in columns})
                elif self._suffix == ".xlsx":
                    _write_xlsx(file, rows, columns)
                else:
                    file.writelines(f"{dump(row)}\n".encode() for row in rows)
        except OSError as error:
            raise InputError(f"Cannot write {self._path}: {error.strerror}. Choose another path.") from None

    def close(self) -> None:
        self._waiting.close()

    def require_room(self, row: Mapping[str, Any], number: int) -> None:
        """Only a workbook has limits."""
        if self._suffix != ".xlsx":
            return
        too_long = [
            name for name, cell in row.items() if len(for_xml(_text(plain(cell)))) > _EXCEL_CHARACTERS
        ]
        if number > _EXCEL_ROWS:
            problem = f"a sheet holds at most {_EXCEL_ROWS:,} rows"
        elif too_long:
            problem = f"{shorten(str(too_long[0]))!r} in row {number:,} is longer than a cell can be"
        else:
            return
        raise InputError(f"Cannot write {self._path}: {problem}. Choose .csv, .jsonl or .parquet.")


def _kind(cell: Json) -> str:
    if isinstance(cell, bool):
        return "boolean"
    if isinstance(cell, int) and abs(cell) < 2**63:
        return "integer" if abs(cell) <= 2**53 else "long integer"  # A float cannot hold a long one.
    if isinstance(cell, float):
        return "float"
    if isinstance(cell, list) and all(isinstance(item, str) for item in cell):
        return "texts"
    return "other"


def _text(cell: Json) -> str:
    return printable(cell) if isinstance(cell, str) else dump(cell)


def _write_parquet(file: IO[bytes], rows: Iterator[dict[str, Json]], kinds: Mapping[str, set[str]]) -> None:
    """A column that is not all numbers, booleans or lists of text is text, with JSON for any other cell."""
    import pyarrow
    from pyarrow.parquet import ParquetWriter

    def column_type(found: set[str]) -> Any:
        if found and found <= {"integer", "long integer"}:
            return pyarrow.int64()
        if found and found <= {"integer", "float"}:
            return pyarrow.float64()
        if found == {"boolean"}:
            return pyarrow.bool_()
        return pyarrow.list_(pyarrow.string()) if found == {"texts"} else pyarrow.string()

    def array(cells: list[Json], arrow_type: Any) -> Any:
        if pyarrow.types.is_string(arrow_type):
            cells = [None if cell is None else _text(cell) for cell in cells]
        elif pyarrow.types.is_list(arrow_type):
            cells = [cell and list(map(printable, cell)) for cell in cells]
        return pyarrow.array(cells, arrow_type)

    types = {column: column_type(found) for column, found in kinds.items()}
    schema = pyarrow.schema(zip(map(printable, types), types.values(), strict=True))
    with ParquetWriter(file, schema) as writer:
        while group := list(islice(rows, _PARQUET_GROUP_ROWS)):
            arrays = [array([row[column] for row in group], types[column]) for column in types]
            writer.write_batch(pyarrow.record_batch(arrays, schema=schema))


def _write_xlsx(file: IO[bytes], rows: Iterator[dict[str, Json]], columns: Sequence[str]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Results")

    def cell(value: Json) -> Any:
        if value is None or isinstance(value, float):
            return value
        if isinstance(value, int) and abs(value) < 10**_EXCEL_DIGITS:
            return value
        text = WriteOnlyCell(sheet, for_xml(_text(value)))
        text.data_type = "s"  # Otherwise text that starts with = would be a formula.
        return text

    sheet.append(list(map(cell, columns)))
    for row in rows:
        sheet.append(list(map(cell, row.values())))
    book.save(file)
