"""A trace, a run or an experiment as one HTML file for a colleague. It has no script and fetches nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import isnan
from typing import Any

from workbench.core.values import dump, shorten
from workbench.core.words import count
from workbench.errors import InputError
from workbench.pipeline.trace import Trace
from workbench.render.diff import diff_html
from workbench.render.markup import badge, code, dollars, duration, escape, fold, notice, quiet, table
from workbench.render.page import document
from workbench.render.run import run_view
from workbench.render.trace import trace_view
from workbench.running.records import Run

MAX_RUNS = 60  # Shown in full. The tables count every run.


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
    # Only here: one trace's file should not wait for pandas.
    from workbench.analysis.compare import MEASURES, differences, rates, spending
    from workbench.analysis.frames import run_frame

    frame = run_frame(runs)
    if any(run.scripted for run in runs):
        yield notice(
            "warning", "Some of these replies are scripted, and say nothing about any prompt or model."
        )
    yield from (notice("info", sentence) for sentence in differences(frame)["sentence"])
    spent, rated = spending(frame).to_dict("records"), rates(frame).to_dict("records")
    cells = {(row["measure"], row["variant"]): _rate(row) for row in rated}
    variants = [str(row["variant"]) for row in spent]
    rows = [["Finished runs", *(f"{row['runs']:,}" for row in spent)]]
    rows += [
        [label.capitalize(), *(cells.get((measure, variant), quiet("unknown")) for variant in variants)]
        for measure, label in MEASURES.items()
        if any(measure == each for each, _ in cells)
    ]
    for label, column, shown in (
        ("Calls per usable value", "calls", "{:.2f}".format),
        ("Tokens per usable value", "tokens", "{:,.0f}".format),
        ("Cost per usable value", "cost", dollars),
        ("Median time", "p50", duration),
        ("95th percentile time", "p95", duration),
    ):
        rows.append(
            [label, *(quiet("unknown") if isnan(row[column]) else shown(row[column]) for row in spent)]
        )
    yield "<style>main > div > .wb-table { max-height: none; }</style>" + table(["", *variants], rows)
    yield quiet(
        "Brackets hold 95% intervals. Runs that ended in an endpoint error or were cancelled are left out."
    )


def _rate(row: dict[Any, Any]) -> str:
    return f"<b>{row['rate']:.0%}</b> " + (
        "" if isnan(row["low"]) else quiet(f"({row['low']:.0%} to {row['high']:.0%})")
    )


def _recipes(runs: Sequence[Run]) -> Iterator[str]:
    (first, baseline), *others = {_variant(run): run.recipe for run in runs}.items()
    yield "<h2>Recipes</h2>"
    yield fold(first, code(baseline.to_yaml()))
    for name, recipe in others:
        diff = diff_html(baseline.to_yaml(), recipe.to_yaml(), (first, name))
        yield fold(name, diff, aside=f"how it differs from {first}")


def _runs(runs: Sequence[Run]) -> Iterator[str]:
    # Taken in turn from each variant and outcome, so that a rare failure is among those shown.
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
