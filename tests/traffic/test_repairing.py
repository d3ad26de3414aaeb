"""With `--repair` the app gets the repaired value, and any other reply exactly as it came."""

import json

import httpx2
import pytest

from tests.support.proxy import ask, endpoint, every_api, piece, request_body, streamed_or_not
from tests.support.runs import GOOD, TOO_HIGH, VALUE
from tests.support.server import Raw, Say

BROKEN = "Here you go:\n```json\n{'score': '21', note: '좋아요',}\n```"


@pytest.fixture
def proxy(start_proxy):
    return start_proxy(repair=True)


@every_api
@streamed_or_not
def test_the_app_receives_the_repaired_value_and_the_history_keeps_the_reply(server, proxy, api, stream):
    server.say(BROKEN, Say(lookups=[("grade", '{"score": "21", "note": "좋아요"}')]))
    for form in ("schema", "tool"):
        text, headers = ask(api, proxy.url, stream=stream, form=form)
        assert (json.loads(text), headers["x-workbench-outcome"]) == (VALUE, "repaired")
    runs = proxy.runs()
    assert [(run.outcome, run.call.repaired) for run in runs] == [("repaired", True)] * 2
    assert runs[0].last_reply.text == BROKEN


@streamed_or_not
@pytest.mark.parametrize(
    ("reply", "outcome", "reason"),
    [
        pytest.param(Say('{ "score":21, "note":"" }'), "valid", "Valid as sent.", id="valid"),
        pytest.param(Say(TOO_HIGH), "rejected", "$.score is 99", id="out-of-range"),
        pytest.param(Say('{"score": 2', finish_reason="length"), "rejected", "cut off", id="cut-off"),
        pytest.param(Say('{"score": "좋\\r\\nX-Set: 1"}'), "rejected", "Rejected", id="text-for-a-header"),
    ],
)
def test_any_other_reply_passes_byte_for_byte_with_a_header(server, proxy, stream, reply, outcome, reason):
    server.default, body = reply, request_body("chat") | {"stream": stream}
    direct, through = (httpx2.post(f"{url}/chat/completions", json=body) for url in (server.url, proxy.url))
    assert through.content == direct.content
    assert (through.headers["x-workbench-outcome"], "x-set" in through.headers) == (outcome, False)
    assert reason in through.headers["x-workbench-reason"]


def test_only_the_answer_changes_in_a_repaired_response(server, proxy):
    server.default = Say(BROKEN, reasoning="Thinking.")
    direct, through = (
        httpx2.post(f"{url}/chat/completions", json=request_body("chat")).json()
        for url in (server.url, proxy.url)
    )
    direct["choices"][0]["message"]["content"] = GOOD
    assert through == direct


def test_nothing_is_repaired_if_one_of_several_answers_is_rejected(server, proxy):
    server.say(Say(lookups=[("grade", "{score: 1, note: ''}"), ("grade", TOO_HIGH)]))
    text, headers = ask("chat", proxy.url, form="tool")
    assert (text, headers["x-workbench-outcome"]) == ("{score: 1, note: ''}", "rejected")


@every_api
def test_a_stream_of_ordinary_text_is_not_held_back(server, proxy, api):
    server.say(Say("Once upon a time. " * 30, pause=0.25))
    with endpoint(api, proxy.url).create(**request_body(api, None), stream=True) as events:
        assert next(text for event in events if (text := piece(api, event))).startswith("Once")
        assert (server.in_flight, events.response.headers["x-workbench-outcome"]) == (1, "unchecked")


def test_the_sdks_stream_helpers_assemble_the_repaired_value(server, proxy):
    server.default = BROKEN
    with endpoint("chat", proxy.url).stream(**request_body("chat")) as events:
        assert events.get_final_completion().choices[0].message.content == GOOD
    with endpoint("anthropic", proxy.url).stream(**request_body("anthropic")) as events:
        assert events.get_final_text() == GOOD


def test_every_copy_of_the_answer_in_a_responses_stream_is_repaired(server, proxy):
    place = {"output_index": 0, "content_index": 0, "item_id": "m"}
    part = {"type": "output_text", "text": BROKEN, "annotations": []}
    item = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [part]}
    events = [
        {"type": "response.created", "response": {"id": "r", "status": "in_progress", "output": []}},
        {"type": "response.output_item.added", **place, "item": item | {"content": []}},
        {"type": "response.content_part.added", **place, "part": part | {"text": ""}},
        {"type": "response.output_text.delta", **place, "delta": BROKEN[:9], "logprobs": []},
        {"type": "response.output_text.delta", **place, "delta": BROKEN[9:], "logprobs": []},
        {"type": "response.output_text.done", **place, "text": BROKEN, "logprobs": []},
        {"type": "response.content_part.done", **place, "part": part},
        {"type": "response.output_item.done", **place, "item": item},
        {"type": "response.completed", "response": {"id": "r", "status": "completed", "output": [item]}},
    ]
    lines = (f"event: {event['type']}\r\ndata: {json.dumps(event)}\r\n\r\n" for event in events)
    server.default = Raw(": ping\r\n\r\n" + "".join(lines), "text/event-stream")
    with endpoint("responses", proxy.url).stream(**request_body("responses")) as stream:
        assert not any("Here you" in repr(event) for event in stream)
        assert stream.get_final_response().output_text == GOOD
