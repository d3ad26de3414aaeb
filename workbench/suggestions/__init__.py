"""Find the mistakes that recur in saved replies, and propose a fix for each, with no model call.

Read `suggest` below first. `evidence` samples the replies, `mining` finds rules for them, `ranking`
backtests and orders those rules, and `advice` adds the fixes that are not rules.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from workbench.core.values import shorten
from workbench.pipeline.rules.model import Rule
from workbench.recipes.recipe import Recipe
from workbench.replaying.check import Task
from workbench.replaying.sources import SavedReplies
from workbench.suggestions.advice import opt_ins, prompt_advice, token_limit, worked_example
from workbench.suggestions.evidence import Witness, gather, recurs
from workbench.suggestions.fix import Fix, Suggestions
from workbench.suggestions.mining import mine
from workbench.suggestions.ranking import rule_fixes

__all__ = ["Fix", "Suggestions", "suggest"]


def suggest(
    source: SavedReplies,
    *,
    schema: Any = None,
    recipe: Recipe | str | os.PathLike[str] | None = None,
    column: str | None = None,
    encoding: str | None = None,
    ignore_tools: Iterable[str] = (),
) -> Suggestions:
    """Fixes for a log, a History or a list of replies: the set of all rules, each rule, then the rest.

    With no schema given or in the recipe, replies are grouped by their own, and each fix names its `task`.
    """
    evidence = gather(source, Task.of(schema, recipe, ignore_tools), column=column, encoding=encoding)

    def named(fixes: Iterable[Fix], task: Task) -> list[Fix]:
        return [replace(fix, task=_name(task) if len(evidence.tasks) > 1 else None) for fix in fixes]

    backtested: list[list[Fix]] = []
    untested: list[Fix] = []
    rules: dict[Task, list[Rule]] = {}
    left = {
        witness: witness.trace for witness in evidence.witnesses if not witness.trace.ok
    }  # With the fixes found so far.
    failing = {
        task: witnesses for task, witnesses in evidence.tasks.items() if recurs(_rejected(witnesses), 0)
    }
    for task, witnesses in failing.items():
        fixes, together = rule_fixes(mine(task, witnesses), witnesses)
        backtested.append(named(fixes, task))
        rules[task] = [fix.rule for fix in fixes if fix.rule]
        left |= {witness: flip.after for witness, flip in together.flips.items() if witness in left}

    # The token limit and opt-ins do not depend on the schema, so they are found across all schemas.
    recipes = dict.fromkeys(task.recipe.name for task in evidence.tasks)
    for name in recipes:
        witnesses = [witness for witness in evidence.witnesses if witness.task.recipe.name == name]
        label = name if len(recipes) > 1 else None
        untested += [replace(fix, task=label) for fix in token_limit(witnesses)]
        for fix, fixed in opt_ins(
            witnesses, [witness for witness in witnesses if not left.get(witness, witness.trace).ok], rules
        ):
            backtested.append([replace(fix, task=label)])
            for witness in fixed:
                left.pop(witness, None)

    for task, witnesses in failing.items():
        unfixed = [left[witness] for witness in witnesses if witness in left and not left[witness].ok]
        untested += named([*prompt_advice(unfixed, _rejected(witnesses)), *worked_example(witnesses)], task)

    witnesses = evidence.witnesses
    return Suggestions(
        [*_best_first(backtested), *sorted(untested, key=lambda fix: (fix.kind == "example", -fix.affects))],
        total=evidence.total,
        judged=len(witnesses),
        rejected=_rejected(witnesses),
        log=evidence.log,
        unchecked=evidence.unchecked,
    )


def _rejected(witnesses: Iterable[Witness]) -> int:
    return sum(1 for witness in witnesses if not witness.trace.ok)


def _best_first(groups: Sequence[Sequence[Fix]]) -> list[Fix]:
    """Sort the groups by replies fixed. A rule set and its rules are one group, so they stay together."""
    return [fix for group in sorted(filter(None, groups), key=lambda group: -group[0].fixes) for fix in group]


def _name(task: Task) -> str:
    schema = task.pipeline().schema or {}
    if task.recipe.name != Recipe().name:
        return task.recipe.name
    return shorten(
        str(schema.get("title") or f"the schema with {', '.join(schema.get('properties', ['no keys']))}"), 80
    )
