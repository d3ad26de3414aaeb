import asyncio
import json

import jsonschema_rs
import pytest

from tests.support import asking
from tests.support.asking import LOOKUP, SCHEMA, request, shown
from tests.support.server import Fail, Say, Stream, chunk
from workbench.core.messages import EndpointError
from workbench.endpoints.connect import connect, preview
from workbench.endpoints.presets import PRESETS
from workbench.schema.strict import unwrap, wrap

STRICT = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": SCHEMA}}
ANY_OBJECT = {
    "type": "json_schema",
    "json_schema": {"name": "answer", "strict": False, "schema": {"type": "object"}},
}
JSON = {"type": "json_object"}
NAMED = {"type": "function", "function": {"name": "submit_answer"}}
WIDE = {"type": "object", "properties": {f"field{number}": {} for number in range(101)}}
ABSENT = object()


def row(name, case, fields, expected, note=None):
    return pytest.param(name, fields, expected, note, id=f"{name}-{case}")


@pytest.mark.parametrize(
    ("name", "fields", "expected", "note"),
    [
        row("openai", "unset", {}, dict.fromkeys(("temperature", "max_completion_tokens", "tools"), ABSENT)),
        row("openai", "zero", {"temperature": 0}, {"temperature": 0}),
        row("openai", "limit", {"max_tokens": 9}, {"max_completion_tokens": 9, "max_tokens": ABSENT}),
        row("openai", "json", {"mode": "json"}, {"response_format": JSON}),
        row("openai", "strict", {"mode": "strict"}, {"response_format": STRICT}),
        row("openai", "tool", {"mode": "tool"}, {"tool_choice": NAMED, "response_format": ABSENT}),
        row("openai", "lookups", {"mode": "tool", "tools": (LOOKUP,)}, {"tool_choice": "required"}),
        row(
            "openai",
            "list",
            {"mode": "json", "allows_object": False},
            {"response_format": ABSENT},
            "left off",
        ),
        row(
            "openai",
            "word-json",
            {"mode": "json", "text": "Hi"},
            {
                "messages": [
                    {"role": "system", "content": "Reply in JSON."},
                    {"role": "user", "content": "Hi"},
                ]
            },
            "was added",
        ),
        row(
            "openai",
            "surrogate",
            {"text": "a\ud83d"},
            {"messages": [{"role": "user", "content": "a\\ud83d"}]},
        ),
        row(
            "openai-responses",
            "strict",
            {"mode": "strict", "max_tokens": 99},
            {
                "store": False,
                "max_output_tokens": 99,
                "text": {
                    "format": {"type": "json_schema", "name": "answer", "strict": True, "schema": SCHEMA}
                },
                "stream_options": ABSENT,
            },
        ),
        row(
            "openai-responses",
            "tool",
            {"mode": "tool"},
            {"tool_choice": {"type": "function", "name": "submit_answer"}},
        ),
        row("ollama", "limit", {"max_tokens": 9}, {"max_tokens": 9}),
        row("ollama", "tool", {"mode": "tool"}, {"tool_choice": ABSENT}, "cannot force"),
        row("vllm", "strict", {"mode": "strict"}, {"response_format": STRICT}),
        row("llamacpp", "strict", {"mode": "strict"}, {"response_format": STRICT}, "never shows the model"),
        row("llamacpp", "tool", {"mode": "tool"}, {"tool_choice": "required"}),
        row("lmstudio", "json", {"mode": "json"}, {"response_format": ANY_OBJECT}, "no JSON mode"),
        row(
            "lmstudio",
            "tool",
            {"mode": "tool", "max_tokens": 9},
            {"tool_choice": "required", "max_tokens": 9},
        ),
        row("openrouter", "routing", {"mode": "json"}, {"provider": {"require_parameters": True}}),
        row("gemini", "strict", {"mode": "strict"}, {"response_format": STRICT}),
        row("anthropic", "json", {"mode": "json"}, {"response_format": ABSENT}, "no JSON mode"),
        row("anthropic", "strict", {"mode": "strict"}, {"response_format": STRICT}),
        row("azure", "small", {"mode": "strict"}, {"response_format": STRICT}),
        row("azure", "wide", {"mode": "strict", "schema": WIDE}, {}, "100 properties"),
        row("groq", "strict", {"mode": "strict"}, {"response_format": STRICT, "stream": ABSENT}),
        row(
            "groq", "tools", {"mode": "strict", "tools": (LOOKUP,)}, {"response_format": ABSENT}, "with tools"
        ),
        row(
            "deepseek",
            "strict",
            {"mode": "strict"},
            {"response_format": JSON, "thinking": ABSENT},
            "not enforced",
        ),
        row("deepseek", "tool", {"mode": "tool"}, {"thinking": {"type": "disabled"}}, "Thinking"),
        row("deepseek", "temperature", {"temperature": 0.3}, {"thinking": {"type": "disabled"}}, "Thinking"),
    ],
)
def test_what_each_provider_is_sent(server, point, name, fields, expected, note):
    reply = asking.ask(point(name, prices=None), **fields)
    assert {key: server.requests[0].get(key, ABSENT) for key in expected} == expected
    assert [note in said for said in reply.notes] == ([True] if note else [])


@pytest.mark.parametrize("name", PRESETS)
def test_the_preview_is_what_is_sent(server, point, name):
    model, fields = (
        point(name, prices=None),
        {"mode": "json", "tools": (LOOKUP,), "temperature": 1, "max_tokens": 9},
    )
    wire = preview(model, request(**fields))
    assert server.requests == []
    reply = asking.ask(model, **fields)
    assert (f"/v1{wire.path}", wire.body, wire.notes) == (
        server.requests[0].path,
        server.requests[0],
        reply.notes,
    )


def test_ollamas_cloud_is_known_not_to_enforce_a_schema():
    assert "do not enforce" in preview("ollama/gpt-oss:120b-cloud", request(mode="strict")).notes[0]


def test_strict_mode_needs_a_schema(ask):
    with pytest.raises(EndpointError, match="needs a schema"):
        ask(mode="strict", schema=None)


def after_lookup(call_id):
    call = {"id": call_id, "type": "function", "function": {"name": "atlas", "arguments": "{}"}}
    return (
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": "Lima"},
    )


def test_lookups_in_the_form_of_the_responses_api():
    body = preview("openai-responses/m", request(messages=after_lookup("a"), tools=(LOOKUP,))).body
    assert body["input"][1:] == [
        {"type": "function_call", "call_id": "a", "name": "atlas", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": "Lima"},
    ]
    assert (body["tools"][0]["name"], body["tools"][0]["strict"]) == ("atlas", False)


def test_gemini_gets_its_signature_back_and_its_thinking_is_counted(server, point):
    signature = {"google": {"thought_signature": "abc"}}
    piece = {"id": "a", "function": {"name": "atlas", "arguments": "{}"}, "extra_content": signature}
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 112}
    server.say(Stream([{**chunk(tool_calls=[piece]), "usage": usage}, {**chunk("stop"), "usage": usage}]))

    async def scenario():
        async with connect(point("gemini", prices=None)) as model:
            first = await model.complete(request("Hi", tools=(LOOKUP,)))
            await model.complete(request(messages=after_lookup(first.lookups[0].id)))
            return first

    first = asyncio.run(scenario())
    assert (first.prompt_tokens, first.completion_tokens) == (10, 102)
    assert server.requests[1]["messages"][1]["tool_calls"][0]["extra_content"] == signature


@pytest.mark.parametrize(
    ("code", "generation", "expected"),
    [
        pytest.param("json_validate_failed", "{'city': 'Lima',}", ("{'city': 'Lima',}", None), id="bad-json"),
        pytest.param(
            "json_validate_failed", "max completion tokens reached before…", ("", "length"), id="cut-off"
        ),
        pytest.param("tool_use_failed", '<function=atlas>{"key": "Peru"}', ("", None), id="bad-lookup"),
    ],
)
def test_groqs_failed_generation_is_a_reply(server, point, code, generation, expected):
    server.say(Fail(400, error={"code": code, "failed_generation": generation}))
    reply = asking.ask(point("groq"), tools=(LOOKUP,))
    assert (reply.text, reply.finish_reason) == expected
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("mode", "refusal", "expected", "note"),
    [
        pytest.param(
            "text",
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            {"max_tokens": ABSENT, "max_completion_tokens": 9},
            "refused max_tokens",
            id="max-tokens",
        ),
        pytest.param(
            "text",
            "'temperature' does not support 0.3",
            {"temperature": ABSENT},
            "left out",
            id="temperature",
        ),
        pytest.param(
            "text", "Unknown field stream_options", {"stream_options": ABSENT}, "no usage", id="usage"
        ),
        pytest.param("text", "Unsupported value: 'stream'", {"stream": ABSENT}, "one piece", id="stream"),
        pytest.param(
            "strict", "json_schema is not supported", {"response_format": JSON}, "not enforced", id="strict"
        ),
        pytest.param(
            "json", "Unrecognized: response_format", {"response_format": ABSENT}, "no JSON mode", id="json"
        ),
        pytest.param(
            "json",
            "'response_format.type' must be 'json_schema' or 'text'",
            {"response_format": ANY_OBJECT},
            "allows any object",
            id="json-as-schema",
        ),
        pytest.param("tool", "Invalid tool_choice type", {"tool_choice": "required"}, None, id="named-tool"),
        pytest.param(
            "tool",
            "Function tools with reasoning_effort are not supported. Please use /v1/responses instead.",
            {"store": False, "messages": ABSENT},
            "Responses API",
            id="tools-need-responses",
        ),
    ],
)
def test_a_refused_parameter_gives_way_and_is_remembered(server, waits, mode, refusal, expected, note):
    server.say(Fail(400, refusal))

    async def twice():
        async with connect("m", base_url=server.url) as model:
            return [await model.complete(request(mode=mode, temperature=0.3, max_tokens=9)) for _ in range(2)]

    replies = asyncio.run(twice())
    assert [{key: sent.get(key, ABSENT) for key in expected} for sent in server.requests[1:]] == [
        expected
    ] * 2
    assert [[note in said for said in reply.notes] for reply in replies] == [[True] if note else []] * 2
    assert waits == []


def test_concurrent_requests_all_get_past_two_refusals(server):
    def reasoning_model(body):
        refused = [name for name in ("max_tokens", "temperature") if name in body]
        return Fail(400, "Unsupported parameter.", {"param": refused[0]}) if refused else "[1]"

    server.default = reasoning_model

    async def together():
        async with connect("m", base_url=server.url) as model:
            return await asyncio.gather(
                *(model.complete(request(temperature=0, max_tokens=9)) for _ in range(12))
            )

    assert [reply.text for reply in asyncio.run(together())] == ["[1]"] * 12


@pytest.mark.parametrize(
    ("refusal", "sends"),
    [
        pytest.param("Invalid 'temperature': above the maximum of 2", 1, id="wrong-value"),
        pytest.param("max_tokens is too large: this model supports at most 4", 1, id="limit-too-large"),
        pytest.param("Invalid schema for response_format: 'oneOf' is not supported", 1, id="wrong-schema"),
        pytest.param("Unsupported: max_tokens and max_completion_tokens", 2, id="neither-name"),
    ],
)
def test_what_only_the_user_can_mend_is_quoted(server, ask, refusal, sends):
    server.default = Fail(400, refusal)
    with pytest.raises(EndpointError, match=refusal):
        ask(mode="strict", temperature=3, max_tokens=9)
    assert len(server.requests) == sends


@pytest.mark.parametrize("mode", ["strict", "tool"])
def test_a_list_travels_inside_an_object(server, ask_each_way, mode):
    server.say(Say('{"value": [1.10, 20000000000000000001]}'))
    events = []
    reply = ask_each_way(mode=mode, schema={"type": "array"}, events=events)
    assert reply.text == shown(events) == "[1.10, 20000000000000000001]"
    assert '"properties": {"value": {"type": "array"}}' in json.dumps(server.requests[0])


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        pytest.param({"type": "array", "items": {"$ref": "#"}}, [[], [[]]], [{"value": []}], id="itself"),
        pytest.param(
            {"type": "array", "items": {"$ref": "#/$defs/answer"}, "$defs": {"answer": {"type": "integer"}}},
            [1],
            ["1"],
            id="definitions",
        ),
        pytest.param(
            {"prefixItems": [{"const": 1}, {"$ref": "#/prefixItems/0"}]}, [1, 1], [1, 2], id="pointer"
        ),
    ],
)
def test_references_survive_wrapping(schema, good, bad):
    validator = jsonschema_rs.validator_for(wrap(schema))
    assert (validator.is_valid({"value": good}), validator.is_valid({"value": bad})) == (True, False)


@pytest.mark.parametrize(
    "text", ['{"value": [1, 2', '{"value": [1], "more": 2}', '{"value": 1, "value": 2}', "[1]"]
)
def test_an_unsound_wrapper_is_left_as_it_came(text):
    assert unwrap(text) == text
