"""A trace, a run or an experiment as one HTML file that has no script and needs no network."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from workbench.core.values import dump, shorten
from workbench.core.words import count
from workbench.errors import InputError
from workbench.evaluation.labels import Labels
from workbench.pipeline.trace import Trace
from workbench.pipeline.trace_view import trace_view
from workbench.render.comparison import accuracy_table, rate_table, spending_table
from workbench.render.diff import diff_html
from workbench.render.markup import badge, code, escape, fold, notice, quiet
from workbench.render.page import document
from workbench.running.records import Run
from workbench.running.run_view import run_view, shown_outcome
from workbench.scoring.results import field_name
from workbench.scoring.verdicts import measure_title

MAX_RUNS = 60  # The number of runs that are shown in full. The tables count every run.


def export_html(
    subject: Trace | Run | Iterable[Run],
    title: str | None = None,
    *,
    measure: str | None = None,
    labels: Labels | None = None,
) -> str:
    """Variants are compared on `measure`, which defaults as on the page: to `right` if any run is scored."""
    if isinstance(subject, Trace):
        return document(
            title or "A reply's trace", trace_view(subject), fold("The reply as it came", code(subject.text))
        )
    labels = labels or Labels()
    if isinstance(subject, Run):
        recipe = fold("Recipe", code(subject.recipe.to_yaml()))
        parts = (run_view(subject, labels.score(subject)), _input(subject), recipe)
        return document(title or f"A run of {subject.recipe.name}", *parts)
    runs = list(subject)
    if not runs:
        raise InputError("There are no runs to export. Wait for the first one to finish.")
    title = title or f"{count(len(runs), 'run')} of {runs[0].recipe.name}"
    return document(title, *_comparison(runs, measure, labels), *_recipes(runs), *_runs(runs, labels))


def _comparison(runs: Sequence[Run], measure: str | None, labels: Labels) -> Iterator[str]:
    # Imported here, so that exporting a single trace does not wait for pandas to load.
    from workbench.evaluation import compare
    from workbench.replaying.frames import run_frame

    frame = run_frame(runs, labels=labels)
    if frame["scripted"].any():
        yield notice(
            "warning", "Some of these replies are scripted, and say nothing about any prompt or model."
        )
    gaps = compare.differences(frame, measure or compare.default_measure(frame))
    yield from (notice("info", sentence) for sentence in gaps["sentence"])
    if left_out := int((~frame["finished"]).sum()):
        yield notice(
            "warning",
            f"Left out: {count(left_out, 'run')} that ended in an endpoint error or were cancelled.",
        )
    yield "<style>main > div > .wb-table { max-height: none; }</style><h2>Outcomes</h2>"
    yield rate_table(compare.rates(frame).to_dict("records"), "measure", measure_title)
    yield quiet("Each rate is followed by its 95% interval.")
    if not (accuracy := compare.accuracy(frame)).empty:
        yield "<h2>Accuracy</h2>" + accuracy_table(accuracy.to_dict("records"))
        yield "<h2>Accuracy by field</h2>"
        yield rate_table(compare.field_accuracy(frame).to_dict("records"), "path", field_name)
    yield "<h2>For each valid value</h2>" + spending_table(compare.spending(frame).to_dict("records"))


def _recipes(runs: Sequence[Run]) -> Iterator[str]:
    (first, baseline), *others = {_variant(run): run.recipe for run in runs}.items()
    yield "<h2>Recipes</h2>"
    yield fold(first, code(baseline.to_yaml()))
    for name, recipe in others:
        diff = diff_html(baseline.to_yaml(), recipe.to_yaml(), (first, name))
        yield fold(name, diff, aside=f"how it differs from {first}")


def _runs(runs: Sequence[Run], labels: Labels) -> Iterator[str]:
    scores = [labels.score(run) for run in runs]
    groups = [
        (_variant(run), shown_outcome(run.outcome, score)) for run, score in zip(runs, scores, strict=True)
    ]
    # Runs are taken in turn from each variant and outcome, so that a rare failure is among those shown.
    seen, turns = Counter[tuple[str, str]](), []
    for group in groups:
        seen[group] += 1
        turns.append(seen[group])
    shown = sorted(sorted(range(len(runs)), key=turns.__getitem__)[:MAX_RUNS])
    yield "<h2>Runs</h2>"
    if len(shown) < len(runs):
        yield quiet(f"{len(shown)} of {len(runs):,}, chosen to cover every variant and outcome.")
    for position in sorted(shown, key=groups.__getitem__):
        run, (variant, outcome) = runs[position], groups[position]
        heading = f"{badge(outcome)} <b>{escape(variant)}</b> {quiet(shorten(_asked(run), 100))}"
        body = f'<div class="wb-stack">{run_view(run, scores[position])}{_input(run)}</div>'
        yield f'<details class="wb-fold"><summary>{heading}</summary>{body}</details>'


def _variant(run: Run) -> str:
    return run.key.variant if run.key else run.recipe.name


def _asked(run: Run) -> str:
    text = run.input.get("input")
    return text if isinstance(text, str) else dump(dict(run.input))


def _input(run: Run) -> str:
    return fold("Input", code(dump(dict(run.input), indent=2), is_json=True))
