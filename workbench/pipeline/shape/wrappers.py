"""Recognises what stands around the answer with no content of its own.

A wrapper is one key, as in `{"result": ...}`. An envelope is what APIs put around an answer: a tool call, a
JSON-RPC request or content blocks. It may be nested in others, and is opened only if it holds exactly one
call, or no call and exactly one text.
"""

import re
from typing import NamedTuple

from workbench.core.values import Json, same
from workbench.core.words import fold
from workbench.schema.index import Outline

_PLAIN_LABELS = frozenset({"", "result", "results", "data", "response", "output", "answer", "value", "json"})
# A value under one of these keys is not the answer, even if it fits the schema.
_NOT_AN_ANSWER = re.compile(r"(?:error|refusal|example).*|draft|thoughts?|thinking|reasoning", re.IGNORECASE)
_CALL_KEYS = frozenset({"name", "type", "id", "call_id", "tool", "tool_name", "function"})
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_SCHEMA_KEYS = frozenset(
    {"type", "title", "description", "required", "additionalProperties", "$schema", "$defs"}
)

# Keys are compared in lower case without separators, so that `toolUseId` and `tool_use_id` are one.
_CALLEES = ("tool", "function", "action")
_NAMES = frozenset({"name", "method", "recipientname", *_CALLEES, *(f"{word}name" for word in _CALLEES)})
_ARGUMENTS = frozenset(
    prefix + word
    for prefix in ("", *_CALLEES)
    for word in ("arguments", "parameters", "params", "args", "input")
)
_BOOKKEEPING = frozenset(
    {"type", "id", "callid", "toolcallid", "tooluseid", "index", "jsonrpc", "status", "role", "phase",
     "annotations", "logprobs", "thoughtsignature", "extras", "servername", "iserror", "caller",
     "citations", "cachecontrol"}
)  # fmt: skip
_HOLD_CALLS = frozenset(
    {"toolcalls", "toolcall", "tooluses", "tooluse", "functioncall", "function", "action", "command"}
)
_HOLD_BLOCKS = frozenset({"content", "parts"})
_ENVELOPE_KEYS = _NAMES | _ARGUMENTS | _HOLD_CALLS | _HOLD_BLOCKS | {"text", "result"}
# ReAct and its kin put one of these beside a call.
THOUGHT_KEYS = frozenset(
    {"thought", "observation", "thoughts", "thinking", "reasoning", "rationale", "explanation"}
)
_TEXT_TYPES = ("text", "output_text")
_THOUGHT_TYPES = ("reasoning", "thinking", "redacted_thinking", "thought", "reasoning_content")


def is_plain_label(label: str) -> bool:
    return label.lower() in _PLAIN_LABELS or label in _ARGUMENT_KEYS


def is_filled_schema(value: Json, outline: Outline) -> bool:
    """Whether it is a copy of the schema with the answer under `properties`.

    If the answer has a field such as `title`, the copy may be valid, with the schema's title for a value.
    """
    if not (isinstance(value, dict) and isinstance(inner := value.get("properties"), dict)):
        return False
    if "properties" in outline.keys or value.get("type") != "object":
        return False
    return value.keys() - {"properties"} <= _SCHEMA_KEYS and not outline.keys.isdisjoint(map(fold, inner))


def wrapped(value: Json, outline: Outline) -> tuple[str, Json] | None:
    """The wrapper's key (empty for a one-item list) and its content, if `value` may be a wrapper."""
    if isinstance(value, list):
        if len(value) != 1:
            return None
        is_call = isinstance(value[0], dict) and len(value[0]) == 1  # As in [{"water": {...}}].
        call = wrapped(value[0], outline) if is_call and outline.keys else None
        return call if call and isinstance(call[1], dict) else ("", value[0])
    if not isinstance(value, dict):
        return None
    # A key that the schema declares holds a part of the answer, so it is never a wrapper.
    for key in (*value,) if len(value) == 1 else (*_ARGUMENT_KEYS, "properties"):
        if key in value and fold(key) not in outline.keys and not _NOT_AN_ANSWER.fullmatch(key):
            others = value.keys() - {key}
            if key == "properties" and others <= _SCHEMA_KEYS and value.get("type", "object") == "object":
                return key, value[key]
            if (
                key != "properties"
                and others <= _CALL_KEYS
                and all(isinstance(value[other], str) for other in others)
            ):
                return key, value[key]
    return None


class EnvelopeContents(NamedTuple):
    calls: list[tuple[Json, Json]]  # The name and the arguments of each different call.
    texts: list[str]


def envelope_contents(value: Json) -> EnvelopeContents | None:
    """The calls and texts in an envelope, without thoughts and commentary. None if it is no envelope."""
    found = EnvelopeContents([], [])
    return found if _collect(value, found) else None


def _has_a_call(value: dict[str, Json]) -> bool:
    return any(
        fold(key) in _ARGUMENTS or (fold(key) in _HOLD_CALLS and isinstance(item, dict | list))
        for key, item in value.items()
    )


def _collect(value: Json, found: EnvelopeContents) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, dict) and _collect(item, found) for item in value)
    if not isinstance(value, dict) or len(value) > 8:
        return False
    kind = value.get("type")
    if kind in _THOUGHT_TYPES or (value.get("thought") is True and "text" in value):
        return True
    if value.get("phase") == "commentary" or value.keys() == {"reasoningContent"}:
        return True
    own = {}
    for key, item in value.items():
        name = key.replace("_", "").replace(" ", "").lower()
        if item is None or name in _BOOKKEEPING:
            continue
        if name in THOUGHT_KEYS and _has_a_call(value):
            continue
        if name not in _ENVELOPE_KEYS:
            return False
        own[name] = item
    if len(own) == 2 and (names := own.keys() & _NAMES) and (arguments := own.keys() & _ARGUMENTS):
        call = own[names.pop()], own[arguments.pop()]
        if not (isinstance(call[0], str) and isinstance(call[1], dict | list | str)):
            return False
        if call[0] == "tools/call":  # MCP: the request's parameters are themselves a call.
            return _collect(call[1], found)
        if len(found.calls) < 2 and not any(same(list(call), list(other)) for other in found.calls):
            found.calls.append(call)
        return True
    if own.keys() == {"text"} and isinstance(own["text"], str) and kind in (*_TEXT_TYPES, None):
        found.texts.append(own["text"])
        return True
    if isinstance(own.get("content"), str) and value.get("role") == "assistant":
        found.texts.extend(filter(None, [own.pop("content")]))
        if not own:
            return True
    holders = _HOLD_CALLS | _HOLD_BLOCKS | ({"result"} if "jsonrpc" in value else set())
    return bool(own) and own.keys() <= holders and all(_collect(item, found) for item in own.values())
