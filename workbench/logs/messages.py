"""Chat messages in the forms that logging tools give them, which mix the shapes of several APIs."""

from collections.abc import Iterator

from workbench.core.values import Json, value_at
from workbench.logs.calls import (
    Call,
    LogFormat,
    Output,
    Record,
    as_text,
    finish_reason,
    first,
    parsed,
    read_usage,
)

ASSISTANT_ROLES = ("assistant", "model", "ai", "gpt", "chatbot")
OTHER_ROLES = ("system", "developer", "user", "human", "tool", "function")

_CHAT_ROLES = {"human": "user", "aimessagechunk": "assistant"} | dict.fromkeys(ASSISTANT_ROLES, "assistant")
_TEXT_TYPES = (None, "text", "output_text", "input_text", "refusal")
_CALL_TYPES = ("function", "function_call", "tool_use", "tool_call", "tool-call")
_REASONING_TYPES = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_MEDIA_KEYS = ("image", "image_url", "file", "file_data", "document", "source", "toolResult", "tool_use_id")
_CONTENT_KEYS = ("content", "parts", "tool_calls", "function_call")
_FINISH_KEYS = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")


def role_of(message: Json) -> str | None:
    """The role by its Chat Completions name, or None if this is not a message."""
    message = _unwrapped(message)
    role = first(message, "role", "from")
    if not role and value_at(message, "content") is not None:  # LangChain calls it the type.
        role = first(message, "type")
    role = role.strip().lower() if isinstance(role, str) else None
    return _CHAT_ROLES.get(role or "", role if role in OTHER_ROLES else None)


def message_outputs(message: Record, stated_reason: Json = None) -> list[Output]:
    """Each tool call's arguments or, if there are none, the text. Reasoning is left out."""
    message = _unwrapped(message)
    metadata = message.get("response_metadata")
    stated_reason = stated_reason or first(message, *_FINISH_KEYS) or first(metadata, *_FINISH_KEYS)
    reason = finish_reason(
        stated_reason or value_at(metadata, "incomplete_details", "reason") or value_at(metadata, "status")
    )
    if calls := _tool_calls(message):
        return [Output(arguments, reason, name) for _, name, arguments in calls]
    text = "".join(_text(part) or "" for part in _parts(message))
    refusal = first(message, "refusal") or value_at(message, "additional_kwargs", "refusal")
    return [Output(text or as_text(refusal or ""), reason)]


def are_parts(items: Json) -> bool:
    """Whether this is a list of content blocks or tool calls, and not a reply that happens to be a list."""
    return isinstance(items, list) and bool(items) and all(map(_is_surely_part, items))


def chat_messages(messages: Json) -> list[Record]:
    """Convert a conversation to Chat Completions messages. Unknown kinds of content are kept as they are."""
    if isinstance(messages := parsed(messages), str):
        return [{"role": "user", "content": messages}]
    if isinstance(value_at(messages, 0), list):
        messages = messages[0]  # LangChain logs a batch of one conversation.
    found = messages if isinstance(messages, list) else []
    return [_chat_message(_unwrapped(each), role) for each in found if (role := role_of(each))]


def text_of(message: Json) -> str:
    return "".join(_text(part) or "" for part in _parts(message)) if isinstance(message, dict) else ""


def _read(record: Record) -> Call | None:
    message = record["message"] if isinstance(record.get("message"), dict) else record
    fields = _unwrapped(message)
    if role_of(message) != "assistant" or fields.keys().isdisjoint(_CONTENT_KEYS):
        return None
    metadata = fields.get("response_metadata")
    ollama_usage = {"input": record.get("prompt_eval_count"), "output": record.get("eval_count")}
    usage = (
        first(fields, "usage_metadata")
        or value_at(record, "usage", "tokens")
        or record.get("usage")
        or ollama_usage
    )
    return Call(
        message_outputs(message, first(record, *_FINISH_KEYS)),
        model=record.get("model") or first(metadata, "model_name", "model"),
        usage=read_usage(usage),
    )


def _chat_message(message: Record, role: str) -> Record:
    parts = [part for part in _parts(message) if not _is_reasoning(part) and not _tool_call(part)]
    texts = list(map(_text, parts))
    content: Json = "".join(filter(None, texts))
    if None in texts:
        content = [
            _attachment(part) if text is None else {"type": "text", "text": text}
            for part, text in zip(parts, texts, strict=True)
        ]
    converted = {"role": role, "content": content}
    if calls := _tool_calls(message):
        converted["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id, name, arguments in calls
        ]
    return converted | {key: message[key] for key in ("tool_call_id", "name") if message.get(key)}


def _attachment(part: Json) -> Json:
    inline = first(part, "inlineData", "inline_data")  # Gemini.
    kind, data = first(inline, "mimeType", "mime_type"), value_at(inline, "data")
    if image := value_at(part, "image", "source", "bytes"):  # Bedrock Converse.
        kind, data = f"image/{part['image'].get('format')}", image
    if not (isinstance(kind, str) and isinstance(data, str)):
        return part
    url = f"data:{kind};base64,{data}"
    if kind.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"file_data": url}}


def _unwrapped(message: Json) -> Json:
    """The fields of a message that LangChain serialized, in either of its forms; else the value itself."""
    if isinstance(fields := value_at(message, "kwargs"), dict) and "lc" in message:
        class_name = str(value_at(message, "id", -1))
        return {"type": class_name.removesuffix("Chunk").removesuffix("Message"), "content": ""} | fields
    inner_type = value_at(message, "data", "type")
    return message["data"] if inner_type and inner_type == message.get("type") else message


def _parts(message: Record) -> list[Json]:
    content = first(message, "content", "parts", "value")
    if isinstance(content, list) and (not content or "parts" in message or any(map(_is_part, content))):
        return content
    # Some loggers replace the text with its parsed value.
    return [] if content is None else [as_text(content)]


def _is_part(item: Json) -> bool:
    if not isinstance(item, dict):
        return False
    return (
        _text(item) is not None or _is_reasoning(item) or bool(_tool_call(item) or first(item, *_MEDIA_KEYS))
    )


def _is_surely_part(item: Json) -> bool:
    """Stricter than `_is_part`, for a list that is not known to be inside a message."""
    if value_at(item, "type") == "function":
        return isinstance(item.get("function"), dict)
    return bool(
        _tool_call(item) or _is_reasoning(item) or (value_at(item, "type") and _text(item) is not None)
    )


def _text(part: Json) -> str | None:
    if isinstance(part, str):
        return part
    if not isinstance(part, dict) or _is_reasoning(part) or part.get("type") not in _TEXT_TYPES:
        return None
    keys = ("text", "content", "refusal") if part.get("type") else ("text",)
    return next((part[key] for key in keys if isinstance(part.get(key), str)), None)


def _is_reasoning(part: Json) -> bool:
    if not isinstance(part, dict):
        return False
    is_marked = part.get("thought") is True or part.get("phase") == "commentary"
    return is_marked or part.get("type") in _REASONING_TYPES or "reasoningContent" in part


def _tool_calls(message: Record) -> list[tuple[Json, str, str]]:
    """The id, name and arguments of each call. Some tools record a call in two places, so one is chosen."""
    for items in _places_of_calls(message):
        if calls := [call for item in items if (call := _tool_call(item))]:
            return calls
    return []


def _places_of_calls(message: Record) -> Iterator[list[Json]]:
    for fields in (message, message.get("additional_kwargs") or {}):
        listed = [
            *(parsed(first(fields, "tool_calls", "toolCalls")) or ()),
            *(fields.get("invalid_tool_calls") or ()),
        ]
        listed += [fields["function_call"]] if fields.get("function_call") else []
        yield [call | {"type": "function"} for call in listed]
    yield _parts(message)


def _tool_call(item: Json) -> tuple[Json, str, str] | None:
    """The call's id, name and arguments, or None if the item is no call."""
    call = first(item, "toolUse", "functionCall", "function_call")
    if call is None and value_at(item, "type") in _CALL_TYPES:
        call = item["function"] if isinstance(item.get("function"), dict) else item
    if not isinstance(call, dict):
        return None
    name = first(call, "name", "function", "toolName")
    keys = [key for key in ("arguments", "args", "input") if call.get(key) is not None]
    if not keys and call is item and name is None:  # It has the type of a call, but nothing else of one.
        return None
    return (
        item.get("id") or call.get("toolUseId"),
        as_text(name or ""),
        as_text(call[keys[0]] if keys else {}),
    )


MESSAGE = LogFormat("chat messages", ("role", "message", "lc kwargs", "type content", "type data"), _read)
