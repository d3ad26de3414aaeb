"""Amazon Bedrock's Converse API."""

from workbench.core.values import value_at
from workbench.logs.calls import Call, LogFormat, Record, failed, parsed, read_usage
from workbench.logs.messages import message_outputs
from workbench.logs.requests import chat_request, response_format

_SETTINGS = {
    "temperature": "temperature",
    "topP": "top_p",
    "maxTokens": "max_tokens",
    "stopSequences": "stop",
}


def as_chat_request(request: Record) -> Record | None:
    settings = {name: value_at(request, "inferenceConfig", key) for key, name in _SETTINGS.items()}
    settings |= {"model": request.get("modelId"), "system": request.get("system")}
    if schema := value_at(request, "outputConfig", "textFormat", "structure", "jsonSchema", "schema"):
        settings["response_format"] = response_format(parsed(schema))
    tools = [
        spec
        for tool in value_at(request, "toolConfig", "tools") or ()
        if (spec := value_at(tool, "toolSpec"))
    ]
    settings["tools"] = [spec | {"parameters": value_at(spec, "inputSchema", "json")} for spec in tools]
    choice = value_at(request, "toolConfig", "toolChoice")
    if name := value_at(choice, "tool", "name"):
        settings["tool_choice"] = {"type": "function", "function": {"name": name}}
    elif value_at(choice, "any") is not None:
        settings["tool_choice"] = "required"
    return chat_request(request.get("messages"), settings)


def _read(record: Record) -> Call | None:
    if value_at(record, "Error", "Code"):
        raise failed(record["Error"].get("Message") or record["Error"]["Code"])
    message = value_at(record, "output", "message")
    is_empty_response = record.get("stopReason") and "usage" in record and not record.get("output")
    if not isinstance(value_at(message, "content"), list) and not is_empty_response:
        return None
    return Call(
        message_outputs({"parts": value_at(message, "content") or []}, record.get("stopReason")),
        id=value_at(record, "ResponseMetadata", "RequestId"),
        usage=read_usage(record.get("usage")),
    )


RESPONSE = LogFormat("Bedrock Converse responses", ("output stopReason", "Error"), _read)
