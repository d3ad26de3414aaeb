"""`calibrate`: from labelled runs, a recipe that accepts each answer or sends it to review."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from workbench.calibration.curve import trace_curve
from workbench.calibration.fitting import fit
from workbench.calibration.logged import logged_variants
from workbench.calibration.observing import (
    answer_of,
    distinct_inputs,
    label_gaps,
    labelled_lines,
    observe,
    scored_by_input,
    unscored_paths,
)
from workbench.calibration.policy import Policy, check_max_error
from workbench.calibration.queue import FROM_QUEUE
from workbench.core.words import count
from workbench.endpoints.demo import DEMO, is_demo
from workbench.endpoints.limits import Limits
from workbench.errors import InputError
from workbench.evaluation.api import ProgressOption, evaluate, load_recipe
from workbench.evaluation.report import Report
from workbench.evaluation.results import Result
from workbench.evaluation.sending import AlreadyFinished
from workbench.evaluation.variant import VariantReport
from workbench.history.store import History
from workbench.recipes.plan import RecipeSource
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import Review
from workbench.replaying.sources import SavedReplies
from workbench.reviewing.signals import LABELLED_SIGNALS, TOKEN_SIGNALS
from workbench.running.connection import Connection
from workbench.running.send import NotBegun
from workbench.scoring.expected import is_blank
from workbench.scoring.results import field_name
from workbench.scoring.score import ScorerFunction


def calibrate(
    recipe: RecipeSource,
    dataset: Any,
    *,
    max_error: float = 0.05,
    per: Literal["answer", "field"] = "answer",
    replies: "SavedReplies | None" = None,
    model: str | None = None,
    second_model: str | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
    resume: bool = False,
    scorers: Mapping[str, ScorerFunction] | None = None,
    grader: str | None = None,
    schema: Any = None,
    rules: Iterable[Any] = (),
    checks: Iterable[Any] = (),
    tools: Iterable[Callable[..., Any]] = (),
    history: History | None = None,
    limits: Limits | None = None,
    column: str | None = None,
    encoding: str | None = None,
    progress: ProgressOption = True,
) -> Policy:
    """Find the most that can be accepted while at most `max_error` of it is wrong, with 95% confidence.

    Each input is sent afresh, unless `replies` are given. `second_model` answers again where the first
    answer would need review. The other arguments are those of `evaluate`.
    """
    check_max_error(max_error)
    if per not in ("answer", "field"):
        raise InputError(f'`per` is {per!r}. Give "answer" or "field".')
    if not isinstance(model, str | None):
        raise InputError(f"`model` is {model!r}. A promise is about one model, so give one name.")
    connection = Connection(model=model, base_url=base_url, api_key=api_key)
    original = connection.apply(load_recipe(recipe))
    wanted = original.review or Review()
    # Any review section makes `evaluate` keep each answer's signals.
    sent = original.edit({"review": {"per": per}})
    second_model = second_model or wanted.second_model
    if second_model:
        sent.edit({"review.second_model": second_model})  # Refuses a bad name before anything is sent.
    if replies is None and not is_demo(sent.model.name):
        sent = sent.edit({"model.logprobs": True})
    score = partial(
        evaluate, dataset=dataset, scorers=scorers, grader=grader, schema=schema, rules=rules, checks=checks,
        tools=tools, history=history, limits=limits, column=column, encoding=encoding, progress=progress,
    )  # fmt: skip

    if replies is not None:
        reports = [score(sent, replies=replies, base_url=base_url, api_key=api_key, resume=resume)]
        variants = logged_variants(reports[0], sent.model.name, second_model)
    else:
        connections = [connection]
        if second_model:
            connections.append(connection.for_second_model(sent, second_model))
            connections[1].check([connections[1].apply(sent)])
        reports = _send(score, sent, connections, resume=resume)
        variants = [report.variants[0] for report in reports]
    if unread := [note for report in reports for note in report.variants[0].unread]:
        raise InputError(f"A promise needs the whole file. {unread[0]}")
    code = (variants[0].recipe.review or Review()).code
    review = Review(per=per, second_model=second_model, ask=wanted.ask, code=code)
    policy = _policy(variants, review, max_error, asked_for_logprobs=original.model.logprobs)
    notes = dict.fromkeys([*policy.notes, *(note for report in reports for note in report.notes)])
    return replace(policy, notes=list(notes))


def _send(
    score: Callable[..., Report], recipe: Recipe, connections: Sequence[Connection], *, resume: bool
) -> list[Report]:
    """The first model answers every input, and then the second. A stop may have come during either."""

    def send(connection: Connection, **mode: bool) -> Report:
        address = {"model": connection.model, "base_url": connection.base_url, "api_key": connection.api_key}
        return _require_answers(score(recipe, **address, **mode))

    if not resume or len(connections) == 1:
        return [send(each, fresh=not resume, resume=resume) for each in connections]
    first, second = connections
    with suppress(AlreadyFinished):
        return [send(first, resume=True), send(second, fresh=True)]
    try:
        of_second = send(second, resume=True)
    except NotBegun:
        of_second = send(second, fresh=True)
    return [send(first), of_second]  # The first model's runs are taken from the history.


def _require_answers(report: Report) -> Report:
    variant = report.variants[0]
    if variant.left_out and len(variant.left_out) >= len(variant.results):
        raise InputError(
            f"Most inputs got no answer from {variant.recipe.model.name}. {variant.left_out[0].reason} "
            "When that is mended, --resume or resume=True sends only the rest."
        )
    return report


def _policy(
    variants: Sequence[VariantReport], review: Review, max_error: float, *, asked_for_logprobs: bool
) -> Policy:
    if ungraded := [
        each for variant in variants for each in variant.left_out if each.result in variant.ungraded
    ]:
        raise InputError(f"Nothing can be promised while a run is ungraded. {ungraded[0].reason}")
    recipe, scored = variants[0].recipe, [scored_by_input(variant) for variant in variants]
    shared = [key for key in scored[0] if key in scored[-1]]
    groups = variants[0].groups
    keys = distinct_inputs(shared, groups)
    first, second = ([results[key] for key in keys] for results in (scored[0], scored[-1]))
    is_unbiased, gaps = _outside_queue(variants[0], [groups[key] for key in keys]), label_gaps(first)
    counted = is_unbiased & np.array([not own for own in gaps], dtype=bool)
    unanswered = {each.case.key for variant in variants for each in variant.left_out}.difference(shared)
    is_chain = len(variants) > 1 and review.ask == "in_doubt"

    logged = sorted({result.model for result in first if result.model})
    review = review.model_copy(
        update={
            "labelled": labelled_lines(recipe, first, second if is_chain else ()),
            "unscored": tuple(unscored_paths([*first, *second])),
            "models": (recipe.model.name, *logged),
        }
    )
    recipe = recipe.edit({"review": review})
    pairs = list(zip(first, second, strict=True))
    answers = [answer_of(own, other if len(variants) > 1 and not is_chain else None) for own, other in pairs]
    observed = [observe(recipe, first, answers)]
    if is_chain:
        observed.append(
            observe(recipe, second, [answer_of(own, other, is_escalated=True) for other, own in pairs])
        )
    stages = [(each, fit(each, per_answer=review.per == "answer")) for each in observed]

    used = {name for _, each in stages for name in each.risk.weights}
    changes: dict[str, Any] = {"model.logprobs": asked_for_logprobs or not used.isdisjoint(TOKEN_SIGNALS)}
    changes |= {
        name: each.risk
        for name, (_, each) in zip(("review.risk", "review.second_risk"), stages, strict=False)
    }
    if used.isdisjoint(LABELLED_SIGNALS):
        changes["review.labelled"] = ""
    return Policy(
        fitted=recipe.edit(changes),
        curve=trace_curve(stages, counted, per_answer=review.per == "answer"),
        max_error=max_error,
        inputs=int(counted.sum()),
        notes=_notes(
            review,
            first,
            gaps,
            unanswered=len(unanswered),
            copies=len(shared) - len(keys),
            from_queue=int((~is_unbiased).sum()),
        ),
        costs=[variant.cost_per_run for variant in variants],
    )


def _outside_queue(variant: VariantReport, groups: Sequence[int]) -> Any:
    """For each group of near copies, whether it has a label that did not come from the review queue."""
    own = {
        variant.groups[each.case.key] for each in variant.results if is_blank(each.input.get(FROM_QUEUE, ""))
    }
    return np.array([group in own for group in groups], dtype=bool)


def _notes(
    review: Review,
    results: Sequence[Result],
    gaps: Sequence[set[str]],
    *,
    unanswered: int,
    copies: int,
    from_queue: int,
) -> list[str]:
    notes = []
    if review.models == (DEMO,) and not any(result.started for result in results):
        notes.append(
            "Neither the recipe nor the log names a model, so running any model voids the promise. Name the "
            "one that gave these replies, with --model or model=."
        )
    if unanswered:
        notes.append(f"Left out, for lack of a reply to this recipe: {count(unanswered, 'input')}.")
    if partly := [own for own in gaps if own]:
        names = ", ".join(map(field_name, sorted(set().union(*partly))[:10]))
        notes.append(
            f"{count(len(partly), 'input')} did not count towards the bound, for lack of a label for "
            f"{names}. Fill those cells, with null where nothing should be given, or remove their columns."
        )
    if copies:
        notes.append(f"Left out as near copies of other inputs: {count(copies, 'input')}.")
    if from_queue:
        notes.append(f"{count(from_queue, 'label')} from the review queue helped the fit, but not the bound.")
    if review.unscored:
        names = ", ".join(map(field_name, review.unscored[:10]))
        effect = "the promise is not about them" if review.per == "answer" else "they always need review"
        notes.append(f"No label covers these fields, so {effect}: {names}.")
    if review.per == "field" and any(
        each.kind == "missing" for result in results if result.score for each in result.score.fields
    ):
        notes.append("The promise is about the fields that an answer has, and not those that it leaves out.")
    return notes
