"""Spans that follow the OpenInference conventions, as Arize Phoenix records them."""

from workbench.core.values import Json, value_at
from workbench.logs.bodies import read_body
from workbench.logs.calls import (
    Call,
    LogFormat,
    Record,
    first,
    not_recorded,
    parsed,
    read_usage,
    skipped,
)
from workbench.logs.messages import message_outputs
from workbench.logs.requests import chat_request
from workbench.logs.spans import SPAN_KEYS, attributes_of, items, raise_if_failed, with_span_facts

_REDACTED = "__REDACTED__"


def _read(span: Record) -> Call | None:
    attributes = attributes_of(span)
    kind = value_at(attributes, "openinference", "span", "kind") or span.get("span_kind")
    if kind is None:
        return None
    if str(kind).upper() != "LLM":
        raise skipped(f"{str(kind).lower()} span")
    raise_if_failed(span)
    facts = attributes.get("llm")
    call = _read_outputs(facts, parsed(value_at(attributes, "output", "value")))
    if any(output.text == _REDACTED for output in call.outputs):
        raise not_recorded("it was redacted")
    tools = [parsed(value_at(each, "tool", "json_schema")) for each in items(value_at(facts, "tools"))]
    conversation = list(map(_message, items(value_at(facts, "input_messages"))))
    call.request = chat_request(conversation, value_at(facts, "invocation_parameters"), {"tools": tools})
    call.model = first(facts, "model_name") or call.model
    call.usage = read_usage(value_at(facts, "token_count")) or call.usage
    return with_span_facts(call, span)


def _read_outputs(facts: Json, envelope: Json) -> Call:
    body, messages = read_body(envelope), items(value_at(facts, "output_messages"))
    # A Responses call has a message for each of its items, so its messages are not separate choices.
    if not messages or value_at(envelope, "object") == "response":
        if body is None:
            raise not_recorded()
        return body
    reason = first(facts, "finish_reason")
    outputs = [output for message in messages for output in message_outputs(_message(message), reason)]
    reasons = [output.finish_reason for output in body.outputs] if body else []
    if len(reasons) == len(outputs):  # The body has a reason for each choice; the span has only one.
        outputs = [
            output._replace(finish_reason=own or output.finish_reason)
            for output, own in zip(outputs, reasons, strict=True)
        ]
    generation = value_at(envelope, "generations", 0, 0)  # LangChain's result.
    stated = first(value_at(generation, "generation_info"), "finish_reason") or first(
        value_at(generation, "message", "kwargs", "response_metadata"), "finish_reason", "stop_reason"
    )
    return Call(outputs).with_finish_reason(stated or value_at(reasons, 0))


def _message(item: Json) -> Record:
    message = value_at(item, "message") or {}
    parts = [value_at(each, "message_content") for each in items(message.get("contents"))]
    calls = [value_at(each, "tool_call") for each in items(message.get("tool_calls"))]
    if (arguments := message.get("function_call_arguments_json")) is not None:
        calls.append({"name": message.get("function_call_name"), "arguments": arguments})
    return {
        "role": message.get("role"),
        "content": message.get("content"),
        "parts": parts,
        "tool_calls": calls,
    }


FORMAT = LogFormat("OpenInference spans", SPAN_KEYS, _read)
