"""Show the HTML that `render/` builds. Clicks inside it are handled by the browser, with no rerun."""

import streamlit as st


def show_html(fragment: str) -> None:
    """Show HTML built with `render.markup` (badge, table, code, notice …). Its text must be escaped."""
    # st.html dedents its argument, which would remove the spaces on blank lines.
    st.html(f'<div class="wb">{fragment}</div>'.replace("\n", "&#10;"))
