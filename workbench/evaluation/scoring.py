"""Score the results of each variant, and say what the figures leave out."""

import gc
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from workbench.core.words import count
from workbench.evaluation.dataset import Case, name_some
from workbench.evaluation.grading import Grading
from workbench.evaluation.results import LeftOut
from workbench.evaluation.variant import VariantReport
from workbench.recipes.near_copies import learned_rows
from workbench.recipes.recipe import Recipe
from workbench.running.send import reuse_note
from workbench.scoring.results import field_name
from workbench.scoring.score import Scorer, ScorerFunction

_MAX_LISTED_WARNINGS = 10
_LEARNED = "The recipe learned from it, or from a near copy."


def scored_variants(
    variants: Sequence[VariantReport],
    scorers: Mapping[str, ScorerFunction] | None,
    grading: Grading,
    say: Callable[[str], object] | None,
) -> list[VariantReport]:
    variants = list(map(_without_learned, variants))
    scored = [_scored(each, scorers, grading) for each in variants]
    if not grading.missing:
        return scored
    if say:
        say(f"Asking the grader about {count(len(grading.missing), 'value')}.")
    grading.ask_missing()
    return [_scored(each, scorers, grading) for each in variants]


def notes_on(variants: Sequence[VariantReport]) -> list[str]:
    return [*(note for variant in variants for note in _notes_on(variant)), *_notes_on_source(variants)]


def learned_inputs(recipe: Recipe, cases: Iterable[Case]) -> set[str]:
    """The keys of the inputs that the recipe learned from, and of near copies of them."""
    distinct = list({case.key: case for case in cases}.values())
    return {distinct[position].key for position in learned_rows(recipe, [case.attached for case in distinct])}


def unlearned_cases(recipes: Sequence[Recipe], cases: Sequence[Case]) -> Sequence[Case]:
    """Without the inputs that all of the recipes learned from, so that scoring the rest finds no more.

    What is a near copy depends on how rare its words are among the inputs, so removing some can show others.
    """
    while learned := set.intersection(*(learned_inputs(recipe, cases) for recipe in recipes)):
        cases = [case for case in cases if case.key not in learned]
    return cases


def _without_learned(variant: VariantReport) -> VariantReport:
    cases = [each.case for each in variant.results] + [each.case for each in variant.left_out]
    keys = learned_inputs(variant.recipe, cases)
    if not keys:
        return variant
    runs = [*(LeftOut(each.case, _LEARNED, each) for each in variant.results), *variant.left_out]
    return replace(
        variant,
        results=[each for each in variant.results if each.case.key not in keys],
        left_out=[each for each in variant.left_out if each.case.key not in keys],
        learned=[each._replace(reason=_LEARNED) for each in runs if each.case.key in keys],
    )


@contextmanager
def garbage_collector_paused() -> Iterator[None]:
    """Scores are many small tuples that all stay alive. Searching them for cycles would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@garbage_collector_paused()
def _scored(
    variant: VariantReport, functions: Mapping[str, ScorerFunction] | None, grading: Grading
) -> VariantReport:
    scorer = Scorer(variant.recipe.scoring, functions, schema=variant.recipe.json_schema)
    variant = replace(variant, scorer=scorer)
    results, left_out = [], list(variant.left_out)
    for result in sorted(variant.results, key=lambda each: (each.case.number, each.repeat)):
        if result.expected is None:
            results.append(result)
            continue
        scored = variant.scored(result, grader=grading.look_up)
        if scored.score and scored.score.right is None and scored.score.fields:
            left_out.append(LeftOut(result.case, grading.failure, scored))
        else:
            results.append(scored)
    return replace(variant, results=results, left_out=left_out)


def _notes_on(variant: VariantReport) -> Iterator[str]:
    by_reason: dict[str, list[Case]] = defaultdict(list)
    for each in variant.left_out:
        by_reason[each.reason].append(each.case)
    groups = list(by_reason.items())
    for reason, cases in groups[:3]:
        names = name_some(cases, 2)
        subject = "" if reason.startswith(f"{names} ") else f"{names}. "  # A document's error names it.
        yield f"Left out of {variant.name}: {subject}{reason}"
    if rest := [case for _, cases in groups[3:] for case in cases]:
        yield f"Also left out of {variant.name}, for other reasons: {name_some(rest, 10)}."
    unread = list(dict.fromkeys(each.unread for each in variant.results if each.unread))
    yield from unread[:3]
    if rest_unread := unread[3:]:
        yield f"Not all was read of {count(len(rest_unread), 'more input')}. Each run's note says why."
    if variant.ungraded:
        yield f"{variant.name} has no score while {count(len(variant.ungraded), 'run')} cannot be graded."
    if learned := {each.case.key for each in variant.learned}:
        yield (
            f"Not counted for {variant.name}: {count(len(learned), 'input')} that it learned from or has as "
            "examples, near copies included."
        )
    if variant.queue_note:
        yield f"{variant.name}: {variant.queue_note}"
    if disordered := [each.score for each in variant.wrong if each.score and each.score.is_only_out_of_order]:
        path = disordered[0].mismatches[0].field
        yield (
            f"In {count(len(disordered), 'run')} of {variant.name}, only the order of a list is wrong. If "
            f"the order of {field_name(path)} does not matter, add `{path}: unordered` under `scoring`."
        )
    if note := variant.acceptance.note:
        yield f"{variant.name}: {note}"
    yield from variant.unchecked[:_MAX_LISTED_WARNINGS]
    if variant.recipe.json_schema is None:
        yield (
            f"The recipe {variant.recipe.name!r} has no schema, so any JSON counts as valid, except for "
            "a saved reply with a schema of its own."
        )
    if ignored := [path for path, each in variant.recipe.scoring.items() if each.ignore]:
        yield f"Not scored, as the recipe's `scoring` says: {', '.join(ignored)}."


def _notes_on_source(variants: Sequence[VariantReport]) -> Iterator[str]:
    """Where the runs came from."""
    cases = [result.case for variant in variants for result in variant.results]
    rows, inputs = len({case.number for case in cases}), len({case.key for case in cases})
    if inputs < rows:
        yield (
            f"The {rows:,} rows hold only {count(inputs, 'distinct input')}. "
            "Each input counts once, however many rows it has."
        )
    reused = [each for variant in variants for each in variant.results if each.reused]
    if note := reuse_note([each.started for each in reused if each.started], len(cases)):
        yield f"{note} To send them again, use --fresh or fresh=True."
    if any(variant.scripted for variant in variants):
        yield "The demo model's replies are scripted, so these figures say nothing about a prompt or model."
