"""The buttons that the four steps share: go to the next step, undo and redo."""

import streamlit as st

from workbench.core.values import shorten
from workbench.ui.components.messages import plain
from workbench.ui.components.session import action, workspace


def next_button(label: str, step: str) -> None:
    go = action(workspace().failures.bind("step").set, step)
    st.button(label, type="primary", icon=":material/arrow_forward:", icon_position="right", on_click=go)


def undo_buttons(*, can_undo: bool) -> None:
    """Each names the one change that it would take back or make again."""
    ws = workspace()
    for verb, label, move in (
        ("Undo", can_undo and ws.undo_label, ws.undo),
        ("Redo", ws.redo_label, ws.redo),
    ):
        if label:
            key, icon = f"{verb}-{len(ws.undo_steps)}", f":material/{verb.lower()}:"
            st.button(plain(f"{verb}: {shorten(label, 36)}"), key=key, icon=icon, on_click=action(move))
