"""Write a table of any length as CSV, JSON Lines, Parquet or xlsx, with little memory."""

import json
import os
import pickle
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time, tzinfo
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
        self._zones: dict[str, tzinfo] = {}  # A Parquet column has one: that of its first cell.
        self._length = 0

    def add(self, row: Mapping[str, Json | date]) -> None:
        self._length += 1
        self.require_room(row, self._length)
        for column, cell in row.items():
            if cell is not None:
                self._kinds[column].add(_kind(cell))
            if isinstance(cell, datetime) and cell.tzinfo:
                self._zones.setdefault(column, cell.tzinfo)
        dates = {column: cell for column, cell in row.items() if isinstance(cell, date)}
        pickle.dump((json.dumps(row, default=str), dates), self._waiting)

    def save(self, columns: Sequence[str]) -> None:
        """Replace the file in one step."""
        rows = ({column: row.get(column) for column in columns} for row in self._rows())
        kinds = {column: self._kinds[column] for column in columns}
        try:
            with replacing(self._path) as file:
                if self._suffix == ".csv":
                    write_csv(file, rows, columns)
                elif self._suffix == ".parquet":
                    _write_parquet(file, rows, kinds, self._zones)
                elif self._suffix == ".xlsx":
                    _write_xlsx(file, rows, kinds)
                else:
                    file.writelines(f"{dump(row)}\n".encode() for row in rows)
        except OSError as error:
            raise InputError(f"Cannot write {self._path}: {error.strerror}. Choose another path.") from None

    def _rows(self) -> Iterator[dict[str, Json]]:
        self._waiting.seek(0)
        for _ in range(self._length):
            text, dates = pickle.load(self._waiting)
            # JSON and Excel have no infinity, so there it is text.
            row = json.loads(text, parse_constant=float if self._suffix == ".parquet" else str)
            yield row | dates if self._suffix in (".parquet", ".xlsx") else row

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
    if isinstance(cell, datetime):
        kind = "zoned datetime" if cell.tzinfo else "datetime"
        return f"fine {kind}" if getattr(cell, "nanosecond", 0) else kind
    if isinstance(cell, date):
        return "date"
    if isinstance(cell, list) and all(isinstance(item, str) for item in cell):
        return "texts"
    return "empty" if cell == "" else "other"


def _text(cell: Json) -> str:
    return printable(str(cell)) if isinstance(cell, str | date) else dump(cell)


def _write_parquet(
    file: IO[bytes],
    rows: Iterator[dict[str, Json]],
    kinds: Mapping[str, set[str]],
    zones: Mapping[str, tzinfo],
) -> None:
    """A column that is not all numbers, booleans, dates or lists of text is text, with JSON for the rest."""
    import pyarrow
    from pyarrow.parquet import ParquetWriter

    def column_type(found: set[str], zone: tzinfo | None) -> Any:
        dates = found - {"empty"}  # A workbook may have empty text where a date is missing.
        if dates == {"date"}:
            return pyarrow.date32()
        alike = {"zoned datetime", "fine zoned datetime"} if zone else {"date", "datetime", "fine datetime"}
        if dates and dates <= alike:
            return pyarrow.timestamp("ns" if any("fine" in kind for kind in found) else "us", zone)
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
        elif pyarrow.types.is_timestamp(arrow_type):
            cells = [datetime.combine(cell, time()) if type(cell) is date else cell or None for cell in cells]
        elif pyarrow.types.is_date(arrow_type):
            cells = [cell or None for cell in cells]
        return pyarrow.array(cells, arrow_type)

    types = {column: column_type(found, zones.get(column)) for column, found in kinds.items()}
    schema = pyarrow.schema(zip(map(printable, types), types.values(), strict=True))
    with ParquetWriter(file, schema) as writer:
        while group := list(islice(rows, _PARQUET_GROUP_ROWS)):
            arrays = [array([row[column] for row in group], types[column]) for column in types]
            writer.write_batch(pyarrow.record_batch(arrays, schema=schema))


def _write_xlsx(file: IO[bytes], rows: Iterator[dict[str, Json]], kinds: Mapping[str, set[str]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Results")

    def cell(value: Json) -> Any:
        if value is None or isinstance(value, float):
            return value
        if isinstance(value, int) and abs(value) < 10**_EXCEL_DIGITS:
            return value
        # Excel has no time zones, and no earlier days.
        if isinstance(value, date) and value.year >= 1900 and not getattr(value, "tzinfo", None):
            return value
        text = WriteOnlyCell(sheet, for_xml(_text(value)))
        text.data_type = "s"  # Otherwise text that starts with = would be a formula.
        return text

    for number, found in enumerate(kinds.values(), 1):
        if any("date" in kind for kind in found):  # In too narrow a column, Excel shows ####.
            sheet.column_dimensions[get_column_letter(number)].width = 20
    sheet.append(list(map(cell, kinds)))
    for row in rows:
        sheet.append(list(map(cell, row.values())))
    book.save(file)
