"""Score the collected results of each variant, and say what the figures leave out."""

import gc
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from workbench.core.words import count
from workbench.evaluation.dataset import Case, name_some
from workbench.evaluation.grading import Grading
from workbench.evaluation.report import Collected, LeftOut, Result, VariantReport
from workbench.recipes.prompt import example_text, row_text
from workbench.running.records import USABLE
from workbench.scoring.score import Scorer, ScorerFunction

_MAX_LISTED_WARNINGS = 10


def score_variants(
    collected: Sequence[Collected],
    functions: Mapping[str, ScorerFunction] | None,
    grading: Grading,
    say: Callable[[str], object],
) -> list[VariantReport]:
    reports = [_variant_report(each, functions, grading) for each in collected]
    if grading.missing:
        say(f"Asking the grader about {count(len(grading.missing), 'value')}.")
        grading.ask_missing()
        reports = [_variant_report(each, functions, grading) for each in collected]
    return reports


@contextmanager
def _garbage_collector_paused() -> Iterator[None]:
    """Scores are many small tuples that all stay alive. Searching them for cycles would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_garbage_collector_paused()
def _variant_report(
    variant: Collected, functions: Mapping[str, ScorerFunction] | None, grading: Grading
) -> VariantReport:
    scorer = Scorer(variant.recipe.scoring, functions, schema=variant.recipe.json_schema)
    results, left_out = [], list(variant.left_out)
    for result in sorted(variant.results, key=lambda each: (each.case.number, each.repeat)):
        case, outcome, value, score, *rest = result
        if case.expected is not None:
            score = scorer.score(value, case.expected, has_value=outcome in USABLE, grader=grading.look_up)
        if score and score.right is None and score.fields:
            left_out.append(LeftOut(case, grading.failure))
        else:
            results.append(Result(case, outcome, value, score, *rest))  # type: ignore[arg-type]
    return VariantReport(
        name=variant.name,
        recipe=variant.recipe,
        results=results,
        left_out=left_out,
        scorer=scorer,
        unchecked=sorted(variant.unchecked),
    )


def notes_on(variants: Sequence[VariantReport]) -> list[str]:
    notes = []
    for variant in variants:
        by_reason: dict[str, list[Case]] = defaultdict(list)
        for case, reason in variant.left_out:
            by_reason[reason].append(case)
        for reason, cases in list(by_reason.items())[:3]:
            notes.append(f"Left out of {variant.name}: {name_some(cases, 2)}. {reason}")
        notes += variant.unchecked[:_MAX_LISTED_WARNINGS]
        if variant.recipe.json_schema is None:
            notes.append(
                f"The recipe {variant.recipe.name!r} has no schema, so any JSON counts as valid, except for "
                "a saved reply with a schema of its own."
            )
        if known := _known_to_keywords(variant):
            notes.append(
                f"The score of {variant.name} may be too high: its keywords rules may hold the answers of "
                f"{count(known, 'input')} that it also has as examples. Score it on other inputs."
            )
        if ignored := [path for path, each in variant.recipe.scoring.items() if each.ignore]:
            notes.append(f"Not scored, as the recipe's `scoring` says: {', '.join(ignored)}.")
    if reused := sum(variant.reused for variant in variants):
        runs = count(sum(len(variant.results) for variant in variants), "run")
        notes.append(
            f"Reused {reused:,} of {runs} from the history. To send them again, use --fresh or fresh=True."
        )
    if any(variant.scripted for variant in variants):
        notes.append(
            "The demo model's replies are scripted, so these figures say nothing about a prompt or model."
        )
    return list(dict.fromkeys(notes))


def _known_to_keywords(variant: VariantReport) -> int:
    """`optimize` learns keywords from the rows that it makes examples, and a rule applies to every input."""
    recipe = variant.recipe
    if not any(rule.action == "keywords" for rule in recipe.rules):
        return 0
    examples = {example_text(recipe, each) for each in recipe.prompt.examples}
    return len(examples & {row_text(recipe, each.input) for each in variant.results})
