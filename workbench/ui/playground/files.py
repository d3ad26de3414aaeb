"""Above the editors: the recipe's name, and Undo, and the ways to open a recipe."""

from itertools import islice

import streamlit as st

from workbench.core.values import shorten
from workbench.files.folder import short_path
from workbench.paths import user_folder
from workbench.recipes import saved
from workbench.recipes.bundled import bundled_description, bundled_names
from workbench.recipes.recipe import Recipe
from workbench.ui.components.cache import memo
from workbench.ui.components.messages import caption, guarded, message, plain
from workbench.ui.components.session import action, dialog, switch_to_tab, workspace
from workbench.ui.components.upload import text_upload
from workbench.ui.playground import controls
from workbench.ui.playground.code_dialog import offer_code
from workbench.ui.playground.controls import title
from workbench.ui.playground.saving import save_panel
from workbench.ui.start.ways import offer_ways
from workbench.ui.workspace.draft import Draft, Work
from workbench.ui.workspace.tab_files import EarlierTab, earlier_tabs

_MAX_EARLIER_TABS = 8


def toolbar(work: Work) -> None:
    with st.container(horizontal=True, wrap=False, gap="xsmall", key="pg-toolbar"):
        controls.line("name", label_visibility="collapsed", max_chars=200, placeholder="untitled")
        _undo_and_redo()
        if st.button("New or open", icon=":material/folder_open:", key="pg-open"):
            _open(list(islice(earlier_tabs(workspace()), _MAX_EARLIER_TABS)))
        offer_code(work)
        saving = st.popover("Save", icon=":material/save:", key="pg-save", on_change="rerun")
    if saving.open:
        with saving, st.container(width=360), guarded():
            save_panel(work)
    else:
        workspace().playground.save_conflict = None


def _undo_and_redo() -> None:
    current = workspace()
    for name, label, move in (
        ("Undo", current.undo_label, current.undo),
        ("Redo", current.redo_label, current.redo),
    ):
        st.button(
            name,
            key=f"pg-icon-{name}",
            icon=f":material/{name.lower()}:",
            help=plain(f"{name}: {label}" if label else f"Nothing to {name.lower()}"),
            disabled=label is None,
            on_click=action(move),
        )


@dialog("New or open", width="medium")
def _open(tabs: list[EarlierTab]) -> None:
    title("Start from what you have", "Unsaved edits are kept, and listed here.")
    if offer_ways("dialog"):
        st.rerun()
    recipes, upload, earlier = st.tabs(["Recipes", "Upload", "Earlier tabs"])
    with recipes, guarded():
        _listed()
    with upload, guarded():
        text_upload("A recipe as YAML", _open_upload, max_megabytes=50)
    with earlier, guarded():
        _earlier_tabs(tabs)


def _listed() -> None:
    if entries := workspace().unsaved:
        title("Unsaved work", "kept for this tab")
        for entry in entries:
            recipe = entry.draft.recipe
            start = shorten(recipe.prompt.instructions.partition("\n")[0], 50)
            if _choice(recipe.name, f"{entry.at}  {start}", f"unsaved-{entry.draft.id}"):
                workspace().reopen_unsaved(entry.draft.id)
                st.rerun()
    if paths := saved.saved_paths():
        title("Saved", str(user_folder()))
        for path in paths:
            if _choice(path.name, short_path(path.parent), f"saved-{path}"):
                _start(Draft.from_file(path))
    title("Empty or bundled")
    if _choice("Empty recipe", "Your own prompt and schema, for a real model.", "empty"):
        _start(Draft(recipe=Recipe()))
    for name in bundled_names():
        if _choice(name, bundled_description(name), f"bundled-{name}"):
            _start(Draft(recipe=Recipe.load(name)))


def _earlier_tabs(tabs: list[EarlierTab]) -> None:
    caption("Continue one here. This tab's work is then listed in its place." if tabs else "There are none.")
    for tab in tabs:
        if _choice(tab.workspace.recipe.name, _tab_summary(tab), f"tab-{tab.id}"):
            switch_to_tab(tab.id)
            st.rerun()


def _open_upload(_name: str, text: str) -> None:
    workspace().open_draft(Draft.from_yaml(text.replace("\r\n", "\n")))


def _choice(name: str, description: str, key: str) -> bool:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        is_chosen = st.button(plain(shorten(name, 40)), key=f"open-{key}", width=190, wrap=False)
        caption(description)
    return is_chosen


def _start(draft: Draft) -> None:
    workspace().open_draft(draft)
    st.rerun()


def offer_last_tab() -> None:
    """In a tab where nothing has been done yet, offer to continue the most recent work."""
    current = workspace()
    if current.undo_steps or current.redo_steps or current.sheet.inputs or current.sheet.current:
        return
    if last := memo("last-tab", current.draft.id, lambda: next(earlier_tabs(current), None)):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            message("info", f"You last worked on {last.workspace.recipe.name}.", _tab_summary(last))
            st.button("Continue", icon=":material/history:", on_click=action(switch_to_tab, last.id))


def _tab_summary(tab: EarlierTab) -> str:
    held = "its edits and replies" if tab.workspace.sheet.current else "its edits"
    return f"A tab from {tab.saved_at:%d %b, %H:%M}, with {held}."
