"""Spans and log events that follow OpenTelemetry's GenAI conventions."""

from workbench.core.values import value_at
from workbench.logs.calls import (
    Call,
    LogFormat,
    Record,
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
    operation = value_at(facts, "operation", "name")
    if operation not in _MODEL_CALLS and not (operation is None and value_at(facts, "completion")):
        raise skipped(f"{operation} span" if operation else "span that is not a model call")
    raise_if_failed(span)
    if error := value_at(attributes, "error", "type"):  # A log event has no status.
        raise failed(error)
    # Older instrumentation numbers its messages under gen_ai.prompt and gen_ai.completion.
    messages = parsed(value_at(facts, "output", "messages")) or [
        message | {"tool_calls": items(message.get("tool_calls"))}
        for message in items(value_at(facts, "completion"))
    ]
    if not messages:
        raise not_recorded()
    reasons = parsed(value_at(facts, "response", "finish_reasons"))
    outputs = [
        output
        for index, message in enumerate(messages)
        for output in message_outputs(parsed(message), value_at(reasons, index))
    ]
    settings = {
        "system": parsed(value_at(facts, "system_instructions")),
        "tools": value_at(facts, "tool", "definitions"),
    }
    call = Call(
        outputs,
        model=first(value_at(facts, "response"), "model") or value_at(facts, "request", "model"),
        usage=read_usage(value_at(facts, "usage")),
        request=chat_request(
            value_at(facts, "input", "messages") or items(value_at(facts, "prompt")),
            value_at(facts, "request"),
            settings,
        ),
    )
    return with_span_facts(call, span)


FORMAT = LogFormat("OpenTelemetry GenAI spans", (*SPAN_KEYS, *_EVENT_KEYS), _read)
