"""Replace the answers in a response and leave the rest of it as it was. `--repair` is built on this."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias

from workbench.core.messages import Api
from workbench.core.values import Json, dump
from workbench.providers.fields import pick
from workbench.providers.request import RequestBody
from workbench.traffic.capture import (
    JSON_STRING,
    Capture,
    ServerEvent,
    read_events,
    read_replies,
    unfinished_turn,
    write_events,
)
from workbench.traffic.checking import Checker

# A place in a response that holds an answer or a piece of one: what the pieces have in common, the object
# that holds this piece, and its key there.
_Piece: TypeAlias = tuple[Hashable, Json, str]
_DECIMAL = re.compile(r"(?<![\d.])(?:0|[1-9]\d*+)(?:\.\d++(?:[eE][-+]?\d{1,3})?|[eE][-+]?\d{1,3})(?!\d)")


@dataclass(frozen=True, slots=True)
class RepairedResponse:
    outcome: str  # "valid", "repaired", "rejected" or "unchecked".
    reason: str
    response: bytes | None = None  # Set only if the outcome is "repaired".


def repair_response(capture: Capture, request: RequestBody, checker: Checker) -> RepairedResponse:
    events = read_events(capture.response_text, capture.is_stream)
    replies, error = read_replies(request.api, events)
    if why := unfinished_turn(events, replies):
        return RepairedResponse("unchecked", why)
    if error or not all(reply.finished for reply in replies):
        return RepairedResponse("unchecked", "The response holds no complete reply.")
    verdict = checker.check(request, replies)
    if (worst := verdict.worst) is None:
        return RepairedResponse("unchecked", verdict.why_unchecked or "")
    if worst.trace.outcome != "repaired":
        return RepairedResponse(worst.trace.outcome, worst.trace.summary)

    traces = [answer.trace for answer in verdict.answers]
    repaired = {
        trace.text: _with_all_digits(dump(trace.value), trace.text)
        for trace in traces
        if trace.outcome == "repaired"
    }
    replace_answers(request.api, events, lambda text: repaired.get(text, text))
    # Read the result as the application will. A server's unusual layout must not cause a partial repair.
    wanted = [repaired.get(trace.text, trace.text) for trace in traces]
    rewritten = checker.check(request, read_replies(request.api, events)[0])
    if [answer.trace.text for answer in rewritten.answers] != wanted:
        return RepairedResponse(
            "rejected", "The reply can be repaired, but not within this response's layout."
        )
    response = write_events(events, capture.is_stream).decode()
    if request.api == "anthropic" and not capture.is_stream:  # A tool's input is part of the body's own JSON.
        response = _with_all_digits(response, capture.response_text)
    return RepairedResponse("repaired", worst.trace.summary, response.encode())


def _with_all_digits(rewritten: str, original: str) -> str:
    """Put back the digits that were lost when a number of `original` was held as a float."""
    spellings: defaultdict[float, list[str]] = defaultdict(list)
    for number in _DECIMAL.findall(original):
        spellings[float(number)].append(number)

    def restore(token: re.Match[str]) -> str:
        if token["number"] is None or not (written := spellings[float(token[0])]):
            return token[0]
        number = written.pop(0) if len(written) > 1 else written[0]
        return token[0] if Decimal(number) == Decimal(token[0]) else number

    return re.sub(f"{JSON_STRING.pattern}|(?P<number>{_DECIMAL.pattern})", restore, rewritten)


def replace_answers(api: Api, events: list[ServerEvent], change: Callable[[str], str]) -> None:
    """Edit the events in place. In a stream, the first piece of a changed answer gets all of its text."""
    answers: defaultdict[Hashable, list[tuple[dict[str, Any], str]]] = defaultdict(list)
    for event in events:
        for answer, holder, key in _PIECES[api](event.data):
            if pick(holder, str, key):
                answers[answer].append((holder, key))
            elif (parsed := pick(holder, dict, key)) is not None:  # Anthropic's tool input is not text.
                holder[key] = json.loads(change(dump(parsed)))
    for pieces in answers.values():
        before = "".join(holder[key] for holder, key in pieces)
        if (after := change(before)) != before:
            for position, (holder, key) in enumerate(pieces):
                holder[key] = "" if position else after


def _chat_pieces(data: Json) -> Iterator[_Piece]:
    for choice in pick(data, list, "choices") or ():
        index, message = (
            pick(choice, int, "index"),
            pick(choice, dict, "delta") or pick(choice, dict, "message"),
        )
        yield (index, "content"), message, "content"
        yield (index, "function_call"), pick(message, dict, "function_call"), "arguments"
        for call in pick(message, list, "tool_calls") or ():
            place = pick(call, int, "index")  # Absent from whole responses, and from Gemini's streams.
            yield (index, id(call) if place is None else place), pick(call, dict, "function"), "arguments"


def _responses_pieces(data: Json) -> Iterator[_Piece]:
    """A stream gives each answer in pieces, and then repeats it whole in up to four more events."""
    kind = pick(data, str, "type")
    if kind in ("response.output_text.delta", "response.function_call_arguments.delta"):
        yield pick(data, int, "output_index"), data, "delta"
    output = pick(data, list, "output") or pick(data, list, "response", "output") or ()
    items = [pick(data, dict, "item"), *output]
    parts = [
        pick(data, dict, "part"),
        *(part for item in items for part in pick(item, list, "content") or ()),
    ]
    for holder in (data, *items, *parts):
        for key in ("text", "output_text", "arguments"):
            yield (id(holder), key), holder, key


def _anthropic_pieces(data: Json) -> Iterator[_Piece]:
    delta = pick(data, dict, "delta")
    yield pick(data, int, "index"), delta, "partial_json"
    for block in (pick(data, dict, "content_block"), delta, *(pick(data, list, "content") or ())):
        yield "text", block, "text"
        if pick(block, dict, "input") or pick(data, list, "content"):  # In a stream, {} is a placeholder.
            yield id(block), block, "input"


_PIECES = {"chat": _chat_pieces, "responses": _responses_pieces, "anthropic": _anthropic_pieces}
