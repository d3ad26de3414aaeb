"""CSV and its relatives."""

import csv
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from workbench.errors import InputError
from workbench.files.grid import HEAD_ROWS, Cells, Header, find_header, named_rows
from workbench.files.records import MAX_ROW_CHARACTERS, NOT_UTF8, BadRow, Row, undecoded

_SEPARATORS = ",;\t|"
_ONE_COLUMN = "\x1f"  # Stands in for the separator of a file that has none.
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
    header, separator = max(readings, key=lambda pair: (pair[0].named, pair[0].width, len(pair[0].cells)))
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
    """Cells by line. A stray quote costs its own row, and not the rows that it would swallow."""
    unread, again = iter(lines), deque[str]()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while text := again.popleft() if again else next(unread, ""):
            taken.append(text)
            yield text

    line, reread_to = 1, 0
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=spaced, strict=True):
                yield line, [separator.join(cells)] if cells and separator == _ONE_COLUMN else cells
                line += len(taken)
                taken.clear()
            return
        except csv.Error:
            # No line is read a third time, or a file full of stray quotes would take quadratic time.
            spent = 1 if line > reread_to else len(taken)
            if separator in ("\t", _ONE_COLUMN) and len(taken[0]) < MAX_ROW_CHARACTERS:
                # Such files are often written with no quoting at all: the quotes are part of the text.
                for number, text in enumerate(taken[:spent], line):
                    text = text.rstrip("\r\n")
                    yield number, text.split(separator) if text else []
            else:
                extent = f" It runs on to line {line + spent - 1}." if spent > 1 else ""
                yield BadRow(line, _BAD_QUOTES + extent)
            reread_to = max(reread_to, line + len(taken) - 2)
            again.extendleft(reversed(taken[spent:]))
            line += spent
            taken.clear()
