"""The Responses API: its form of a request, and reading its replies."""

from collections.abc import Iterator
from typing import Any

from workbench.core.finish import read_finish_reason
from workbench.core.messages import Message
from workbench.core.values import Json
from workbench.providers.faults import Fault
from workbench.providers.reply_builder import Draft, pick

_RENAMED = {"max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens"}


def from_chat(chat: dict[str, Any]) -> dict[str, Any]:
    """The same request as this Chat Completions body."""
    body: dict[str, Any] = {}
    for key, value in chat.items():
        if key == "messages":
            body["input"] = [item for message in value for item in _items(message)]
        elif key == "response_format":
            body["text"] = {"format": {"type": value["type"], **value.get("json_schema", {})}}
        elif key == "tools":  # Unlike in Chat Completions, they are strict unless it is said otherwise.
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


def read(data: Json, draft: Draft) -> None:
    """Read a whole response, or one event of a stream."""
    delta, index = pick(data, str, "delta"), pick(data, int, "output_index")
    match pick(data, str, "type"):
        case None:
            _read_response(data, draft)
        case "response.completed" | "response.incomplete" | "response.failed":
            _read_response(data.get("response"), draft)
        case "error":
            raise Fault.from_error(data)
        case "response.output_text.delta":
            draft.add_content(delta)
        case "response.refusal.delta":
            draft.add_refusal(delta)
        case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
            draft.add_reasoning(delta)
        case "response.output_item.added" if pick(data, str, "item", "type") == "function_call":
            item = data["item"]
            draft.add_call(index, id=pick(item, str, "call_id"), name=pick(item, str, "name"), arguments=None)
        case "response.function_call_arguments.delta":
            draft.add_call(index, id=None, name=None, arguments=delta)


def _read_response(response: Json, draft: Draft) -> None:
    status = pick(response, str, "status")
    if status == "failed":
        raise Fault.from_error(pick(response, dict, "error") or "The response failed.")
    if status not in ("completed", "incomplete"):
        return
    if output := pick(response, list, "output"):
        # The last event repeats everything, and some servers give a call's arguments only there.
        draft.start_over()
        for index, item in enumerate(output):
            _read_item(index, item, draft)
    draft.model = pick(response, str, "model")
    usage = pick(response, dict, "usage")
    draft.prompt_tokens = pick(usage, int, "input_tokens")
    draft.completion_tokens = pick(usage, int, "output_tokens")
    draft.cached_tokens = pick(usage, int, "input_tokens_details", "cached_tokens") or 0
    draft.reasoning_tokens = pick(usage, int, "output_tokens_details", "reasoning_tokens") or 0
    reason = pick(response, str, "incomplete_details", "reason") or ""
    if status == "completed":
        draft.finish("stop")
    else:  # An incomplete response was cut off, even if the reason given is unknown.
        draft.finish("content_filter" if read_finish_reason(reason) == "content_filter" else "length")


def _read_item(index: int, item: Json, draft: Draft) -> None:
    parts = [*(pick(item, list, "summary") or ()), *(pick(item, list, "content") or ())]
    match pick(item, str, "type"):
        case "function_call":
            call_id, name, arguments = (pick(item, str, key) for key in ("call_id", "name", "arguments"))
            draft.add_call(index, id=call_id, name=name, arguments=arguments)
        case "reasoning":
            for part in parts:
                draft.add_reasoning(pick(part, str, "text"))
        case "message":
            for part in parts:
                draft.add_content(pick(part, str, "text"))
                draft.add_refusal(pick(part, str, "refusal"))
