"""Convert a format 2 tab file. It kept one input in the draft, and more in a form for a new experiment."""

from contextlib import suppress
from hashlib import sha256
from typing import Any

from workbench.core.values import dump
from workbench.core.yaml_text import read_yaml
from workbench.errors import WorkbenchError
from workbench.evaluation.columns import ONE_INPUT, SentColumn
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import typed_rows
from workbench.recipes.sections import to_data
from workbench.recipes.versions import KEYED_SECTIONS
from workbench.ui.workspace.experiments import RESULTS, VIEWS
from workbench.ui.workspace.sheet import Column, Input, Inputs, Sheet
from workbench.ui.workspace.workspace import Workspace

_PLACES = {
    "mode": "model.mode",
    "temperature": "model.temperature",
    "model": "model.name",
    "instructions": "prompt.instructions",
    "examples_as": "prompt.examples_as",
}
_SECTIONS = ("instructions", "schema", "examples", "reference", "prohibitions")


def convert(saved: dict[str, Any]) -> Workspace:
    workspace, form = Workspace.model_validate(saved), saved.get("experiments", {})
    steps = [*saved.get("undo_steps", ()), *saved.get("redo_steps", ()), *saved.get("unsaved", ())]
    drafts = {draft["id"]: draft for draft in (*(step["draft"] for step in steps), saved["draft"])}
    cards = form.get("cards", {})
    for id, draft in drafts.items():
        recipe = Recipe.from_dict(draft["recipe"])
        sheet = workspace.sheets[id] = Sheet(recipe_name=recipe.name)
        if draft.get("row") or draft.get("input_texts"):
            cells = draft.get("row") or next(iter(recipe.inputs), {})
            sheet.inputs = Inputs(own=[Input(cells=cells, texts=draft.get("input_texts", {}))])
        # Cards from a format 1 file are filed under the empty id until the form is first opened.
        for card in cards.get(id) or (cards.get("", ()) if id == workspace.draft.id else ()):
            _add_column(workspace, sheet, recipe, card)
    _take_form(workspace, form)
    if workspace.experiments.view not in VIEWS:
        workspace.experiments.view = RESULTS
    for field, batch in (("current", "latest"), ("previous", "previous")):
        if id := saved.get("playground", {}).get(batch):
            setattr(workspace.sheet, field, SentColumn(id, ONE_INPUT))
    return workspace


def _take_form(workspace: Workspace, form: dict[str, Any]) -> None:
    sheet, typed, file = workspace.sheet, form.get("typed_inputs", ""), form.get("inputs_file") or {}
    sheet.name, sheet.repeats = form.get("name", ""), form.get("repeats")
    if not (typed.strip() or file.get("path")):
        return
    inputs = sheet.inputs = sheet.inputs or Inputs()
    inputs.table, inputs.encoding = file.get("path"), form.get("inputs_encoding")
    try:
        rows = typed_rows(workspace.recipe, typed)
    except WorkbenchError:
        workspace.playground.pasted_inputs = typed
        return
    uploads = form.get("attachments", {})
    inputs.add(
        {name: uploads.get(cell, cell) if isinstance(cell, str) else cell for name, cell in row.items()}
        for row in rows
    )


def _add_column(workspace: Workspace, sheet: Sheet, recipe: Recipe, card: dict[str, Any]) -> None:
    settings, switches = card.get("settings", {}), card.get("rules", {})
    changes = {place: settings[name] for name, place in _PLACES.items() if name in settings}
    if not changes.get("model.name"):
        changes.pop("model.name", None)
    if "sections" in settings:
        changes["prompt.off"] = [name for name in _SECTIONS if name not in settings["sections"]]
    if False in switches.values():
        rules = list(map(to_data, recipe.rules))
        changes["rules"] = [rule for rule in rules if switches.get(rule_id(rule), True)]
    with suppress(WorkbenchError):
        base = Recipe.load(settings["recipe"]) if settings.get("recipe") else None
        changes |= _written_changes(settings.get("more", ""))
        if (base or recipe).edit(changes) != recipe:
            sheet.columns.append(Column(changes=changes, recipe=base))
        return
    typed = [f"{name}: {text}" for name, text in settings.items() if isinstance(text, str) and text]
    workspace.playground.unusable_variants.append("\n".join(typed))


def _written_changes(text: str) -> dict[str, Any]:
    written = read_yaml(text) or {}
    if not isinstance(written, dict):
        raise WorkbenchError("The changes are not keys with their values.")
    changes: dict[str, Any] = {}
    for place, value in written.items():
        is_keyed = place in KEYED_SECTIONS and isinstance(value, dict)
        changes |= (
            {f"{place}.{key}": item for key, item in value.items()} if is_keyed else {str(place): value}
        )
    return changes


def rule_id(rule: Any) -> str:
    return sha256(dump(rule).encode()).hexdigest()[:12]
