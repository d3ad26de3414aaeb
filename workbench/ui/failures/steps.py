"""The four steps from a log of failures to an exported fix."""

import streamlit as st

from workbench.ui import state

STEP = "failures.step"
STEPS = SEE, FIX, REPLAY, EXPORT = ("1 · What goes wrong", "2 · Suggested fixes", "3 · What if", "4 · Export")


def next_button(label: str, step: str, *, is_primary: bool = True) -> None:
    st.button(
        label,
        type="primary" if is_primary else "secondary",
        icon=":material/arrow_forward:",
        icon_position="right",
        on_click=state.set_draft,
        args=(STEP, step),
    )
