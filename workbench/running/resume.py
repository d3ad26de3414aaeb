"""Run an experiment with a history: store each run as it ends, and send only the runs that are missing."""

from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Protocol
from uuid import uuid4

from workbench.running.connection import Connection
from workbench.running.experiment import Experiment, ExperimentRunner, OnRunEvent
from workbench.running.plan import log_warning
from workbench.running.records import Run, RunKey
from workbench.running.storing import Recorder, UnsavedRunsError, in_thread, store, unsaved


class Store(Recorder, Protocol):
    """The part of `History` that an experiment needs."""

    def get(self, id: str, /) -> Run: ...

    def save_experiment(self, experiment: Experiment, /) -> None: ...

    def latest_like(self, experiment: Experiment, /) -> str | None: ...

    def finished_runs(self, experiment_id: str, /) -> Mapping[RunKey, str]: ...

    def failed_runs(self, experiment_id: str, /) -> Mapping[RunKey, str]: ...

    def reusable_runs(self, digests: Iterable[str], /) -> Mapping[str, str]: ...

    def claim(self, experiment_id: str, /) -> AbstractContextManager[object]: ...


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
    on_event: OnRunEvent | None = None,
    on_warning: Callable[[str], object] = log_warning,
    now: datetime | None = None,
    reuse: bool = False,
    as_experiment: bool = True,
    as_trial: bool = False,
) -> None:
    """Start the experiment, or resume it if the history has runs under its id.

    Nothing is stored unless the recipes, inputs, models and history all pass their checks.
    With `reuse`, a run that the history holds for the same request and endpoint is copied and not sent.
    Without `as_experiment` the runs are stored on their own, and cannot be resumed.
    With `as_trial` they are marked as a search's trials, and the copies of reused runs are not stored.
    """
    runner = ExperimentRunner(experiment, connection, now=now)
    for warning in runner.warnings:
        on_warning(warning)
    await in_thread(history.check_writable)
    not_stored: list[Run] = []

    async def deliver(run: Run) -> None:
        run = replace(run, trial=as_trial)
        try:
            if not (as_trial and run.reused_from):
                await store(history, run if as_experiment else replace(run, key=None))
        except UnsavedRunsError as error:
            not_stored.append(error.run)
            raise
        finally:
            on_run(run)  # The run is paid for, so the caller gets it even if the disk is full.

    with history.claim(experiment.id) if as_experiment else nullcontext():
        if as_experiment:
            await in_thread(partial(history.save_experiment, experiment))
        done, failed = set(history.finished_runs(experiment.id)), history.failed_runs(experiment.id)
        try:
            if reuse:
                async for key, copy in _copies(runner, history, experiment.keys, done):
                    await deliver(copy)
                    done.add(key)
            await runner.run(deliver, on_event, done=done, failed=failed)
        except UnsavedRunsError as error:
            raise unsaved(not_stored, error) from error.__cause__


async def _copies(
    runner: ExperimentRunner, history: Store, keys: Iterable[RunKey], done: Collection[RunKey]
) -> AsyncIterator[tuple[RunKey, Run]]:
    """A copy of a stored run for each missing key that has one."""
    digests = {key: digest for key in keys if key not in done and (digest := runner.digest(key))}
    stored = await in_thread(partial(history.reusable_runs, set(digests.values())))
    for key, digest in digests.items():
        if digest in stored:
            run = await in_thread(partial(history.get, stored[digest]))
            yield key, replace(runner.placed(run, key), id=uuid4().hex, reused_from=run.reused_from or run.id)
