"""A run's input as it looks: pages as pictures, all else as plain text, with the fields' places marked."""

import base64
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import starmap
from typing import Any, NamedTuple

from workbench.core.attachments import PDF, Attachment, attachment_name
from workbench.core.grounding import input_text
from workbench.core.places import places_of
from workbench.core.values import Json, Location, Span, json_path, walk
from workbench.documents.pdf import Box, open_pdf, page_picture, word_boxes
from workbench.errors import DocumentError
from workbench.render.markup import escape, notice, quiet, visible
from workbench.scoring.results import field_name

_WIDEST_TABLE = 130  # In characters. A longer line is prose, which wraps instead of making the type smaller.

_PIPE_TABLE = re.compile(r"^(\| .* \|\n)\|(?: --- \|)+\n((?:\| .* \|(?:\n|\Z))*)", re.MULTILINE)


class _ShownPage(NamedTuple):
    caption: str
    text: str
    start: int  # In the text of the whole input.
    file: Attachment | None = None  # Set if the page is shown as a picture.
    number: int = 0
    shape: float = 1.0  # Width over height, until the picture has come.
    error: str = ""


class DocumentView:
    """A place is named by where it starts. Pictures are drawn on demand, by `picture_html`."""

    def __init__(self, inputs: Mapping[str, Any], scalars: Mapping[Location, Json]) -> None:
        self._pages = list(_pages(inputs))
        self._starts = [page.start for page in self._pages]
        self._marks: list[list[Span]] = [[] for _ in self._pages]
        self.places: dict[Location, tuple[int, int]] = {}  # For each field that is found: its page and place.
        spans = places_of(input_text(inputs), scalars)
        for at, span in sorted(spans.items(), key=lambda each: (each[1][0], -each[1][1])):
            page = bisect_right(self._starts, span[0]) - 1
            marks = self._marks[page]
            if not marks or span[0] >= marks[-1][1]:  # A place inside another shares its mark.
                marks.append(span)
            self.places[at] = page, marks[-1][0]

    @property
    def pictures(self) -> list[int]:
        return [position for position, page in enumerate(self._pages) if page.file]

    def html(self) -> str:
        return "".join(map(self._page_html, range(len(self._pages)))) or quiet("(empty)")

    def picture_html(self, position: int) -> str:
        """The picture, under its words. They are invisible, but can be marked, selected and copied."""
        page, marks = self._pages[position], self._marks[position]
        assert page.file
        try:
            url, boxes = _picture(page.file, page.number)
        except DocumentError as error:
            return notice("error", str(error))
        image = f'<img src="{url}" alt="{escape(page.caption)}" draggable="false">'
        words = list(re.finditer(r"\S+", page.text))
        if len(words) != len(boxes):  # A font's characters are unknown, so no word can be placed.
            return image
        phrases: list[tuple[str, str, Box]] = []  # Each with the places that it is part of.
        for word, box in zip(words, boxes, strict=True):
            start, end = page.start + word.start(), page.start + word.end()
            places, text = (
                " ".join(str(mark[0]) for mark in marks if mark[0] < end and start < mark[1]),
                word[0],
            )
            if places and phrases and phrases[-1][0] == places:
                _, before, (left, top, _, bottom) = phrases[-1]
                if left < box[0] and top < box[3] and box[1] < bottom:  # It goes on along the line.
                    text, box = f"{before} {text}", (left, top, box[2], bottom)
                    phrases.pop()
            phrases.append((places, text, box))
        return image + "".join(starmap(_phrase_html, phrases))

    def _page_html(self, position: int) -> str:
        page = self._pages[position]
        caption = page.caption and f'<p class="wb-page-name">{escape(page.caption)}</p>'
        if page.error:
            return caption + notice("error", page.error)
        if page.file:
            style = f"--shape:{page.shape:.4f}"
            return f'{caption}<div class="wb-page" data-page="{position}" style="{style}"></div>'
        parts, at = [], 0
        for start, end in self._marks[position]:
            before, quoted = (
                page.text[at : start - page.start],
                page.text[start - page.start : end - page.start],
            )
            parts += [visible(before, len(before)), f'<mark data-place="{start}">{visible(quoted)}</mark>']
            at = end - page.start
        parts.append(visible(page.text[at:], len(page.text)))
        html = _PIPE_TABLE.sub(_table_html, "".join(parts))
        widths = (len(line) for line in page.text.splitlines())
        columns = max((width for width in widths if width <= _WIDEST_TABLE), default=1)
        return f'{caption}<pre style="--columns:{columns + 1}">{html}</pre>'


def _phrase_html(places: str, text: str, box: Box) -> str:
    left, top, right, bottom = box
    style = f"inset:{top:.2%} {1 - right:.2%} {1 - bottom:.2%} {left:.2%}"
    if places:
        return f'<mark data-place="{places}" style="{style}">{escape(text)} </mark>'
    return f'<span style="{style}">{escape(text)} </span>'


def _table_html(match: re.Match[str]) -> str:
    """The text of a Word or HTML file has its tables in Markdown, whose columns do not line up."""
    lines = (match[1] + match[2]).removesuffix("\n").split("\n")
    rows = ("".join(f"<td>{cell}</td>" for cell in line[2:-2].split(" | ")) for line in lines)
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _pages(inputs: Mapping[str, Any]) -> Iterator[_ShownPage]:
    """In the order of `input_text`."""
    text, at = input_text(inputs), 0
    cells = [
        (place, cell) for place, cell in walk(dict(inputs)) if type(cell) in (str, int, float, Attachment)
    ]
    for place, cell in cells:
        if isinstance(cell, Attachment):
            pages = _file_pages(cell)
        else:
            caption = field_name(json_path(place)) if len(cells) > 1 else "Input"
            pages = [_ShownPage(caption, attachment_name(str(cell)), 0)] if cell != "" else []
        for page in pages:
            start = max(text.find(page.text, at), at)
            at = start + len(page.text)
            yield page._replace(start=start)


def _file_pages(file: Attachment) -> list[_ShownPage]:
    try:
        pages, shapes = file.pages, None
        if file.media_type == PDF:
            with open_pdf(file.read()) as document:
                shapes = [width / height for width, height in map(document.get_page_size, range(len(pages)))]
    except DocumentError as error:
        return [_ShownPage(file.name, "", 0, error=str(error))]
    return [
        _ShownPage(
            caption=f"{file.name} · {number + 1} of {len(pages)}" if len(pages) > 1 else file.name,
            text=page.text,
            start=0,
            file=file if shapes or page.picture else None,
            number=number,
            shape=shapes[number] if shapes else 1.0,
        )
        for number, page in enumerate(pages)
    ]


@lru_cache(maxsize=32)
def _picture(file: Attachment, number: int) -> tuple[str, list[Box]]:
    picture, boxes = file.pages[number].picture, []
    if file.media_type == PDF:
        with open_pdf(file.read()) as document:
            picture, boxes = picture or page_picture(document, number), word_boxes(document, number)
    assert picture
    return f"data:{picture.media_type};base64,{base64.b64encode(picture.data).decode()}", boxes
