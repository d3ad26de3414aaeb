"""Review: the answers that a calibrated recipe did not accept, and a random sample of those that it did."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from workbench.calibration.queue import labelled_runs, one_for_each_input, review_queue, sample_error
from workbench.core.words import count
from workbench.recipes.promise import why_void
from workbench.render.markup import when
from workbench.running.records import Run
from workbench.ui import histories
from workbench.ui.components.choice import preference
from workbench.ui.components.messages import caption, heading, message
from workbench.ui.components.panels import page_control, toolbar
from workbench.ui.components.session import action, memo, memory, tied, workspace
from workbench.ui.labels.dataset import undo_label
from workbench.ui.labels.editor import GridLink, label_editor
from workbench.ui.navigation import go_to
from workbench.ui.workspace.experiments import CALIBRATE

_PAGE = 1_000  # Runs that are read at a time.
_PARTS = {"doubtful": "Needs review", "sample": "Spot check of accepted"}
_WHEN_DONE = {
    "doubtful": "No answer is waiting for review.",
    "sample": "No accepted answer is waiting for a spot check. More are drawn as runs come in.",
}


def show() -> None:
    state, history = workspace().labels.queue, histories.history()
    by_recipe = memo("calibrated", histories.version(history), history.calibrated_runs)
    if not by_recipe:
        _explain()
        return
    with (bar := toolbar()):
        with st.container(width=90):
            heading("Review")
        name = preference("Recipe", {name: name for name in by_recipe}, state.bind("recipe"), width=200)
        state.recipe, parts = name, st.container(width="content")
        first = page_control(len(by_recipe[name]), _PAGE, state.bind("page"))
    ids = by_recipe[name][first : first + _PAGE]
    with st.container(gap="xsmall"):
        runs = memo("queue-runs", ids, partial(_read, ids, "queue-runs"), "Reading the runs…")
        queue = review_queue(runs)
        if runs:
            # Spot checks count wherever they were made, or new runs would push them out of the error rate.
            labelled = labelled_runs(runs[0].recipe) - set(ids)
            elsewhere = [id for id in by_recipe[name] if id in labelled]
            _show_promise([*runs, *_read(elsewhere, "labelled-runs")])
    waiting = {"doubtful": queue.doubtful, "sample": queue.sample}
    parts.segmented_control(
        "Show",
        list(_PARTS),
        format_func=lambda part: f"{_PARTS[part]} · {len(waiting[part]):,}",
        required=True,
        label_visibility="collapsed",
        **tied(state.bind("part")),
    )
    listed = waiting[state.part]
    run = next((each for each in listed if each.id == state.open_run), listed[0] if listed else None)
    with bar:
        place = f"{[each.id for each in listed].index(run.id) + 1:,} of {len(listed):,}" if run else ""
        page = (
            f"Runs {first + 1:,} to {first + len(ids):,} of {len(by_recipe[name]):,}, newest first"
            if len(by_recipe[name]) > _PAGE
            else ""
        )
        caption(" · ".join(filter(None, [place, f"sent {when(run.started)}" if run else "", page])))
    if run:
        _show_run(run, listed, runs)
    else:
        _show_done(ids, newer=first, older=len(by_recipe[name]) - first - len(ids))


def _read(ids: Sequence[str], cache: str) -> list[Run]:
    """A run that came with its right answer needs no person. One that was read before keeps its decision."""
    known, history = memory().get(cache, {}), histories.history()
    runs = memory()[cache] = {id: known.get(id) or history.get(id) for id in ids}
    unlabelled = [run for run in runs.values() if run.expected is None]
    review_queue(unlabelled)  # Deciding takes longer than reading, so it is done under the same spinner.
    return unlabelled


def _show_promise(runs: Sequence[Run]) -> None:
    """The newest promise, and how the spot checks bear it out."""
    newest = max(one_for_each_input(runs), key=lambda run: run.started, default=runs[0])
    if void := why_void(newest.recipe):
        message("warning", void)
    recipe = next((run.recipe for run in runs if not why_void(run.recipe)), None)
    if recipe is None or recipe.review is None:
        return
    error = sample_error(recipe, runs)
    if error and error.rate is not None and error.rate > error.max_error:
        message("error" if error.is_broken else "warning", error.sentence)
    else:
        caption(f"{recipe.review.promise} {error.sentence if error else ''}")


def _show_run(run: Run, listed: Sequence[Run], runs: Sequence[Run]) -> None:
    state, ids = workspace().labels.queue, [each.id for each in listed]
    state.open_run = run.id  # So that a run which comes in meanwhile does not take its place.

    def move(direction: str) -> None:
        if step := {"next": 1, "previous": -1}.get(direction):
            state.open_run = ids[(ids.index(run.id) + step) % len(ids)]

    def reopen(run_id: str) -> None:
        is_doubtful = any(each.needs_review for each in runs if each.id == run_id)
        state.part, state.open_run = "doubtful" if is_doubtful else "sample", run_id

    label_editor(
        run, grid=GridLink(move=move, open_run=reopen, run_ids={each.id for each in runs}, is_queue=True)
    )


def _show_done(ids: Sequence[str], *, newer: int, older: int) -> None:
    labels = workspace().labels
    if newer or older:
        others = "Others may be, among the older runs." if older else "These are the oldest."
        message("info", f"No answer is waiting among these {count(len(ids), 'run')}.", others)
        page = newer // _PAGE + 2 if older else 1
        turn = action(partial(labels.queue.bind("page").set, page))
        st.button("Go on to older runs" if older else "Back to the newest", type="primary", on_click=turn)
    else:
        message("info", _WHEN_DONE[labels.queue.part], "Your labels help the next calibration.")
    if labels.changes and labels.changes[-1].run_id in ids:
        st.button("Undo the last label", icon=":material/undo:", on_click=action(undo_label))


def _explain() -> None:
    heading("Review", "Check the answers that a calibrated recipe did not accept.")
    message(
        "info",
        "No calibrated recipe has been run yet.",
        "Calibrate a recipe on labelled inputs, and save it. Its runs then come here from the Playground, "
        "from the commands, and from programs that store their runs in the history. "
        "To label inputs first, click a cell in the Playground.",
    )
    if st.button("Calibrate", type="primary"):
        workspace().experiments.view = CALIBRATE
        go_to("experiments")
