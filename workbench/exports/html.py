"""A trace, a run or a report as one HTML file that has no script and needs no network."""

from collections import Counter
from collections.abc import Iterator, Mapping

from workbench.core.attachments import attachment_name
from workbench.core.values import dump, shorten
from workbench.evaluation.display import as_html
from workbench.evaluation.report import Report
from workbench.history.labels import Labels
from workbench.history.store import History
from workbench.pipeline.trace import Trace
from workbench.pipeline.trace_view import trace_view
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import readable_yaml, shown_yaml
from workbench.render.diff import diff_html
from workbench.render.markup import badge, code, escape, fold, quiet
from workbench.render.page import document
from workbench.running.records import Run
from workbench.running.run_view import run_view, shown_outcome

MAX_RUNS = 60  # The number of runs that are shown in full. The tables count every run.


def export_html(subject: Trace | Run, title: str | None = None, *, labels: Labels | None = None) -> str:
    if isinstance(subject, Trace):
        return document(
            title or "A reply's trace", trace_view(subject), fold("The reply as it came", code(subject.text))
        )
    recipe = fold("Recipe", code(shown_yaml(subject.recipe)))
    parts = (run_view(subject, (labels or Labels()).score(subject)), _input(subject), recipe)
    return document(title or f"A run of {subject.recipe.name}", *parts)


def export_report(report: Report, title: str | None = None, history: History | None = None) -> str:
    """With the `history` that holds the report's runs, some of them are shown with all their attempts."""
    return document(
        title or f"A report on {report.variants[0].recipe.name}",
        "<style>.wb .wb-by-variant .wb-table { max-height: none; }</style>",
        as_html(report),
        "<h2>Recipes</h2>",
        recipes_html({variant.name: variant.recipe for variant in report.variants}),
        *(_runs(report, history) if history else ()),
    )


def recipes_html(recipes: Mapping[str, Recipe]) -> str:
    """The first variant's recipe, and how each of the others differs from it."""
    (first, text), *others = ((name, readable_yaml(recipe)) for name, recipe in recipes.items())
    folds = [fold(first, code(text))]
    for name, other in others:
        folds.append(fold(name, diff_html(text, other, (first, name)), aside="how it differs", is_open=True))
    return f'<div class="wb-stack">{"".join(folds)}</div>'


def _runs(report: Report, history: History) -> Iterator[str]:
    results, groups = [], []
    for variant in report.variants:
        for result in (*variant.results, *(each.result for each in variant.left_out)):
            if result and result.run_id:
                results.append((result.run_id, result.score))
                groups.append((variant.name, shown_outcome(result.outcome, result.score)))
    # Runs are taken in turn from each variant and outcome, so that a rare failure is among those shown.
    seen, turns = Counter[tuple[str, str]](), []
    for group in groups:
        seen[group] += 1
        turns.append(seen[group])
    shown = sorted(sorted(range(len(results)), key=turns.__getitem__)[:MAX_RUNS])
    yield "<h2>Runs</h2>"
    if len(shown) < len(results):
        yield quiet(f"{len(shown)} of {len(results):,}, chosen to cover every variant and outcome.")
    for position in sorted(shown, key=groups.__getitem__):
        (run_id, score), (name, outcome) = results[position], groups[position]
        run = history.get(run_id)
        heading = f"{badge(outcome)} <b>{escape(name)}</b> {quiet(shorten(_asked(run), 100))}"
        body = f'<div class="wb-stack">{run_view(run, score)}{_input(run)}</div>'
        yield f'<details class="wb-fold"><summary>{heading}</summary>{body}</details>'


def _asked(run: Run) -> str:
    text = run.input.get("input")
    return attachment_name(text) if isinstance(text, str) else dump(dict(run.input))


def _input(run: Run) -> str:
    return fold("Input", code(dump(dict(run.input), indent=2), is_json=True))
