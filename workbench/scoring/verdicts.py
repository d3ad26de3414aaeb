"""Decide whether one variant is really better than another, and say so in a sentence. No pandas.

The Experiments page, its export, notebooks and `evaluate` all compare variants through `compare_totals`.
"""

from collections.abc import Hashable, Mapping
from math import nan
from typing import NamedTuple, TypeVar

from workbench.core.words import count
from workbench.scoring.intervals import (
    Interval,
    Share,
    difference_interval,
    input_rates,
    rate_spread,
    smallest_difference,
)
from workbench.scoring.totals import Totals

# The measures that count runs, each with the words that describe a run that it counts.
MEASURES = {
    "valid": "valid as sent",
    "first_try": "valid on the first try",
    "usable": "valid in the end",
    "retried": "valid after a retry",
    "fallback": "a fallback",
    "failed": "a failure",
    "right": "right",
}
FIELD_MEASURES = {"f1": "F1", "precision": "precision", "recall": "recall"}  # These count fields.
SCRIPTED = "These replies are scripted, so they say nothing about any prompt or model."

_FEW_INPUTS = 6  # With fewer inputs, even a win on all of them could be chance.
_Key = TypeVar("_Key", bound=Hashable)


class Comparison(NamedTuple):
    interval: Interval  # Of the variant's measure minus the baseline's. NaN if they were not compared.
    inputs: int  # How many inputs both have. Only those are compared.
    sentence: str

    @property
    def is_real(self) -> bool:
        return _excludes_zero(self.interval)

    @staticmethod
    def not_made(reason: str, inputs: int = 0) -> "Comparison":
        return Comparison(Interval(nan, nan, nan), inputs, reason)


def measure_title(measure: str) -> str:
    words = (MEASURES | FIELD_MEASURES)[measure].removeprefix("a ")
    return words[0].upper() + words[1:]


def share_of(totals: Totals, measure: str) -> Share:
    """For a measure that counts runs, `totals.right_runs` holds the runs that it counts."""
    if measure in MEASURES:
        return Share(totals.right_runs, totals.runs)
    if measure == "f1":
        return Share(2 * totals.matched, totals.given + totals.wanted)
    return Share(totals.matched, totals.given if measure == "precision" else totals.wanted)


def compare_totals(
    variant: Mapping[_Key, Totals],
    baseline: Mapping[_Key, Totals],
    measure: str,
    names: tuple[str, str],
    comparisons: int = 1,
) -> Comparison:
    """Compare two variants input by input. Each mapping has the totals of one variant's runs by input.

    `names` are the variant's and the baseline's. `comparisons` is how many variants face this baseline.
    """
    shared = [
        key for key, totals in variant.items() if totals.runs and key in baseline and baseline[key].runs
    ]
    if not shared:
        needs = "a right answer and " if measure == "right" or measure in FIELD_MEASURES else ""
        return Comparison.not_made(
            f'No input has {needs}a finished run of both "{names[0]}" and "{names[1]}".'
        )
    sides = [[side[key] for key in shared] for side in (variant, baseline)]
    ours, theirs = (input_rates([share_of(totals, measure) for totals in side]) for side in sides)
    spread = max(rate_spread([share_of(totals, "right") for totals in side]) for side in sides)
    interval = difference_interval([a - b for a, b in zip(ours, theirs, strict=True)], comparisons, spread)
    return Comparison(interval, len(shared), _sentence(*names, measure, interval, len(shared)))


def power_note(inputs: int, repeats: int = 1, variants: int = 2) -> str:
    """What an experiment of this size can show, for the user to read before paying for it."""
    size = count(inputs, "input") + f" run {repeats:,} times" * (repeats > 1)
    if inputs < _FEW_INPUTS:
        return f"{size}: too few to show that any difference is real. Use at least {_FEW_INPUTS} inputs."
    best, reliable = (
        max(round(100 * smallest_difference(inputs, repeats, max(variants - 1, 1), reliably=each)), 1)
        for each in (False, True)
    )
    if best == 100:
        return f"{size} can show a difference only if one variant wins on every input. Add inputs."
    usual = f", and will usually show one of {reliable}" * (reliable < 100)
    proviso = " Repeats help only if the replies vary." * (repeats > 1)
    return f"{size} can show a difference of {count(best, 'point')} at best{usual}.{proviso}"


def _excludes_zero(interval: Interval) -> bool:
    return interval.low > 0 or interval.high < 0


def _sentence(variant: str, baseline: str, measure: str, interval: Interval, inputs: int) -> str:
    gap, low, high = (100 * each for each in interval)
    points = f"by {abs(gap):.1f}".removesuffix(".0") + " points"
    if measure in FIELD_MEASURES:
        name = FIELD_MEASURES[measure]
        relation = f"{'higher' if gap > 0 else 'lower'} {name} than" if gap else f"the same {name} as"
        seen = f'"{variant}" had {relation} "{baseline}"'
    else:
        relation = f"{'more' if gap > 0 else 'less'} often than" if gap else "as often as"
        seen = f'"{variant}" was {MEASURES[measure]} {relation} "{baseline}"'
    bounds = f"{low:+.1f} to {high:+.1f}".replace("-", "−")
    seen += f", {points}" * bool(gap) + f" (plausibly {bounds}, over {count(inputs, 'input')})."
    if _excludes_zero(interval):
        return f"The difference is real: {seen}"
    if inputs < _FEW_INPUTS:
        return f"Too few inputs to tell: {seen} Add inputs; more repeats will not settle it."
    return f"{'This could be chance' if gap else 'No difference was seen'}: {seen}"
