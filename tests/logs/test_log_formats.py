"""Each logging tool's records, in the shapes that its documentation and SDK give them."""

import io
import json
import random
from datetime import UTC, datetime

import pandas as pd
import pytest

from tests.support.rounds import rounds
from workbench.core.messages import SavedReply
from workbench.files.records import RawRow
from workbench.files.rows import zipfile
from workbench.logs import UnclearColumn, read_log, replies_in
from workbench.logs.requests import system_text

TEXT, VALUE, DRAFT = '{"n": 1}', {"n": 1}, 'Perhaps {"n": 9}.'
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
FORMAT = {"type": "json_schema", "json_schema": {"name": "count", "schema": SCHEMA}}
TOOLS = [{"type": "function", "function": {"name": "save", "parameters": SCHEMA}}]
ASKED = [{"role": "system", "content": "Count."}, {"role": "user", "content": "One."}]
SAID = {"role": "assistant", "content": TEXT}
CALL = {"id": "c", "type": "function", "function": {"name": "save", "arguments": TEXT}}
CALLED = {"role": "assistant", "content": "Saving.", "tool_calls": [CALL]}
WHEN, ISO = datetime(2026, 3, 1, 12, tzinfo=UTC), "2026-03-01T12:00:00Z"
EPOCH = int(WHEN.timestamp())

CHAT = {
    "object": "chat.completion",
    "model": "m",
    "choices": [{"message": SAID, "finish_reason": "length"}],
    "usage": {"prompt_tokens": 7, "completion_tokens": 3},
}
CLAUDE = {
    "role": "assistant",
    "model": "m",
    "content": [{"type": "thinking", "thinking": DRAFT}, {"type": "text", "text": TEXT}],
    "stop_reason": "max_tokens",
    "usage": {"input_tokens": 2, "cache_read_input_tokens": 5, "output_tokens": 3},
}
CLAUDE_REQUEST = {
    "anthropic_version": "bedrock-2023-05-31",
    "system": "Count.",
    "messages": [{"role": "user", "content": [{"type": "text", "text": "One."}]}],
    "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
}
GEMINI = {
    "candidates": [
        {
            "content": {"parts": [{"text": DRAFT, "thought": True}, {"text": '{"n": '}, {"text": "1}"}]},
            "finishReason": "MAX_TOKENS",
        }
    ],
    "usageMetadata": {"promptTokenCount": 7, "candidatesTokenCount": 1, "thoughtsTokenCount": 2},
    "modelVersion": "m",
}
GEMINI_REQUEST = {
    "contents": [{"parts": [{"text": "One."}]}],
    "system_instruction": {"parts": [{"text": "Count."}]},
    "generationConfig": {"responseJsonSchema": SCHEMA},
}
CONVERSE_REQUEST = {
    "system": [{"text": "Count."}],
    "messages": [{"role": "user", "content": [{"text": "One."}]}],
    "outputConfig": {"textFormat": {"structure": {"jsonSchema": {"schema": json.dumps(SCHEMA)}}}},
}
ITEM = {"type": "message", "id": "i", "role": "assistant", "content": [{"type": "output_text", "text": TEXT}]}
COMMENTARY = ITEM | {"phase": "commentary", "content": [{"type": "output_text", "text": DRAFT}]}
FUNCTION_ITEM = {"type": "function_call", "call_id": "c", "name": "save", "arguments": TEXT}
TOOL_USE = {"type": "tool_use", "id": "c", "name": "save", "input": VALUE}


def converse(*content, reason="max_tokens"):
    message = {"role": "assistant", "content": content}
    return {
        "output": {"message": message},
        "stopReason": reason,
        "usage": {"inputTokens": 7, "outputTokens": 3},
    }


def invocation(body, request=CONVERSE_REQUEST, **more):
    return {
        "schemaType": "ModelInvocationLog",
        "timestamp": ISO,
        "modelId": "m",
        "input": {"inputBodyJson": request, "inputTokenCount": 7},
        "output": {"outputBodyJson": body, "outputTokenCount": 3},
    } | more


def langfuse(output, **more):
    return {
        "type": "GENERATION",
        "traceId": "t",
        "level": "DEFAULT",
        "startTime": ISO,
        "model": "m",
        "input": ASKED,
        "output": output,
        "metadata": {"finish_reason": "length", "response_format": FORMAT},
        "usageDetails": {"input": 2, "input_cached_tokens": 5, "output": 3},
    } | more


def langchain(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", kind], "kwargs": fields}


def generation(**fields):
    return {"generations": [[{"text": "", "message": langchain("AIMessage", **fields)}]]}


def langsmith(outputs, **more):
    asked = [langchain("SystemMessage", content="Count."), langchain("HumanMessage", content="One.")]
    return {
        "run_type": "llm",
        "start_time": ISO.removesuffix("Z"),
        "inputs": {"messages": [asked]},
        "outputs": outputs,
        "extra": {"invocation_params": {"model": "m", "response_format": FORMAT, "api_key": "secret"}},
        "prompt_tokens": 7,
        "completion_tokens": 3,
    } | more


def litellm(response, **more):
    settings = {"response_format": FORMAT, "extra_headers": {"Authorization": "secret"}}
    facts = {"call_type": "acompletion", "status": "success", "startTime": EPOCH + 0.0, "messages": ASKED}
    return facts | {"response": response, "model_parameters": settings} | more


def promptfoo(output):
    return {"promptIdx": 0, "provider": {"id": "m"}, "response": {"output": output}}


def tagged(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [tagged(item) for item in value]}}
    if isinstance(value, dict):
        return {
            "kvlistValue": {"values": [{"key": key, "value": tagged(item)} for key, item in value.items()]}
        }
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def span(attributes, **more):
    pairs = tagged(attributes)["kvlistValue"]["values"]
    fields = {"traceId": "t", "spanId": "s", "startTimeUnixNano": str(EPOCH * 10**9), "attributes": pairs}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [fields | more]}]}]}


def otel(*parts, **more):
    asked = [{"role": "user", "parts": [{"type": "text", "content": "One."}]}]
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Count."}]),
        "gen_ai.input.messages": json.dumps(asked),
        "gen_ai.output.messages": [{"role": "assistant", "parts": list(parts), "finish_reason": "length"}],
        "gen_ai.usage.input_tokens": 7,
        "gen_ai.usage.output_tokens": 3,
    }
    return span(attributes, **more)


def openinference(**message):
    attributes = {
        "openinference.span.kind": "LLM",
        "llm.model_name": "m",
        "llm.invocation_parameters": json.dumps({"response_format": FORMAT}),
        "llm.token_count.prompt": 7,
        "llm.token_count.completion": 3,
        "output.value": json.dumps(CHAT),
    }
    for number, each in enumerate(ASKED):
        attributes |= {f"llm.input_messages.{number}.message.{key}": value for key, value in each.items()}
    return span(
        attributes | {f"llm.output_messages.0.message.{key}": value for key, value in message.items()}
    )


def sample(message, **more):
    usage = {"input_tokens": 7, "output_tokens": 3}
    return {
        "id": 1,
        "epoch": 1,
        "input": "One.",
        "target": TEXT,
        "started_at": ISO,
        "messages": [*ASKED, message],
        "output": {
            "model": "m",
            "choices": [{"message": message, "stop_reason": "max_tokens"}],
            "usage": usage,
        },
        "events": [{"event": "model", "config": {"response_schema": {"json_schema": SCHEMA}}}],
    } | more


def read(*records, **options):
    content = "".join(json.dumps(record) + "\n" for record in records)
    return list(read_log(io.BytesIO(content.encode()), **options))


# These record the whole call: its request, schema, model, time, usage and a reply that was cut off.
WHOLE_CALLS = {
    "Bedrock invocation log": invocation(converse({"reasoningContent": {"text": DRAFT}}, {"text": TEXT})),
    "Bedrock batch output": {
        "recordId": "r",
        "modelInput": CLAUDE_REQUEST,
        "modelOutput": CLAUDE,
        "time": ISO,
    },
    "Vertex AI batch output": {
        "status": "",
        "processed_time": ISO,
        "request": GEMINI_REQUEST,
        "response": GEMINI,
    },
    "Langfuse observations": langfuse(SAID),
    "LangSmith runs": langsmith(generation(content=TEXT, response_metadata={"stop_reason": "max_tokens"})),
    "LiteLLM log": litellm(CHAT),
    "OpenInference spans": openinference(content=TEXT),
    "Inspect AI log": sample(SAID),
    "chat completions in the column 'response'": {
        "timestamp": EPOCH * 1000,
        "request": {"messages": ASKED, "response_format": FORMAT},
        "response": CHAT,
    },
}


def assert_whole_call(reply):
    assert (reply.text, reply.finish_reason, reply.input) == (TEXT, "length", {"input": "One."})
    assert (reply.model, reply.time, reply.prompt_tokens, reply.tokens) == ("m", WHEN, 7, 10)
    assert (reply.request["model"], system_text(reply.request)) == ("m", "Count.")
    assert "secret" not in repr(reply)


@pytest.mark.parametrize("copies", [1, 2], ids=["document", "lines"])
@pytest.mark.parametrize("format", WHOLE_CALLS)
def test_a_reply_keeps_all_that_its_log_records(format, copies):
    replies = read(*[WHOLE_CALLS[format]] * copies)
    assert [(reply.format, reply.schema) for reply in replies] == [(format, SCHEMA)] * copies
    assert_whole_call(replies[0])


def test_a_gen_ai_span_keeps_all_but_a_schema():
    [reply] = read(otel({"type": "reasoning", "content": DRAFT}, {"type": "text", "content": TEXT}))
    assert_whole_call(reply)
    assert (reply.format, reply.schema) == ("OpenTelemetry GenAI spans", None)


@pytest.mark.parametrize("write", [json.dumps, repr], ids=["json", "python"])
@pytest.mark.parametrize(
    "format", ["Langfuse observations", "LangSmith runs", "chat completions in the column 'response'"]
)
def test_a_csv_export_holds_objects_as_text(format, write):
    cells = {
        key: write(cell) if isinstance(cell, dict | list) else cell
        for key, cell in WHOLE_CALLS[format].items()
    }
    [reply] = read_log(io.BytesIO(pd.DataFrame([cells]).to_csv(index=False).encode()), name="a.csv")
    assert_whole_call(reply)


@pytest.mark.parametrize("body", [CHAT, CLAUDE, GEMINI, converse({"text": TEXT})])
def test_responses_may_be_saved_as_a_table(body):
    cells = {key: cell if isinstance(cell, str) else json.dumps(cell) for key, cell in body.items()}
    assert [(reply.text, reply.finish_reason, reply.tokens) for reply in read(cells)] == [
        (TEXT, "length", 10)
    ]


def test_a_reply_s_text_next_to_a_stop_reason_is_not_parsed():
    assert read({"role": "assistant", "content": "{'n': 1}", "stop_reason": "end_turn"})[0].text == "{'n': 1}"


def test_naming_a_trace_s_own_column_changes_nothing():
    records = langfuse(json.dumps(SAID)), langfuse(TEXT, type="SPAN")
    assert read(*records, column="output") == read(*records)


def test_an_export_s_columns_may_be_respelled():
    [reply] = read({key.upper(): cell for key, cell in langfuse(SAID).items()})
    assert_whole_call(reply)


def test_an_older_langfuse_csv_quotes_strings_twice():
    cells = {key: json.dumps(cell) for key, cell in langfuse(json.dumps(SAID)).items()}
    [reply] = read_log(io.BytesIO(pd.DataFrame([cells]).to_csv(index=False).encode()), name="a.csv")
    assert_whole_call(reply)


def test_an_inspect_archive_is_compressed_with_zstd():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("header.json", "{}")
        archive.writestr("summaries.json", json.dumps([sample(SAID)]))
        archive.writestr("samples/1_epoch_1.json", json.dumps(sample(SAID)))
    [reply] = read_log(file, name="a.eval")
    assert_whole_call(reply)
    assert reply.expected == VALUE


def events(block, *deltas):
    return [
        {"type": "message_start", "message": {"content": []}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": DRAFT}},
        {"type": "content_block_start", "index": 1, "content_block": block},
        *({"type": "content_block_delta", "index": 1, "delta": delta} for delta in deltas),
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
    ]


SDK_PART = {"text": TEXT, "thought": None, "function_call": None}
ANSWERS = {
    "responses-commentary": {"object": "response", "status": "completed", "output": [COMMENTARY, ITEM]},
    "stored-page": {"object": "list", "data": [CHAT]},
    "fine-tuning": {
        "messages": [*ASKED, {"role": "assistant", "content": "Eh?", "weight": 0}, ASKED[1], SAID]
    },
    "fine-tuning-tool": {"messages": [*ASKED, CALLED], "tools": TOOLS},
    "converse-tool": converse({"text": "Saving."}, {"toolUse": {"name": "save", "input": VALUE}}),
    "bedrock-stream": invocation(events({"type": "text", "text": ""}, {"text": '{"n"'}, {"text": ": 1}"})),
    "bedrock-stream-tool": invocation(
        events(TOOL_USE | {"input": {}}, {"partial_json": '{"n"'}, {"partial_json": ": 1}"})
    ),
    "bedrock-nova-stream": invocation(
        [{"contentBlockDelta": {"delta": {"text": TEXT}}}, {"messageStop": {"stopReason": "end_turn"}}]
    ),
    "bedrock-chat-stream": invocation([{"choices": [{"delta": {"content": piece}}]} for piece in TEXT]),
    "bedrock-llama-stream": invocation([{"generation": piece} for piece in TEXT]),
    "bedrock-titan": {
        "modelInput": {"inputText": "One."},
        "modelOutput": {"results": [{"outputText": TEXT}]},
    },
    "bedrock-llama": invocation({"generation": TEXT, "stop_reason": "stop"}, {"prompt": "One."}),
    "gemini-sdk": {
        "candidates": [{"content": {"parts": [SDK_PART]}, "finish_reason": "STOP"}],
        "prompt_feedback": None,
    },
    "gemini-tool": {
        "candidates": [{"content": {"parts": [{"functionCall": {"name": "save", "args": VALUE}}]}}]
    },
    "gemini-batch": {"key": "1", "response": GEMINI},
    "vertex-claude": {"custom_id": "1", "status": "", "processed_time": ISO, "response": CLAUDE},
    "langfuse-bare": langfuse(VALUE),
    "langfuse-messages": langfuse([*ASKED, SAID]),
    "langfuse-item": langfuse(ITEM),
    "langfuse-items": langfuse([{"type": "reasoning", "summary": []}, COMMENTARY, ITEM]),
    "langfuse-item-tool": langfuse(FUNCTION_ITEM),
    "langfuse-langchain-tool": langfuse(CALLED | {"tool_calls": [{"name": "save", "args": VALUE}]}),
    "langsmith-invalid-tool": langsmith(
        generation(content="", invalid_tool_calls=[{"name": "save", "args": TEXT}])
    ),
    "langsmith-twice-recorded-tool": langsmith(
        generation(content=[TOOL_USE], tool_calls=[{"name": "save", "args": VALUE}])
    ),
    "langsmith-anthropic-tool": langsmith(CALLED | {"stop_reason": "tool_use"}),
    "langsmith-completion": langsmith({"generations": [[{"text": TEXT}]]}),
    "langsmith-wrapped": langsmith({"output": CHAT}),
    "promptfoo-calls-tool": promptfoo([CALL]),
    "promptfoo-message-tool": promptfoo(CALLED),
    "promptfoo-anthropic-tool": promptfoo(f"Saving.\n\n{json.dumps(TOOL_USE)}"),
    "promptfoo-thinking": promptfoo(f'Thinking: Hm.\n\n{{"n": 9}}\n\nNo.\n\n{TEXT}'),
    "promptfoo-signed-thinking": promptfoo(f"Thinking: Hm.\n\n{DRAFT}\nSignature: abc\n\n{TEXT}"),
    "otel-tool": otel(
        {"type": "text", "content": "Saving."}, {"type": "tool_call", "name": "save", "arguments": VALUE}
    ),
    "otel-older": span({"gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.content": TEXT}),
    "openinference-parts": openinference(
        **{
            "contents.0.message_content.type": "reasoning",
            "contents.0.message_content.text": DRAFT,
            "contents.1.message_content.type": "text",
            "contents.1.message_content.text": TEXT,
        }
    ),
    "openinference-tool": openinference(
        **{
            "tool_calls.0.tool_call.function.name": "save",
            "tool_calls.0.tool_call.function.arguments": TEXT,
        }
    ),
    "inspect-tool": sample(
        CALLED | {"tool_calls": [{"function": "save", "arguments": VALUE, "type": "function"}]}
    ),
    "inspect-attachment": sample(SAID | {"content": "attachment://a"}, attachments={"a": TEXT}),
    "ollama": {"model": "m", "message": SAID | {"thinking": DRAFT}, "done_reason": "stop"},
}


@pytest.mark.parametrize("name", ANSWERS)
def test_the_answer_is_found_without_reasoning_or_the_text_beside_a_tool_call(name):
    tool = "save" if name.endswith("-tool") else None
    replies = read(*[ANSWERS[name]] * 2)
    is_cut_off_call = tool and replies[0].finish_reason == "length"
    text = TEXT.removesuffix("}") if is_cut_off_call else TEXT
    assert [(reply.text, reply.tool) for reply in replies] == [(text, tool)] * 2


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ({"candidates": [{"finishReason": "RECITATION"}]}, "content_filter"),
        (converse(reason="guardrail_intervened"), "content_filter"),
        ({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, "incomplete"),
        ({"object": "response", "status": "completed", "output": [COMMENTARY]}, "stop"),
    ],
)
def test_an_empty_or_filtered_answer_is_still_a_reply(record, reason):
    assert [(reply.text, reply.finish_reason) for reply in read(record)] == [("", reason)]


REDACTED = CHAT | {"choices": [{"message": SAID | {"content": "redacted-by-litellm"}}]}
NO_REPLIES = {
    "failed": [
        {"Error": {"Code": "Throttled"}},
        invocation(None, errorCode="Throttled"),
        {"modelInput": {}, "error": {"errorMessage": "Throttled"}},
        {"promptFeedback": {"blockReason": "SAFETY"}},
        {"key": "1", "error": {"message": "Throttled"}},
        {"status": "Throttled", "processed_time": ISO, "response": {}},
        langfuse(None, level="ERROR"),
        langsmith(None, error="Throttled"),
        litellm({}, status="failure"),
        otel(status={"code": 2}),
        sample(SAID, output={"model": "", "choices": []}, error={"message": "Throttled"}),
    ],
    "skipped": [
        {"messages": ASKED},
        invocation({"embedding": [0.5]}),
        langfuse(VALUE, type="SPAN"),
        langsmith(VALUE, run_type="parser"),
        litellm({"data": []}, call_type="aembedding"),
        span({"gen_ai.operation.name": "invoke_agent"}),
        span({"openinference.span.kind": "CHAIN", "output.value": TEXT}),
    ],
    "unreadable": [
        invocation(None, output={"outputBodyS3Path": "s3://a"}),
        invocation({"unheard_of": TEXT}),
        langfuse(None),
        langfuse({"result": TEXT, "usage": {"total_tokens": 3}}),
        litellm(REDACTED),
        span({"gen_ai.operation.name": "chat"}),
        openinference(content="__REDACTED__"),
        {"response": "ChatCompletion(id='c', choices=[Choice(message=Message(content='{}'))])"},
        {"response": json.dumps(CHAT)[:90]},
    ],
}


@pytest.mark.parametrize("kind", NO_REPLIES)
def test_a_record_without_a_reply_says_why(kind):
    assert [row.kind for row in read(*NO_REPLIES[kind])] == [kind] * len(NO_REPLIES[kind])


@pytest.mark.parametrize(
    ("response", "path"),
    [
        ({"text": TEXT, "finish_reason": "COMPLETE"}, "response.text"),
        (json.dumps([{"generated_text": TEXT}]), "response.0.generated_text"),
        ({"result": {"answer": TEXT}}, "response.result.answer"),
    ],
)
def test_an_unknown_envelope_is_never_taken_for_the_reply(response, path):
    with pytest.raises(UnclearColumn, match="unknown format") as asked:
        read(*[{"response": response}] * 2)
    assert path in asked.value.columns
    assert [reply.text for reply in read(*[{"response": response}] * 2, column=path)] == [TEXT] * 2
    assert read(*["first"] * 50, {"response": response})[-1].kind == "unreadable"


@pytest.mark.parametrize(
    "value",
    [
        {"candidates": [{"name": "Kim"}]},
        {"choices": ["a"]},
        [{"type": "function", "name": "main"}],
        {"role": "admin", "content": "a"},
        {"model": "T", "usage": "farm"},
        {"subject": "Hi", "body": "a"},
    ],
)
def test_a_reply_with_fields_named_like_a_response_s_is_still_the_reply(value):
    assert [reply.text for reply in read({"response": value}, {"response": json.dumps(value)})] == [
        json.dumps(value)
    ] * 2


def damaged(rng, value):
    if rng.random() < 0.04:
        return rng.choice([None, 0, "", "error", [], {}, [None], [[]], {"type": []}, True])
    if isinstance(value, dict):
        return {key: damaged(rng, item) for key, item in value.items() if rng.random() > 0.04}
    return [damaged(rng, item) for item in value] if isinstance(value, list | tuple) else value


def test_a_damaged_record_of_any_format_raises_nothing():
    rng = random.Random(1)
    records = [*WHOLE_CALLS.values(), *ANSWERS.values()] * rounds(200)
    rows = [row for record in records for row in replies_in(RawRow(1, damaged(rng, record)), None)]
    replies = [row for row in rows if isinstance(row, SavedReply)]
    assert len(replies) > len(records) / 4
    assert all(isinstance(reply.text, str) and isinstance(reply.model, str | None) for reply in replies)


def only_reply(record):
    [reply] = read_log([record])
    return reply


@pytest.mark.parametrize(
    "facts",
    [
        {"usage": {"promptTokenCount": 7, "candidatesTokenCount": 1, "thoughtsTokenCount": 2}},
        {"usage_metadata": {"prompt_token_count": 7, "candidates_token_count": 3}},
        {"usage": {"prompt_tokens": 7, "completion_tokens": 1, "total_tokens": 10}},
        {"Prompt Tokens": "7", "Completion Tokens": "1", "Total Tokens": "10"},
        {"response": CHAT | {"usage": {"prompt_tokens": 7, "completion_tokens": 1, "total_tokens": 10}}},
        {
            "usage": {
                "input": 1,
                "input_cache_creation": 6,
                "input_priority": 7,
                "output": 1,
                "output_audio": 2,
            }
        },
        {"usage": {"input": 1, "input_cache_creation_5m": 2, "input_cache_creation_1h": 4, "output": 3}},
    ],
    ids=["gemini", "gemini-sdk", "xai", "xai-columns", "xai-body", "langfuse", "langfuse-by-lifetime"],
)
def test_every_token_is_counted_once(facts):
    reply = only_reply({"response": TEXT} | facts)
    assert (reply.prompt_tokens, reply.completion_tokens) == (7, 3)


@pytest.mark.parametrize(
    "facts",
    [
        {"cost": 0.25, "seconds": 1.5},
        {"Cost USD": "$0.25", "latency_ms": "1,500"},
        {"cost": "0,25", "seconds": "1,5"},
        {"response": CHAT | {"usage": CHAT["usage"] | {"cost": 0.25}}, "seconds": 1.5},
    ],
)
def test_a_row_s_cost_and_duration_are_kept(facts):
    reply = only_reply({"response": TEXT} | facts)
    assert (reply.cost, reply.seconds) == (0.25, 1.5)


PIECES = [{"token": '{"n": ', "logprob": -0.5}, {"token": "1}", "logprob": -2.0}]
CHOSEN = [{"token": each["token"], "logProbability": each["logprob"]} for each in PIECES]
OUTPUT_TEXT = {"type": "output_text", "text": TEXT, "logprobs": PIECES}


@pytest.mark.parametrize(
    "record",
    [
        {"response": CHAT | {"choices": [{"message": SAID, "logprobs": {"content": PIECES}}]}},
        {
            "object": "response",
            "status": "completed",
            "output": [{"type": "message", "content": [OUTPUT_TEXT]}],
        },
        {
            "candidates": [
                {"content": {"parts": [{"text": TEXT}]}, "logprobsResult": {"chosenCandidates": CHOSEN}}
            ]
        },
        {"text": TEXT, "logprobs": json.dumps(PIECES), "finish_reason": "stop"},
    ],
    ids=["chat", "responses", "gemini", "column"],
)
def test_logprobs_are_read(record):
    assert [(token.bytes, token.logprob) for token in only_reply(record).logprobs] == [
        (b'{"n": ', -0.5),
        (b"1}", -2.0),
    ]


@pytest.mark.parametrize(
    ("status", "step", "reason", "tool"),
    [
        ("completed", {"type": "model_output", "content": [{"type": "text", "text": TEXT}]}, "stop", None),
        (
            "incomplete",
            {"type": "model_output", "content": [{"type": "text", "text": TEXT}]},
            "incomplete",
            None,
        ),
        (
            "requires_action",
            {"type": "function_call", "id": "c", "name": "save", "arguments": VALUE},
            "stop",
            "save",
        ),
    ],
)
def test_a_gemini_interaction(status, step, reason, tool):
    asked = {"type": "user_input", "content": [{"type": "text", "text": "One."}]}
    thought = {"type": "thought", "summary": [{"type": "text", "text": DRAFT}]}
    usage = {"total_input_tokens": 7, "total_output_tokens": 1, "total_thought_tokens": 2}
    reply = only_reply({"status": status, "model": "m", "steps": [asked, thought, step], "usage": usage})
    assert (reply.text, reply.finish_reason, reply.tool) == (TEXT, reason, tool)
    assert (reply.input, reply.model, reply.tokens) == ({"input": "One."}, "m", 10)


def test_a_reply_with_its_own_steps_is_no_interaction():
    plan = {"status": "completed", "steps": [{"type": "thought"}]}
    assert json.loads(only_reply({"response": plan}).text) == plan


def test_an_opentelemetry_log_event():
    def event(**attributes):
        pairs = [{"key": key, "value": {"stringValue": text}} for key, text in attributes.items()]
        name = "gen_ai.client.inference.operation.details"
        return {"eventName": name, "timeUnixNano": str(EPOCH * 10**9), "attributes": pairs}

    said = json.dumps([{"role": "assistant", "parts": [{"type": "text", "content": TEXT}]}])
    chat = {"gen_ai.operation.name": "chat"}
    events = [event(**chat, **{"gen_ai.output.messages": said}), event(**chat, **{"error.type": "timeout"})]
    export = {"resourceLogs": [{"scopeLogs": [{"logRecords": events}]}]}
    reply, failure = read_log(io.BytesIO(json.dumps(export).encode()))
    assert (reply.text, reply.time, failure.kind) == (TEXT, WHEN, "failed")
