"""Replies that look whole but were cut off, and replies that were billed but never arrived whole."""

import httpx2
import pytest

from tests.support.proxy import start_proxy
from tests.support.server import Fail, Raw, Say, Stream, chunk
from workbench import History, Recipe, replay, run

__all__ = ["start_proxy"]

SCHEMA = {
    "type": "object",
    "properties": {"n": {"type": "number"}, "tags": {"type": "array"}},
    "required": ["n"],
}
WHOLE = '{"n": 1, "tags": ["a", "b"]}'
TOOL_USE = {"type": "tool_use", "id": "1", "name": "submit_answer", "input": {"n": 1}}
CUT_CALL = {"role": "assistant", "content": [TOOL_USE], "stop_reason": "max_tokens"}


def recipe(name, **model):
    return Recipe.from_dict({"schema": SCHEMA, "model": {"name": name, **model}})


def causes(attempt):
    return [problem.cause for problem in attempt.trace.problems]


def aborted(cost):
    usage = {"prompt_tokens": 1000, "completion_tokens": 3, "cost": cost}
    return Raw({"choices": [{"message": {"content": "{"}, "finish_reason": "abort"}], "usage": usage})


@pytest.mark.parametrize(
    ("endpoint", "first"),
    [
        ("anthropic-messages", Raw(CUT_CALL)),
        ("openai", Say('{"n": 1}', finish_reason="length")),
        ("openai", Say('{"n": 1}', usage=(10, 100))),
        ("openai", Say('{"n": 1, "tags": ["a"', usage=(10, 100))),
        ("openai-responses", Say('{"n": 1}', finish_reason="length")),
    ],
)
def test_a_call_at_the_token_limit_is_retried_with_a_higher_one(server, point, endpoint, first):
    server.say(first, WHOLE)
    result = run(recipe(point(endpoint), mode="tool", max_tokens=100), "Hi")
    assert (causes(result.attempts[0]), result.attempts[1].request.max_tokens) == (["cut_off"], 200)
    assert result.value == {"n": 1, "tags": ["a", "b"]}
    assert replay([result]).causes == {"cut_off": 1}


def test_whole_text_that_just_fits_the_limit_is_accepted(server, point):
    server.say(Say(WHOLE, usage=(10, 100)))
    assert run(recipe(point("openai"), max_tokens=100), "Hi").outcome == "valid"


def test_a_logged_call_at_the_token_limit_is_cut_off():
    converse = {"output": {"message": {"content": [{"toolUse": TOOL_USE}]}}, "stopReason": "max_tokens"}
    parts = [{"functionCall": {"name": "f", "args": {"n": 1}}}]
    gemini = {"candidates": [{"content": {"parts": parts}, "finishReason": "MAX_TOKENS"}]}
    two_calls = CUT_CALL | {"content": [TOOL_USE, TOOL_USE]}
    message = {"tool_calls": [{"function": {"name": "f", "arguments": '{"n": 1}'}}]}
    usage = {"prompt_tokens": 5, "completion_tokens": 9}
    mislabelled = {
        "request": {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 9},
        "response": {"choices": [{"message": message, "finish_reason": "tool_calls"}], "usage": usage},
    }
    result = replay([CUT_CALL, converse, gemini, two_calls, mislabelled], schema=SCHEMA)
    assert (result.valid, result.causes) == (1, {"cut_off": 5})


@pytest.mark.parametrize("reason", ["max_tokens", "tool_use"])
def test_the_proxy_fails_a_call_at_the_token_limit(server, start_proxy, reason):
    server.say(Raw(CUT_CALL | {"stop_reason": reason, "usage": {"input_tokens": 5, "output_tokens": 9}}))
    proxy = start_proxy()
    body = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
    tools = [{"name": "submit_answer", "input_schema": SCHEMA}]
    response = httpx2.post(f"{proxy.url}/messages", json=body | {"tools": tools})
    assert response.json()["content"] == [TOOL_USE]
    assert causes(proxy.runs()[0].attempts[0]) == ["cut_off"]


@pytest.mark.parametrize("endpoint", ["anthropic-messages", "openai"])
@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ('{"n": 1, "tags": ["a"', "retried"),
        ('{"n": 1', "retried"),
        (WHOLE[:-1], "repaired"),
        (WHOLE, "valid"),
    ],
)
def test_a_stop_sequence_may_have_cut_the_value(server, point, endpoint, text, outcome):
    message = {"content": [{"type": "text", "text": text}], "stop_reason": "stop_sequence"}
    server.say(text if endpoint == "openai" else Raw(message), WHOLE)
    assert run(recipe(point(endpoint), stop=["."]), "Hi").outcome == outcome


def test_the_usage_of_a_resent_reply_is_counted(server, point):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "cost": 0.5}
    server.say(aborted(0.25), Raw({"choices": [{"message": {"content": WHOLE}}], "usage": usage}))
    result = run(recipe(point("openai")), "Hi")
    assert (result.outcome, result.requests, result.tokens, result.cost) == ("valid", 2, 1018, 0.75)


def test_usage_is_counted_when_every_resend_fails(server, point):
    server.default = aborted(0.25)
    result = run(recipe(point("openai")), "Hi")
    assert (result.outcome, result.requests, result.tokens, result.cost) == ("error", 4, 4012, 1.0)


def test_an_interrupted_reply_with_no_usage_is_noted(server, point):
    server.say(Stream([chunk(content='{"n"')], cut=True), WHOLE)
    assert "leave out an interrupted reply" in run(recipe(point("openai")), "Hi").last_reply.notes[-1]


def test_a_replay_of_runs_counts_those_that_an_error_ended(server, point, tmp_path):
    server.say(WHOLE, Fail(400), Fail(400))
    history = History(tmp_path / "history.db")
    runs = [run(recipe(point("openai")), "Hi", history=history) for _ in range(3)]
    for result in (replay(history), replay(runs)):
        assert (result.total, result.provider_errors) == (1, 2)
        assert result.caveats == ["Left out 2 failed requests."]
        assert len(result.frame()) == 1
