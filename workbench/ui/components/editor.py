"""A text editor with line numbers and syntax colours, over a real textarea."""

from pathlib import Path
from typing import Literal

import streamlit as st

from workbench.ui import state

_HERE = Path(__file__).parent
_editor = st.components.v2.component(
    "code_editor",
    html='<label for="text"></label><div class="frame"><div class="sheet"><pre aria-hidden="true"></pre>'
    '<textarea id="text" spellcheck="false" autocapitalize="off"></textarea></div></div>',
    css=(_HERE / "editor.css").read_text(encoding="utf-8"),
    js=(_HERE / "editor.js").read_text(encoding="utf-8"),
)


def code_editor(
    label: str,
    *,
    key: str,
    default: str = "",
    language: Literal["json", "yaml", "python", "text"] = "text",
    height: int = 240,
    grow: float = 0,
    placeholder: str = "",
    show_label: bool = True,
) -> str:
    """Return the text: the draft named `key`, or `default` while there is none.

    Typing reruns the page after a pause, and before any click elsewhere is handled. To replace the
    text, call `state.set_draft(key, …)` or `state.forget_drafts(…)` before the editor is drawn.
    The language "yaml" also colours JSON, and "text" colours {{ variables }}.
    `height` is for a window 800px high; in another, the editor takes the share `grow` of the difference.
    """
    seen = state.take_edit(key)
    text: str = state.draft(key, default)
    size = f"calc({height}px + {grow:.2f} * var(--spare-height, 0px))"
    looks = {"label": label, "showLabel": show_label, "language": language, "height": size}
    data = {"name": key, "text": text, "seen": seen, "placeholder": placeholder, **looks}

    def take() -> None:
        state.take_edit(key)

    _editor(key=f"editor-{key}", data=data, on_edit_change=take)
    return text
