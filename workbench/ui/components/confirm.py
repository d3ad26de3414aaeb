"""A button that deletes stored runs after asking."""

from collections.abc import Callable
from typing import TypeAlias

import streamlit as st

from workbench.ui.components.messages import message
from workbench.ui.components.session import memory, saving

Deletion: TypeAlias = tuple[str, Callable[[], object]]  # What would be deleted, in words, and how.


def delete_button(
    label: str, target_id: str, plan: Callable[[], Deletion], *, disabled: bool = False
) -> None:
    """`target_id` is part of the button's key, so a click can never reach a button for another target.

    `plan` is called at the click. What it names is what gets deleted, whatever is stored later.
    """
    if st.button(label, key=f"delete-{target_id}", icon=":material/delete:", disabled=disabled):
        memory()["deletion"] = target_id, plan()
    asked_id, deletion = memory().get("deletion", (None, None))
    if asked_id == target_id:
        _ask(*deletion)


def _close() -> None:
    memory().pop("deletion", None)


@st.dialog("Delete for good?", on_dismiss=_close)
@saving()
def _ask(what: str, delete: Callable[[], object]) -> None:
    message("warning", f"This deletes {what}.", "Its replies and traces go too. It cannot be undone.")
    with st.container(horizontal=True, horizontal_alignment="right"):
        is_kept = st.button("Keep", key="keep")
        is_deleted = st.button("Delete", key="confirm-deletion", type="primary")
    if is_deleted:
        with st.spinner("Deleting…"):
            delete()
    if is_kept or is_deleted:
        _close()
        st.rerun()
