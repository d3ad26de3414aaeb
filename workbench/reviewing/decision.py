"""Decide whether an answer needs review, and say why."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from workbench.core.words import count, percent
from workbench.recipes.promise import is_same_model, why_void
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import Review, Risk
from workbench.reviewing.answer import Answer
from workbench.reviewing.doubt import Doubt
from workbench.reviewing.signals import ANY_FIELD, WHOLE_ANSWER, FieldEvidence, gather, whole_answer

BASE = "base"  # The weight that is added to every field.
NOT_CALIBRATED = "The recipe has not been calibrated, so nothing is accepted."

_MISSING = {
    "tokens": "the tokens' probabilities",
    "name_tokens": "the tokens' probabilities",
    "agreement": "the second model's answer",
}


class Decision(NamedTuple):
    needs_review: bool
    doubts: Sequence[Doubt]  # The fields to look at, the most doubtful first. Empty if it is accepted.
    risk: float = 1.0  # The estimated chance that the answer is wrong, or that its worst field is.
    veto: str = ""  # Why a promise that still holds does not cover this answer, whatever its risk.


def decide(recipe: Recipe, row: Mapping[str, Any], answer: Answer, *, void: str | None = None) -> Decision:
    """`void` is the caller's own reason why the promise does not cover this answer."""
    if not answer.is_usable:
        return _whole_review(answer, "The model gave no valid value.")
    review = recipe.review or Review()
    evidence, missing = gather(recipe, row, answer)
    risk = review.second_risk if answer.is_escalated else review.risk
    if (void := why_void(recipe) or void) or risk is None or not review.made_for:
        ranked = sorted((each.suspect.doubt() for each in evidence), key=lambda doubt: -doubt.score)
        whole = _whole_review(answer, void or NOT_CALIBRATED)
        return whole._replace(doubts=[*whole.doubts, *(doubt for doubt in ranked if doubt.reasons)])

    if review.per == "answer":
        evidence = [each for each in evidence if each.path not in review.unscored]
        if WHOLE_ANSWER in risk.error_rates or not evidence:
            evidence.append(whole_answer(answer))
    elif not evidence:
        return _whole_review(answer, "The answer has no fields.")
    chances = [1.0 if each.is_unlabelled(review) else _chance(risk, each) for each in evidence]
    order = sorted(range(len(evidence)), key=lambda position: -chances[position])
    total = 1 - math.prod(1 - each for each in chances) if review.per == "answer" else chances[order[0]]

    veto = ""
    if stranger := _other_model(recipe, risk, answer):
        veto = (
            f"The promise is void: the model changed since calibration, from {risk.served_by[0]} to "
            f"{stranger}. Its answers need review until you calibrate again."
        )
    elif answer.attempts > risk.most_attempts:
        veto = (
            f"Calibration did not cover answers that need more than {count(risk.most_attempts, 'attempt')}."
        )
    elif lacking := sorted(missing & risk.weights.keys()):
        needed = _MISSING.get(lacking[0], "the input's text")
        veto = f"Calibration relied on {needed}, which this run lacks."
    elif review.threshold is None:
        veto = "Calibration could promise nothing, so nothing is accepted."
    elif review.per == "answer":
        order = _enough_to_check(order, chances, review.threshold)
    elif len([each for each in chances if each <= review.threshold]) > (review.most_fields or 0):
        veto = "The answer has more fields than any that it was calibrated on."
    else:
        order = [position for position in order if chances[position] > review.threshold]
    doubts = [_doubt(evidence[at], chances[at], review, risk, veto) for at in order]
    return Decision(bool(doubts), doubts, total, veto)


def veto_notes(vetoes: Mapping[str, int]) -> list[str]:
    """From how many decisions had each veto."""
    return [f"For {count(number, 'answer')}: {veto}" for veto, number in sorted(vetoes.items()) if veto]


def _other_model(recipe: Recipe, risk: Risk, answer: Answer) -> str | None:
    """One that gave this answer, and none in calibration. To repeat the name asked for tells nothing."""
    asked = recipe.review.second_model if recipe.review and answer.is_escalated else recipe.model.name
    for name in sorted(answer.served_by) if risk.served_by else ():
        is_echo = f"/{asked}".endswith(f"/{name}")
        if not is_echo and not any(is_same_model(name, known) for known in risk.served_by):
            return name
    return None


def _whole_review(answer: Answer, reason: str) -> Decision:
    return Decision(True, [Doubt(location=(), value=answer.value, score=1.0, reasons=(reason,), span=None)])


def _enough_to_check(order: Sequence[int], chances: Sequence[float], threshold: float) -> list[int]:
    """The most doubtful fields, without which the answer would be accepted."""
    rest, all_right = list(order), 1.0
    while rest and 1 - (all_right := all_right * (1 - chances[rest[-1]])) <= threshold:
        rest.pop()
    return rest


def _rates(risk: Risk, evidence: FieldEvidence) -> tuple[float, float]:
    """How often this field was wrong, and this label."""
    field = risk.error_rates.get(evidence.field, risk.error_rates.get(ANY_FIELD, 0.5))
    return field, risk.error_rates.get(evidence.label, field)


def _chance(risk: Risk, evidence: FieldEvidence) -> float:
    field, label = (math.log(rate / (1 - rate)) for rate in _rates(risk, evidence))
    signals = evidence.signals | {BASE: 1.0, "field_record": field, "label_record": label - field}
    log_odds = sum(weight * signals.get(name, 0.0) for name, weight in risk.weights.items())
    return 0.5 + math.tanh(log_odds / 2) / 2


def _doubt(evidence: FieldEvidence, chance: float, review: Review, risk: Risk, veto: str) -> Doubt:
    suspect = evidence.suspect
    weighed = sorted(suspect.reasons, key=lambda each: -each.points * risk.weights.get(each.signal, 0.0))
    reasons = [veto, *(each.sentence for each in weighed if each.is_worth_saying)]
    field, label = _rates(risk, evidence)
    if evidence.is_unlabelled(review):
        reasons.append("No label covered this field in calibration.")
    elif evidence.field == WHOLE_ANSWER:
        reasons.append(
            f"In calibration, about {percent(field, digits=0)} of answers left something out "
            "or were out of order."
        )
    elif label > review.max_error:
        what = "field" if evidence.label == evidence.field else "label"
        reasons.append(f"In calibration, this {what} was wrong about {percent(label, digits=0)} of the time.")
    if not any(reasons):
        reasons.append(f"Its estimated chance of being wrong, {percent(chance)}, is too high to accept.")
    return Doubt(
        location=suspect.location,
        value=suspect.value,
        score=round(chance, 4),
        reasons=tuple(dict.fromkeys(filter(None, reasons))),
        span=suspect.span,
    )
