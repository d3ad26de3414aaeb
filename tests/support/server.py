"""A scripted model server on loopback: Chat Completions, Responses, Anthropic's Messages and /models.

    server.say("not json", Fail(503), Say('{"a": 1', finish_reason="length"))  # one per request, in order
    server.default = '{"a": 1}'     # once those are used up; may be a function of the request
    server.delay = 0.2              # seconds before every answer
    server.requests[0]["messages"]  # the JSON bodies received, each with .path and .headers

Closing it waits for every scripted reply, and raises what any of them raised, so that nothing reaches a later
test. To hold a request until then, use `Say(..., pause=60)`, never `time.sleep`.
The `waits` fixture takes the real waiting out of backoff.
Without pytest: `with Server() as server: ...`. Its replies are scripted and say nothing about any model.
"""

import gzip
import json
import socket
import sys
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

ANSWER_TOOL = "submit_answer"


@dataclass(frozen=True)
class Say:
    """A model's reply; a plain string means `Say(string)`. If the answer tool is offered, it is called."""

    text: str | None = None
    finish_reason: str = "stop"
    lookups: tuple = ()  # Pairs of a tool's name and its arguments, such as ("rates", {"key": "EUR"}).
    reasoning: str = ""
    refusal: str | None = None
    usage: tuple | None = (10, 5)  # Prompt and completion tokens.
    pause: float = 0.0  # Seconds between the events of a stream, or before a reply in one piece.
    drop: bool = False  # End the stream, without an error, before the event that finishes it.
    as_content: bool = False  # Ignore the answer tool.


@dataclass(frozen=True)
class Fail:
    """An HTTP error in OpenAI's form."""

    status: int
    message: str = "Scripted failure."
    error: dict = field(default_factory=dict)  # More members of the error, such as `code` or `param`.
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Raw:
    """Exactly this body (bytes, text, or data to send as JSON), whatever was asked for."""

    body: object
    content_type: str = "application/json"
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Stream:
    """Exactly these server-sent events (text, or data to send as JSON)."""

    events: object
    pause: float = 0.0
    cut: bool = False  # Close the socket after them, in the middle of the HTTP body.


class Received(dict):
    """A request's JSON body, with its `path` and its `headers` (names in lower case)."""


class Server:
    def __init__(self, default='{"answer": "scripted"}', delay=0.0, tls=None):
        self.default = default
        self.delay = delay
        self.models = ["scripted"]
        self.requests = []
        self.in_flight = 0
        self.most_in_flight = 0
        self.connections = 0  # How many were ever opened.
        self._connections = set()
        self._faults = []
        self._script = deque()
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}/v1"

    @property
    def completions(self):
        """The requests, less those that only list the models."""
        return [request for request in self.requests if "model" in request]

    def say(self, *replies):
        self._script.extend(replies)

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        for connection in list(self._connections):  # Clients keep them open, and could still be answered.
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._http.server_close()
        if self._faults:
            raise self._faults[0]

    def _begin(self, request):
        with self._lock:
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            reply = self._script.popleft() if self._script else None
        if reply is None and request.path.partition("?")[0].endswith("/models"):
            return Raw({"object": "list", "data": [{"id": name, "object": "model"} for name in self.models]})
        reply = self.default if reply is None else reply
        reply = reply(request) if callable(reply) else reply
        return Say(reply) if isinstance(reply, str) else reply

    def _end(self):
        with self._lock:
            self.in_flight -= 1


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def waits(monkeypatch):
    """Transport backoff takes no time. The list collects the seconds that it would have slept."""
    slept = []

    async def sleep(seconds):
        slept.append(seconds)

    monkeypatch.setattr("workbench.endpoints.remote.sleep", sleep)
    return slept


class _Http(ThreadingHTTPServer):
    request_queue_size = 256
    daemon_threads = False  # Only these are waited for on closing.

    def process_request(self, request, client_address):
        self.owner.connections += 1
        self.owner._connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request):
        self.owner._connections.discard(request)
        super().shutdown_request(request)

    def handle_error(self, *_):
        if not isinstance(sys.exception(), OSError):  # A client that stops listening is part of many tests.
            self.owner._faults.append(sys.exception())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        owner = self.server.owner
        length = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionError("The client left in the middle of its request.")
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        request = Received(json.loads(body or "{}"))
        request.path = self.path
        request.headers = {name.lower(): value for name, value in self.headers.items()}
        reply = owner._begin(request)
        try:
            owner._closing.wait(owner.delay)
            if isinstance(reply, Say):
                if not request.get("stream"):
                    owner._closing.wait(reply.pause)
                route = self.path.partition("?")[0].split("/")[-1]
                reply = {"responses": _responses, "messages": _messages}.get(route, _chat)(reply, request)
            if isinstance(reply, Fail):
                error = {"error": {"message": reply.message, **reply.error}}
                reply = Raw(error, status=reply.status, headers=reply.headers)
            last = self._begin_stream(reply) if isinstance(reply, Stream) else self._begin_body(reply)
        finally:
            owner._end()  # Before the last bytes, which free the client to send its next request.
        self.wfile.write(last)

    do_GET = do_POST

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _begin_body(self, reply):
        body = reply.body if isinstance(reply.body, bytes) else _text(reply.body).encode()
        self._head(
            reply.status, {"Content-Type": reply.content_type, "Content-Length": len(body), **reply.headers}
        )
        return body

    def _begin_stream(self, reply):
        self._head(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in reply.events:
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            data = f"{name}data: {_text(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            if self.server.owner._closing.wait(reply.pause):
                break
        self.close_connection = reply.cut
        return b"" if reply.cut else b"0\r\n\r\n"


def _text(data):
    return data if isinstance(data, str) else json.dumps(data)


def _pieces(text):
    """A few pieces, or short ones where that gives no more than forty."""
    size = max(16, len(text) // 40)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _content_and_calls(say, request):
    calls = [(name, _text(arguments)) for name, arguments in say.lookups]
    offered = [tool.get("function", tool).get("name") for tool in request.get("tools", ())]
    choice = request.get("tool_choice")
    answer_tool = (
        choice.get("function", choice).get("name", ANSWER_TOOL) if isinstance(choice, dict) else ANSWER_TOOL
    )
    if answer_tool in offered and say.text is not None and not say.as_content:
        return None, [*calls, (answer_tool, say.text)]
    return say.text, calls


def chunk(finish_reason=None, **delta):
    """One event of a Chat Completions stream."""
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def _chat(say, request):
    content, calls = _content_and_calls(say, request)
    finish = "tool_calls" if calls and say.finish_reason == "stop" else say.finish_reason
    head = {"id": "chatcmpl-scripted", "created": 1, "model": request.get("model")}
    usage = say.usage and {
        "prompt_tokens": say.usage[0],
        "completion_tokens": say.usage[1],
        "total_tokens": sum(say.usage),
    }
    calls = [
        {"id": f"call_{index}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for index, (name, arguments) in enumerate(calls)
    ]
    if not request.get("stream"):
        message = {
            "role": "assistant",
            "content": content,
            "refusal": say.refusal,
            "tool_calls": calls or None,
        }
        if say.reasoning:
            message["reasoning_content"] = say.reasoning
        choice = {"index": 0, "message": message, "finish_reason": finish}
        body = _text({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
        return Raw(body[:-20] if say.drop else body)
    events = [chunk(role="assistant")]
    for name, text in (("reasoning_content", say.reasoning), ("content", content), ("refusal", say.refusal)):
        events += [chunk(**{name: piece}) for piece in _pieces(text or "")]
    for index, call in enumerate(calls):
        function = call["function"]
        events.append(chunk(tool_calls=[{**call, "index": index, "function": {**function, "arguments": ""}}]))
        for piece in _pieces(function["arguments"]):
            events.append(chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}]))
    if not say.drop:
        events.append(chunk(finish))
        if usage and request.get("stream_options", {}).get("include_usage"):
            events.append({"choices": [], "usage": usage})
    events = [{**head, "object": "chat.completion.chunk", **event} for event in events]
    return Stream(events if say.drop else [*events, "[DONE]"], say.pause)


def _responses(say, request):
    content, calls = _content_and_calls(say, request)
    output, events = [], []

    def add(item, kind, text, **at_first):
        place = {"output_index": len(output), "item_id": f"item_{len(output)}"}
        output.append({"id": place["item_id"], "status": "completed", **item})
        events.append({"type": "response.output_item.added", **place, "item": {**output[-1], **at_first}})
        events.extend({"type": f"response.{kind}.delta", **place, "delta": piece} for piece in _pieces(text))

    if say.reasoning:
        summary = [{"type": "summary_text", "text": say.reasoning}]
        add({"type": "reasoning", "summary": summary}, "reasoning_summary_text", say.reasoning, summary=[])
    for kind, name, text in (("output_text", "text", content), ("refusal", "refusal", say.refusal)):
        if text is not None:
            parts = [{"type": kind, name: text, "annotations": []}]
            add({"type": "message", "role": "assistant", "content": parts}, kind, text, content=[])
    for index, (name, arguments) in enumerate(calls):
        call = {"type": "function_call", "call_id": f"call_{index}", "name": name, "arguments": arguments}
        add(call, "function_call_arguments", arguments, arguments="")
    reason = {"stop": None, "length": "max_output_tokens"}.get(say.finish_reason, say.finish_reason)
    response = {
        "id": "resp_scripted",
        "object": "response",
        "created_at": 1,
        "model": request.get("model"),
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "output": output,
        "usage": say.usage and {"input_tokens": say.usage[0], "output_tokens": say.usage[1]},
    }
    if not request.get("stream"):
        return Raw(response)
    if not say.drop:
        events.append({"type": f"response.{response['status']}", "response": response})
    return Stream(events, say.pause)


def _messages(say, request):
    content, calls = _content_and_calls(say, request)
    blocks, events = [], []

    def add(block, at_first, kind, key, text):
        place = {"index": len(blocks)}
        blocks.append(block)
        events.append({"type": "content_block_start", **place, "content_block": {**block, **at_first}})
        deltas = [{"type": kind, key: piece} for piece in _pieces(text)]
        deltas += [{"type": "signature_delta", "signature": "signed"}] if "signature" in block else []
        events.extend({"type": "content_block_delta", **place, "delta": delta} for delta in deltas)
        events.append({"type": "content_block_stop", **place})

    if say.reasoning:
        block = {"type": "thinking", "thinking": say.reasoning, "signature": "signed"}
        add(block, {"thinking": "", "signature": ""}, "thinking_delta", "thinking", say.reasoning)
    if (text := say.refusal or content) is not None:
        add({"type": "text", "text": text}, {"text": ""}, "text_delta", "text", text)
    for index, (name, arguments) in enumerate(calls):
        block = {"type": "tool_use", "id": f"call_{index}", "name": name, "input": {}}
        with suppress(ValueError):
            block["input"] = json.loads(arguments)
        add(block, {"input": {}}, "input_json_delta", "partial_json", arguments)
    reasons = {
        "stop": "tool_use" if calls else "end_turn",
        "length": "max_tokens",
        "content_filter": "refusal",
    }
    end = {"stop_reason": "refusal" if say.refusal else reasons.get(say.finish_reason, say.finish_reason)}
    usage = say.usage and {"input_tokens": say.usage[0], "output_tokens": say.usage[1]}
    head = {"id": "msg_scripted", "type": "message", "role": "assistant", "model": request.get("model")}
    if not request.get("stream"):
        return Raw({**head, "content": blocks, **end, "usage": usage})
    start = {**head, "content": [], "stop_reason": None, "usage": usage and {**usage, "output_tokens": 1}}
    events = [{"type": "message_start", "message": start}, {"type": "ping"}, *events]
    if not say.drop:
        output = usage and {"output_tokens": usage["output_tokens"]}
        events += [{"type": "message_delta", "delta": end, "usage": output}, {"type": "message_stop"}]
    return Stream(events, say.pause)
