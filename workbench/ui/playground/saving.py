"""The Save panel: to the user's folder, or as a download."""

from contextlib import suppress
from pathlib import Path

import streamlit as st

from workbench.core.values import shorten
from workbench.endpoints.demo import is_demo
from workbench.errors import InputError
from workbench.files.folder import file_version, short_path
from workbench.recipes.file_texts import with_texts
from workbench.recipes.recipe import Recipe
from workbench.recipes.saved import NameTaken
from workbench.ui.components.messages import caption, message, plain, toast
from workbench.ui.components.session import action, tied, workspace
from workbench.ui.workspace import recipe_file
from workbench.ui.workspace.draft import Work


def save_panel(work: Work) -> None:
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
