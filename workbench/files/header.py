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
    return next((row for row in head if row.width >= table_width), None)


def count_wanted(header: Cells, wanted: Collection[str]) -> int:
    return len(set(map(fold, header.texts)) & set(map(fold, wanted)))


def named_rows(rows: Iterable[Cells | BadRow], header: Cells, on_note: OnNote) -> Iterator[RawRow | BadRow]:
    """The rows below the header, without empty rows and without unnamed columns, such as pandas' index."""
    names = [text.strip() for text in header.texts[: header.width]]
    if twice := [name for name, times in Counter(filter(None, names)).items() if times > 1]:
        raise InputError(f"Line {header.line}: two columns are named {shorten(twice[0])!r}. Rename one.")
    is_repeat_noted, last = False, header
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
