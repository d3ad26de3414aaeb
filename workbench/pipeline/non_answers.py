"""Recognises values that may be valid but are not an answer, such as the schema itself or a template."""

import re

from workbench.core.values import Json, Location, same, walk
from workbench.pipeline.parsing.lexicon import ELLIPSIS
from workbench.pipeline.records import Problem
from workbench.schema.compiled import TYPES
from workbench.schema.index import Outline

ECHO = Problem(
    cause="no_answer",
    message="The reply is the schema itself, echoed back.",
    remedy="Reply with a value that fits the schema, not with the schema.",
)
TEMPLATE = Problem(
    cause="no_answer",
    message='The reply has "..." instead of real values.',
    remedy="Write out every value in full.",
)
STRAY = Problem(
    cause="no_answer",
    message="The value has none of the schema's fields, so rules would have to invent the whole answer.",
    remedy="Reply with a value that fits the schema.",
)
MENTIONED = Problem(
    cause="no_answer",
    message="The object is part of a sentence, and has none of the schema's fields.",
    remedy="Reply with a value that fits the schema.",
)

DOTS = re.compile(ELLIPSIS)
_PLACEHOLDER = re.compile(rf"{ELLIPSIS}|<[^<>]*+>|string|str", re.IGNORECASE)
_DEFINING = ("type", "$ref", "anyOf", "oneOf", "allOf", "enum", "const")


def is_echo(value: Json, outline: Outline) -> bool:
    if not isinstance(value, dict) or not outline.schema or not value:
        return False
    if same(value, outline.schema) or (
        "schema" not in outline.keys and same(value.get("schema"), outline.schema)
    ):
        return True
    described = value.get("properties")
    if "properties" not in outline.keys and isinstance(described, dict) and described:
        declared = {key for form in outline.root.forms for key in form.properties}
        return described.keys() <= declared and all(map(_is_schema, described.values()))
    return "$defs" in value and "$defs" in outline.schema and same(value["$defs"], outline.schema["$defs"])


def _is_schema(node: Json) -> bool:
    if not isinstance(node, dict) or not any(keyword in node for keyword in _DEFINING):
        return False
    named = node.get("type", [])
    return all(name in TYPES for name in (named if isinstance(named, list) else [named]))


def is_template(value: Json, *, as_sent: bool) -> bool:
    """Whether every string is an ellipsis.

    The test is stricter for a reply that was valid as sent: it must hold several ellipses and nothing else.
    """
    leaves = [node for _, node in walk(value) if not isinstance(node, dict | list)]
    dots = sum(isinstance(leaf, str) and bool(DOTS.fullmatch(leaf)) for leaf in leaves)
    if as_sent:
        return dots == len(leaves) > 1
    return dots == sum(isinstance(leaf, str) for leaf in leaves) > 0


def shows_the_format(value: Json, outline: Outline) -> bool:
    """Whether every string is a placeholder such as `<name>`. Any other answer is preferred to this one."""
    strings = [(location, node) for location, node in walk(value) if isinstance(node, str)]
    return bool(strings) and all(
        _PLACEHOLDER.fullmatch(text) and not _is_real_choice(location, text, outline)
        for location, text in strings
    )


def _is_real_choice(location: Location, text: str, outline: Outline) -> bool:
    """Whether a string that looks like a placeholder is an enum member, or answers a field about types."""
    if text.isalpha() and location and str(location[-1]).lower().endswith(("type", "kind")):
        return True
    return any(text in (form.members or ()) for form in outline.at(location))
