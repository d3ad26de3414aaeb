"""A button that copies text to the clipboard, with no rerun."""

from pathlib import Path

import streamlit as st

from workbench.ui.components.messages import caption
from workbench.ui.components.session import received_edits

_CSS = """
button {
  box-sizing: border-box; height: 2.5rem; padding: 0 .75rem; white-space: nowrap; cursor: pointer;
  font: inherit; font-size: .875rem; color: inherit; background: none;
  border: 1px solid var(--st-border-color); border-radius: var(--st-button-radius);
  display: flex; align-items: center; gap: .5rem;
}
button:hover { background: color-mix(in srgb, currentColor 6%, transparent); }
button:disabled { opacity: .4; cursor: not-allowed; background: none; }
i { font: 1rem "Material Symbols Rounded"; }
"""
_JS = Path(__file__).with_name("copy.js").read_text(encoding="utf-8")
_HTML = '<button type="button"><i aria-hidden="true">content_copy</i><span></span></button>'
_button = st.components.v2.component("copy_button", html=_HTML, css=_CSS, js=_JS)


def copy_button(label: str, text: str | None, *, key: str) -> None:
    """With no `text` the button is disabled."""
    _button(key=key, data={"label": label, "text": text, "edits": received_edits()}, width="content")


def code_to_copy(about: str, source: str, language: str, *, key: str) -> None:
    with st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            caption(about)
            copy_button("Copy", source, key=f"copy-{key}")
        st.code(source, language, wrap_lines=True)
