"""The HTML of `render/` on a page. Clicks inside these views need no rerun."""

import streamlit as st

from workbench.pipeline.trace import Trace
from workbench.render.diff import diff_html
from workbench.render.run import run_view
from workbench.render.trace import trace_view
from workbench.running.records import Run


def show_html(fragment: str) -> None:
    """Show HTML built with `render.markup` (badge, table, code, notice …). Its text must be escaped."""
    # st.html dedents its argument, which would eat the spaces of blank lines.
    st.html(f'<div class="wb">{fragment}</div>'.replace("\n", "&#10;"))


def show_trace(trace: Trace) -> None:
    """The verdict, the stage rail, each stage's diff and changes, and the checks."""
    show_html(trace_view(trace))


def show_run(run: Run) -> None:
    """The outcome, the value, and the timeline of attempts with a trace for each."""
    show_html(run_view(run))


def show_diff(before: str, after: str, labels: tuple[str, str] = ("before", "after")) -> None:
    """Two texts side by side, with the changed characters marked."""
    show_html(diff_html(before, after, labels))
