"""The record of one input's attempts and their outcome."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any, Literal, TypeAlias, TypeVar

from workbench.core.messages import Reply, Request, ToolCall, ToolSpec
from workbench.core.values import Json
from workbench.core.words import count
from workbench.pipeline.trace import Trace
from workbench.recipes.recipe import Recipe

Outcome: TypeAlias = Literal["valid", "repaired", "retried", "fallback", "failed", "error", "cancelled"]

USABLE = ("valid", "repaired", "retried")  # The model gave the value. A fallback is never a success.

_Number = TypeVar("_Number", int, float)


@dataclass(frozen=True, slots=True, kw_only=True)
class Exchange:
    """One round trip."""

    request: Request
    reply: Reply
    lookup_results: tuple[str, ...] = ()  # What each of `reply.lookups` was answered with.


@dataclass(frozen=True, slots=True, kw_only=True)
class Attempt:
    """One try at an answer: any look-ups, then the reply that the pipeline judged."""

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
    seconds: float  # Without time spent waiting for limits.
    # Round trips that led to no judged reply: one that was cut short, and look-ups before a run ended early.
    unfinished: tuple[Exchange, ...] = ()
    fallback: Trace | None = None  # The validation of the fallback, where one was filled in.
    error: str | None = None  # Why the endpoint failed; also set on a fallback that stood in for it.
    note: str | None = None  # Why the loop ended early, such as a budget.
    route: str | None = None
    summary: str | None = None
    key: RunKey | None = None
    expected: Mapping[str, Json] | None = None  # Right values by JSON path, where the input row has them.
    parsed: Any = None  # The instance, where the schema is a Pydantic class.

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
        """Played by the demo model: the run says nothing about any prompt."""
        return any(exchange.reply.scripted for exchange in self.exchanges)

    @property
    def finished(self) -> bool:
        """Whether the model had its chance. Only such runs count in rates, and the rest can be resumed."""
        return self.error is None and self.outcome != "cancelled"

    def to_dict(self) -> dict[str, Any]:
        """JSON data that `from_dict` reads back. It may hold lone surrogates: write it with `dump`."""
        return _shallow(self, without="parsed") | {
            "started": self.started.isoformat(),
            "recipe": self.recipe.to_dict(),
            "input": dict(self.input),
            "attempts": [_write_attempt(attempt) for attempt in self.attempts],
            "unfinished": [_write_exchange(exchange) for exchange in self.unfinished],
            "fallback": self.fallback and self.fallback.to_dict(),
            "key": self.key and asdict(self.key),
        }

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "Run":
        rebuilt = {
            "started": datetime.fromisoformat(data["started"]),
            "recipe": Recipe.from_dict(data["recipe"]),
            "attempts": tuple(map(_read_attempt, data["attempts"])),
            "unfinished": tuple(map(_read_exchange, data["unfinished"])),
            "fallback": data["fallback"] and Trace.from_dict(data["fallback"]),
            "key": data["key"] and RunKey(**data["key"]),
        }
        return Run(**{**data, **rebuilt})

    def __repr__(self) -> str:
        return f"<Run of {self.recipe.name!r}: {self.outcome} after {count(self.requests, 'request')}>"

    def _repr_html_(self) -> str:
        from workbench.render.notebook import run_html

        return run_html(self)


def _total(parts: Iterable[_Number | None]) -> _Number | None:
    """A sum with an unknown part is unknown, not smaller."""
    total: _Number = 0
    for part in parts:
        if part is None:
            return None
        total += part
    return total


def _shallow(record: Any, without: str = "") -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record) if field.name != without}


def _write_attempt(attempt: Attempt) -> dict[str, Any]:
    exchanges = [_write_exchange(exchange) for exchange in attempt.exchanges]
    return _shallow(attempt) | {"exchanges": exchanges, "trace": attempt.trace.to_dict()}


def _read_attempt(data: Mapping[str, Any]) -> Attempt:
    exchanges = tuple(map(_read_exchange, data["exchanges"]))
    return Attempt(**{**data, "exchanges": exchanges, "trace": Trace.from_dict(data["trace"])})


def _write_exchange(exchange: Exchange) -> dict[str, Any]:
    request = _shallow(exchange.request) | {"tools": [_shallow(tool) for tool in exchange.request.tools]}
    return {"request": request, "reply": asdict(exchange.reply), "lookup_results": exchange.lookup_results}


def _read_exchange(data: Mapping[str, Any]) -> Exchange:
    request, reply = dict(data["request"]), dict(data["reply"])
    request.update(
        messages=tuple(request["messages"]), tools=tuple(ToolSpec(**tool) for tool in request["tools"])
    )
    reply.update(lookups=tuple(ToolCall(**call) for call in reply["lookups"]), notes=tuple(reply["notes"]))
    return Exchange(
        request=Request(**request), reply=Reply(**reply), lookup_results=tuple(data["lookup_results"])
    )
