"""What the Experiments and Failures pages are laid out with."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.render.markup import badge, escape, quiet
from workbench.render.theme import OUTCOME_COLOURS
from workbench.ui.components.session import memory, tied, widget_value
from workbench.ui.components.views import show_html
from workbench.ui.workspace.section import Binding

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_CSS = Path(__file__).with_name("panels.css").read_text(encoding="utf-8")


def show_figure(
    figure: "Figure", *, key: str, on_click: Callable[[list[dict[str, Any]]], object] | None = None
) -> None:
    """`on_click` gets the marks that were clicked."""
    config = {"displayModeBar": False}
    if on_click is None:
        st.plotly_chart(figure, key=key, config=config)
        return
    # A new key after each click clears the selection, so that the same mark can be clicked again.
    clicks = memory().get(f"clicks-{key}", 0)
    widget = f"{key}-{clicks}"

    def take() -> None:
        memory()[f"clicks-{key}"] = clicks + 1
        on_click(widget_value(widget)["selection"]["points"])

    st.plotly_chart(figure, key=widget, config=config, on_select=take, selection_mode="points")


def outcome_bar(counts: Mapping[str, int], lead: str, total: int = 0) -> None:
    """Each outcome's share as a stretch of one bar. Up to `total`, the rest of the bar stays empty."""
    present = {outcome: counts[outcome] for outcome in OUTCOME_COLOURS if counts.get(outcome)}
    counted = sum(present.values())
    stretches = present | ({"rest": total - counted} if total > counted else {})
    bar = "".join(f'<i class="wb-{tone}" style="flex:{size} 0 3px"></i>' for tone, size in stretches.items())
    legend = "".join(
        f"<span>{badge(outcome)} <b>{size:,}</b> {quiet('' if total else f'{size / counted:.0%}')}</span>"
        for outcome, size in present.items()
    )
    show_html(
        f'<div class="wb-stack wb-tight"><div class="wb-line wb-shares"><p><b>{escape(lead)}</b></p>{legend}'
        f'</div><div class="wb-bar">{bar}</div></div>'
    )


def finding(text: str, evidence: str = "", mark_html: str = "") -> None:
    """What a view comes to, in one line, and what that rests on."""
    show_html(f'<p class="wb-finding">{escape(text)} {mark_html}</p><p>{quiet(evidence)}</p>')


def views(names: Sequence[str], binding: Binding[str]) -> tuple[str, DeltaGenerator]:
    """Tabs of which only the open one is drawn: its name, and where to draw it."""
    st.html(f"<style>{_CSS}</style>")
    with st.container(key="views"):
        kept = tied(binding)
        tabs = st.tabs(names, key=kept["key"], on_change=kept["on_change"])
    return next((name, tab) for name, tab in zip(names, tabs, strict=True) if tab.open)


def section(title: str, remark: str = "") -> None:
    show_html(f'<div class="wb-heading"><h2>{escape(title)}</h2>{quiet(remark)}</div>')
