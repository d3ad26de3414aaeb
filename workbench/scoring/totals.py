"""Add up scores: the share of right runs, precision, recall and F1, overall and by field."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from operator import add

from workbench.core.config_model import did_you_mean
from workbench.core.values import Json, dump
from workbench.errors import InputError
from workbench.scoring.results import Score

MEASURES = ("right", "f1", "precision", "recall")
NOT_GIVEN = "(not given)"


@dataclass(frozen=True, slots=True, kw_only=True)
class Totals:
    """Counts summed over runs. Each measure is a share from 0 to 1."""

    runs: int = 0
    right_runs: int = 0
    matched: int = 0  # Fields that were given, and are right.
    given: int = 0
    wanted: int = 0  # Fields that the right answers fill.

    @staticmethod
    def of(scores: Iterable[Score]) -> "Totals":
        """Scores with no verdict are not counted."""
        runs = right_runs = matched = given = wanted = 0
        for each in scores:
            if each.right is not None:
                runs, right_runs = runs + 1, right_runs + each.right
                matched, given, wanted = matched + each.matched, given + each.given, wanted + each.wanted
        return Totals(runs=runs, right_runs=right_runs, matched=matched, given=given, wanted=wanted)

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(**dict(zip(self.__slots__, map(add, astuple(self), astuple(other)), strict=True)))

    @property
    def right(self) -> float:
        return self.right_runs / self.runs if self.runs else 0.0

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
        return float(getattr(self, check_measure(name)))

    def _share(self, part: int, whole: int) -> float:
        """With nothing to divide by, the share is 1 if every run is right, and 0 otherwise."""
        return part / whole if whole else float(0 < self.runs == self.right_runs)


def check_measure(name: str) -> str:
    if name not in MEASURES:
        raise InputError(
            f"There is no measure {name!r}.{did_you_mean(name, MEASURES)} Choose from {', '.join(MEASURES)}."
        )
    return name


def by_field(scores: Iterable[Score]) -> dict[str, Totals]:
    """The totals of each field. A run has a list's field right if it is right in every item."""
    runs, wrong_runs, matched, given, wanted = (Counter[str]() for _ in range(5))
    for score in scores:
        if score.right is not None:
            mismatches = [each for each in score.fields if each.kind != "right"]
            runs.update({each.field: 1 for each in score.fields}.keys())
            matched.update(
                [each.field for each in score.fields if each.kind == "right" and each.value is not None]
            )
            if mismatches:
                wrong_runs.update({each.field for each in mismatches})
                given.update([each.field for each in mismatches if each.value is not None])
                wanted.update([each.field for each in mismatches if each.expected is not None])
    # A list or an object is scored under its own path only in the runs where it is empty. That is no field.
    containers = {field[:at] for field in runs for at, char in enumerate(field) if char in ".["}
    return {
        field: Totals(
            runs=runs[field],
            right_runs=runs[field] - wrong_runs[field],
            matched=matched[field],
            given=matched[field] + given[field],
            wanted=matched[field] + wanted[field],
        )
        for field in runs
        if field not in containers or wrong_runs[field]
    }


def confusion(scores: Iterable[Score], field: str) -> dict[str, dict[str, int]]:
    """For each expected value of the field, how often each value was given."""
    table: dict[str, Counter[str]] = defaultdict(Counter)
    for score in scores:
        for each in score.fields if score.right is not None else ():
            if each.field == field:
                # A right value is counted under the label's spelling, so that it is on the diagonal.
                table[_shown(each.expected)][
                    _shown(each.expected if each.kind == "right" else each.value)
                ] += 1
    return {expected: dict(given.most_common()) for expected, given in sorted(table.items())}


def _shown(value: Json) -> str:
    return NOT_GIVEN if value is None else value if isinstance(value, str) else dump(value)
