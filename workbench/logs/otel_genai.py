"""Spans and log events that follow OpenTelemetry's GenAI conventions."""

from workbench.logs.calls import (
    Call,
    LogFormat,
    Record,
    at,
    failed,
    first,
    not_recorded,
    parsed,
    read_usage,
    skipped,
)
from workbench.logs.messages import message_outputs
from workbench.logs.requests import chat_request
from workbench.logs.spans import SPAN_KEYS, attributes_of, items, raise_if_failed, with_span_facts

_MODEL_CALLS = ("chat", "generate_content", "text_completion")
_EVENT_KEYS = ("attributes eventName", "attributes event_name", "attributes timeUnixNano")


def _read(span: Record) -> Call | None:
    if span.keys().isdisjoint(("attributes", "name", "startTimeUnixNano")):
        return None  # An application's own log may carry trace ids.
    attributes = attributes_of(span)
    facts = attributes.get("gen_ai")
    operation = at(facts, "operation", "name")
    if operation not in _MODEL_CALLS and not (operation is None and at(facts, "completion")):
        raise skipped(f"{operation} span" if operation else "span that is not a model call")
    raise_if_failed(span)
    if error := at(attributes, "error", "type"):  # A log event has no status.
        raise failed(error)
    # Older instrumentation numbers its messages under gen_ai.prompt and gen_ai.completion.
    messages = parsed(at(facts, "output", "messages")) or [
        message | {"tool_calls": items(message.get("tool_calls"))}
        for message in items(at(facts, "completion"))
    ]
    if not messages:
        raise not_recorded()
    reasons = parsed(at(facts, "response", "finish_reasons"))
    outputs = [
        output
        for index, message in enumerate(messages)
        for output in message_outputs(parsed(message), at(reasons, index))
    ]
    settings = {"system": parsed(at(facts, "system_instructions")), "tools": at(facts, "tool", "definitions")}
    call = Call(
        outputs,
        model=first(at(facts, "response"), "model") or at(facts, "request", "model"),
        usage=read_usage(at(facts, "usage")),
        request=chat_request(
            at(facts, "input", "messages") or items(at(facts, "prompt")), at(facts, "request"), settings
        ),
    )
    return with_span_facts(call, span)


FORMAT = LogFormat("OpenTelemetry GenAI spans", (*SPAN_KEYS, *_EVENT_KEYS), _read)
