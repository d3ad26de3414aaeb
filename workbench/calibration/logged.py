"""Of saved replies, keep those that can support a promise: from the recipe's model, and to its prompt."""

import json
import re
from dataclasses import replace
from functools import cache
from typing import Any

from workbench.core.grounding import input_text
from workbench.core.written_values import normalize_text
from workbench.endpoints.demo import is_demo
from workbench.errors import InputError
from workbench.evaluation.report import Report
from workbench.evaluation.results import LeftOut, Result
from workbench.evaluation.variant import VariantReport
from workbench.recipes.promise import is_same_model, made_for
from workbench.recipes.recipe import Recipe

_SENT_PARTS = ("prompt", "schema", "model settings")


def logged_variants(report: Report, model: str, second_model: str | None) -> list[VariantReport]:
    """The replies of the recipe's model, and those of the second."""
    if len(report.variants) == 1 and not second_model:
        found = list(report.variants)
    else:
        found = [_variant_of(report, name) for name in (model, second_model) if name]
    found = list(map(_to_the_same_request, found))
    _require_same_model(found[0], model)
    return found


def _variant_of(report: Report, model: str) -> VariantReport:
    by_name = {variant.name: variant for variant in report.variants}
    if (variant := by_name.get(model) or by_name.get(model.partition("/")[2])) is None:
        raise InputError(
            f"The log has replies from {', '.join(by_name)}, and none from {model}. A promise is about "
            "one model: name it with --model or model=, or give a log with its replies alone."
        )
    return variant


def _require_same_model(variant: VariantReport, model: str) -> None:
    if is_demo(model) or model.startswith("azure/"):  # Azure is asked for a deployment, by any name.
        return
    logged = {result.model for result in variant.results if result.model}
    if others := sorted(name for name in logged if not is_same_model(name, model)):
        raise InputError(
            f"The log has replies from {others[0]}, but the recipe runs {model}. A promise is about one "
            "model: name the one that gave these replies, with --model or model=, or leave out the log."
        )


def _to_the_same_request(variant: VariantReport) -> VariantReport:
    """A reply whose log does not say what was asked is taken on trust."""
    own = made_for(variant.recipe)

    @cache
    def changed_in(stored_recipe: str) -> str | None:
        theirs = made_for(Recipe.from_dict(json.loads(stored_recipe)))
        return next((part for part in _SENT_PARTS if theirs[part] != own[part]), None)

    def changed_for(result: Result) -> str | None:
        if result.reply and result.reply.recipe:
            return changed_in(result.reply.recipe)
        return _changed_in_request(result.reply.request or {}, variant.recipe) if result.reply else None

    kept, left_out = [], []
    for result in variant.results:
        if changed := changed_for(result):
            left_out.append(LeftOut(result.case, f"The {changed} changed since these replies were given."))
        else:
            kept.append(result)
    if left_out and not kept:
        raise InputError(f"{left_out[0].reason} Leave out the log, so that each input is sent afresh.")
    return replace(variant, results=kept, left_out=[*variant.left_out, *left_out])


def _changed_in_request(body: dict[str, Any], recipe: Recipe) -> str | None:
    """Providers lay a request out in their own ways, so only what all of them keep is compared."""
    temperatures = body.get("temperature"), recipe.model.temperature
    if None not in temperatures and temperatures[0] != temperatures[1]:
        return "temperature"
    turns = body.get("messages") or body.get("input")
    roles = (
        {turn.get("role") for turn in turns if isinstance(turn, dict)} if isinstance(turns, list) else set()
    )
    has_instructions = body.get("system") or body.get("instructions") or roles & {"system", "developer"}
    # The text before the first variable is the same for every input.
    instructions = normalize_text(re.split(r"{[{%#]", recipe.prompt.instructions)[0])
    if has_instructions and not recipe.routes and instructions not in normalize_text(input_text(body)):
        return "prompt"
    return None
