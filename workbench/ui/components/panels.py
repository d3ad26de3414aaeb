"""Charts, headings and tabs that the Experiments and Failures pages share."""

from collections.abc import Callable, Mapping, Sequence
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.core.words import percent
from workbench.render.markup import badge, escape, quiet
from workbench.render.theme import OUTCOME_COLOURS
from workbench.ui.components.copy import code_to_copy
from workbench.ui.components.messages import guarded, show_html
from workbench.ui.components.session import action, memory, tied, widget_value
from workbench.ui.workspace.section import Binding

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_CSS = Path(__file__).with_name("panels.css").read_text(encoding="utf-8")


def show_figure(figure: "Figure", *, key: str, is_clickable: bool = False) -> list[dict[str, Any]]:
    """Returns the points that were just clicked, as Plotly reports them."""
    config = {"displayModeBar": False}
    if not is_clickable:
        st.plotly_chart(figure, key=key, config=config)
        return []
    # A new key after each click clears the selection, so that the same point can be clicked again.
    clicks = memory().get(f"clicks-{key}", 0)
    widget = f"{key}-{clicks}"

    def take() -> None:
        memory()[f"clicks-{key}"] = clicks + 1
        memory()[f"points-{key}"] = widget_value(widget)["selection"]["points"]

    st.plotly_chart(figure, key=widget, config=config, on_select=take, selection_mode="points")
    return [point for point in memory().pop(f"points-{key}", []) if point.get("customdata")]


def outcome_bar(counts: Mapping[str, int], lead: str, total: int = 0) -> None:
    """One bar, divided by each outcome's share. If `total` is given, the uncounted rest stays empty."""
    present = {outcome: counts[outcome] for outcome in OUTCOME_COLOURS if counts.get(outcome)}
    counted = sum(present.values())
    segments = present | ({"rest": total - counted} if total > counted else {})
    bar = "".join(f'<i class="wb-{tone}" style="flex:{size} 0 3px"></i>' for tone, size in segments.items())
    legend = "".join(
        f"<span>{badge(outcome)} <b>{size:,}</b> "
        f"{quiet('' if total else percent(size / counted, digits=0))}</span>"
        for outcome, size in present.items()
    )
    show_html(
        f'<div class="wb-stack wb-tight"><div class="wb-line wb-shares"><p><b>{escape(lead)}</b></p>{legend}'
        f'</div><div class="wb-bar">{bar}</div></div>'
    )


def finding(text: str, evidence: str = "") -> None:
    """A view's conclusion in one bold line, with the evidence below it."""
    show_html(f'<p class="wb-finding">{escape(text)}</p><p>{quiet(evidence)}</p>')


def views(names: Sequence[str], binding: Binding[str]) -> tuple[str, DeltaGenerator]:
    """Tabs that draw only the open view. Returns that view's name and its container."""
    st.html(f"<style>{_CSS}</style>")
    with st.container(key="views"):
        kept = tied(binding)
        tabs = st.tabs(names, key=kept["key"], on_change=kept["on_change"])
    return next((name, tab) for name, tab in zip(names, tabs, strict=True) if tab.open)


def toolbar() -> DeltaGenerator:
    """A row of text and controls. In a narrow window it wraps onto more lines."""
    return st.container(horizontal=True, vertical_alignment="center", gap="xsmall")


def notebook_button(cell: Callable[[], str]) -> None:
    """Offers the code that gives a notebook what is on screen."""
    popover = st.popover("Notebook", icon=":material/data_object:", key="notebook-cell", on_change="rerun")
    if popover.open:
        with popover, st.container(width=640), guarded():
            about = "Paste this into a notebook to go on from here. It sends no request."
            code_to_copy(about, cell(), "python", key="cell")


def page_control(total: int, per_page: int, binding: Binding[int]) -> int:
    """Page buttons, if one page is not enough. Returns the position of the chosen page's first item."""
    pages = max(ceil(total / per_page), 1)
    page = min(binding.value, pages)
    if pages > 1:
        key = f"{binding.name}-{page}"  # `tied` does not suit this widget, which always has a default.
        choose = action(lambda: binding.set(widget_value(key)))
        st.pagination(pages, default=page, width=260, key=key, on_change=choose)
    return (page - 1) * per_page


def section(title: str, remark: str = "") -> None:
    show_html(f'<div class="wb-heading"><h2>{escape(title)}</h2>{quiet(remark)}</div>')
