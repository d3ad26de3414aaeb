"""The record of a run: every attempt at one input, and the outcome."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeAlias, TypeVar

from workbench.core.messages import Reply, Request
from workbench.core.values import Json
from workbench.core.words import count
from workbench.pipeline.trace import Trace
from workbench.recipes.recipe import Recipe

Outcome: TypeAlias = Literal["valid", "repaired", "retried", "fallback", "failed", "error", "cancelled"]

USABLE = ("valid", "repaired", "retried")  # Outcomes whose value came from the model, not from a fallback.

_Number = TypeVar("_Number", int, float)


@dataclass(frozen=True, slots=True, kw_only=True)
class Exchange:
    """One request and its reply."""

    request: Request
    reply: Reply
    lookup_results: tuple[str, ...] = ()  # The result of each call in `reply.lookups`.


@dataclass(frozen=True, slots=True, kw_only=True)
class Attempt:
    """One try at an answer: any tool look-ups, then the reply that went through the pipeline."""

    exchanges: tuple[Exchange, ...]
    trace: Trace  # For a `fields` attempt it is the trace of the merged value, not of the reply alone.
    kind: Literal["first", "full", "fields"] = "first"
    feedback: str | None = None  # The exact retry message that asked for this attempt.

    @property
    def request(self) -> Request:
        return self.exchanges[-1].request

    @property
    def reply(self) -> Reply:
        return self.exchanges[-1].reply

    @property
    def tokens(self) -> int | None:
        replies = [exchange.reply for exchange in self.exchanges]
        return _total(part for reply in replies for part in (reply.prompt_tokens, reply.completion_tokens))


@dataclass(frozen=True, slots=True, kw_only=True)
class RunKey:
    """A run's place in an experiment."""

    experiment: str
    variant: str
    row: int
    repeat: int


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Run:
    id: str
    started: datetime
    recipe: Recipe
    input: Mapping[str, Any]  # The input row; plain text is {"input": text}.
    model: str
    outcome: Outcome
    value: Json
    attempts: tuple[Attempt, ...]
    seconds: float  # Excludes time spent waiting for rate limits.
    # Exchanges of an attempt that never completed: an interrupted reply, and the look-ups before it.
    unfinished: tuple[Exchange, ...] = ()
    fallback: Trace | None = None  # The trace of validating the fallback value, if there was one.
    error: str | None = None  # Why the endpoint failed; also set if a fallback was used because of that.
    note: str | None = None  # Why the loop ended early, such as a spent budget.
    route: str | None = None
    summary: str | None = None
    key: RunKey | None = None
    expected: Mapping[str, Json] | None = None  # The right answers by JSON path, if the input row has any.
    parsed: Any = None  # The model instance, if the schema is a Pydantic class.

    @property
    def exchanges(self) -> tuple[Exchange, ...]:
        return (*(exchange for attempt in self.attempts for exchange in attempt.exchanges), *self.unfinished)

    @property
    def requests(self) -> int:
        return len(self.exchanges)

    @property
    def prompt_tokens(self) -> int | None:
        return _total(exchange.reply.prompt_tokens for exchange in self.exchanges)

    @property
    def completion_tokens(self) -> int | None:
        return _total(exchange.reply.completion_tokens for exchange in self.exchanges)

    @property
    def tokens(self) -> int | None:
        return _total((self.prompt_tokens, self.completion_tokens))

    @property
    def cost(self) -> float | None:
        """US dollars."""
        return _total(exchange.reply.cost for exchange in self.exchanges)

    @property
    def scripted(self) -> bool:
        """Whether the demo model gave the replies. They are fixed, so they do not test the prompt."""
        return any(exchange.reply.scripted for exchange in self.exchanges)

    @property
    def finished(self) -> bool:
        """Neither cancelled nor ended by an endpoint error. Rates count these; resuming resends the rest."""
        return self.error is None and self.outcome != "cancelled"

    def to_dict(self) -> dict[str, Any]:
        """The run as the history stores it. It may hold lone surrogates, so write it with `dump`."""
        from workbench.history.codec import write_run

        return write_run(self)

    def __repr__(self) -> str:
        return f"<Run of {self.recipe.name!r}: {self.outcome} after {count(self.requests, 'request')}>"

    def _repr_html_(self) -> str:
        from workbench.render.notebook import run_html

        return run_html(self)


def _total(parts: Iterable[_Number | None]) -> _Number | None:
    """The sum, or None if any part is unknown."""
    total: _Number = 0
    for part in parts:
        if part is None:
            return None
        total += part
    return total
