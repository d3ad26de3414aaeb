"""A text editor with line numbers and syntax colours, built on a plain textarea."""

from pathlib import Path
from typing import Literal

import streamlit as st

from workbench.ui.components.session import action, watch_editor
from workbench.ui.workspace.section import Binding

_HERE = Path(__file__).parent
_editor = st.components.v2.component(
    "code_editor",
    html='<label for="text"></label><div class="frame"><div class="pager" hidden><span role="status"></span>'
    '<button type="button">Previous part</button><button type="button">Next part</button></div>'
    '<div class="sheet"><pre aria-hidden="true"></pre>'
    '<textarea id="text" spellcheck="false" autocapitalize="off"></textarea></div></div>',
    css=(_HERE / "editor.css").read_text(encoding="utf-8"),
    js=(_HERE / "editor.js").read_text(encoding="utf-8"),
)


def code_editor(
    label: str,
    binding: Binding[str],
    *,
    language: Literal["json", "yaml", "python", "text"] = "text",
    height: int = 240,
    grow: float = 0,
    placeholder: str = "",
    show_label: bool = True,
) -> str:
    """Draw an editor for the binding's text, and return that text.

    Typing reruns the page after a pause, and before any click elsewhere is handled.
    The language "yaml" also colours JSON, and "text" colours {{ variables }}.
    `height` is for a window 800px high. In another window, the editor takes the share `grow` of the
    difference in height.
    """
    size = f"calc({height}px + {grow:.2f} * var(--spare-height, 0px))"
    looks = {"label": label, "showLabel": show_label, "language": language, "height": size}
    data = {"name": binding.name, "text": binding.value, **watch_editor(binding), **looks}
    # Every action starts by applying the editors' text, so this one has nothing more to do.
    _editor(
        key=f"editor-{binding.name}",
        data=data | {"placeholder": placeholder},
        on_edit_change=action(lambda: None),
    )
    return binding.value
