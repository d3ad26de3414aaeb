"""OpenAI's Responses API."""

from collections.abc import Iterator
from typing import Any

from workbench.core.attachments import is_web_address
from workbench.core.finish import read_finish_reason
from workbench.core.messages import Message
from workbench.core.values import Json
from workbench.providers.chat import stated_cost
from workbench.providers.errors import ApiError
from workbench.providers.fields import pick, renamed, without
from workbench.providers.reply_builder import ReplyBuilder

PATH = "/responses"
UNSUPPORTED = ("seed", "stop")
SDK_ARGUMENTS = (
    "model", "input", "instructions", "temperature", "top_p", "max_output_tokens", "reasoning", "include",
    "text", "tools", "tool_choice", "parallel_tool_calls", "store", "metadata", "user",
)  # fmt: skip

_NOT_IN_A_MESSAGE = ("field", "tool_calls", "reasoning_details", "reasoning_items", "thinking_blocks")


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
        case "response.output_item.added" if _is_commentary(data.get("item")):
            reply.commentary.add(index)  # The deltas that follow do not repeat the item's phase.
        case "response.output_text.delta" if index in reply.commentary:
            reply.add_reasoning(delta)
        case "response.output_text.delta":
            reply.add_content(delta)
            reply.add_logprobs(pick(data, list, "logprobs"))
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
        streamed_tokens, reply.tokens = reply.tokens, []  # Deltas lack the tokens' bytes.
        for index, item in enumerate(output):
            _read_item(index, item, reply)
        reply.tokens = reply.tokens or streamed_tokens
    reply.model = pick(response, str, "model")
    reply.read_tier(response)
    usage = pick(response, dict, "usage")
    reply.prompt_tokens = pick(usage, int, "input_tokens")
    reply.completion_tokens = pick(usage, int, "output_tokens")
    reply.cached_tokens = pick(usage, int, "input_tokens_details", "cached_tokens") or 0
    reply.cache_write_tokens = pick(usage, int, "input_tokens_details", "cache_write_tokens") or 0
    reply.cost = stated_cost(usage)
    reply.reasoning_tokens = pick(usage, int, "output_tokens_details", "reasoning_tokens") or 0
    reason = pick(response, str, "incomplete_details", "reason") or ""
    if status != "incomplete" and not reason:
        reply.finish(status)
    else:  # An incomplete response was cut off, even if the reason given is unknown.
        reply.finish("content_filter" if read_finish_reason(reason) == "content_filter" else "length")


def _read_item(index: int, item: Json, reply: ReplyBuilder) -> None:
    parts = [*(pick(item, list, "summary") or ()), *(pick(item, list, "content") or ())]
    # Nothing is stored at the provider, so an item that is only an id and a summary cannot be sent back.
    if pick(item, str, "type") == "reasoning" and (item.get("encrypted_content") or item.get("content")):
        reply.send_back.setdefault("reasoning_items", []).append(without(item, "status"))
    match pick(item, str, "type"):
        case "function_call":
            call_id, name = pick(item, str, "call_id"), pick(item, str, "name")
            reply.add_call(index, id=call_id, name=name, arguments=item.get("arguments"))
        case kind if kind == "reasoning" or _is_commentary(item):
            for part in parts:
                reply.add_reasoning(pick(part, str, "text"))
        case "message":
            for part in parts:
                reply.add_content(pick(part, str, "text"))
                reply.add_logprobs(pick(part, list, "logprobs"))
                reply.add_refusal(pick(part, str, "refusal"))


def _is_commentary(item: Json) -> bool:
    """Whether this message is the model's remarks while it works, which may include a draft answer."""
    return pick(item, str, "type") == "message" and pick(item, str, "phase") not in (None, "final_answer")


def from_chat(chat: dict[str, Any]) -> dict[str, Any]:
    """Convert a Chat Completions request body to the equivalent Responses body."""
    body: dict[str, Any] = {}
    for key, value in chat.items():
        match key:
            case "messages":
                body |= _instructions_and_input(value)
            case "max_tokens" | "max_completion_tokens":
                body["max_output_tokens"] = value
            case "reasoning_effort":
                body["reasoning"] = {"effort": value}
            case "logprobs":
                body["include"] = [*body.get("include", ()), "message.output_text.logprobs"]
            case "include":
                body[key] = [*body.get(key, ()), *value]
            case "response_format":
                body["text"] = {"format": {"type": value["type"], **value.get("json_schema", {})}}
            case "tools":
                body[key] = [{"type": "function", **tool["function"]} for tool in value]
            case "tool_choice" if isinstance(value, dict):
                body[key] = {"type": "function", **value["function"]}
            case _ if key != "stream_options":
                body[key] = value
    return {**body, "store": False}


def _instructions_and_input(messages: list[Message]) -> dict[str, Json]:
    """A message's `field` asks for its text to go directly into that field of the body."""
    fields = {}
    if messages[0].get("field") == "instructions" and isinstance(messages[0]["content"], str):
        fields["instructions"], messages = messages[0]["content"], messages[1:]
    if len(messages) == 1 and messages[0].get("field") == "input" and isinstance(messages[0]["content"], str):
        return fields | {"input": messages[0]["content"]}
    return fields | {"input": [item for message in messages for item in _items(message)]}


def _items(message: Message) -> Iterator[Json]:
    role, content = message["role"], message.get("content") or ""
    if isinstance(content, list):
        content = [_part(part, role) for part in content]
    yield from message.get("reasoning_items", ())
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}
    elif content or not message.get("tool_calls"):
        yield without(message, *_NOT_IN_A_MESSAGE) | {"content": content}
    for call in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _part(part: dict[str, Json], role: str) -> Json:
    match part["type"]:
        case "text":
            return part | {"type": "output_text" if role == "assistant" else "input_text"}
        case "image_url":
            return {"type": "input_image", **renamed(part["image_url"], "url", "image_url")}
        case "file" if is_web_address(part["file"].get("file_data", "")):
            return {"type": "input_file", **renamed(part["file"], "file_data", "file_url")}
        case "file":
            return {"type": "input_file", **part["file"]}
    return part


def to_chat(body: dict[str, Any]) -> dict[str, Any]:
    """The reverse of `from_chat`. Fields that Chat Completions has no name for are kept unchanged."""
    chat = renamed(without(body, "input", "instructions"), "max_output_tokens", "max_tokens")
    chat["messages"] = messages = []
    if body.get("instructions"):
        messages.append({"role": "system", "content": body["instructions"], "field": "instructions"})
    if isinstance(body["input"], str):
        messages.append({"role": "user", "content": body["input"], "field": "input"})
    else:
        messages += filter(None, map(_chat_message, body["input"]))
    chat["reasoning_effort"] = pick(body, str, "reasoning", "effort")
    if form := pick(body, dict, "text", "format"):
        chat["response_format"] = {"type": form["type"], "json_schema": without(form, "type")}
    chat["tools"] = [
        {"type": "function", "function": without(tool, "type")} if tool["type"] == "function" else tool
        for tool in body.get("tools") or ()
    ]
    if name := pick(body, str, "tool_choice", "name"):
        chat["tool_choice"] = {"type": "function", "function": {"name": name}}
    return chat


def _chat_message(item: Json) -> Json:
    """None for an item that Chat Completions has no form for, such as earlier reasoning."""
    if item.get("type") == "function_call":
        function = {"name": item["name"], "arguments": item["arguments"]}
        call = {"id": item["call_id"], "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}
    if item.get("type") == "function_call_output":
        item = {"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}
    if "role" not in item:
        return None
    return item | {"content": list(map(_chat_part, item["content"]))} if pick(item, list, "content") else item


def _chat_part(part: Json) -> Json:
    match part["type"]:
        case "input_text" | "output_text":
            return part | {"type": "text"}
        case "input_image":
            return {"type": "image_url", "image_url": renamed(without(part, "type"), "image_url", "url")}
        case "input_file":
            return {"type": "file", "file": renamed(without(part, "type"), "file_url", "file_data")}
    return part
