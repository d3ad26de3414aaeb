"""The grid of inputs and variants, whose cells are chosen by a click or by the arrow keys and Enter."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from workbench.ui.components.session import action, widget_value

ROWS_ON_A_PAGE = 50

_HERE = Path(__file__).parent
_grid = st.components.v2.component(
    "grid",
    html='<div class="wb"><div class="wb-grid" role="region"></div></div>',
    css=(_HERE / "grid.css").read_text(encoding="utf-8"),
    js=(_HERE / "grid.js").read_text(encoding="utf-8"),
    isolate_styles=False,  # Its cells use the page's `wb` classes.
)


def clickable_grid(html: str, on_click: Callable[[str], object], *, page: str) -> None:
    """`on_click` gets the value of a button in `html`. When `page` changes, it scrolls back to the top."""
    _grid(
        key="grid",
        data={"label": "Grid", "html": html, "page": page},
        on_open_change=action(lambda: on_click(widget_value("grid")["open"])),
    )
