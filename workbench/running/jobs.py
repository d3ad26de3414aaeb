"""Work that runs on a background thread, so that it outlives a page change or a reload."""

import asyncio
import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from workbench.core.messages import Event
from workbench.core.values import Json
from workbench.errors import WorkbenchError
from workbench.pipeline.trace import Trace
from workbench.running.connection import Connection
from workbench.running.events import PartEvent, RunEvent
from workbench.running.experiment import Experiment
from workbench.running.records import Run, RunKey
from workbench.running.send import Sending, Store, prepare
from workbench.running.storing import UnsavedRunsError

_KEPT_JOBS = 20  # Finished jobs of each kind kept in memory. The runs of older ones are in the history.
_ACTIVITIES = {
    "sent": "waiting for the model",
    "text": "writing",
    "reasoning": "reasoning",
    "lookup": "looking up",
    "waiting": "waiting",
    "loading": "loading the model",
}

_jobs: dict[str, "Job"] = {}
_jobs_lock = threading.RLock()


class Job(ABC):
    """Any thread may read a job or cancel it."""

    def __init__(self, id: str) -> None:
        self.id = id
        self.error: str | None = None  # Why it stopped early.
        self.cancelled = False
        self._finished = threading.Event()

    @classmethod
    def find(cls, id: str | None) -> Self | None:
        with _jobs_lock:
            job = _jobs.get(id or "")
        return job if isinstance(job, cls) else None

    @property
    def finished(self) -> bool:
        return self._finished.is_set()

    def start(self) -> Self:
        """If a job with this id is running already, as after a double click, that one is returned."""
        with _jobs_lock:
            if (earlier := self.find(self.id)) and not earlier.finished:
                return earlier
            _jobs.pop(self.id, None)
            _jobs[self.id] = self
            ended = [job.id for job in _jobs.values() if job.finished and type(job) is type(self)]
            for id in ended[:-_KEPT_JOBS]:
                del _jobs[id]
        threading.Thread(target=self._work_to_the_end, name=f"job-{self.id}", daemon=True).start()
        return self

    def cancel(self) -> None:
        """`finished` becomes true shortly afterwards."""
        if not self.cancelled and not self.finished:
            self.cancelled = True
            self._interrupt()

    def wait(self, timeout: float | None = None) -> bool:
        return self._finished.wait(timeout)

    @abstractmethod
    def _work(self) -> None: ...

    @abstractmethod
    def _interrupt(self) -> None:
        """Make `_work` return soon. It is called from another thread."""

    def _work_to_the_end(self) -> None:
        try:
            self._work()
        except WorkbenchError as error:
            self.error = str(error)
        except Exception as error:  # No caller can catch it on this thread, so keep it for the page to show.
            logging.getLogger("workbench").exception("Job %s failed.", self.id)
            self.error = f"Unexpected {type(error).__name__}: {error}"
        finally:
            self._finished.set()


class Rejection(NamedTuple):
    trace: Trace
    feedback: str | None = None  # What the model was told about it. None until the retry starts.


@dataclass(frozen=True, slots=True, kw_only=True)
class Live:
    """The progress of a run that has not ended yet."""

    state: Literal["sent", "text", "reasoning", "lookup", "waiting", "loading"] = "sent"
    text: str = ""  # The answer so far. Look-up arguments and reasoning are never part of it.
    detail: str = ""  # What it is waiting for or loading, or the tool that it calls.
    value: Json = None  # What `text` holds so far, neither repaired nor checked.
    rejections: tuple[Rejection, ...] = ()
    # Of a split input: the parts that are under way, by position, and how many have ended.
    parts: Mapping[int, "Live"] = field(default_factory=dict)
    part_name: str = ""  # If this is itself a part.
    parts_done: int = 0
    part_count: int = 0

    @property
    def current_part(self) -> "Live | None":
        """The first that is under way. Several streams at once could not be read."""
        return self.parts[min(self.parts)] if self.parts else None

    @property
    def attempt(self) -> int:
        return 1 + len([each for each in self.rejections if each.feedback is not None])

    @property
    def activity(self) -> str:
        return " ".join(filter(None, [_ACTIVITIES[self.state], self.detail]))

    @property
    def doing(self) -> str:
        """In one line, such as `attempt 2: lines add up to 90, not 120`."""
        if self.rejections:
            trace = self.rejections[-1].trace
            found = [check.found for check in trace.checks if check.found]
            return f"attempt {self.attempt}: {found[0] if found else trace.problems[0].message}"
        if self.current_part:
            return f"{self.parts_done:,} of {self.part_count:,} parts done, {self.current_part.doing}"
        if self.state == "text":
            return f"writing … {' '.join(self.text[-200:].split())[-60:]}"
        return self.activity

    def after(self, event: Event | RunEvent[Any]) -> "Live":
        if isinstance(event, PartEvent):
            return self._after_part(event)
        if event.kind == "restart":
            return Live(rejections=self.rejections)
        if isinstance(event, Event):
            if event.kind == "text":
                return replace(self, state="text", text=self.text + event.text, detail="")
            detail = "" if event.kind == "reasoning" else event.text
            return self if event.kind in ("sent", "part") else replace(self, state=event.kind, detail=detail)
        if event.kind == "rejected":
            return replace(self, rejections=(*self.rejections, Rejection(event.trace)))
        if event.kind == "retry":
            *earlier, last = self.rejections
            return Live(rejections=(*earlier, last._replace(feedback=event.feedback)))
        return self if event.kind == "done" else replace(self, value=getattr(event, "value", None))

    def _after_part(self, news: PartEvent) -> "Live":
        parts, done = dict(self.parts), self.parts_done
        if news.event.kind == "done":
            parts.pop(news.position, None)
            done += 1
        else:
            part = parts.get(news.position, Live()).after(news.event)
            parts[news.position] = replace(part, part_name=news.name)
        return replace(self, parts=parts, parts_done=done, part_count=news.parts)


class ExperimentJob(Job):
    """Sends an experiment's missing runs. Cancelling it aborts the open requests."""

    def __init__(
        self,
        experiment: Experiment,
        history: Store,
        get_sending: Callable[[], Sending],
        *,
        earlier_runs: list[Run],
    ) -> None:
        super().__init__(experiment.id)
        self.experiment = experiment
        self.warnings: list[str] = []  # About likely mistakes in the recipes and inputs.
        self.unsaved: tuple[Run, ...] = ()  # Runs that the history could not take. Resuming stores them.
        self._get_sending = get_sending
        self._runs = earlier_runs
        self._ended = len(history.finished_runs(experiment.id))
        self._live: dict[RunKey, Live] = {}
        self._lock = threading.Lock()
        self._cancel_task: Callable[[], object] = lambda: None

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

    def _interrupt(self) -> None:
        with self._lock, suppress(RuntimeError):  # Raised if the event loop has already closed.
            self._cancel_task()

    def _work(self) -> None:
        try:
            with suppress(asyncio.CancelledError):
                asyncio.run(self._send())
        except UnsavedRunsError as error:
            self.unsaved = error.runs
            raise
        finally:
            with self._lock:
                self._live.clear()

    async def _send(self) -> None:
        sending = self._get_sending()
        self.warnings += filter(None, [*sending.warnings, self.experiment.duplicates_note])
        loop = asyncio.get_running_loop()
        with self._lock:
            if self.cancelled:
                return
            task = loop.create_task(sending.send_missing(self._on_run, self._on_event, watch=self._on_event))
            self._cancel_task = lambda: loop.call_soon_threadsafe(task.cancel)
        await task

    def _on_run(self, run: Run) -> None:
        with self._lock:
            self._runs.append(run)
            if run.outcome != "cancelled":
                self._ended += 1
            if run.key:
                self._live.pop(run.key, None)

    def _on_event(self, key: RunKey, event: Event | RunEvent[Any]) -> None:
        if event.kind != "done":
            with self._lock:
                self._live[key] = self._live.get(key, Live()).after(event)


def start_job(
    experiment: Experiment,
    *,
    history: Store,
    connection: Connection,
    now: datetime | None = None,
    prepared: Sending | None = None,
) -> ExperimentJob:
    """Start or resume an experiment. No finished run is sent again, so a double click is harmless.

    Unless it is `prepared`, it is checked in the background, and a mistake becomes the job's `error`.
    """

    def get_sending() -> Sending:
        return prepared or prepare(experiment, connection, history, now=now)

    with _jobs_lock:
        earlier = ExperimentJob.find(experiment.id)
        if earlier and not earlier.finished:
            return earlier
        with history.claim(experiment.id):  # Raises if another process is sending it.
            history.save_experiment(experiment)  # Now, so that the page can list it at once.
            for run in earlier.unsaved if earlier else ():
                history.add(run)
        stored = set(history.finished_runs(experiment.id).values())
        runs = [run for run in earlier.runs if run.id in stored] if earlier else []
        return ExperimentJob(experiment, history, get_sending, earlier_runs=runs).start()
