"""Amazon Bedrock's invocation logs and batch output, which hold the body of whichever model was called."""

from workbench.core.values import Json, value_at
from workbench.logs.bodies import read_body, read_request, unknown_body
from workbench.logs.calls import (
    Call,
    LogFormat,
    Output,
    Record,
    failed,
    finish_reason,
    first,
    not_recorded,
    parsed,
    read_usage,
    skipped,
)
from workbench.logs.messages import message_outputs

_OTHER_RESULTS = {
    "embedding": "embedding",
    "embeddings": "embedding",
    "embeddingsByType": "embedding",
    "images": "image",
    "artifacts": "image",
}


def _read_invocation(record: Record) -> Call | None:
    if record["schemaType"] != "ModelInvocationLog":
        return None
    if record.get("errorCode"):
        raise failed(record["errorCode"])
    sent, received = parsed(record.get("input")), parsed(record.get("output"))
    if "embed" in str(record.get("modelId")):
        raise skipped("embedding")
    if (body := value_at(received, "outputBodyJson")) is None:
        is_elsewhere = value_at(received, "outputBodyS3Path")
        raise not_recorded("it is in a separate S3 file") if is_elsewhere else not_recorded()
    call = _read_model_output(parsed(body))
    call.model = record.get("modelId") or call.model
    return call.with_defaults(
        id=record.get("requestId"),
        time=record.get("timestamp"),
        usage=read_usage(
            {"input": value_at(sent, "inputTokenCount"), "output": value_at(received, "outputTokenCount")}
        ),
        request=read_request(value_at(sent, "inputBodyJson")),
    )


def _read_batch(record: Record) -> Call:
    if error := record.get("error"):
        raise failed(error)
    if record.get("modelOutput") is None:
        raise not_recorded("the record has no modelOutput")
    call = _read_model_output(parsed(record["modelOutput"]))
    call.id = record.get("recordId")
    return call.with_defaults(request=read_request(record["modelInput"]))


def _read_model_output(body: Json) -> Call:
    if label := next((label for key, label in _OTHER_RESULTS.items() if value_at(body, key)), None):
        raise skipped(label)
    if call := read_body(body) or (_read_events(body) if isinstance(body, list) else _read_completion(body)):
        return call
    raise unknown_body()


def _read_completion(body: Record) -> Call | None:
    """The plain completions of Titan, Llama, Mistral, Cohere and older Claude models."""
    outputs = [
        Output(result[key], finish_reason(first(result, "completionReason", "stop_reason", "finish_reason")))
        for result in first(body, "results", "outputs", "generations") or [body]
        for key in ("outputText", "generation", "completion", "text")
        if isinstance(value_at(result, key), str)
    ]
    usage = {
        "input": first(body, "inputTextTokenCount", "prompt_token_count"),
        "output": value_at(body, "results", 0, "tokenCount") or value_at(body, "generation_token_count"),
    }
    return Call(outputs, usage=read_usage(usage)) if outputs else None


def _read_events(events: list[Json]) -> Call | None:
    """Join a stream of Converse events, as Amazon's own models send, or of plain completions."""
    texts: list[str] = []
    tools: dict[Json, Record] = {}
    reason = None
    for event in events:
        block = first(event, "contentBlockStart", "contentBlockDelta")
        index = value_at(block, "contentBlockIndex")
        if name := value_at(block, "start", "toolUse", "name"):
            tools[index] = {"name": name, "arguments": ""}
        elif index in tools:
            tools[index]["arguments"] += value_at(block, "delta", "toolUse", "input") or ""
        elif completion := _read_completion(event):
            texts.append(completion.outputs[0].text)
            reason = completion.outputs[0].finish_reason or reason
        texts.append(value_at(block, "delta", "text") or "")
        reason = value_at(event, "messageStop", "stopReason") or reason
    if not (reason or tools or any(texts)):
        return None
    return Call(message_outputs({"content": "".join(texts), "tool_calls": list(tools.values())}, reason))


INVOCATIONS = LogFormat("Bedrock invocation log", ("schemaType",), _read_invocation)
BATCH = LogFormat("Bedrock batch output", ("modelInput",), _read_batch)
TITAN = LogFormat("Amazon Titan responses", ("outputText", "inputTextTokenCount results"), _read_completion)
