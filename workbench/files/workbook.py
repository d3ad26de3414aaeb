"""Read Excel workbooks. Each cell becomes the text that Excel shows for it."""

import re
import zipfile
from collections.abc import Collection, Iterator
from datetime import date, datetime, time
from itertools import islice
from typing import IO, Any

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from workbench.errors import InputError
from workbench.files.grid import HEAD_ROWS, Cells, find_header, named_rows
from workbench.files.records import BadRow, Note, OnNote, Row
from workbench.files.streams import MAX_UNPACKED_BYTES

_FIXED = re.compile(r"(0+)(?:\.(0+))?(%?)")  # Number formats such as 000, 0.00 and 0%.


def workbook_rows(stream: IO[bytes], wanted: Collection[str], on_note: OnNote) -> Iterator[Row | BadRow]:
    """The rows of the visible sheet whose header has the most wanted columns, or the first on a tie."""
    try:
        with zipfile.ZipFile(stream) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"The workbook unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Save it as CSV."
                )
        values, formulas = (load_workbook(stream, read_only=True, data_only=only) for only in (True, False))
        sheets = [
            (header, pair)
            for pair in zip(values.worksheets, formulas.worksheets, strict=True)
            if pair[0].sheet_state == "visible"
            and (header := find_header(list(islice(_cells(*pair), HEAD_ROWS)), wanted))
        ]
        if sheets:
            header, pair = max(sheets, key=lambda sheet: sheet[0].matches)
            for other, (sheet, _) in sheets:
                if other is not header and other.matches == header.matches > 0:
                    message = (
                        f"Only the sheet {pair[0].title!r} was read. The sheet {sheet.title!r} has such "
                        "columns too: to read it, save it as a file of its own."
                    )
                    on_note(Note(message, is_incomplete=True))
            # A workbook does not store the empty cells at the end of a row.
            width = len(header.cells)
            rows = ((line, cells + [""] * (width - len(cells))) for line, cells in _cells(*pair))
            yield from named_rows(rows, header)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile, zlib or the XML parser raises.
        raise InputError(f"This is not an .xlsx workbook ({error}). Save it as .xlsx or CSV.") from error


def _cells(values: Any, formulas: Any) -> Iterator[Cells]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # Some writers state a wrong size, which would hide rows.
    for line, pair in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), 1):
        # A formula that was never calculated has no value: it is text that starts with "=".
        cells = [
            _text(formula if cell.value is None and cell.data_type == "n" else cell)
            for cell, formula in zip(*pair, strict=True)
        ]
        if any(cells):
            yield line, cells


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
    if not (fixed := _FIXED.fullmatch(number_format)):
        return str(number) if isinstance(number, int) else f"{number:.15g}"
    digits, decimals, percent = fixed.groups("")
    whole, _, fraction = f"{number * (100 if percent else 1):.15g}".partition(".")
    fraction = fraction.ljust(len(decimals), "0")
    return whole.zfill(len(digits)) + (f".{fraction}" if fraction else "") + percent
