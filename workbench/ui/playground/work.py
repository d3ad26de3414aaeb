"""The working recipe and input as the editors have them, and the shelf for what a load pushes aside."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from workbench.core.values import Json, dump
from workbench.errors import WorkbenchError
from workbench.recipes.editor_texts import PARTS, apply_texts, read_cell, says_the_same
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.saved import is_stored
from workbench.ui import state

_MARK = "recipe.opened"  # Like every "recipe.…" draft, it goes when any page replaces the recipe.
_LAST, _SHELF = "playground.last", "playground.shelf"


@dataclass(frozen=True, slots=True, kw_only=True)
class Work:
    recipe: Recipe  # Where an editor holds a typo, that part is as it was before.
    row: dict[str, Json]
    typos: dict[str, str]  # By place in the recipe, or "input.NAME".


def read_work() -> Work:
    if not state.draft(_MARK):
        set_aside()
        state.set_drafts(_surviving_texts() | {_MARK: True})
    recipe, typos = apply_texts(state.recipe(), _texts(list(PARTS)))
    state.update_recipe(recipe)
    row = example_row(recipe)
    typed = _texts([f"input.{name}" for name in row])
    for place, text in typed.items():
        name = place.removeprefix("input.")
        try:
            row[name] = read_cell(text, row[name])
        except WorkbenchError as error:
            typos[place] = str(error)
    texts = _texts(list(PARTS)) | typed | _texts(["row"])
    snapshot = {"recipe": recipe.to_dict(), "texts": texts, "only_here": bool(typos or typed)}
    if dump(snapshot) != dump(state.draft(_LAST)):
        state.set_draft(_LAST, snapshot)
    return Work(recipe=recipe, row=row, typos=typos)


def _surviving_texts() -> dict[str, Json]:
    """After another page has changed this recipe: the input, and as typed, the parts that it left alone.

    The recipe itself holds neither Pydantic source nor comments.
    """
    last, recipe = state.draft(_LAST), state.recipe()
    if not last or last["recipe"]["name"] != recipe.name:
        return {}
    has_own_row = state.draft("recipe.row") is not None
    return {
        f"recipe.{place}": text
        for place, text in last["texts"].items()
        if (says_the_same(recipe, place, text) if place in PARTS else not has_own_row)
    }


def open_recipe(recipe: Recipe, drafts: Mapping[str, Json] | None = None) -> None:
    """Put the present work aside, and start on this with nothing carried over."""
    set_aside()
    state.set_recipe(recipe)
    state.set_drafts({**(drafts or {}), _MARK: True})


def _texts(places: list[str]) -> dict[str, Any]:
    return {place: text for place in places if (text := state.draft(f"recipe.{place}")) is not None}


def example_row(recipe: Recipe) -> dict[str, Json]:
    """What the input fields start from: a cell for each of the prompt's variables, and the row's others."""
    first = recipe.inputs[0] if recipe.inputs else {}
    row = state.draft("recipe.row", first)
    return {name: first.get(name, "") for name in variables(recipe)} | dict(row)


def choose_row(row: Json) -> None:
    state.forget_drafts("recipe.input.")
    state.set_draft("recipe.row", row)


def keep_input() -> None:
    """Add what the input fields hold to the recipe's example inputs."""
    work = read_work()
    if not work.typos:
        row = {name: work.row[name] for name in variables(work.recipe)}
        state.forget_drafts("recipe.inputs")
        state.update_recipe(work.recipe.edit({"inputs": [*work.recipe.inputs, row]}))


def set_aside() -> None:
    """Put the work as it was last drawn on the shelf, unless a file holds all of it."""
    last = state.draft(_LAST)
    if last and (last["only_here"] or not is_stored(Recipe.from_dict(last["recipe"]))):
        _shelve(last["recipe"], last["texts"])


def set_recipe_aside(recipe: Recipe) -> None:
    if not is_stored(recipe):
        _shelve(recipe.to_dict(), {})


def _shelve(recipe: Json, texts: Json) -> None:
    others = [entry for entry in shelf() if dump([entry["recipe"], entry["texts"]]) != dump([recipe, texts])]
    entry = {"recipe": recipe, "texts": texts, "at": datetime.now().astimezone().strftime("%H:%M:%S")}
    state.set_draft(_SHELF, [entry, *others])


def shelf() -> list[dict[str, Any]]:
    """Newest first. Each has its `recipe` as data, the editors' `texts`, and the time `at`."""
    return list(state.draft(_SHELF, []))


def take_from_shelf(entry: dict[str, Any]) -> None:
    texts = {f"recipe.{place}": text for place, text in entry["texts"].items()}
    state.set_draft(_SHELF, [other for other in shelf() if other != entry])
    open_recipe(Recipe.from_dict(entry["recipe"]), texts)
