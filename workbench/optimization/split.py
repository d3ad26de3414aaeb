"""Divide a dataset into rows for examples, rows for comparing candidates, and rows for the final test."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from workbench.core.words import count
from workbench.errors import InputError
from workbench.evaluation.dataset import Case
from workbench.recipes.prompt import example_text, row_text
from workbench.recipes.recipe import Recipe

MIN_TEST_ROWS = 10  # With fewer, even a large gain could be chance.
MIN_ROWS = 2 * MIN_TEST_ROWS
MIN_BUDGET = 4 * MIN_TEST_ROWS  # Two recipes on the test rows, and two on the tuning rows.


@dataclass(frozen=True, slots=True, kw_only=True)
class Split:
    examples: Sequence[Case]  # Only ever shown to the model, or to the teacher.
    tuning: Sequence[Case]  # Candidates are compared on these. They are in the example pool too.
    test: Sequence[Case]  # Held out: neither scored nor shown until the search has ended.


def split_rows(cases: Sequence[Case], recipe: Recipe, budget: int) -> Split:
    """The same rows always give the same split, in any order, so that a stopped search can resume."""
    distinct = {row_text(recipe, case.input): case for case in cases if case.expected is not None}
    examples = [*recipe.prompt.examples, *(each for route in recipe.routes for each in route.examples or ())]
    shown = {example_text(recipe, each) for each in examples}
    shuffled = sorted(distinct, key=lambda text: sha256(text.encode(errors="replace")).digest())
    unseen = [text for text in shuffled if text not in shown]
    if missing := max(MIN_ROWS - len(distinct), MIN_TEST_ROWS - len(unseen), 0):
        raise InputError(
            f"The dataset has {count(len(distinct), 'distinct labelled input')}, too few to prove a gain. "
            f"It needs at least {MIN_ROWS} rows, {MIN_TEST_ROWS} of them not among the recipe's examples. "
            f"Add {count(missing, 'labelled row')}; 100 or more can show smaller gains."
        )
    if budget < MIN_BUDGET:
        raise InputError(
            f"A budget of {budget:,} is too small to prove a gain. Allow at least {MIN_BUDGET} requests."
        )
    size = max(min(len(distinct) // 3, 10 + budget // 10, budget // 4), MIN_TEST_ROWS)
    test = dict.fromkeys(unseen[:size])
    rest = [distinct[text] for text in shuffled if text not in test]
    # About eight candidates should fit into what the test leaves of the budget.
    tuning = max(min(len(rest) * 2 // 3, (budget - 2 * len(test)) // 9), MIN_TEST_ROWS)
    return Split(examples=rest[tuning:], tuning=rest[:tuning], test=[distinct[text] for text in test])
