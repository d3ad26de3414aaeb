"""The grid of an experiment's inputs and variants. A cell is a button that holds the id of a run."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from workbench.core.values import Json, dump, json_path, shorten, walk
from workbench.render.markup import escape, quiet
from workbench.scoring.results import field_name


def grid_table(headers: Mapping[str, str], rows: Iterable[tuple[Mapping[str, Any], Sequence[str]]]) -> str:
    """`headers` has each variant's figure by its name. A row is an input and its cells' HTML."""
    head = "".join(f"<th>{escape(name)}<br><b>{escape(figure)}</b></th>" for name, figure in headers.items())
    body = "".join(
        f'<tr><th scope="row"><div>{escape(" · ".join(map(_text, inputs.values())), 300)}</div></th>'
        + "".join(f"<td>{cell}</td>" for cell in cells)
        + "</tr>"
        for inputs, cells in rows
    )
    return (
        f'<table style="min-width:{(len(headers) + 2) * 140}px"><thead><tr><th>Input</th>{head}'
        f"<th>Right answer</th></tr></thead><tbody>{body}</tbody></table>"
    )


def cell(run_id: str, tone: str, symbol: str, text: str, meaning: str) -> str:
    """`meaning` names the symbol for the tooltip and for screen readers."""
    title = escape(f"{meaning}: {text}" if text else meaning, 600)
    return (
        f'<button type="button" class="wb-{tone}" data-run="{escape(run_id)}" title="{title}" '
        f'aria-label="{title}"><i>{symbol}</i><span>{escape(text, 160)}</span></button>'
    )


def answer_cell(run_id: str, answer: Json) -> str:
    html = "<u>Label</u>" if answer is None else quiet(summary(answer))
    return f'<button type="button" data-run="{escape(run_id)}"><span>{html}</span></button>'


def summary(value: Json) -> str:
    """The fields that are given, such as `city: Ely, time: tomorrow`."""
    given = [(at, node) for at, node in walk(value) if not isinstance(node, dict | list | None)][:12]
    parts = [f"{field_name(json_path(at))}: {_text(node)}" if at else _text(node) for at, node in given]
    return shorten(", ".join(parts), 200) or "no field given"


def _text(node: Json) -> str:
    return node if isinstance(node, str) else dump(node)
