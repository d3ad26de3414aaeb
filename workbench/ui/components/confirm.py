"""The question before stored runs are deleted."""

from collections.abc import Callable

import streamlit as st

from workbench.ui.components.messages import message
from workbench.ui.components.session import dialog


@dialog("Delete for good?")
def confirm_deletion(what: str, delete: Callable[[], object]) -> None:
    message("warning", f"This deletes {what}, with all replies and traces.", "It cannot be undone.")
    with st.container(horizontal=True, horizontal_alignment="right"):
        if st.button("Keep"):
            st.rerun()
        if st.button("Delete", type="primary"):
            with st.spinner("Deleting…"):
                delete()
            st.rerun()
