"""Reads a complete request or response body of any supported API, from a log or pasted by the user."""

from types import ModuleType

from workbench.core.messages import Request
from workbench.core.values import Json
from workbench.errors import RecipeError
from workbench.providers import anthropic, chat, responses
from workbench.providers.errors import ApiError
from workbench.providers.reply_builder import ReplyBuilder

# Each module has PATH, UNSUPPORTED, `read`, `from_chat` and `to_chat`.
APIS: dict[str, ModuleType] = {"chat": chat, "responses": responses, "anthropic": anthropic}

_REPLY_FIELDS: dict[str, dict[str, type]] = {
    "chat": {"message": dict, "text": str},
    "responses": {"output": list},
    "anthropic": {"content": list},
}


def read_body(api: str, body: Json) -> list[ReplyBuilder]:
    """One reply for each choice. Raises `ApiError` if the request failed, `KeyError` if it has no reply."""
    if api == "chat" and not body.get("choices"):
        raise ApiError.from_body(body.get("error") or "the completion has no choices")
    replies = []
    for index, part in enumerate(body["choices"] if api == "chat" else [body]):
        replies.append(reply := ReplyBuilder())
        if api == "chat":
            chat.read(body, reply, index)
        else:
            (responses.read_response if api == "responses" else anthropic.read)(body, reply)
        if not any(isinstance(part.get(key), kind) for key, kind in _REPLY_FIELDS[api].items()):
            raise KeyError("The body has no reply.")
    return replies


def read_request(body: dict[str, Json]) -> Request:
    """The text messages, output format and main settings of a request."""
    listed: Json = body.get("messages", body.get("input"))
    messages = [{"role": "user", "content": listed}] if isinstance(listed, str) else listed
    messages = [{"role": "system", "content": body.get("instructions") or body.get("system")}, *messages]
    limits = (body.get(key) for key in ("max_completion_tokens", "max_output_tokens", "max_tokens"))
    return Request(
        messages=tuple({"role": each["role"], "content": _text(each.get("content"))} for each in messages),
        temperature=body.get("temperature"),
        max_tokens=next(filter(None, limits), None),
        **_mode_and_schema(body),
    )


def _text(content: Json) -> str:
    if not isinstance(content, list):
        return "".join([content or ""])
    if any("text" not in part for part in content):
        raise RecipeError(
            "The request contains an image, audio or a file. Remove it: recipes take only text."
        )
    return "\n".join(part["text"] for part in content)


def _mode_and_schema(body: dict[str, Json]) -> dict[str, Json]:
    form: Json = body.get("response_format") or (body.get("text") or {}).get("format") or {}
    if form.get("type") == "json_schema":
        return {"mode": "strict", "schema": form.get("json_schema", form)["schema"]}
    if form.get("type") == "json_object":
        return {"mode": "json", "schema": form.get("schema")}
    tools = [tool.get("function", tool) for tool in body.get("tools") or ()]
    if isinstance(choice := body.get("tool_choice"), dict):
        tools = [tool for tool in tools if tool.get("name") == choice.get("function", choice).get("name")]
    if len(tools) == 1:
        return {"mode": "tool", "schema": tools[0].get("parameters") or tools[0].get("input_schema")}
    return {}
