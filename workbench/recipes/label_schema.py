"""Infer a schema from the right answers of a dataset."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from workbench.core.values import Json
from workbench.core.written_values import normalize_text
from workbench.schema.infer import covering_schema

_MAX_CHOICES = 30
_MAX_CHOICE_LENGTH = 60

Label = tuple[Json, str]  # A right answer, or a part of one, with the normalised text of its input.


def schema_from_labels(labels: Sequence[Label]) -> dict[str, Any]:
    """A field is required if every label gives it a value. A category becomes an enum."""
    schema = covering_schema([answer for answer, _ in labels])
    _refine(schema, labels)
    return schema


def _refine(schema: dict[str, Any], labels: Sequence[Label]) -> None:
    objects = [(answer, text) for answer, text in labels if isinstance(answer, dict)]
    for name, field in schema.get("properties", {}).items():
        given = [(answer[name], text) for answer, text in objects if answer.get(name) is not None]
        if len(given) < len(objects):
            schema["required"] = [each for each in schema["required"] if each != name]
            field["type"] = list(dict.fromkeys([*_types(field), "null"]))
        _refine(field, given)
    if schema.get("required") == []:
        del schema["required"]
    if "items" in schema:
        items = [(item, text) for answer, text in labels if isinstance(answer, list) for item in answer]
        _refine(schema["items"], items)
    if set(_types(schema)) - {"null"} == {"string"} and (choices := _choices(labels)):
        schema["enum"] = [*choices, *[None] * ("null" in _types(schema))]


def _types(schema: dict[str, Any]) -> list[str]:
    return schema["type"] if isinstance(schema["type"], list) else [schema["type"]]


def _choices(labels: Sequence[Label]) -> list[str]:
    """The values of a category: a few that keep recurring, and that are not just copied from the input."""
    texts = [(answer, normalize_text(answer), text) for answer, text in labels if isinstance(answer, str)]
    uses = Counter(key for _, key, _ in texts)
    # The share of values seen only once estimates how often the next input would need a new one.
    is_complete = 10 * sum(number == 1 for number in uses.values()) <= len(texts)
    is_quoted = 2 * sum(key in text for _, key, text in texts) > len(texts)
    is_short = all(len(key) <= _MAX_CHOICE_LENGTH and any(map(str.isalpha, key)) for key in uses)
    if not (2 <= len(uses) <= min(_MAX_CHOICES, len(texts) // 3) and is_complete and is_short) or is_quoted:
        return []
    spellings = Counter((key, answer.strip()) for answer, key, _ in texts)
    return sorted({key: spelling for (key, spelling), _ in reversed(spellings.most_common())}.values())
