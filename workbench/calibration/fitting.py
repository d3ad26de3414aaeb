"""Fit the weights of the signals, and give each input a risk from a fit that never saw its label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from workbench.calibration.bound import Numbers
from workbench.recipes.sections import Risk
from workbench.reviewing.decision import BASE
from workbench.reviewing.signals import ANY_FIELD

Flags: TypeAlias = NDArray[np.bool_]
Positions: TypeAlias = NDArray[np.intp]

FOLDS = 8
_MIN_PRESENT = 0.8  # A signal that more of the fields lack would send them all to review.
# A weight below this many standard errors is taken for chance, and its signal is dropped. The bar is
# high because a chance pattern is in every fold, so it would flatter the held-out answers too.
_MIN_STANDARD_ERRORS = 3.0
_PRIOR_FIELDS = 4  # A rate counts as this many fields more, at the rate of all fields.
_PENALTY = 3.0


@dataclass(frozen=True, kw_only=True)
class Observed:
    """One model's answers to labelled inputs. The arrays have an entry for each field of a valid answer."""

    per_answer: bool  # Whether whole answers are accepted, or fields.
    owner: Positions  # The input that the field belongs to.
    names: Sequence[str]  # Of the columns of `signals`.
    signals: Numbers  # NaN where one is missing.
    records: Sequence[str]  # What `field` and `label` point to.
    field: Positions
    label: Positions
    is_wrong: Flags
    is_scored: Flags
    is_given: Flags  # Not null.
    answer_is_wrong: Flags  # For each input.
    uncovered: Numbers | float = 0.0  # For each input: the fields that are not here, and always need review.

    @property
    def inputs(self) -> int:
        return len(self.answer_is_wrong)


class RiskFit(NamedTuple):
    observed: Observed
    risk: Risk  # Fitted on all inputs, for the recipe.
    # These have an entry for each answer or field, and are infinite where it can never be accepted.
    final: Numbers
    held_out: Numbers


def fit(observed: Observed) -> RiskFit:
    """Cross-fitting. A held-out risk is put on the final fit's scale by its rank, so ties stay together."""
    owners = np.arange(observed.inputs) if observed.per_answer else observed.owner

    def risks(training: Flags) -> tuple[Risk, Numbers]:
        risk, chances = _fit_fields(observed, training & observed.is_scored)
        return risk, _by_answer(observed, chances) if observed.per_answer else chances

    risk, final = risks(np.ones(len(observed.owner), dtype=bool))
    scale, held_out = np.sort(final), np.full(len(final), np.inf)
    for fold in range(FOLDS):
        if (is_held := owners % FOLDS == fold).any():
            _, own = risks(observed.owner % FOLDS != fold)
            ranked = scale[np.searchsorted(np.sort(own), own[is_held])]
            held_out[is_held] = np.where(np.isfinite(own[is_held] + final[is_held]), ranked, np.inf)
    return RiskFit(observed, risk, final, held_out)


def _by_answer(observed: Observed, chances: Numbers) -> Numbers:
    def total(amounts: Numbers | None) -> Numbers:
        return np.bincount(observed.owner, amounts, minlength=observed.inputs).astype(float)

    is_missing = np.isinf(chances)
    all_right = np.exp(total(np.log1p(-np.minimum(chances, 1 - 1e-12))))
    return np.where((total(None) == 0) | (total(is_missing.astype(float)) > 0), np.inf, 1 - all_right)


def _fit_fields(observed: Observed, training: Flags) -> tuple[Risk, Numbers]:
    is_wrong = observed.is_wrong[training].astype(float)
    overall = (is_wrong.sum() + 0.5) / (len(is_wrong) + 1)

    def rates(records: Positions, prior: Numbers) -> tuple[Numbers, Numbers, Positions]:
        """Of each field's record: with all training fields, and without the field's own input."""
        totals = np.bincount(records[training], minlength=len(observed.records))
        wrongs = np.bincount(records[training], is_wrong, minlength=len(observed.records))
        _, pair = np.unique((observed.owner * len(observed.records) + records)[training], return_inverse=True)
        own_totals, own_wrongs = np.zeros((2, len(records)))
        own_totals[training], own_wrongs[training] = (
            np.bincount(pair)[pair],
            np.bincount(pair, is_wrong)[pair],
        )
        wrong, total = wrongs[records] + _PRIOR_FIELDS * prior, totals[records] + _PRIOR_FIELDS
        return _rounded(wrong / total), (wrong - own_wrongs) / (total - own_totals), totals[records]

    field, field_apart, field_uses = rates(observed.field, np.full(len(observed.field), overall))
    label, label_apart, label_uses = rates(observed.label, field)
    has_label = observed.label != observed.field
    label, label_apart = np.where(has_label, label, field), np.where(has_label, label_apart, field_apart)

    def columns(field: Numbers, label: Numbers) -> Numbers:
        return np.column_stack((_log_odds(field), _log_odds(label) - _log_odds(field), observed.signals))

    names = ["field_record", "label_record", *observed.names]
    base, weights = _regress(columns(field_apart, label_apart)[training], is_wrong)
    used = np.flatnonzero(weights)
    chances = _chance(base + columns(field, label)[:, used] @ weights[used])

    error_rates = {ANY_FIELD: float(_rounded(np.array(overall)))}
    for records, own, uses in ((observed.field, field, field_uses), (observed.label, label, label_uses)):
        found, first = np.unique(records, return_index=True)
        error_rates |= {
            observed.records[at]: float(own[row]) for at, row in zip(found, first, strict=True) if uses[row]
        }
    named = {BASE: base} | {names[at]: float(weights[at]) for at in used}
    risk = Risk.model_construct(weights=named, error_rates=dict(sorted(error_rates.items())))
    return risk, np.where(np.isnan(chances), np.inf, chances)


def _regress(signals: Numbers, is_wrong: Numbers) -> tuple[float, Numbers]:
    """Logistic regression, dropping the weakest signal until each one left clearly adds to the risk."""
    weights = np.zeros(signals.shape[1])
    if not len(is_wrong):
        return 0.0, weights
    is_present = ~np.isnan(signals)
    means = np.where(is_present, signals, 0).sum(axis=0) / np.maximum(is_present.sum(axis=0), 1)
    centred = np.where(is_present, signals - means, 0)
    spreads = centred.std(axis=0)
    used = np.flatnonzero((is_present.mean(axis=0) >= _MIN_PRESENT) & (spreads > 1e-9))
    found = np.zeros(len(used) + 1)
    while True:
        design = np.column_stack((np.ones(len(is_wrong)), centred[:, used] / spreads[used]))
        penalty = np.array([0.01, *[_PENALTY] * len(used)])
        for _ in range(40):
            chances = _chance(design @ found)
            curvature = (design.T * (chances * (1 - chances))) @ design + np.diag(penalty)
            step = np.linalg.solve(curvature, design.T @ (chances - is_wrong) + penalty * found)
            found -= step / max(np.abs(step).max(), 1)
            if np.abs(step).max() < 1e-3:
                break
        strengths = (found / np.sqrt(np.diag(np.linalg.inv(curvature))))[1:]
        if not len(used) or strengths.min() >= _MIN_STANDARD_ERRORS:
            break
        weakest = int(strengths.argmin())
        used, found = np.delete(used, weakest), np.delete(found, weakest + 1)
    weights[used] = (found[1:] / spreads[used]).round(3)
    return round(float(found[0] - means @ weights), 3), weights


def _rounded(rates: Numbers) -> Numbers:
    return np.clip(rates.round(4), 0.0001, 0.9999)


def _log_odds(rates: Numbers) -> Numbers:
    return np.log(rates / (1 - rates))


def _chance(log_odds: Numbers) -> Numbers:
    return 0.5 + np.tanh(log_odds / 2) / 2
