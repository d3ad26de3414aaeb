"""Convert a format 1 tab file, which held one flat mapping of named "drafts", to a `Workspace`."""

from typing import Any

from workbench.recipes.editor_texts import PARTS, apply_texts
from workbench.recipes.recipe import Recipe
from workbench.ui.workspace.draft import Draft
from workbench.ui.workspace.experiments import ExperimentsState
from workbench.ui.workspace.failures import FailuresState
from workbench.ui.workspace.history import HistoryState
from workbench.ui.workspace.inspect import InspectState
from workbench.ui.workspace.model_choice import ModelChoice
from workbench.ui.workspace.playground import PlaygroundState
from workbench.ui.workspace.section import drafts_under
from workbench.ui.workspace.workspace import SetAside, Workspace


def convert(drafts: dict[str, Any]) -> Workspace:
    recipe = Recipe.from_dict(drafts["working"]) if drafts.get("working") else Recipe.load("grading")
    workspace = Workspace(
        draft=_draft(recipe, drafts_under(drafts, "recipe.")),
        unsaved=[
            SetAside(draft=_draft(Recipe.from_dict(entry["recipe"]), entry["texts"]), at=entry["at"])
            for entry in drafts.get("playground.shelf", [])
        ],
        model=ModelChoice.from_drafts(
            drafts,
            "model.",
            {"provider": "provider", "url": "url"},
            names=ModelChoice().names | drafts_under(drafts, "model.name."),
            limits=drafts_under(drafts, "limits."),
        ),
        playground=PlaygroundState.from_format_1(drafts),
        inspect=InspectState.from_format_1(drafts),
        experiments=ExperimentsState.from_format_1(drafts),
        failures=FailuresState.from_format_1(drafts),
        history=HistoryState.from_format_1(drafts),
    )
    # If another page replaced the recipe, the editors' last text was kept only in "playground.last".
    if (last := drafts.get("playground.last")) and not drafts.get("recipe.opened"):
        replaced = _draft(Recipe.from_dict(last["recipe"]), last["texts"])
        if replaced.has_unsaved_work:
            workspace.set_aside(replaced)
    return workspace


def _draft(recipe: Recipe, entries: dict[str, Any]) -> Draft:
    texts = {place: text for place, text in entries.items() if place in PARTS}
    return Draft(
        recipe=apply_texts(recipe, texts)[0],
        texts=texts,
        row=entries.get("row"),
        input_texts=drafts_under(entries, "input."),
    )
