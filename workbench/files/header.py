"""Find a table's header by the widths of its rows, and name the cells below it. For CSV and workbooks."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from workbench.core.values import shorten
from workbench.core.words import count, fold
from workbench.errors import InputError
from workbench.files.records import BadRow, Note, OnNote, RawRow

HEAD_ROWS = 50  # The header is looked for among this many rows.
_TITLE_ROWS = 4
# A last row that starts like this is still data, and gets a note.
_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?"
    r"(totals?|sum|average|summe|gesamt\w*|total[ei]|totaal|razem|итого|合计|合計|합계)( ?\(.*\))? ?:?",
    re.IGNORECASE,
)


class Cells(NamedTuple):
    line: int  # Where the row starts.
    texts: list[str]

    @property
    def width(self) -> int:
        """Up to the last filled cell, because a spreadsheet pads a title with empty ones."""
        width = len(self.texts)
        while width and not self.texts[width - 1].strip():
            width -= 1
        return width


def find_header(head: Sequence[Cells]) -> Cells | None:
    """The first row that is as wide as the table. What its cells say plays no part."""
    # Rows that fill only their first cell are titles, or inputs with no label yet, so they have no say.
    widths = Counter(row.width for row in head if row.width > 1)
    table_width = widths.most_common(1)[0][0] if widths else 1
    first = next((row for row in head if row.width >= table_width), None)
    return first and (_header_below_title(first, [row for row in head if row.width]) or first)


def _header_below_title(first: Cells, filled: Sequence[Cells]) -> Cells | None:
    """Where the last column is often empty, a title such as `Date, 1 May` is as wide as most rows.

    Then the header is the widest row, has every cell filled, and follows the title's empty line.
    """
    widest = max(filled, key=lambda row: row.width)
    above = [row for row in filled if row.line < widest.line]
    if widest.width <= first.width or len(above) > min(_TITLE_ROWS, len(filled) // 2):
        return None
    if len(above) > 1 and above[0].width > 1:  # More like a header with rows below it than like a title.
        return None
    last_line_above = above[-1].line + sum(text.count("\n") for text in above[-1].texts)
    is_full = all(text.strip() for text in widest.texts[: widest.width])
    return widest if is_full and widest.line > last_line_above + 1 else None


def count_wanted(header: Cells, wanted: Collection[str]) -> int:
    return len(set(map(fold, header.texts)) & set(map(fold, wanted)))


def named_rows(rows: Iterable[Cells | BadRow], header: Cells, on_note: OnNote) -> Iterator[RawRow | BadRow]:
    """The rows below the header, without empty rows and without unnamed columns, such as pandas' index."""
    names = [text.strip() for text in header.texts[: header.width]]
    if twice := [name for name, times in Counter(filter(None, names)).items() if times > 1]:
        raise InputError(f"Line {header.line}: two columns are named {shorten(twice[0])!r}. Rename one.")
    is_repeat_noted, is_unnamed_noted, last = False, False, header
    for row in rows:
        if row.line <= header.line:
            # A header that lacks its last name has the same shape as such a title.
            if isinstance(row, Cells) and row.line == header.line - 1 and 1 < row.width == header.width - 1:
                message = f"Line {row.line} was read as a title. If it is the header, name every column."
                on_note(Note(message))
            continue
        if isinstance(row, BadRow):
            yield row
            continue
        # A cell that held the separator would make the row longer than the header, so this is a note.
        if len(row.texts) == len(header.texts) > len(names):
            if row.width > len(names) and not is_unnamed_noted:
                start = f"Line {row.line} has a cell with no name on line {header.line}, so it is left out."
                on_note(Note(f"{start} If line {header.line} is not the header, remove it."))
                is_unnamed_noted = True
            row = Cells(row.line, row.texts[: len(names)])
        # A lone "" is how a one-column file spells an empty reply, as opposed to an empty line.
        width = row.width
        if not width and not (len(header.texts) == 1 and row.texts == [""]):
            continue
        cells = dict(zip(names, row.texts, strict=False))
        cells.pop("", None)
        if width > len(names) or len(row.texts) < len(names):
            yield BadRow(row.line, _misfit(row, header), cells=cells)
            continue
        if not is_repeat_noted and len(names) > 1 and row.texts == header.texts[: len(names)]:
            on_note(Note(f"Line {row.line} is the same as the header. If it is not data, remove it."))
            is_repeat_noted = True
        last = row
        yield RawRow(row.line, cells)
    title = next(filter(None, map(str.strip, last.texts)), "")
    if last is not header and _TOTAL.fullmatch(title):
        start = f"Line {last.line} starts with {title!r}, and counts as a row like any other."
        on_note(Note(f"{start} If it only sums up the rows above, remove it."))


def _misfit(row: Cells, header: Cells) -> str:
    if row.width > header.width:
        remedy = "Name every column, and put double quotes around any cell that contains the separator."
    else:
        remedy = "Add the missing cells, even if they are empty, or remove the row."
    cause = f"The row has {count(len(row.texts), 'cell')}, but the header on line {header.line}"
    return f"{cause} has {header.width}. {remedy}"
