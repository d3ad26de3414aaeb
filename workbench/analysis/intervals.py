"""Confidence intervals in which an input counts once, however often it was repeated.

Both add a few made-up extreme inputs to the real ones. Without them, a small test set on which every
input happened to behave alike would give an interval of no width.
"""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

ERROR_RATE = 0.05


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def rate_interval(rates: Sequence[float]) -> Interval:
    """From each input's own rate: the Agresti-Coull interval, with Student's t."""
    z = NormalDist().inv_cdf(1 - ERROR_RATE / 2)
    return _padded(rates, floor=0, weight=z * z / 2, z=z)


def difference_interval(differences: Sequence[float], comparisons: int = 1) -> Interval:
    """From each input's difference between two variants: the Bonett-Price interval, with Student's t.

    The error rate is shared among the `comparisons` that are made at once (Bonferroni).
    """
    z = NormalDist().inv_cdf(1 - ERROR_RATE / comparisons / 2)
    return _padded(differences, floor=-1, weight=1, z=z)


def _padded(values: Sequence[float], *, floor: int, weight: float, z: float) -> Interval:
    """A normal interval, after adding `weight` inputs at `floor` and as many at 1."""
    size = len(values) + 2 * weight
    centre = (sum(values) + weight * (floor + 1)) / size
    mean_square = (sum(value * value for value in values) + weight * (floor * floor + 1)) / size
    margin = _student(z, max(len(values) - 1, 1)) * sqrt((mean_square - centre * centre) / size)
    estimate = fmean(values)
    return Interval(
        estimate, min(estimate, max(centre - margin, floor)), max(estimate, min(centre + margin, 1))
    )


def _student(z: float, freedom: int) -> float:
    """The quantile of t that matches the normal quantile `z`, by the Cornish-Fisher expansion."""
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))
