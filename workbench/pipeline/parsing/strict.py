"""Strict JSON. Unlike `json.loads`, it refuses NaN, overflow, repeated keys, deep nesting and surrogates."""

import json
import math
import re
from typing import Any

from workbench.core.values import Json
from workbench.pipeline.parsing.limits import MAX_DEPTH, TOO_DEEP, OverLimitError


class RepeatedKeyError(ValueError):
    pass


class NumberError(ValueError):
    pass


def _object(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    value = dict(pairs)
    if len(value) != len(pairs):
        raise RepeatedKeyError
    return value


def _float(spelling: str) -> float:
    value = float(spelling)
    if math.isinf(value) or (not value and spelling.lower().partition("e")[0].strip("-0.")):
        raise NumberError
    return value


def _constant(spelling: str) -> Any:
    raise NumberError


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_float, parse_constant=_constant)

# Raises ValueError or RecursionError.
decode_at = _DECODER.raw_decode

NOT_JSON = object()
# Checked first, because a failed parse is slower than a look at the first characters.
MAY_BE_JSON = re.compile(r'[ \t\r\n]*+(?=(?:\[\s*+)?\{\s*+["}]|\[\s*+[^{]|["\dtfn-])')

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_AS_LISTS = bytes.maketrans(b"{}", b"[]")
_LONE_ESCAPE = re.compile(
    r"(?:[^\\]++|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\(?!u[dD][89a-fA-F]).)*+\\", re.DOTALL
)


def decode_whole(text: str) -> Json:
    """The value of a text that is valid JSON and nothing else, or `NOT_JSON`."""
    if not (opening := MAY_BE_JSON.match(text)):
        return NOT_JSON
    try:
        value, end = decode_at(text, opening.end())
    except ValueError:
        return NOT_JSON
    if end < len(text) and text[end:].strip(" \t\r\n"):
        return NOT_JSON
    if end > 2 * MAX_DEPTH and too_deep(text):
        raise OverLimitError(TOO_DEEP)
    return NOT_JSON if ("\\" in text or not text.isascii()) and has_lone_surrogate(text) else value


def too_deep(valid: str) -> bool:
    """Whether valid JSON nests past the limit, at a fraction of the cost of parsing it."""
    if len(valid) <= 2 * MAX_DEPTH or valid.count("[") + valid.count("{") <= MAX_DEPTH:
        return False
    unescaped = valid.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = unescaped.translate(_AS_LISTS, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    for _ in range(MAX_DEPTH):
        brackets = brackets.replace(b"[]", b"")  # Each pass takes off the innermost level.
        if not brackets:
            return False
    return True


def has_lone_surrogate(valid: str) -> bool:
    if not valid.isascii():
        try:
            valid.encode()
        except UnicodeEncodeError:
            return True
    return ("\\ud" in valid or "\\uD" in valid) and bool(_LONE_ESCAPE.match(valid))
