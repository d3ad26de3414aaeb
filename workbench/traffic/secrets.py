"""Find the keys in a call, so that none of them is stored. Nothing else is removed."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from workbench.core.attachments import is_web_address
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
# Local servers want a key and ignore it, so people type a word that a prompt may well hold too.
_PLACEHOLDER = re.compile(
    r"(?i)(ollama|lm.?studio|vllm|llama.?cpp|local(host)?|empty|none|null|dummy|fake|test(ing)?|placeholder"
    r"|unused|ignored?|any(thing)?|whatever|string|default|openai|anthropic|n/a|not?.(needed|required|used|key))"
)
_LIKE_A_WORD = re.compile(r"[A-Za-z]{1,5}|\d{1,5}|.{1,3}")  # It could stand in any text by chance.
_SHORTEST_UNIQUE_KEY = 12  # A shorter one could be part of another word or number.
# In JSON and in addresses, the character before a word may be written as an escape.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=\\u[0-9A-Fa-f]{4}))"
_INTRODUCTION = r"(?i:key|token|password|secret|bearer|authorization)(?: is| was)?[ :=]{1,3}[\\\"'`]{0,4}"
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
            elif name in _CONTENT_FIELDS:
                continue
            elif isinstance(value, str) and is_web_address(value):  # Such as an MCP server's.
                secrets += _keys_in_address(value)
            else:
                pending.append(value)
    return tuple(secrets)


def redact(text: str, secrets: Iterable[str]) -> str:
    """Also where a key's punctuation is escaped, as in JSON, in JSON within JSON, or in an address."""
    for secret in sorted(set(secrets), key=len, reverse=True):
        if not _PLACEHOLDER.fullmatch(secret):
            text = _pattern(secret).sub(rf"\g<before>{_REMOVED}", text)
    return text


def redact_data(data: Json, secrets: Sequence[str]) -> Json:
    if isinstance(data, dict):
        return {redact(name, secrets): redact_data(each, secrets) for name, each in data.items()}
    if isinstance(data, list):
        return [redact_data(each, secrets) for each in data]
    if isinstance(data, str):
        return redact(data, secrets)
    is_key = type(data) is int and redact(str(data), secrets) == _REMOVED
    return _REMOVED if is_key else data


def redact_error(message: str, secrets: Sequence[str]) -> str:
    """A server that refuses a key may quote it in any words, so here even one like a word is removed."""
    for secret in filter(_LIKE_A_WORD.fullmatch, secrets):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", _REMOVED, message)
    return redact(message, secrets)


@lru_cache(maxsize=64)
def _pattern(secret: str) -> re.Pattern[str]:
    """The group `before` stays. A key that is like a word is removed only where the text calls it a key."""
    spellings = "".join(map(_any_spelling, secret))
    if len(secret) >= _SHORTEST_UNIQUE_KEY:
        return re.compile(f"(?P<before>){spellings}")
    before = _INTRODUCTION if _LIKE_A_WORD.fullmatch(secret) else _WORD_START
    return re.compile(f"(?P<before>{before}){spellings}(?![A-Za-z0-9])")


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
            if value.lower().startswith("basic "):
                with suppress(ValueError):
                    user, _, password = b64decode(value.split()[-1]).decode().partition(":")
                    yield from filter(None, [password or user])


def _keys_in_address(address: str) -> Iterator[str]:
    with suppress(ValueError):
        parts = urlsplit(address)
        yield from filter(None, [parts.password])
        yield from (value for name, value in parse_qsl(parts.query) if _is_credential(name, value))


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
