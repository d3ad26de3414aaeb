"""What surrounds every page: navigation, styles, the tab's state and error handling."""

from pathlib import Path

import streamlit as st

from workbench.errors import WorkbenchError
from workbench.files.folder import file_version, short_path
from workbench.pipeline.validation.validators import registered_class
from workbench.render.page import stylesheet
from workbench.ui import histories
from workbench.ui.components.messages import caption, guarded, message, toast
from workbench.ui.components.session import action, open_tab, saving, workspace
from workbench.ui.launch import first_page_drawn
from workbench.ui.navigation import ICONS, page
from workbench.ui.workspace.recipe_file import follow_file, keep_own_edits, reload_file

_HERE = Path(__file__).parent
_LOGO = _HERE / "site" / "logo.svg"
_CSS = (_HERE / "components" / "streamlit.css").read_text(encoding="utf-8")
_JS = (_HERE / "components" / "streamlit.js").read_text(encoding="utf-8")


def show() -> None:
    logo = _LOGO.read_text(encoding="utf-8")
    # Set the favicon first. Otherwise st.navigation uses the page's icon, and fetches it from Google.
    st.set_page_config(page_icon=logo, layout="wide")
    current = st.navigation([page(name) for name in ICONS], position="top")
    st.set_page_config(page_title=f"{current.title} · Workbench")
    st.logo(logo, size="large")
    _apply_page_style()
    with guarded():
        open_tab()
    with saving():
        with st.container():  # Drawn even when empty, so that a notice does not redraw the page below it.
            _report_file_change()
            _show_app_class()
            with guarded():
                workspace().labels.follow(workspace().draft, histories.history())
        with guarded():
            current.run()
        _watch_file()
    first_page_drawn.set()


def _apply_page_style() -> None:
    st.html(f"<style>{stylesheet()}{_CSS}</style>")
    st.html(f'<script id="wb-script">{_JS}</script>', unsafe_allow_javascript=True)


def _report_file_change() -> None:
    """Call this before the page is drawn, so that the page shows the file's new recipe."""
    if (file := workspace().draft.file) is None:
        return
    name = short_path(Path(file.path))
    try:
        change = follow_file(workspace())
    except WorkbenchError as error:
        _ask_which_to_keep(
            f"{name} was changed or removed, and cannot be loaded.", str(error), can_load=False
        )
        return
    if change == "reloaded":
        toast(f"{name} was changed outside this tab, so it was loaded again.", "sync")
    elif change == "conflict":
        detail = "This tab has unsaved edits too. If you load the file, Undo brings them back."
        _ask_which_to_keep(f"{name} was changed outside this tab.", detail, can_load=True)


def _ask_which_to_keep(text: str, detail: str, *, can_load: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        message("warning", text, detail)
        if can_load:
            st.button("Load the file", on_click=action(reload_file, workspace()))
        st.button("Keep this tab's version", on_click=action(keep_own_edits, workspace()))


def _watch_file() -> None:
    """Rerun the page when the file changes."""
    if file := workspace().draft.file:
        _poll(path := Path(file.path), file_version(path))


@st.fragment(run_every=2)
def _poll(path: Path, version: str | None) -> None:
    if file_version(path) != version:
        st.rerun()


def _show_app_class() -> None:
    """Say which class validates replies, when the app was started with `--schema MODULE:CLASS`."""
    if (given := registered_class()) is None:
        return
    recipe = workspace().recipe
    if given.stands_for(recipe.json_schema):
        caption(
            f"The class {given.name} validates replies for the open recipe, and any other with its schema."
        )
        return

    def use_class() -> None:
        workspace().change_recipe(workspace().recipe.edit({"schema": given.schema}), "use the class's schema")

    with st.container(horizontal=True, vertical_alignment="center"):
        message(
            "warning",
            f"The class {given.name} does not validate the recipe {recipe.name}, whose schema differs.",
        )
        st.button("Use the class's schema", on_click=action(use_class), size="small")
