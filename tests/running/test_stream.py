import asyncio
import json
import random
import time
from pathlib import Path

import pytest

from tests.support.server import Say, Stream, chunk
from workbench import History, Recipe, WorkbenchError, astream, run, stream
from workbench.core.values import dump
from workbench.pipeline.partial import PartialReader, grows_into

LINE = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "price": {"type": "number"},
        "unit": {"enum": ["kilogram", "kilometre"]},
        "day": {"type": "string", "format": "date"},
    },
    "required": ["text", "price"],
}
SCHEMA = {"type": "object", "properties": {"lines": {"type": "array", "items": LINE}}, "required": ["lines"]}
TEXT = 'Crème "brûlée" 😀\\\n{[x]} <think>'
VALUE = {"lines": [{"text": TEXT, "price": -1250.75, "unit": "kilometre", "day": "2026-03-04"}] * 2}
REPLY = json.dumps(VALUE)
DRAFT = '{"lines": [{"text": "SECRET", "price": 1}]}'


def recipe(**edits):
    return Recipe.from_dict(
        {"name": "lines", "prompt": {"instructions": "List them."}, "schema": SCHEMA}
    ).edit(edits)


def at(server):
    return {"model": "scripted", "base_url": server.url}


def cut(text, rng):
    pieces, longest = [], rng.choice([1, 4, 40])
    while text:
        size = rng.randint(1, longest)
        pieces.append(text[:size])
        text = text[size:]
    return pieces


def streamed(pieces, pause=0):
    return Stream([*(chunk(content=piece) for piece in pieces), chunk("stop"), "[DONE]"], pause)


def values_so_far(pieces, schema=SCHEMA):
    reader = PartialReader(schema)
    return [reader.value for piece in pieces if reader.feed(piece)]


def steps(events):
    """Each kind and attempt, without repeats."""
    return list(dict.fromkeys((event.kind, event.attempt) for event in events))


READABLE = {
    "plain": REPLY,
    "indented": json.dumps(VALUE, indent=2, ensure_ascii=False),
    "python": repr(VALUE),
    "fence": f"Here are [2] lines, as {{asked}}:\n```json\n{REPLY}\n```\nAnything else?",
    "another-object-first": f'Given {{"currency": "EUR"}}: {REPLY}',
    "bare-keys-and-comment": REPLY.replace('"price"', " // in euros\n price"),
    "think": f"<think>Perhaps {DRAFT}?</think>\n{REPLY}",
    "analysis": f"<analysis>{DRAFT} is wrong.</analysis>{REPLY}",
    "mistral": f"[THINK]{DRAFT}[/THINK]{REPLY}",
    "thinking-fence": f"```thinking\n{DRAFT}\n```\n```json\n{REPLY}\n```",
    "ollama": f"Thinking...\n{DRAFT}\n...done thinking.\n{REPLY}",
    "harmony": f"<|channel|>analysis<|message|>{DRAFT}<|end|><|start|>assistant<|channel|>final<|message|>{REPLY}",  # noqa: E501
}


@pytest.mark.parametrize("reply", READABLE.values(), ids=READABLE)
def test_only_text_is_shown_unfinished_and_reasoning_is_never_shown(reply):
    for pieces in [list(reply), *(cut(reply, random.Random(seed)) for seed in range(20))]:
        values = values_so_far(pieces)
        assert values[-1] == VALUE
        assert all(map(grows_into, values, values[1:]))
        for line in (line for value in values for line in value.get("lines", ())):
            assert TEXT.startswith(line.get("text", ""))
            assert all(line[key] == VALUE["lines"][0][key] for key in line if key != "text")
    assert {"lines": [{"text": "Crè"}]} in values_so_far(reply)


@pytest.mark.parametrize("rest", ["1,250}]}", "12 500}]}", '"1250"}]}', "1/2}]}", "1e999}]}"])
def test_the_start_of_an_oddly_written_number_is_not_shown(rest):
    values = values_so_far('{"lines": [{"price": ' + rest)
    assert {line.get("price") for value in values for line in value["lines"]} <= {None, "1250"}


def test_without_a_schema_a_footnote_is_not_the_answer():
    assert values_so_far('As [1] says:\n[10, "ab"]', None) == [[10], [10, "a"], [10, "ab"]]


@pytest.mark.parametrize("item", ["1, ", "[", '"word', '{"a": "b"}, '])
def test_what_is_copied_grows_no_faster_than_the_reply(item):
    reply = "[" + item * 20_000
    values = values_so_far([reply[start : start + 4] for start in range(0, len(reply), 4)], None)
    assert 0 < sum(map(len, values)) < 40 * len(reply)


def test_however_a_reply_is_cut_the_run_is_the_same_and_partial_values_come_true_or_are_withdrawn(server):
    rng, once, withdrawn = random.Random(0), recipe(**{"retry.attempts": 1}), 0
    slips = [('"kilometre"', '"Kilometre"'), ("-1250.75", '"5"'), ('"text"', '"Text"'), ("}]", ""), (",", "")]
    replies = [*READABLE.values(), f"{DRAFT}</think>{REPLY}", f"{DRAFT} or {REPLY}"]
    for _ in range(100):
        reply = rng.choice(replies)
        if rng.random() < 0.5:
            reply = reply.replace(*rng.choice(slips))
        if rng.random() < 0.3:
            place = rng.randrange(len(reply))
            reply = reply[:place] + rng.choice(["", *'{}[]",\\']) + reply[place + 1 :]
        server.say(reply, streamed(cut(reply, rng)))
        whole, standing = run(once, "x", **at(server)), []
        *events, done = stream(once, "x", **at(server))
        for event in events:
            standing = [*standing, event.value] if event.kind == "partial" else []
            withdrawn += event.kind == "withdrawn"
        assert (done.run.outcome, done.run.value) == (whole.outcome, whole.value), reply
        assert all(grows_into(value, whole.value) for value in standing), reply
    assert withdrawn > 5


def test_a_rejection_and_its_retry_are_reported_in_order(server):
    server.say('{"lines": [{"text": "tea"}]}', REPLY)
    events = list(stream(recipe(**{"retry.mode": "full"}), "x", **at(server)))
    assert steps(events) == [("partial", 1), ("rejected", 1), ("retry", 2), ("partial", 2), ("done", 2)]
    last = {event.kind: event for event in events}
    assert last["rejected"].trace.problems[0].cause == "missing"
    assert last["retry"].feedback == server.requests[1]["messages"][-1]["content"]
    as_json = {kind: json.loads(dump(event.to_dict())) for kind, event in last.items()}
    assert as_json["partial"] == {"kind": "partial", "attempt": 2, "value": VALUE}
    assert (as_json["done"]["outcome"], as_json["done"]["value"]) == ("retried", VALUE)


def test_a_reply_with_only_the_corrected_fields_gives_no_partial_value(server):
    server.say('{"lines": [{"text": "tea", "price": "free"}]}', '{"lines[0].price": 0}')
    events = list(stream(recipe(**{"retry.mode": "fields"}), "x", **at(server)))
    assert events[-1].run.attempts[1].kind == "fields"
    assert ("partial", 2) not in steps(events)


def test_a_resend_withdraws_what_the_broken_stream_showed(server, waits):
    server.say(Say(DRAFT, drop=True), REPLY)
    events = list(stream(recipe(), "x", **at(server)))
    assert steps(events) == [("partial", 1), ("withdrawn", 1), ("done", 1)]
    assert events[-2].value == VALUE


@pytest.mark.parametrize("mode", ["tool", "strict"])
def test_a_list_is_shown_without_the_wrapper_that_the_mode_needs(server, mode):
    server.say(json.dumps({"value": VALUE["lines"]}))
    lines = recipe(**{"schema": SCHEMA["properties"]["lines"], "model.mode": mode})
    *partials, done = stream(lines, "x", **at(server))
    assert len(partials) > 3
    assert all(grows_into(event.value, done.run.value) for event in partials)


@pytest.mark.parametrize("is_async", [False, True])
def test_leaving_the_loop_cancels_the_request_and_stores_the_run(server, tmp_path, is_async):
    server.say(streamed(['{"lines": [{"text": "', *"a" * 3000], pause=0.01))
    history = History(tmp_path / "runs.db")

    def wait_until_closed():
        deadline = time.monotonic() + 10
        while (server.in_flight or not history.search()) and time.monotonic() < deadline:
            time.sleep(0.01)

    async def leave():
        async for _ in astream(recipe(), "x", history=history, **at(server)):
            break
        await asyncio.to_thread(wait_until_closed)
        assert server.in_flight == 0

    if is_async:
        asyncio.run(leave())
    else:
        for _ in stream(recipe(), "x", history=history, **at(server)):
            break
        wait_until_closed()
    assert server.in_flight == 0
    assert [found.outcome for found in history.search()] == ["cancelled"]


@pytest.mark.parametrize("function", [stream, astream])
def test_a_wrong_argument_raises_before_the_loop(function):
    with pytest.raises(WorkbenchError, match="missing"):
        function(Path("missing.yaml"), "x")


def test_an_error_in_the_callers_check_reaches_the_loop(server):
    server.say(REPLY)
    with pytest.raises(ZeroDivisionError):
        list(stream(recipe(), "x", checks=[lambda value: 1 / 0], **at(server)))
