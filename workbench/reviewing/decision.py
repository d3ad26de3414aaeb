"""Decide whether an answer needs review, and say why."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple

from workbench.core.attachments import message_text
from workbench.core.messages import Request
from workbench.core.values import dump, json_path
from workbench.errors import WorkbenchError
from workbench.recipes.prompt import build_prompt
from workbench.recipes.recipe import Recipe, Review, Risk, to_data
from workbench.reviewing.answer import Answer
from workbench.reviewing.signals import ANY_FIELD, WHOLE_ANSWER, FieldEvidence, gather, whole_answer
from workbench.schema.describe import describe_schema
from workbench.scoring.doubt import Doubt

BASE = "base"  # The weight that is added to every field.
NOT_CALIBRATED = "The recipe has not been calibrated, so nothing is accepted."

# These change how a reply arrives, and not what it says.
_DELIVERY = ("name", "needs_base_url", "logprobs", "stream")
_MISSING = {"tokens": "the tokens' probabilities", "name_tokens": "the tokens' probabilities"} | {
    "agreement": "the second model's answer"
}


class Decision(NamedTuple):
    needs_review: bool
    doubts: Sequence[Doubt]  # The fields to look at, the most doubtful first. Empty if it is accepted.
    risk: float = 1.0  # The estimated chance that the answer is wrong, or that its worst field is.


def made_for(recipe: Recipe) -> dict[str, str]:
    """A short hash of each part of the recipe that a promise depends on, but for the model's name."""
    review = recipe.review or Review()
    parts = {
        "prompt": to_data([recipe.prompt, recipe.routes, recipe.tools]),
        # As the model is told it, so that a class with the same fields is the same schema.
        "schema": recipe.json_schema and describe_schema(recipe.json_schema),
        "model settings": {key: item for key, item in to_data(recipe.model).items() if key not in _DELIVERY},
        "repairs, rules or retries": to_data([recipe.repair, recipe.rules, recipe.checks, recipe.retry]),
        "splitting": to_data(recipe.split),
        "review section": to_data(review.model_copy(update={"made_for": {}, "promise": ""})),
    }
    return {name: "#" + sha256(dump(part).encode()).hexdigest()[:8] for name, part in parts.items()}


_void_reasons: dict[int, tuple[Recipe, str | None]] = {}


def why_void(recipe: Recipe) -> str | None:
    """Why the recipe's promise no longer holds. None if it does, or if the recipe made none."""
    if recipe.review is None or not recipe.review.made_for:
        return None
    # Hashing a pool of examples takes longer than deciding. The entry holds the recipe, and so its id.
    if (known := _void_reasons.get(id(recipe))) is None:
        changed = [name for name, now in made_for(recipe).items() if recipe.review.made_for.get(name) != now]
        if not is_calibrated_on(recipe.review, recipe.model.name):
            changed.append("model")
        if len(_void_reasons) >= 32:
            _void_reasons.clear()
        known = _void_reasons[id(recipe)] = recipe, void_sentence(changed) if changed else None
    return known[1]


def has_promise(recipe: Recipe) -> bool:
    review = recipe.review
    return bool(review and review.made_for and review.threshold is not None and not why_void(recipe))


def why_void_for_call(recipe: Recipe, row: Mapping[str, Any], model: str, request: Request) -> str | None:
    """An application's own call is checked by the recipe, but need not have been made from it."""
    if recipe.review is None or not recipe.review.made_for:
        return None
    if not is_calibrated_on(recipe.review, model):
        return void_sentence(["model"])
    with suppress(WorkbenchError):
        # The last message is the call's input, with any words that the application put around it.
        sent, own = request.messages[:-1], build_prompt(recipe, row).messages[:-1]
        if list(map(message_text, sent)) == list(map(message_text, own)):
            return None
    return void_sentence(["prompt"])


def is_calibrated_on(review: Review, model: str) -> bool:
    """A log names a model without its endpoint."""
    without_endpoint = (name.partition("/")[2] for name in review.models)
    return model in review.models or model.partition("/")[2] in review.models or model in without_endpoint


def void_sentence(changed: Iterable[str]) -> str:
    return (
        f"The promise is void: the {' and the '.join(changed)} changed since calibration. "
        "Every answer needs review until you calibrate again."
    )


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
        evidence = [each for each in evidence if _path(each) not in review.unscored]
        if WHOLE_ANSWER in risk.error_rates or not evidence:
            evidence.append(whole_answer(answer))
    elif not evidence:
        return _whole_review(answer, "The answer has no fields.")
    chances = [1.0 if _path(each) in review.unscored else _chance(risk, each) for each in evidence]
    order = sorted(range(len(evidence)), key=lambda position: -chances[position])
    total = 1 - math.prod(1 - each for each in chances) if review.per == "answer" else chances[order[0]]

    veto = ""
    if lacking := sorted(missing & risk.weights.keys()):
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
    return Decision(bool(doubts), doubts, total)


def _path(evidence: FieldEvidence) -> str:
    return json_path(evidence.suspect.location, any_index=True)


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
    if _path(evidence) in review.unscored:
        reasons.append("No label covered this field in calibration.")
    elif evidence.field == WHOLE_ANSWER:
        reasons.append(
            f"In calibration, about {field:.0%} of answers left something out or were out of order."
        )
    elif label > review.max_error:
        what = "field" if evidence.label == evidence.field else "label"
        reasons.append(f"In calibration, this {what} was wrong about {label:.0%} of the time.")
    if not any(reasons):
        reasons.append(f"Its estimated chance of being wrong, {chance:.1%}, is too high to accept.")
    return Doubt(
        location=suspect.location,
        value=suspect.value,
        score=round(chance, 4),
        reasons=tuple(dict.fromkeys(filter(None, reasons))),
        span=suspect.span,
    )
