"""How much of a variant's results its recipe accepts, and how much of that is wrong."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from workbench.core.label_columns import is_partial
from workbench.core.values import Json, Location, scalars
from workbench.core.words import percent
from workbench.evaluation.results import Result
from workbench.recipes.promise import why_void
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import Review
from workbench.reviewing.decision import Decision, decide, veto_notes
from workbench.scoring.results import Score


class Acceptance(NamedTuple):
    """Of answers or of fields, as `review.per` says. Both are None for a recipe that is not calibrated."""

    share: float | None = None
    error: float | None = None  # Also None if nothing that has a label was accepted.
    note: str = ""


def acceptance(recipe: Recipe, results: Sequence[Result]) -> Acceptance:
    review = recipe.review
    if review is None or not review.made_for or not results or any(each.answer is None for each in results):
        return Acceptance()
    if void := why_void(recipe):
        return Acceptance(0.0, None, void)
    runs = Counter(result.case.key for result in results)
    total = accepted = scored = wrong = 0.0
    vetoes = Counter[str]()
    for result in results:
        assert result.answer
        decision, weight = decide(recipe, result.case.attached, result.answer), 1 / runs[result.case.key]
        vetoes[decision.veto] += 1
        value = result.answer.value
        units = 1 if review.per == "answer" else len(scalars(value) if result.answer.is_usable else ())
        verdicts = accepted_verdicts(review, decision, value, result.score, result.expected)
        total += weight * units
        accepted += weight * len(verdicts)
        scored += weight * (len(verdicts) - verdicts.count(None))
        wrong += weight * verdicts.count(True)
    share, error = accepted / total if total else 0.0, wrong / scored if scored else None
    note = f"Accepts {percent(share)} of {review.per}s with no review."
    if error is not None:
        note += f" Of those, {percent(error)} are wrong; the promise is at most {review.max_error * 100:g}%."
    return Acceptance(share, error, " ".join([note, *veto_notes(vetoes)]))


def accepted_verdicts(
    review: Review, decision: Decision, value: Json, score: Score | None, expected: Json
) -> list[bool | None]:
    """For each accepted answer or field, whether it is wrong. None where no label covers it."""
    doubted = {doubt.location for doubt in decision.doubts}
    if review.per == "field" and () not in doubted:
        return wrong_fields(score, expected, (each for each in scalars(value) if each[0] not in doubted))
    if decision.needs_review:
        return []
    return [None if score is None or score.right is None else not score.right]


def wrong_fields(
    score: Score | None, expected: Json, fields: Iterable[tuple[Location, Json]]
) -> list[bool | None]:
    """Whether each of a value's scalars is wrong. None where no label covers it."""
    scored: dict[Location, bool] = {}
    wrong_inside = set[Location]()  # A null may stand where a whole list or record is expected.
    for each in score.fields if score else ():
        if each.kind == "missing" and each.in_unpaired_item:
            wrong_inside.update(each.location[:length] for length in range(len(each.location)))
        elif each.kind not in ("order", "ungraded"):
            scored[each.location] = scored.get(each.location, False) or each.kind != "right"
            if each.kind != "right":
                wrong_inside.update(each.location[:length] for length in range(len(each.location)))
    is_whole_answer = score is not None and not is_partial(expected)

    def is_wrong(location: Location, value: Json) -> bool | None:
        if location in wrong_inside:
            return True
        for length in range(len(location), -1, -1):  # Its own verdict, or the nearest one around it.
            if location[:length] in scored:
                return scored[location[:length]]
        return False if value is None and is_whole_answer else None  # A null for a field with no value.

    return [is_wrong(location, value) for location, value in fields]
