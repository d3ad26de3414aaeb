"""Read CSV, TSV and other delimited text."""

import csv
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from workbench.errors import InputError
from workbench.files.grid import HEAD_ROWS, Cells, Header, find_header, named_rows
from workbench.files.records import MAX_ROW_CHARACTERS, NOT_UTF8, BadRow, Row, undecoded

_SEPARATORS = ",;\t|"
_ONE_COLUMN = "\x1f"  # A separator that ordinary text never contains, for files with one column.
_BAD_QUOTES = (
    f"A quoted cell is not closed properly, or is longer than {MAX_ROW_CHARACTERS:,} characters. "
    'Write a quote inside a quoted cell as "".'
)


def delimited_rows(lines: Iterator[str], wanted: Collection[str]) -> Iterator[Row | BadRow]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    head = list(islice(lines, HEAD_ROWS))
    readings = [(header, mark) for mark in _SEPARATORS if (header := _header(head, mark, wanted))]
    if not readings:
        return
    header, separator = max(readings, key=lambda pair: (pair[0].matches, pair[0].width, len(pair[0].cells)))
    if any(undecoded(cell) or "\0" in cell for cell in header.cells):
        raise InputError(NOT_UTF8)
    if len(header.cells) == 1:
        separator = _ONE_COLUMN
    # Spaces belong to a cell, unless the header shows that the writer puts one after each separator.
    spaced = len(header.cells) > 1 and all(cell.startswith(" ") for cell in header.cells[1:])
    if spaced:
        header = _header(head, separator, wanted, spaced) or header
    yield from named_rows(map(_decoded, _split(chain(head, lines), separator, spaced)), header)


def _header(head: list[str], separator: str, wanted: Collection[str], spaced: bool = False) -> Header | None:
    return find_header([row for row in _split(head, separator, spaced) if isinstance(row, tuple)], wanted)


def _decoded(row: Cells | BadRow) -> Cells | BadRow:
    return BadRow(row[0], NOT_UTF8) if isinstance(row, tuple) and any(map(undecoded, row[1])) else row


def _split(lines: Iterable[str], separator: str, spaced: bool) -> Iterator[Cells | BadRow]:
    """Yield each row with its line number. An unclosed quote spoils only its own row, not those below."""
    unread, to_reread = iter(lines), deque[str]()
    row_lines: list[str] = []

    def feed() -> Iterator[str]:
        while text := to_reread.popleft() if to_reread else next(unread, ""):
            row_lines.append(text)
            yield text

    line, reread_to = 1, 0
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=spaced, strict=True):
                yield line, [separator.join(cells)] if cells and separator == _ONE_COLUMN else cells
                line += len(row_lines)
                row_lines.clear()
            return
        except csv.Error:
            # Read each line at most twice. Otherwise many stray quotes would take quadratic time.
            bad_lines = 1 if line > reread_to else len(row_lines)
            if separator in ("\t", _ONE_COLUMN) and len(row_lines[0]) < MAX_ROW_CHARACTERS:
                # Such files are often written with no quoting at all: the quotes are part of the text.
                for number, text in enumerate(row_lines[:bad_lines], line):
                    text = text.rstrip("\r\n")
                    yield number, text.split(separator) if text else []
            else:
                extent = f" The cell continues to line {line + bad_lines - 1}." if bad_lines > 1 else ""
                yield BadRow(line, _BAD_QUOTES + extent)
            reread_to = max(reread_to, line + len(row_lines) - 2)
            to_reread.extendleft(reversed(row_lines[bad_lines:]))
            line += bad_lines
            row_lines.clear()
