"""One variant's results, and every figure that is made from them.

The unit is the input, as `input_key` tells it.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from math import fsum, nan
from statistics import fmean, quantiles
from typing import Any, NamedTuple

from workbench.core.words import count, percent
from workbench.evaluation.acceptance import Acceptance, acceptance
from workbench.evaluation.dataset import Case, name_some
from workbench.evaluation.results import LeftOut, Result
from workbench.evaluation.slices import EMPTY, slice_namer
from workbench.history.labels import score_value, stored_grade
from workbench.recipes.near_copies import copy_groups
from workbench.recipes.recipe import Recipe
from workbench.running.records import USABLE, Run
from workbench.scoring.losses import lost_by_field
from workbench.scoring.per_label import (
    NOT_GIVEN,
    Confusion,
    LabelFigures,
    LabelPairs,
    confusion,
    label_figures,
    label_pairs,
)
from workbench.scoring.results import Score
from workbench.scoring.score import Grader, Scorer
from workbench.scoring.totals import AS_PARSED, MEASURES, Totals, by_field, check_measure, paths_of
from workbench.scoring.verdicts import Rate, rate_of

# The measures that need no right answer, each with the outcomes that it counts.
OUTCOME_MEASURES = {
    "valid": ("valid",),
    "first_try": ("valid", "repaired"),
    "usable": USABLE,
    "retried": ("retried",),
    "fallback": ("fallback",),
    "failed": ("failed",),
}
_SLICE_FIGURES = ("inputs", "usable", *MEASURES, "macro_f1", "cost_per_run", "seconds_p50", "seconds_p95")
_MAX_EXAMPLES = 3  # Of a confused pair, in JSON.


class ConfusedPair(NamedTuple):
    path: str
    expected: str
    given: str
    inputs: float  # An input whose runs disagree is shared among their values.
    examples: Sequence[Case]


class Spending(NamedTuple):
    """What all runs took, failures included, over what they gave. None if any part is unknown."""

    requests: float | None
    tokens: float | None
    cached_tokens: float | None
    cost: float | None  # US dollars.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class VariantReport:
    """Shares run from 0 to 1, and are None if there is nothing to compute them from.

    The results have no scores until `scoring.scored_variants` has given them theirs.
    """

    name: str
    recipe: Recipe
    results: Sequence[Result] = ()  # In the order of the dataset.
    left_out: Sequence[LeftOut] = ()  # No gate passes while there is one.
    learned: Sequence[LeftOut] = ()  # Inputs that the recipe learned from, and near copies of them.
    unchecked: Sequence[str] = ()  # Constraints of the schema that were not applied. They fail any gate.
    unread: Sequence[str] = ()  # Parts of a file that could not be read. They fail any gate too.
    is_stored: bool = False  # Read from a history. Its runs were not sent for a gate, so none passes.
    scorer: Scorer = field(default_factory=Scorer)
    by: str | None = None  # The column that `slices` are made by.

    @staticmethod
    def of_runs(name: str, recipe: Recipe, runs: Iterable[tuple[Case, Run | None]]) -> "VariantReport":
        """None in place of a run means that it was not sent."""
        results, left_out = [], []
        for case, run in runs:
            if run is None:
                left_out.append(LeftOut(case, "It was not sent."))
            elif run.finished:
                results.append(Result.of_run(case, run))
            else:
                left_out.append(LeftOut.of_run(case, run))
        return VariantReport(name=name, recipe=recipe, results=results, left_out=left_out)

    @property
    def model(self) -> str | None:
        """None for saved replies, which may come from any model."""
        return self.recipe.model.name if any(result.started for result in self.results) else None

    @cached_property
    def cases(self) -> dict[str, Case]:
        """The first row of each input that has a finished run, by its key."""
        return {key: results[0].case for key, results in self._results_by_input.items()}

    @property
    def inputs(self) -> int:
        """The number of distinct inputs that have a result."""
        return len({result.case.key for result in self.results})

    @cached_property
    def groups(self) -> dict[str, int]:
        """For each input's key, a number that only its near copies share."""
        groups = copy_groups(self.recipe, [case.attached for case in self.cases.values()])
        return dict(zip(self.cases, groups, strict=True))

    @cached_property
    def ungraded(self) -> list[Result]:
        """The runs that are left out because a field with a rubric has no grade."""
        return [each.result for each in self.left_out if each.result and each.result.finished]

    @cached_property
    def by_input(self) -> dict[str, Totals]:
        """The totals of each scored input, by its key."""
        return {key: Totals.of(own, runs_per_input=len(own)) for key, own in self.scores_by_input.items()}

    @cached_property
    def biased_inputs(self) -> set[str]:
        """The keys of the inputs whose labels are from the review queue, and count in no score.

        The queue picks mostly wrong answers, so a score with them would be too low. Once every input has a
        label, none was picked, and a score without them would be too high.
        """
        if all(result.expected is not None for result in self.results):
            return set()
        return {result.case.key for result in self.results if result.case.is_from_queue}

    @property
    def queue_note(self) -> str:
        """What the scores do with labels from the review queue. Empty if there are none."""
        from_queue = [result for result in self.results if result.case.is_from_queue]
        if not from_queue:
            return ""
        labelled = count(len({result.case.key for result in from_queue}), "input")
        wrong = len({result.case.key for result in from_queue if result.is_wrong})
        found = f"{labelled} labelled in Review, {wrong:,} wrong"
        if not self.biased_inputs:
            return f"{found}. Review picks doubtful answers, but these count, as every input has a label."
        return f"{found}. Review picks doubtful answers, so these count in no score until all are labelled."

    @cached_property
    def scored_by_input(self) -> dict[str, list[Result]]:
        """Empty while a run is ungraded. Only values that differ from their labels need a grade, so the
        other runs alone would score too high.
        """
        found: dict[str, list[Result]] = {}
        for result in () if self.ungraded else self.results:
            if result.score and result.score.right is not None and result.case.key not in self.biased_inputs:
                found.setdefault(result.case.key, []).append(result)
        return {key: _evenly_labelled(own) for key, own in found.items()}

    @cached_property
    def scores_by_input(self) -> dict[str, list[Score]]:
        return {key: [each.score for each in own if each.score] for key, own in self.scored_by_input.items()}

    @cached_property
    def scores_as_parsed(self) -> dict[str, list[Score]]:
        """By input. Empty while the parsed value of an invalid reply is ungraded."""
        if any(each.invalid_score and each.invalid_score.right is None for each in self.results):
            return {}
        scored = self.scored_by_input.items()
        return {key: list(filter(None, (each.score_as_parsed for each in own))) for key, own in scored}

    @cached_property
    def _by_input_as_parsed(self) -> dict[str, Totals]:
        return {key: Totals.of_own_f1(scores) for key, scores in self.scores_as_parsed.items()}

    @cached_property
    def totals(self) -> Totals:
        return Totals.sum(self.by_input.values())

    @property
    def usable(self) -> float | None:
        """How often the model gave a value that fits the schema and the checks."""
        return self.measure("usable")

    @property
    def right(self) -> float | None:
        """How often every expected field was right."""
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

    @property
    def f1_as_parsed(self) -> float | None:
        """The mean of the inputs' own F1, where an invalid reply is scored as it was parsed."""
        return self.measure(AS_PARSED)

    def measure(self, name: str, keys: Iterable[str] | None = None) -> float | None:
        """A score, or the rate of an outcome. `keys` narrows it to those inputs."""
        by_input = self.totals_by_input(name)
        totals = Totals.sum(by_input.values() if keys is None else (by_input[key] for key in keys))
        if not totals.runs:
            return None
        return totals.right if name in OUTCOME_MEASURES else totals.measure(name)

    def totals_by_input(self, measure: str) -> dict[str, Totals]:
        if measure not in OUTCOME_MEASURES:
            return self._by_input_as_parsed if check_measure(measure) == AS_PARSED else self.by_input
        counted = OUTCOME_MEASURES[measure]
        return {
            key: Totals.of_hits(len([each for each in results if each.outcome in counted]), len(results))
            for key, results in self._results_by_input.items()
        }

    @cached_property
    def rates(self) -> dict[str, Rate]:
        """`right` and the rate of each outcome, with their intervals."""
        by_measure = {name: self.totals_by_input(name) for name in ("right", *OUTCOME_MEASURES)}
        return {name: self._rate(by_input) for name, by_input in by_measure.items() if by_input}

    @cached_property
    def fields(self) -> dict[str, Totals]:
        """By path, such as `$.lines[*].price`. Each has `right`, `precision`, `recall` and `f1`."""
        return by_field(self.scores_by_input.values())

    @cached_property
    def fields_as_parsed(self) -> dict[str, Totals]:
        """As `fields`, where an invalid reply is scored as it was parsed."""
        has_parsed = any(each.invalid_score for each in self.results)
        return by_field(self.scores_as_parsed.values()) if has_parsed else self.fields

    @cached_property
    def field_rates(self) -> dict[str, Rate]:
        """How often each field is right, with its interval."""
        by_input: dict[str, dict[str, Totals]] = defaultdict(dict)
        for key, scores in self.scores_by_input.items():
            runs = Counter(path for score in scores for path in paths_of(score))
            wrong = Counter(path for score in scores for path in {each.field for each in score.mismatches})
            for path, number in runs.items():
                by_input[path][key] = Totals.of_hits(number - wrong[path], number, runs_per_input=len(scores))
        return {path: self._rate(by_input[path]) for path in self.fields}

    @cached_property
    def wrong(self) -> list[Result]:
        return [result for result in self.results if result.is_wrong]

    @cached_property
    def losses(self) -> dict[str, float]:
        """What each cause costs of F1. The shares add up to 1 - `f1`."""
        return {cause: fsum(paths.values()) for cause, paths in self.losses_by_field.items()}

    @cached_property
    def losses_by_field(self) -> dict[str, dict[str, float]]:
        return lost_by_field(
            [(each.score, each.outcome in USABLE) for each in own if each.score]
            for own in self.scored_by_input.values()
        )

    @cached_property
    def label_pairs(self) -> dict[str, LabelPairs]:
        by_path = label_pairs(self.scores_by_input, self.recipe.json_schema)
        return {path: by_path[path] for path in self.fields if path in by_path}

    @cached_property
    def confusion(self) -> dict[str, Confusion]:
        """For each field with labels: for each expected one, on how many inputs each was given."""
        return {path: confusion(pairs) for path, pairs in self.label_pairs.items()}

    @cached_property
    def labels(self) -> dict[str, dict[str, LabelFigures]]:
        """By path, then by label. Each has `precision`, `recall`, `f1` and `support`."""
        return {path: label_figures(table) for path, table in self.confusion.items()}

    @property
    def macro_f1(self) -> float | None:
        """The mean F1 of the labels, however rare they are. With several such fields, the mean of theirs."""
        means = [fmean(each.f1 for each in own.values()) for own in self.labels.values() if own]
        return fmean(means) if means else None

    @cached_property
    def confused_pairs(self) -> list[ConfusedPair]:
        """The labels that were taken for others, the most frequent first."""
        found = [
            ConfusedPair(path, *pair, fsum(inputs.values()), [self.cases[key] for key in sorted(inputs)])
            for path, pairs in self.label_pairs.items()
            for pair, inputs in sorted(pairs.items())
            if pair[0] != pair[1] and NOT_GIVEN not in pair
        ]
        return sorted(found, key=lambda each: -each.inputs)

    @cached_property
    def slices(self) -> "dict[str, VariantReport]":
        """For each value of the column `by`, the same figures on its rows alone."""
        if self.by is None:
            return {}
        results, left_out = defaultdict(list), defaultdict(list)
        cases = [result.case for result in self.results] + [each.case for each in self.left_out]
        name_of = slice_namer(cases, self.by)
        for result in self.results:
            results[name_of(result.case)].append(result)
        for each in self.left_out:
            left_out[name_of(each.case)].append(each)
        return {
            name: replace(self, results=results[name], left_out=left_out[name], learned=(), by=None)
            for name in sorted({*results, *left_out}, key=lambda name: (name == EMPTY, name))
        }

    @cached_property
    def per_run(self) -> Spending:
        return self._spending(self._results_by_input, len(self._results_by_input))

    @cached_property
    def per_usable(self) -> Spending:
        """For each valid value."""
        inputs = self._results_by_input
        return self._spending(inputs, (self.usable or 0) * len(inputs))

    @cached_property
    def per_right(self) -> Spending:
        return self._spending(self.by_input, self.totals.right_inputs)

    @cached_property
    def acceptance(self) -> Acceptance:
        return acceptance(self.recipe, self.results)

    @property
    def accepted(self) -> float | None:
        """The share that a calibrated recipe lets through with no review."""
        return self.acceptance.share

    @property
    def accepted_error(self) -> float | None:
        return self.acceptance.error

    @property
    def cost_per_run(self) -> float | None:
        return self.per_run.cost

    @property
    def cost_per_right(self) -> float | None:
        return self.per_right.cost

    @property
    def tokens_per_right(self) -> float | None:
        return self.per_right.tokens

    @property
    def seconds_p50(self) -> float | None:
        return self._seconds(50)

    @property
    def seconds_p95(self) -> float | None:
        return self._seconds(95)

    @property
    def reused(self) -> int:
        return len([result for result in self.results if result.reused])

    @property
    def oldest_reused(self) -> datetime | None:
        """When the oldest of the reused runs was sent."""
        return min((each.started for each in self.results if each.reused and each.started), default=None)

    @cached_property
    def scripted(self) -> bool:
        return any(result.scripted for result in self.results)

    @property
    def why_no_verdict(self) -> str | None:
        """What keeps it from passing any gate, and from becoming a baseline."""
        if self.is_stored or self.reused:
            return (
                "the runs come from the history, and the model may have changed since. Send them again with "
                "`evaluate(..., fresh=True)` or --fresh."
            )
        if self.left_out:
            cases = [each.case for each in self.left_out]
            return f"an input is left out: {name_some(cases)}. {self.left_out[0].reason}"
        if self.unread:
            return f"part of a file is unread. {self.unread[0]}"
        if not self.totals.runs and self.learned:
            return "the recipe learned from all of these inputs. Evaluate it on others."
        return None if self.totals.runs else "nothing was scored."

    def scored(self, result: Result, *, grader: Grader = stored_grade) -> Result:
        """The result with its scores. It may be another's, such as a baseline's."""
        scorer = self.scorer.for_schema(result.case.schema)
        score = score_value(scorer, result.outcome, result.value, result.expected, grader=grader)
        invalid_score = result.invalid and result.invalid.score(scorer, result.expected, grader)
        return result._replace(score=score, invalid_score=invalid_score)

    def to_dict(self) -> dict[str, Any]:
        """The figures as JSON data: a line of `workbench evaluate --json`."""
        oldest = self.oldest_reused
        return {
            "variant": self.name,
            "inputs": self.inputs,
            **{name: self.measure(name) for name in ("usable", "right", "precision", "recall", "f1")},
            "fields": {
                path: {name: totals.measure(name) for name in MEASURES if name != AS_PARSED}
                | {"runs": totals.runs}
                for path, totals in self.fields.items()
            },
            AS_PARSED: self.f1_as_parsed,
            "losses": self.losses,
            "model": self.model,
            "outcomes": {name: self.measure(name) for name in OUTCOME_MEASURES},
            "runs": len(self.results),
            "scored": self.totals.runs,
            "wrong": len(self.wrong),
            "left_out": len(self.left_out),
            "learned": len({each.case.key for each in self.learned}),
            "reused": self.reused,
            "oldest_reused": oldest.isoformat(timespec="seconds") if oldest else None,
            "scripted": self.scripted,
            "accepted": self.accepted,
            "accepted_error": self.accepted_error,
            "cost_per_run": self.cost_per_run,
            "cost_per_right": self.cost_per_right,
            "tokens_per_right": self.tokens_per_right,
            "cached_tokens_per_run": self.per_run.cached_tokens,
            "seconds_p50": self.seconds_p50,
            "seconds_p95": self.seconds_p95,
            "confusion": self.confusion,
            "macro_f1": self.macro_f1,
            "labels": {
                path: {label: figures._asdict() for label, figures in own.items()}
                for path, own in self.labels.items()
            },
            "confused_pairs": [
                each._asdict() | {"examples": [case.name for case in each.examples[:_MAX_EXAMPLES]]}
                for each in self.confused_pairs
            ],
            "slices": {
                name: {figure: getattr(own, figure) for figure in _SLICE_FIGURES}
                for name, own in self.slices.items()
            },
        }

    @cached_property
    def _results_by_input(self) -> dict[str, list[Result]]:
        """How a run ended and what it took are known without a grade, so ungraded runs count here."""
        found: dict[str, list[Result]] = {}
        for result in (*self.results, *self.ungraded):
            found.setdefault(result.case.key, []).append(result)
        return found

    def _rate(self, by_input: dict[str, Totals]) -> Rate:
        rate = rate_of(by_input, self.groups)
        return rate._replace(low=nan, high=nan) if self.scripted else rate

    def _spending(self, keys: Iterable[str], divisor: float) -> Spending:
        inputs = [self._results_by_input[key] for key in keys]

        def amount(amount_of: Callable[[Result], Any]) -> float | None:
            amounts = [list(map(amount_of, results)) for results in inputs]
            if self.scripted or not divisor or any(None in own for own in amounts):
                return None
            return fsum(fsum(own) / len(own) for own in amounts) / divisor

        return Spending(
            requests=amount(lambda each: each.requests),
            tokens=amount(lambda each: each.tokens),
            cached_tokens=amount(lambda each: each.cached_tokens),
            cost=amount(lambda each: each.cost),
        )

    def _seconds(self, percentile: int) -> float | None:
        """Of the runs whose time is known. A failure kept its user waiting too, so it counts."""
        seconds = [each.seconds for each in (*self.results, *self.ungraded) if each.seconds is not None]
        if self.scripted or not seconds:
            return None
        return (
            quantiles(seconds, n=100, method="inclusive")[percentile - 1] if len(seconds) > 1 else seconds[0]
        )

    def __repr__(self) -> str:
        figures = f"{percent(self.right)} right, F1 {self.f1:.3f}" if self.totals.runs else "nothing scored"
        return f"<Variant {self.name!r}: {figures}, {self.inputs:,} inputs>"


def _evenly_labelled(results: list[Result]) -> list[Result]:
    """Where an input's rows disagree on its label, each label counts alike, however often it is copied."""
    if all(each.expected == results[0].expected for each in results[1:]):
        return results
    by_label: dict[str, list[Result]] = {}
    for result in results:
        by_label.setdefault(json.dumps(result.expected, sort_keys=True, default=str), []).append(result)
    fewest = min(map(len, by_label.values()))
    return [result for own in by_label.values() for result in own[:fewest]]
