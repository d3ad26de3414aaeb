"""OpenTelemetry spans, which both the GenAI conventions and OpenInference use to record calls."""

from workbench.core.values import Json, value_at
from workbench.logs.calls import Call, Record, failed, first, parsed

SPAN_KEYS = ("spanId traceId", "span_id attributes", "context attributes", "context.span_id")
_TIME_KEYS = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "timeUnixNano", "time_unix_nano")


def attributes_of(span: Record) -> Record:
    """The attributes as nested data: `a.0.b` becomes `{"a": {"0": {"b": …}}}`."""
    stated = parsed(span.get("attributes"))
    if isinstance(stated, list):
        stated = _pairs(stated)
    elif not isinstance(stated, dict):  # A data frame has a column for each attribute.
        stated = {
            key.removeprefix("attributes."): value
            for key, value in span.items()
            if key.startswith("attributes.")
        }
    return nested(stated)


def nested(flat: Record) -> Record:
    tree: Record = {}
    for key, value in flat.items():
        *path, last = key.split(".")
        node = tree
        for step in path:
            if not isinstance(node.get(step), dict):
                node[step] = {}
            node = node[step]
        if value is not None:
            node[last] = value
    return tree


def items(numbered: Json) -> list[Json]:
    """The members of a list that may have been flattened into numbered keys, or stored as JSON text."""
    numbered = parsed(numbered)
    if isinstance(numbered, dict):
        return [numbered[key] for key in sorted(filter(str.isdecimal, numbered), key=int)]
    if not isinstance(numbered, list):
        return []
    return [nested(each) if isinstance(each, dict) else each for each in numbered]


def raise_if_failed(span: Record) -> None:
    code = first(span.get("status"), "code", "status_code") or span.get("status_code")
    if str(code).upper() in ("2", "STATUS_CODE_ERROR", "ERROR"):
        message = first(span.get("status"), "message", "description") or span.get("status_message")
        raise failed(message or "the span's status is an error")


def with_span_facts(call: Call, span: Record) -> Call:
    call.id = first(span, "spanId", "span_id", "context.span_id") or value_at(span, "context", "span_id")
    return call.with_defaults(time=first(span, *_TIME_KEYS))


def _pairs(pairs: list[Json]) -> Record:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs}


def _value(tagged: Json) -> Json:
    """OTLP wraps every value in an object whose only key names its type."""
    kind = next(iter(tagged), "")
    value = tagged.get(kind)
    if kind.startswith("array"):
        return [_value(each) for each in value.get("values", ())]
    if kind.startswith("kvlist"):
        return _pairs(value.get("values", ()))
    return int(value) if kind.startswith("int") else value
