"""What an evaluation found: a result for each run, figures for each variant, and their comparison."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from workbench.core.values import Json
from workbench.evaluation.dataset import Case
from workbench.evaluation.scores import score_value
from workbench.recipes.recipe import Recipe
from workbench.running.records import USABLE
from workbench.schema.index import Outline
from workbench.scoring.results import Score
from workbench.scoring.score import Scorer
from workbench.scoring.totals import MEASURES, Totals, by_field, confusion
from workbench.scoring.verdicts import SCRIPTED, Comparison, compare_totals

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

_FRAME_COLUMNS = "variant row id input repeat outcome field path kind right value expected reason run"


class Result(NamedTuple):
    """One run or saved reply, for one input."""

    case: Case
    outcome: str
    value: Json
    score: Score | None = None  # None if the input has no right answer.
    repeat: int = 0
    run_id: str | None = None  # In the history.
    reused: bool = False  # Taken from the history, and not sent again.
    scripted: bool = False
    tokens: int | None = None
    cost: float | None = None  # US dollars.

    @property
    def input(self) -> Any:
        return self.case.input

    @property
    def expected(self) -> Json:
        return self.case.expected

    @property
    def diff(self) -> str:
        """A line for each field that is not right."""
        if self.outcome not in USABLE:
            return f"no valid value from the model ({self.outcome})"
        return self.score.diff if self.score else ""

    def __repr__(self) -> str:
        return f"<Result for {self.case.name}: {self.diff.replace(chr(10), '; ') or self.outcome}>"


class LeftOut(NamedTuple):
    """An input, or one repeat of it, that is not in the figures. No gate passes while there is one."""

    case: Case
    reason: str


@dataclass(slots=True)
class Collected:
    """A variant's results as they are sent or read, before they are scored."""

    name: str
    recipe: Recipe
    results: list[Result] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    unchecked: set[str] = field(default_factory=set)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class VariantReport:
    """Shares run from 0 to 1, and are None if there is nothing to compute them from."""

    name: str
    recipe: Recipe
    results: Sequence[Result]  # In the order of the dataset.
    left_out: Sequence[LeftOut]
    scorer: Scorer
    unchecked: Sequence[str] = ()  # Constraints of the schema that were not applied. They fail any gate.

    @cached_property
    def totals(self) -> Totals:
        return Totals.of(self._scores)

    @property
    def inputs(self) -> int:
        """The number of inputs that have a result."""
        return len({result.case.number for result in self.results})

    @property
    def usable(self) -> float | None:
        """The share of runs in which the model gave a value that fits the schema and the checks."""
        return (
            sum(each.outcome in USABLE for each in self.results) / len(self.results) if self.results else None
        )

    @property
    def right(self) -> float | None:
        """The share of scored runs with every expected field right."""
        return self.measure("right")

    @property
    def precision(self) -> float | None:
        """Matching fields, as a share of the fields that the model gave."""
        return self.measure("precision")

    @property
    def recall(self) -> float | None:
        """Matching fields, as a share of the fields that the right answers give."""
        return self.measure("recall")

    @property
    def f1(self) -> float | None:
        return self.measure("f1")

    def measure(self, name: str) -> float | None:
        share = self.totals.measure(name)
        return share if self.totals.runs else None

    @cached_property
    def fields(self) -> dict[str, Totals]:
        """By path, such as `$.lines[*].price`. Each has `right`, `precision`, `recall` and `f1`."""
        return by_field(self._scores)

    @cached_property
    def wrong(self) -> list[Result]:
        return [result for result in self.results if result.score and result.score.right is False]

    @cached_property
    def confusion(self) -> dict[str, dict[str, dict[str, int]]]:
        """For each enum or boolean field: for each expected value, how often each value was given."""
        outline = Outline(self.recipe.json_schema or {})
        locations = {each.field: each.location for score in self._scores for each in score.fields}
        return {
            path: confusion(self._scores, path)
            for path in self.fields
            if any(
                form.members or form.types - {"null"} == {"boolean"} for form in outline.at(locations[path])
            )
        }

    @property
    def cost_per_right(self) -> float | None:
        """US dollars spent for each right value. None if a price is unknown, or no value is right."""
        return self._per_right(lambda result: result.cost)

    @property
    def tokens_per_right(self) -> float | None:
        return self._per_right(lambda result: result.tokens)

    @property
    def reused(self) -> int:
        return sum(result.reused for result in self.results)

    @property
    def scripted(self) -> bool:
        return any(result.scripted for result in self.results)

    @cached_property
    def by_input(self) -> dict[str, Totals]:
        """The totals of each scored input by its key, so that repeats count as one input in a comparison."""
        scores: dict[str, list[Score]] = defaultdict(list)
        for result in self.results:
            if result.score and result.score.right is not None:
                scores[result.case.key].append(result.score)
        return {key: Totals.of(own) for key, own in scores.items()}

    def rescore(self, outcome: str, value: Json, case: Case) -> Score:
        """Score another value, such as a baseline's, in the same way as this variant's own."""
        return score_value(self.scorer, outcome, value, case.expected)

    def to_dict(self) -> dict[str, Any]:
        """The figures as JSON data: a line of `workbench evaluate --json`."""
        fields = {
            path: {name: totals.measure(name) for name in MEASURES} | {"runs": totals.runs}
            for path, totals in self.fields.items()
        }
        return {
            "variant": self.name,
            **{
                name: getattr(self, name)
                for name in ("inputs", "usable", "right", "precision", "recall", "f1")
            },
            "fields": fields,
            "runs": len(self.results),
            "scored": self.totals.runs,
            "wrong": len(self.wrong),
            "left_out": len(self.left_out),
            **{
                name: getattr(self, name)
                for name in ("reused", "scripted", "cost_per_right", "tokens_per_right")
            },
            "confusion": self.confusion,
        }

    @cached_property
    def _scores(self) -> list[Score]:
        return [result.score for result in self.results if result.score]

    def _per_right(self, amount_of: Callable[[Result], float | None]) -> float | None:
        amounts = [amount_of(each) for each in self.results if each.score and each.score.right is not None]
        if None in amounts or self.scripted or not self.totals.right_runs:
            return None
        return sum(filter(None, amounts)) / self.totals.right_runs

    def __repr__(self) -> str:
        figures = f"{self.right:.1%} right, F1 {self.f1:.3f}" if self.totals.runs else "nothing scored"
        return f"<Variant {self.name!r}: {figures}, {self.inputs:,} inputs>"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Report:
    variants: Sequence[VariantReport]
    measure: str = "right"  # What variants are compared on, and what a gate checks by default.
    notes: Sequence[str] = ()  # What the figures do not cover, and where the runs came from.
    unread: Sequence[str] = ()  # Parts of a file that could not be read. No gate passes while there is one.

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """Each other variant against the first, on the inputs that both have a score for."""
        first, *others = self.variants
        return {
            other.name: Comparison.not_made(SCRIPTED)
            if other.scripted or first.scripted
            else compare_totals(
                other.by_input, first.by_input, self.measure, (other.name, first.name), len(others)
            )
            for other in others
        }

    def frame(self) -> "pd.DataFrame":
        """A row for each variant, run and scored field."""
        import pandas as pd

        rows = [
            (
                *(variant.name, result.case.number, result.case.id, result.input.get("input"), result.repeat),
                *(result.outcome, each.field, each.path, each.kind, each.kind == "right"),
                *(each.value, each.expected, each.reason, result.run_id),
            )
            for variant in self.variants
            for result in variant.results
            for each in (result.score.fields if result.score else ())
        ]
        # As objects, so that values keep their types: pandas would turn 3 beside None into 3.0.
        frame = pd.DataFrame(rows, columns=_FRAME_COLUMNS.split(), dtype=object)
        return frame.astype({"row": "int64", "repeat": "int64", "right": "bool"})

    def figure(self) -> "Figure":
        """A Plotly figure of how often each variant is right, as a whole and by field, with intervals."""
        import pandas as pd

        from workbench.evaluation.compare import field_accuracy, rates
        from workbench.replaying.figures import accuracy_figure

        rows = [
            (variant.name, result.case.key, result.scripted, result.score)
            for variant in self.variants
            for result in variant.results
        ]
        runs = pd.DataFrame(rows, columns=["variant", "input_id", "scripted", "score"], dtype=object)
        runs["finished"] = True  # Runs that did not finish are in `left_out`.
        return accuracy_figure(rates(runs, ["right"]), field_accuracy(runs))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the figures and the values as JSON, for use as a later gate's `baseline`."""
        from workbench.evaluation.baseline import save_report

        save_report(self, path)

    def require(
        self,
        *,
        fail_under: float | None = None,
        baseline: str | os.PathLike[str] | None = None,
        measure: str | None = None,
    ) -> None:
        """Raise `AssertionError` unless every variant passes. `fail_under` is in percent."""
        __tracebackhide__ = True  # pytest then shows the user's test, and not this method.
        from workbench.evaluation.report_gate import Gate

        checks = Gate.of(fail_under=fail_under, baseline=baseline, measure=measure or self.measure).check(
            self
        )
        if failed := [str(check) for check in checks if not check.passed]:
            raise AssertionError("\n".join(failed))

    def __repr__(self) -> str:
        from workbench.evaluation.display import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from workbench.evaluation.display import as_html

        return as_html(self)
