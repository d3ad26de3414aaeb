"""Answers that providers are documented or reported to give, played by the scripted server."""

import asyncio

import pytest

from tests.support import asking
from tests.support.asking import LOOKUP, request, shown
from tests.support.server import Fail, Raw, Say, Stream, chunk
from workbench import Recipe, run
from workbench.core.messages import EndpointError
from workbench.endpoints.connect import connect, list_models, preview

USAGE = {"prompt_tokens": 10, "completion_tokens": 5}
NO_HOST = Fail(404, "No endpoints found that can handle the requested parameters. To learn more, visit…")
RATES = [{"name": "atlas", "description": "Facts.", "table": {"Peru": "Lima"}}]


def said(text, phase):
    return {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]}


def response(*output, **more):
    return {"status": "completed", "output": output, **more}


def streamed(*items):
    events = []
    for index, item in enumerate(items):
        text = item["content"][0]["text"]
        events.append({"type": "response.output_item.added", "output_index": index, "item": item})
        events.append({"type": "response.output_text.delta", "output_index": index, "delta": text})
    return Stream([*events, {"type": "response.completed", "response": response(*items)}])


@pytest.mark.parametrize("send", [streamed, lambda *items: Raw(response(*items))], ids=["stream", "whole"])
@pytest.mark.parametrize(
    ("answer", "text"),
    [([said("[2]", "final_answer")], "[2]"), ([said("[2]", None)], "[2]"), ([], "")],
    ids=["final", "no-phase", "commentary-alone"],
)
def test_commentary_is_not_part_of_the_answer(server, point, send, answer, text):
    server.say(send(said("Perhaps [1]?", "commentary"), *answer))
    events = []
    reply = asking.ask(point("openai-responses", prices=None), events=events)
    assert (reply.text, shown(events), reply.reasoning) == (text, text, "Perhaps [1]?")


@pytest.mark.parametrize(
    "error",
    [
        Fail(
            400,
            "Invalid JSON schema: regex lookaround is not supported.",
            {"code": "invalid_json_schema", "param": "response_format"},
        ),
        Fail(400, "Unsupported.", {"code": "invalid_json_schema", "param": "text.format.schema"}),
        Fail(400, "response_format.json_schema.schema: For 'integer' type, 'maximum' is not supported"),
    ],
)
def test_an_error_in_one_schema_does_not_switch_strict_mode_off(server, error):
    server.say(error)

    async def scenario():
        async with connect("m", base_url=server.url) as model:
            with pytest.raises(EndpointError, match="rejected the request"):
                await model.complete(request(mode="strict"))
            return await model.complete(request(mode="strict"))

    assert asyncio.run(scenario()).notes == ()
    assert [sent["response_format"]["json_schema"]["strict"] for sent in server.requests] == [True, True]


@pytest.mark.parametrize(
    ("model", "kept"),
    [
        ("openai/m", {"minimum", "maxLength"}),
        ("openai/ft:m", {"minimum"}),
        ("vllm/m", {"minimum"}),
        ("anthropic/m", set()),
        ("openrouter/anthropic/claude-x", set()),
    ],
)
def test_each_endpoint_gets_the_schema_in_its_own_dialect(model, kept):
    fields = {"n": {"type": "integer", "minimum": 1}, "s": {"type": "string", "maxLength": 3}}
    schema = {"type": "object", "properties": fields, "required": ["n", "s"]}
    body = preview(model, request(mode="strict", schema=schema)).body
    sent = body["response_format"]["json_schema"]["schema"]["properties"]
    assert {*sent["n"], *sent["s"]} - {"type", "description"} == kept


def test_a_limit_that_anthropic_is_not_sent_is_still_checked(server, point):
    schema = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 5}}, "required": ["n"]}
    recipe = Recipe.from_dict({"model": {"name": point("anthropic"), "mode": "strict"}, "schema": schema})
    server.say('{"n": 9}', '{"n": 5}')
    assert run(recipe, "Pick.").outcome == "retried"
    for sent in server.requests:
        assert "maximum" not in sent["response_format"]["json_schema"]["schema"]["properties"]["n"]


def finished(reason, **more):
    return Raw({"choices": [{"message": {"content": None}, "finish_reason": reason, **more}], "usage": USAGE})


@pytest.mark.parametrize(
    ("answer", "text", "note"),
    [
        pytest.param(
            Fail(500, """error parsing tool call: raw='{'city': 'Lima',}', err=invalid character '\\''"""),
            "{'city': 'Lima',}",
            "quoted it in the error",
            id="ollama",
        ),
        pytest.param(
            finished("error", native_finish_reason="MALFORMED_FUNCTION_CALL", error={"code": 502}),
            "",
            "malformed tool call",
            id="openrouter",
        ),
        pytest.param(
            finished("function_call_filter: MALFORMED_FUNCTION_CALL"), "", "malformed tool call", id="gemini"
        ),
        pytest.param(finished("schema_enforcement_failed"), "", "does not match the schema", id="anthropic"),
    ],
)
def test_a_models_own_mistake_is_a_reply_and_not_an_outage(server, ask, answer, text, note):
    server.say(answer)
    reply = ask(mode="tool")
    assert (reply.text, len(server.requests)) == (text, 1)
    assert reply.finish_reason in ([None] if text else ["incomplete", "discarded"])
    assert note in reply.notes[0]


def test_a_full_context_window_is_a_cut_off(server, ask):
    server.say(Say('{"tags": ["a"]', finish_reason="model_context_window_exceeded"))
    assert ask().finish_reason == "length"


def test_openrouters_404_is_tried_again_without_temperature(server, point):
    server.default = lambda body: NO_HOST if "temperature" in body else "[1]"
    reply = asking.ask(point("openrouter"), temperature=0)
    assert (reply.text, len(server.requests)) == ("[1]", 2)
    assert "temperature was left out" in reply.notes[0]


def test_a_downgrade_that_did_not_help_is_not_kept(server, point):
    server.say(NO_HOST, NO_HOST)

    async def scenario():
        async with connect(point("openrouter")) as model:
            with pytest.raises(EndpointError, match=r"requested parameters.*try another mode"):
                await model.complete(request(mode="strict", temperature=0))
            await model.complete(request(temperature=0))

    asyncio.run(scenario())
    assert ["temperature" in sent for sent in server.requests] == [True, False, True]


def test_reasoning_details_go_back_with_the_tool_calls(server, point):
    text = {"type": "reasoning.text", "index": 0}
    encrypted = {"type": "reasoning.encrypted", "data": "abc", "index": 1}
    call = {"index": 0, "id": "a", "function": {"name": "atlas", "arguments": '{"key": "Peru"}'}}
    pieces = [{**text, "text": "Look "}, {**text, "text": "it up.", "signature": "s"}, encrypted]
    server.say(
        Stream([*(chunk(reasoning_details=[each]) for each in pieces), chunk("stop", tool_calls=[call])])
    )
    run(Recipe.from_dict({"model": {"name": point("openrouter")}, "tools": RATES}), "Capital?")
    whole = {**text, "text": "Look it up.", "signature": "s"}
    assert server.requests[1]["messages"][1]["reasoning_details"] == [whole, encrypted]


@pytest.mark.parametrize(
    "events",
    [[chunk(content="[1]")], [chunk(content="[1]"), {"choices": [], "usage": USAGE}]],
    ids=["done", "usage-and-done"],
)
def test_a_whole_stream_without_a_finish_reason_is_paid_for_once(server, ask, events):
    server.say(Stream([*events, "[DONE]"]))
    reply = ask()
    assert (reply.text, reply.finish_reason, len(server.requests)) == ("[1]", None, 1)
    assert "no finish reason" in reply.notes[0]


def test_a_stream_that_never_finishes_names_the_setting_that_avoids_it(server, ask):
    server.default = Say("[1]", drop=True)
    with pytest.raises(EndpointError, match="stream: false"):
        ask()


@pytest.mark.parametrize(
    ("model", "usage", "cost"),
    [
        pytest.param("openrouter/new/model", {**USAGE, "cost": 0.25}, 0.25, id="stated"),
        pytest.param("openrouter/new/model", {**USAGE, "cost": 0}, 0, id="stated-as-free"),
        pytest.param("openrouter/new/model", {**USAGE, "cost": "a lot"}, None, id="not-a-number"),
        pytest.param(
            "openrouter/new/model",
            {**USAGE, "cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}},
            0.21,
            id="own-provider-key",
        ),
        pytest.param(
            "openai/gpt-6-luna",
            {
                "prompt_tokens": 100_000,
                "completion_tokens": 0,
                "prompt_tokens_details": {"cache_write_tokens": 100_000},
            },
            0.0125,
            id="cache-writes",
        ),
    ],
)
def test_cost_follows_what_the_endpoint_reports(server, point, model, usage, cost):
    point(model.partition("/")[0])
    server.say(Raw({"choices": [{"message": {"content": "1"}, "finish_reason": "stop"}], "usage": usage}))
    assert asking.ask(model).cost == (cost and pytest.approx(cost))


def test_a_model_list_is_read_to_its_last_page(server, point):
    point("anthropic")
    server.say(
        Raw({"data": [{"id": "a"}, {"id": "b"}], "has_more": True, "last_id": "b"}),
        Raw({"data": [{"id": "c"}], "has_more": False}),
    )
    assert asyncio.run(list_models("anthropic")) == ("a", "b", "c")
    assert server.requests[1].path == "/v1/models?limit=1000&after_id=b"


@pytest.mark.parametrize(
    "schema",
    [{"type": "array"}, {"$ref": "#/$defs/all", "$defs": {"all": {"type": "array"}}}, {"enum": ["a", "b"]}],
)
def test_json_mode_is_left_off_when_a_recipe_wants_no_object(server, schema):
    recipe = Recipe.from_dict({"model": {"name": "m", "mode": "json"}, "schema": schema})
    result = run(recipe, "List them.", base_url=server.url)
    assert not any("response_format" in sent for sent in server.requests)
    assert "left off" in result.attempts[0].reply.notes[0]


def test_only_the_first_choice_of_a_stream_is_the_answer(server, ask):
    other = {"choices": [{"index": 1, "delta": {"content": "[2]"}, "finish_reason": "length"}]}
    server.say(Stream([chunk(content="[1"), other, chunk("stop", content="]")]))
    reply = ask(tools=(LOOKUP,))
    assert (reply.text, reply.finish_reason) == ("[1]", "stop")


@pytest.mark.parametrize(
    ("script", "max_requests", "received"),
    [
        pytest.param([Fail(503), Say("[", drop=True), "[1]"], None, 3, id="resends"),
        pytest.param([Fail(400, "Unsupported value: 'stream'"), "[1]"], 2, 2, id="downgrade"),
        pytest.param([Fail(400, "Unsupported value: 'stream'"), "[1]"], 1, 1, id="downgrade-over-budget"),
        pytest.param([Fail(503)] * 4, None, 4, id="error"),
        pytest.param([Say("[", drop=True)] * 4, 2, 2, id="budget"),
    ],
)
def test_every_request_that_the_server_received_is_reported(server, script, max_requests, received):
    server.say(*script)
    events = []

    async def scenario():
        async with connect("m", base_url=server.url) as model:
            reply = model.complete(request(), events.append, max_requests=max_requests)
            await asyncio.gather(reply, return_exceptions=True)

    asyncio.run(scenario())
    assert [event.kind for event in events].count("sent") == len(server.requests) == received
