"""Convert a format 1 tab file, which held one flat mapping of named "drafts", to a `Workspace`."""

from typing import Any, TypeVar

from workbench.recipes.editor_texts import PARTS, apply_texts
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.ui.workspace.draft import Draft
from workbench.ui.workspace.experiments import FIRST_DRAFT, ExperimentsState, VariantCard, rule_id
from workbench.ui.workspace.failures import FailuresState, WhatIfEdit
from workbench.ui.workspace.history import FILTERS, HistoryState
from workbench.ui.workspace.inspect import InspectState
from workbench.ui.workspace.model_choice import ModelChoice
from workbench.ui.workspace.playground import PlaygroundState
from workbench.ui.workspace.section import Section
from workbench.ui.workspace.workspace import SetAside, Workspace

_Section = TypeVar("_Section", bound=Section)


def convert(drafts: dict[str, Any]) -> Workspace:
    recipe = Recipe.from_dict(drafts["working"]) if drafts.get("working") else Recipe.load("grading")
    workspace = Workspace(
        draft=_draft(recipe, _under(drafts, "recipe.")),
        unsaved=[
            SetAside(draft=_draft(Recipe.from_dict(entry["recipe"]), entry["texts"]), at=entry["at"])
            for entry in drafts.get("playground.shelf", [])
        ],
        model=_section(
            ModelChoice,
            drafts,
            "model.",
            {"provider": "provider", "url": "url"},
            names=ModelChoice().names | _under(drafts, "model.name."),
            limits=_under(drafts, "limits."),
        ),
        playground=_playground(drafts),
        inspect=_inspect(drafts),
        experiments=_experiments(drafts),
        failures=_failures(drafts),
        history=_history(drafts),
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
        input_texts=_under(entries, "input."),
    )


def _playground(drafts: dict[str, Any]) -> PlaygroundState:
    names = {name: name for name in ("repeats", "latest", "previous")}
    names |= {"request_text": "request", "example_text": "example"}
    return _section(PlaygroundState, drafts, "playground.", names)


def _inspect(drafts: dict[str, Any]) -> InspectState:
    names = {"reply": "reply", "finish_reason": "finish", "sample_id": "sample", "against": "judge"}
    names |= {"schema_text": "schema", "recipe_choice": "recipe", "reply_recipe": "handed"}
    return _section(InspectState, drafts, "inspect.", names, switches=_under(drafts, "inspect.switch."))


def _experiments(drafts: dict[str, Any]) -> ExperimentsState:
    names = {name: name for name in ("view", "measure", "field", "name", "repeats")}
    names |= {"experiment_id": "chosen", "monthly_runs": "volume"}
    names |= {"inputs_from": "inputs", "typed_inputs": "typed"}
    rules = Recipe.from_dict(drafts.get("working") or {}).rules
    cards = []
    for letter in drafts.get("recipe.variants", "AB"):
        old = _under(drafts, f"recipe.variant.{letter}.")
        switches = {rule_id(rule): old.pop(f"rule.{number}", True) for number, rule in enumerate(rules)}
        cards.append(VariantCard(letter=letter, settings=old, rules=switches))
    return _section(ExperimentsState, drafts, "experiments.", names, cards={FIRST_DRAFT: cards})


def _failures(drafts: dict[str, Any]) -> FailuresState:
    names = {"source": "source", "step": "step", "pasted_schema": "log.pasted"}
    # Format 1 filed an edit under the digest of its recipe, which `edit_of` looks for too.
    recipe = Recipe.from_dict(drafts.get("working") or {})
    old = _under(drafts, f"recipe.whatif.{digest(recipe)}")
    edit = WhatIfEdit(base=recipe, text=old.get(""), allow=old.get(".allow"), off=old.get(".off"))
    return _section(FailuresState, drafts, "failures.", names, edits={digest(recipe): edit})


def _history(drafts: dict[str, Any]) -> HistoryState:
    filters = {name: drafts.get(f"history.{name}") or "" for name in FILTERS}
    return _section(HistoryState, drafts, "history.", {"run_id": "run"}, filters=filters)


def _section(
    kind: type[_Section], drafts: dict[str, Any], prefix: str, old_names: dict[str, str], **more: Any
) -> _Section:
    """Each field was stored as `prefix` + its old name."""
    values = {field: drafts.get(prefix + name) for field, name in old_names.items()} | more
    return kind(**{field: value for field, value in values.items() if value is not None})


def _under(drafts: dict[str, Any], prefix: str) -> dict[str, Any]:
    """The entries whose names start with `prefix`, with the prefix removed."""
    return {name.removeprefix(prefix): value for name, value in drafts.items() if name.startswith(prefix)}
