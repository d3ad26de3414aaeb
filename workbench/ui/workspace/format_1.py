"""Convert a format 1 tab file, which held one flat mapping of named "drafts", to format 2."""

from typing import Any

from workbench.recipes.editor_texts import PARTS, apply_texts
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import to_data
from workbench.recipes.versions import digest
from workbench.ui.workspace.draft import Draft
from workbench.ui.workspace.failures import WhatIfEdit
from workbench.ui.workspace.format_2 import rule_id
from workbench.ui.workspace.history import FILTERS
from workbench.ui.workspace.model_choice import ModelChoice


def convert(drafts: dict[str, Any]) -> dict[str, Any]:
    recipe = Recipe.from_dict(drafts["working"]) if drafts.get("working") else Recipe.load("grading")
    shelf = [
        {"draft": _draft(Recipe.from_dict(entry["recipe"]), entry["texts"]), "at": entry["at"]}
        for entry in drafts.get("playground.shelf", [])
    ]
    # If another page replaced the recipe, the editors' last text was kept only in "playground.last".
    if (last := drafts.get("playground.last")) and not drafts.get("recipe.opened"):
        replaced = _draft(Recipe.from_dict(last["recipe"]), last["texts"])
        if replaced["input_texts"] or Draft.model_validate(replaced).has_unsaved_work:
            shelf.insert(0, {"draft": replaced})
    return {
        "draft": _draft(recipe, _under(drafts, "recipe.")),
        "unsaved": shelf,
        "model": _renamed(
            drafts,
            "model.",
            {"provider": "provider", "url": "url"},
            names=ModelChoice().names | _under(drafts, "model.name."),
            limits=_under(drafts, "limits."),
        ),
        "playground": _playground(drafts),
        "inspect": _inspect(drafts),
        "experiments": _experiments(drafts),
        "failures": _failures(drafts),
        "history": _history(drafts),
    }


def _draft(recipe: Recipe, entries: dict[str, Any]) -> dict[str, Any]:
    texts = {place: text for place, text in entries.items() if place in PARTS}
    draft = Draft(recipe=apply_texts(recipe, texts)[0], texts=texts)
    return draft.model_dump() | {"row": entries.get("row"), "input_texts": _under(entries, "input.")}


def _playground(drafts: dict[str, Any]) -> dict[str, Any]:
    names = {"latest": "latest", "previous": "previous", "request_text": "request", "example_text": "example"}
    return _renamed(drafts, "playground.", names)


def _inspect(drafts: dict[str, Any]) -> dict[str, Any]:
    names = {"reply": "reply", "finish_reason": "finish", "sample_id": "sample", "against": "judge"}
    names |= {"schema_text": "schema", "recipe_choice": "recipe", "reply_recipe": "handed"}
    return _renamed(drafts, "inspect.", names, switches=_under(drafts, "inspect.switch."))


def _experiments(drafts: dict[str, Any]) -> dict[str, Any]:
    names = {name: name for name in ("view", "measure", "field", "name", "repeats")}
    names |= {"experiment_id": "chosen", "monthly_runs": "volume"}
    names |= {"inputs_from": "inputs", "typed_inputs": "typed"}
    rules = Recipe.from_dict(drafts.get("working") or {}).rules
    cards = []
    for letter in drafts.get("recipe.variants", "AB"):
        old = _under(drafts, f"recipe.variant.{letter}.")
        switches = {
            rule_id(to_data(rule)): old.pop(f"rule.{number}", True) for number, rule in enumerate(rules)
        }
        cards.append({"settings": old, "rules": switches})
    return _renamed(drafts, "experiments.", names, cards={"": cards})


def _failures(drafts: dict[str, Any]) -> dict[str, Any]:
    names = {"source": "source", "step": "step", "pasted_schema": "log.pasted"}
    # Format 1 filed an edit under the digest of its recipe, which `edit_of` looks for too.
    recipe = Recipe.from_dict(drafts.get("working") or {})
    old = _under(drafts, f"recipe.whatif.{digest(recipe)}")
    edit = WhatIfEdit(base=recipe, text=old.get(""), allow=old.get(".allow"), off=old.get(".off"))
    return _renamed(drafts, "failures.", names, edits={digest(recipe): edit})


def _history(drafts: dict[str, Any]) -> dict[str, Any]:
    filters = {name: drafts.get(f"history.{name}") or "" for name in FILTERS}
    return _renamed(drafts, "history.", {"run_id": "run"}, filters=filters)


def _renamed(drafts: dict[str, Any], prefix: str, old_names: dict[str, str], **more: Any) -> dict[str, Any]:
    """Each field was stored as `prefix` + its old name."""
    values = {field: drafts.get(prefix + name) for field, name in old_names.items()} | more
    return {field: value for field, value in values.items() if value is not None}


def _under(drafts: dict[str, Any], prefix: str) -> dict[str, Any]:
    """The entries whose names start with `prefix`, with the prefix removed."""
    return {name.removeprefix(prefix): value for name, value in drafts.items() if name.startswith(prefix)}
