"""Excel's cells as the text that Excel shows, for a workbook that is a document or a table."""

import csv
import re
from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal
from io import BytesIO, StringIO
from typing import IO, Any

from openpyxl import Workbook, load_workbook
from openpyxl.utils.escape import unescape

from workbench.documents.pages import Page

_FIXED = re.compile(r"(0+)(?:\.(0+))?(%?)")  # Number formats such as 000, 0.00 and 0%.
_CODE = re.compile(r"0+(?:\\?[- ]0+)+")  # Formats for postcodes and the like, such as 00000-0000.
_UNIT = re.compile(r'\[\$([^\]-]+)|"([^"]*[^"\s-][^"]*)"|(?<![\[_])([$€£¥₹₩])')  # [$€-407], "kg" or $.


def sheet_pages(data: bytes) -> list[Page]:
    """Each visible sheet as CSV."""
    values, formulas = open_workbook(BytesIO(data))
    pages = []
    for sheet in values.worksheets:
        if sheet.sheet_state != "visible":
            continue
        rows = ([*map(_with_unit, cells)] for cells in rows_with_formulas(sheet, formulas[sheet.title]))
        csv.writer(table := StringIO(), lineterminator="\n").writerows(filter(any, rows))
        if text := table.getvalue().strip():
            pages.append(Page(f"# {sheet.title}\n\n{text}"))
    return pages


def open_workbook(stream: IO[bytes]) -> tuple[Workbook, Workbook]:
    """With its formulas' stored results, and with the formulas. openpyxl gives only one of them at a time."""
    return load_workbook(stream, read_only=True, data_only=True), load_workbook(stream, read_only=True)


def rows_with_formulas(values: Any, formulas: Any) -> Iterator[list[Any]]:
    """A sheet's cells. One whose formula has no stored result is that formula, of the type "f"."""
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # Some writers state a wrong size, which would hide rows.
    for cells, written in zip(values.iter_rows(), formulas.iter_rows(), strict=True):
        yield [
            formula if formula.data_type == "f" and cell.value is None and cell.data_type == "n" else cell
            for cell, formula in zip(cells, written, strict=True)
        ]


def _with_unit(cell: Any) -> str:
    """A document's currency may stand nowhere but in the format of its numbers."""
    unit = type(cell.value) in (int, float) and _UNIT.search(cell.number_format.partition(";")[0])
    return f"{cell_text(cell)} {''.join(unit.groups('')).strip()}" if unit else cell_text(cell)


def cell_text(cell: Any) -> str:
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
