"""The progress of a running experiment, and the offer to resume an unfinished one."""

from collections import Counter

import streamlit as st

from workbench.core.words import count
from workbench.history.store import ExperimentRow
from workbench.render.markup import escape, inline, quiet, table, tag
from workbench.running.connection import model_names
from workbench.running.experiment import Experiment
from workbench.running.jobs import Job, Live, find_job
from workbench.ui.components.connection import connection_control
from workbench.ui.components.messages import guarded, message
from workbench.ui.components.panels import outcome_bar, toolbar
from workbench.ui.components.session import fragment
from workbench.ui.components.views import show_html
from workbench.ui.experiments.sending import resume

_SHOWN = 12
_STATES = {
    "sent": ("sent", "cancelled"),
    "text": ("writing", "repaired"),
    "reasoning": ("reasoning", "repaired"),
    "lookup": ("looking up", "repaired"),
    "waiting": ("waiting", "fallback"),
    "loading": ("loading", "fallback"),
}


@fragment(run_every=0.7)
def show_progress(job: Job) -> None:
    if job.finished:
        st.rerun()
    (ended, size), live = job.progress, job.live
    waiting = sum(each.state == "waiting" for each in live.values())
    with toolbar():
        outcomes = Counter[str](run.outcome for run in job.runs)
        lead = f"{ended:,} of {count(size, 'run')} done" + f", {waiting:,} waiting" * bool(waiting)
        outcome_bar(outcomes, lead, total=size - (ended - outcomes.total()))
        st.button(
            "Cancel",
            icon=":material/stop:",
            key=f"cancel-{job.id}",
            on_click=job.cancel,
            disabled=job.cancelled,
        )
    rows = [
        (tag(*_STATES[each.state]), escape(key.variant), quiet(f"{key.row + 1}"), _doing(each))
        for key, each in list(live.items())[:_SHOWN]
    ]
    note = quiet(
        "It runs in the background, so you can change page or reload. The results appear when it ends."
    )
    flight = table(("In flight", "Variant", "Input", ""), rows, len(live)) if rows else ""
    show_html(f'<div class="wb-stack">{note}{flight}</div>')


def _doing(live: Live) -> str:
    return inline(" ".join(live.text[-200:].split())[-70:]) if live.state == "text" else quiet(live.detail)


def offer_resume(row: ExperimentRow, experiment: Experiment) -> None:
    left = experiment.size - row.finished
    if left <= 0:
        return
    job = find_job(row.id)
    why = (job and job.error) or "Resume sends only the missing runs."
    box = st.container()
    with box, toolbar():
        message("warning", f"Unfinished: {left:,} of {count(experiment.size, 'run')} to go.", why)
        if names := model_names(experiment.recipes):
            connection_control(names[0])
        # The key changes with each job, so the second click of a double click does nothing.
        is_clicked = st.button("Resume", key=f"resume-{id(job)}", type="primary")
    if is_clicked:
        with box, guarded():
            resume(experiment)
            st.rerun()
