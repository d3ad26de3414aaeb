"""DSPy's field markers: `[[ ## zone ## ]]`, each followed by its value, and then `[[ ## completed ## ]]`."""

import re

from workbench.pipeline.notations.base import (
    Found,
    ReplyText,
    failing,
    object_json,
    typed,
    unclear_token,
    unreadable,
    without_end_tokens,
)
from workbench.pipeline.parsing import reasoning
from workbench.pipeline.parsing.decoding import read_encoded

# One side of a marker may have too few or too many brackets or hashes, and the whole may be in bold.
_LEFT = r"(?:\[{2,4}+ ?+#{2,4}+|(?:\[\[?+ ?+#?+|\[?+ ?+##)(?=[\w -]{1,100}+## ?+\]\]))"
_RIGHT = r"(?:#{0,4}+ ?+\]{1,4}+|## ?+(?=\n))"
START = re.compile(rf"(?:\*\*)?{_LEFT} ?+(\w[\w -]{{0,100}}?) ?+{_RIGHT}(?:\*\*(?!\S))?")

_REASONING_ENDS = re.compile(reasoning.CLOSING, re.IGNORECASE)
_REASONING = re.compile(rf"{reasoning.TAG_NAMES}|rationale", re.IGNORECASE)
_DAMAGED_MARKER = re.compile(r"\[\[ ?##|## ?\]\]|(?:^|\n)\[\[? ?#?\Z")


def read(source: ReplyText, first: re.Match[str]) -> Found | None:
    text = source.text
    if _is_end(first, source):
        return None
    fields: list[tuple[str, str]] = []
    marker, end, closed = first, len(text), False
    while following := START.search(text, marker.end()):
        source.budget.spend(8)
        value = text[marker.end() : following.start()]
        if value.strip() or following[1] != marker[1]:  # Otherwise the marker was doubled.
            fields.append((marker[1], value))
        if closed := _is_end(marker := following, source):
            end = marker.end()
            break
    else:
        if "```" in text[max(0, first.start() - 30) : first.start()] and text.rstrip().endswith("```"):
            end = text.rindex("```")
        last_value, token = without_end_tokens(text[marker.end() : end])
        if token:
            return failing(first.start(), end, unclear_token(token))
        fields.append((marker[1], last_value))
    if _is_draft(fields):
        return None
    # ChainOfThought adds a reasoning field to the user's own.
    fields = [
        (name, value) for name, value in fields if source.declares(name) or not _REASONING.fullmatch(name)
    ]

    def to_json() -> str:
        if not fields:
            raise unreadable("it has no field besides the reasoning", cause="no_answer")
        return object_json((name, _value(name, value.strip(), source)) for name, value in fields)

    return Found(first.start(), end, to_json, closed)


def _is_draft(fields: list[tuple[str, str]]) -> bool:
    """Whether the first markers are in reasoning that has no opening tag, and all come again after it."""
    for index, (_, value) in enumerate(fields):
        if _REASONING_ENDS.search(value):
            later = {name for name, _ in fields[index + 1 :]}
            return later.issuperset(name for name, _ in fields[: index + 1])
    return False


def _is_end(marker: re.Match[str], source: ReplyText) -> bool:
    if marker[1] != "completed":
        return False
    # A schema may have a field of this name too. The end marker is the one without a value.
    return not (source.declares("completed") and source.text[marker.end() : marker.end() + 50].strip())


def _value(name: str, text: str, source: ReplyText) -> str:
    if _DAMAGED_MARKER.search(text):
        raise unreadable(f"the value of {name} holds a part of another marker")
    if tag := _REASONING_ENDS.search(text):
        raise unreadable(f"{tag[0]} may end the reasoning or be a part of {name}", cause="ambiguous")
    if text == f"{{{name}}}":
        raise unreadable(f"{text} is the prompt's placeholder, not a value", cause="no_answer")
    field = source.root.child(name)
    if not field.types and (reading := read_encoded(text, source.budget, tolerant=True)):
        return reading.json
    return typed(text, field, source)
