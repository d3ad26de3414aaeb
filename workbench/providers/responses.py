"""OpenAI's Responses API."""

from collections.abc import Iterator
from typing import Any

from workbench.core.finish import read_finish_reason
from workbench.core.messages import Message
from workbench.core.values import Json
from workbench.providers.errors import ApiError
from workbench.providers.reply_builder import ReplyBuilder, pick

_RENAMED = {"max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens"}


def from_chat(chat: dict[str, Any]) -> dict[str, Any]:
    """Convert a Chat Completions request body to the equivalent Responses body."""
    body: dict[str, Any] = {}
    for key, value in chat.items():
        if key == "messages":
            body["input"] = [item for message in value for item in _items(message)]
        elif key == "response_format":
            body["text"] = {"format": {"type": value["type"], **value.get("json_schema", {})}}
        elif key == "tools":  # Here tools are strict by default; in Chat Completions they are not.
            body[key] = [{"type": "function", **tool["function"], "strict": False} for tool in value]
        elif key == "tool_choice" and isinstance(value, dict):
            body[key] = {"type": "function", **value["function"]}
        elif key != "stream_options":
            body[_RENAMED.get(key, key)] = value
    return {**body, "store": False}


def _items(message: Message) -> Iterator[Json]:
    if message["role"] == "tool":
        yield {
            "type": "function_call_output",
            "call_id": message["tool_call_id"],
            "output": message["content"],
        }
    elif message.get("content") or not message.get("tool_calls"):
        yield {"role": message["role"], "content": message.get("content") or ""}
    for call in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def read(data: Json, reply: ReplyBuilder) -> None:
    """Add a whole response, or one event of a stream, to `reply`."""
    delta, index = pick(data, str, "delta"), pick(data, int, "output_index")
    match pick(data, str, "type"):
        case None if pick(data, str, "status"):
            read_response(data, reply)
        case "response.completed" | "response.incomplete" | "response.failed":
            read_response(data.get("response"), reply)
        case "error":
            raise ApiError.from_body(data)
        case "response.output_text.delta":
            reply.add_content(delta)
        case "response.refusal.delta":
            reply.add_refusal(delta)
        case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
            reply.add_reasoning(delta)
        case "response.output_item.added" if pick(data, str, "item", "type") == "function_call":
            item = data["item"]
            reply.add_call(index, id=pick(item, str, "call_id"), name=pick(item, str, "name"), arguments=None)
        case "response.function_call_arguments.delta":
            reply.add_call(index, id=None, name=None, arguments=delta)


def read_response(response: Json, reply: ReplyBuilder) -> None:
    status, error = pick(response, str, "status"), pick(response, dict, "error")
    if error or status not in ("completed", "incomplete", None):
        raise ApiError.from_body(error or f"its status is {status}")
    if output := pick(response, list, "output"):
        # The last event repeats the whole output, and some servers send tool arguments only there.
        reply.start_over()
        for index, item in enumerate(output):
            _read_item(index, item, reply)
    reply.model = pick(response, str, "model")
    usage = pick(response, dict, "usage")
    reply.prompt_tokens = pick(usage, int, "input_tokens")
    reply.completion_tokens = pick(usage, int, "output_tokens")
    reply.cached_tokens = pick(usage, int, "input_tokens_details", "cached_tokens") or 0
    reply.reasoning_tokens = pick(usage, int, "output_tokens_details", "reasoning_tokens") or 0
    reason = pick(response, str, "incomplete_details", "reason") or ""
    if status != "incomplete" and not reason:
        reply.finish(read_finish_reason(status))
    else:  # An incomplete response was cut off, even if the reason given is unknown.
        reply.finish("content_filter" if read_finish_reason(reason) == "content_filter" else "length")


def _read_item(index: int, item: Json, reply: ReplyBuilder) -> None:
    parts = [*(pick(item, list, "summary") or ()), *(pick(item, list, "content") or ())]
    match pick(item, str, "type"):
        case "function_call":
            call_id, name = pick(item, str, "call_id"), pick(item, str, "name")
            reply.add_call(index, id=call_id, name=name, arguments=item.get("arguments"))
        case "reasoning":
            for part in parts:
                reply.add_reasoning(pick(part, str, "text"))
        case "message":
            for part in parts:
                reply.add_content(pick(part, str, "text"))
                reply.add_refusal(pick(part, str, "refusal"))
