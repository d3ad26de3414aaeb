"""Read a table from an Excel workbook."""

import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from datetime import date, datetime
from itertools import islice
from typing import IO, Any

from openpyxl.worksheet.cell_range import CellRange

from workbench.core.written_values import amount_of
from workbench.documents.sheets import cell_text, open_workbook, rows_with_formulas
from workbench.errors import InputError
from workbench.files.header import HEAD_ROWS, Cells, count_wanted, find_header, named_rows
from workbench.files.records import BadRow, Note, OnNote, RawRow
from workbench.files.streams import MAX_UNPACKED_BYTES

_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


class _TypedText(str):
    """The text of a cell that holds a date, a number or a boolean."""

    value: date | float


def workbook_rows(stream: IO[bytes], wanted: Collection[str], on_note: OnNote) -> Iterator[RawRow | BadRow]:
    """The rows of the visible sheet whose header has the most wanted columns, or the first on a tie."""
    try:
        with zipfile.ZipFile(stream) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"The workbook unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Save it as CSV."
                )
        values, formulas = open_workbook(stream)
        headers = {}
        for sheet in values.worksheets:
            head = islice(_rows(sheet, formulas[sheet.title]), HEAD_ROWS)
            header = find_header([row for row in head if isinstance(row, Cells)])
            if header and sheet.sheet_state == "visible":
                headers[sheet.title] = header
        if not headers:
            return
        matches = {title: count_wanted(header, wanted) for title, header in headers.items()}
        chosen = max(matches, key=matches.__getitem__)
        for title in headers:
            is_alike = matches[title] == matches[chosen] > 0 or headers[title].texts == headers[chosen].texts
            if is_alike and title != chosen:
                message = (
                    f"Only the sheet {chosen!r} was read. The sheet {title!r} has such columns too: "
                    "to read it, save it as a file of its own."
                )
                on_note(Note(message, is_incomplete=True))
        header = headers[chosen]
        rows = _as_shown(_rows(values[chosen], formulas[chosen]), header, _merged_ranges(values[chosen]))
        for row in named_rows(
            _under(header, rows), Cells(header.line, header.texts[: header.width]), on_note
        ):
            yield _with_types(row) if isinstance(row, RawRow) else row
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile, zlib or the XML parser raises.
        raise InputError(f"This is not an .xlsx workbook ({error}). Save it as .xlsx or CSV.") from error


def _with_types(row: RawRow) -> RawRow:
    typed = {name: cell.value for name, cell in row.data.items() if isinstance(cell, _TypedText)}
    return RawRow(row.line, {name: str(cell) for name, cell in row.data.items()}, typed=typed)


def _text(cell: Any) -> str:
    text = _TypedText(cell_text(cell))
    if isinstance(cell.value, date):
        text.value = datetime.fromisoformat(text) if " " in text else date.fromisoformat(text)
    elif isinstance(cell.value, bool) or (isinstance(cell.value, int | float) and amount_of(text)):
        text.value = cell.value  # Not a code that is shown as 02134, which is no amount.
    else:
        return str(text)
    return text


def _under(header: Cells, rows: Iterable[Cells | BadRow]) -> Iterator[Cells | BadRow]:
    """Without the cells to the right of the last name. In a sheet, no cell can have slipped there."""
    for row in rows:
        yield Cells(row.line, row.texts[: header.width]) if isinstance(row, Cells) else row


def _rows(values: Any, formulas: Any) -> Iterator[Cells | BadRow]:
    for line, cells in enumerate(rows_with_formulas(values, formulas), 1):
        uncalculated = [cell.coordinate for cell in cells if cell.data_type == "f"]
        if uncalculated:
            yield BadRow(
                line,
                f"The cell {uncalculated[0]} holds a formula with no stored result. Open the workbook in a "
                "spreadsheet and save it or, if the cell is text that starts with =, use CSV.",
            )
        # A cell that holds empty text is an empty reply. An empty row holds no text cell at all.
        elif any(cell.value is not None or cell.data_type != "n" for cell in cells):
            yield Cells(line, list(map(_text, cells)))


def _merged_ranges(sheet: Any) -> list[CellRange]:
    """openpyxl lists them only if it loads the whole sheet, which takes many times the file's size."""
    with sheet._get_source() as xml:
        return [CellRange(found.decode()) for found in _MERGED_RANGE.findall(xml.read())]


def _as_shown(
    rows: Iterator[Cells | BadRow], header: Cells, merged: list[CellRange]
) -> Iterator[Cells | BadRow]:
    """Fill in what a workbook does not store: a row's last empty cells, and the rest of a merged cell."""
    starting: dict[int, list[CellRange]] = {}
    for cells in merged:
        if cells.min_row > header.line and cells.min_col <= header.width:
            starting.setdefault(cells.min_row, []).append(cells)
    carried: dict[int, tuple[str, int]] = {}  # By column: a merged cell's text, and its last line.
    for row in rows:
        if isinstance(row, Cells):
            row.texts.extend([""] * (header.width - len(row.texts)))
            for column, (text, last_line) in carried.items():
                if row.line <= last_line:
                    row.texts[column] = text
            for cells in starting.get(row.line, ()):
                carried[cells.min_col - 1] = row.texts[cells.min_col - 1], cells.max_row
        yield row
