"""Add up scores: the share that is right, precision, recall and F1, overall and by field.

Each input weighs the same, however many runs it has: a run of an input with four runs counts a quarter.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import fsum
from typing import TypeAlias

from workbench.core.config_model import did_you_mean
from workbench.errors import InputError
from workbench.scoring.results import Score

AS_PARSED = "f1_as_parsed"  # The mean of the inputs' own F1, with invalid replies scored as they were parsed.
MEASURES = ("right", "f1", "precision", "recall", AS_PARSED)

ScoresByInput: TypeAlias = Iterable[Sequence[Score]]  # For each input, the scores of its runs.


@dataclass(frozen=True, slots=True, kw_only=True)
class Totals:
    """Sums over inputs. Each measure is a share from 0 to 1."""

    # These two are plain counts, for messages. All the others are weighted, and give the measures.
    runs: int = 0
    right_runs: int = 0
    inputs: float = 0
    right_inputs: float = 0
    matched: float = 0  # Fields that were given, and are right.
    given: float = 0
    wanted: float = 0  # Fields that the right answers fill.

    @staticmethod
    def of(scores: Iterable[Score], *, runs_per_input: int = 1) -> "Totals":
        """Scores with no verdict are not counted."""
        runs = right_runs = matched = given = wanted = 0
        for score in scores:
            if score.right is not None:
                runs += 1
                right_runs += 1 if score.right else 0
                matched += score.matched
                given += score.given
                wanted += score.wanted
        return _weighted(runs, right_runs, matched, given, wanted, runs_per_input)

    @staticmethod
    def of_own_f1(scores: Iterable[Score]) -> "Totals":
        """For one input. It counts as one field, so that in a sum `f1` is the mean of the inputs' own."""
        judged = [Totals.of([score]) for score in scores if score.right is not None]
        if not judged:
            return Totals()
        right_runs = sum(each.right_runs for each in judged)
        return Totals(
            runs=len(judged),
            right_runs=right_runs,
            inputs=1,
            right_inputs=right_runs / len(judged),
            matched=fsum(each.f1 for each in judged) / len(judged),
            given=1,
            wanted=1,
        )

    @staticmethod
    def of_hits(hits: int, runs: int, *, runs_per_input: int | None = None) -> "Totals":
        """For one input, of whose `runs` a measure counts `hits`. That share is then `right`."""
        return _weighted(runs, hits, 0, 0, 0, runs_per_input or runs)

    @staticmethod
    def sum(parts: Iterable["Totals"]) -> "Totals":
        """`fsum` rounds only once, so the order of the parts cannot change a figure."""
        listed = list(parts)
        if len(listed) == 1:
            return listed[0]
        return Totals(
            runs=sum(part.runs for part in listed),
            right_runs=sum(part.right_runs for part in listed),
            inputs=fsum(part.inputs for part in listed),
            right_inputs=fsum(part.right_inputs for part in listed),
            matched=fsum(part.matched for part in listed),
            given=fsum(part.given for part in listed),
            wanted=fsum(part.wanted for part in listed),
        )

    def __add__(self, other: "Totals") -> "Totals":
        return Totals.sum([self, other])

    @property
    def right(self) -> float:
        return self.right_inputs / self.inputs if self.inputs else 0.0

    @property
    def precision(self) -> float:
        return self._share(self.matched, self.given)

    @property
    def recall(self) -> float:
        return self._share(self.matched, self.wanted)

    @property
    def f1(self) -> float:
        return self._share(2 * self.matched, self.given + self.wanted)

    def measure(self, name: str) -> float:
        """`f1_as_parsed` is the `f1` of totals that were made for it, by `of_own_f1`."""
        return self.f1 if name == AS_PARSED else float(getattr(self, check_measure(name)))

    def _share(self, part: float, whole: float) -> float:
        """With nothing to divide by, the share is 1 if every run is right, and 0 otherwise."""
        if whole:
            return part / whole
        return 1.0 if 0 < self.runs == self.right_runs else 0.0


def check_measure(name: str) -> str:
    if name not in MEASURES:
        raise InputError(
            f"There is no measure {name!r}.{did_you_mean(name, MEASURES)} Choose from {', '.join(MEASURES)}."
        )
    return name


def by_field(inputs: ScoresByInput) -> dict[str, Totals]:
    """The totals of each field. A run has a list's field right if it is right in every item."""
    parts: dict[str, list[Totals]] = defaultdict(list)
    for runs_per_input, scores in _by_weight(inputs).items():
        for field, totals in _field_totals(scores, runs_per_input).items():
            parts[field].append(totals)
    fields = {field: Totals.sum(own) for field, own in parts.items()}
    # A list or an object is no field, unless it was wrong as a whole: empty, or in another order.
    containers = {field[:at] for field in fields for at, char in enumerate(field) if char in ".["}
    return {field: each for field, each in fields.items() if field not in containers or each.right < 1}


def paths_of(score: Score) -> list[str]:
    """The fields that were scored, each once. A list counts too, since its order can be wrong."""
    fields = dict.fromkeys([each.field for each in score.fields])
    return list(dict.fromkeys([path for field in fields for path in _with_lists_around(field)]))


def _by_weight(inputs: ScoresByInput) -> dict[int, list[Score]]:
    """The scores that have a verdict, by how many of them their input has. Counts can then stay whole."""
    found: dict[int, list[Score]] = defaultdict(list)
    for scores in inputs:
        if judged := [score for score in scores if score.right is not None]:
            found[len(judged)] += judged
    return dict(sorted(found.items()))


def _field_totals(scores: Iterable[Score], runs_per_input: int) -> dict[str, Totals]:
    runs, wrong_runs, matched, given, wanted = (Counter[str]() for _ in range(5))
    for score in scores:
        runs.update(paths_of(score))
        matched.update(
            [each.field for each in score.fields if each.kind == "right" and each.value is not None]
        )
        if not score.right:
            mismatches = score.mismatches
            wrong_runs.update({each.field for each in mismatches})
            given.update([each.field for each in mismatches if each.value is not None])
            wanted.update([each.field for each in mismatches if each.expected is not None])
    return {
        field: _weighted(
            runs[field],
            runs[field] - wrong_runs[field],
            matched[field],
            matched[field] + given[field],
            matched[field] + wanted[field],
            runs_per_input,
        )
        for field in runs
    }


@lru_cache(maxsize=4096)
def _with_lists_around(field: str) -> tuple[str, ...]:
    return (*(field[: match.start()] for match in re.finditer(r"\[\*\]", field)), field)


@lru_cache(maxsize=4096)  # Most inputs have the same few counts, and a frozen dataclass is slow to make.
def _weighted(runs: int, right: int, matched: int, given: int, wanted: int, runs_per_input: int) -> Totals:
    return Totals(
        runs=runs,
        right_runs=right,
        inputs=runs / runs_per_input,
        right_inputs=right / runs_per_input,
        matched=matched / runs_per_input,
        given=given / runs_per_input,
        wanted=wanted / runs_per_input,
    )
