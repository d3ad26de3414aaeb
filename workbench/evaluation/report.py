"""What an evaluation found: the variants, compared. Every page, command and export reads it."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from workbench.core.values import Json
from workbench.evaluation.baseline import save_baseline
from workbench.evaluation.gate import Gate
from workbench.evaluation.grading import Grading
from workbench.evaluation.scoring import notes_on, scored_variants
from workbench.evaluation.stored import variants_in
from workbench.evaluation.suspects import SuspectLabel, suspect_labels
from workbench.evaluation.variant import OUTCOME_MEASURES, VariantReport
from workbench.history.filters import Filters
from workbench.history.store import History
from workbench.scoring.score import ScorerFunction
from workbench.scoring.verdicts import SCRIPTED, Comparison, compare_totals

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Report:
    """Get one from `evaluate`, or from `Report.from_history`."""

    variants: Sequence[VariantReport]
    measure: str = "right"  # What variants are compared on, and what a gate checks by default.
    notes: Sequence[str] = ()  # What the figures do not cover, and where the runs came from.
    is_partial: bool = False  # Only some of the dataset was asked for, so it replaces no larger baseline.

    @staticmethod
    def from_history(
        history: History | None = None, labels: Any = None, **filters: Unpack[Filters]
    ) -> "Report":
        """Score stored runs, with no request. The filters are those of `History.search`.

        Each state of a recipe that was run is a variant. `labels` is a dataset, as `evaluate` takes it, whose
        right answers replace the runs' own.
        """
        return stored_report(history, labels, filters)

    @property
    def is_labelled(self) -> bool:
        """Whether any run that counts has a right answer."""
        return any(variant.by_input or variant.ungraded for variant in self.variants)

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """Each other variant against the first."""
        first, *others = self.variants
        return {other.name: self.compare(other, first, among=len(others)) for other in others}

    @cached_property
    def suspect_labels(self) -> list[SuspectLabel]:
        """The rows whose label is probably wrong, the most suspect first."""
        real = [variant for variant in self.variants if variant.by_input and not variant.scripted]
        if not real:
            return []
        fullest = max(real, key=lambda variant: len(variant.by_input))
        return suspect_labels([each.results for each in real], fullest.recipe, fullest.label_pairs)

    def compare(self, variant: VariantReport, baseline: VariantReport, *, among: int = 1) -> Comparison:
        """On the report's measure. `among` is how many variants face this baseline at once."""
        if variant.scripted or baseline.scripted:
            return Comparison.not_made(SCRIPTED)
        if self.measure not in OUTCOME_MEASURES and (variant.ungraded or baseline.ungraded):
            return Comparison.not_made(
                f'"{variant.name}" and "{baseline.name}" cannot be compared until every run is graded.'
            )
        ours, theirs = variant.totals_by_input(self.measure), baseline.totals_by_input(self.measure)
        shared = {key: ours[key] for key in self.shared_inputs(variant, baseline)}
        # A variant that reads fewer cells takes more inputs for copies. The coarser grouping is safer.
        groups = min(variant.groups, baseline.groups, key=lambda own: len({own[key] for key in shared}))
        return compare_totals(shared, theirs, self.measure, (variant.name, baseline.name), among, groups)

    def shared_inputs(self, variant: VariantReport, baseline: VariantReport) -> list[str]:
        """The keys of the inputs that both have a figure for, and that had the same right answer in both."""
        ours, theirs = variant.totals_by_input(self.measure), baseline.totals_by_input(self.measure)
        keys = [key for key in theirs if key in ours]
        if self.measure in OUTCOME_MEASURES:
            return keys
        our_answers, their_answers = _answers(variant), _answers(baseline)
        return [key for key in keys if any(each in their_answers[key] for each in our_answers[key])]

    def frame(self) -> "pd.DataFrame":
        """A row for each variant, run and scored field."""
        from workbench.evaluation.frames import fields_frame

        return fields_frame(self.variants)

    def figure(self) -> "Figure":
        """A Plotly figure of how often each variant is right, as a whole and by field, with intervals."""
        from workbench.replaying.columns import from_rows
        from workbench.replaying.figures import accuracy_figure

        rows = [
            (variant.name, path, *rate)
            for variant in self.variants
            if variant.by_input
            for path, rate in {"": variant.rates["right"], **variant.field_rates}.items()
        ]
        return accuracy_figure(from_rows("accuracy", rows))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the figures and the values as JSON, for use as a later gate's `baseline`."""
        save_baseline(path, self.variants, measure=self.measure, notes=self.notes, is_partial=self.is_partial)

    def require(
        self,
        *,
        fail_under: float | str | Iterable[float | str] | None = None,
        baseline: str | os.PathLike[str] | None = None,
        measure: str | None = None,
    ) -> None:
        """Raise `AssertionError` unless every variant passes.

        `fail_under` is a percentage, a text such as "total:90" or "team=billing:90", or a list of them.
        """
        __tracebackhide__ = True  # pytest then shows the user's test, and not this method.
        gate = Gate.of(fail_under=fail_under, baseline=baseline, measure=measure or self.measure)
        if failed := [str(check) for check in gate.check(self.variants) if not check.passed]:
            raise AssertionError("\n".join(failed))

    def __repr__(self) -> str:
        from workbench.evaluation.display import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from workbench.evaluation.display import as_html
        from workbench.render.page import styled

        return styled(as_html(self))


def scored_report(
    variants: Sequence[VariantReport],
    *,
    scorers: Mapping[str, ScorerFunction] | None = None,
    grading: Grading | None = None,
    measure: str = "right",
    notes: Sequence[str] = (),
    say: Callable[[str], object] | None = None,
) -> Report:
    """Without `grading`, a rubric is scored by the stored grades alone. `notes` come before its own."""
    scored = scored_variants(variants, scorers, grading or Grading(None), say)
    return Report(variants=scored, measure=measure, notes=list(dict.fromkeys([*notes, *notes_on(scored)])))


def stored_report(
    history: History | None, labels: Any, filters: Filters, *, grading: Grading | None = None
) -> Report:
    """`Report.from_history`. With `grading`, the grades that are missing are asked for."""
    variants, notes = variants_in(history or History(), labels, filters)
    report = scored_report(variants, grading=grading, notes=notes)
    return replace(report, measure="right" if report.is_labelled else "first_try")


def _answers(variant: VariantReport) -> dict[str, list[Json]]:
    answers: dict[str, list[Json]] = defaultdict(list)
    for result in variant.results:
        if result.expected is not None and result.expected not in answers[result.case.key]:
            answers[result.case.key].append(result.expected)
    return answers
