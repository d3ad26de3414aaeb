"""The bytes of one call as the proxy saw them, and the replies in them."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import uuid4

from workbench.core.messages import Api
from workbench.core.values import Json
from workbench.errors import InputError
from workbench.providers import chat
from workbench.providers.bodies import APIS, why_unfinished
from workbench.providers.errors import ApiError
from workbench.providers.fields import pick
from workbench.providers.reply_builder import ReplyBuilder
from workbench.providers.request import RequestBody

MAX_BODY_BYTES = 50_000_000  # Of a request, and of the part of a response that is kept for recording.

_MAX_CHOICES = 128
JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_LINE_END = re.compile(r"\r\n|\r|\n")


@dataclass(slots=True, kw_only=True)
class Capture:
    """Filled in while the call is relayed. Nothing is parsed until later, so that relaying stays fast."""

    api: Api | None  # None for a request that is only relayed, such as the list of models.
    request: bytes
    secrets: tuple[str, ...] = field(default=(), repr=False)  # Keys to remove from whatever is stored.
    id: str = field(default_factory=lambda: uuid4().hex)
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    seconds: float = 0.0
    status: int | None = None
    is_stream: bool = False
    response: bytearray = field(default_factory=bytearray)
    is_too_large: bool = False
    encoding: str | None = None  # Set if the response came in a compression that was not asked for.
    failure: str | None = None  # Why the upstream server could not be reached, or stopped answering.
    is_abandoned: bool = False  # The application disconnected, or the proxy was stopped.
    was_repaired: bool = False

    @property
    def response_text(self) -> str:
        return self.response.decode("utf-8-sig", errors="replace")

    def add(self, chunk: bytes) -> None:
        self.is_too_large |= len(self.response) + len(chunk) > MAX_BODY_BYTES
        if not self.is_too_large:
            self.response += chunk


@dataclass(slots=True)
class ServerEvent:
    """One server-sent event, or a whole JSON response."""

    data: Json  # None for an event that is not JSON, such as `[DONE]` or a comment.
    other_lines: list[str]


def read_events(text: str, is_stream: bool) -> list[ServerEvent]:
    if not is_stream:
        return [ServerEvent(_json(text), [])]
    events = []
    for block in filter(None, _LINE_END.sub("\n", text).split("\n\n")):
        lines = block.split("\n")
        data = _json("\n".join(line[5:] for line in lines if line.startswith("data:")))
        events.append(
            ServerEvent(data, [line for line in lines if data is None or not line.startswith("data:")])
        )
    return events


def write_events(events: list[ServerEvent], is_stream: bool) -> bytes:
    """The reverse of `read_events`."""
    if not is_stream:
        return json.dumps(events[0].data).encode()
    blocks = (
        event.other_lines if event.data is None else [*event.other_lines, f"data: {json.dumps(event.data)}"]
        for event in events
    )
    return "".join("\n".join(lines) + "\n\n" for lines in blocks).encode()


def read_replies(api: Api, events: list[ServerEvent]) -> tuple[list[ReplyBuilder], str | None]:
    """One reply for each choice, and the message of any error that the server sent among the events."""
    bodies = [event.data for event in events if event.data is not None]
    choices = (choice for body in bodies for choice in pick(body, list, "choices") or ())
    last_choice = max((pick(choice, int, "index") or 0 for choice in choices), default=0)
    replies = [ReplyBuilder() for _ in range(min(last_choice + 1, _MAX_CHOICES))]
    try:
        for body in bodies:
            if error := pick(body, dict, "error") or pick(body, str, "error"):
                raise ApiError.from_body(error)
            for index, reply in enumerate(replies):
                if api == "chat":
                    chat.read(body, reply, index)
                else:
                    APIS[api].read(body, reply)
    except ApiError as error:
        return replies, error.detail or "no reason was given"
    if any(line.replace(" ", "") == "data:[DONE]" for event in events for line in event.other_lines):
        for reply in replies:  # Some servers end a complete stream without a finish reason.
            reply.finished = reply.finished or not any(map(_is_left_open, reply.logged_texts))
    return replies, None


def _is_left_open(text: str) -> bool:
    outside_strings = JSON_STRING.sub("", text)
    return sum(map(outside_strings.count, "{[")) > sum(map(outside_strings.count, "}]"))


def unfinished_turn(events: list[ServerEvent], replies: list[ReplyBuilder]) -> str | None:
    """Why the response holds no answer yet. A function call beside the reason can still be checked."""
    if any(reply.calls for reply in replies):
        return None
    return next(filter(None, (why_unfinished(event.data) for event in events)), None)


def read_request(api: Api, content: bytes) -> RequestBody:
    if not isinstance(body := _json(content.decode("utf-8-sig", errors="replace")), dict):
        raise InputError("The request is not a JSON body that this API defines.")
    return RequestBody(body, api)


def error_message(text: str) -> str:
    """What the body of an HTTP error says."""
    return ApiError.from_body(_json(text) or text.strip()).detail


def _json(text: str) -> Json:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
