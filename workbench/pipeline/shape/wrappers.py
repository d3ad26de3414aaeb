"""Recognises a wrapper around the answer, such as `{"result": ...}`. A wrapper has no other content."""

import re

from workbench.core.values import Json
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
