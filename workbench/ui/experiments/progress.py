"""The progress of a running experiment, and the offer to resume an unfinished one."""

from collections import Counter
from functools import partial

import streamlit as st

from workbench.core.words import count
from workbench.history.store import ExperimentRow, History
from workbench.render.markup import MAX_ROWS, escape, fold, quiet, table
from workbench.running.connection import model_names
from workbench.running.experiment import Experiment
from workbench.running.jobs import ExperimentJob, find_job, start_job
from workbench.ui import histories
from workbench.ui.components.cache import memo
from workbench.ui.components.connection import connection_control
from workbench.ui.components.messages import guarded, message
from workbench.ui.components.panels import outcome_bar, toolbar
from workbench.ui.components.session import fragment, workspace
from workbench.ui.components.views import show_html
from workbench.ui.playground.sending import stop_button

_SHOWN = 12


def show_if_running(history: History, experiment: Experiment) -> bool:
    job = find_job(experiment.id)
    if job and not job.finished:
        _show_job(job)
    elif history.is_running(experiment.id):
        _show_other_process(history, experiment)
    else:
        return False
    return True


@fragment(run_every=2)
def _show_other_process(history: History, experiment: Experiment) -> None:
    if not history.is_running(experiment.id):
        st.rerun()
    outcomes = Counter[str](history.run_rows(experiment=experiment.id, replaced=False)["outcome"])
    del outcomes["cancelled"]
    outcome_bar(
        outcomes, f"{outcomes.total():,} of {count(experiment.size, 'run')} done", total=experiment.size
    )
    message(
        "info",
        "Another program, such as `workbench run`, is running this experiment.",
        "Its results appear here when it ends. To stop it, stop that program.",
    )


@fragment(run_every=0.7)
def _show_job(job: ExperimentJob) -> None:
    if job.finished:
        st.rerun()
    (ended, size), live = job.progress, job.live
    waiting = sum(1 for each in live.values() if each.state == "waiting")
    with toolbar():
        outcomes = Counter[str](run.outcome for run in job.runs)
        lead = f"{ended:,} of {count(size, 'run')} done" + (f", {waiting:,} waiting" if waiting else "")
        outcome_bar(outcomes, lead, total=size - (ended - outcomes.total()))
        stop_button(job)
    rows = [
        (escape(key.variant), quiet(f"{key.row + 1}"), escape(each.doing))
        for key, each in list(live.items())[:_SHOWN]
    ]
    note = quiet(
        "It runs in the background, so you can change page or reload. The results appear when it ends."
    )
    flight = table(("Variant", "Input", "In flight"), rows, len(live)) if rows else ""
    show_html(f'<div class="wb-stack">{note}{flight}</div>')


def offer_resume(history: History, row: ExperimentRow, experiment: Experiment) -> None:
    left = experiment.size - row.finished
    if left <= 0:
        return
    job = find_job(row.id)
    why = (job and job.error) or ("It was stopped." if job and job.cancelled else "")
    box = st.container(gap="xsmall")
    with box, toolbar():
        rest = "The figures leave them out. Resume sends only those."
        message(
            "warning",
            f"Unfinished: {left:,} of {count(experiment.size, 'run')} to go.",
            f"{why} {rest}".strip(),
        )
        if names := model_names(experiment.recipes):
            connection_control(names[0])
        # The key changes with each job, so the second click of a double click does nothing.
        is_clicked = st.button("Resume", key=f"resume-{id(job)}", type="primary")
    with box, guarded():
        _show_errors(history, row.id)
        if is_clicked:
            connection = workspace().model.connection
            connection.check_resume(experiment.recipes)
            job = start_job(experiment, history=history, connection=connection)
            workspace().claim_job(job.id)
            job.wait(0.25)  # A scripted experiment ends within this time, so no progress bar flashes up.
            st.rerun()


def _show_errors(history: History, experiment_id: str) -> None:
    version = experiment_id, histories.version(history, experiment=experiment_id)
    if errors := memo("left-out", version, partial(history.left_out, experiment_id)):
        rows = [
            (escape(each.key.variant), escape(f"{each.key.row + 1}: {each.input}", 120), escape(each.reason))
            for each in errors[:MAX_ROWS]
        ]
        title = f"Left out: {count(len(errors), 'run')} that ended in an endpoint error"
        html = table(("Variant", "Input", "Error"), rows, len(errors))
        show_html(fold(title, html, is_open=len(errors) <= 3))
