"""Reads a complete response body of any supported API, such as one found in a log."""

from workbench.core.values import Json
from workbench.providers import anthropic, chat, responses
from workbench.providers.errors import ApiError
from workbench.providers.reply_builder import ReplyBuilder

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
