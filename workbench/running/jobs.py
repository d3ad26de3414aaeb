"""Experiments that run on background threads, so that they outlive a page change or a reload."""

import asyncio
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from workbench.core.messages import Event
from workbench.errors import WorkbenchError
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment
from workbench.running.records import Run, RunKey
from workbench.running.resume import Store, send_missing
from workbench.running.storing import UnsavedRunsError

_KEPT_JOBS = 20  # Finished jobs kept in memory. The runs of older ones are read from the history.

_jobs: dict[str, "Job"] = {}
_jobs_lock = threading.Lock()


@dataclass(frozen=True, slots=True, kw_only=True)
class Live:
    """The progress of a run that has not ended yet."""

    state: Literal["sent", "text", "reasoning", "lookup", "waiting", "loading"] = "sent"
    text: str = ""  # The answer so far. Look-up arguments and reasoning are never part of it.
    detail: str = ""  # What it is waiting for or loading, or the tool that it calls.


class Job:
    """One running experiment. Any thread may read it or cancel it."""

    def __init__(self, experiment: Experiment, history: Store, earlier: list[Run]) -> None:
        self.id = experiment.id
        self.experiment = experiment
        self.error: str | None = None  # Why it stopped early.
        self.warnings: list[str] = []  # About likely mistakes in the recipes and inputs.
        self.cancelled = False
        self.unsaved: tuple[Run, ...] = ()  # Runs that the history could not take. Resuming stores them.
        self._history = history
        self._runs = earlier
        self._ended = len(history.finished_runs(experiment.id))
        self._live: dict[RunKey, Live] = {}
        self._lock = threading.Lock()
        self._finished = threading.Event()
        self._interrupt: Callable[[], object] = lambda: None

    @property
    def finished(self) -> bool:
        return self._finished.is_set()

    @property
    def runs(self) -> tuple[Run, ...]:
        """In the order in which they ended. Runs from an earlier process are only in the history."""
        with self._lock:
            return tuple(self._runs)

    @property
    def live(self) -> dict[RunKey, Live]:
        with self._lock:
            return dict(self._live)

    @property
    def progress(self) -> tuple[int, int]:
        """How many runs have ended (not counting cancelled ones), and the total."""
        return self._ended, self.experiment.size

    def cancel(self) -> None:
        """Abort the open requests and send no more. `finished` becomes true shortly afterwards."""
        with self._lock, suppress(RuntimeError):  # Raised if the event loop has already closed.
            if not self.cancelled and not self.finished:
                self.cancelled = True
                self._interrupt()

    def wait(self, timeout: float | None = None) -> bool:
        return self._finished.wait(timeout)

    def _work(self, connection: Connection, now: datetime | None) -> None:
        try:
            with suppress(asyncio.CancelledError):
                asyncio.run(self._run(connection, now))
        except WorkbenchError as error:
            self.error = str(error)
            self.unsaved = error.runs if isinstance(error, UnsavedRunsError) else ()
        except Exception as error:  # No caller can catch it on this thread, so keep it for the page to show.
            logging.getLogger("workbench").exception("Job %s failed.", self.id)
            self.error = f"Unexpected {type(error).__name__}: {error}"
        finally:
            with self._lock:
                self._live.clear()
                self._finished.set()

    async def _run(self, connection: Connection, now: datetime | None) -> None:
        loop = asyncio.get_running_loop()
        with self._lock:
            if self.cancelled:
                return
            sending = send_missing(
                self.experiment, self._history,
                connection=connection, now=now,
                on_run=self._on_run, on_event=self._on_event, on_warning=self.warnings.append,
            )  # fmt: skip
            task = loop.create_task(sending)
            self._interrupt = lambda: loop.call_soon_threadsafe(task.cancel)
        await task

    def _on_run(self, run: Run) -> None:
        with self._lock:
            self._runs.append(run)
            self._ended += run.outcome != "cancelled"
            if run.key:
                self._live.pop(run.key, None)

    def _on_event(self, key: RunKey, event: Event) -> None:
        with self._lock:
            live = self._live.get(key, Live())
            if event.kind == "restart":
                self._live[key] = Live()
            elif event.kind == "text":
                self._live[key] = Live(state="text", text=live.text + event.text)
            elif event.kind != "sent":
                detail = "" if event.kind == "reasoning" else event.text
                self._live[key] = replace(live, state=event.kind, detail=detail)


def start_job(
    experiment: Experiment, *, history: Store, connection: Connection, now: datetime | None = None
) -> Job:
    """Start or resume an experiment. No finished run is sent again, so a double click is harmless."""
    with _jobs_lock:
        earlier = _jobs.get(experiment.id)
        if earlier and not earlier.finished:
            return earlier
        with history.claim(experiment.id):  # Raises if another process is sending it.
            history.save_experiment(experiment)  # Now, so that the page can list it at once.
            for run in earlier.unsaved if earlier else ():
                history.add(run)
        stored = set(history.finished_runs(experiment.id).values())
        job = Job(experiment, history, [run for run in earlier.runs if run.id in stored] if earlier else [])
        _jobs.pop(job.id, None)
        _jobs[job.id] = job
        for old in [each.id for each in _jobs.values() if each.finished][:-_KEPT_JOBS]:
            del _jobs[old]
    threading.Thread(target=job._work, args=(connection, now), name=f"job-{job.id}", daemon=True).start()
    return job


def find_job(id: str) -> Job | None:
    with _jobs_lock:
        return _jobs.get(id)
