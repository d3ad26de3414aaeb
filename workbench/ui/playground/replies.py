"""The right of the page: the latest batch beside the previous one, and the run that is chosen."""

from functools import partial
from typing import Literal

import streamlit as st

from workbench.analysis.export_html import export_html
from workbench.analysis.samples import pin
from workbench.core.values import dump
from workbench.core.words import count
from workbench.render.theme import OUTCOME_SYMBOLS
from workbench.running.batch import Batch
from workbench.running.jobs import Job
from workbench.running.records import USABLE, Run
from workbench.ui.components.copy import copy_button
from workbench.ui.components.messages import caption, message, toast
from workbench.ui.components.session import action, fragment, workspace
from workbench.ui.components.views import show_html, show_run
from workbench.ui.navigation import ICONS, go_to, open_in_inspect
from workbench.ui.playground import cards
from workbench.ui.workspace.draft import Work

_WITH_VALUE = {*USABLE, "fallback"}


def show_replies(work: Work, latest: Batch | None, previous: Batch | None) -> None:
    if latest is None:
        show_html(cards.welcome(work))
        return
    batches = {"Previous": previous, "Latest": latest} if previous else {"Latest": latest}
    page = workspace().playground
    places = {run.id: (name, number) for name, batch in batches.items() for number, run in batch.runs.items()}
    if page.shown_run not in places:  # Stored at once, so that a run that ends later does not replace it.
        page.shown_run = next((run.id for run in latest.runs.values()), None)
    name, number = places.get(page.shown_run or "", ("Latest", 0))
    # Only a batch of the same recipe is worth comparing with.
    earlier = previous if previous and previous.recipe.name == latest.recipe.name else None
    for column, (title, batch) in zip(st.columns(len(batches), gap="xsmall"), batches.items(), strict=True):
        height: Literal["content", "stretch"] = "content" if latest.running else "stretch"
        with column.container(border=True, height=height, gap="xsmall", key=f"pg-batch-{title}"):
            _batch(title, batch, number if title == name else None, earlier if batch is latest else None)
    with st.container():
        if latest.error:
            _why_stopped(latest, latest.error)
    with st.container(gap="xsmall"):
        if earlier:
            show_html(cards.changes(earlier, latest))
        if not latest.running and (agreement := cards.agreement(latest)):
            show_html(agreement)
    if run := batches.get(name, latest).runs.get(number):
        _actions(run, f"{name}, run {number}" if previous else f"Run {number}")
        show_run(run)
        old, new = earlier and earlier.runs.get(number), latest.runs.get(number)
        if old and new and _are_comparable(old, new):
            show_html(cards.values_side_by_side(old, new))
        has_rejection = not run.scripted and any(not attempt.trace.ok for attempt in run.attempts)
        if has_rejection and st.button(
            "See common errors on Failures", icon=ICONS["failures"], type="tertiary"
        ):
            go_to("failures")


def _are_comparable(old: Run, new: Run) -> bool:
    return old.input == new.input and {old.outcome, new.outcome} <= _WITH_VALUE


def _why_stopped(batch: Batch, error: str) -> None:
    if any(run.error and run.error in error for run in batch.runs.values()):  # The run shows it in full.
        unsent = batch.experiment.size - len(batch.runs)
        verb = "was" if unsent == 1 else "were"
        caption(f"Stopped because the endpoint returned an error. {count(unsent, 'run')} {verb} not sent.")
    else:
        message("error", error)


def _batch(title: str, batch: Batch, shown: int | None, earlier: Batch | None) -> None:
    with st.container(horizontal=True, wrap=False):
        show_html(cards.batch_heading(title, batch))
        if batch.running:
            st.button(
                "Stop", icon=":material/stop_circle:", size="medium", on_click=_stop, args=(batch.running,)
            )
    with st.container(horizontal=True, gap="xxsmall"):
        for number, run in batch.runs.items():
            st.button(
                f"{OUTCOME_SYMBOLS[run.outcome]} {run.outcome}",
                key=f"pg-run-{run.outcome}-{'shown' if number == shown else 'other'}-{title}-{number}",
                size="medium",
                on_click=action(workspace().playground.bind("shown_run").set, run.id),
            )
    if batch.running:
        _in_flight(batch, batch.running)
    elif batch.runs:
        show_html(cards.batch_usage(batch, earlier))


def _stop(job: Job) -> None:
    job.cancel()
    job.wait(1)


@fragment(run_every=0.3)
def _in_flight(batch: Batch, job: Job) -> None:
    if job.finished or len(job.runs) != len(batch.runs):
        st.rerun()
    show_html(cards.in_flight(batch, job.live))


def _actions(run: Run, title: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="pg-actions"):
        show_html(f"<h2>{title}</h2>")
        if (index := _which_reply(run, "Inspect", ":material/frame_inspect:")) is not None:
            trace = run.attempts[index].trace
            open_in_inspect(trace.text, trace.finish_reason, recipe=run.recipe)
        if (index := _which_reply(run, "Save as sample", ":material/push_pin:")) is not None:
            pin(run.attempts[index].trace, run.recipe)
            toast("Saved as a sample. Inspect lists it.")
        st.download_button(
            "HTML",
            partial(export_html, run),
            f"run-{run.id[:8]}.html",
            "text/html",
            on_click="ignore",
            icon=":material/download:",
        )
        copy_button(
            "Copy value", dump(run.value, indent=2) if run.outcome in _WITH_VALUE else None, key="copy"
        )


def _which_reply(run: Run, label: str, icon: str) -> int | None:
    """A button where the run has one reply, a menu where it has several. Returns the attempt chosen."""
    if len(run.attempts) < 2:
        return 0 if st.button(label, icon=icon, disabled=not run.attempts) else None
    return st.menu_button(
        label,
        range(len(run.attempts)),
        format_func=lambda index: f"Attempt {index + 1}: {run.attempts[index].trace.outcome}",
        icon=icon,
        key=f"{label}-{run.id}",
    )
