"""The results of one stored experiment, or of one of the shipped recordings."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.analysis.export_html import export_html
from workbench.analysis.frames import experiment_frame, run_frame
from workbench.analysis.recorded import CREDIT, TASKS, recorded_runs
from workbench.core.words import count
from workbench.history.store import ExperimentRow, History
from workbench.render.diff import diff_html
from workbench.render.markup import code, fold
from workbench.running.batch import NAME as PLAYGROUND
from workbench.running.connection import model_names
from workbench.running.experiment import Variant
from workbench.running.jobs import find_job
from workbench.running.records import Run
from workbench.ui import histories
from workbench.ui.components.cache import is_ready, memo
from workbench.ui.components.choice import choice
from workbench.ui.components.confirm import delete_button
from workbench.ui.components.messages import caption, message, plain
from workbench.ui.components.panels import section, toolbar
from workbench.ui.components.session import workspace
from workbench.ui.components.views import show_html
from workbench.ui.experiments.comparison import show_comparison
from workbench.ui.experiments.progress import offer_resume, show_progress
from workbench.ui.history.listing import when
from workbench.ui.navigation import open_in_playground

_QUICK = 5000  # Runs. A larger experiment is compared on request, so that the page opens at once.


def show_results() -> None:
    # Each press of Send in the Playground is stored as an experiment too. Those are not listed here.
    rows = [
        row
        for row in histories.history().experiments()
        if (row.name, row.variants, row.inputs) != (PLAYGROUND, 1, 1)
    ]
    own = {row.id: row for row in rows}
    options = {row.id: f"{row.name or 'unnamed'} · {when(row.created)} · {row.id[:4]}" for row in rows}
    options |= {task: f"Recorded from a real model: {task}" for task in TASKS}
    bar = toolbar()
    with bar:
        chosen = choice("Experiment", options, workspace().experiments.bind("experiment_id"), width=330)
    if chosen is None:
        message("info", "The experiment that was open has been deleted.", "Choose another one above.")
        return
    if chosen in own:
        _stored(histories.history(), own[chosen], bar)
        return
    runs = memo("recording", chosen, partial(recorded_runs, chosen))
    with bar:
        caption(f"A prompt with written rules, compared with one that has a worked example. {CREDIT}")
        _offer_export(lambda: runs, f"Rules against a worked example: {chosen}")
    show_comparison(memo("runs", chosen, partial(run_frame, runs)), chosen)
    _recipes([Variant(*each) for each in {run.key.variant: run.recipe for run in runs if run.key}.items()])


def _stored(history: History, row: ExperimentRow, bar: DeltaGenerator) -> None:
    experiment = memo("experiment", row.id, partial(history.experiment, row.id))
    job = find_job(row.id)
    running = job if job and not job.finished else None
    sizes = (
        f"{count(row.variants, 'variant')} × {count(row.inputs, 'input')} × {count(row.repeats, 'repeat')}"
    )
    with bar:
        caption(f"{sizes}, on {', '.join(model_names(experiment.recipes)) or 'the scripted demo'}")
    if running:
        show_progress(running)
        return
    read_runs = partial(experiment_frame, history, experiment)
    with bar:
        if row.finished:
            _offer_export(lambda: map(history.get, read_runs()["id"]), row.name)
        what = (
            f"the experiment {row.name} ({when(row.created)}) and its {count(row.finished, 'finished run')}"
        )
        delete_button("Delete", row.id, lambda: (what, partial(_delete, history, row.id)))
    with st.container():
        offer_resume(row, experiment)
    identity = row.id, histories.version(history, experiment=row.id)
    is_wanted = row.finished <= _QUICK or is_ready("runs", identity)
    if not row.finished:
        message("info", "No run has finished, so there is nothing to compare yet.")
    elif is_wanted or st.button(f"Compare all {row.finished:,} runs", type="primary"):
        runs = memo("runs", identity, read_runs, "Reading the runs…")
        show_comparison(runs, identity)
    _recipes(experiment.variants)


def _delete(history: History, experiment_id: str) -> None:
    history.delete_experiment(experiment_id)
    workspace().experiments.experiment_id = None


def _offer_export(runs: Callable[[], Iterable[Run]], title: str) -> None:
    st.download_button(
        "Export as HTML",
        lambda: export_html(runs(), title),
        "experiment.html",
        "text/html",
        on_click="ignore",
        icon=":material/download:",
    )


def _recipes(variants: Sequence[Variant]) -> None:
    with toolbar():
        section("Recipes")
        chosen = st.menu_button(
            "Open one in the Playground",
            range(len(variants)),
            format_func=lambda number: plain(variants[number].name),
            icon=":material/play_circle:",
        )
    if chosen is not None:
        open_in_playground(variants[chosen].recipe)
    first, *others = variants
    text = first.recipe.to_yaml()
    folds = [fold(first.name, code(text))] + [
        fold(
            each.name, diff_html(text, each.recipe.to_yaml(), (first.name, each.name)), aside="how it differs"
        )
        for each in others
    ]
    show_html(f'<div class="wb-stack">{"".join(folds)}</div>')
