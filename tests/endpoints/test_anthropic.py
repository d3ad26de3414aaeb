"""Anthropic's Messages API."""

import anthropic
import pytest

from tests.support import asking
from tests.support.asking import LOOKUP, SCHEMA, request, shown
from tests.support.server import Raw, Say, Stream
from workbench import Recipe, run
from workbench.core.messages import EndpointError
from workbench.endpoints.connect import preview

ANSWER = '{"city": "서울 🏙", "river": "Han", "people": 9400000}'
SYSTEM_AND_USER = ({"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"})


@pytest.fixture(params=[True, False], ids=["stream", "whole"])
def claude(request, point):
    return point("anthropic-messages", stream=request.param, prices=None)


@pytest.mark.parametrize("mode", ["text", "strict", "tool"])
def test_each_mode_gives_the_answer_apart_from_the_thinking(server, claude, mode):
    server.say(Say(ANSWER, reasoning="Seoul, I think."))
    events = []
    reply = asking.ask(claude, mode=mode, max_tokens=99, events=events)
    assert (reply.text, shown(events), reply.reasoning) == (ANSWER, ANSWER, "Seoul, I think.")
    assert (reply.finish_reason, reply.prompt_tokens, reply.completion_tokens) == ("stop", 10, 5)
    assert reply.notes == ()
    sent = server.requests[0]
    assert (sent.path, sent.headers["x-api-key"]) == ("/v1/messages", "secret-of-anthropic")
    assert sent.headers["anthropic-version"] == "2023-06-01"


def test_the_scripted_stream_is_one_that_anthropics_own_sdk_reads(server):
    server.say(Say(ANSWER, reasoning="Hm.", lookups=[("atlas", {"key": "Korea"})]))
    with (
        anthropic.Anthropic(base_url=server.url.removesuffix("/v1"), api_key="k") as client,
        client.messages.stream(model="m", max_tokens=9, messages=SYSTEM_AND_USER[1:]) as stream,
    ):
        thinking, text, call = stream.get_final_message().content
    assert (thinking.signature, text.text, call.input) == ("signed", ANSWER, {"key": "Korea"})


def test_the_request_body():
    settings = {"mode": "strict", "stop": "END", "reasoning_effort": "low", "seed": 1, "tools": (LOOKUP,)}
    prepared = preview("anthropic-messages/m", request(messages=SYSTEM_AND_USER, **settings))
    assert prepared.body == {
        "model": "m",
        "max_tokens": 4096,
        "system": "Be brief.",
        "messages": [{"role": "user", "content": "Hi"}],
        "stop_sequences": ["END"],
        "output_config": {"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}},
        "tools": [{"name": "atlas", "description": LOOKUP.description, "input_schema": LOOKUP.parameters}],
        "stream": True,
    }
    assert ["seed" in prepared.notes[0], "4,096" in prepared.notes[1]] == [True, True]


def test_look_ups_go_back_with_the_signed_thinking(server, claude):
    server.say(Say(reasoning="Two facts.", lookups=[("atlas", {"key": "Peru"}), ("atlas", {"key": "Chad"})]))
    tools = [{"name": "atlas", "description": "Facts.", "table": {"Peru": "Lima", "Chad": "N'Djamena"}}]
    assert run(Recipe.from_dict({"model": {"name": claude}, "tools": tools}), "Capitals?").outcome == "valid"
    _, calls, results = server.requests[1]["messages"]
    assert calls["content"][:2] == [
        {"type": "thinking", "thinking": "Two facts.", "signature": "signed"},
        {"type": "tool_use", "id": "call_0", "name": "atlas", "input": {"key": "Peru"}},
    ]
    assert results == {
        "role": "user",
        "content": [
            {"type": "tool_result", "tool_use_id": "call_0", "content": "Lima"},
            {"type": "tool_result", "tool_use_id": "call_1", "content": "N'Djamena"},
        ],
    }


@pytest.mark.parametrize(
    ("stop_reason", "expected"),
    [("max_tokens", "length"), ("refusal", "content_filter"), ("pause_turn", "incomplete")],
)
def test_stop_reasons(server, claude, stop_reason, expected):
    server.say(Say("[1", stop_reason))
    assert (asking.ask(claude).finish_reason, len(server.requests)) == (expected, 1)


def test_cached_tokens_count_as_prompt_tokens(server, claude):
    usage = {"input_tokens": 3, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20}
    server.say(Raw({"type": "message", "content": [], "stop_reason": "end_turn", "usage": usage}))
    assert asking.ask(claude).prompt_tokens == 123


def test_an_overloaded_or_broken_stream_is_resent(server, point):
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    server.say(Stream([overloaded]), Say("[2]", drop=True), "[1]")
    reply = asking.ask(point("anthropic-messages", prices=None))
    assert (reply.text, reply.resends) == ("[1]", 2)


def test_a_rejected_request_is_explained(server, claude):
    error = {"type": "invalid_request_error", "message": "max_tokens: 999999 > 64000"}
    server.say(Raw({"type": "error", "error": error}, status=400))
    with pytest.raises(EndpointError, match=r"rejected the request.*999999 > 64000"):
        asking.ask(claude)
