"""Experiments on background threads, found again by id after a page is changed or reloaded."""

import asyncio
import logging
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal, Protocol

from workbench.core.messages import Event
from workbench.endpoints.limits import Limits
from workbench.errors import WorkbenchError
from workbench.running.api import Recorder
from workbench.running.experiment import Experiment, run_experiment
from workbench.running.records import Run, RunKey

_KEPT_JOBS = 20  # Finished ones. Older runs are in the history.

_jobs: dict[str, "Job"] = {}
_jobs_lock = threading.Lock()


class Store(Recorder, Protocol):
    def save_experiment(self, experiment: Experiment, /) -> None: ...

    def finished_keys(self, experiment: str, /) -> Collection[RunKey]: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Live:
    """A run in flight."""

    state: Literal["sent", "text", "reasoning", "lookup", "waiting", "loading"] = "sent"
    text: str = ""  # The answer so far. Look-up arguments and reasoning are never part of it.
    detail: str = ""  # What it is waiting for or loading, or the tool that it calls.


class Job:
    """One experiment under way. Any thread may read it or cancel it."""

    def __init__(self, experiment: Experiment, history: Store | None, earlier: list[Run]) -> None:
        self.id = experiment.id
        self.experiment = experiment
        self.error: str | None = None  # Why it stopped early.
        self.cancelled = False
        self._history = history
        self._runs = earlier
        self._done = {run.key for run in earlier if run.key}
        if history is not None:
            history.save_experiment(experiment)
            self._done.update(history.finished_keys(experiment.id))
        self._ended = len(self._done)
        self._live: dict[RunKey, Live] = {}
        self._lock = threading.Lock()
        self._over = threading.Event()
        self._interrupt: Callable[[], object] = lambda: None

    @property
    def finished(self) -> bool:
        return self._over.is_set()

    @property
    def runs(self) -> tuple[Run, ...]:
        """In the order of ending. Those that an earlier process finished are only in the history."""
        with self._lock:
            return tuple(self._runs)

    @property
    def live(self) -> dict[RunKey, Live]:
        with self._lock:
            return dict(self._live)

    @property
    def progress(self) -> tuple[int, int]:
        """Runs that have ended (cancelled ones aside), and runs in all."""
        return self._ended, self.experiment.size

    def cancel(self) -> None:
        """Stop the requests in flight and send no more. `finished` follows in a moment."""
        with self._lock, suppress(RuntimeError):  # The loop has closed.
            if not self.cancelled and not self.finished:
                self.cancelled = True
                self._interrupt()

    def wait(self, timeout: float | None = None) -> bool:
        return self._over.wait(timeout)

    def _work(self, options: dict[str, Any]) -> None:
        try:
            with suppress(asyncio.CancelledError):
                asyncio.run(self._run(options))
        except WorkbenchError as error:
            self.error = str(error)
        except Exception as error:  # Nobody waits on this thread, so the page must be told.
            logging.getLogger("workbench").exception("Job %s failed.", self.id)
            self.error = f"Unexpected {type(error).__name__}: {error}"
        finally:
            with self._lock:
                self._live.clear()
                self._over.set()

    async def _run(self, options: dict[str, Any]) -> None:
        loop = asyncio.get_running_loop()
        with self._lock:
            if self.cancelled:
                return
            task = loop.create_task(
                run_experiment(
                    self.experiment, done=self._done, on_run=self._keep, on_event=self._see, **options
                )
            )
            self._interrupt = lambda: loop.call_soon_threadsafe(task.cancel)
        await task

    def _keep(self, run: Run) -> None:
        with self._lock:  # First, so that a history that cannot be written does not lose the run.
            self._runs.append(run)
            self._ended += run.outcome != "cancelled"
            if run.key:
                self._live.pop(run.key, None)
        if self._history is not None:
            self._history.add(run)

    def _see(self, key: RunKey, event: Event) -> None:
        with self._lock:
            live = self._live.get(key, Live())
            if event.kind == "restart":
                self._live[key] = Live()
            elif event.kind == "text":
                self._live[key] = Live(state="text", text=live.text + event.text)
            else:
                detail = "" if event.kind == "reasoning" else event.text
                self._live[key] = replace(live, state=event.kind, detail=detail)


def start_job(
    experiment: Experiment,
    *,
    history: Store | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
    limits: Limits | None = None,
    now: datetime | None = None,
) -> Job:
    """Start an experiment, or resume it: no finished run is sent again, so a double click is harmless.

    With a `history`, the experiment is saved there, and so is each run as it ends.
    """
    with _jobs_lock:
        earlier = _jobs.get(experiment.id)
        if earlier and not earlier.finished:
            return earlier
        job = Job(experiment, history, [run for run in earlier.runs if run.finished] if earlier else [])
        _jobs.pop(job.id, None)
        _jobs[job.id] = job
        for old in [each.id for each in _jobs.values() if each.finished][:-_KEPT_JOBS]:
            del _jobs[old]
    options = {"base_url": base_url, "api_key": api_key, "limits": limits, "now": now}
    threading.Thread(target=job._work, args=(options,), name=f"job-{job.id}", daemon=True).start()
    return job


def find_job(id: str) -> Job | None:
    with _jobs_lock:
        return _jobs.get(id)
