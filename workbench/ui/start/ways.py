"""The row of ways in, above the Playground's example and under "New or open"."""

from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import streamlit as st

from workbench.endpoints.demo import RECORDED_RECIPES
from workbench.files.datasets import BUNDLED_DATASET
from workbench.render.markup import quiet
from workbench.ui.components.session import action, saving, workspace
from workbench.ui.components.views import show_html
from workbench.ui.navigation import go_to

_STYLE = Path(__file__).with_name("style.css").read_text(encoding="utf-8")


class _Way(NamedTuple):
    label: str
    icon: str
    result: str


# Each but `reply` has a module in this package, whose `show()` fills its dialog.
_WAYS = {
    "reply": _Way("A broken reply", "build", "See what repairs it"),
    "schema": _Way("A schema or class", "data_object", "Get a prompt for it"),
    "request": _Way("A request", "send", "Edit it and send it again"),
    "table": _Way("A table of examples", "table", "Score and improve a prompt"),
    "log": _Way("A log", "receipt_long", "Find what goes wrong"),
}


def show_start() -> None:
    """The ways in are shown while the example is the working recipe, unless the user hides them."""
    ws = workspace()
    with st.container(key="start"):  # Drawn even when empty, so that the page below keeps its place.
        st.html(f"<style>{_STYLE}</style>")
        if ws.recipe.name in RECORDED_RECIPES and ws.draft.file is None and not ws.start.is_hidden:
            _strip()
        if way := ws.start.way:
            draw = import_module(f"workbench.ui.start.{way}").show
            title = f"Start from {_WAYS[way].label.lower()}"
            st.dialog(title, width="medium", on_dismiss=close)(saving()(draw))()


def _strip() -> None:
    ws = workspace()
    with st.container(border=True, gap="xsmall", key="start-strip"):
        with st.container(horizontal=True, vertical_alignment="center", gap="small"):
            aside = quiet("Or press Send below, to try an example with a real model's recorded replies.")
            show_html(f'<div class="wb-heading"><h2>Start from what you have</h2>{aside}</div>')
            if st.button("See the example's results", type="tertiary", icon=":material/grid_on:"):
                ws.experiments.show_started(BUNDLED_DATASET)
                go_to("experiments")
            st.button(
                "Hide",
                type="tertiary",
                icon=":material/close:",
                help="These choices stay under New or open.",
                on_click=action(ws.start.bind("is_hidden").set, True),
            )
        if offer_ways("strip"):
            st.rerun()


def offer_ways(place: str) -> bool:
    """True if one was chosen. The caller then reruns the whole page, which opens its dialog."""
    ws = workspace()
    with st.container(key=f"start-ways-{place}"):
        pressed = [
            name
            for name, way in _WAYS.items()
            if st.button(
                f"**{way.label}** {way.result}",
                key=f"start-{place}-{name}",
                icon=f":material/{way.icon}:",
                width="stretch",
            )
        ]
    if "reply" in pressed:
        if ws.inspect.reply is None or ws.inspect.sample_id:  # A reply of the user's own stays.
            ws.inspect.load("")
        go_to("inspect")
    if pressed:
        ws.start.way = pressed[0]
    return bool(pressed)


def close() -> None:
    workspace().start.way = None
