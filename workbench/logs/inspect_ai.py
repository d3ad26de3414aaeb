"""The samples of an Inspect AI log."""

from workbench.core.values import Json, value_at
from workbench.logs.calls import (
    Call,
    LogFormat,
    Record,
    failed,
    first,
    not_recorded,
    parsed,
    read_usage,
)
from workbench.logs.messages import message_outputs, role_of
from workbench.logs.requests import chat_request, response_format


def _read(sample: Record) -> Call | None:
    output = sample.get("output")
    if not isinstance(output, dict) or output.keys().isdisjoint(("choices", "model")):
        return None
    if not output.get("choices"):
        error = sample.get("error") or output.get("error")
        raise failed(error) if error else not_recorded("the sample has no model output")
    attachments = sample.get("attachments") or {}
    outputs = [
        each
        for choice in _resolved(output["choices"], attachments)
        for each in message_outputs(choice["message"], choice.get("stop_reason"))
    ]
    messages = _resolved(sample.get("messages") or sample.get("input"), attachments)
    # A call with a role is another model's, such as a grader's.
    calls = [each for each in sample.get("events") or () if value_at(each, "event") == "model"]
    event: Record = next((each for each in reversed(calls) if not first(each, "role")), {})
    settings = {"tools": event.get("tools")}
    if schema := value_at(event, "config", "response_schema", "json_schema"):
        settings["response_format"] = response_format(schema)
    return Call(
        outputs,
        model=output.get("model"),
        time=sample.get("started_at") or event.get("timestamp"),
        usage=read_usage(output.get("usage")),
        request=chat_request(_before_last_answer(messages), settings, event.get("config")),
        input={"input": sample["input"]} if isinstance(sample.get("input"), str) else None,
        expected=parsed(sample.get("target") or None),
    )


def _before_last_answer(messages: Json) -> Json:
    if not isinstance(messages, list):
        return messages
    answers = [index for index, message in enumerate(messages) if role_of(message) == "assistant"]
    return messages[: answers[-1]] if answers else messages


def _resolved(value: Json, attachments: Record) -> Json:
    """Inspect AI stores a long text once, and refers to it as attachment://HASH."""
    if not attachments:
        return value
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    is_reference = isinstance(value, str) and value.startswith("attachment://")
    return attachments.get(value.removeprefix("attachment://"), value) if is_reference else value


FORMAT = LogFormat("Inspect AI log", ("epoch target",), _read)
