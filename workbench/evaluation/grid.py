"""An experiment as a grid: a row for each input, and in it a cell for each variant."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from workbench.core.values import Json, walk
from workbench.core.written_values import comparison_key
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe
from workbench.running.records import USABLE
from workbench.scoring.doubt import Doubt, doubts
from workbench.scoring.results import Score

_MAX_OTHERS = 5  # Other values of the same input that a value is compared with.


class GridRun(NamedTuple):
    id: str
    variant: str
    outcome: str
    finished: bool
    value: Json
    score: Score | None

    @property
    def is_wrong(self) -> bool:
        return self.score is not None and self.score.right is False


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class GridRow:
    input: Mapping[str, Any]  # Only the prompt's variables.
    whole_input: Mapping[str, Any]  # With the columns that hold its right answer.
    runs: list[GridRun] = field(default_factory=list)  # In the order of the variants.

    def cell(self, variant: str) -> list[GridRun]:
        """The variant's runs, with the one most worth opening first: a wrong one, then one with a value."""
        runs = [run for run in self.runs if run.variant == variant]
        return sorted(runs, key=lambda run: (not run.is_wrong, run.outcome not in USABLE, not run.finished))

    @property
    def is_labelled(self) -> bool:
        return any(run.score is not None for run in self.runs)

    @property
    def is_wrong(self) -> bool:
        return any(run.is_wrong for run in self.runs)

    @property
    def variants_differ(self) -> bool:
        """In their mistakes if the input is labelled, and otherwise in their values."""
        results: dict[str, set[object]] = {}
        for run in self.runs:
            if run.finished:
                results.setdefault(run.variant, set()).add(_result(run))
        return len(set(map(frozenset, results.values()))) > 1

    def others(self, run_id: str) -> list[Json]:
        """The values that the other variants, and then other repeats, gave for this input."""
        usable = [run for run in self.runs if run.outcome in USABLE and run.id != run_id]
        one_each = list({run.variant: run for run in usable}.values())
        return [run.value for run in [*one_each, *(r for r in usable if r not in one_each)][:_MAX_OTHERS]]


def grid_rows(
    runs: pd.DataFrame, inputs: Mapping[str, Mapping[str, Any]], recipes: Sequence[Recipe]
) -> list[GridRow]:
    """`runs` is a frame from `run_frame`, and `inputs` has the input rows by `input_id`, in order."""
    names = list(dict.fromkeys(name for recipe in recipes for name in variables(recipe))) or ["input"]
    rows = {
        id: GridRow(input={name: row[name] for name in names if name in row}, whole_input=row)
        for id, row in inputs.items()
    }
    for input_id, *run in zip(
        *(runs[name].to_list() for name in ("input_id", *GridRun._fields)), strict=True
    ):
        if input_id in rows:  # Otherwise the run was stored after the inputs were read.
            rows[input_id].runs.append(GridRun(*run))
    return [row for row in rows.values() if row.runs]


class Doubts:
    """The doubts about each run's value. They do not depend on labels, so they are computed only once."""

    def __init__(self, recipes: Mapping[str, Recipe]) -> None:
        """`recipes` are by variant."""
        self._recipes = recipes
        self._found: dict[str, list[Doubt]] = {}

    def of(self, row: GridRow, run: GridRun) -> list[Doubt]:
        if run.id not in self._found and run.outcome in USABLE:
            schema = self._recipes[run.variant].json_schema
            self._found[run.id] = doubts(
                run.value, source=row.input, others=row.others(run.id), schema=schema
            )
        return self._found.get(run.id, [])

    def of_row(self, row: GridRow) -> float:
        """The mean, over the variants with a value, of the sum of their fields' scores."""
        firsts = {run.variant: run for run in reversed(row.runs) if run.outcome in USABLE}.values()
        return sum(doubt.score for run in firsts for doubt in self.of(row, run)) / max(len(firsts), 1)


FILTERS: dict[str, Callable[[GridRow], bool]] = {
    "All": lambda row: True,
    "Wrong": lambda row: row.is_wrong,
    "Variants differ": lambda row: row.variants_differ,
    "Unlabelled": lambda row: not row.is_labelled,
}


def _result(run: GridRun) -> object:
    if run.outcome not in USABLE:
        return None
    if run.score is not None:
        return frozenset((each.field, each.kind, repr(each.value)) for each in run.score.mismatches)
    scalars = ((at, node) for at, node in walk(run.value) if not isinstance(node, dict | list | None))
    return frozenset((at, comparison_key(node)) for at, node in scalars)
