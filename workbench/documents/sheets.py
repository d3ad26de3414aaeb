"""Excel's cells as the text that Excel shows, for a workbook that is a document or a table."""

import csv
import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from io import BytesIO, StringIO
from typing import IO, Any
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from openpyxl import Workbook, load_workbook
from openpyxl.packaging.relationship import get_dependents
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import DRAWING_NS

from workbench.documents.number_format import shown_number
from workbench.documents.pages import Page

_FIXED = re.compile(r"(0+)(?:\.(0+))?(%?)")  # Number formats such as 000, 0.00 and 0%.
_CODE = re.compile(r"0+(?:\\?[- ]0+)+")  # Formats for postcodes and the like, such as 00000-0000.
_NOT_A_DATE_PART = re.compile(r'"[^"]*"|\[[^\]]*\]|\\.')


def sheet_pages(data: bytes, archive: ZipFile) -> list[Page]:
    """Each visible sheet as CSV, followed by its text boxes."""
    values, formulas = open_workbook(BytesIO(data))
    pages = []
    for sheet in values.worksheets:
        if sheet.sheet_state != "visible":
            continue
        rows = ([*map(_shown, cells)] for cells in rows_with_formulas(sheet, formulas[sheet.title]))
        csv.writer(table := StringIO(), lineterminator="\n").writerows(filter(any, rows))
        if text := "\n\n".join([table.getvalue().strip(), *_text_boxes(sheet, archive)]).strip():
            pages.append(Page(f"# {sheet.title}\n\n{text}"))
    return pages


def _text_boxes(sheet: Any, archive: ZipFile) -> Iterator[str]:
    """openpyxl reads a drawing's charts and pictures, but not its text."""
    folder, _, name = sheet._worksheet_path.rpartition("/")
    if (links := f"{folder}/_rels/{name}.rels") not in archive.namelist():
        return
    for link in get_dependents(archive, links):
        if link.Type.endswith("/drawing") and link.target in archive.namelist():
            for paragraph in fromstring(archive.read(link.target)).iter(f"{{{DRAWING_NS}}}p"):
                if text := "".join(run.text or "" for run in paragraph.iter(f"{{{DRAWING_NS}}}t")):
                    yield text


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


def _shown(cell: Any) -> str:
    """In a document, a number's currency, scale or side of the ledger may stand nowhere but in its format."""
    if type(cell.value) in (int, float) and not _FIXED.fullmatch(cell.number_format):
        return shown_number(cell.value, cell.number_format)
    if isinstance(cell.value, date):
        parts = _date_parts(cell)
        if {"m", "y"} <= parts and not {"d", "h"} & parts:
            return f"{cell.value:%Y-%m}"
    return cell_text(cell)


def _date_parts(cell: Any) -> set[str]:
    """The letters of its format, such as d for the day."""
    return set(_NOT_A_DATE_PART.sub("", cell.number_format).lower())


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
        case time(second=0, microsecond=0) as moment if "s" not in _date_parts(cell):
            return moment.isoformat("minutes")
        case date() | time() as moment:
            return moment.isoformat()
        case timedelta() as length:  # Such as hours worked, which Excel counts on past 24.
            minutes, seconds = divmod(round(abs(length.total_seconds())), 60)
            text = f"{'-' if length < timedelta() else ''}{minutes // 60}:{minutes % 60:02}"
            return f"{text}:{seconds:02}" if seconds or "s" in _date_parts(cell) else text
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
