"""What `stream` reports while a run is under way. Attempts count from 1."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Generic, Literal, TypeAlias

from workbench.core.messages import Event
from workbench.core.values import Json
from workbench.pipeline.partial import PartialReader, grows_into
from workbench.pipeline.trace import Parsed, Trace
from workbench.running.records import Run
from workbench.schema.compiled import Schema


@dataclass(frozen=True, slots=True, kw_only=True)
class _OfAnAttempt:
    attempt: int

    def to_dict(self) -> dict[str, Json]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, slots=True, kw_only=True)
class Partial(_OfAnAttempt):
    """The value so far, neither repaired nor checked. Finished parts are shared with later events."""

    kind: Literal["partial"] = "partial"
    value: Any


@dataclass(frozen=True, slots=True, kw_only=True)
class Withdrawn(_OfAnAttempt):
    """The partial values so far no longer hold, as when a repair changed them or the request was resent."""

    kind: Literal["withdrawn"] = "withdrawn"


@dataclass(frozen=True, slots=True, kw_only=True)
class Rejected(_OfAnAttempt):
    """The attempt gave no valid value. This withdraws its partial values too."""

    kind: Literal["rejected"] = "rejected"
    trace: Trace

    def to_dict(self) -> dict[str, Json]:
        problems: list[Json] = [
            {"cause": problem.cause, "path": problem.path, "message": problem.message}
            for problem in self.trace.problems
        ]
        return {"kind": self.kind, "attempt": self.attempt, "problems": problems}


@dataclass(frozen=True, slots=True, kw_only=True)
class Retrying(_OfAnAttempt):
    """Another attempt starts. `feedback` is what the model is told."""

    kind: Literal["retry"] = "retry"
    feedback: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Done(_OfAnAttempt, Generic[Parsed]):
    """Always the last event, whatever the outcome."""

    kind: Literal["done"] = "done"
    run: Run[Parsed]

    def to_dict(self) -> dict[str, Json]:
        run = self.run
        result = {"id": run.id, "outcome": run.outcome, "value": run.value, "error": run.error}
        return {"kind": self.kind, "attempt": self.attempt, **result, "needs_review": run.needs_review}


RunEvent: TypeAlias = Partial | Withdrawn | Rejected | Retrying | Done[Parsed]
Watch: TypeAlias = Callable[[RunEvent[Any]], None]


@dataclass(frozen=True, slots=True, kw_only=True)
class PartEvent(Event):
    """An event of one part of a split input. It is for showing progress, and `stream` does not give it."""

    position: int
    name: str  # Such as "Pages 3–4".
    parts: int  # How many the input has.
    event: Event | RunEvent[Any]


class Narrator:
    """Turns the steps of one run into events, and withdraws any partial value that does not come true."""

    def __init__(self, watch: Watch, schema: Schema | None) -> None:
        self._watch, self._schema = watch, schema
        self._attempt = 1
        self._reader: PartialReader | None = PartialReader(schema)
        self._shown: Json = None
        self._has_restarted = False

    def hear(self, event: Event) -> None:
        if self._reader is None:
            return
        if event.kind == "restart":
            self._reader, self._has_restarted = PartialReader(self._schema), True
        elif event.kind == "text" and self._reader.feed(event.text):
            value = self._reader.value
            if value is None or self._has_restarted:
                self._withdraw_unless_in(value)
            if value is not None:
                self._shown, self._has_restarted = value, False
                self._watch(Partial(attempt=self._attempt, value=value))

    def reject(self, trace: Trace) -> None:
        self._shown = None
        self._watch(Rejected(attempt=self._attempt, trace=trace))

    def retry(self, feedback: str, *, asks_for_whole: bool) -> None:
        """A reply with only the corrected fields is not the value, so it gives no partial values."""
        self._attempt += 1
        self._reader = PartialReader(self._schema) if asks_for_whole else None
        self._watch(Retrying(attempt=self._attempt, feedback=feedback))

    def end(self, run: Run) -> None:
        self._withdraw_unless_in(run.value)
        self._watch(Done(attempt=self._attempt, run=run))

    def _withdraw_unless_in(self, value: Json) -> None:
        if self._shown is not None and not grows_into(self._shown, value):
            self._shown = None
            self._watch(Withdrawn(attempt=self._attempt))
