"""The grid's columns: the recipe as it was last sent, the version before, and those that the user added."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import streamlit as st

from workbench.core.values import printable
from workbench.endpoints.connect import list_models
from workbench.endpoints.demo import DEMO
from workbench.errors import HistoryError, InputError, WorkbenchError
from workbench.evaluation.columns import ONE_INPUT, SentColumn, difference_in_words, without_difference
from workbench.files.folder import short_path
from workbench.history.store import History
from workbench.recipes.bundled import bundled_names
from workbench.recipes.recipe import Recipe
from workbench.recipes.saved import saved_paths
from workbench.recipes.versions import recording_of
from workbench.render.markup import code
from workbench.running.experiment import Experiment
from workbench.ui import histories
from workbench.ui.components.messages import caption, show_html, toast
from workbench.ui.components.panels import toolbar
from workbench.ui.components.session import dialog, memo, tied, workspace
from workbench.ui.playground.controls import title
from workbench.ui.workspace.model_choice import BASE_URL, FROM_RECIPE, LOCAL
from workbench.ui.workspace.sheet import Column


@dataclass(frozen=True, kw_only=True)
class ShownColumn:
    title: str
    recipe: Recipe  # As it was sent, or else as it will be.
    sent: SentColumn | None = None
    added: Column | None = None  # None for the current column and the one before it.
    is_current: bool = False


def sent_experiment(sent: SentColumn | None) -> Experiment | None:
    """None if it has been deleted."""
    history = histories.history()
    with suppress(HistoryError):
        if sent and (history.count(experiment=sent.experiment) or history.is_running(sent.experiment)):
            return _experiment(history, sent.experiment)
        return history.experiment(sent.experiment) if sent else None
    return None


@lru_cache(maxsize=8)
def _experiment(history: History, id: str) -> Experiment:
    return history.experiment(id)


def sent_recipe(sent: SentColumn | None) -> Recipe | None:
    experiment = sent_experiment(sent)
    variants = experiment.variants if experiment else ()
    return next((each.recipe for each in variants if sent and each.name == sent.variant), None)


def shown_columns() -> list[ShownColumn]:
    ws = workspace()
    sheet, working = ws.sheet, ws.recipe_as_sent
    shown: list[ShownColumn] = []

    def add(name: str, recipe: Recipe, **facts: Any) -> None:
        while any(each.title == name for each in shown):
            name += ", again"
        shown.append(ShownColumn(title=name, recipe=recipe, **facts))

    def name_of(sent: SentColumn, otherwise: str) -> str:
        return otherwise if sent.variant == ONE_INPUT else sent.variant

    is_added = any(each.sent == sheet.previous for each in sheet.columns)
    if sheet.previous and not is_added and (recipe := sent_recipe(sheet.previous)):
        name, now = without_difference(name_of(sheet.previous, "Before")), sent_recipe(sheet.current)
        is_renamed = now and recipe.name not in (now.name, name)  # Another name may have the same number.
        add(f"{recipe.name} {name}" if is_renamed else name, recipe, sent=sheet.previous)
    if sheet.current and (recipe := sent_recipe(sheet.current)):
        add(without_difference(name_of(sheet.current, "Now")), recipe, sent=sheet.current, is_current=True)
    else:
        add(working.name, working, is_current=True)
    for column in (each for each in sheet.columns if each.applies_to(working)):
        if column.sent and column.sent != sheet.current and (recipe := sent_recipe(column.sent)):
            add(name_of(column.sent, "Before"), recipe, sent=column.sent, added=column)
        else:
            recipe = column.recipe or working
            with suppress(WorkbenchError):  # Send says what is wrong.
                recipe = column.recipe_to_send(working, ws.model.connection)
            add(difference_in_words(working, recipe), recipe, added=column)
    return shown


def baselines(columns: list[ShownColumn]) -> dict[str, str]:
    """The current column is compared with the one before it, and those that were added with the current."""
    current = next(each for each in columns if each.is_current)
    previous = next((each for each in columns if each.sent and each.sent == workspace().sheet.previous), None)
    found = {
        each.title: current.title for each in columns if each.added and each.sent and each is not previous
    }
    if previous and previous is not current:
        found[current.title] = previous.title
    return found if current.sent else {}


def use_column(column: ShownColumn) -> None:
    ws, recipe = workspace(), column.recipe
    if column.added:  # With the edits that were made since it was sent.
        recipe = column.added.recipe_to_send(ws.recipe_as_sent, ws.model.connection)
    sheet, draft_id = ws.sheet, ws.draft.id
    ws.use_with_its_model(recipe, f"use {column.title}")
    if ws.draft.id != draft_id:  # Another recipe was opened, which takes the inputs and columns along.
        ws.sheets[ws.draft.id] = sheet.model_copy(deep=True)
    ws.sheet.adopt(column.sent, column.added)
    toast(f"{column.title} is the recipe now.")


def compare_button() -> None:
    if st.button("Compare", icon=":material/add:", key="pg-compare"):
        _compare()


@dialog("Add a column to compare")
def _compare() -> None:
    ws = workspace()
    page, model = ws.playground, ws.model
    title("Another model or temperature", "follows your edits to the prompt")
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        name_slot = st.container()
        tie = tied(page.bind("compared_temperature"))
        temperature = st.number_input(
            "Other temperature", value=None, step=0.1, format="%g", placeholder="Same", width=125, **tie
        )
        is_adding = st.button("Add", type="primary")
    with name_slot:
        listed, tie = _other_models(), tied(page.bind("compared_model"))
        if listed:
            hint = "Choose one, or type a name"
            name = st.selectbox("Other model", listed, None, placeholder=hint, accept_new_options=True, **tie)
        else:
            hint = printable(ws.recipe_as_sent.model.name)
            name = st.text_input("Other model", None, placeholder=hint, live=True, **tie)
    if is_adding:
        name, provider = (name or "").strip(), _provider()
        if name and provider and (name in listed or "/" not in name):
            name = f"{provider}/{name}"
        changes = {"model.name": name or None, "model.temperature": temperature}
        if not (changes := {place: value for place, value in changes.items() if value is not None}):
            raise InputError("Name another model, or give another temperature.")
        ws.recipe.edit(changes)  # Raises if one cannot be used.
        page.compared_model, page.compared_temperature = None, None
        _add(Column(changes=changes))
    title("Another wording, schema or setting")
    with toolbar():
        caption("Keep the recipe as it is now in a column of its own, then edit it on the left.")
        if st.button("Keep this version", icon=":material/push_pin:"):
            is_sent = sent_recipe(ws.sheet.current) == ws.recipe_as_sent
            _add(Column(recipe=ws.recipe_as_sent, sent=ws.sheet.current if is_sent else None))
    recipes = {str(path): short_path(path) for path in saved_paths()} | {
        each: each for each in bundled_names()
    }
    if source := st.selectbox(
        "Another recipe", list(recipes), None, recipes.__getitem__, placeholder="Saved or bundled"
    ):
        _add(Column(recipe=model.apply_to(Recipe.load(source))))
    for text in page.unusable_variants:
        caption("This variant of an earlier experiment has an error, so it did not become a column:")
        show_html(code(text))


def _provider() -> str | None:
    """The one chosen under Model, whose key this tab holds, or else the recipe's. None for a base URL."""
    chosen, model = workspace().model.provider, workspace().recipe.model
    if chosen != FROM_RECIPE:
        return None if chosen == BASE_URL else chosen
    provider, _, name = model.name.partition("/")
    return provider if (name or provider == DEMO) and not model.needs_base_url else None


def _other_models() -> list[str]:
    """What the working model's endpoint lists. Empty if it cannot be asked, and a name is then typed."""
    ws, provider = workspace(), _provider()
    model, working = ws.model, ws.recipe_as_sent

    def ask() -> Sequence[str]:
        if provider == DEMO:
            return recording.models[1:] if (recording := recording_of(working)) else ()
        if provider != LOCAL and (provider or model.base_url):
            with suppress(WorkbenchError):
                return asyncio.run(list_models(provider, base_url=model.base_url, api_key=model.api_key))
        return ()

    names = model.listed_models or memo("models", (provider, model.connection), ask, "Listing the models…")
    return [name for name in names if working.model.name not in (name, f"{provider}/{name}")]


def _add(column: Column) -> None:
    workspace().sheet.columns.append(column)
    st.rerun()
