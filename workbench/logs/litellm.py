"""LiteLLM's standard logging payload."""

from workbench.core.values import value_at
from workbench.logs.bodies import read_body_or_reply, read_request
from workbench.logs.calls import (
    Call,
    LogFormat,
    Record,
    failed,
    not_recorded,
    parsed,
    read_usage,
    skipped,
)

_GENERATING = ("completion", "responses", "messages", "generate_content", "pass")  # Parts of a `call_type`.
_REDACTED, _TRUNCATED = "redacted-by-litellm", "litellm_truncated"


def _read(record: Record) -> Call:
    kind = str(record["call_type"] or "completion")
    if not any(word in kind for word in _GENERATING):
        raise skipped("embedding" if "embedding" in kind else f"{kind} call")
    if record.get("status") == "failure":
        error = value_at(parsed(record.get("error_information")), "error_message")
        raise failed(record.get("error_str") or error or "its status is failure")
    response = record.get("response")
    if parsed(response) in (None, {}, {"text": _REDACTED}):
        raise not_recorded()
    call = read_body_or_reply(response)
    if any(output.text == _REDACTED for output in call.outputs):
        raise not_recorded("LiteLLM redacted it")
    if any(_TRUNCATED in output.text for output in call.outputs):
        raise not_recorded("LiteLLM truncated it")
    return call.with_defaults(
        model=record.get("model"),
        time=record["startTime"],
        usage=read_usage(record),
        request=read_request(record.get("messages"), record.get("model_parameters")),
    )


FORMAT = LogFormat(
    "LiteLLM log",
    ("call_type startTime",),
    _read,
    columns="call_type startTime status response messages model model_parameters error_str",
)
