"""A reply while it arrives, whichever API brings it."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TypeVar
from uuid import uuid4

from workbench.core.messages import ANSWER_TOOL, EndpointError, Event, OnEvent, ToolCall, ignore
from workbench.core.values import Json

MOST_CHARACTERS = 4_000_000  # Answer, reasoning and tool arguments together.
MOST_CALLS = 256

T = TypeVar("T")


def pick(data: Json, kind: type[T], *path: str) -> T | None:
    """The value at `path` if it is of this kind. Nothing in a reply can be counted on to be there."""
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    if type(data) is int and not 0 <= data < 2**31:
        return None  # No count or index, and too large to store.
    return data if type(data) is kind else None


@dataclass(slots=True)
class Call:
    id: str
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: Json = None  # Gemini's signature, which it wants back with the call.


class Draft:
    def __init__(self, emit: OnEvent) -> None:
        self._emit = emit
        self._size = 0
        self._content: list[str] = []
        self._reasoning: list[str] = []
        self._refusal: list[str] = []
        self.calls: dict[Hashable, Call] = {}
        self.finished = False
        self.finish_reason: str | None = None
        self.model: str | None = None
        self.prompt_tokens: int | None = None
        self.completion_tokens: int | None = None
        self.cached_tokens = 0
        self.reasoning_tokens = 0
        self.notes: list[str] = []

    def add_content(self, text: str | None) -> None:
        self._keep(self._content, text)
        if text and not self.calls:
            self._emit(Event(kind="text", text=text))

    def add_reasoning(self, text: str | None) -> None:
        self._keep(self._reasoning, text)
        if text:
            self._emit(Event(kind="reasoning", text=text))

    def add_refusal(self, text: str | None) -> None:
        self._keep(self._refusal, text)

    def add_call(self, key: Hashable, *, id: str | None, name: str | None, arguments: str | None) -> Call:
        if not self.calls and self._content:
            self._emit(Event(kind="restart"))  # What was shown was only a preamble to the call.
        if key not in self.calls:
            self.calls[key] = Call(id=f"call_{uuid4().hex[:24]}")
        call = self.calls[key]
        if len(self.calls) > MOST_CALLS:
            raise _too_large(f"{MOST_CALLS} tool calls")
        call.id = id or call.id
        self._keep(call.pieces, arguments)
        unshown = arguments
        if name and not call.name:
            call.name = name
            unshown = "".join(call.pieces)  # Held back until it was known whose arguments they are.
            if name != ANSWER_TOOL:
                self._emit(Event(kind="lookup", text=name))
        if call.name == ANSWER_TOOL and unshown:
            self._emit(Event(kind="text", text=unshown))
        return call

    def start_over(self) -> None:
        """Make room for the final text. If the reply was shown as it streamed, it is not shown again."""
        if self._size or self.calls:
            self._emit = ignore
        self._size = 0
        self._content, self._reasoning, self._refusal, self.calls = [], [], [], {}

    def finish(self, reason: str | None) -> None:
        self.finished = True
        self.finish_reason = reason

    @property
    def answers(self) -> list[str]:
        return ["".join(call.pieces) for call in self.calls.values() if call.name == ANSWER_TOOL]

    @property
    def text(self) -> str:
        # Several answers are all kept: choosing one of them would be a guess.
        return "\n".join(self.answers) if self.answers else "".join(self._content)

    @property
    def reasoning(self) -> str:
        return "".join(self._reasoning)

    @property
    def refusal(self) -> str | None:
        return "".join(self._refusal) or None

    @property
    def lookups(self) -> tuple[ToolCall, ...]:
        if self.finish_reason == "length":
            return ()  # The last is incomplete, and the reply's fault is that it was cut off.
        return tuple(
            ToolCall(id=call.id, name=call.name, arguments="".join(call.pieces) or "{}")
            for call in self.calls.values()
            if call.name not in ("", ANSWER_TOOL)
        )

    def _keep(self, pieces: list[str], text: str | None) -> None:
        if not text:
            return
        self._size += len(text)
        if self._size > MOST_CHARACTERS:
            raise _too_large(f"{MOST_CHARACTERS:,} characters")
        pieces.append(text)


def _too_large(limit: str) -> EndpointError:
    return EndpointError(f"The reply passed {limit} and was stopped. Set a token limit in the recipe.")
