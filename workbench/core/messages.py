"""The records for a request to a model and its reply. They are the same for every provider."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeAlias

from workbench.errors import WorkbenchError

Message: TypeAlias = Mapping[str, Any]  # In the Chat Completions format, including tool calls.

Api: TypeAlias = Literal["chat", "responses", "anthropic"]  # Each has a module in `providers`.
TokenParameter: TypeAlias = Literal["max_tokens", "max_completion_tokens"]

ANSWER_TOOL = "submit_answer"  # In `tool` mode, the model answers by calling this.


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolSpec:
    """The description of a look-up tool that is sent to the model."""

    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class SharedPrefix:
    """The start of a request's messages that other requests have too, so that a provider can cache it."""

    messages: int  # Whole messages.
    characters: int = 0  # Of the message after those.
    prompts_repeat: bool = False  # Whether whole prompts are sent again too, as with several repeats.


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    messages: tuple[Message, ...]
    mode: Literal["text", "json", "strict", "tool"] = "text"
    schema: Mapping[str, Any] | None = None  # As written. Each endpoint converts it for its strict mode.
    allows_object: bool = True  # Whether the answer may be an object, which JSON mode insists on.
    temperature: float | None = None
    max_tokens: int | None = None
    tools: tuple[ToolSpec, ...] = ()
    # The rest are the recipe's model settings of the same names.
    reasoning_effort: str | None = None
    seed: int | None = None
    top_p: float | None = None
    stop: str | Sequence[str] | None = None
    logprobs: bool = False
    api: Api | None = None
    stream: bool = True
    token_parameter: TokenParameter | None = None
    send_schema_as: Mapping[str, Any] | None = None
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    shared_prefix: SharedPrefix | None = field(default=None, compare=False)  # It changes only the price.
    is_watched: bool = field(default=True, compare=False)  # Whether anyone sees the reply as it arrives.
    # What the answer is checked against, in any mode. It is not sent.
    answer_schema: Mapping[str, Any] | None = field(default=None, compare=False)

    @property
    def answer_tool(self) -> str:
        """The name of the tool whose arguments are the answer."""
        return (
            str((self.send_schema_as or {}).get("name", ANSWER_TOOL)) if self.mode == "tool" else ANSWER_TOOL
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolCall:
    id: str
    name: str
    arguments: str


class Token(NamedTuple):
    """One token of a reply. A named tuple, because a long reply has many thousands."""

    bytes: bytes  # UTF-8. A token may be only part of a character.
    logprob: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    text: str  # The answer: the content, or the arguments of a call to `ANSWER_TOOL`.
    finish_reason: str | None  # A `core.finish.FinishReason`, or None where unknown.
    model: str  # As it was asked for.
    served_by: str | None = None  # The model that the endpoint says answered.
    lookups: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    refusal: str | None = None
    prompt_tokens: int | None = None  # None if the endpoint reported no usage.
    completion_tokens: int | None = None
    cached_tokens: int = 0  # Of the prompt tokens, those read from the provider's cache.
    cache_write_tokens: int = 0  # Of the prompt tokens, those written to it.
    reasoning_tokens: int = 0  # Of the completion tokens, those spent on reasoning, shown or not.
    # If asked for and given. Their bytes spell `text`, unless the server's tokens do not contain it.
    logprobs: tuple[Token, ...] = ()
    cost: float | None = None  # US dollars; None where the price or the usage is unknown.
    seconds: float = 0.0  # Time spent on the request itself, not counting `waited`.
    waited: float = 0.0  # Seconds spent waiting for rate limits and between resends.
    resends: int = 0  # How many more times the server received the request before this reply.
    scripted: bool = False  # From the demo model's script, so not a response to the prompt.
    notes: tuple[str, ...] = ()  # For the user, such as that an unsupported parameter was left out.
    # The token limit that we chose because the request had none. Not stored.
    default_max_tokens: int | None = field(default=None, compare=False)

    @property
    def ran_out_thinking(self) -> bool:
        """Whether reasoning, shown or hidden, took most of the token limit and the reply was cut off."""
        if self.finish_reason != "length":
            return False
        if self.reasoning_tokens:
            return self.reasoning_tokens * 2 >= (self.completion_tokens or 0)
        if self.reasoning:
            return len(self.reasoning) >= len(self.text)
        return bool(self.completion_tokens) and not self.text.strip()  # Tokens were spent on nothing shown.


@dataclass(slots=True)  # Not frozen: setting this many frozen fields takes as long as checking a short reply.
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
    tokens: int | None = None  # The total. The history has its two parts only for a run of one request.
    cached_tokens: int = 0  # Of the prompt tokens, those that were read from the provider's cache.
    cache_write_tokens: int = 0
    cost: float | None = None  # US dollars, if the log states it.
    seconds: float | None = None
    logprobs: tuple[Token, ...] = ()  # As in `Reply`.
    time: datetime | None = None
    # A Chat Completions, Responses or Anthropic Messages body. A log may record only part of it.
    request: dict[str, Any] | None = None
    tool: str | None = None  # The tool's name, if the text is the arguments of a tool call.
    variant: str | None = None
    format: str | None = None  # The log format that the reply was found in.
    # These are set only for a run's reply. `recipe` is the run's recipe as JSON text.
    run_id: str | None = None
    attempt: int | None = None
    served_by: str | None = None  # As in `Reply`.
    recipe: str | None = None


def reply_id(run_id: str, attempt: int) -> str:
    """The id of one of a run's replies. Attempts count from 1."""
    return f"{run_id}/{attempt}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """A progress report on a request that is under way."""

    # text: more of the answer. restart: discard the text so far. lookup: a look-up tool is called.
    # waiting: paused by a rate limit or before a resend. loading: a local model downloads or loads.
    # sent: one request reached the server. A resend or a downgrade gives another.
    # part: news of one part of a split input, as a `PartEvent`.
    kind: Literal["text", "reasoning", "restart", "lookup", "waiting", "loading", "sent", "part"]
    text: str = ""


OnEvent: TypeAlias = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The `OnEvent` for callers that do not need progress."""


class EndpointError(WorkbenchError):
    """The endpoint failed. This is not the prompt's doing, so it never counts as a bad reply."""

    def __init__(self, message: str, *, down: bool = False, lasting: bool = False) -> None:
        super().__init__(message)
        # Unreachable, overloaded or timed out, as opposed to a wrong key, model or request.
        self.down = down
        # Every later request will fail too: the key, credit, model name or address is wrong.
        self.lasting = lasting
        # The token counts and cost that interrupted replies stated, as fields of a `Reply`.
        self.usage: Mapping[str, Any] = {}


class ContextOverflowError(EndpointError):
    """The request does not fit the model's context. Other inputs may, so the endpoint is still usable."""

    def __init__(self, message: str, *, context_tokens: int | None = None) -> None:
        super().__init__(message)
        self.context_tokens = context_tokens  # What the context holds, if the endpoint said.


class Model(Protocol):
    """One model at one endpoint. Its per-minute limits are in force inside `async with`."""

    name: str

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        return None

    async def complete(
        self, request: Request, on_event: OnEvent | None = None, *, max_requests: int | None = None
    ) -> Reply:
        """Send the request and return the whole reply. Raises `EndpointError` if every resend fails.

        There is no resend once the server has received `max_requests`.
        """
        ...
