"""Inspect: paste a reply, and see which stage fixes it."""

import streamlit as st

from workbench.ui.components.messages import guarded, heading
from workbench.ui.inspect.judge import choose_judge
from workbench.ui.inspect.reply import edit_reply
from workbench.ui.inspect.result import show_result


def show() -> None:
    heading("Inspect", "Paste a reply and see which stage fixes it, or why none can.")
    left, right = st.columns([5, 8], gap="medium")
    recipe = None
    with left:
        text, finish_reason = edit_reply()
        with guarded():
            recipe = choose_judge()
    with right:
        show_result(text, finish_reason, recipe)
