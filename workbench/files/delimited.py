"""Read CSV, TSV, Markdown tables and other delimited text."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import NamedTuple

from workbench.core.label_columns import is_label_column, unclear_number
from workbench.core.written_values import decimal_marks_shown, has_unclear_mark
from workbench.files.header import HEAD_ROWS, Cells, count_wanted, find_header, named_rows
from workbench.files.records import MAX_ROW_CHARACTERS, BadRow, Note, OnNote, RawRow
from workbench.files.streams import LINE_TOO_LONG, whole_lines

_SEPARATORS = "\t;,|"  # On a tie the first wins: cells hold a comma more often than a tab or a semicolon.
_TOO_LONG = "\0too long\n"  # Stands in for a line over the size limit.
_ONE_COLUMN = "\x1f"  # A separator that ordinary text never contains, for files with one column.
_MARKDOWN_RULE = re.compile(r"\|?(?: *:?-+:? *\|)+(?: *:?-+:? *)?")  # The line below the header: |---|---|
_UNESCAPED_BAR = re.compile(r"(?<!\\)\|")
_BAD_QUOTES = (
    f"A quoted cell is not closed properly, or is longer than {MAX_ROW_CHARACTERS:,} characters. "
    'Write a quote inside a quoted cell as "".'
)
_STRAY_QUOTE = "Line {}: the double quote was read as text, because the lines below it are complete rows."


class DelimitedLayout(NamedTuple):
    header: Cells
    separator: str
    is_spaced: bool  # A space follows each separator, and is not part of the cell.


def delimited_rows(
    pieces: Iterator[str], wanted: Collection[str], on_note: OnNote
) -> Iterator[RawRow | BadRow]:
    lines = (_TOO_LONG if line is None else line for line in whole_lines(pieces))
    head = list(islice(lines, HEAD_ROWS))
    if header := _markdown_header(head):
        yield from named_rows(_markdown_cells(chain(head, lines)), header, on_note)
    elif layout := find_layout(head, wanted):
        rows = named_rows(split_rows(chain(head, lines), layout, on_note), layout.header, on_note)
        has_labels = any(map(is_label_column, layout.header.texts))
        yield from _refusing_unclear_commas(rows) if layout.separator == ";" and has_labels else rows


def _refusing_unclear_commas(rows: Iterable[RawRow | BadRow]) -> Iterator[RawRow | BadRow]:
    """Alone, the label 1,125 is read as 1125. But spreadsheets save semicolons where it means 1.125."""
    unclear, shows_mark = None, False
    for row in rows:
        if isinstance(row, RawRow) and not shows_mark:
            labels = {column: cell for column, cell in row.data.items() if is_label_column(column)}
            shows_mark = bool(decimal_marks_shown(labels.values()))
            for column, cell in labels.items():
                if has_unclear_mark(cell, ","):
                    unclear = unclear or unclear_number(column, cell)
        yield row
    if unclear and not shows_mark:
        raise unclear


def find_layout(head: list[str], wanted: Collection[str]) -> DelimitedLayout | None:
    """Choose the separator whose header has the most wanted columns, and then the most rows that fit it."""
    ranks: list[tuple[tuple[int, ...], DelimitedLayout]] = []
    for separator in (*_SEPARATORS, _ONE_COLUMN):
        rows = _filled_rows(head, separator, is_spaced=False)
        if (header := find_header(rows)) is None:
            continue
        is_spaced = header.width > 1 and all(text.startswith(" ") for text in header.texts[1:])
        if is_spaced:
            rows = _filled_rows(head, separator, is_spaced=True)
            header = find_header(rows) or header
        fitting = sum(1 for row in rows if row.line >= header.line and len(row.texts) == len(header.texts))
        is_split = len(header.texts) > 1
        # A separator that splits only one line, far down, is part of that line's text.
        if separator == _ONE_COLUMN or (is_split and (fitting > 1 or header == rows[0])):
            rank = count_wanted(header, wanted), is_split, fitting, header.width
            ranks.append((rank, DelimitedLayout(header, separator, is_spaced)))
    return max(ranks, key=lambda pair: pair[0])[1] if ranks else None


def _filled_rows(head: list[str], separator: str, *, is_spaced: bool) -> list[Cells]:
    rows = split_rows(head, DelimitedLayout(Cells(0, []), separator, is_spaced))
    return [row for row in rows if isinstance(row, Cells) and row.width]


def _markdown_header(head: list[str]) -> Cells | None:
    for line, (above, text) in enumerate(pairwise(head), 1):
        if _MARKDOWN_RULE.fullmatch(text.strip()):
            cells = _markdown_row(above)
            if len(cells) == len(_markdown_row(text)) and any(cells) and "|" in above:
                return Cells(line, cells)
    return None


def _markdown_cells(lines: Iterable[str]) -> Iterator[Cells | BadRow]:
    for line, text in enumerate(lines, 1):
        if text == _TOO_LONG:
            yield BadRow(line, LINE_TOO_LONG)
        elif text.strip() and not _MARKDOWN_RULE.fullmatch(text.strip()):
            yield Cells(line, _markdown_row(text))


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
        yield Cells(line, text.split(separator) if text else [])


def split_rows(
    lines: Iterable[str], layout: DelimitedLayout, on_note: OnNote | None = None
) -> Iterator[Cells | BadRow]:
    """Yield each row with its line number. An unclosed quote spoils only its own row, not those below."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    separator, width = layout.separator, len(layout.header.texts)
    unread, to_reread = iter(lines), deque[str]()
    row_lines: list[str] = []

    def feed() -> Iterator[str]:
        while text := to_reread.popleft() if to_reread else next(unread, ""):
            row_lines.append(text)
            yield text

    line, reread_to = 1, 0
    while True:
        try:
            reader = csv.reader(feed(), delimiter=separator, skipinitialspace=layout.is_spaced, strict=True)
            for cells in reader:
                if _TOO_LONG in row_lines:
                    yield BadRow(line + row_lines.index(_TOO_LONG), LINE_TOO_LONG)
                elif separator == "\t" and len(row_lines) > 1 and _are_whole_rows(row_lines, width):
                    yield from _unquoted(row_lines, line, separator)
                    if on_note:
                        on_note(Note(_STRAY_QUOTE.format(line)))
                        on_note = None  # One note is enough for a file.
                elif cells and separator == _ONE_COLUMN:
                    yield Cells(line, [separator.join(cells)])
                else:
                    yield Cells(line, cells)
                line += len(row_lines)
                row_lines.clear()
            return
        except csv.Error:
            # Read each line at most twice. Otherwise many stray quotes would take quadratic time.
            bad_lines = 1 if line > reread_to else len(row_lines)
            if separator in ("\t", _ONE_COLUMN) and _TOO_LONG not in row_lines[:bad_lines]:
                # Such files are often written with no quoting at all: the quotes are part of the text.
                yield from _unquoted(row_lines[:bad_lines], line, separator)
            else:
                extent = f" The cell continues to line {line + bad_lines - 1}." if bad_lines > 1 else ""
                yield BadRow(line, _BAD_QUOTES + extent)
            reread_to = max(reread_to, line + len(row_lines) - 2)
            to_reread.extendleft(reversed(row_lines[bad_lines:]))
            line += bad_lines
            row_lines.clear()
