"""Compare the variants of an experiment. The functions take the frame that `frames.run_frame` returns."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from math import nan
from typing import Any

import pandas as pd

from workbench.analysis.columns import from_rows
from workbench.analysis.intervals import Interval, difference_interval, rate_interval
from workbench.analysis.scores import score_value, scorer_for
from workbench.core.values import Json, dump, json_path, shorten, walk
from workbench.core.words import count
from workbench.errors import InputError
from workbench.running.records import USABLE
from workbench.scoring.expected import from_paths
from workbench.scoring.results import Score

MEASURES = {
    "valid": "valid as sent",
    "first_try": "usable on the first try",
    "usable": "usable in the end",
    "retried": "usable after a retry",
    "fallback": "a fallback",
    "failed": "a failure",
    "right": "right",
}
_OUTCOMES = {"first_try": ("valid", "repaired"), "usable": USABLE}
_FEW_INPUTS = 6  # With fewer inputs, even a win on all of them could be chance.


def measure_title(measure: str) -> str:
    return MEASURES[measure].removeprefix("a ").capitalize()


def rates(runs: pd.DataFrame) -> pd.DataFrame:
    """Each measure's rate for each variant. `right` is included only if the inputs have expected values."""
    rows = [
        (variant, measure, *_rate(own, hits))
        for variant, own in _variants(runs)
        for measure in MEASURES
        if len(hits := _hits(own, measure))
    ]
    return from_rows("rates", rows)


def differences(runs: pd.DataFrame, measure: str = "first_try", baseline: str | None = None) -> pd.DataFrame:
    """Each other variant against the baseline (by default the first), on the inputs that both finished."""
    if measure not in MEASURES:
        raise InputError(f"There is no measure {measure!r}. Choose from {', '.join(MEASURES)}.")
    variants = dict(_variants(runs))
    if not variants:
        return from_rows("differences", [])
    baseline = next(iter(variants)) if baseline is None else baseline
    if baseline not in variants:
        raise InputError(f"There is no variant {baseline!r}. Choose from {', '.join(variants)}.")
    base = variants.pop(baseline)
    base_rates = _by_input(base, _hits(base, measure))
    rows = []
    for variant, own in variants.items():
        gaps = (_by_input(own, _hits(own, measure)) - base_rates).dropna().to_list()
        interval = Interval(nan, nan, nan)
        if own["scripted"].any() or base["scripted"].any():
            sentence = "These replies are scripted, so they say nothing about any prompt or model."
        elif not gaps:
            needs = "has expected values and " if measure == "right" else ""
            sentence = f'No input {needs}has a finished run of both "{variant}" and "{baseline}".'
        else:
            interval = difference_interval(gaps, len(variants))
            sentence = _sentence(variant, baseline, measure, interval, len(gaps))
        rows.append((variant, baseline, measure, *interval, len(gaps), _is_real(interval), sentence))
    return from_rows("differences", rows)


def spending(runs: pd.DataFrame, monthly_runs: int | None = None) -> pd.DataFrame:
    """The spending per usable value, counting failed runs too. If any price is unknown, so is the cost."""
    rows = []
    for variant, own in _variants(runs):
        seconds = own.loc[own["outcome"].isin(USABLE), "seconds"]
        scripted, left_out = bool(own["scripted"].any()), int((runs["variant"] == variant).sum()) - len(own)
        figures = [nan] * 6
        if len(own) and not scripted:
            totals = [float(own[name].sum(skipna=False)) for name in ("requests", "tokens", "cost")]
            monthly = nan if monthly_runs is None else totals[2] / len(own) * monthly_runs
            per_value = [total / len(seconds) if len(seconds) else nan for total in totals]
            figures = [*per_value, *seconds.quantile([0.5, 0.95]), monthly]
        rows.append((variant, len(own), left_out, len(seconds), scripted, *figures))
    return from_rows("spending", rows)


def field_values(runs: pd.DataFrame) -> pd.DataFrame:
    """How often each field took each value, in the values that the model gave. Fallbacks are not counted."""
    rows = []
    for variant, own in _variants(runs):
        fields = defaultdict[str, Counter[str]](Counter)
        numbers: dict[str, float] = {}
        path_of, text_of = cache(partial(json_path, any_index=True)), lru_cache(None, typed=True)(_value_text)
        for value in own.loc[own["outcome"].isin(USABLE), "value"]:
            for location, node in walk(value):
                if not isinstance(node, dict | list) or not node:
                    text = dump(node) if isinstance(node, dict | list) else text_of(node)
                    fields[path_of(location)][text] += 1
                    if isinstance(node, int | float) and not isinstance(node, bool) and abs(node) < 1e308:
                        numbers[text] = node
        for path, counts in fields.items():
            total = counts.total()
            rows += [
                (variant, path, text, numbers.get(text), n, n / total) for text, n in counts.most_common()
            ]
    return from_rows("field_values", rows)


def field_accuracy(runs: pd.DataFrame) -> pd.DataFrame:
    """How often each field that has an expected value was right."""
    rows = []
    for variant, own in _variants(runs):
        fields = defaultdict[str, dict[Any, bool]](dict)
        for index, score in _scores(own):
            for each in score.fields:
                fields[each.field][index] = fields[each.field].get(index, True) and each.kind == "right"
        rows += [(variant, path, *_rate(own, pd.Series(hits))) for path, hits in fields.items()]
    return from_rows("field_accuracy", rows)


def _variants(runs: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each variant's finished runs, in order of appearance."""
    for variant, own in runs.reset_index(drop=True).groupby("variant", sort=False):
        yield str(variant), own[own["finished"]]


def _hits(runs: pd.DataFrame, measure: str) -> "pd.Series[bool]":
    if measure == "right":
        return pd.Series({index: score.right for index, score in _scores(runs)}, dtype=bool)
    return runs["outcome"].isin(_OUTCOMES.get(measure, (measure,)))


def _scores(runs: pd.DataFrame) -> Iterator[tuple[Any, Score]]:
    """The index and the score of each run that has a verdict."""
    labelled = runs.loc[runs["expected"].notna()].reindex(columns=["outcome", "value", "expected", "scoring"])
    for index, outcome, value, stored, scoring in labelled.itertuples():
        if (expected := from_paths(stored)) is not None:
            scorer = scorer_for(scoring if isinstance(scoring, dict) else {})
            if (score := score_value(scorer, outcome, value, expected)).right is not None:
                yield index, score


def _by_input(runs: pd.DataFrame, hits: "pd.Series[bool]") -> "pd.Series[float]":
    return hits.astype(float).groupby(runs["input_id"].loc[hits.index], sort=False).mean()


def _rate(runs: pd.DataFrame, hits: "pd.Series[bool]") -> tuple[float, float, float, int, int, int]:
    by_input = _by_input(runs, hits).to_list()
    rate, low, high = rate_interval(by_input)
    if runs["scripted"].any():  # An interval predicts future replies, and a script cannot.
        low = high = nan
    return rate, low, high, int(hits.sum()), len(hits), len(by_input)


def _is_real(interval: Interval) -> bool:
    return interval.low > 0 or interval.high < 0


def _sentence(variant: str, baseline: str, measure: str, interval: Interval, inputs: int) -> str:
    gap, low, high = (100 * each for each in interval)
    if gap < 0:  # The sentence says "less often, by", so its interval counts that way too.
        low, high = -high, -low
    if gap:
        size, more = f"{abs(gap):.1f}".removesuffix(".0"), "more" if gap > 0 else "less"
        seen = f'"{variant}" was {MEASURES[measure]} {more} often than "{baseline}", by {size} points'
    else:
        seen = f'"{variant}" was {MEASURES[measure]} as often as "{baseline}"'
    seen += f" (plausibly {low:+.1f} to {high:+.1f}, over {count(inputs, 'input')})."
    if _is_real(interval):
        return f"The difference is real: {seen}"
    if inputs < _FEW_INPUTS:
        return f"Too few inputs to tell: {seen} Add inputs; more repeats will not settle it."
    return f"{'This could be chance' if gap else 'No difference was seen'}: {seen}"


def _value_text(node: Json) -> str:
    """The value as JSON text. 3.0 is written as 3, so that both count as one value."""
    whole = isinstance(node, float) and node.is_integer() and abs(node) < 1e15
    return shorten(dump(int(node) if whole else node), 1000)
