"""Run an experiment with a history: store each run as it ends, and send only the runs that are missing."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Protocol

from workbench.core.messages import Event
from workbench.running.api import Recorder
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment, ExperimentRunner
from workbench.running.records import Run, RunKey


class Store(Recorder, Protocol):
    """The part of `History` that an experiment needs."""

    def save_experiment(self, experiment: Experiment, /) -> None: ...

    def finished_runs(self, experiment_id: str, /) -> Mapping[RunKey, str]: ...

    def latest_like(self, experiment: Experiment, /) -> str | None: ...


def stored_like(experiment: Experiment, history: Store) -> Experiment | None:
    """The experiment under the id of the newest stored one with the same variants, inputs and repeats."""
    id = history.latest_like(experiment)
    return None if id is None else replace(experiment, id=id)


async def send_missing(
    experiment: Experiment,
    history: Store,
    *,
    connection: Connection,
    on_run: Callable[[Run], object],
    on_event: Callable[[RunKey, Event], None] | None = None,
    now: datetime | None = None,
    as_experiment: bool = True,
) -> None:
    """Start the experiment, or resume it if the history has runs under its id.

    Nothing is stored unless the recipes, inputs, models and history all pass their checks.
    Without `as_experiment` the runs are stored on their own, and cannot be resumed.
    """
    runner = ExperimentRunner(experiment, connection, now=now)
    history.check_writable()
    if as_experiment:
        history.save_experiment(experiment)

    def store(run: Run) -> None:
        try:
            history.add(run if as_experiment else replace(run, key=None))
        finally:
            on_run(run)  # The run is paid for, so the caller gets it even if the disk is full.

    await runner.run(history.finished_runs(experiment.id), store, on_event)
