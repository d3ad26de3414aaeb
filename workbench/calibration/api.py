"""`calibrate`: from labelled runs, a recipe that accepts each answer or sends it to review."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np

from workbench.calibration.curve import trace_curve
from workbench.calibration.fitting import Flags, fit
from workbench.calibration.logged import logged_variants
from workbench.calibration.observing import (
    distinct_inputs,
    label_gaps,
    labelled_items,
    labelled_lines,
    most_attempts,
    observe,
    scored_by_input,
    unscored_paths,
)
from workbench.calibration.policy import Policy, check_max_error
from workbench.core.words import count
from workbench.endpoints.demo import DEMO, is_demo
from workbench.endpoints.limits import Limits
from workbench.errors import InputError
from workbench.evaluation.api import ProgressOption, evaluate, load_recipe
from workbench.evaluation.report import Report
from workbench.evaluation.results import Result
from workbench.evaluation.sending import AlreadyFinished
from workbench.evaluation.variant import VariantReport
from workbench.history.labels import FROM_QUEUE
from workbench.history.store import History
from workbench.recipes.plan import RecipeSource
from workbench.recipes.promise import BEING_CALIBRATED
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import Review, Risk
from workbench.replaying.sources import SavedReplies
from workbench.reviewing.signals import LABELLED_SIGNALS, TOKEN_SIGNALS
from workbench.running.connection import Connection
from workbench.running.records import USABLE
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
    sent = original.edit({"review": {"per": per, "promise": BEING_CALIBRATED}})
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
    of_first = None
    with suppress(AlreadyFinished):
        of_first = send(first, resume=True)
    try:
        of_second = send(second, resume=True)
    except (NotBegun, AlreadyFinished) as error:
        if of_first is None and isinstance(error, AlreadyFinished):
            raise
        of_second = send(second, fresh=True)  # A finished pass may be that of an earlier calibration.
    return [of_first or send(first), of_second]  # If finished, the first model's runs come from the history.


def _require_answers(report: Report) -> Report:
    variant = report.variants[0]
    is_stopped = any(each.result is None for each in variant.left_out)
    is_most = len(variant.left_out) >= max(len(variant.results), 1)
    if is_stopped or is_most:
        which = "Most inputs" if is_most else count(len(variant.left_out), "input")
        raise InputError(
            f"{which} got no answer from {variant.recipe.model.name}. {variant.left_out[0].reason} "
            "When that is mended, --resume or resume=True sends only the rest."
        )
    return report


class _Sample(NamedTuple):
    """One answer of each model to each distinct input. With one model, both lists are the same."""

    first: list[Result]
    second: list[Result]
    counted: Flags  # Whether the input counts towards the bound. All of them help the fit.
    notes: list[str]


def _sample(variants: Sequence[VariantReport]) -> _Sample:
    for variant in variants:
        if ungraded := [each for each in variant.left_out if each.result in variant.ungraded]:
            raise InputError(f"Nothing can be promised while a run is ungraded. {ungraded[0].reason}")
    first, second, groups = scored_by_input(variants[0]), scored_by_input(variants[-1]), variants[0].groups
    shared = [key for key in first if key in second]
    keys = distinct_inputs(shared, groups)
    unbiased_groups = {
        groups[each.case.key] for each in variants[0].results if is_blank(each.input.get(FROM_QUEUE, ""))
    }
    from_queue = {key for key in keys if groups[key] not in unbiased_groups}
    gaps = label_gaps({key: first[key] for key in keys})

    notes = []
    if unanswered := {each.case.key for variant in variants for each in variant.left_out}.difference(shared):
        notes.append(f"Left out, for lack of a reply to this recipe: {count(len(unanswered), 'input')}.")
    if gaps:
        notes.append(
            f"{count(len(gaps), 'input')} did not count towards the bound, for lack of a label for "
            f"{_field_names(set().union(*gaps.values()))}. Fill those cells, with null where nothing should "
            "be given, or remove their columns."
        )
    if copies := len(shared) - len(keys):
        notes.append(f"Left out as near copies of other inputs: {count(copies, 'input')}.")
    if from_queue:
        labels = count(len(from_queue), "label")
        notes.append(f"{labels} from the review queue helped the fit, but not the bound.")
    counted = np.array([key not in from_queue and key not in gaps for key in keys], dtype=bool)
    return _Sample([first[key] for key in keys], [second[key] for key in keys], counted, notes)


def _policy(
    variants: Sequence[VariantReport], review: Review, max_error: float, *, asked_for_logprobs: bool
) -> Policy:
    first, second, counted, notes = _sample(variants)
    recipe, is_chain = variants[0].recipe, len(variants) > 1 and review.ask == "in_doubt"
    unscored = unscored_paths([*first, *second])
    answers = [*compress(first, counted), *compress(second if is_chain else (), counted)]
    review = review.model_copy(
        update={
            "labelled": labelled_lines(recipe, first, second if is_chain else ()),
            "unscored": tuple(unscored),
            "labelled_items": labelled_items(answers, unscored),
            "models": (recipe.model.name, *sorted({result.model for result in first if result.model})),
        }
    )
    recipe = recipe.edit({"review": review})
    is_compared = len(variants) > 1 and not is_chain
    observed = [observe(recipe, first, second if is_compared else None)]
    if is_chain:
        observed.append(observe(recipe, second, first, is_escalated=True))
    fits = list(map(fit, observed))

    used = {name for each in fits for name in each.risk.weights}
    changes = {
        "model.logprobs": asked_for_logprobs or not used.isdisjoint(TOKEN_SIGNALS),
        "review.risk": _with_scope(fits[0].risk, first, recipe.model.name),
        "review.second_risk": _with_scope(fits[1].risk, second, recipe.model.name) if is_chain else None,
        "review.labelled": "" if used.isdisjoint(LABELLED_SIGNALS) else review.labelled,
    }
    caveats = list(_caveats(recipe, review, first))
    return Policy(
        fitted=recipe.edit(changes),
        curve=trace_curve(fits, counted),
        max_error=max_error,
        inputs=int(counted.sum()),
        notes=[*notes, *caveats],
        caveats=caveats,
        failed=len([each for variant in variants for each in variant.left_out if each.result]),
        costs=[variant.cost_per_run for variant in variants],
    )


def _with_scope(risk: Risk, results: Sequence[Result], asked_for: str) -> Risk:
    models = {name for each in results if each.answer for name in each.answer.served_by}
    if not any(each.started for each in results):  # A log may hold the name asked for, such as an alias.
        models -= {asked_for, asked_for.partition("/")[2]}
    scope = {"most_attempts": most_attempts(results), "served_by": tuple(sorted(models))}
    return risk.model_copy(update=scope)


def _caveats(recipe: Recipe, review: Review, results: Sequence[Result]) -> Iterator[str]:
    if review.models == (DEMO,) and not any(result.started for result in results):
        yield (
            "Neither the recipe nor the log names a model, so running any model voids the promise. Name the "
            "one that gave these replies, with --model or model=."
        )
    if review.unscored:
        effect = "the promise is not about them" if review.per == "answer" else "they always need review"
        yield f"No label covers these fields, so {effect}: {_field_names(review.unscored)}."
    if review.labelled_items:
        yield (
            f"No label covers every item of {_field_names(review.labelled_items)}, so items at other "
            "positions always need review. To cover them, label each list as a whole."
        )
    has_invalid = any(each.reply and each.outcome not in USABLE for each in results)
    if has_invalid and most_attempts(results) == 1 < recipe.retry.attempts:
        yield "The log lacks the retries of its invalid replies, so a retried answer always needs review."
    kinds = {each.kind for result in results if result.score for each in result.score.fields}
    if review.per == "field" and "missing" in kinds:
        yield "The promise is about the fields that an answer has, and not those that it leaves out."


def _field_names(paths: Iterable[str]) -> str:
    names = list(map(field_name, sorted(paths)))
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
