"""From a recipe and a few choices to the variants and inputs of an experiment."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from workbench.core.values import dump
from workbench.endpoints.demo import DEMO
from workbench.errors import InputError
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe, Section
from workbench.running.experiment import Experiment
from workbench.running.rows import as_row


def sections_of(recipe: Recipe) -> list[Section]:
    """The prompt sections that hold anything, whether they are on or off."""
    names: list[Section] = ["instructions", "schema", "examples", "reference", "prohibitions"]
    parts = [recipe.prompt, *recipe.routes]
    return [
        name
        for name in names
        if (recipe.json_schema if name == "schema" else any(getattr(part, name) for part in parts))
    ]


def differing(baseline: Recipe, variant: Recipe) -> list[str]:
    """A few words for each way in which the variant departs from the baseline."""
    words = [
        f"{'' if name == 'name' else name.replace('_', ' ')} {'default' if new is None else new}".strip()
        for (name, old), (_, new) in zip(baseline.model, variant.model, strict=True)
        if old != new
    ]
    old_off, new_off = baseline.prompt.off, variant.prompt.off
    words += [f"no {name}" for name in new_off if name not in old_off]
    words += [f"with {name}" for name in old_off if name not in new_off]
    if baseline.prompt.examples_as != variant.prompt.examples_as:
        words.append(f"{variant.prompt.examples_as.replace('_', '-')} examples")
    if baseline.prompt.instructions != variant.prompt.instructions:
        words.append("other instructions")
    if dump(baseline.to_dict().get("rules")) != dump(variant.to_dict().get("rules")):
        words.append(f"{len(variant.rules)} of {len(baseline.rules)} rules" if variant.rules else "no rules")
    return words


def typed_rows(recipe: Recipe, text: str) -> list[dict[str, Any]]:
    """An input a line. A JSON object that holds one of the prompt's variables is a whole row."""
    names, rows = variables(recipe), []
    for number, line in enumerate(text.split("\n"), 1):
        if not (line := line.strip()):
            continue
        row = None
        with suppress(ValueError, RecursionError):
            row = json.loads(line)
        if isinstance(row, dict) and not row.keys().isdisjoint(names):
            rows.append(row)
        elif len(names) > 1:
            shape = dump(dict.fromkeys(names, "…"))
            raise InputError(f"Line {number}: the prompt has several variables. Write each input as {shape}.")
        else:
            rows.append(as_row(recipe, line))
    return rows


def model_names(experiment: Experiment) -> Sequence[str]:
    """The real models that it asks."""
    names = dict.fromkeys(variant.recipe.model.name for variant in experiment.variants)
    return [name for name in names if name != DEMO]
