"""Find the header of a table, and turn its rows into dicts. Used for delimited text and workbooks."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from workbench.core.values import shorten
from workbench.core.words import fold
from workbench.errors import InputError
from workbench.files.records import BadRow, Row

Cells: TypeAlias = tuple[int, list[str]]  # A line number, and the cells of the row that starts there.

HEAD_ROWS = 50  # The header is looked for among this many rows.

_TOTAL = re.compile(r"(grand |sub)?total:?", re.IGNORECASE)
_UNIT = re.compile(r"|-|%|[$€£]|ms|s|USD|\([\w%$€£/ ]{1,12}\)")  # Also an empty cell.
_SUM = re.compile(r"\W?\d[\d.,\s]*%?|=(SUM|SUBTOTAL)\(.*")


class Header(NamedTuple):
    matches: int  # How many of the wanted columns it has.
    width: int  # How many of its cells are filled.
    line: int
    cells: list[str]


def find_header(head: Sequence[Cells], wanted: Collection[str]) -> Header | None:
    """The first row that names a wanted column or, if none does, the first row as wide as most rows."""
    folded = {fold(name) for name in wanted}
    rows = [
        Header(len(folded.intersection(map(fold, cells))), width, line, cells)
        for line, cells in head
        if (width := sum(bool(cell.strip()) for cell in cells))
    ]
    if not rows:
        return None
    usual = Counter(row.width for row in rows).most_common(1)[0][0]
    if named := [row for row in rows if row.matches]:
        # A title such as "Input" fills one cell. In a wider table, the header below it fills more.
        return next((row for row in named if row.width > 1 and usual > 1), named[0])
    return next(row for row in rows if row.width >= usual)


def named_rows(rows: Iterable[Cells | BadRow], header: Header) -> Iterator[Row | BadRow]:
    """The rows below the header. A short row lacks its last columns; empty rows are left out."""
    names = [cell.strip() for cell in header.cells]
    while not names[-1]:
        names.pop()
    if twice := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise InputError(f"Line {header.line}: two columns are named {shorten(twice[0])!r}. Rename one.")
    for row in rows:
        if isinstance(row, BadRow):
            if row.line > header.line:
                yield row
            continue
        line, cells = row
        repeated_header = len(names) > 1 and cells == header.cells
        # A lone "" is how a one-column file spells an empty reply, as opposed to an empty line.
        empty = not any(map(str.strip, cells)) and not (len(header.cells) == 1 and cells == [""])
        if line <= header.line or repeated_header or empty:
            continue
        if any(map(str.strip, cells[len(names) :])):
            yield BadRow(
                line,
                f"The row has {len(cells)} cells, but the header names {len(names)}. "
                "Name every column, and put double quotes around any cell that contains the separator.",
            )
        elif line == header.line + 1 and len(names) > 1 and all(map(_UNIT.fullmatch, map(str.strip, cells))):
            yield BadRow(line, "This looks like a row of units. Remove it.")
        elif _is_totals(cells):
            yield BadRow(line, "This is a row of totals. Remove it.")
        else:
            yield Row(line, {name: cell for name, cell in zip(names, cells, strict=False) if name})


def _is_totals(cells: list[str]) -> bool:
    if not _TOTAL.fullmatch(cells[0].strip()):
        return False
    sums = [cell.strip() for cell in cells[1:] if cell.strip()]
    return bool(sums) and all(map(_SUM.fullmatch, sums))
