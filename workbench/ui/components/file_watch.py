"""On every page: pick up changes that an editor makes to the working recipe's file."""

from pathlib import Path

import streamlit as st

from workbench.errors import WorkbenchError
from workbench.files.folder import file_version, short_path
from workbench.ui.components.messages import message, toast
from workbench.ui.components.session import action, workspace
from workbench.ui.workspace.recipe_file import follow_file, keep_own_edits, reload_file


def report_file_change() -> None:
    """Call this before the page is drawn, so that the page shows the file's new recipe."""
    if (file := workspace().draft.file) is None:
        return
    name = short_path(Path(file.path))
    try:
        change = follow_file(workspace())
    except WorkbenchError as error:
        _ask(f"{name} was changed or removed, and cannot be loaded.", str(error), can_load=False)
        return
    if change == "reloaded":
        toast(f"{name} was changed outside this tab, so it was loaded again.", "sync")
    elif change == "conflict":
        detail = "This tab has unsaved edits too. If you load the file, Undo brings them back."
        _ask(f"{name} was changed outside this tab.", detail, can_load=True)


def _ask(text: str, detail: str, *, can_load: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        message("warning", text, detail)
        if can_load:
            st.button("Load the file", on_click=action(reload_file, workspace()))
        st.button("Keep this tab's version", on_click=action(keep_own_edits, workspace()))


def watch_file() -> None:
    """Rerun the page when the file changes."""
    if file := workspace().draft.file:
        _poll(path := Path(file.path), file_version(path))


@st.fragment(run_every=2)
def _poll(path: Path, version: str | None) -> None:
    if file_version(path) != version:
        st.rerun()
