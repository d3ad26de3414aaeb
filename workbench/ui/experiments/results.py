"""The results of one stored experiment, or of one of the shipped recordings."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.core.words import count
from workbench.endpoints.demo import RECORDED_MODEL
from workbench.evaluation import compare
from workbench.examples import CREDIT, TASKS, booking_runs, recorded_runs
from workbench.exports.html import export_html
from workbench.files.datasets import BUNDLED_DATASET
from workbench.history.codec import input_id
from workbench.history.store import ExperimentRow, History
from workbench.recipes.versions import readable_yaml
from workbench.render.diff import diff_html
from workbench.render.markup import code, fold, when
from workbench.replaying.frames import run_frame
from workbench.running.batch import NAME as PLAYGROUND
from workbench.running.connection import model_names
from workbench.running.experiment import Variant
from workbench.running.records import Run
from workbench.ui import histories
from workbench.ui.components.cache import is_ready, memo
from workbench.ui.components.choice import choice
from workbench.ui.components.confirm import delete_button
from workbench.ui.components.messages import caption, message, plain
from workbench.ui.components.panels import toolbar
from workbench.ui.components.session import action, tied, workspace
from workbench.ui.components.views import show_html
from workbench.ui.experiments.comparison import show_statistics, show_verdict, variant_figures
from workbench.ui.experiments.grid import show_grid
from workbench.ui.experiments.progress import offer_resume, show_if_running
from workbench.ui.experiments.scoring import offer_scoring
from workbench.ui.experiments.shown import Shown
from workbench.ui.labels.dataset import current_labels
from workbench.ui.navigation import open_in_playground
from workbench.ui.workspace.experiments import GRID, PANELS, STATISTICS
from workbench.ui.workspace.section import Binding
from workbench.ui.workspace.user_file import UserFile

_QUICK = 20_000  # An experiment with more runs is read only on request, so that the page opens at once.


def show_results() -> None:
    state = workspace().experiments
    # Each press of Send in the Playground is stored as an experiment too. Those are not listed here.
    own = {
        row.id: row
        for row in histories.history().experiments()
        if (row.name, row.variants, row.inputs) != (PLAYGROUND, 1, 1)
    }
    options = {id: f"{row.name or 'unnamed'} · {when(row.created)} · {id[:4]}" for id, row in own.items()}
    options |= {task: f"Recorded from a real model: {task}" for task in (BUNDLED_DATASET, *TASKS)}
    with (bar := toolbar()):
        chosen = choice(
            "Experiment", options, Binding("experiment", state.experiment_id, state.choose), width=330
        )
    if chosen is None:
        message("info", "The experiment that was open has been deleted.", "Choose another one above.")
    elif chosen in own:
        _stored(histories.history(), own[chosen], bar)
    elif chosen == BUNDLED_DATASET:
        with bar:
            caption(
                f"A first prompt, and one with the nearest examples. Replies recorded from {RECORDED_MODEL}."
            )
        _results(_recording(chosen, booking_runs), "The booking example", bar)
    else:
        with bar:
            caption(f"A prompt with written rules, compared with one that has a worked example. {CREDIT}")
        _results(
            _recording(chosen, partial(recorded_runs, chosen)),
            f"Rules against a worked example: {chosen}",
            bar,
        )


def _recording(task: str, read: Callable[[], Sequence[Run]]) -> Shown:
    runs, labels = memo("recording", task, lambda: {run.id: run for run in read()}), current_labels()
    recipes = {run.key.variant: run.recipe for run in runs.values() if run.key}
    return Shown(
        id=task,
        version=None,
        variants=[Variant(*each) for each in recipes.items()],
        labels=labels,
        read_runs=partial(run_frame, runs.values(), labels=labels),
        read_inputs=lambda: {input_id(run.input): run.input for run in runs.values()},
        get_run=runs.__getitem__,
    )


def _stored(history: History, row: ExperimentRow, bar: DeltaGenerator) -> None:
    experiment = memo("experiment", row.id, partial(history.experiment, row.id))
    sizes = (
        f"{count(row.variants, 'variant')} × {count(row.inputs, 'input')} × {count(row.repeats, 'repeat')}"
    )
    with bar:
        caption(f"{sizes}, on {', '.join(model_names(experiment.recipes)) or 'the demo model'}")
    if show_if_running(history, experiment):
        return
    labels = current_labels()
    shown = Shown(
        id=row.id,
        version=histories.version(history, experiment=row.id),
        variants=experiment.variants,
        labels=labels,
        read_runs=partial(run_frame, history, labels=labels, experiment=row.id),
        read_inputs=partial(history.inputs, experiment=row.id),
        get_run=history.get,
        dataset=experiment.dataset,
    )
    with st.container():
        offer_resume(history, row, experiment)
        if note := memo("duplicates", row.id, lambda: experiment.duplicates_note):
            message("info", note)
        if experiment.dataset and not Path(experiment.dataset).exists():
            remedy = "The right answers stored with the runs are used until the file is back."
            message("warning", f"The dataset {experiment.dataset} is gone.", remedy)
    is_wanted = row.finished <= _QUICK or is_ready("large", row.id)
    if not row.finished:
        message("info", "No run has finished, so there is nothing to compare yet.")
        _recipes(experiment.variants)
    elif is_wanted or st.button(f"Compare all {row.finished:,} runs", type="primary"):
        memo("large", row.id, lambda: True)
        _results(shown, row.name, bar)
    with bar:
        what = (
            f"the experiment {row.name} ({when(row.created)}) and its {count(row.finished, 'finished run')}"
        )
        delete_button("Delete", row.id, lambda: (what, partial(_delete, history, row.id)))


def _results(shown: Shown, title: str, bar: DeltaGenerator) -> None:
    runs = memo("runs", shown.cache_key, shown.read_runs, "Reading the runs…")
    if shown.answer_key.error:
        message("warning", shown.answer_key.error)
    with st.container():
        measure = show_verdict(runs, shown.cache_key, "f1" if shown.id == BUNDLED_DATASET else None)
    with bar:
        _offer_export(shown, runs, title, measure)
    with toolbar():
        tie = tied(workspace().experiments.bind("panel"))
        panel = st.segmented_control("View", PANELS, required=True, label_visibility="collapsed", **tie)
        offer_scoring(shown, is_scored=(is_scored := compare.default_measure(runs) == "right"))
        if is_scored:
            _offer_search(shown)
    if panel == GRID:
        show_grid(
            shown, runs, memo("figures", (shown.cache_key, measure), partial(variant_figures, runs, measure))
        )
    elif panel == STATISTICS:
        show_statistics(runs, shown.cache_key)
    else:
        _recipes(shown.variants)


def _offer_search(shown: Shown) -> None:
    ws = workspace()
    if any(recipe.name == ws.recipe.name for recipe in shown.recipes.values()):
        dataset = UserFile.at_path(Path(shown.dataset)) if shown.dataset else None
        improve = action(ws.experiments.improve_on, dataset)
        st.button("Search for a better prompt", icon=":material/trending_up:", on_click=improve)


def _delete(history: History, experiment_id: str) -> None:
    history.delete_experiment(experiment_id)
    workspace().experiments.choose(None)


def _offer_export(shown: Shown, runs: pd.DataFrame, title: str, measure: str) -> None:
    st.download_button(
        "Export as HTML",
        lambda: export_html(map(shown.get_run, runs["id"]), title, measure=measure, labels=shown.labels),
        "experiment.html",
        "text/html",
        on_click="ignore",
        icon=":material/download:",
    )


def _recipes(variants: Sequence[Variant]) -> None:
    chosen = st.menu_button(
        "Open one in the Playground",
        range(len(variants)),
        format_func=lambda number: plain(variants[number].name),
        icon=":material/play_circle:",
    )
    if chosen is not None:
        open_in_playground(variants[chosen].recipe)
    first, *others = variants
    text = readable_yaml(first.recipe)
    folds = [fold(first.name, code(text))] + [
        fold(
            each.name,
            diff_html(text, readable_yaml(each.recipe), (first.name, each.name)),
            aside="how it differs",
            is_open=True,
        )
        for each in others
    ]
    show_html(f'<div class="wb-stack">{"".join(folds)}</div>')
