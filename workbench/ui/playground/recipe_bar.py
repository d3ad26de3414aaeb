"""Above the editors: the recipe's name, Undo, New or open, Code and Save."""

from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import streamlit as st

from workbench.core.values import shorten
from workbench.endpoints.demo import is_demo
from workbench.endpoints.presets import EXAMPLE_MODEL
from workbench.errors import InputError
from workbench.exports.code import data_notice, export, file_stem
from workbench.exports.snippets import has_no_api, keep_copy, python_snippet, sdk_snippet, serve_commands
from workbench.files.folder import file_version, short_path
from workbench.files.writing import zipped
from workbench.paths import user_folder
from workbench.recipes import saved
from workbench.recipes.bundled import bundled_description, bundled_names
from workbench.recipes.file_texts import with_texts
from workbench.recipes.recipe import Recipe
from workbench.recipes.saved import NameTaken
from workbench.recipes.versions import bundled_recipe, shown_yaml
from workbench.ui.components.copy import code_to_copy
from workbench.ui.components.messages import caption, guarded, message, plain, toast
from workbench.ui.components.session import action, dialog, memo, switch_to_tab, tied, workspace
from workbench.ui.components.upload import text_upload
from workbench.ui.playground import controls
from workbench.ui.playground.controls import title
from workbench.ui.start.naming import named_anew
from workbench.ui.start.ways import offer_ways
from workbench.ui.workspace import recipe_file
from workbench.ui.workspace.draft import Draft, Work
from workbench.ui.workspace.tab_files import EarlierTab, earlier_tabs

_MAX_EARLIER_TABS = 8


def recipe_bar(work: Work) -> None:
    with st.container(horizontal=True, wrap=False, gap="xsmall", key="pg-toolbar"):
        # Labels follow each rename, so a name that is half typed must not count as one.
        controls.line("name", live=False, label_visibility="collapsed", max_chars=200)
        _undo_and_redo()
        if st.button("New or open", icon=":material/folder_open:", key="pg-open"):
            _open(list(islice(earlier_tabs(workspace()), _MAX_EARLIER_TABS)))
        if st.button("Code", icon=":material/code:", key="pg-code"):
            _show_code(work)
        saving = st.popover("Save", icon=":material/save:", key="pg-save", on_change="rerun")
    if saving.open:
        with saving, st.container(width=360), guarded():
            _save_panel(work)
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
            about = f"{entry.at}  {entry.draft.unsaved_in_words}"
            if _choice(entry.draft.recipe.name, about, f"unsaved-{entry.draft.id}"):
                workspace().reopen_unsaved(entry.draft.id)
                st.rerun()
    if paths := saved.saved_paths():
        title("Saved", str(user_folder()))
        for path in paths:
            if _choice(path.name, short_path(path.parent), f"saved-{path}"):
                _start(Draft.from_file(path))
    title("Empty or bundled")
    if _choice("Empty recipe", "Your own prompt and schema, for a real model.", "empty"):
        _start(Draft(recipe=named_anew(Recipe())))
    for name in bundled_names():
        if _choice(name, bundled_description(name), f"bundled-{name}"):
            _start(Draft(recipe=bundled_recipe(name)))


def _earlier_tabs(tabs: list[EarlierTab]) -> None:
    caption("Continue one here. This tab's work is then listed in its place." if tabs else "There are none.")
    for tab in tabs:
        if _choice(tab.workspace.recipe.name, _tab_summary(tab), f"tab-{tab.id}"):
            switch_to_tab(tab.id)
            st.rerun()


def _open_upload(_name: str, text: str) -> None:
    draft = Draft.from_yaml(text.replace("\r\n", "\n"))
    has_no_name = draft.recipe.name == Recipe().name
    workspace().open_draft(draft.with_recipe(named_anew(draft.recipe)) if has_no_name else draft)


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


def _save_panel(work: Work) -> None:
    page, draft = workspace().playground, workspace().draft
    if any(not place.startswith("input.") for place in work.errors):
        message("warning", "The recipe has an error. That part will be saved with its last valid value.")
    if (model := _with_chosen_model().model) != work.recipe.model:
        st.checkbox(
            plain(f"With this tab's model, {shorten(model.name, 40)}"), **tied(page.bind("saves_model"))
        )
    path = recipe_file.save_path(draft)
    with st.container(gap="xxsmall"):
        if page.save_conflict == str(path) and path.exists():
            _ask_before_replacing(path)
        else:
            st.button("Save to my folder", icon=":material/save:", width="stretch", on_click=action(_save))
            caption(str(path))
    recipe = _recipe_to_save()
    st.download_button(
        "Download as YAML",
        lambda: with_texts(recipe.to_yaml(), recipe, draft.texts),
        path.name,
        "application/yaml",
        on_click="ignore",
        icon=":material/download:",
        width="stretch",
    )


def _with_chosen_model() -> Recipe:
    """The recipe with the real model chosen under Model, or else with its own."""
    with suppress(InputError):  # The choice is incomplete.
        if not is_demo((recipe := workspace().model.apply_to(workspace().recipe)).model.name):
            return recipe
    return workspace().recipe


def _recipe_to_save() -> Recipe:
    return _with_chosen_model() if workspace().playground.saves_model else workspace().recipe


def _save(path: Path | None = None, replace_version: str | None = None) -> None:
    current = workspace()
    path = path or recipe_file.save_path(current.draft)
    current.change_recipe(_recipe_to_save(), "set the recipe's model")
    try:
        recipe_file.save(current, path, replace_version=replace_version)
    except NameTaken:
        current.playground.save_conflict = str(recipe_file.save_path(current.draft))
    else:
        current.playground.save_conflict = None
        toast(f"Saved {short_path(path)}.")


def _ask_before_replacing(path: Path) -> None:
    version, free_path = file_version(path), NameTaken(path).free_path
    message("warning", f"Nothing was saved yet: {path.name} holds a different recipe or version.")
    st.button(
        plain(f"Save as {free_path.name}"), type="primary", width="stretch", on_click=action(_save, free_path)
    )
    st.button(
        plain(f"Replace {path.name}"),
        key=f"replace-{version}",
        width="stretch",
        on_click=action(_save, path, version),
    )


@dialog("Use this recipe from code", width="large")
def _show_code(work: Work) -> None:
    current = workspace()
    recipe, base_url = current.model.apply_to(current.recipe), current.model.base_url
    recipe = recipe.model_copy(update={"inputs": (work.row,)})  # Only its shape is used.
    path = keep_copy(recipe)
    if any(not place.startswith("input.") for place in work.errors):
        message("warning", "The recipe has an error. The code uses that part's last valid value.")
    python, sdk, http, file = st.tabs(["Python", "Your own client", "HTTP", "The recipe"])
    with python, guarded():
        snippet = python_snippet(recipe, path, base_url=base_url, schema_text=current.draft.text("schema"))
        about = (
            "With repair, checks, retries and fallback. For a document, give its pathlib.Path as the input."
        )
        code_to_copy(about, snippet, "python", key="python")
    with sdk, guarded():
        about = "One request by the provider's SDK, then repair and checks. Retries are up to you."
        if has_no_api(recipe, base_url):
            about += f" This model has no API, so {EXAMPLE_MODEL} stands in."
        code_to_copy(about, sdk_snippet(recipe, path, base_url=base_url), "python", key="sdk")
    with http, guarded():
        serve, curl = serve_commands(recipe, path, base_url=base_url)
        code_to_copy("Start the service:", serve, "bash", key="serve")
        code_to_copy("Then call it, from any language:", curl, "bash", key="curl")
    with file:
        caption("As it is on screen, with the chosen model and none of your inputs.")
        st.code(shown_yaml(recipe.model_copy(update={"inputs": ()})), "yaml", wrap_lines=True, height=420)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        caption(
            "The code loads a fixed copy of this recipe, and takes any key from the environment. "
            f"To ship it, put the download in your project and change the path. {data_notice(recipe)}"
        )
        st.download_button(
            "Download the recipe",
            partial(zipped, export(recipe)),
            f"{file_stem(recipe)}.zip",
            "application/zip",
            on_click="ignore",
            icon=":material/download:",
        )
