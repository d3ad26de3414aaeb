"""Collects the parts of one reply, from a stream or a whole body, in the same way for every API."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from uuid import uuid4

from workbench.core.finish import corrected_finish_reason, known_finish_reason, read_finish_reason, reopened
from workbench.core.messages import ANSWER_TOOL, EndpointError, Event, OnEvent, Reply, Token, ToolCall, ignore
from workbench.core.values import Json, dump, shorten
from workbench.providers.fields import pick

MAX_CHARACTERS = 4_000_000  # For the answer, reasoning and tool arguments together.
MAX_CALLS = 256

# Finish reasons with which a provider reports the model's own mistake. They are not server errors.
_MODEL_MISTAKES = {
    "malformed_function_call": "The model wrote a malformed tool call, which the endpoint discarded.",
    "schema_enforcement_failed": "The endpoint reports that the reply does not match the schema.",
}


@dataclass(slots=True)
class PartialCall:
    """A tool call whose arguments may still be arriving."""

    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: Json = None  # Gemini's signature, which must be sent back with the call.


@dataclass(slots=True)
class ReplyBuilder:
    """Pass `on_event` for a live reply: progress is then reported, and the size limits apply."""

    on_event: OnEvent | None = None
    answer_tool: str = ANSWER_TOOL
    calls: dict[Hashable, PartialCall] = field(default_factory=dict)
    finished: bool = False
    finish_reason: str | None = None
    ran_away: bool = False  # We stopped it, because it would not have ended.
    model: str | None = None
    fingerprint: str | None = None  # Names the server's software.
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0  # Of those written, the ones kept for an hour, which cost more.
    reasoning_tokens: int = 0
    tier: dict[str, str] = field(default_factory=dict)  # The `service_tier` and `speed` that were billed.
    tokens: list[Token] = field(default_factory=list)
    cost: float | None = None  # US dollars, if the endpoint states what it charged.
    # Fields that the provider wants back, unchanged, on the assistant message that holds the tool calls.
    send_back: dict[str, Json] = field(default_factory=dict)
    sends_reasoning_back: bool = False  # It came as `reasoning_content`, which is wanted back in that field.
    commentary: set[int | None] = field(default_factory=set)  # Indexes of Responses items to leave out.
    notes: tuple[str, ...] = ()
    _content: list[str] = field(default_factory=list)
    _reasoning: list[str] = field(default_factory=list)
    _refusal: list[str] = field(default_factory=list)
    _size: int = 0

    def add_content(self, text: str | None) -> None:
        if self._append(self._content, text) and self.on_event and not self.calls:
            self.on_event(Event(kind="text", text=text or ""))

    def add_reasoning(self, text: str | None) -> None:
        if self._append(self._reasoning, text) and self.on_event:
            self.on_event(Event(kind="reasoning", text=text or ""))

    def add_refusal(self, text: str | None) -> None:
        self._append(self._refusal, text)

    def add_logprobs(self, entries: list[Json] | None) -> None:
        for entry in entries or ():
            logprob = entry.get("logprob") if isinstance(entry, dict) else None
            if isinstance(logprob, int | float) and logprob <= 1:  # Rounding can put it just above zero.
                self.tokens.append(Token(_token_bytes(entry), round(min(max(logprob, -9999), 0), 5)))

    def read_tier(self, data: Json) -> None:
        for name in ("service_tier", "speed"):
            if stated := pick(data, str, name):
                self.tier[name] = stated

    def add_call(self, key: Hashable, *, id: str | None, name: str | None, arguments: Json) -> PartialCall:
        """Start the tool call identified by `key`, or add more arguments to it."""
        emit = self.on_event or ignore
        arguments = arguments if isinstance(arguments, str | None) else dump(arguments)  # Already parsed.
        if not self.calls and self._content:
            emit(Event(kind="restart"))  # The text shown so far only introduced the call.
        call = self.calls.setdefault(key, PartialCall())
        if self.on_event and len(self.calls) > MAX_CALLS:
            raise _too_large(f"{MAX_CALLS} tool calls")
        call.id = id or call.id or f"call_{uuid4().hex[:24]}"
        self._append(call.pieces, arguments)
        if name and not call.name:
            call.name = name
            arguments = "".join(call.pieces)  # Pieces that arrived before the name have not been shown.
            if name != self.answer_tool:
                emit(Event(kind="lookup", text=name))
        if call.name == self.answer_tool and arguments:
            emit(Event(kind="text", text=arguments))
        return call

    def start_over(self) -> None:
        """Discard the streamed parts before reading the complete reply, which is then not shown twice."""
        if self._size or self.calls:
            self.on_event = ignore
        self._size = 0
        self._content, self._reasoning, self._refusal, self.calls = [], [], [], {}

    def finish(self, stated: str | None) -> None:
        """End the reply with a finish reason in the provider's own spelling."""
        self.finished, self.finish_reason = True, read_finish_reason(stated)
        if self.finish_reason == "length" and self.calls:
            last = next(reversed(self.calls.values()))
            last.pieces = [reopened("".join(last.pieces))]
        if note := model_mistake(stated):
            self.notes = (note,)
        elif stated and self.finish_reason and not known_finish_reason(stated):
            self.notes = (
                f"The endpoint ended the reply with {dump(shorten(stated))}, so it may be cut off.",
            )

    def correct_finish_reason(self, request_body: Mapping[str, Json]) -> None:
        """Call it on a whole reply."""
        reason = corrected_finish_reason(
            self.finish_reason,
            self.logged_texts[-1],
            request_body,
            completion_tokens=self.completion_tokens,
            is_call=bool(self.calls),
        )
        if reason != self.finish_reason:
            self.finish(reason)

    def to_reply(self, model: str, *, text: str | None = None) -> Reply:
        """`text` is the answer, if that is only a part of what the model wrote."""
        text = self.text if text is None else text
        return Reply(
            text=text,
            finish_reason=self.finish_reason,
            model=model,
            served_by=self.model,
            lookups=self.lookups,
            reasoning=self.reasoning,
            refusal=self.refusal,
            prompt_tokens=self.prompt_tokens,
            completion_tokens=self.completion_tokens,
            cached_tokens=self.cached_tokens,
            cache_write_tokens=self.cache_write_tokens,
            reasoning_tokens=self.reasoning_tokens,
            logprobs=tokens_of(text, self.tokens),
            cost=self.cost,
            notes=self.notes,
        )

    @property
    def text(self) -> str:
        """The answer to one of our own requests. If there are several, all are kept for the pipeline."""
        answers = ["".join(call.pieces) for call in self.calls.values() if call.name == self.answer_tool]
        return "\n".join(answers) if answers else "".join(self._content)

    @property
    def logged_texts(self) -> list[str]:
        """The answers to another program's request: each tool call's arguments, or else the text."""
        return ["".join(call.pieces) for call in self.calls.values()] or [self.text or self.refusal or ""]

    @property
    def reasoning(self) -> str:
        return "".join(self._reasoning)

    @property
    def refusal(self) -> str | None:
        return "".join(self._refusal) or None

    @property
    def lookups(self) -> tuple[ToolCall, ...]:
        if self.finish_reason not in ("stop", None) or self.refusal:
            return ()  # The calls may be incomplete, or withdrawn by the provider, so none is run.
        return tuple(
            ToolCall(id=call.id, name=call.name, arguments="".join(call.pieces) or "{}")
            for call in self.calls.values()
            if call.name not in ("", self.answer_tool)
        )

    def _append(self, pieces: list[str], text: str | None) -> bool:
        if text:
            self._size += len(text)
            if self.on_event and self._size > MAX_CHARACTERS:
                raise _too_large(f"{MAX_CHARACTERS:,} characters")
            pieces.append(text)
        return bool(text)


def model_mistake(finish_reason: str | None) -> str | None:
    """The note for a finish reason that blames the model, such as Gemini's MALFORMED_FUNCTION_CALL."""
    return _MODEL_MISTAKES.get((finish_reason or "").rpartition(" ")[2].lower())


def _token_bytes(entry: Json) -> bytes:
    numbers = pick(entry, list, "bytes")
    if numbers and all(type(number) is int and 0 <= number < 256 for number in numbers):
        return bytes(numbers)
    return (pick(entry, str, "token") or "").encode(errors="replace")


def tokens_of(text: str, tokens: list[Token]) -> tuple[Token, ...]:
    """The tokens cut to `text`, without those of any reasoning, wrapper or end mark around it."""
    if not tokens:
        return ()
    wanted = text.encode(errors="replace")
    start = b"".join(token.bytes for token in tokens).rfind(wanted)
    if start < 0:
        return tuple(tokens)
    kept, position, end = [], 0, start + len(wanted)
    for token in tokens:
        if part := token.bytes[max(start - position, 0) : max(end - position, 0)]:
            kept.append(Token(part, token.logprob))
        position += len(token.bytes)
    return tuple(kept)


def _too_large(limit: str) -> EndpointError:
    return EndpointError(f"The reply exceeded {limit} and was stopped. Set a token limit in the recipe.")
