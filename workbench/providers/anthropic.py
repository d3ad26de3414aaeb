"""Anthropic's Messages API."""

import json
import re
from typing import Any

from workbench.core.messages import Message
from workbench.core.values import Json, dump
from workbench.providers.errors import ApiError
from workbench.providers.fields import pick, renamed, without
from workbench.providers.reply_builder import ReplyBuilder

PATH = "/messages"
UNSUPPORTED = ("seed", "logprobs")
SDK_ARGUMENTS = (
    "model", "messages", "system", "max_tokens", "stop_sequences", "thinking", "output_config", "tools",
    "tool_choice", "metadata",
)  # fmt: skip

_CLAUDE_4_5_ONWARD = re.compile(r"claude-[a-z]+-(4[-.][5-9]|[5-9])")
_DATA_URL = re.compile(r"data:([^;,]+);base64,")
_TOOL_CHOICES = {"required": "any", "auto": "auto", "none": "none"}


def read(data: Json, reply: ReplyBuilder) -> None:
    """Add a whole message, or one event of a stream, to `reply`."""
    index = pick(data, int, "index")
    match pick(data, str, "type"):
        case "error":
            raise ApiError.from_body(data)
        case "message_start":
            reply.model = pick(data, str, "message", "model")
            _read_usage(pick(data, dict, "message", "usage"), reply)
        case "content_block_start":
            _read_block(index, pick(data, dict, "content_block") or {}, reply, is_whole=False)
        case "content_block_delta":
            _read_delta(index, pick(data, dict, "delta") or {}, reply)
        case "content_block_stop" if index in reply.calls and not reply.calls[index].pieces:
            reply.add_call(index, id=None, name=None, arguments="{}")  # Empty arguments are not streamed.
        case "message_delta":
            _read_usage(data.get("usage"), reply)
            if reason := pick(data, str, "delta", "stop_reason"):
                reply.finish(reason)
                _read_refusal(pick(data, dict, "delta", "stop_details"), reply)
        case _ if (blocks := pick(data, list, "content")) is not None:
            for position, block in enumerate(blocks):
                _read_block(position, pick(block, dict) or {}, reply, is_whole=True)
            reply.model = pick(data, str, "model")
            _read_usage(data.get("usage"), reply)
            reply.finish(pick(data, str, "stop_reason") or pick(data, str, "finish_reason"))
            _read_refusal(data.get("stop_details"), reply)


def _read_refusal(details: Json, reply: ReplyBuilder) -> None:
    if reply.finish_reason != "content_filter":
        return
    category = pick(details, str, "category")
    parts = [pick(details, str, "explanation"), category and f"(Category: {category}.)"]
    if category == "reasoning_extraction":
        parts.append("Remove the field or instruction that asks for the model's reasoning in the answer.")
    reply.add_refusal(" ".join(filter(None, parts)))


def _read_block(index: int | None, block: dict[str, Json], reply: ReplyBuilder, *, is_whole: bool) -> None:
    match block.get("type"):
        case "text":
            reply.add_content(pick(block, str, "text"))
        case "tool_use":  # In a stream, `input` starts as an empty placeholder.
            arguments = block.get("input") if is_whole else block.get("input") or None
            reply.add_call(
                index, id=pick(block, str, "id"), name=pick(block, str, "name"), arguments=arguments
            )
        case "thinking" | "redacted_thinking":
            reply.add_reasoning(pick(block, str, "thinking"))
            reply.send_back.setdefault("thinking_blocks", []).append(dict(block))


def _read_delta(index: int | None, delta: dict[str, Json], reply: ReplyBuilder) -> None:
    reply.add_content(pick(delta, str, "text"))
    reply.add_reasoning(pick(delta, str, "thinking"))
    if index in reply.calls:  # The input of a tool that Anthropic runs itself is not part of the reply.
        reply.add_call(index, id=None, name=None, arguments=pick(delta, str, "partial_json"))
    for key in ("thinking", "signature"):
        if (text := pick(delta, str, key)) and (blocks := reply.send_back.get("thinking_blocks")):
            blocks[-1][key] = (pick(blocks[-1], str, key) or "") + text


def _read_usage(usage: Json, reply: ReplyBuilder) -> None:
    """Counts are cumulative. Unlike OpenAI's, `input_tokens` leaves out the cached part of the prompt."""
    reply.read_tier(usage)
    reply.reasoning_tokens = (
        pick(usage, int, "output_tokens_details", "thinking_tokens") or reply.reasoning_tokens
    )
    uncached = pick(usage, int, "input_tokens")
    read, written = (pick(usage, int, f"cache_{use}_input_tokens") for use in ("read", "creation"))
    if uncached is not None and (uncached or read or written):
        reply.cached_tokens = read or reply.cached_tokens
        reply.cache_write_tokens = written or reply.cache_write_tokens
        reply.prompt_tokens = uncached + reply.cached_tokens + reply.cache_write_tokens
    reply.cache_write_1h_tokens = (
        pick(usage, int, "cache_creation", "ephemeral_1h_input_tokens") or reply.cache_write_1h_tokens
    )
    if (output := pick(usage, int, "output_tokens")) is not None:
        reply.completion_tokens = output


def default_max_tokens(model: str) -> int:
    """This API requires a limit. Newer models think within it, and allow at least twice as much as this."""
    return 32_000 if _CLAUDE_4_5_ONWARD.search(model) else 4096


def from_chat(chat: dict[str, Any]) -> dict[str, Any]:
    """Convert a Chat Completions request body to the equivalent Messages body."""
    body: dict[str, Any] = {"model": chat["model"], "max_tokens": default_max_tokens(chat["model"])}
    for key, value in chat.items():
        match key:
            case "messages":
                body |= _system_and_messages(value)
            case "max_tokens" | "max_completion_tokens":
                body["max_tokens"] = value
            case "stop":
                body["stop_sequences"] = [value] if isinstance(value, str) else value
            case "reasoning_effort" if value == "none":
                body["thinking"] = {"type": "disabled"}
            case "reasoning_effort":
                body.setdefault("output_config", {})["effort"] = "low" if value == "minimal" else value
            case "response_format":
                output_format = {"type": "json_schema", "schema": value["json_schema"]["schema"]}
                body.setdefault("output_config", {})["format"] = output_format
            case "tools":
                body[key] = [renamed(tool["function"], "parameters", "input_schema") for tool in value]
            case "tool_choice" if isinstance(value, dict):
                body[key] = {"type": "tool", "name": value["function"]["name"]}
            case "tool_choice":
                body[key] = {"type": _TOOL_CHOICES[value]}
            case _ if key != "stream_options":
                body[key] = value
    return body


def _system_and_messages(chat_messages: list[Message]) -> dict[str, Json]:
    system: list[Json] = []
    messages: list[dict[str, Json]] = []
    after_tool_result = False
    for message in chat_messages:
        role, content = message["role"], message.get("content") or ""
        if role in ("system", "developer"):
            system.append(content)
            continue
        if role == "tool":
            result = renamed(without(message, "role"), "tool_call_id", "tool_use_id")
            role, content = "user", [{"type": "tool_result", **result}]
        elif calls := message.get("tool_calls"):
            content = [*message.get("thinking_blocks", ()), *_blocks(content), *map(_tool_use, calls)]
        elif isinstance(content, list):
            content = _blocks(content)
        if role == "user" and after_tool_result:  # All results of one turn must be in one message.
            messages[-1]["content"] += _blocks(content)
        else:
            messages.append({"role": role, "content": content})
        after_tool_result = message["role"] == "tool"
    if len(system) > 1:
        system = [[block for content in system for block in _blocks(content)]]
    return {"system": system[0], "messages": messages} if system else {"messages": messages}


def _blocks(content: Json) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return [_block(part) for part in content]


def _block(part: dict[str, Json]) -> Json:
    if part["type"] not in ("image_url", "file"):
        return part
    kind, url = ("image", "url") if part["type"] == "image_url" else ("document", "file_data")
    details = part[part["type"]]
    if url not in details:
        source = {"type": "file", "file_id": details.get("file_id")}
    elif inline := _DATA_URL.match(details[url]):
        source = {"type": "base64", "media_type": inline[1], "data": details[url][inline.end() :]}
    else:
        source = {"type": "url", "url": details[url]}
    return without(part, part["type"]) | {"type": kind, "source": source}


def _tool_use(call: Json) -> Json:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    try:
        parsed = json.loads(arguments)
    except ValueError:
        parsed = {}  # This API cannot represent malformed arguments.
    return {"type": "tool_use", "id": call["id"], "name": name, "input": parsed}


def to_chat(body: dict[str, Any]) -> dict[str, Any]:
    """The reverse of `from_chat`. Fields that Chat Completions has no name for are kept unchanged."""
    chat = renamed(body, "stop_sequences", "stop")
    system = [{"role": "system", "content": chat.pop("system")}] if body.get("system") else []
    chat["messages"] = system + [each for message in body["messages"] for each in _chat_messages(message)]
    chat["reasoning_effort"] = pick(body, str, "output_config", "effort")
    if form := pick(body, dict, "output_config", "format") or pick(body, dict, "output_format"):
        chat["response_format"] = {"type": "json_schema", "json_schema": {"schema": form["schema"]}}
    chat["tools"] = [
        {"type": "function", "function": renamed(tool, "input_schema", "parameters")}
        if "input_schema" in tool
        else tool
        for tool in body.get("tools") or ()
    ]
    if name := pick(body, str, "tool_choice", "name"):
        chat["tool_choice"] = {"type": "function", "function": {"name": name}}
    elif kind := pick(body, str, "tool_choice", "type"):
        chat["tool_choice"] = "required" if kind == "any" else kind
    return chat


def _chat_messages(message: Json) -> list[Json]:
    if isinstance(message["content"], str):
        return [message]
    results, parts, calls, thinking = [], [], [], []
    for block in message["content"]:
        if block["type"] == "tool_result":
            result = renamed(block, "tool_use_id", "tool_call_id")
            results.append({"role": "tool"} | without(result, "type"))
        elif block["type"] == "tool_use":
            function = {"name": block["name"], "arguments": dump(block["input"])}
            calls.append({"id": block["id"], "type": "function", "function": function})
        elif block["type"] in ("thinking", "redacted_thinking"):
            thinking.append(block)
        else:
            parts.append(_chat_part(block))
    if calls:
        extra = {"thinking_blocks": thinking} if thinking else {}
        return [{"role": "assistant", "content": parts or None, "tool_calls": calls, **extra}]
    return [*results, {"role": message["role"], "content": [*thinking, *parts]}] if parts else results


def _chat_part(block: Json) -> Json:
    source = pick(block, dict, "source") or {}
    if block["type"] not in ("image", "document") or source.get("type") not in ("base64", "url"):
        return block
    url = source["url"] if "url" in source else f"data:{source['media_type']};base64,{source['data']}"
    kind, key = ("image_url", "url") if block["type"] == "image" else ("file", "file_data")
    return without(block, "source") | {"type": kind, kind: {key: url}}
