"""The right of the page: the latest batch beside the previous one, and the run that is chosen."""

from collections.abc import Mapping
from functools import partial
from typing import Literal

import streamlit as st

from workbench.core.values import Json, dump
from workbench.core.words import count
from workbench.exports.html import export_html
from workbench.files.folder import short_path
from workbench.render.markup import MAX_ROWS, escape, fold, quiet, table
from workbench.render.scores import field_value
from workbench.render.theme import OUTCOME_SYMBOLS
from workbench.replaying.samples import pin
from workbench.running.batch import Batch
from workbench.running.jobs import ExperimentJob
from workbench.running.records import USABLE, Run
from workbench.running.run_view import run_view, shown_outcome
from workbench.scoring.doubt import LIKELY_WRONG, doubts
from workbench.scoring.expected import as_label
from workbench.scoring.results import Score, field_name
from workbench.ui.components.copy import copy_button
from workbench.ui.components.messages import caption, message, toast
from workbench.ui.components.session import action, fragment, tied, workspace
from workbench.ui.components.views import show_html
from workbench.ui.labels.dataset import current_labels, save_label, undo_label
from workbench.ui.labels.editor import label_editor
from workbench.ui.navigation import ICONS, go_to, open_in_inspect
from workbench.ui.playground import cards
from workbench.ui.playground.files import offer_last_tab
from workbench.ui.workspace.draft import Work

_WITH_VALUE = {*USABLE, "fallback"}


def show_replies(work: Work, latest: Batch | None, previous: Batch | None) -> None:
    if latest is None:
        with st.container():
            offer_last_tab()
            show_html(cards.welcome(work))
        return
    batches = {"Previous": previous, "Latest": latest} if previous else {"Latest": latest}
    page = workspace().playground
    places = {run.id: (name, number) for name, batch in batches.items() for number, run in batch.runs.items()}
    if page.shown_run not in places:  # Stored at once, so that a run that ends later does not replace it.
        page.shown_run = next((run.id for run in latest.runs.values()), None)
    name, number = places.get(page.shown_run or "", ("Latest", 0))
    labels = current_labels()
    scores = {run.id: labels.score(run) for batch in batches.values() for run in batch.runs.values()}
    earlier = previous if previous and _have_same_recipe(previous, latest) else None
    for column, (title, batch) in zip(st.columns(len(batches), gap="xsmall"), batches.items(), strict=True):
        height: Literal["content", "stretch"] = "content" if latest.running else "stretch"
        with column.container(border=True, height=height, gap="xsmall", key=f"pg-batch-{title}"):
            _batch(title, batch, scores, earlier if batch is latest else None)
    with st.container():
        if latest.error:
            _why_stopped(latest, latest.error)
    with st.container(gap="xsmall"):
        if earlier:
            show_html(cards.changes(earlier, latest, _address_change(earlier, latest)))
        elif previous:
            caption("The two batches are not compared, because they are of different recipes.")
        if not latest.running and (agreement := cards.agreement(latest)):
            show_html(agreement)
    if run := batches.get(name, latest).runs.get(number):
        _actions(run, f"{name}, run {number}" if previous else f"Run {number}")
        with st.container(gap="xsmall"):
            _show_right_answer(run, batches[name], scores[run.id])
        show_html(run_view(run, scores[run.id], with_diff=not page.is_correcting))
        old, new = earlier and earlier.runs.get(number), latest.runs.get(number)
        if old and new and _are_comparable(old, new):
            show_html(cards.values_side_by_side(old, new))
        has_rejection = not run.scripted and any(not attempt.trace.ok for attempt in run.attempts)
        if has_rejection and st.button(
            "See common errors on Failures", icon=ICONS["failures"], type="tertiary"
        ):
            go_to("failures")


def _have_same_recipe(before: Batch, after: Batch) -> bool:
    """A recipe that was renamed between the two batches still counts as the same."""
    old, new = (workspace().playground.sent_from.get(each.experiment.id) for each in (before, after))
    return before.recipe.name == after.recipe.name or bool(old and new and old.draft_id == new.draft_id)


def _address_change(before: Batch, after: Batch) -> list[str]:
    old, new = (workspace().playground.sent_from.get(each.experiment.id) for each in (before, after))
    if old is None or new is None or old.base_url == new.base_url:
        return []
    return [f"base URL {old.base_url or 'none'} → {new.base_url or 'none'}"]


def _are_comparable(old: Run, new: Run) -> bool:
    return old.input == new.input and {old.outcome, new.outcome} <= _WITH_VALUE


def _why_stopped(batch: Batch, error: str) -> None:
    if any(run.error and run.error in error for run in batch.runs.values()):  # The run shows it in full.
        unsent = batch.experiment.size - len(batch.runs)
        verb = "was" if unsent == 1 else "were"
        caption(f"Stopped because the endpoint returned an error. {count(unsent, 'run')} {verb} not sent.")
    else:
        message("error", error)


def _batch(title: str, batch: Batch, scores: Mapping[str, Score | None], earlier: Batch | None) -> None:
    with st.container(horizontal=True, wrap=False):
        show_html(cards.batch_heading(title, batch, scores))
        if batch.running:
            _stop_button(batch.running)
    with st.container(horizontal=True, gap="xxsmall"):
        for number, run in batch.runs.items():
            outcome = shown_outcome(run.outcome, scores[run.id])
            view = "shown" if run.id == workspace().playground.shown_run else "other"
            st.button(
                f"{OUTCOME_SYMBOLS[outcome]} {outcome}",
                key=f"pg-run-{outcome}-{view}-{title}-{number}",
                size="medium",
                on_click=action(workspace().playground.bind("shown_run").set, run.id),
            )
    if batch.running:
        _in_flight(batch, batch.running)
    elif batch.runs:
        show_html(cards.batch_usage(batch, earlier))


def _stop_button(job: ExperimentJob) -> None:
    icon, key, stop = ":material/stop_circle:", f"stop-{job.id}", action(_stop, job)
    if workspace().owns_job(job.id):
        st.button("Stop", key=key, icon=icon, size="medium", on_click=stop)
        return
    with st.popover("Stop…", icon=icon, size="medium"), st.container(width=300):
        message("warning", "Another tab started this batch.", "Stopping it here stops it there too.")
        st.button("Stop that tab's batch", key=key, on_click=stop)


def _stop(job: ExperimentJob) -> None:
    job.cancel()
    job.wait(1)


@fragment(run_every=0.3)
def _in_flight(batch: Batch, job: ExperimentJob) -> None:
    if job.finished or len(job.runs) != len(batch.runs):
        st.rerun()
    show_html(cards.in_flight(batch, job.live))


def _actions(run: Run, title: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="pg-actions"):
        show_html(f"<h2>{title}</h2>")
        traces = {f"Attempt {n}: {each.trace.outcome}": each.trace for n, each in enumerate(run.attempts, 1)}
        replies = {name: (trace.text, trace.finish_reason) for name, trace in traces.items()}
        if run.unfinished and (stopped := run.unfinished[-1].reply).text:
            replies["The unfinished reply"] = stopped.text, stopped.finish_reason
        if chosen := _one_of("Inspect", list(replies), ":material/frame_inspect:", run.id):
            open_in_inspect(*replies[chosen], recipe=run.recipe, input=run.input)
        if chosen := _one_of("Save as sample", list(traces), ":material/push_pin:", run.id):
            pin(traces[chosen], run.recipe, input=run.input)
            toast("Saved as a sample. Inspect lists it.")
        st.download_button(
            "HTML",
            partial(export_html, run, labels=current_labels()),
            f"run-{run.id[:8]}.html",
            "text/html",
            on_click="ignore",
            icon=":material/download:",
        )
        copy_button(
            "Copy value", dump(run.value, indent=2) if run.outcome in _WITH_VALUE else None, key="copy"
        )


def _one_of(label: str, options: list[str], icon: str, run_id: str) -> str | None:
    """A button if there is one option, and a menu if there are several. Returns the option clicked."""
    key = f"{label}-{run_id}"
    if len(options) > 1:
        return st.menu_button(label, options, icon=icon, key=key)
    return options[0] if st.button(label, icon=icon, key=key, disabled=not options) else None


def _show_right_answer(run: Run, batch: Batch, score: Score | None) -> None:
    if not run.finished:
        return
    page, key, has_value = workspace().playground, current_labels().key_of(run), run.outcome in USABLE
    others = [value for id, value in batch.model_values.items() if id != run.id]
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        changes = workspace().labels.changes
        if changes and changes[-1].run_id == run.id and not page.is_correcting:
            # On the left, away from Accept, so that a double click does not take the label back.
            st.button("Undo the label", key=f"undo-label-{run.id}", size="small", on_click=action(undo_label))
            caption(f"The right answer was saved in {short_path(key.file)}.")
        else:
            caption("This input has a right answer." if score else "This input has no right answer yet.")
        if has_value and not (score and score.right) and not page.is_correcting:
            st.button(
                "Accept this value instead" if score else "Accept as the right answer",
                key=f"accept-{run.id}",
                icon=":material/check:",
                size="small",
                on_click=action(save_label, run, as_label(run.value, run.recipe.json_schema)),
            )
        st.toggle("Edit fields", **tied(page.bind("is_correcting")))
    if page.is_correcting:
        label_editor(run, others=others)
    elif key.error:
        message("warning", key.error)
    elif score is None and has_value and (html := _doubts(run, key.inputs_of(run.input), others)):
        show_html(html)


def _doubts(run: Run, inputs: dict[str, Json], others: list[Json]) -> str:
    found = doubts(run.value, source=inputs, others=others, schema=run.recipe.json_schema)
    likely = sorted((each for each in found if each.score >= LIKELY_WRONG), key=lambda each: -each.score)
    if not likely or run.scripted:  # A scripted reply ignores the input, so doubts would say nothing.
        return ""
    rows = [
        (escape(field_name(each.path)), field_value(each.value), quiet(" ".join(each.reasons[:2])))
        for each in likely[:MAX_ROWS]
    ]
    html = table(("Field", "Value", "Why it is doubtful"), rows, len(likely))
    return fold(count(len(likely), "doubtful field"), html, aside="worth checking first", is_open=True)
