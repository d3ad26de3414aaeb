"""The proxy on a thread, in front of the scripted server, and calls to it through the real SDKs.

proxy = start_proxy(repair=True)
ask("anthropic", proxy.url, stream=True)  # the answer's text, as the SDK gives it to an application
[run] = proxy.runs()                      # stops the proxy, so that every call is stored
"""

import json
import threading

import anthropic
import openai
import pytest

from tests.support.runs import SCHEMA
from workbench import History
from workbench.traffic.proxy import ProxyServer

KEY = "sk-proj-a-secret-that-is-never-stored"
APIS = ("chat", "responses", "anthropic")
MESSAGES = [{"role": "user", "content": "I go."}]
INSTRUCTIONS = "Grade the sentence."

every_api = pytest.mark.parametrize("api", APIS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


class RunningProxy:
    def __init__(self, upstream, **options):
        self.history = History()
        self._server = ProxyServer(upstream, self.history, **options)
        self.url = self._server.url
        self._thread = threading.Thread(target=self._server.serve, daemon=True)
        self._thread.start()

    def stop(self):
        self._server.stop()
        self._thread.join(30)

    def runs(self):
        self.stop()
        return [self.history.get(row.id) for row in reversed(self.history.search(limit=None))]


@pytest.fixture
def start_proxy(server):
    started = []

    def start(upstream=server.url, **options):
        started.append(RunningProxy(upstream, **options))
        return started[-1]

    yield start
    for proxy in started:
        proxy.stop()


def request_body(api, form="schema"):
    """`form` is how it asks for structure: "schema", "tool", or None for not at all."""
    if api == "chat":
        body = {"messages": [{"role": "system", "content": INSTRUCTIONS}, *MESSAGES]}
        schema = {
            "response_format": {"type": "json_schema", "json_schema": {"name": "grade", "schema": SCHEMA}}
        }
        tool = {
            "tools": [{"type": "function", "function": {"name": "grade", "parameters": SCHEMA}}],
            "tool_choice": {"type": "function", "function": {"name": "grade"}},
        }
    elif api == "responses":
        body = {"instructions": INSTRUCTIONS, "input": "I go."}
        schema = {"text": {"format": {"type": "json_schema", "name": "grade", "schema": SCHEMA}}}
        tool = {
            "tools": [{"type": "function", "name": "grade", "parameters": SCHEMA}],
            "tool_choice": {"type": "function", "name": "grade"},
        }
    else:
        body = {"system": INSTRUCTIONS, "messages": MESSAGES, "max_tokens": 100}
        schema = {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}}
        tool = {
            "tools": [{"name": "grade", "input_schema": SCHEMA}],
            "tool_choice": {"type": "tool", "name": "grade"},
        }
    return {"model": "scripted", **body, **{"schema": schema, "tool": tool, None: {}}[form]}


def endpoint(api, url):
    """The SDK's object that has `create`."""
    if api == "anthropic":
        return anthropic.Anthropic(base_url=url, api_key=KEY, max_retries=0).messages
    client = openai.OpenAI(base_url=url, api_key=KEY, max_retries=0)
    return client.chat.completions if api == "chat" else client.responses


def ask(api, url, *, stream=False, form="schema", **fields):
    """The answer's text (or a tool call's arguments), and the response's headers."""
    raw = endpoint(api, url).with_raw_response.create(**request_body(api, form), stream=stream, **fields)
    result = raw.parse()
    text = "".join(piece(api, event) for event in result) if stream else _whole(api, result)
    return text, raw.headers


def piece(api, event):
    """The part of the answer that one event of a stream carries."""
    if api == "responses":
        return event.delta if event.type.endswith(("output_text.delta", "arguments.delta")) else ""
    if api == "anthropic":
        delta = event.delta if event.type == "content_block_delta" else None
        return getattr(delta, "text", None) or getattr(delta, "partial_json", "")
    delta = event.choices[0].delta if event.choices else None
    return (delta and (delta.tool_calls[0].function.arguments if delta.tool_calls else delta.content)) or ""


def _whole(api, result):
    if api == "responses":
        return result.output_text or result.output[-1].arguments
    if api == "anthropic":
        block = result.content[-1]
        return block.text if block.type == "text" else json.dumps(block.input, ensure_ascii=False)
    message = result.choices[0].message
    return message.tool_calls[0].function.arguments if message.tool_calls else message.content
