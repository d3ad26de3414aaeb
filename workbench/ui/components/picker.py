"""A list in which one row is chosen, by a click or the arrow keys."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import streamlit as st

from workbench.render.markup import escape
from workbench.ui.components.session import action, widget_value
from workbench.ui.workspace.section import Binding

_HERE = Path(__file__).parent
_picker = st.components.v2.component(
    "picker",
    html='<div class="wb"><div class="wb-picker" role="listbox" tabindex="0"></div></div>',
    css=(_HERE / "picker.css").read_text(encoding="utf-8"),
    js=(_HERE / "picker.js").read_text(encoding="utf-8"),
    isolate_styles=False,  # Its rows use the page's `wb` classes.
)


def item(lead_html: str, text: str, detail: str = "", aside: str = "") -> str:
    """A row: a badge, a line of text with a short note at its right, and a line of details below."""
    return (
        f'<div class="wb-lead">{lead_html}</div><div class="wb-main">{escape(text, 200)}</div>'
        f"<small>{escape(aside)}</small><small>{escape(detail, 200)}</small>"
    )


def picker(
    label: str, items: Mapping[str, str], binding: Binding[Any], *, height: str = "70vh", keep: bool = False
) -> str:
    """The id of the chosen one of `items`, which must not be empty.

    The first is chosen at the start. Its id is stored, so a newer row does not take its place.
    With `keep`, the choice also stays when its row is no longer among `items`.
    """
    ids, key = list(items), f"picker-{binding.name}"
    chosen: str = binding.value if binding.value in items or (keep and binding.value) else ids[0]
    binding.set(chosen)
    data = {"label": label, "ids": ids, "rows": list(items.values()), "chosen": chosen, "height": height}
    _picker(key=key, data=data, on_pick_change=action(lambda: binding.set(widget_value(key)["pick"])))
    return chosen
