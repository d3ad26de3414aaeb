"""`evaluate`: run recipes over a dataset, or read saved replies, and score the values."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from workbench.core.values import as_tuple
from workbench.core.words import count
from workbench.endpoints.demo import RECORDED_NOTE, plays_recording
from workbench.endpoints.limits import Limits
from workbench.errors import InputError
from workbench.evaluation.dataset import Case, Dataset, unscored_notes
from workbench.evaluation.grading import grading_for
from workbench.evaluation.report import Report, scored_report
from workbench.evaluation.saved_replies import read_replies
from workbench.evaluation.scoring import unlearned_cases
from workbench.evaluation.sending import send, wrong_last_time
from workbench.evaluation.slices import check_by
from workbench.evaluation.variant import VariantReport
from workbench.files.datasets import dataset_path, read_inputs
from workbench.files.records import Note, OnNote
from workbench.files.rows import encoding_if_needed
from workbench.history.store import History
from workbench.recipes.lint import require_sendable
from workbench.recipes.lint.names import check_scorer_path
from workbench.recipes.plan import RecipeSource, make_plan
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import distinct_name
from workbench.replaying.sources import SavedReplies, replies_of
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment, Variant
from workbench.running.send import SendMode
from workbench.scoring.score import ScorerFunction
from workbench.scoring.totals import check_measure

ProgressOption: TypeAlias = bool | Callable[[str], object]


def evaluate(
    recipes: RecipeSource | Iterable[RecipeSource] | Mapping[str, RecipeSource],
    dataset: Any,
    *,
    replies: "SavedReplies | None" = None,
    model: str | Sequence[str] | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
    repeats: int = 1,
    limit: int | None = None,
    only_wrong: bool = False,
    fresh: bool = False,
    resume: bool = False,
    measure: str = "right",
    by: str | None = None,
    scorers: Mapping[str, ScorerFunction] | None = None,
    grader: str | None = None,
    schema: Any = None,
    rules: Iterable[Any] = (),
    checks: Iterable[Any] = (),
    tools: Iterable[Callable[..., Any]] = (),
    now: datetime | None = None,
    history: History | None = None,
    limits: Limits | None = None,
    column: str | None = None,
    encoding: str | None = None,
    progress: ProgressOption = True,
) -> Report:
    """Score one or more recipes on a dataset: a file, a data frame or a list of rows with right answers.

    `by` names a column, or a field of the right answers, to give the figures for each of its values.
    With `replies`, saved replies are scored. Otherwise each input is sent, or its run is reused from the
    history. With a list of models, each recipe is run on each. Mistakes in the recipes, the dataset or the
    arguments raise a `WorkbenchError` before anything is sent. An endpoint error does not raise: its input is
    left out of the figures, and named in the report.
    """
    _check_arguments(
        replies is not None, repeats=repeats, limit=limit, only_wrong=only_wrong, fresh=fresh, resume=resume
    )
    check_measure(measure)
    say = reporter(progress)
    models = _models(model, has_replies=replies is not None)
    first = Connection(model=models[0], base_url=base_url, api_key=api_key, limits=limits or Limits())
    connection = first if len(models) == 1 else replace(first, model=None)
    named = _named(recipes)
    if replies is None:
        named = _on_models(named, first, models, is_named_by_model=not isinstance(model, str | None))
    added = as_tuple("rules", rules), as_tuple("checks", checks), as_tuple("tools", tools)
    variants = [_variant(name, recipe, schema, *added) for name, recipe in named.items()]
    loaded = [variant.recipe for variant in variants]
    check_scorers(scorers or {}, loaded)
    grading = grading_for(loaded, first, grader, is_sending=replies is None)

    notes: list[Note] = []
    names = {name: None for recipe in loaded for name in variables(recipe)} if replies is None else {}
    dataset_encoding = encoding if replies is None else encoding_if_needed(dataset, encoding)
    rows = read_inputs(dataset, variables=names, encoding=dataset_encoding, on_note=notes.append)
    data = Dataset.of(rows, loaded, dataset_path(dataset))
    cases = data.cases
    if by is not None:
        check_by(by, cases)
    if only_wrong:
        history = history or History()
        cases = wrong_last_time(_experiment(variants, cases, dataset, 1), cases, scorers, history)
        notes.append(
            Note(f"Only the inputs that were wrong last time: {len(cases):,} of {len(data.cases):,}.")
        )
    cases = _first_inputs(_without_learned(cases, loaded, notes.append), limit, notes.append)

    if replies is not None:
        for warning in require_sendable(loaded, []):
            say(str(warning))
        log = replies_of(
            replies, column=column, encoding=encoding_if_needed(replies, encoding), on_note=notes.append
        )
        collected = read_replies(log, variants, data, cases, notes.append)
    elif cases:
        experiment = _experiment(variants, cases, dataset, repeats)
        if any(plays_recording(recipe.model.name, recipe.name) for recipe in loaded):
            notes.append(Note(RECORDED_NOTE))
        collected = send(
            experiment,
            cases,
            history or History(),
            connection,
            mode=_send_mode(fresh=fresh, resume=resume),
            now=now,
            say=say,
            show_bar=bool(progress),
        )
    else:
        collected = [VariantReport(name=variant.name, recipe=variant.recipe) for variant in variants]

    unread = [str(note) for note in notes if note.is_incomplete]
    report = scored_report(
        [replace(variant, by=by, unread=unread) for variant in collected],
        scorers=scorers,
        grading=grading,
        measure=measure,
        notes=[*map(str, notes), *data.notes, *unscored_notes(cases)],
        say=say,
    )
    return replace(report, is_partial=only_wrong or limit is not None)


def _without_learned(cases: Sequence[Case], recipes: Sequence[Recipe], on_note: OnNote) -> Sequence[Case]:
    """An input that every variant learned from counts in no figure, so it is not sent."""
    kept = unlearned_cases(recipes, cases)
    if learned := {case.key for case in cases} - {case.key for case in kept}:
        whose = "the recipe" if len(recipes) == 1 else "every variant"
        which = f"{count(len(learned), 'input')} that {whose} learned from or has as examples"
        on_note(Note(f"Not counted: {which}, near copies included. Only other inputs show how well it does."))
    return kept


def _first_inputs(cases: Sequence[Case], limit: int | None, on_note: OnNote) -> Sequence[Case]:
    keys = list(dict.fromkeys(case.key for case in cases))
    if limit is not None and limit < len(keys):
        on_note(Note(f"Only the first {limit:,} of {len(keys):,} inputs."))
        chosen = set(keys[:limit])
        cases = [case for case in cases if case.key in chosen]
    if cases and all(case.expected is None for case in cases):
        raise InputError(f"None of the first {len(cases):,} inputs has a right answer. Raise the limit.")
    return cases


def _send_mode(*, fresh: bool, resume: bool) -> SendMode:
    if resume:
        return "resume"
    return "fresh" if fresh else "reuse"


def _models(model: str | Sequence[str] | None, *, has_replies: bool) -> Sequence[str | None]:
    if model is None or isinstance(model, str):
        return [model]
    models = list(model) if isinstance(model, Iterable) else []
    if not models or not all(isinstance(each, str) for each in models):
        raise InputError(f"`model` is {model!r}. Give a model's name, or a list of names.")
    if repeated := [name for name, times in Counter(models).items() if times > 1]:
        raise InputError(f"The model {repeated[0]} is given twice. To run it several times, use repeats.")
    if has_replies and len(models) > 1:
        raise InputError(
            "Saved replies are not sent to a model, so several cannot be compared. Give one or none."
        )
    return models


def _on_models(
    recipes: Mapping[str, Recipe],
    connection: Connection,
    models: Sequence[str | None],
    *,
    is_named_by_model: bool,
) -> dict[str, Recipe]:
    """Each recipe on each model, by the name of that variant."""
    variants = {}
    for name, recipe in recipes.items():
        for model in models:
            title = name
            if is_named_by_model:
                title = f"{name}: {model}" if len(recipes) > 1 else str(model)
            variants[title] = replace(connection, model=model).apply(recipe)
    return variants


def _check_arguments(
    has_replies: bool, *, repeats: int, limit: int | None, only_wrong: bool, fresh: bool, resume: bool
) -> None:
    for name, number in (("repeats", repeats), ("limit", limit)):
        if number is not None and (not isinstance(number, int) or number < 1):
            raise InputError(f"`{name}` is {number!r}. Give a whole number, 1 or more.")
    options = {"repeats": repeats > 1, "only wrong": only_wrong, "fresh": fresh, "resume": resume}
    for name, is_set in options.items():
        if has_replies and is_set:
            raise InputError(
                f"The option '{name}' chooses what to send, so it cannot be used with saved replies."
            )


def _named(given: RecipeSource | Iterable[RecipeSource] | Mapping[str, RecipeSource]) -> dict[str, Recipe]:
    """Name each variant after its recipe. Where names clash, use the file names, or what differs."""
    if isinstance(given, Mapping):
        return {name: load_recipe(source) for name, source in given.items()}
    sources = [given] if isinstance(given, Recipe | str | os.PathLike) else list(given)
    if not (recipes := list(map(load_recipe, sources))):
        raise InputError("There is no recipe to evaluate. Give at least one.")
    uses, named = Counter(recipe.name for recipe in recipes), dict[str, Recipe]()
    for source, recipe in zip(sources, recipes, strict=True):
        name = recipe.name
        if not isinstance(source, Recipe) and (uses[name] > 1 or name == Recipe().name):
            name = Path(source).stem
        named[distinct_name(name, recipe, named)] = recipe
    return named


def load_recipe(source: RecipeSource) -> Recipe:
    if not isinstance(source, Recipe | str | os.PathLike):
        raise InputError(f"A recipe was given as a {type(source).__name__}. Give a Recipe, or a file's path.")
    return source if isinstance(source, Recipe) else Recipe.load(source)


def _variant(
    name: str, recipe: Recipe, schema: Any, rules: Sequence[Any], checks: Sequence[Any], tools: Sequence[Any]
) -> Variant:
    """Whatever is data goes into the recipe, so that only runs that depend on code cannot be reused."""
    recipe = make_plan(recipe, schema=schema, rules=rules, checks=checks, tools=tools).recipe
    rules, checks = list(filter(callable, rules)), list(filter(callable, checks))
    return Variant(name, recipe, None if isinstance(schema, dict) else schema, rules, checks, tools)


def check_scorers(scorers: Mapping[str, ScorerFunction], recipes: Sequence[Recipe]) -> None:
    if not isinstance(scorers, Mapping) or not all(map(callable, scorers.values())):
        raise InputError('`scorers` must map paths to functions, such as {"$.summary": function}.')
    for path in scorers:
        if finding := check_scorer_path(path, [recipe.json_schema for recipe in recipes]):
            raise InputError(str(finding))


def _experiment(variants: Sequence[Variant], cases: Sequence[Case], dataset: Any, repeats: int) -> Experiment:
    path = dataset_path(dataset)
    return Experiment(
        name=variants[0].recipe.name + (f" on {Path(path).name}" if path else ""),
        variants=variants,
        rows=[case.input for case in cases],
        repeats=repeats,
        dataset=path,
    )


def reporter(progress: ProgressOption) -> Callable[[str], object]:
    """Where messages go: to the caller's function, to standard error, or nowhere."""
    if callable(progress):
        return progress
    return partial(print, file=sys.stderr) if progress else lambda _: None
