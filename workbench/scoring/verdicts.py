"""A rate with its interval, and whether one variant is really better than another, in a sentence.

Near copies of an input tend to go right or wrong together, so a group of them is one piece of evidence.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from math import nan
from typing import NamedTuple, TypeVar

from workbench.core.words import count
from workbench.scoring.intervals import (
    Interval,
    Share,
    cut_at_zero,
    difference_interval,
    input_rates,
    rate_interval,
    rate_spread,
    smallest_difference,
)
from workbench.scoring.totals import AS_PARSED, Totals

# The measures that count runs, each with the words that describe a run that it counts.
RUN_MEASURES = {
    "valid": "valid as sent",
    "first_try": "valid without a retry",
    "usable": "valid in the end",
    "retried": "valid after a retry",
    "fallback": "a fallback",
    "failed": "a failure",
    "right": "right",
}
# These count fields.
FIELD_MEASURES = {"f1": "F1", "precision": "precision", "recall": "recall", AS_PARSED: "F1 as parsed"}
SCRIPTED = "These replies are scripted, so they say nothing about any prompt or model."

FEW_INPUTS = 6  # With fewer inputs, even a win on all of them could be chance.
_Key = TypeVar("_Key", bound=Hashable)


class Rate(NamedTuple):
    share: float
    low: float  # Of the 95% interval. Both ends are NaN for scripted replies, which predict nothing.
    high: float
    hits: int  # Runs.
    runs: int
    inputs: int


class Comparison(NamedTuple):
    interval: Interval  # Of the variant's measure minus the baseline's. NaN if they were not compared.
    inputs: int  # How many inputs both have. Only those are compared.
    sentence: str

    @property
    def is_real(self) -> bool:
        return _excludes_zero(self.interval)

    @staticmethod
    def not_made(reason: str) -> "Comparison":
        return Comparison(Interval(nan, nan, nan), 0, reason)


def measure_title(measure: str) -> str:
    words = (RUN_MEASURES | FIELD_MEASURES)[measure].removeprefix("a ")
    return words[0].upper() + words[1:]


def share_of(totals: Totals, measure: str) -> Share:
    """For a measure that counts runs, the totals hold the runs that it counts as the right ones."""
    if measure in RUN_MEASURES:
        return Share(totals.right_inputs, totals.inputs)
    if measure in ("f1", AS_PARSED):
        return Share(2 * totals.matched, totals.given + totals.wanted)
    return Share(totals.matched, totals.given if measure == "precision" else totals.wanted)


def rate_of(by_input: Mapping[_Key, Totals], groups: Mapping[_Key, Hashable] | None = None) -> Rate:
    """The share that is right, from the totals of each input. `groups` is as for `compare_totals`."""
    units = _group_totals(by_input, _grouped(by_input, groups))
    _, low, high = rate_interval(input_rates([share_of(totals, "right") for totals in units]))
    total = Totals.sum(by_input.values())
    return Rate(total.right, low, high, total.right_runs, total.runs, len(by_input))


def compare_totals(
    variant: Mapping[_Key, Totals],
    baseline: Mapping[_Key, Totals],
    measure: str,
    names: tuple[str, str],
    comparisons: int = 1,
    groups: Mapping[_Key, Hashable] | None = None,
) -> Comparison:
    """Compare two variants input by input. Each mapping has the totals of one variant's runs by input.

    `names` are the variant's and the baseline's. `comparisons` is how many variants face this baseline.
    `groups` gives each input a value that only its near copies share.
    """
    shared = [
        key for key, totals in variant.items() if totals.runs and key in baseline and baseline[key].runs
    ]
    if not shared:
        needs = "a right answer and " if measure == "right" or measure in FIELD_MEASURES else ""
        return Comparison.not_made(
            f'No input has {needs}a finished run of both "{names[0]}" and "{names[1]}".'
        )
    units = _grouped(shared, groups)
    sides = [_group_totals(side, units) for side in (variant, baseline)]
    ours, theirs = ([share_of(totals, measure) for totals in side] for side in sides)
    differences = [a - b for a, b in zip(input_rates(ours), input_rates(theirs), strict=True)]
    spread = max(rate_spread([share_of(totals, "right") for totals in side]) for side in sides)
    interval = cut_at_zero(difference_interval(differences, comparisons, spread), ours, theirs, comparisons)
    return Comparison(interval, len(shared), _sentence(*names, measure, interval, len(shared), len(units)))


def power_note(inputs: int, repeats: int = 1, variants: int = 2) -> str:
    """What an experiment of this size can show, for the user to read before paying for it."""
    size = count(inputs, "input")
    if repeats > 1:
        size += f" run {repeats:,} times"
    if inputs < FEW_INPUTS:
        return f"{size}: too few to show that any difference is real. Use at least {FEW_INPUTS} inputs."
    best, reliable = (
        max(round(100 * smallest_difference(inputs, repeats, max(variants - 1, 1), reliably=each)), 1)
        for each in (False, True)
    )
    if best == 100:
        return f"{size} can show a difference only if one variant wins on every input. Add inputs."
    usual = f", and will usually show one of {reliable}" if reliable < 100 else ""
    proviso = " Repeats help only if the replies vary." if repeats > 1 else ""
    return f"{size} can show a difference of {count(best, 'point')} at best{usual}.{proviso}"


def _grouped(keys: Iterable[_Key], groups: Mapping[_Key, Hashable] | None) -> list[list[_Key]]:
    members: dict[Hashable, list[_Key]] = defaultdict(list)
    for key in keys:
        members[key if groups is None else groups[key]].append(key)
    return list(members.values())


def _group_totals(by_input: Mapping[_Key, Totals], groups: Iterable[list[_Key]]) -> list[Totals]:
    return [Totals.sum(by_input[key] for key in keys) for keys in groups]


def _excludes_zero(interval: Interval) -> bool:
    return interval.low > 0 or interval.high < 0


def _sentence(variant: str, baseline: str, measure: str, interval: Interval, inputs: int, groups: int) -> str:
    gap, low, high = (100 * each for each in interval)
    if measure in FIELD_MEASURES:
        name = FIELD_MEASURES[measure]
        relation = f"{'higher' if gap > 0 else 'lower'} {name} than" if gap else f"the same {name} as"
        seen = f'"{variant}" had {relation} "{baseline}"'
    else:
        relation = f"{'more' if gap > 0 else 'less'} often than" if gap else "as often as"
        seen = f'"{variant}" was {RUN_MEASURES[measure]} {relation} "{baseline}"'
    if gap:
        seen += f", by {abs(gap):.1f}".removesuffix(".0") + " points"
    bounds = f"{low:+.1f} to {high:+.1f}".replace("-", "−")
    evidence = count(inputs, "input")
    if groups < inputs:
        evidence += f", or {groups:,} without near copies"
    seen += f" (plausibly {bounds}, over {evidence})."
    if _excludes_zero(interval):
        return f"The difference is real: {seen}"
    if groups < FEW_INPUTS:
        return f"Too few inputs to tell: {seen} Add inputs; more repeats will not settle it."
    return f"{'This could be chance' if gap else 'No difference was seen'}: {seen}"
