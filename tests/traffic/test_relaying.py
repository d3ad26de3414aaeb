"""The real SDKs work through the proxy as they do without it, and each call becomes a run."""

import gzip
import json
import socket
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import anthropic
import httpx2
import openai
import pytest
from pydantic import BaseModel, field_validator

from tests.support.frames import frames_of
from tests.support.proxy import (
    INSTRUCTIONS,
    KEY,
    ask,
    endpoint,
    every_api,
    piece,
    request_body,
    streamed_or_not,
)
from tests.support.runs import GOOD, SCHEMA, TOO_HIGH, VALUE, small_recipe
from tests.support.server import Fail, Raw, Say, Stream, chunk
from workbench import replay

FENCED = f"```json\n{GOOD}\n```"


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@every_api
@streamed_or_not
def test_calls_are_relayed_unchanged_and_checked_by_their_own_schema(server, start_proxy, api, stream):
    proxy, replies = start_proxy(), [GOOD, FENCED, TOO_HIGH]
    server.say(*replies)
    answers = [ask(api, proxy.url, stream=stream) for _ in replies]
    assert [text for text, _ in answers] == replies
    assert server.requests[0] == request_body(api) | {"stream": stream}

    runs = proxy.runs()
    assert [(run.outcome, run.value) for run in runs] == [
        ("valid", VALUE),
        ("repaired", VALUE),
        ("failed", None),
    ]
    assert [run.id for run in runs] == [headers["x-workbench-run"] for _, headers in answers]
    run = runs[1]
    assert (run.call.api, run.call.body, run.call.repaired) == (api, server.requests[1], False)
    assert "the app received the broken reply" in run._repr_html_()
    assert (run.input, run.model, run.requests) == ({"input": "I go."}, "scripted", 1)
    assert (run.recipe.json_schema, run.recipe.prompt.instructions) == (SCHEMA, INSTRUCTIONS)
    assert run.tokens == (None if (api, stream) == ("chat", True) else 15)  # That stream has no usage.
    assert [each.body for each in proxy.history.recorded_requests()] == server.requests
    counts = replay(proxy.history)
    assert (counts.valid, counts.repaired, counts.rejected) == (1, 1, 1)


@every_api
def test_the_server_gets_the_headers_that_it_would_get_without_the_proxy(server, start_proxy, api):
    direct = server.url.removesuffix("/v1") if api == "anthropic" else server.url
    for url in (direct, start_proxy(direct).url):
        ask(api, url, extra_headers={"x-team": "a"}, extra_query={"api-version": "1"})
    without, through = server.requests
    assert through.path == without.path
    of_the_connection = {"accept-encoding": "", "connection": ""}
    assert through.headers | of_the_connection == without.headers | of_the_connection


@pytest.mark.parametrize("upstream_suffix", ["", "/v1"])
@pytest.mark.parametrize("proxy_suffix", ["", "/v1"])
def test_anthropic_base_urls_work_with_and_without_v1(server, start_proxy, upstream_suffix, proxy_suffix):
    proxy = start_proxy(server.url.removesuffix("/v1") + upstream_suffix)
    ask("anthropic", proxy.url.removesuffix("/v1") + proxy_suffix)
    assert server.requests[0].path == "/v1/messages"


@every_api
@streamed_or_not
def test_a_tool_call_is_checked_by_that_tools_schema(server, start_proxy, api, stream):
    proxy = start_proxy()
    server.say(Say(lookups=[("grade", TOO_HIGH)]))
    assert json.loads(ask(api, proxy.url, stream=stream, form="tool")[0]) == json.loads(TOO_HIGH)
    [run] = proxy.runs()
    assert (run.outcome, run.recipe.name, run.attempts[0].trace.problems[0].path) == (
        "failed",
        "grade",
        "$.score",
    )


@every_api
def test_a_call_that_asks_for_no_structure_is_no_failure(server, start_proxy, api):
    proxy = start_proxy()
    server.say("Hello there.", GOOD)
    ask(api, proxy.url, form=None)
    ask(api, proxy.url)
    plain, _ = proxy.runs()
    assert (plain.outcome, plain.finished, plain.last_reply.text) == ("unchecked", False, "Hello there.")
    assert "Hello there." in plain._repr_html_()
    assert (replay(proxy.history).total, replay(proxy.history).rejected) == (1, 0)
    assert frames_of(proxy.history).replies["outcome"].to_list() == ["valid"]


class Grade(BaseModel):
    score: int

    @field_validator("score")
    @classmethod
    def is_even(cls, score):
        if score % 2:
            raise ValueError("Scores are even.")
        return score


def test_a_given_class_or_recipe_replaces_the_requests_schema(server, start_proxy):
    rule = {"action": "rename", "path": "$.points", "to": "score", "because": "It says points."}
    server.say(GOOD, '{"points": 3, "note": ""}')
    ask("chat", (first := start_proxy(schema=Grade)).url)
    ask("chat", (second := start_proxy(recipe=small_recipe(rules=[rule]))).url, form=None)
    first.stop()
    by_class, by_recipe = second.runs()
    assert "Scores are even." in by_class.attempts[0].trace.summary
    assert (by_recipe.recipe.name, by_recipe.value) == ("small", {"score": 3, "note": ""})


def test_a_given_recipes_checks_read_the_last_user_message(server, start_proxy):
    proxy = start_proxy(recipe=small_recipe(checks=[{"path": "$.note", "grounded": True}]))
    for note in ("I go", "Made up"):
        server.say(json.dumps({"score": 1, "note": note}))
        ask("chat", proxy.url)
    assert [run.outcome for run in proxy.runs()] == ["valid", "failed"]
    assert (replay(proxy.history).valid, replay(proxy.history).rejected) == (1, 1)


def test_every_choice_is_checked_and_the_worst_is_recorded(server, start_proxy):
    proxy = start_proxy()
    choices = [
        {"index": index, "message": {"content": text}, "finish_reason": "stop"}
        for index, text in enumerate([GOOD, TOO_HIGH])
    ]
    server.say(Raw({"choices": choices}))
    ask("chat", proxy.url, n=2)
    [run] = proxy.runs()
    assert (run.outcome, run.last_reply.text, "2 answers" in run.note) == ("failed", TOO_HIGH, True)


def test_a_schema_that_cannot_be_used_gives_no_verdict(server, start_proxy):
    proxy = start_proxy()
    form = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"$ref": "#/$defs/nowhere"}}}
    ask("chat", proxy.url, form=None, response_format=form)
    [run] = proxy.runs()
    assert (run.outcome, "schema cannot be used" in run.note) == ("unchecked", True)


@every_api
@streamed_or_not
def test_an_error_reaches_the_app_with_its_status_and_headers(server, start_proxy, api, stream):
    proxy = start_proxy()
    server.say(Fail(429, "Slow down.", headers={"Retry-After": "7"}))
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError), match="Slow down") as raised:
        ask(api, proxy.url, stream=stream)
    assert raised.value.response.headers["retry-after"] == "7"
    [run] = proxy.runs()
    assert (run.outcome, run.error, run.requests, len(server.requests)) == (
        "error",
        "HTTP 429: Slow down.",
        1,
        1,
    )


def test_an_upstream_that_is_down_is_a_502_that_says_so(start_proxy):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = start_proxy(f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        with pytest.raises(openai.InternalServerError, match="Check that the server is running"):
            ask("chat", proxy.url)
    [run] = proxy.runs()
    assert (run.outcome, run.requests, run.call.status) == ("error", 0, None)


@pytest.mark.parametrize("repair", [False, True])
def test_a_stream_that_breaks_off_breaks_off_for_the_app_too(server, start_proxy, repair):
    proxy = start_proxy(repair=repair)
    server.say(Stream([chunk(content='{"score": 2')], cut=True))
    with pytest.raises((httpx2.RemoteProtocolError, openai.APIConnectionError)):
        ask("chat", proxy.url, stream=True)
    [run] = proxy.runs()
    assert (run.outcome, run.last_reply.text, "broke off" in run.error) == ("error", '{"score": 2', True)


def test_an_error_inside_a_stream_is_not_the_models_failure(server, start_proxy):
    proxy = start_proxy()
    server.say(Stream([chunk(content="{"), {"error": {"message": "Overloaded."}}]))
    with pytest.raises(openai.APIError, match="Overloaded"):
        ask("chat", proxy.url, stream=True)
    [run] = proxy.runs()
    assert (run.outcome, "Overloaded." in run.error) == ("error", True)


@every_api
def test_a_stream_arrives_as_it_is_written_and_stops_when_the_app_disconnects(server, start_proxy, api):
    proxy = start_proxy()
    server.say(Say(GOOD + " " * 600, pause=0.25))
    with endpoint(api, proxy.url).create(**request_body(api), stream=True) as events:
        first = next(text for event in events if (text := piece(api, event)))
        assert server.in_flight == 1
    until(lambda: server.in_flight == 0)
    [run] = proxy.runs()
    assert run.outcome == "cancelled"
    assert first <= run.last_reply.text < GOOD + " " * 600


def test_a_call_that_the_app_gives_up_on_is_recorded_as_cancelled(server, start_proxy):
    proxy, server.delay = start_proxy(), 30
    with closing(HTTPConnection("127.0.0.1", urlsplit(proxy.url).port)) as app:
        body, headers = json.dumps(request_body("chat")), {"Content-Type": "application/json"}
        app.request("POST", "/v1/chat/completions", body, headers)
        until(lambda: server.requests)
    until(proxy.history.count)
    assert [(run.outcome, run.requests) for run in proxy.runs()] == [("cancelled", 1)]


def test_a_compressed_response_is_read(server, start_proxy):
    body = {"choices": [{"index": 0, "message": {"content": GOOD}, "finish_reason": "stop"}]}
    server.say(Raw(gzip.compress(json.dumps(body).encode()), headers={"Content-Encoding": "gzip"}))
    proxy = start_proxy()
    assert ask("chat", proxy.url)[0] == GOOD
    assert proxy.runs()[0].outcome == "valid"


def test_other_requests_are_relayed_but_not_recorded(server, start_proxy):
    proxy = start_proxy()
    assert [model.id for model in openai.OpenAI(base_url=proxy.url, api_key=KEY).models.list()] == [
        "scripted"
    ]
    assert proxy.runs() == []


def test_open_streams_do_not_wait_for_each_other(server, start_proxy):
    all_open = threading.Barrier(30, timeout=30)

    def events():
        yield chunk(content=GOOD)
        all_open.wait()
        yield from (chunk("stop"), "[DONE]")

    proxy, server.default = start_proxy(), lambda request: Stream(events())
    with httpx2.Client(timeout=60) as client, ThreadPoolExecutor(30) as pool:
        body = request_body("chat") | {"stream": True}
        list(pool.map(lambda _: client.post(f"{proxy.url}/chat/completions", json=body), range(30)))
    assert server.most_in_flight == 30
    assert [run.outcome for run in proxy.runs()] == ["valid"] * 30


def test_calls_go_on_while_the_history_cannot_be_written_and_are_stored_later(server, start_proxy, caplog):
    proxy, server.default = start_proxy(), GOOD
    with closing(sqlite3.connect(proxy.history.path)) as database:
        database.execute(
            "CREATE TRIGGER full BEFORE INSERT ON runs BEGIN SELECT RAISE(FAIL, 'no space'); END"
        )
        assert ask("chat", proxy.url)[0] == GOOD
        until(lambda: "no space" in caplog.text)
        assert ask("chat", proxy.url)[0] == GOOD
        database.execute("DROP TRIGGER full")
    assert len(proxy.runs()) == 2


@pytest.mark.parametrize("repair", [False, True])
def test_an_exception_in_the_users_class_does_not_fail_the_call(server, start_proxy, repair):
    class Broken(BaseModel):
        score: int

        @field_validator("score")
        @classmethod
        def fail(cls, score):
            raise RuntimeError("A bug.")

    proxy, server.default = start_proxy(schema=Broken, repair=repair), FENCED
    assert ask("chat", proxy.url)[0] == FENCED
    [run] = proxy.runs()
    assert (run.outcome, run.last_reply.text) == ("failed", FENCED)
    assert "raised RuntimeError: A bug." in run.attempts[0].trace.summary
