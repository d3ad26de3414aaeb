"""Read Excel workbooks. Each cell becomes the text that Excel shows for it."""

import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from itertools import islice
from typing import IO, Any

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange

from workbench.errors import InputError
from workbench.files.header import HEAD_ROWS, Cells, count_wanted, find_header, named_rows
from workbench.files.records import BadRow, Note, OnNote, RawRow
from workbench.files.streams import MAX_UNPACKED_BYTES

_FIXED = re.compile(r"(0+)(?:\.(0+))?(%?)")  # Number formats such as 000, 0.00 and 0%.
_CODE = re.compile(r"0+(?:\\?[- ]0+)+")  # Formats for postcodes and the like, such as 00000-0000.
_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def workbook_rows(stream: IO[bytes], wanted: Collection[str], on_note: OnNote) -> Iterator[RawRow | BadRow]:
    """The rows of the visible sheet whose header has the most wanted columns, or the first on a tie."""
    try:
        with zipfile.ZipFile(stream) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"The workbook unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Save it as CSV."
                )
        values, formulas = (load_workbook(stream, read_only=True, data_only=only) for only in (True, False))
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
        yield from named_rows(_under(header, rows), Cells(header.line, header.texts[: header.width]), on_note)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile, zlib or the XML parser raises.
        raise InputError(f"This is not an .xlsx workbook ({error}). Save it as .xlsx or CSV.") from error


def _under(header: Cells, rows: Iterable[Cells | BadRow]) -> Iterator[Cells | BadRow]:
    """Without the cells to the right of the last name. In a sheet, no cell can have slipped there."""
    for row in rows:
        yield Cells(row.line, row.texts[: header.width]) if isinstance(row, Cells) else row


def _rows(values: Any, formulas: Any) -> Iterator[Cells | BadRow]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # Some writers state a wrong size, which would hide rows.
    for line, (cells, written) in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), 1):
        uncalculated = [
            formula.coordinate
            for cell, formula in zip(cells, written, strict=True)
            if formula.data_type == "f" and cell.value is None and cell.data_type == "n"
        ]
        if uncalculated:
            yield BadRow(
                line,
                f"The cell {uncalculated[0]} holds a formula with no stored result. Open the workbook in a "
                "spreadsheet and save it or, if the cell is text that starts with =, use CSV.",
            )
        # A cell that holds empty text is an empty reply. An empty row holds no text cell at all.
        elif any(cell.value is not None or cell.data_type != "n" for cell in cells):
            yield Cells(line, [_text(cell) for cell in cells])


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


def _text(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case str(text):
            return str(unescape(text))
        case bool(flag):
            return "true" if flag else "false"
        case int(number) | float(number):
            return _number(number, cell.number_format)
        case datetime() as moment:
            return moment.date().isoformat() if moment.time() == time() else moment.isoformat(" ")
        case date() | time() as moment:
            return moment.isoformat()
    return str(cell.value)


def _number(number: float, number_format: str) -> str:
    """Format a number as Excel shows it (007, 4.50, 3%), but never round it."""
    exact = Decimal(number if isinstance(number, int) else f"{number:.15g}")  # Excel keeps 15 digits.
    sign = "-" if exact < 0 else ""
    if _CODE.fullmatch(number_format) and isinstance(number, int):
        places = number_format.count("0")
        padded = str(abs(number)).zfill(places)
        digits = iter(padded[-places:])
        code = "".join(next(digits) if mark == "0" else mark for mark in number_format.replace("\\", ""))
        return sign + padded[:-places] + code
    if not (fixed := _FIXED.fullmatch(number_format)):
        return str(number) if isinstance(number, int) else f"{number:.15g}"
    zeros, decimals, percent = fixed.groups("")
    whole, _, fraction = f"{abs(exact.scaleb(2) if percent else exact):f}".partition(".")
    fraction = fraction.rstrip("0").ljust(len(decimals), "0")
    return sign + whole.zfill(len(zeros)) + (f".{fraction}" if fraction else "") + percent
