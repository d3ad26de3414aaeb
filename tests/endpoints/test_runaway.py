"""Replies without a token limit: those that would never end are stopped, and long ones are not."""

import json
from itertools import chain, count, repeat

import pytest

from tests.support.server import Say, Stream, chunk
from workbench import Recipe, run

LABEL = {"type": "object", "properties": {"label": {"enum": ["card", "loan"]}}, "required": ["label"]}
ROWS = {"type": "object", "properties": {"rows": {"type": "array"}}, "required": ["rows"]}
ANSWER = '{"label": "card"}'


@pytest.fixture(autouse=True)
def _streamed_and_checked_at_every_event(server, monkeypatch):
    monkeypatch.setattr("workbench.endpoints.remote._slow", {(server.url, "m")})
    monkeypatch.setattr("workbench.endpoints.runaway.GRACE_SECONDS", 0)
    monkeypatch.setattr("workbench.endpoints.runaway.CHECK_SECONDS", 0)


@pytest.fixture
def send(server):
    def send(schema, text="My card is gone.", **model):
        prompt = {"instructions": "Answer in JSON."}
        recipe = Recipe.from_dict({"prompt": prompt, "schema": schema, "model": {"name": "m", **model}})
        return run(recipe, text, base_url=server.url)

    return send


def endless(start, pieces, field="content"):
    return lambda request: Stream(chunk(**{field: piece}) for piece in chain([start], pieces()))


@pytest.mark.parametrize(
    ("schema", "reply"),
    [
        pytest.param(LABEL, endless('{"label":', lambda: repeat(" \n" * 20)), id="spaces"),
        pytest.param(LABEL, endless("{", lambda: (f'"label{n}": "card", ' for n in count())), id="new-keys"),
        pytest.param(LABEL, endless("Well. ", lambda: repeat("It is about a card. ")), id="prose"),
        pytest.param(ROWS, endless('{"rows": [', lambda: repeat('{"a": 1}, {"b": 2}, ')), id="rows"),
        pytest.param(ROWS, endless("Hm.", lambda: repeat("Wait, no. " * 9), "reasoning"), id="reasoning"),
    ],
)
def test_a_reply_that_runs_away_is_one_failed_run(server, send, schema, reply):
    server.default = reply
    result = send(schema)
    assert (result.outcome, result.error, result.requests) == ("failed", None, 2)
    assert result.tokens < 5000
    assert "max_tokens" in result.last_reply.notes[-1]


def test_long_thinking_before_a_label_is_not_stopped(server, send):
    thought = " ".join(f"Step {n} is not it." for n in range(3000))
    server.say(Say(ANSWER, reasoning=thought), Say(f"<think>{thought}</think>{ANSWER}"))
    results = [send(LABEL, reasoning_effort="high") for _ in range(2)]
    assert [(each.value, each.requests) for each in results] == [({"label": "card"}, 1)] * 2


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        pytest.param("Invent rows.", [{"id": n, "note": None} for n in range(3000)], id="alike"),
        pytest.param("Fee 5\n" * 600, [{"item": "Fee", "amount": 5}] * 600, id="equal-in-the-input"),
    ],
)
def test_a_long_list_is_not_stopped(server, send, text, rows):
    server.default = json.dumps({"rows": rows})
    assert send(ROWS, text).value == {"rows": rows}
    assert server.requests[0]["stream"]


def test_a_token_limit_allows_any_reply(server, send):
    server.default = json.dumps({"rows": [0] * 5000})
    assert send(ROWS, max_tokens=20_000).outcome == "valid"


def test_a_reply_that_ends_soon_is_never_stopped(server, send, monkeypatch):
    monkeypatch.setattr("workbench.endpoints.runaway.GRACE_SECONDS", 600)
    server.default = json.dumps({"rows": [0] * 5000})
    assert send(ROWS).outcome == "valid"


def test_a_named_endpoint_is_asked_for_a_stream_from_the_start(server, point):
    run(Recipe(), "Hello", model=point("vllm"))
    assert server.requests[0]["stream"]


def test_an_unnamed_server_is_asked_once_and_for_streams_after_a_slow_reply(server, send, monkeypatch):
    monkeypatch.setattr("workbench.endpoints.remote._slow", set())
    monkeypatch.setattr("workbench.endpoints.remote.SLOW_SECONDS", 0.1)
    server.default, server.delay = ANSWER, 0.2
    assert [send(LABEL).outcome for _ in range(2)] == ["valid", "valid"]
    assert [request.get("stream") for request in server.requests] == [None, True]


def test_equal_items_that_the_schema_requires_are_no_loop(server, send):
    labels = {"type": "array", "items": {"enum": ["O", "PER"]}, "minItems": 900, "maxItems": 900}
    schema = {"type": "object", "properties": {"rows": labels}}
    server.default = json.dumps({"rows": ["O"] * 899 + ["PER"]})
    assert send(schema).outcome == "valid"
    server.default = endless('{"rows": [', lambda: repeat('"O", ' * 20))
    (problem,) = send(schema).attempts[0].trace.problems
    assert problem.message == "The reply is cut off after a comma."
