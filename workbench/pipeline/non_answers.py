"""Recognises values that may be valid but are not an answer, such as the schema itself or a template."""

import re

from workbench.core.values import Json, Location, dump, json_path, node_at, same, scalars, shorten, walk
from workbench.core.words import fold
from workbench.pipeline.parsing.lexicon import ELLIPSIS, STRING
from workbench.pipeline.records import Problem
from workbench.pipeline.shape.wrappers import envelope_contents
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
DIFFERENT_CALLS = Problem(
    cause="ambiguous",
    message="The reply holds different tool calls, and choosing one would be a guess.",
    remedy="Reply with exactly one JSON value.",
)
FILLED_SCHEMA = Problem(
    cause="no_answer",
    message='The reply copies the layout of the schema, with its values under "properties".',
    remedy="Reply with only the fields and their values.",
)

DOTS = re.compile(ELLIPSIS)
_PLACEHOLDER = re.compile(rf"{ELLIPSIS}|<[^<>]*+>|string|str", re.IGNORECASE)
_FILL_IN = re.compile(
    r"<(?:(?:your|insert|enter|fill)[ _][^<>]*+|[^<>]* here|blank|placeholder|string|value)>", re.IGNORECASE
)
_LEAKED_PARAMETER = re.compile(r"""</\w{1,60}+>\s*+<(?:parameter(?:=| name=")|arg_key>)([\w-]++)""")
MAY_HAVE_THOUSANDS = re.compile(r",(?<=[0-9],)[0-9]{3}(?![0-9])")
_GROUPED = r"(?:-?[0-9]{1,3}+(?:,[0-9]{3}(?![0-9]))++(?:\.[0-9]++)?+|-?[0-9.]++|null)"
_SPACED_NUMBERS = re.compile(rf"{STRING}?|(\[\s*+(?:{_GROUPED} ?,\s++)++{_GROUPED},?\s*+\])", re.DOTALL)
_TOKEN_MARKS = re.compile("[ĠĊ▁]")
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
    leaves = [node for _, node in scalars(value)]
    dots = sum(1 for leaf in leaves if isinstance(leaf, str) and DOTS.fullmatch(leaf))
    if as_sent:
        return dots > 1 and dots == len(leaves)
    return dots > 0 and dots == sum(1 for leaf in leaves if isinstance(leaf, str))


def placeholder(value: Json, outline: Outline) -> Problem | None:
    """The first string that was left as a blank to fill in: `<your answer>`, or the field's own name."""
    for location, node in walk(value):
        if not (isinstance(node, str) and node.startswith("<") and node.endswith(">")):
            continue
        is_own_name = location and fold(node[1:-1]) == fold(str(location[-1]))
        if (is_own_name or _FILL_IN.fullmatch(node)) and not _is_real_choice(location, node, outline):
            message = f"{json_path(location)} is the placeholder {shorten(node)}, not a value."
            return Problem(cause="no_answer", message=message, remedy=TEMPLATE.remedy, location=location)
    return None


def swallowed_field(value: Json, outline: Outline) -> Problem | None:
    """A server that converts XML parameters to JSON can leave later fields inside an earlier one."""
    for key, item in value.items() if isinstance(value, dict) else ():
        leaked = _LEAKED_PARAMETER.search(item) if isinstance(item, str) else None
        if "<arg_" in key or (leaked and fold(leaked[1]) in outline.keys and leaked[1] not in value):
            message = f"{json_path((key,))} holds the markup of another field, whose value would be lost."
            return Problem(cause="syntax", message=message, remedy=STRAY.remedy, location=(key,))
    return None


def unopened_envelope(value: Json, outline: Outline) -> Problem | None:
    """Tool calls or content blocks that hold no single answer, where the schema asks for something else."""
    if not outline.keys or not (found := envelope_contents(value)):
        return None
    records = value if isinstance(value, list) else [value]
    if all(fold(key) in outline.keys for record in records for key in record):
        return None
    if len(found.calls) > 1:
        return DIFFERENT_CALLS
    if found.calls or found.texts or "type" in outline.keys:
        return None
    message = "The reply has no value outside its reasoning."
    return Problem(cause="no_answer", message=message, remedy=STRAY.remedy)


def thousands_in_list(text: str, start: int, end: int) -> Problem | None:
    """A list such as `[1,480, 2,315]`, whose spacing shows that some commas may be thousands separators."""
    if not MAY_HAVE_THOUSANDS.search(text, start, end):
        return None
    for found in _SPACED_NUMBERS.finditer(text, start, end):
        if found[1] and MAY_HAVE_THOUSANDS.search(found[1]):
            message = f"In {shorten(found[1])}, a comma may separate thousands or two numbers."
            remedy = "Write numbers without thousands separators."
            return Problem(cause="ambiguous", message=message, remedy=remedy, span=found.span())
    return None


def misplaced_field(value: Json, outline: Outline) -> Problem | None:
    """An absent field's key in the object beside it, as when that object's closing brace was left out."""
    for location, node in walk(value):
        if not (isinstance(node, dict) and location and isinstance(location[-1], str)):
            continue
        parent = node_at(value, location[:-1])
        own = {key for form in outline.at(location) for key in form.properties}
        absent = {key for form in outline.at(location[:-1]) for key in form.properties if key not in parent}
        for key in sorted(absent.intersection(node) - own):
            message = (
                f"A brace is missing, and {dump(key)} may belong after {json_path(location)}, not in it."
            )
            return Problem(cause="syntax", message=message, remedy="Close every object.", location=location)
    return None


def undecoded_tokens(text: str, start: int, end: int) -> Problem | None:
    """A tokenizer's marks for a space or a line break, both inside the value and right beside it."""
    beside = text[max(0, start - 1) : start] + text[end : end + 1]
    if not (_TOKEN_MARKS.search(beside) and (mark := _TOKEN_MARKS.search(text, start, end))):
        return None
    message = f"The reply has {mark[0]} for a space or a line break, so the server did not decode its tokens."
    return Problem(cause="syntax", message=message, remedy="Check the server's tokenizer.", span=mark.span())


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
