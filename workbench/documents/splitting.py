"""Cuts a long document into parts: between pages where it can, else between sections, else between lines."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from workbench.documents.pages import Page, Picture

PICTURE_TOKENS = 1_000  # Roughly what providers count for one page.

_SECTION_START = re.compile(r"(?<=\n\n)(?=[^\n])|(?<=\n)(?=#)")
_CELL_GAPS = tuple(map(re.compile, (r"\||\t", " {2,}", ";(?! )", ",(?! )")))
_LONGEST_TITLE = 30  # Characters, of a column. Longer cells are prose.
_FIRST_LINES = 6  # A table that goes on has a row among these, below any heading of the page.


@dataclass(frozen=True, slots=True, kw_only=True)
class DocumentPart:
    name: str  # Such as "Part 2 of 40, pages 6 to 10".
    pages: tuple[Page, ...]  # No other part has these.
    overlap: tuple[str, ...]  # The last lines of the part before, in case a row or a sentence was cut.
    header: str  # Of a table that began in an earlier part.

    @property
    def text(self) -> str:
        return "\n\n".join(page.text for page in self.pages)


class _Block(NamedTuple):
    page: int
    text: str
    picture: Picture | None
    tokens: int


def split_pages(
    pages: Sequence[Page], *, tokens: int, most_pages: int | None, overlap: int, measure: Callable[[str], int]
) -> list[DocumentPart]:
    """Each part has at most `tokens` of its own, by `measure`, and repeats `overlap` lines."""
    groups: list[list[_Block]] = [[]]
    used = 0
    for block in _blocks(pages, tokens, measure):
        group = groups[-1]
        if group and (used + block.tokens > tokens or block.page - group[0].page == most_pages):
            groups.append([])
            used = 0
        groups[-1].append(block)
        used += block.tokens
    parts: list[DocumentPart] = []
    header, before = "", list[str]()
    for number, group in enumerate(groups, 1):
        own = tuple(_page_of(list(blocks)) for _, blocks in groupby(group, lambda block: block.page))
        lines = [line for page in own for line in page.text.split("\n") if line.strip()]
        repeated = before[-overlap:] if overlap else []
        while repeated and measure("\n".join(repeated)) > tokens // 2:
            del repeated[0]
        is_carried = _continues_table(header, lines) and header not in repeated
        name = f"Part {number} of {len(groups)}{_page_range(group) if len(pages) > 1 else ''}"
        parts.append(
            DocumentPart(name=name, pages=own, overlap=tuple(repeated), header=header if is_carried else "")
        )
        header = _last_header([*before[-1:], *lines], is_start=not before) or header
        before = [] if own[-1].picture else lines
    return parts


def _blocks(pages: Sequence[Page], tokens: int, measure: Callable[[str], int]) -> Iterator[_Block]:
    for number, page in enumerate(pages, 1):
        if page.picture:
            yield _Block(number, page.text, page.picture, PICTURE_TOKENS + measure(page.text))
        else:
            for piece in _pieces(page.text, tokens, measure):
                yield _Block(number, piece, None, measure(piece) + 1)


def _pieces(text: str, tokens: int, measure: Callable[[str], int]) -> Iterator[str]:
    if measure(text) < tokens:
        yield text
        return
    for section in _SECTION_START.split(text):
        if measure(section) < tokens:
            yield section
            continue
        for line in section.splitlines(keepends=True):
            if measure(line) < tokens:
                yield line
            else:  # A character is at most about one token.
                wrapped = textwrap.wrap(line, min(tokens // 2, 400), break_on_hyphens=False)
                yield from (f"{each}\n" for each in wrapped)


def _page_of(blocks: list[_Block]) -> Page:
    return Page("".join(block.text for block in blocks).strip("\n"), blocks[0].picture)


def _page_range(group: list[_Block]) -> str:
    first, last = group[0].page, group[-1].page
    return f", page {first}" if first == last else f", pages {first} to {last}"


def _cells(line: str) -> list[str]:
    """By the first kind of separator that the line has, so that the comma of 1,200 divides no cell."""
    divided = (gap.split(line.strip(" |")) for gap in _CELL_GAPS)
    return next((cells for cells in divided if len(cells) > 1), [line])


def _last_header(lines: Sequence[str], *, is_start: bool) -> str:
    """A header has short cells and no digit. It is wider than the line above, and has rows below it."""
    found, widths = "", [len(_cells(line)) for line in lines]
    for position in range(0 if is_start else 1, len(lines) - 1):
        line, width = lines[position], widths[position]
        is_first = position == 0 or widths[position - 1] < width
        has_rows = all(width / 2 < below <= width for below in widths[position + 1 : position + 3])
        if width > 1 and is_first and has_rows and not re.search(r"\d", line):
            found = line if all(len(cell.strip()) <= _LONGEST_TITLE for cell in _cells(line)) else found
    return found


def _continues_table(header: str, lines: Sequence[str]) -> bool:
    """Not if the page prints the header again."""
    first = lines[:_FIRST_LINES]
    if not header or any(line.split() == header.split() for line in first):
        return False
    return any(2 * len(_cells(line)) > len(_cells(header)) for line in first)
