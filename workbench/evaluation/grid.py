"""A report as a grid: a row for each input, and in it a cell for each variant."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from workbench.core.values import Json, walk
from workbench.core.written_values import comparison_key
from workbench.evaluation.dataset import Case
from workbench.evaluation.report import Report
from workbench.evaluation.results import Result
from workbench.evaluation.suspects import SuspectLabel
from workbench.recipes.input_key import InputReader
from workbench.reviewing.doubt import Doubt, doubts
from workbench.running.records import USABLE

SUSPECT = "Labels to check"
_MAX_OTHERS = 5  # Other values of the same input that a value is compared with.


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class GridRow:
    case: Case  # The first row of this input.
    input: Mapping[str, Any]  # Only the cells that the prompts read.
    cells: dict[str, list[Result]] = field(default_factory=dict)  # Each variant's runs, by its name.
    learned_by: set[str] = field(default_factory=set)  # The variants for which it counts in no figure.
    suspect: SuspectLabel | None = None

    @property
    def runs(self) -> list[tuple[str, Result]]:
        """Each run with its variant's name, in the order of the variants."""
        return [(variant, run) for variant, runs in self.cells.items() for run in runs]

    def cell(self, variant: str) -> list[Result]:
        """The variant's runs, with the one most worth opening first: a wrong one, then one with a value."""
        runs = self.cells.get(variant, [])
        return sorted(runs, key=lambda run: (not run.is_wrong, run.outcome not in USABLE, not run.finished))

    @property
    def answer(self) -> Json:
        return next((run.expected for _, run in self.runs if run.expected is not None), None)

    @property
    def is_wrong(self) -> bool:
        return any(run.is_wrong for _, run in self.runs)

    @property
    def variants_differ(self) -> bool:
        """In their mistakes if the input is labelled, and otherwise in their values."""
        results = {
            frozenset(_what_it_gave(run) for run in runs if run.finished)
            for variant, runs in self.cells.items()
            if variant not in self.learned_by
        }
        return len(results - {frozenset()}) > 1

    def others(self, run_id: str | None) -> list[Json]:
        """The values that the other variants, and then other repeats, gave for this input."""
        one_each, repeats = [], []
        for runs in self.cells.values():
            values = [run.value for run in runs if run.outcome in USABLE and run.run_id != run_id]
            one_each += values[:1]
            repeats += values[1:]
        return [*one_each, *repeats][:_MAX_OTHERS]


def grid_rows(report: Report) -> list[GridRow]:
    """In the order of the dataset, with the runs that the figures leave out."""
    reader = InputReader(variant.recipe for variant in report.variants)
    suspects = {each.case.key: each for each in reversed(report.suspect_labels)}
    rows: dict[str, GridRow] = {}
    for variant in report.variants:
        uncounted = [each.result for each in (*variant.left_out, *variant.learned) if each.result]
        for result in (*variant.results, *uncounted):
            case = result.case
            if case.key not in rows:
                rows[case.key] = GridRow(
                    case=case, input=reader.cells(case.input), suspect=suspects.get(case.key)
                )
            rows[case.key].cells.setdefault(variant.name, []).append(result)
        for key in rows.keys() & {each.case.key for each in variant.learned}:
            rows[key].learned_by.add(variant.name)
    return sorted(rows.values(), key=lambda row: row.case.number)


class Doubts:
    """The doubts about each run's value. They do not depend on labels, so they are computed only once."""

    def __init__(self, report: Report) -> None:
        self._schemas = {variant.name: variant.recipe.json_schema for variant in report.variants}
        self._found: dict[str | None, list[Doubt]] = {}

    def of(self, row: GridRow, variant: str, run: Result) -> list[Doubt]:
        if run.run_id not in self._found and run.outcome in USABLE:
            self._found[run.run_id] = doubts(
                run.value, source=row.input, others=row.others(run.run_id), schema=self._schemas[variant]
            )
        return self._found.get(run.run_id, [])

    def of_row(self, row: GridRow) -> float:
        """The mean, over the variants with a value, of the sum of their fields' scores."""
        firsts = {variant: run for variant, run in reversed(row.runs) if run.outcome in USABLE}
        total = sum(doubt.score for variant, run in firsts.items() for doubt in self.of(row, variant, run))
        return total / max(len(firsts), 1)


FILTERS: dict[str, Callable[[GridRow], bool]] = {
    "All": lambda row: True,
    "Wrong": lambda row: row.is_wrong,
    "Variants differ": lambda row: row.variants_differ,
    SUSPECT: lambda row: row.suspect is not None,
    "Unlabelled": lambda row: row.answer is None,
}


def _what_it_gave(run: Result) -> object:
    if run.outcome not in USABLE:
        return None
    if run.score is not None:
        return frozenset((each.field, each.kind, repr(each.value)) for each in run.score.mismatches)
    scalars = ((at, node) for at, node in walk(run.value) if not isinstance(node, dict | list | None))
    return frozenset((at, comparison_key(node)) for at, node in scalars)
