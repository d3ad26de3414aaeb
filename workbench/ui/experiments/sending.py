"""Starting and resuming, with this tab's connection."""

from workbench.running.experiment import Experiment
from workbench.running.jobs import start_job
from workbench.ui import histories
from workbench.ui.components.connection import job_connection


def start(experiment: Experiment) -> None:
    """No finished run is sent again, and neither is an experiment that is under way."""
    job = start_job(experiment, history=histories.history(), connection=job_connection())
    job.wait(0.25)  # A scripted one ends at once, with no flash of progress.


def resume(experiment: Experiment) -> None:
    job_connection().check_resume(experiment.recipes)
    start(experiment)
