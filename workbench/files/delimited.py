"""Read CSV, TSV, Markdown tables and other delimited text."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, pairwise

from workbench.files.grid import HEAD_ROWS, Cells, Header, find_header, named_rows
from workbench.files.records import MAX_ROW_CHARACTERS, BadRow, Note, OnNote, Row

_SEPARATORS = ",;\t|"
_ONE_COLUMN = "\x1f"  # A separator that ordinary text never contains, for files with one column.
_MARKDOWN_RULE = re.compile(r"\|?(?: *:?-+:? *\|)+(?: *:?-+:? *)?")  # The line below the header: |---|---|
_UNESCAPED_BAR = re.compile(r"(?<!\\)\|")
_BAD_QUOTES = (
    f"A quoted cell is not closed properly, or is longer than {MAX_ROW_CHARACTERS:,} characters. "
    'Write a quote inside a quoted cell as "".'
)
_STRAY_QUOTE = "Line {}: the double quote was read as text, because the lines below it are complete rows."


def delimited_rows(lines: Iterator[str], wanted: Collection[str], on_note: OnNote) -> Iterator[Row | BadRow]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    head = list(islice(lines, HEAD_ROWS))
    if markdown := _markdown_header(head):
        yield from named_rows(_markdown_cells(chain(head, lines)), markdown)
        return
    if layout := find_layout(head, wanted):
        header, separator, spaced = layout
        rows = _split(chain(head, lines), separator, spaced, len(header.cells), on_note)
        yield from named_rows(rows, header)


def find_layout(head: list[str], wanted: Collection[str]) -> tuple[Header, str, bool] | None:
    """The header, the separator, and whether a space follows each separator. None for an empty file."""
    readings = [(header, mark) for mark in _SEPARATORS if (header := _header(head, mark, wanted))]
    if not readings:
        return None
    header, separator = max(readings, key=lambda pair: (pair[0].matches, pair[0].width, len(pair[0].cells)))
    if len(header.cells) == 1:
        separator = _ONE_COLUMN
    # Spaces belong to a cell, unless the header shows that the writer puts one after each separator.
    spaced = len(header.cells) > 1 and all(cell.startswith(" ") for cell in header.cells[1:])
    if spaced:
        header = _header(head, separator, wanted, spaced) or header
    return header, separator, spaced


def _header(head: list[str], separator: str, wanted: Collection[str], spaced: bool = False) -> Header | None:
    return find_header([row for row in _split(head, separator, spaced) if isinstance(row, tuple)], wanted)


def _markdown_header(head: list[str]) -> Header | None:
    for line, (above, text) in enumerate(pairwise(head), 1):
        if _MARKDOWN_RULE.fullmatch(text.strip()):
            cells = _markdown_row(above)
            if len(cells) == len(_markdown_row(text)) and any(cells) and "|" in above:
                return Header(matches=0, width=len(cells), line=line, cells=cells)
    return None


def _markdown_cells(lines: Iterable[str]) -> Iterator[Cells]:
    for line, text in enumerate(lines, 1):
        if text.strip() and not _MARKDOWN_RULE.fullmatch(text.strip()):
            yield line, _markdown_row(text)


def _markdown_row(text: str) -> list[str]:
    cells = _UNESCAPED_BAR.split(text.strip().removeprefix("|"))
    return [cell.strip().replace("\\|", "|") for cell in (cells if cells[-1] else cells[:-1])]


def _are_whole_rows(lines: list[str], width: int) -> bool:
    """Whether each line of what looks like one quoted cell is a row of its own, in an unquoted TSV file."""
    filled = [text for text in lines if text.strip()]
    return width > 1 and all(text.count("\t") == width - 1 and text[0] != "\t" for text in filled)


def _unquoted(lines: list[str], first_line: int, separator: str) -> Iterator[Cells]:
    for line, text in enumerate(lines, first_line):
        text = text.rstrip("\r\n")
        yield line, text.split(separator) if text else []


def _split(
    lines: Iterable[str], separator: str, spaced: bool, width: int = 0, on_note: OnNote | None = None
) -> Iterator[Cells | BadRow]:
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
                if separator == "\t" and len(row_lines) > 1 and _are_whole_rows(row_lines, width):
                    yield from _unquoted(row_lines, line, separator)
                    if on_note:
                        on_note(Note(_STRAY_QUOTE.format(line)))
                        on_note = None  # One note is enough for a file.
                else:
                    yield line, [separator.join(cells)] if cells and separator == _ONE_COLUMN else cells
                line += len(row_lines)
                row_lines.clear()
            return
        except csv.Error:
            # Read each line at most twice. Otherwise many stray quotes would take quadratic time.
            bad_lines = 1 if line > reread_to else len(row_lines)
            if separator in ("\t", _ONE_COLUMN) and len(row_lines[0]) < MAX_ROW_CHARACTERS:
                # Such files are often written with no quoting at all: the quotes are part of the text.
                yield from _unquoted(row_lines[:bad_lines], line, separator)
            else:
                extent = f" The cell continues to line {line + bad_lines - 1}." if bad_lines > 1 else ""
                yield BadRow(line, _BAD_QUOTES + extent)
            reread_to = max(reread_to, line + len(row_lines) - 2)
            to_reread.extendleft(reversed(row_lines[bad_lines:]))
            line += bad_lines
            row_lines.clear()
