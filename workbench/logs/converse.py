"""Amazon Bedrock's Converse API."""

from workbench.logs.calls import Call, LogFormat, Record, at, failed, parsed, read_usage
from workbench.logs.messages import message_outputs
from workbench.logs.requests import chat_request, response_format

_SETTINGS = {
    "temperature": "temperature",
    "topP": "top_p",
    "maxTokens": "max_tokens",
    "stopSequences": "stop",
}


def as_chat_request(request: Record) -> Record | None:
    settings = {name: at(request, "inferenceConfig", key) for key, name in _SETTINGS.items()}
    settings |= {"model": request.get("modelId"), "system": request.get("system")}
    if schema := at(request, "outputConfig", "textFormat", "structure", "jsonSchema", "schema"):
        settings["response_format"] = response_format(parsed(schema))
    tools = [spec for tool in at(request, "toolConfig", "tools") or () if (spec := at(tool, "toolSpec"))]
    settings["tools"] = [spec | {"parameters": at(spec, "inputSchema", "json")} for spec in tools]
    choice = at(request, "toolConfig", "toolChoice")
    if name := at(choice, "tool", "name"):
        settings["tool_choice"] = {"type": "function", "function": {"name": name}}
    elif at(choice, "any") is not None:
        settings["tool_choice"] = "required"
    return chat_request(request.get("messages"), settings)


def _read(record: Record) -> Call | None:
    if at(record, "Error", "Code"):
        raise failed(record["Error"].get("Message") or record["Error"]["Code"])
    message = at(record, "output", "message")
    if not isinstance(at(message, "content"), list) and not (
        record.get("stopReason") and "usage" in record and not record.get("output")
    ):
        return None
    return Call(
        message_outputs({"parts": at(message, "content") or []}, record.get("stopReason")),
        id=at(record, "ResponseMetadata", "RequestId"),
        usage=read_usage(record.get("usage")),
    )


RESPONSE = LogFormat("Bedrock Converse responses", ("output stopReason", "Error"), _read)
