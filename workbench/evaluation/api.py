"""`evaluate`: run recipes over a dataset, or read saved replies, and score the values."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, TypeAlias

from workbench.core.values import as_tuple, shorten
from workbench.endpoints.demo import RECORDED_NOTE, plays_recording
from workbench.endpoints.limits import Limits
from workbench.errors import InputError
from workbench.evaluation.dataset import Case, Dataset, unscored_notes
from workbench.evaluation.grading import grading_for
from workbench.evaluation.report import Collected, Report
from workbench.evaluation.saved_replies import read_replies
from workbench.evaluation.scoring import notes_on, score_variants
from workbench.evaluation.sending import send, wrong_last_time
from workbench.files.datasets import dataset_path, read_inputs
from workbench.files.records import Note
from workbench.history.store import History
from workbench.recipes.lint import require_sendable
from workbench.recipes.lint.names import check_scorer_path
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import diff
from workbench.replaying.sources import SavedReplies, replies_of
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment, Variant
from workbench.running.plan import make_plan
from workbench.scoring.score import ScorerFunction
from workbench.scoring.totals import check_measure

RecipeSource: TypeAlias = Recipe | str | os.PathLike[str]
Progress: TypeAlias = bool | Callable[[str], object]


def evaluate(
    recipes: RecipeSource | Iterable[RecipeSource] | Mapping[str, RecipeSource],
    dataset: Any,
    *,
    replies: "SavedReplies | None" = None,
    model: str | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
    repeats: int = 1,
    limit: int | None = None,
    only_wrong: bool = False,
    fresh: bool = False,
    measure: str = "right",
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
    progress: Progress = True,
) -> Report:
    """Score one or more recipes on a dataset: a file, a data frame or a list of rows with right answers.

    With `replies`, saved replies are scored. Otherwise each input is sent, or its run is reused from the
    history. Mistakes in the recipes, the dataset or the arguments raise a `WorkbenchError` before anything
    is sent. An endpoint error does not raise: its input is left out of the figures, and named in the report.
    """
    _check_arguments(replies is not None, repeats=repeats, limit=limit, only_wrong=only_wrong, fresh=fresh)
    check_measure(measure)
    say = reporter(progress)
    connection = Connection(model=model, base_url=base_url, api_key=api_key, limits=limits or Limits())
    added = as_tuple("rules", rules), as_tuple("checks", checks), as_tuple("tools", tools)
    variants = [
        _variant(name, connection.apply(recipe) if replies is None else recipe, schema, *added)
        for name, recipe in _named(recipes).items()
    ]
    loaded = [variant.recipe for variant in variants]
    check_scorers(scorers or {}, loaded)
    grading = grading_for(loaded, connection, grader, is_sending=replies is None)

    notes: list[Note] = []
    names = {name: None for recipe in loaded for name in variables(recipe)} if replies is None else {}
    data = Dataset.of(read_inputs(dataset, variables=names, encoding=encoding, on_note=notes.append), loaded)
    cases = data.cases
    if only_wrong:
        history = history or History()
        cases = wrong_last_time(_experiment(variants, cases, dataset, 1), cases, scorers, history)
        notes.append(
            Note(f"Only the inputs that were wrong last time: {len(cases):,} of {len(data.cases):,}.")
        )
    if limit is not None and limit < len(cases):
        notes.append(Note(f"Only the first {limit:,} of {len(cases):,} inputs."))
        cases = cases[:limit]
    if cases and all(case.expected is None for case in cases):
        raise InputError(f"None of the first {len(cases):,} inputs has a right answer. Raise the limit.")

    if replies is not None:
        for warning in require_sendable(loaded, []):
            say(str(warning))
        log = replies_of(replies, column=column, encoding=encoding, on_note=notes.append)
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
            mode="fresh" if fresh else "reuse",
            now=now,
            say=say,
            show_bar=bool(progress),
        )
    else:
        collected = [Collected(variant.name, variant.recipe) for variant in variants]

    reports = score_variants(collected, scorers, grading, say)
    return Report(
        variants=reports,
        measure=measure,
        notes=[*map(str, notes), *unscored_notes(cases), *notes_on(reports)],
        unread=[str(note) for note in notes if note.is_incomplete],
    )


def _check_arguments(
    has_replies: bool, *, repeats: int, limit: int | None, only_wrong: bool, fresh: bool
) -> None:
    for name, number in (("repeats", repeats), ("limit", limit)):
        if number is not None and (not isinstance(number, int) or number < 1):
            raise InputError(f"`{name}` is {number!r}. Give a whole number, 1 or more.")
    for name, is_set in (("repeats", repeats > 1), ("only wrong", only_wrong), ("fresh", fresh)):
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
    for number, (source, recipe) in enumerate(zip(sources, recipes, strict=True), 1):
        name = recipe.name
        if not isinstance(source, Recipe) and (uses[name] > 1 or name == Recipe().name):
            name = Path(source).stem
        elif name in named and (changes := diff(named[name], recipe)):
            name = shorten(f"{name} ({', '.join(change.label for change in changes)})")
        named[f"{name} #{number}" if name in named else name] = recipe
    return named


def load_recipe(source: RecipeSource) -> Recipe:
    if not isinstance(source, Recipe | str | os.PathLike):
        raise InputError(f"A recipe was given as a {type(source).__name__}. Give a Recipe, or a file's path.")
    return source if isinstance(source, Recipe) else Recipe.load(source)


def _variant(
    name: str, recipe: Recipe, schema: Any, rules: Sequence[Any], checks: Sequence[Any], tools: Sequence[Any]
) -> Variant:
    """Whatever is data goes into the recipe, so that only runs that depend on code cannot be reused."""
    recipe = make_plan(recipe, schema=schema, rules=rules, checks=checks).recipe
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


def reporter(progress: Progress) -> Callable[[str], object]:
    """Where messages go: to the caller's function, to standard error, or nowhere."""
    return progress if callable(progress) else _print_message if progress else lambda _: None


def _print_message(message: str) -> None:
    print(message, file=sys.stderr)
