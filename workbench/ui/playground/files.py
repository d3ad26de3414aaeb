"""Above the editors: the recipe's name, and the ways to open, save and export one."""

import streamlit as st

from workbench.analysis.export_code import export_program, file_stem
from workbench.core.values import shorten
from workbench.files.text import read_text
from workbench.files.writing import zipped
from workbench.recipes import saved
from workbench.recipes.bundled import bundled_names
from workbench.recipes.chat_request import recipe_from_request
from workbench.recipes.recipe import Recipe
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, guarded, message, plain, toast
from workbench.ui.components.session import action, dialog, workspace
from workbench.ui.playground import controls
from workbench.ui.playground.controls import title
from workbench.ui.workspace.draft import Draft, Work

_REQUEST = '{"model": "gpt-4.1-mini", "messages": [{"role": "user", "content": "…"}]}'


def toolbar(work: Work) -> None:
    with st.container(horizontal=True, wrap=False, gap="xsmall", key="pg-toolbar"):
        controls.line("name", label_visibility="collapsed", max_chars=200, placeholder="untitled")
        _undo_and_redo()
        if st.button("New or open", icon=":material/folder_open:"):
            _open()
        saving = st.popover("Save", icon=":material/save:", key="pg-save", on_change="rerun")
    if saving.open:
        with saving, st.container(width=360), guarded():
            _save(work)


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
def _open() -> None:
    caption("Your current edits are not lost: if they are unsaved, they will be listed here.")
    recipes, upload, request = st.tabs(["Recipes", "Upload", "From a chat request"])
    with recipes, guarded():
        _listed()
    with upload, guarded():
        if file := st.file_uploader("A recipe as YAML", max_upload_size=2):
            _start(Recipe.from_yaml(read_text(file.getvalue(), file.name)))
    with request, guarded():
        text = code_editor(
            "Chat request", workspace().playground.bind("request_text"), language="json", placeholder=_REQUEST
        )
        caption("Paste the JSON body of a request. Its messages, schema and settings become the recipe.")
        if st.button("Make a recipe", type="primary"):
            _start(recipe_from_request(text))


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
        title("Saved", str(saved.folder()))
        for path in paths:
            if _choice(path.name, "", f"saved-{path.name}"):
                _start(Recipe.load(path))
    title("Start from")
    if _choice("Empty recipe", "Your own prompt and schema, for a real model.", "empty"):
        _start(Recipe())
    for name in bundled_names():
        if _choice(name, (recipe := Recipe.load(name)).description, f"bundled-{name}"):
            _start(recipe)


def _choice(name: str, description: str, key: str) -> bool:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        is_chosen = st.button(plain(shorten(name, 40)), key=f"open-{key}", width=190, wrap=False)
        caption(description)
    return is_chosen


def _start(recipe: Recipe) -> None:
    workspace().open_recipe(recipe)
    st.rerun()


def _save(work: Work) -> None:
    recipe, path = work.recipe, saved.path_for(work.recipe)
    if work.errors.keys() - {f"input.{name}" for name in work.row}:
        message(
            "warning", "An editor's text has an error. That part will be saved with its last valid value."
        )
    with st.container(gap="xxsmall"):
        if st.button("Save to my folder", icon=":material/save:", width="stretch"):
            replaced = Recipe.load(path) if path.exists() else None
            saved.save(recipe, overwrite=path)
            if replaced and not saved.is_stored(replaced):
                workspace().set_aside(Draft(recipe=replaced))
            toast(f"Saved {path.name}.")
        caption(str(path))
    st.download_button(
        "Download as YAML",
        recipe.to_yaml,
        path.name,
        "application/yaml",
        on_click="ignore",
        icon=":material/download:",
        width="stretch",
    )
    with st.container(gap="xxsmall"):
        base_url = workspace().model.base_url
        st.download_button(
            "Export with a Python program",
            zipped(export_program(workspace().model.apply_to(recipe))),
            f"{file_stem(recipe)}.zip",
            "application/zip",
            on_click="ignore",
            icon=":material/code:",
            width="stretch",
        )
        address = f" Run it with --base-url {base_url}" if base_url else ""
        caption(f"The recipe with this tab's model, and a short program that runs it.{address}")
