"""Start or resume an experiment with this tab's connection."""

import streamlit as st

from workbench.running.experiment import Experiment
from workbench.running.jobs import start_job
from workbench.ui import histories
from workbench.ui.components.messages import message
from workbench.ui.components.session import workspace


def ask_for_model() -> None:
    """In place of the Start button, when the demo model cannot answer."""
    message("info", "Choose a real model to start.", "Open Model, above, and pick a provider or a base URL.")
    st.button("Start", type="primary", disabled=True, width="stretch")


def start(experiment: Experiment) -> None:
    """Only the missing runs are sent. If the experiment is already running, nothing happens."""
    job = start_job(experiment, history=histories.history(), connection=workspace().model.connection)
    workspace().claim_job(job.id)
    job.wait(0.25)  # A scripted experiment ends within this time, so no progress bar flashes up.


def resume(experiment: Experiment) -> None:
    workspace().model.connection.check_resume(experiment.recipes)
    start(experiment)
