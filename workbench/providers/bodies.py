"""Chooses the module for a complete request or response body, from a log or pasted by the user."""

from types import ModuleType

from workbench.core.messages import Api
from workbench.core.values import Json
from workbench.providers import anthropic, chat, responses
from workbench.providers.errors import ApiError
from workbench.providers.fields import pick
from workbench.providers.reply_builder import ReplyBuilder

# Each module has PATH, UNSUPPORTED, SDK_ARGUMENTS, `read`, `from_chat` and `to_chat`.
APIS: dict[Api, ModuleType] = {"chat": chat, "responses": responses, "anthropic": anthropic}

_ONLY_ANTHROPIC = frozenset(
    {"system", "stop_sequences", "output_config", "output_format", "anthropic_version"}
)
_ONLY_CHAT = frozenset({"response_format", "stop", "seed", "reasoning_effort", "stream_options"})
_WAITS_FOR_THE_APPLICATION = frozenset(
    {"custom_tool_call", "mcp_approval_request", "computer_call", "apply_patch_call"}
    | {"shell_call", "local_shell_call", "tool_search_call"}
)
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


def request_api(body: dict[str, Json]) -> Api:
    """Which API a request body was written for. Where two would take it alike, the model's name decides."""
    if "messages" not in body:
        return "responses"
    messages = pick(body, list, "messages") or ()
    parts = [part for message in messages for part in pick(message, list, "content") or ()]
    tools = pick(body, list, "tools") or ()
    if (
        not _ONLY_ANTHROPIC.isdisjoint(body)
        or any(pick(part, str, "type") in ("image", "document", "tool_use", "tool_result") for part in parts)
        or any(pick(tool, dict, "input_schema") is not None for tool in tools)
    ):
        return "anthropic"
    is_chat = (
        not _ONLY_CHAT.isdisjoint(body)
        or any(pick(message, str, "role") not in ("user", "assistant") for message in messages)
        or any(pick(part, str, "type") in ("image_url", "file") for part in parts)
        or any(pick(tool, dict, "function") for tool in tools)
    )
    is_claude = (pick(body, str, "model") or "").startswith("claude")
    return "anthropic" if is_claude and "max_tokens" in body and not is_chat else "chat"


def why_unfinished(data: Json) -> str | None:
    """For a response, or one event of a stream: why the answer comes only in a later response."""
    if "pause_turn" in (pick(data, str, "stop_reason"), pick(data, str, "delta", "stop_reason")):
        return "The provider paused the turn, for the application to continue."
    if pick(data, str, "status") in ("queued", "in_progress") and pick(data, list, "output") is not None:
        return "The response is being written in the background."
    output = pick(data, list, "output") or pick(data, list, "response", "output") or ()
    last = pick(output[-1], str, "type") if output else None
    if last in _WAITS_FOR_THE_APPLICATION:
        return f"The reply ends in a {last}, which the application must answer first."
    return None
