"""Confidence intervals in which the unit is the input, however often it was repeated.

A few made-up extreme inputs are added to the real ones. Without them, a small test set on which every
input happened to behave alike would give an interval of no width. docs/statistics.md gives the method.
"""

from collections.abc import Sequence
from math import fsum, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

ERROR_RATE = 0.05
_POWER = 0.8
_SWAPPED_EXACTLY = 8  # The largest changes. The sum of the others is close to normal.
_ROUNDING = 1e-9


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class Share(NamedTuple):
    """One input's part in a measure, such as 3 right runs of 4, or 10 matching fields of 12."""

    part: float
    whole: float


def input_rates(shares: Sequence[Share]) -> list[float]:
    """A rate for each input, such that their mean is the overall share, sum of parts over sum of wholes.

    Where all wholes are equal, it is the input's own share. Otherwise an input with a larger whole lies
    further from the mean, as it has more influence (the linearisation of a ratio).
    """
    wholes = fsum(share.whole for share in shares)
    if not wholes:
        return [0.0] * len(shares)
    overall = fsum(share.part for share in shares) / wholes
    return [overall + (part - overall * whole) * len(shares) / wholes for part, whole in shares]


def rate_interval(rates: Sequence[float]) -> Interval:
    """From each input's own rate: the Agresti-Coull interval, with Student's t."""
    z = _normal_quantile(1)
    return _padded(*_sums(rates), extremes=(0, 1), weight=z * z / 2, z=z, floor=0)


def difference_interval(differences: Sequence[float], comparisons: int = 1, spread: float = 1) -> Interval:
    """From each input's difference between two variants: the Bonett-Price interval, with Student's t.

    The error rate is shared among the `comparisons` that are made at once (Bonferroni). The made-up
    inputs lie at ±`spread`, or at the largest difference seen if that is larger.
    """
    reach = min(max(spread, *map(abs, differences)), 1)
    return _padded(*_sums(differences), extremes=(-reach, reach), weight=1, z=_normal_quantile(comparisons))


def cut_at_zero(
    interval: Interval, ours: Sequence[Share], theirs: Sequence[Share], comparisons: int = 1
) -> Interval:
    """The interval of a difference, ending short of zero if a paired permutation test rules zero out.

    The made-up inputs are as large as a change could be, so they drown many small changes that all point one
    way. If the variants were equal, each input's change would be as likely to have the other sign.
    """
    estimate, low, high = interval
    wholes = fsum(share.whole for share in (*ours, *theirs))
    if low > 0 or high < 0 or not estimate or not wholes:
        return interval
    pooled = fsum(share.part for share in (*ours, *theirs)) / wholes
    changes = [a.part - b.part - pooled * (a.whole - b.whole) for a, b in zip(ours, theirs, strict=True)]
    changes = [change for change in changes if abs(change) > _ROUNDING]
    if _chance_of_sum(changes) > ERROR_RATE / comparisons / 2:
        return interval
    one_change = estimate / len(changes)
    return Interval(estimate, one_change, high) if estimate > 0 else Interval(estimate, low, one_change)


def _chance_of_sum(changes: Sequence[float]) -> float:
    """How often random signs would give the changes a sum at least as far to one side."""
    sizes = sorted(map(abs, changes), reverse=True)
    sums = [0.0]
    for size in sizes[:_SWAPPED_EXACTLY]:
        sums = [total + sign * size for total in sums for sign in (1, -1)]
    seen = abs(fsum(changes)) - _ROUNDING
    if not (others := sizes[_SWAPPED_EXACTLY:]):
        return len([total for total in sums if total >= seen]) / len(sums)
    rest = NormalDist(sigma=sqrt(fsum(size * size for size in others)))
    continuity = others[-1]  # Half of the smallest step that the sum can take.
    return fmean(rest.cdf(total - seen + continuity) for total in sums)


def rate_spread(successes: Sequence[Share]) -> float:
    """How much the inputs' success rates vary, as a fraction of how much single runs vary.

    It is 1 with one run per input, and where each input always ends the same way. It falls as repeats
    show that the inputs are alike and the variation is chance. One input that always fails and one that
    always succeeds are added, so that few inputs or rare failures keep it high.
    """
    rates = [0.0, 1.0, *(part / whole for part, whole in successes if whole)]
    mean = fmean(rates)
    return sqrt(fmean((rate - mean) ** 2 for rate in rates) / (mean * (1 - mean)))


def smallest_difference(
    inputs: int, repeats: int = 1, comparisons: int = 1, *, reliably: bool = False
) -> float:
    """The smallest difference between two rates, from 0 to 1, that this many inputs can show to be real.

    That is the best case, in which the better variant never loses a run that the other wins. With
    `reliably`, it is the true difference that is found four times in five when both rates are near 50% and
    the variants fail independently. Repeats are assumed to vary, as they do above temperature 0.
    The result is 1 if nothing smaller can be shown, or nothing at all.
    """
    spread = sqrt((2 + inputs / repeats) / (inputs + 2))  # `rate_spread` for alike inputs at 50%.
    steps = min(inputs * repeats, 1000)
    for gap in (step / steps for step in range(1, steps)):
        variance = ((1 - gap * gap) / 2 if reliably else gap * (1 - gap)) / repeats
        seen = gap
        if reliably:
            seen -= NormalDist().inv_cdf(_POWER) * sqrt(variance / inputs)
        sums = inputs, inputs * seen, inputs * (variance + seen * seen)
        reach = min(max(spread, seen + 2 * sqrt(variance)), 1)
        if _padded(*sums, extremes=(-reach, reach), weight=1, z=_normal_quantile(comparisons)).low > 0:
            return gap
    return 1.0


def _sums(values: Sequence[float]) -> tuple[int, float, float]:
    """The number of values, their sum, and the sum of their squares."""
    return len(values), fsum(values), fsum(value * value for value in values)


def _padded(
    inputs: int,
    total: float,
    squares: float,
    *,
    extremes: tuple[float, float],
    weight: float,
    z: float,
    floor: int = -1,
) -> Interval:
    """A normal interval for the mean, after adding `weight` inputs at each of the two `extremes`."""
    size = inputs + 2 * weight
    centre = (total + weight * sum(extremes)) / size
    mean_square = (squares + weight * sum(extreme * extreme for extreme in extremes)) / size
    margin = _student(z, max(inputs - 1, 1)) * sqrt((mean_square - centre * centre) / size)
    estimate = round(total / inputs, 12) + 0.0  # A rounding error must not show as a tiny difference.
    return Interval(
        estimate, min(estimate, max(centre - margin, floor)), max(estimate, min(centre + margin, 1))
    )


def _normal_quantile(comparisons: int) -> float:
    return NormalDist().inv_cdf(1 - ERROR_RATE / comparisons / 2)


def _student(z: float, freedom: int) -> float:
    """The quantile of t that matches the normal quantile `z`, by the Cornish-Fisher expansion."""
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))
