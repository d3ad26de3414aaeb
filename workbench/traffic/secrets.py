"""Find the keys in a call, so that none of them is stored."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import parse_qsl

from workbench.providers.fields import pick

_SECRET_NAME = re.compile(r"auth|key|secret|password|cookie|token$|sig$", re.IGNORECASE)
# Fields of a body, or of one of its MCP servers, that hold a credential.
_SECRET_FIELDS = ("api_key", "authorization", "authorization_token", "headers", "extra_headers")
# Local servers take placeholder keys such as "ollama" or "not-needed". Removing such a word from prompts
# and replies would damage them, so a short key is removed from error messages only.
SHORTEST_REAL_KEY = 12
_REMOVED = "[key removed]"


def find_secrets(headers: Iterable[tuple[bytes, bytes]], query: bytes) -> tuple[str, ...]:
    pairs = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers]
    pairs += parse_qsl(query.decode("latin-1"))
    # The last word, because the scheme before it ("Bearer") is no secret.
    return tuple(value.split()[-1] for name, value in pairs if value.strip() and _SECRET_NAME.search(name))


def redact(text: str, secrets: Iterable[str], shortest: int = SHORTEST_REAL_KEY) -> str:
    for secret in secrets:
        if len(secret) >= shortest:
            text = text.replace(secret, _REMOVED)
    return text


def remove_credentials(body: dict[str, Any]) -> tuple[str, ...]:
    """Delete the fields that hold a credential. Returns their texts, which an error might quote."""
    holders = [body, *(pick(body, list, "tools") or ()), *(pick(body, list, "mcp_servers") or ())]
    removed = [
        each.pop(name) for each in holders for name in _SECRET_FIELDS if pick(each, dict) and name in each
    ]
    return tuple(_texts(removed))


def _texts(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, dict):
            yield from _texts(value.values())
        elif isinstance(value, str) and value.strip():
            yield value.split()[-1]
