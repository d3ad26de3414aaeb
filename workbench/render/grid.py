"""The grid of inputs and variants. Each cell is a button, whose value tells the page what was clicked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.core.attachments import as_written
from workbench.core.values import text_or_json
from workbench.render.markup import escape, tag

_TAG_TONES = {"fixed": "valid", "broke": "failed", "changed": "repaired", "needs review": "fallback"}


@dataclass(frozen=True, slots=True)
class Cell:
    tone: str  # An outcome, for its colour.
    symbol: str
    text: str
    meaning: str  # Names the symbol, for the tooltip and for screen readers.
    detail: str = ""  # A second, grey line.
    effect: str = ""  # fixed, broke or changed.
    needs_review: bool = False


def grid_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Headers and cells are HTML. The first of each row names its input."""
    head = "".join(f"<th>{header}</th>" for header in headers)
    body = "".join(
        f'<tr><th scope="row">{name}</th>{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>'
        for name, *cells in rows
    )
    return (
        f'<table style="min-width:{len(headers) * 150}px"><thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table>"
    )


def cell_button(value: str, cell: Cell, *, is_chosen: bool = False) -> str:
    marks = list(filter(None, [cell.effect, "needs review" if cell.needs_review else ""]))
    title = escape(" · ".join(filter(None, [cell.meaning, *marks, cell.text, cell.detail])), 600)
    tags = "".join(f"{tag(mark, _TAG_TONES[mark])} " for mark in marks)
    detail = f"<small>{escape(cell.detail, 200)}</small>" if cell.detail else ""
    return (
        f'<button type="button" class="wb-{cell.tone}" value="{escape(value)}" '
        f'title="{title}" aria-label="{title}"'
        f"{' aria-current=true' if is_chosen else ''}><i>{cell.symbol}</i>"
        f"<div><span>{tags}{escape(cell.text, 200)}</span>{detail}</div></button>"
    )


def input_name(cells: Mapping[str, Any]) -> str:
    """The cells on one line, with a document's name in its place."""
    texts = (text_or_json(cell) for cell in as_written(cells).values())
    return " · ".join(filter(None, (" ".join(text[:300].split()) for text in texts)))
