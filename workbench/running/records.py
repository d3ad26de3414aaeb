"""The record of a run (every attempt at one input, and the outcome), and the form in which it is stored.

To store a new field, give it a default and add its key below. Raise `FORMAT` only for a change that older
releases would misread, and convert the older bodies when reading them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from workbench.core.messages import Api, Reply, Request, Token, ToolCall, ToolSpec
from workbench.core.stored import read_keys, write_keys
from workbench.core.values import Json
from workbench.core.words import count
from workbench.endpoints.demo import plays_recording
from workbench.errors import HistoryError
from workbench.pipeline.trace import Parsed, Trace
from workbench.recipes.promise import why_void_for_call
from workbench.recipes.recipe import Recipe
from workbench.reviewing.answer import Answer, served_by
from workbench.reviewing.decision import Decision, decide
from workbench.reviewing.doubt import Doubt

# "unchecked" is a call through the proxy that asked for no structured output.
Outcome: TypeAlias = Literal[
    "valid", "repaired", "retried", "fallback", "failed", "error", "cancelled", "unchecked"
]

USABLE = ("valid", "repaired", "retried")  # Outcomes whose value came from the model, not from a fallback.

_Number = TypeVar("_Number", int, float)


@dataclass(frozen=True, slots=True, kw_only=True)
class Exchange:
    """One request and its reply."""

    request: Request
    reply: Reply
    lookup_results: tuple[str, ...] = ()  # The result of each call in `reply.lookups`.

    @property
    def requests(self) -> int:
        """How many times the server received the request."""
        return 1 + self.reply.resends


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


@dataclass(frozen=True, slots=True, kw_only=True)
class RecordedCall:
    """A call that the user's own application made through the proxy."""

    api: Api
    body: Mapping[str, Any]  # The request, as the application sent it. Headers are never kept.
    status: int | None  # The HTTP status; None if the upstream server never answered.
    repaired: bool = False  # The application received the repaired value in place of the reply.


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Run(Generic[Parsed]):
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
    unanswered: int = 0  # Requests that the server received before an error with no reply ended the run.
    fallback: Trace | None = None  # The trace of validating the fallback value, if there was one.
    error: str | None = None  # Why the endpoint or the caller's own code failed. A fallback may have one.
    note: str | None = None  # Why the loop ended early, such as a spent budget, or what was not read.
    route: str | None = None
    summary: str | None = None
    key: RunKey | None = None
    expected: Mapping[str, Json] | None = None  # The right answers by JSON path, if the input row has any.
    digest: str | None = None  # Equal for runs that may be reused for each other.
    reused_from: str | None = None  # The id of the run that this is a copy of. A copy sent no request.
    trial: bool = False  # Sent by `optimize` while it searched, to a candidate recipe or to the teacher.
    call: RecordedCall | None = None  # Set if the proxy recorded this run.
    # The runs of a long input's parts, each with its name as its `input["part"]`. The run's own single
    # attempt is then their merged value, which no model wrote.
    parts: tuple["Run", ...] = ()
    parsed: Parsed | None = None  # The model instance, if the schema is a Pydantic class.
    # With `review.second_model`: the run whose value was not taken. It is the first model's if `escalated`.
    other_run: "Run | None" = None
    escalated: bool = False
    _decision: Decision | None = field(default=None, init=False, compare=False)

    @property
    def needs_review(self) -> bool:
        """False only if the recipe is calibrated, and its promise covers this answer."""
        return self.decision.needs_review

    @property
    def doubts(self) -> list[Doubt]:
        """What a person should look at, the most doubtful first. Empty if the answer is accepted."""
        return list(self.decision.doubts)

    @property
    def decision(self) -> Decision:
        """Made on first use, from what the run holds, so a stored run gives the same one."""
        if self._decision is not None:
            return self._decision
        void = None
        if self.call and self.attempts:
            void = why_void_for_call(self.recipe, self.input, self.model, self.attempts[0].request)
        decision = decide(self.recipe, self.input, self.answer, void=void)
        object.__setattr__(self, "_decision", decision)
        return decision

    @property
    def answer(self) -> Answer:
        if self.outcome not in USABLE or not self.attempts:
            return Answer(value=self.value)
        if self.parts:
            attempts = max(len(part.attempts) for part in self.parts)
            models = served_by(attempt.reply for part in self.parts for attempt in part.attempts)
            answer = Answer(value=self.value, is_usable=True, attempts=attempts, served_by=models)
        else:
            answer = Answer.of([(attempt.reply, attempt.trace) for attempt in self.attempts])
        others = (self.other_run.value,) if self.other_run and self.other_run.outcome in USABLE else ()
        return replace(answer, others=others, is_escalated=self.escalated)

    @property
    def exchanges(self) -> tuple[Exchange, ...]:
        other = self.other_run.exchanges if self.other_run else ()
        if self.parts:
            return (*other, *(exchange for part in self.parts for exchange in part.exchanges))
        own = (exchange for attempt in self.attempts for exchange in attempt.exchanges)
        return (*other, *own, *self.unfinished)

    @property
    def is_merged(self) -> bool:
        """Whether every part of a long input gave a value. The run's attempt is then their merged value."""
        return bool(self.parts and self.attempts) and all(part.outcome in USABLE for part in self.parts)

    @property
    def requests(self) -> int:
        """Every request that the server received, resends included."""
        return sum(exchange.requests for exchange in self.exchanges) + self.unanswered

    @property
    def newly_spent(self) -> tuple[int, float]:
        """Requests and US dollars, less those of the parts that an earlier call paid for."""
        paid = [part for part in self.parts if part.reused_from]
        dollars = (self.cost or 0.0) - sum(part.cost or 0.0 for part in paid)
        return self.requests - sum(part.requests for part in paid), max(dollars, 0.0)

    @property
    def last_reply(self) -> Reply | None:
        """The last reply that arrived, even if it was interrupted or could not be checked."""
        return self.exchanges[-1].reply if self.exchanges else None

    @property
    def prompt_tokens(self) -> int | None:
        return _total(exchange.reply.prompt_tokens for exchange in self.exchanges)

    @property
    def cached_tokens(self) -> int:
        """Of the prompt tokens, those that were read from the provider's cache."""
        return sum(exchange.reply.cached_tokens for exchange in self.exchanges)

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
        """Whether the replies are the demo model's script. They are fixed, so they do not test the prompt."""
        return any(exchange.reply.scripted for exchange in self.exchanges)

    @property
    def played_back(self) -> bool:
        """Whether the demo model played a real model's recorded reply to this very request."""
        return bool(self.exchanges) and plays_recording(self.model, self.recipe.name)

    @property
    def finished(self) -> bool:
        """Whether the run reached a verdict. Rates count only these, and resuming resends the others."""
        return self.error is None and self.outcome not in ("cancelled", "unchecked")

    def to_dict(self) -> dict[str, Any]:
        """The run as the history stores it. It may hold lone surrogates, so write it with `dump`."""
        return write_body(self) | {"recipe": self.recipe.to_dict()}

    def __repr__(self) -> str:
        return f"<Run of {self.recipe.name!r}: {self.outcome} after {count(self.requests, 'request')}>"

    def _repr_html_(self) -> str:
        from workbench.render.page import styled
        from workbench.running.run_view import run_view

        return styled(run_view(self))


def _total(parts: Iterable[_Number | None]) -> _Number | None:
    """The sum, or None if any part is unknown."""
    total: _Number = 0
    for part in parts:
        if part is None:
            return None
        total += part
    return total


FORMAT = 1

# The fields that are stored as they are. Nested records are converted by the functions below.
_RUN = (
    "id", "model", "outcome", "value", "seconds", "error", "note", "route", "summary", "expected",
    "unanswered", "digest", "reused_from", "trial",
)  # fmt: skip
_CALL = ("api", "body", "status", "repaired")
_RUN_KEY = ("experiment", "variant", "row", "repeat")
_ATTEMPT = ("kind", "feedback")
_REQUEST = (
    "mode", "schema", "temperature", "max_tokens", "reasoning_effort", "seed", "top_p", "stop", "api",
    "stream", "token_parameter", "send_schema_as", "extra_body", "allows_object", "logprobs",
)  # fmt: skip
_REPLY = (
    "text", "finish_reason", "model", "reasoning", "refusal", "prompt_tokens", "completion_tokens",
    "cost", "seconds", "waited", "resends", "scripted", "cached_tokens", "cache_write_tokens",
    "reasoning_tokens", "served_by",
)  # fmt: skip
_TOOL = ("name", "description", "parameters")
_TOOL_CALL = ("id", "name", "arguments")


def write_body(run: Run) -> dict[str, Any]:
    """All but the recipe, which the history stores once for all its runs."""
    return _write_without_recipe(run) | {"format": FORMAT}


def _write_without_recipe(run: Run) -> dict[str, Any]:
    inner: dict[str, Any] = {"parts": list(map(_write_without_recipe, run.parts))} if run.parts else {}
    if run.other_run:
        inner |= {"other_run": _write_without_recipe(run.other_run), "escalated": run.escalated}
    return (
        write_keys(run, _RUN)
        | inner
        | {
            "started": run.started.isoformat(),
            "input": dict(run.input),
            "attempts": list(map(_write_attempt, run.attempts)),
            "unfinished": list(map(_write_exchange, run.unfinished)),
            "fallback": run.fallback and run.fallback.to_dict(),
            "key": run.key and write_keys(run.key, _RUN_KEY),
            "call": run.call and write_keys(run.call, _CALL),
        }
    )


def read_run(data: Mapping[str, Any], recipe: Recipe | None = None) -> Run:
    """`recipe` is needed for data from `write_body`."""
    check_format(data, "run")
    return _read_with_recipe(data, recipe or Recipe.from_dict(data["recipe"]))


def _read_with_recipe(data: Mapping[str, Any], recipe: Recipe) -> Run:
    return Run(
        **read_keys(data, _RUN),
        started=datetime.fromisoformat(data["started"]),
        recipe=recipe,
        parts=tuple(_read_with_recipe(part, recipe) for part in data.get("parts", ())),
        input=data["input"],
        attempts=tuple(map(_read_attempt, data["attempts"])),
        unfinished=tuple(map(_read_exchange, data["unfinished"])),
        fallback=data["fallback"] and Trace.from_dict(data["fallback"]),
        key=data["key"] and RunKey(**read_keys(data["key"], _RUN_KEY)),
        other_run=_read_with_recipe(data["other_run"], recipe) if "other_run" in data else None,
        escalated=data.get("escalated", False),
        call=RecordedCall(**read_keys(data["call"], _CALL)) if data.get("call") else None,
    )


def check_format(data: Mapping[str, Any], noun: str) -> None:
    if (found := data.get("format", 1)) > FORMAT:
        raise HistoryError(
            f"Cannot read this {noun}: it was stored in format {found}, and this release reads up to "
            f"format {FORMAT}. Upgrade the workbench."
        )


def _write_attempt(attempt: Attempt) -> dict[str, Any]:
    exchanges = list(map(_write_exchange, attempt.exchanges))
    return write_keys(attempt, _ATTEMPT) | {"exchanges": exchanges, "trace": attempt.trace.to_dict()}


def _read_attempt(data: Mapping[str, Any]) -> Attempt:
    exchanges = tuple(map(_read_exchange, data["exchanges"]))
    return Attempt(**read_keys(data, _ATTEMPT), exchanges=exchanges, trace=Trace.from_dict(data["trace"]))


def _write_exchange(exchange: Exchange) -> dict[str, Any]:
    request, reply = exchange.request, exchange.reply
    tools = [write_keys(tool, _TOOL) for tool in request.tools]
    lookups = [write_keys(call, _TOOL_CALL) for call in reply.lookups]
    # A token may be half a character, which `surrogateescape` keeps.
    tokens = [(token.bytes.decode(errors="surrogateescape"), token.logprob) for token in reply.logprobs]
    return {
        "request": write_keys(request, _REQUEST) | {"messages": request.messages, "tools": tools},
        "reply": write_keys(reply, _REPLY) | {"lookups": lookups, "notes": reply.notes, "logprobs": tokens},
        "lookup_results": exchange.lookup_results,
    }


def _read_exchange(data: Mapping[str, Any]) -> Exchange:
    request, reply = data["request"], data["reply"]
    tools = tuple(ToolSpec(**read_keys(tool, _TOOL)) for tool in request["tools"])
    lookups = tuple(ToolCall(**read_keys(call, _TOOL_CALL)) for call in reply["lookups"])
    tokens = tuple(
        Token(text.encode(errors="surrogateescape"), logprob) for text, logprob in reply.get("logprobs", ())
    )
    return Exchange(
        request=Request(**read_keys(request, _REQUEST), messages=tuple(request["messages"]), tools=tools),
        reply=Reply(
            **read_keys(reply, _REPLY), lookups=lookups, notes=tuple(reply["notes"]), logprobs=tokens
        ),
        lookup_results=tuple(data["lookup_results"]),
    )
