"""What goes to a model and what comes back, the same for every provider."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Protocol, Self, TypeAlias

from workbench.errors import WorkbenchError

Message: TypeAlias = Mapping[str, Any]  # In the Chat Completions form, tool calls and results included.

ANSWER_TOOL = "submit_answer"  # In `tool` mode, the model answers by calling this.


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolSpec:
    """A look-up tool as the model is told of it."""

    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    messages: tuple[Message, ...]
    mode: Literal["text", "json", "strict", "tool"] = "text"
    schema: Mapping[str, Any] | None = None  # In `strict` mode, already converted.
    temperature: float | None = None
    max_tokens: int | None = None
    tools: tuple[ToolSpec, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolCall:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    text: str  # The answer: the content, or the arguments of a call to `ANSWER_TOOL`.
    finish_reason: str | None  # "stop", "length", "content_filter", or None where unknown.
    model: str
    lookups: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    refusal: str | None = None
    prompt_tokens: int | None = None  # None where the endpoint did not say.
    completion_tokens: int | None = None
    cost: float | None = None  # US dollars; None where the price or the usage is unknown.
    seconds: float = 0.0  # Time with the model, without `waited`.
    waited: float = 0.0  # Time in rate limits and backoff.
    resends: int = 0  # Transport retries before this reply arrived.
    scripted: bool = False  # Played by the demo model: it says nothing about any prompt.
    notes: tuple[str, ...] = ()  # Such as a parameter that the endpoint refused and was left out.


@dataclass(frozen=True, slots=True)
class SavedReply:
    """A reply read back from a log or from a run. Whatever the source does not record is None."""

    text: str
    finish_reason: str | None = None
    _: KW_ONLY
    line: int = 0  # Its line in a log, or its position in any other source.
    id: str | None = None  # A log's own id, which may be repeated, or the `reply_id` of a run's reply.
    schema: dict[str, Any] | None = None
    input: Mapping[str, Any] | None = None  # The prompt's variables. A log's input text is under "input".
    expected: Any = None  # The right answer.
    model: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    tokens: int | None = None  # The total, which the history keeps without its two parts.
    # These are set only for a run's reply. `recipe` is the run's recipe as JSON text.
    run_id: str | None = None
    attempt: int | None = None
    recipe: str | None = None


def reply_id(run_id: str, attempt: int) -> str:
    """The id of one of a run's replies. Attempts count from 1."""
    return f"{run_id}/{attempt}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """Progress on a request in flight."""

    # text: more of the answer. restart: forget the text so far. lookup: a look-up tool is called.
    # waiting: held by a limit or backoff. loading: a local model downloads or loads.
    kind: Literal["text", "reasoning", "restart", "lookup", "waiting", "loading"]
    text: str = ""


OnEvent: TypeAlias = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The `OnEvent` of a caller that is not watching."""


class EndpointError(WorkbenchError):
    """The endpoint failed. It says nothing of the prompt, and never counts as a bad reply."""

    def __init__(self, message: str, *, down: bool = False, lasting: bool = False) -> None:
        super().__init__(message)
        # Unreachable, overloaded or timed out, as opposed to a wrong key, model or request.
        self.down = down
        # No other input and no wait will help: the key, the credit, the model's name or the address.
        self.lasting = lasting


class Model(Protocol):
    """One model at one endpoint. Leaving `async with` closes its connections."""

    @property
    def name(self) -> str: ...

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *_: object) -> None: ...

    async def complete(self, request: Request, on_event: OnEvent | None = None) -> Reply:
        """Stream one reply to its end. Raises `EndpointError` once transport retries are spent."""
        ...
