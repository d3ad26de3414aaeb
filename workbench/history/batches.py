"""Find a Playground batch again, in memory or in the history."""

from collections.abc import Callable

from workbench.core.words import count
from workbench.errors import HistoryError
from workbench.history.store import History
from workbench.running.batch import Batch, numbered_runs
from workbench.running.jobs import find_job


def find_batch(id: str | None, open_history: Callable[[], History]) -> Batch | None:
    """The history is opened only if this process did not run the batch. None if it was deleted there."""
    if id is None:
        return None
    if job := find_job(id):
        running = None if job.finished else job  # Read before the runs, so a finished batch has all of them.
        return Batch(
            experiment=job.experiment, runs=numbered_runs(job.runs), running=running, error=job.error
        )
    try:
        history = open_history()
        runs = numbered_runs(tuple(history.get(row.id) for row in history.search(experiment=id, limit=None)))
        experiment = history.experiment(id)
    except HistoryError:
        return None
    error = None
    if missing := experiment.size - len(runs):
        error = (
            f"The batch was interrupted: {missing:,} of {count(experiment.size, 'run')} gave no result. "
            "Send it again."
        )
    return Batch(experiment=experiment, runs=runs, error=error)
