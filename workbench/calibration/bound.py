"""Tests of "more than this share of what is accepted is wrong", with the input as the unit.

Each function takes two arrays with an entry for each input: how many of its answers or fields were accepted,
and how many of those were wrong.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Numbers: TypeAlias = NDArray[np.float64]

RISK = 0.05  # That a promise is false.
_STAKES = np.array([0.3, 0.6, 0.95])  # Shares of the largest bet that cannot lose everything.


def p_value(accepted: Numbers, wrong: Numbers, error: float, *, times: float = 1) -> float:
    """`times` gives the value that so many times the inputs would have, with the same share of errors.

    With one answer for each input, it is the exact binomial test. The fields of one input may all be wrong
    together, so those get a betting test (Waudby-Smith and Ramdas, 2024), which assumes nothing about that.
    """
    most = accepted.max(initial=0)
    if most <= 1:
        return _binomial_tail(round(wrong.sum() * times), round(accepted.sum() * times), error)
    gains = (error * accepted - wrong) / (most * (1 - error))
    log_wealth = np.log1p(np.outer(_STAKES, gains)).sum(axis=1) * times
    return math.exp(min(math.log(len(_STAKES)) - np.logaddexp.reduce(log_wealth), 0))


def upper_bound(accepted: Numbers, wrong: Numbers) -> float:
    """The lowest error that passes the test."""
    low, high = 0.0, 1.0
    for _ in range(14):
        middle = (low + high) / 2
        low, high = (low, middle) if p_value(accepted, wrong, middle) <= RISK else (middle, high)
    return high


def lower_bound(accepted: Numbers, wrong: Numbers) -> float:
    return 1 - upper_bound(accepted, accepted - wrong)


def fewest_inputs(error: float) -> int:
    """To pass the test, if all are accepted and none is wrong."""
    return math.ceil(math.log(RISK) / math.log(1 - error))


def _binomial_tail(successes: int, trials: int, chance: float) -> float:
    """The probability of at most that many successes."""
    counts = np.arange(successes)
    steps = np.log((trials - counts) / (counts + 1)) + math.log(chance / (1 - chance))
    log_terms = trials * math.log1p(-chance) + np.concatenate(([0.0], np.cumsum(steps)))
    return min(math.exp(np.logaddexp.reduce(log_terms)), 1.0)
