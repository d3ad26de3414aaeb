"""Inspect: paste a reply, and see which stage fixes it."""

import streamlit as st

from workbench.ui.components.messages import guarded, heading
from workbench.ui.inspect.reply import choose_finish_reason, edit_reply
from workbench.ui.inspect.result import show_result
from workbench.ui.inspect.settings import choose_settings, edit_input


def show() -> None:
    heading("Inspect", "Paste a reply and see which stage fixes it, or why none can.")
    left, right = st.columns([5, 8], gap="medium")
    # An error in the schema is shown on the right, in place of the verdict.
    with right, guarded():
        with left:
            text = edit_reply()
            with (row := st.container(horizontal=True, vertical_alignment="bottom")):
                finish_reason = choose_finish_reason()
            chosen, with_switches = choose_settings(row)
            input_row = edit_input(chosen)
        show_result(text, finish_reason, input_row, with_switches, chosen)
