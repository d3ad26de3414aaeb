"""Find the mistakes that recur in saved replies, and propose a backtested fix for each. No model is called."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from workbench.analysis.sources import Source, is_history
from workbench.analysis.suggest.advice import opt_ins, prompt_work, token_limit, worked_example
from workbench.analysis.suggest.evidence import Case, Task, gather, recurs, run_id
from workbench.analysis.suggest.fix import Fix, Suggestions
from workbench.analysis.suggest.mining import mine
from workbench.analysis.suggest.ranking import rule_fixes
from workbench.history.logs import LoggedReply
from workbench.pipeline.values import shorten
from workbench.recipes.recipe import Recipe

__all__ = ["Fix", "Suggestions", "suggest"]


def suggest(
    source: Source,
    *,
    schema: Any = None,
    recipe: Recipe | str | os.PathLike[str] | None = None,
    column: str | None = None,
) -> Suggestions:
    """Fixes for a log, a History or a list of replies: sets of rules, single rules, then the rest.

    With no schema given or in the recipe, replies are grouped by their own, and each fix names its `task`.
    """
    loaded = recipe if recipe is None or isinstance(recipe, Recipe) else Recipe.load(recipe)
    evidence = gather(source, schema, loaded, column)

    def input_of(reply: LoggedReply) -> object:
        if is_history(source):
            return source.get(run_id(reply) or "").input.get("input")
        # Of a stored run's input, a reply carries only a digest.
        return None if reply.recipe and "model" not in reply.meta else reply.meta.get("input")

    proven, unproven = [], []
    by_recipe: dict[str, list[Case]] = {}
    for task, cases in evidence.tasks.items():
        by_recipe.setdefault(task.recipe.name, []).extend(cases)
        rejected = [case for case in cases if not case.trace.ok]
        if not recurs(len(rejected), len(rejected)):
            continue
        rules, together = rule_fixes(mine(task, cases), cases)
        after = [together.flips[case].after if case in together.flips else case.trace for case in rejected]
        advice = [*prompt_work(after, len(rejected)), *worked_example(cases, input_of)]
        name = _name(task) if len(evidence.tasks) > 1 else None
        proven.append([replace(fix, task=name) for fix in rules])
        unproven += [replace(fix, task=name) for fix in advice]
    # These two do not depend on the schema, so rows that each bring their own still add up.
    for name, cases in by_recipe.items():
        label = name if len(by_recipe) > 1 else None
        proven += [[replace(fix, task=label)] for fix in opt_ins(cases)]
        unproven += [replace(fix, task=label) for fix in token_limit(cases)]

    cases = evidence.cases
    return Suggestions(
        [*_best_first(proven), *sorted(unproven, key=lambda fix: (fix.kind == "example", -fix.affects))],
        total=evidence.total,
        judged=len(cases),
        rejected=sum(not case.trace.ok for case in cases),
        unreadable=evidence.unreadable,
    )


def _best_first(groups: Sequence[Sequence[Fix]]) -> list[Fix]:
    """A set stays with its rules."""
    return [fix for group in sorted(filter(None, groups), key=lambda group: -group[0].fixes) for fix in group]


def _name(task: Task) -> str:
    schema = task.schema or {}
    if task.recipe.name != Recipe().name:
        return task.recipe.name
    return shorten(
        str(schema.get("title") or f"the schema with {', '.join(schema.get('properties', ['no keys']))}"), 80
    )
