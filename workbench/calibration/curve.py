"""What each threshold accepts of the held-out answers, and the highest one for which a promise holds.

The choice is Learn then Test (Angelopoulos et al., 2021) with fixed-sequence testing: thresholds are tested
in rising order, and the first failure ends the search, so trying many costs no confidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from workbench.calibration.bound import RISK, Numbers, fewest_inputs, lower_bound, p_value
from workbench.calibration.fitting import Flags, RiskFit

_POINTS = 25
# The lowest risks are too hopeful, since no signal shows a wrong label. To choose where testing starts,
# this share of each is replaced by the allowed error.
_DISTRUST = 0.35
_MOST_GROWTH = 30  # More labels than this many times the present ones are no advice.
_TO_LEARN_SIGNALS = 300  # With far fewer inputs, even a good signal seldom stands clear of chance.


class Counts(NamedTuple):
    """For each input that counts towards the bound."""

    accepted: Numbers
    wrong: Numbers
    expected: Numbers  # The errors that the risks predict, which no input's own label enters.


@dataclass(frozen=True, kw_only=True)
class Point:
    threshold: float
    share: float  # That is accepted.
    escalated: float  # The share of inputs that go to the second model.
    most_fields: int
    # All fields, then those that are not null. Nulls are often easy, and must not hide the others' errors.
    counts: Sequence[Counts]

    @property
    def error(self) -> float:
        return max(float(each.wrong.sum() / max(each.accepted.sum(), 1)) for each in self.counts)

    def passes(self, max_error: float, *, times: float = 1, risk: float = RISK) -> bool:
        return all(p_value(each.accepted, each.wrong, max_error, times=times) <= risk for each in self.counts)

    def promise(self, max_error: float) -> float:
        """How clearly the test is expected to pass, in standard errors. It is lowest where it cannot."""
        margins = []
        for accepted, _, expected in self.counts:
            if p_value(accepted, np.zeros(len(accepted)), max_error) > RISK:
                return -np.inf
            margin = (1 - _DISTRUST) * (max_error * accepted.sum() - expected.sum()) - accepted.max()
            margins.append(margin / np.sqrt(accepted.sum() * accepted.max()))
        return float(min(margins))


def trace_curve(fits: Sequence[RiskFit], counted: Flags) -> list[Point]:
    """`fits` are the first model's and, in a chain, the second's. `counted` are the inputs of the bound."""
    risks = np.sort(np.concatenate([fit.final[np.isfinite(fit.final)] for fit in fits]))
    if not len(risks) or not counted.any():
        return []
    # Each threshold lies between two risks, so that rounding cannot move an answer across it.
    distinct = np.unique(risks.round(9))
    between = (distinct + np.append(distinct[1:], min(distinct[-1] + 1e-6, 1 - 1e-9))) / 2
    steps = risks[np.linspace(0, len(risks) - 1, _POINTS + 1).astype(int)[1:]].round(9)
    thresholds = np.minimum(between[np.unique(np.searchsorted(distinct, steps))].round(10), 1 - 1e-9)
    points = (_point(float(each), fits, counted) for each in thresholds)
    return [point for point in points if point.share]


def _point(threshold: float, fits: Sequence[RiskFit], counted: Flags) -> Point:
    tallies, is_escalated = _tallies(threshold, fits[0]), np.zeros(len(counted), dtype=bool)
    if len(fits) > 1:
        units, passed, *_ = tallies
        is_escalated = (units == 0) | (passed < units)
        second_is_valid = np.bincount(fits[1].observed.owner, minlength=len(counted)) > 0
        tallies = np.where(is_escalated & second_is_valid, _tallies(threshold, fits[1]), tallies)
    units, passed, *rest = tallies[:, counted]
    return Point(
        threshold=threshold,
        share=float(passed.sum() / max(units.sum(), 1)),
        escalated=float(is_escalated[counted].mean()),
        most_fields=int(passed.max()),
        counts=[Counts(*rest[start : start + 3]) for start in range(0, len(rest), 3)],
    )


def _tallies(threshold: float, fit: RiskFit) -> Numbers:
    """A column for each input. The rows are its answers or fields, those that pass, and each `Counts`."""
    observed, passes = fit.observed, fit.held_out <= threshold
    expected = np.where(passes, fit.held_out, 0)
    rows = [np.ones(len(passes)), passes]
    if observed.per_answer:
        return np.array([*rows, passes, passes & observed.answer_is_wrong, expected])
    for chosen in (observed.is_scored, observed.is_scored & observed.is_given):
        rows += [passes & chosen, passes & chosen & observed.is_wrong, np.where(chosen, expected, 0)]
    tallies = np.array([np.bincount(observed.owner, row, observed.inputs) for row in rows], dtype=float)
    tallies[0] += observed.uncovered
    return tallies


def choose(curve: Sequence[Point], max_error: float) -> Point | None:
    """The sequence starts where the risks predict the clearest pass, since a test on few answers fails.

    It then steps back to a point that passes at half the risk, as a reserve for the refit.
    """
    if not curve:
        return None
    start = int(np.argmax([point.promise(max_error) for point in curve]))
    passed = list(takewhile(lambda point: point.passes(max_error), curve[start:]))
    with_reserve = [point for point in passed if point.passes(max_error, risk=RISK / 2)]
    if with_reserve:
        return with_reserve[-1]
    return passed[0] if passed else None


def more_labels(curve: Sequence[Point], inputs: int, max_error: float) -> int | None:
    """About how many more would let some threshold pass. None if the errors so far say that none would."""
    is_flawless = curve and curve[-1].share == 1 and not curve[-1].error and curve[-1].most_fields == 1
    if is_flawless and inputs < fewest_inputs(max_error):
        return fewest_inputs(max_error) - inputs
    hopeful = [point for point in curve if point.error < max_error and point.share >= 0.1]
    times = 1.25
    while hopeful and times * inputs <= _MOST_GROWTH * max(inputs, fewest_inputs(max_error)):
        if any(point.passes(max_error, times=times) for point in hopeful):
            return int(np.ceil((times - 1) * inputs / 10) * 10)
        times *= 1.1
    floors = [
        lower_bound(point.counts[0].accepted, point.counts[0].wrong) for point in curve if point.share >= 0.1
    ]
    floor = min(floors, default=0.0)
    if inputs < fewest_inputs(max_error) and floor <= max_error:
        return fewest_inputs(max_error) - inputs
    if inputs <= _TO_LEARN_SIGNALS / 2 and floor < 0.5:  # The right answers may yet be told from the wrong.
        return max(_TO_LEARN_SIGNALS, fewest_inputs(max_error)) - inputs
    return None
