"""A list in which one row is chosen, by a click or the arrow keys."""

from collections.abc import Mapping
from pathlib import Path

import streamlit as st

from workbench.render.markup import escape
from workbench.ui import state

_HERE = Path(__file__).parent
_picker = st.components.v2.component(
    "picker",
    html='<div class="wb"><div class="wb-picker" role="listbox" tabindex="0"></div></div>',
    css=(_HERE / "picker.css").read_text(encoding="utf-8"),
    js=(_HERE / "picker.js").read_text(encoding="utf-8"),
    isolate_styles=False,  # Its rows use the page's `wb` classes.
)


def item(lead_html: str, text: str, detail: str = "", aside: str = "") -> str:
    """A row: a badge, one line of text with a remark at its end, and a quieter line below."""
    return (
        f'<div class="wb-lead">{lead_html}</div><div class="wb-main">{escape(text, 200)}</div>'
        f"<small>{escape(aside)}</small><small>{escape(detail, 200)}</small>"
    )


def picker(label: str, items: Mapping[str, str], *, key: str, height: str = "70vh") -> str:
    """The id of the chosen one of `items`, which must not be empty. Until a click, that is the first."""
    scratch, chosen = state.scratch(), f"chosen-{key}"
    ids = list(items)

    def take() -> None:
        scratch[chosen] = state.widget_value(key)["pick"]

    current: str = scratch[chosen] if scratch.get(chosen) in items else ids[0]
    data = {"label": label, "ids": ids, "rows": list(items.values()), "chosen": current, "height": height}
    _picker(key=key, data=data, on_pick_change=take)
    return current
