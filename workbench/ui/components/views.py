"""Show the HTML that `render/` builds. Clicks inside it are handled by the browser, with no rerun."""

import streamlit as st

from workbench.render.run import run_view
from workbench.running.records import Run


def show_html(fragment: str) -> None:
    """Show HTML built with `render.markup` (badge, table, code, notice …). Its text must be escaped."""
    # st.html dedents its argument, which would remove the spaces on blank lines.
    st.html(f'<div class="wb">{fragment}</div>'.replace("\n", "&#10;"))


def show_run(run: Run) -> None:
    """The outcome, the value, and the timeline of attempts with a trace for each."""
    show_html(run_view(run))
