"""Compare the variants of an experiment. The functions take the frame that `frames.run_frame` returns."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache, lru_cache, partial
from math import nan

import pandas as pd

from workbench.core.values import Json, dump, json_path, shorten, walk
from workbench.endpoints.demo import DEMO
from workbench.errors import InputError
from workbench.replaying.columns import from_rows
from workbench.running.records import USABLE
from workbench.scoring.intervals import Share, input_rates, rate_interval
from workbench.scoring.results import Score
from workbench.scoring.totals import Totals, by_field
from workbench.scoring.verdicts import FIELD_MEASURES, SCRIPTED, Comparison, compare_totals
from workbench.scoring.verdicts import MEASURES as MEASURES

_OUTCOMES = {"first_try": ("valid", "repaired"), "usable": USABLE}


def rates(runs: pd.DataFrame, measures: Collection[str] = MEASURES) -> pd.DataFrame:
    """Each measure's rate for each variant. `right` is included only if the inputs have right answers."""
    rows = [
        (variant, measure, *_rate(own, list(totals.values())))
        for variant, own in _variants(runs)
        for measure in measures
        if (totals := _totals_by_input(own, measure))
    ]
    return from_rows("rates", rows)


def accuracy(runs: pd.DataFrame) -> pd.DataFrame:
    """Right, precision, recall and F1 of each variant that has scored runs, as `evaluate` reports them."""
    totals = {variant: Totals.of(score for _, score in _scores(own)) for variant, own in _variants(runs)}
    rows = [(name, t.runs, t.right, t.precision, t.recall, t.f1) for name, t in totals.items() if t.runs]
    return from_rows("accuracy", rows)


def default_measure(runs: pd.DataFrame) -> str:
    """What the page and its export compare on, unless the user chooses: `right` if any run is scored."""
    return "right" if any(_scores(runs)) else "first_try"


def differences(runs: pd.DataFrame, measure: str = "first_try", baseline: str | None = None) -> pd.DataFrame:
    """Each other variant against the baseline (by default the first), on the inputs that both finished."""
    if measure not in (measures := MEASURES | FIELD_MEASURES):
        raise InputError(f"There is no measure {measure!r}. Choose from {', '.join(measures)}.")
    variants = dict(_variants(runs))
    if not variants:
        return from_rows("differences", [])
    baseline = next(iter(variants)) if baseline is None else baseline
    if baseline not in variants:
        raise InputError(f"There is no variant {baseline!r}. Choose from {', '.join(variants)}.")
    base = variants.pop(baseline)
    base_totals = _totals_by_input(base, measure)
    rows = []
    for variant, own in variants.items():
        totals = _totals_by_input(own, measure)
        found = compare_totals(totals, base_totals, measure, (variant, baseline), len(variants))
        if own["scripted"].any() or base["scripted"].any():
            found = Comparison.not_made(SCRIPTED, found.inputs)
        rows.append(
            (variant, baseline, measure, *found.interval, found.inputs, found.is_real, found.sentence)
        )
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
            # The time to play a recorded reply says nothing about the model.
            times = [nan, nan] if (own["model"] == DEMO).any() else seconds.quantile([0.5, 0.95])
            figures = [*per_value, *times, monthly]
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
    """How often each field that has a right answer was right."""
    rows = []
    for variant, own in _variants(runs):
        every_field = by_field(score for _, score in _scores(own))
        shares = {field: defaultdict[str, list[bool]](list) for field in every_field}
        for input_id, score in _scores(own):
            wrong = {each.field for each in score.mismatches}
            for field in {each.field for each in score.fields} & shares.keys():
                shares[field][input_id].append(field not in wrong)
        rows += [
            (variant, field, *_rate(own, list(map(_counted, hits.values()))))
            for field, hits in shares.items()
        ]
    return from_rows("field_accuracy", rows)


def _variants(runs: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each variant's finished runs, in order of appearance."""
    for variant, own in runs.reset_index(drop=True).groupby("variant", sort=False):
        yield str(variant), own[own["finished"]]


def _scores(runs: pd.DataFrame) -> Iterator[tuple[str, Score]]:
    """The input id and the score of each run that is known to be right or wrong."""
    for input_id, score in zip(runs["input_id"].to_list(), runs["score"].to_list(), strict=True):
        if score is not None and score.right is not None:
            yield input_id, score


def _totals_by_input(runs: pd.DataFrame, measure: str) -> dict[str, Totals]:
    if measure == "right" or measure in FIELD_MEASURES:
        scores = defaultdict[str, list[Score]](list)
        for input_id, score in _scores(runs):
            scores[input_id].append(score)
        return {input_id: Totals.of(each) for input_id, each in scores.items()}
    hits = defaultdict[str, list[bool]](list)
    is_counted = runs["outcome"].isin(_OUTCOMES.get(measure, (measure,)))
    for input_id, hit in zip(runs["input_id"].to_list(), is_counted.to_list(), strict=True):
        hits[input_id].append(hit)
    return {input_id: _counted(each) for input_id, each in hits.items()}


def _counted(hits: list[bool]) -> Totals:
    return Totals(runs=len(hits), right_runs=sum(hits))


def _rate(runs: pd.DataFrame, by_input: list[Totals]) -> tuple[float, float, float, int, int, int]:
    shares = [Share(totals.right_runs, totals.runs) for totals in by_input]
    hits, total = map(sum, zip(*shares, strict=True))
    # An interval predicts future replies, and a script cannot.
    _, low, high = (nan,) * 3 if runs["scripted"].any() else rate_interval(input_rates(shares))
    return hits / total, low, high, hits, total, len(shares)


def _value_text(node: Json) -> str:
    """The value as JSON text. 3.0 is written as 3, so that both count as one value."""
    whole = isinstance(node, float) and node.is_integer() and abs(node) < 1e15
    return shorten(dump(int(node) if whole else node), 1000)
