"""Turns a request in the Chat Completions format into a recipe's sections and one input row.

`running/request_import.py` uses this, and then checks the result against the original request.
"""

import json
from itertools import count
from typing import Any

from workbench.core.attachments import Attachment, is_web_address
from workbench.core.values import Json, dump
from workbench.providers.fields import pick, without
from workbench.recipes.request_fields import find_address_or_key
from workbench.recipes.sandbox import literal
from workbench.recipes.turn import SYSTEM_MESSAGE, USER_MESSAGE

_SAME_NAME = ("temperature", "top_p", "seed", "stop", "reasoning_effort")
_MAX_ESCAPES = 200
_TURN_KEYS = ("role", "content", "tool_calls", "tool_call_id", "field")
_PLAIN_SYSTEM = {"role": "system", "content": f"{{{{ {SYSTEM_MESSAGE} }}}}"}
_PLAIN_USER = {"role": "user", "content": f"{{{{ {USER_MESSAGE} }}}}"}


def read_model_settings(chat: dict[str, Any]) -> tuple[dict[str, Any], Json]:
    """The recipe's `model` section without its name, and the schema of the answer."""
    settings = {name: chat.get(name) for name in _SAME_NAME} | {"stream": chat.get("stream") is True}
    for name in ("max_tokens", "max_completion_tokens"):
        if (limit := pick(chat, int, name)) and limit > 0:
            settings |= {"max_tokens": limit, "token_parameter": name}
    form = chat.get("response_format") or {}
    if form.get("type") == "json_schema":
        fields = form["json_schema"]
        return settings | {"mode": "strict", "send_schema_as": without(fields, "schema")}, fields["schema"]
    if form.get("type") == "json_object":
        return settings | {"mode": "json"}, form.get("schema")
    if tool := _forced_tool(chat):
        schema = tool.get("parameters") or {"type": "object"}
        return settings | {"mode": "tool", "send_schema_as": without(tool, "parameters")}, schema
    return settings, None


def _forced_tool(chat: dict[str, Any]) -> Json:
    """The tool that the model must call. One that it is merely offered may be a look-up, not the answer."""
    tools = [tool.get("function") for tool in chat.get("tools") or ()]
    if name := pick(chat, str, "tool_choice", "function", "name"):
        return next((tool for tool in tools if pick(tool, str, "name") == name), None)
    return tools[0] if len(tools) == 1 and chat.get("tool_choice") == "required" else None


def read_prompt(messages: list[Json]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The recipe's `prompt` section, and the input row: the last user message's text, and any files."""
    prompt: dict[str, Any] = {}
    row: dict[str, Any] = {}
    last_user = max((index for index, each in enumerate(messages) if each["role"] == "user"), default=None)
    turns = []
    for index, message in enumerate(messages):
        text = _main_text(message)
        template = _template(text)
        if text.strip() and index == 0 and message["role"] in ("system", "developer"):
            # The instructions are trimmed when they are sent, so the turn keeps the space around them.
            before, instructions, after = text.partition(text.strip())
            prompt["instructions"] = _template(instructions)
            template = f"{_template(before)}{_PLAIN_SYSTEM['content']}{_template(after)}"
        elif text and index == last_user:
            row["input"], template = text, _PLAIN_USER["content"]
        turns.append(_turn(message, text, template, row))
    if "input" not in row:
        prompt["user"] = ""  # So that no user message is added after the turns.
    return prompt | {
        "turns": turns[turns[0] == _PLAIN_SYSTEM : -1 if turns[-1] == _PLAIN_USER else None]
    }, row


def as_examples(turns: list[Json]) -> list[dict[str, Any]]:
    """The turns as few-shot examples, if all of them are inputs and JSON answers that would be sent alike."""
    if len(turns) % 2:
        return []
    examples = []
    for asked, answered in zip(turns[::2], turns[1::2], strict=True):
        try:
            output = json.loads(answered["content"])
        except (ValueError, TypeError, RecursionError):
            return []
        text = asked["content"]
        is_plain = isinstance(text, str) and "{{" not in text and asked == {"role": "user", "content": text}
        if not is_plain or answered != {"role": "assistant", "content": dump(output)}:
            return []
        examples.append({"input": text, "output": output})
    return examples


def _template(text: str) -> str:
    """Jinja turns Windows line ends into plain ones. They are kept, unless that needs too many tags."""
    template = literal(text)
    return template.replace("\r", '{{ "\\r" }}') if text.count("\r") <= _MAX_ESCAPES else template


def _main_text(message: Json) -> str:
    """The message's text. If it has several text parts, the longest is taken to be the one that matters."""
    content = message.get("content") or ""
    texts = [content] if isinstance(content, str) else [pick(part, str, "text") or "" for part in content]
    return max(texts, key=len)


def _turn(message: Json, main_text: str, template: str, row: dict[str, Any]) -> dict[str, Any]:
    """The message with `template` in place of its main text. Its files are moved into `row`."""
    turn = {key: message[key] for key in _TURN_KEYS if message.get(key) is not None}
    if "tool_calls" not in turn:
        turn.setdefault("content", "")
    if extra := {key: value for key, value in without(message, *_TURN_KEYS).items() if _is_safe(key, value)}:
        turn["extra"] = extra
    if isinstance(content := turn.get("content"), str):
        turn["content"] = template
    elif content is not None:
        turn["content"] = parts = []
        for part in content:
            if "text" in part:
                part = part | {"text": template if part["text"] is main_text else _template(part["text"])}
            elif part["type"] in ("image_url", "file"):
                part = _attachment_part(part, row)
            if _is_safe("content", part):
                parts.append(part)
    return turn


def _attachment_part(part: dict[str, Any], row: dict[str, Any]) -> dict[str, Any]:
    kind, details = part["type"], part[part["type"]]
    details = {"url": details} if isinstance(details, str) else details
    if not (source := details.get("url") or details.get("file_data")):
        return part  # A file that was uploaded to the provider earlier, and is named by its id.
    stem = "image" if kind == "image_url" else "document"
    column = next(name for n in count(1) if (name := stem if n == 1 else f"{stem}_{n}") not in row)
    placed = without(part, "type", kind) | {"attachment": column}
    if is_web_address(source):
        row[column] = source
        placed |= {"type": "file"} if kind == "file" else {}
    else:
        row[column] = Attachment.from_data_url(source, details.get("filename"))
    return placed | ({"detail": details["detail"]} if "detail" in details else {})


def _is_safe(key: str, value: Json) -> bool:
    return find_address_or_key({key: value}) is None
