"""Find the keys in a call, so that none of them is stored. Nothing else is removed."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from workbench.core.values import Json, walk

# These are matched against a name's words, in lower case and joined by "_".
_CREDENTIAL = re.compile(
    r"(^|_)(auth|authorization|secret|password|passwd|credentials?|apikey|sig|signature)$"
    r"|(^|_)(api|access|secret|private|subscription|virtual|functions|master|license|auth)_key(_id)?$"
    r"|(^|_)(api|access|auth|authorization|bearer|session|security|refresh)_token$"
)
_MAYBE_CREDENTIAL = re.compile(r"(^|_)(key|token|session|sessionid|sid)$")
_IDENTIFIER = re.compile(r"idempoten|cache|dedup|partition|routing|page_")
_MAKERS_PREFIX = re.compile(r"(sk|pk|gsk|xai|hf|gh[a-z])[-_]|AIza|eyJ")
# The user's own content, and schemas, where a field may be called `password` and hold none.
_CONTENT_FIELDS = frozenset(
    {"messages", "input", "system", "instructions", "prompt", "prediction", "documents"}
    | {"schema", "parameters", "input_schema", "input_examples", "json_schema", "guided_json"}
)
_HEADER_FIELDS = ("headers", "extra_headers", "default_headers")
# Local servers take placeholder keys such as "ollama" or "not-needed". Removing such a word from prompts
# and replies would damage them, so a short key is removed from error messages only.
_SHORTEST_REAL_KEY = 12
_SHORTEST_RANDOM_KEY = 20
_REMOVED = "[key removed]"


def find_secrets(headers: Iterable[tuple[bytes, bytes]], query: bytes) -> tuple[str, ...]:
    pairs = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers]
    return tuple(_keys_among([*pairs, *parse_qsl(query.decode("latin-1"))]))


def remove_credentials(body: dict[str, Any]) -> tuple[str, ...]:
    """Delete the fields that hold a credential. Returns the keys in them, which other texts may repeat."""
    secrets: list[str] = []
    pending: list[Json] = [body]
    while pending:
        holder = pending.pop()
        if isinstance(holder, list):
            pending += holder
        for name, value in list(holder.items()) if isinstance(holder, dict) else ():
            if name in _HEADER_FIELDS:
                secrets += _keys_among(_named_texts(name, holder.pop(name)))
            elif isinstance(value, str | dict) and _is_credential(name, str(value)):
                texts = _named_texts(name, holder.pop(name))
                secrets += _keys_among(texts)
            elif name not in _CONTENT_FIELDS:
                pending.append(value)
    return tuple(secrets)


def redact(text: str, secrets: Iterable[str], shortest: int = _SHORTEST_REAL_KEY) -> str:
    """Also where a key's punctuation is escaped, as in JSON, in JSON within JSON, or in an address."""
    for secret in sorted(set(secrets), key=len, reverse=True):
        if len(secret) >= shortest:
            text = _pattern(secret).sub(_REMOVED, text)
    return text


def redact_data(data: Json, secrets: Iterable[str]) -> Json:
    return json.loads(redact(json.dumps(data), secrets))


@lru_cache(maxsize=64)
def _pattern(secret: str) -> re.Pattern[str]:
    return re.compile("".join(map(_any_spelling, secret)))


def _any_spelling(character: str) -> str:
    if character.isalnum():
        return character
    code = ord(character)
    return rf"(?:\\{{0,7}}{re.escape(character)}|\\{{1,4}}u(?i:{code:04x})|%(?i:{code:02x}))"


def _keys_among(pairs: Iterable[tuple[str, str]]) -> Iterator[str]:
    for name, value in pairs:
        if name.lower() == "cookie":
            cookies = (cookie.strip().partition("=") for cookie in value.split(";"))
            yield from (text for cookie, _, text in cookies if _is_credential(cookie, text))
        elif value.strip() and (name.lower() in ("key", "token") or _is_credential(name, value)):
            yield value.split()[-1]  # The scheme before it, such as "Bearer", is no secret.


def _is_credential(name: str, value: str) -> bool:
    """Many a "key" or "token" only identifies something, so such a name counts only with a random value."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).lower()
    if _CREDENTIAL.search(words):
        return True
    if not _MAYBE_CREDENTIAL.search(words) or _IDENTIFIER.search(words):
        return False
    runs = re.findall(r"[A-Za-z0-9+/]+", value)
    is_random = any(len(run) >= _SHORTEST_RANDOM_KEY and not (run.isalpha() or run.isdigit()) for run in runs)
    return value.isascii() and " " not in value and (is_random or bool(_MAKERS_PREFIX.match(value)))


def _named_texts(name: str, value: Json) -> Iterator[tuple[str, str]]:
    for location, node in walk(value, (name,)):
        if isinstance(node, str):
            yield str(location[-1]), node
