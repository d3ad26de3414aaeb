"""A trace, a run or an experiment as one HTML file that has no script and needs no network."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from workbench.analysis.verdicts import measure_title
from workbench.core.values import dump, shorten
from workbench.core.words import count
from workbench.errors import InputError
from workbench.pipeline.trace import Trace
from workbench.render.comparison import rate_table, spending_table
from workbench.render.diff import diff_html
from workbench.render.markup import badge, code, escape, fold, notice, quiet
from workbench.render.page import document
from workbench.render.run import run_view
from workbench.render.trace import trace_view
from workbench.running.records import Run

MAX_RUNS = 60  # The number of runs that are shown in full. The tables count every run.


def export_html(subject: Trace | Run | Iterable[Run], title: str | None = None) -> str:
    if isinstance(subject, Trace):
        return document(
            title or "A reply's trace", trace_view(subject), fold("The reply as it came", code(subject.text))
        )
    if isinstance(subject, Run):
        parts = (run_view(subject), _input(subject), fold("Recipe", code(subject.recipe.to_yaml())))
        return document(title or f"A run of {subject.recipe.name}", *parts)
    runs = list(subject)
    if not runs:
        raise InputError("There are no runs to export. Wait for the first one to finish.")
    title = title or f"{count(len(runs), 'run')} of {runs[0].recipe.name}"
    return document(title, *_comparison(runs), *_recipes(runs), *_runs(runs))


def _comparison(runs: Sequence[Run]) -> Iterator[str]:
    # Imported here, so that exporting a single trace does not wait for pandas to load.
    from workbench.analysis.compare import differences, rates, spending
    from workbench.analysis.frames import run_frame

    frame = run_frame(runs)
    if any(run.scripted for run in runs):
        yield notice(
            "warning", "Some of these replies are scripted, and say nothing about any prompt or model."
        )
    yield from (notice("info", sentence) for sentence in differences(frame)["sentence"])
    yield "<style>main > div > .wb-table { max-height: none; }</style><h2>Outcomes</h2>"
    yield rate_table(rates(frame).to_dict("records"), "measure", measure_title)
    yield quiet("With 95% intervals. Runs that ended in an endpoint error or were cancelled are left out.")
    yield "<h2>For each usable value</h2>" + spending_table(spending(frame).to_dict("records"))


def _recipes(runs: Sequence[Run]) -> Iterator[str]:
    (first, baseline), *others = {_variant(run): run.recipe for run in runs}.items()
    yield "<h2>Recipes</h2>"
    yield fold(first, code(baseline.to_yaml()))
    for name, recipe in others:
        diff = diff_html(baseline.to_yaml(), recipe.to_yaml(), (first, name))
        yield fold(name, diff, aside=f"how it differs from {first}")


def _runs(runs: Sequence[Run]) -> Iterator[str]:
    # Runs are taken in turn from each variant and outcome, so that a rare failure is among those shown.
    seen, turns = Counter[tuple[str, str]](), []
    for run in runs:
        seen[_variant(run), run.outcome] += 1
        turns.append(seen[_variant(run), run.outcome])
    shown = sorted(sorted(range(len(runs)), key=turns.__getitem__)[:MAX_RUNS])
    yield "<h2>Runs</h2>"
    if len(shown) < len(runs):
        yield quiet(f"{len(shown)} of {len(runs):,}, chosen to cover every variant and outcome.")
    for run in sorted((runs[position] for position in shown), key=lambda run: (_variant(run), run.outcome)):
        heading = f"{badge(run.outcome)} <b>{escape(_variant(run))}</b> {quiet(shorten(_asked(run), 100))}"
        body = f'<div class="wb-stack">{run_view(run)}{_input(run)}</div>'
        yield f'<details class="wb-fold"><summary>{heading}</summary>{body}</details>'


def _variant(run: Run) -> str:
    return run.key.variant if run.key else run.recipe.name


def _asked(run: Run) -> str:
    text = run.input.get("input")
    return text if isinstance(text, str) else dump(dict(run.input))


def _input(run: Run) -> str:
    return fold("Input", code(dump(dict(run.input), indent=2), is_json=True))
