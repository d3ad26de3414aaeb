"""What an application's request asks for: its messages, its output format and its tools."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from workbench.core.messages import Api, Message
from workbench.core.values import Json
from workbench.errors import InputError
from workbench.providers.bodies import APIS
from workbench.providers.fields import pick


@dataclass(frozen=True, slots=True)
class Format:
    """One form of structured answer: a response format, or the arguments of a tool."""

    mode: Literal["text", "json", "strict", "tool"]
    name: str | None = None
    schema: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class AppRequest:
    api: Api
    body: dict[str, Any]
    model: str
    messages: tuple[Message, ...]  # In the Chat Completions form, with text only.
    format: Format | None  # The response format, if there is one.
    tools: dict[str, Format]
    forced_tool: str | None  # The one tool that the model must call.
    must_call_a_tool: bool

    @property
    def row(self) -> dict[str, str]:
        """The run's input: the last user message."""
        texts = (message["content"] for message in reversed(self.messages) if message["role"] == "user")
        return {"input": next(texts, "")}

    @property
    def instructions(self) -> str:
        system = (each["content"] for each in self.messages if each["role"] in ("system", "developer"))
        return "\n\n".join(system)


def read_app_request(api: Api, content: bytes | str) -> AppRequest:
    try:
        body = json.loads(content)
        chat = APIS[api].to_chat(json.loads(content))
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        raise InputError("The request is not a JSON body that this API defines.") from None
    tools = {tool.name: tool for tool in _tools(chat) if tool.name}
    forced = pick(chat, str, "tool_choice", "function", "name") or pick(chat, str, "function_call", "name")
    is_required = chat.get("tool_choice") == "required"
    return AppRequest(
        api=api,
        body=body,
        model=pick(body, str, "model") or "unknown",
        messages=tuple(map(_text_only, pick(chat, list, "messages") or ())),
        format=_format(pick(chat, dict, "response_format") or {}),
        tools=tools,
        forced_tool=forced or (next(iter(tools)) if is_required and len(tools) == 1 else None),
        must_call_a_tool=is_required or forced is not None,
    )


def _format(form: dict[str, Json]) -> Format | None:
    if form.get("type") == "json_schema":
        details = pick(form, dict, "json_schema") or form
        return Format("strict", pick(details, str, "name"), pick(details, dict, "schema"))
    if form.get("type") == "json_object":
        return Format("json", None, pick(form, dict, "schema"))  # llama.cpp takes a schema here.
    return None


def _tools(chat: dict[str, Json]) -> Iterator[Format]:
    functions = [pick(tool, dict, "function") for tool in pick(chat, list, "tools") or ()]
    for function in (*functions, *(pick(chat, list, "functions") or ())):
        yield Format("tool", pick(function, str, "name"), pick(function, dict, "parameters"))


def _text_only(message: Json) -> Message:
    """The run keeps the whole body too, so an image or a file is only named here."""
    parts = pick(message, list, "content") or ()
    texts = (pick(part, str, "text") or f"[{pick(part, str, 'type') or 'part'}]" for part in parts)
    shown = {"role": pick(message, str, "role"), "content": pick(message, str, "content") or "\n".join(texts)}
    return shown | ({"tool_calls": calls} if (calls := pick(message, list, "tool_calls")) else {})
