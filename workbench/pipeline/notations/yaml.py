"""A YAML document, in a code fence or as the whole reply. The schema decides the type of unquoted text.

Much prose is also valid YAML, so a document without a `yaml` fence must pass the tests in `_is_prose`.
"""

import re

from workbench.core.values import Json, shorten, walk
from workbench.errors import RecipeError
from workbench.pipeline.notations.base import (
    Field,
    Found,
    ReplyText,
    list_json,
    object_json,
    quote,
    typed,
    unclear_token,
    unreadable,
    without_end_tokens,
)
from workbench.pipeline.parsing import reasoning
from workbench.pipeline.parsing.edits import MAX_YAML_CHARACTERS
from workbench.pipeline.parsing.lexicon import END_TOKEN
from workbench.pipeline.record_fields import named_fields

START = re.compile(r"(?P<fence>```|~~~)[`~]{0,10}+ ?(?i:ya?ml)[ \t\r]*+\n(?!\s*+[{\[])")

_KEY = r"""["']?(?P<key>[^\W\d][\w $.-]{0,100}+)["']?:(?=\s|\Z)"""
_KEY_LINE = re.compile(rf"^(?P<indent>[ ]{{0,40}}+)(?P<dash>- +)?{_KEY}", re.MULTILINE)
_FIRST_KEY = re.compile(rf"(?P<indent>[ ]{{0,40}}+)(?P<dash>- +)?{_KEY}")
_FIELD_LINE = re.compile(r"^(?:\*\*)?(?P<key>\w[\w ]*+)(?:\*\*:|:\*\*|:) (?P<value>[^\r\n]++)", re.MULTILINE)
_KEPT_COLON = ":\ue000"  # Stands for ": " while the text is parsed, as YAML allows none in a plain value.
_BEFORE_COLON = re.compile(r"\b(\w++): ")
_LINE = re.compile(r"[^\n]*+\n?")
_OPENING_TAG = re.compile(r"(?:\s*+(?:<[|｜]?\w[^<>\n]{0,40}+>|assistant(?=<)|final(?=<)))++")
_CLOSING_TAGS = re.compile(r"(?:\n</\w{1,30}+>)++\s*+\Z")
_REASONING_ENDS = re.compile(reasoning.CLOSING, re.IGNORECASE)
_PLACEHOLDER = re.compile(rf"(?!{END_TOKEN})<[^<>]*+>")
_IDENTIFIER = re.compile(r"[a-z_][\w.-]*+")
_ASKS_OR_REFUSES = re.compile(
    r"\b(?:cannot|can['’]t|could(?: not|n['’]t)|unable|not able|do(?: not|n['’]t)|sorry"
    r"|need|missing|example|template|would be)\b",
    re.IGNORECASE,
)
_BOOLEAN_WORDS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_NULLS = ("", "~", "null", "Null", "NULL")
# The YAML parser is written in Python, and is slower than the JSON reader.
_STEPS_PER_DOCUMENT, _STEPS_PER_CHARACTER = 300, 4


class _Plain(str):
    """A scalar without quotes, whose type the schema decides."""

    __slots__ = ()


def read(source: ReplyText, fence: re.Match[str]) -> Found | None:
    text, start = source.text, fence.end()
    lead, mark = source.line_before(fence.start()), fence["fence"]
    # A fence that is indented further than the opening one belongs to a block scalar.
    closing = re.compile(rf"^ {{0,{0 if lead.strip() else len(lead)}}}{mark}", re.MULTILINE).search(
        text, start
    )
    end = closing.start() if closing else len(text)
    if not closing and text.endswith(mark) and not text[-4].isspace():
        end -= len(mark)  # The fence follows the last value on its line.
    if start >= end:
        return None
    return Found(
        start, end, lambda: _json(_parse(text[start:end], source), source.root, source), bool(closing)
    )


def read_unfenced(source: ReplyText, start: int, end: int) -> Found | None:
    """The document in `text[start:end]`, which may have a sentence before and after it."""
    text = source.text[start:end]
    offset = opening.end() if (opening := _OPENING_TAG.match(text)) else 0
    body, token = without_end_tokens(text[offset:])
    if closing := _CLOSING_TAGS.search(body, max(0, len(body) - 200)):
        body = body[: closing.start()]
    if not (first := _first_line(body, source)):
        return None
    last = _document_end(body, first, source)
    before, document, after = body[: first.start()], body[first.start() : last], body[last:]

    def to_json() -> str:
        if named_fields(f"{before.rstrip().removesuffix(':')}.\n{after}", source.outline):
            raise unreadable("some fields are outside it, in text that is not YAML", cause="ambiguous")
        if token and not after:
            raise unclear_token(token)
        data = _parse(document, source)
        # A closing tag with no opening one ends the reasoning, unless it is inside one of the values.
        earlier = source.text[max(0, start - 5000) : start]
        openings = 1 if source.text.lstrip().startswith(("<", "[", "◁")) else 0
        is_unopened = len(_REASONING_ENDS.findall(earlier)) > openings
        if is_unopened and named_fields(earlier, source.outline) - named_fields(document, source.outline):
            raise unreadable("some fields stand before a closing reasoning tag", cause="ambiguous")
        if _is_prose(data, before.strip("`-\r\n "), after.strip("`-.\r\n "), source):
            raise unreadable("it reads as a sentence or a list of notes, not as data", cause="no_answer")
        return _json(data, source.root, source)

    return Found(
        start + offset + first.start(), start + offset + last, to_json, closed=after.startswith("```")
    )


def _first_line(body: str, source: ReplyText) -> re.Match[str] | None:
    """The first line of the mapping or list that holds a key of the schema."""
    first, previous_end = None, 0
    for line in _KEY_LINE.finditer(body):
        source.budget.spend(2)
        is_declared, is_identifier = source.declares(line["key"]), _IDENTIFIER.fullmatch(line["key"])
        # Keys that the schema does not declare are kept, if only YAML lies between them and a declared one.
        if first and re.search(r"\n[^\s#-]", body[previous_end : line.start()]):
            first = None
        has_value = bool(body[line.end() : line.end() + 80].partition("\n")[0].strip())
        if not first and (is_declared or is_identifier or has_value):
            first = line
        if first and not _IDENTIFIER.fullmatch(first["key"]) and "\n\n" in body[previous_end : line.start()]:
            first = line  # The earlier line was a sentence with a colon in it.
        if is_declared:
            return first
        previous_end = line.end()
    return None


def _document_end(body: str, first: re.Match[str], source: ReplyText) -> int:
    """Where the first line begins that cannot belong to the document."""
    indent, after_blank, end = len(first["indent"]), False, first.start()
    for line in _LINE.finditer(body, first.start()):
        source.budget.spend()
        if not (content := line[0].strip()):
            after_blank = True
            continue
        depth = len(line[0]) - len(line[0].lstrip(" \t"))
        if depth <= indent and not content.startswith(("- ", "#", "]", "}")) and content != "-":
            key = _FIRST_KEY.match(line[0])
            is_field = key and (source.declares(key["key"]) or _IDENTIFIER.fullmatch(key["key"]))
            # Without a blank line before it, a sentence may be the rest of a value: leave it to the parser.
            if not is_field and (after_blank or content in ("```", "---", "...")):
                return line.start()
        after_blank, end = False, line.end()
    return end


def _is_prose(data: Json, before: str, after: str, source: ReplyText) -> bool:
    records = data if isinstance(data, list) else [data]
    if not all(isinstance(record, dict) for record in records):
        return True
    keys = [key for record in records for key in record]
    if isinstance(data, list) and (
        not source.outline.takes_list or len(set(keys)) == len(records) == len(keys) > 1
    ):
        return True  # A Markdown list with one field in each bullet.
    if any(not (source.declares(key) or _IDENTIFIER.fullmatch(key)) for key in keys):
        return True  # Such as `Error: ...` or `Note: ...`.
    texts = [node for _, node in walk(data) if isinstance(node, _Plain)]
    if any(_PLACEHOLDER.fullmatch(text) for text in texts):
        return True
    as_data = all(
        _IDENTIFIER.fullmatch(key) or key in form.properties for key in keys for form in source.root.forms
    )
    is_one_line = len(keys) == 1 and isinstance(records[0][keys[0]], _Plain)
    if is_one_line and (before or after or not as_data):
        return True
    if is_one_line and len(source.outline.keys) > 1:
        return bool(_ASKS_OR_REFUSES.search(texts[0])) or texts[0].endswith("?")
    if as_data and not (before or after):
        return False
    asks = any(text.endswith("?") for text in texts)
    return asks or bool(_ASKS_OR_REFUSES.search(before if as_data else " ".join([before, *texts])))


def _parse(document: str, source: ReplyText) -> Json:
    from workbench.core.yaml_text import read_yaml  # Few replies are YAML, and its parser is slow to import.

    if len(document) > MAX_YAML_CHARACTERS:
        raise unreadable(f"it is over the limit of {MAX_YAML_CHARACTERS:,} characters", cause="limit")
    source.budget.spend(_STEPS_PER_DOCUMENT + _STEPS_PER_CHARACTER * len(document))

    document = _FIELD_LINE.sub(lambda line: _mended(line, source), document)

    def plain(text: str, end: int) -> _Plain:
        # `Issue #42` and `#ff0000` would lose their text to a comment, and `lawn,` would keep JSON's comma.
        if re.match(r"[ \t]*+#[^\s#]", document[end : end + 40]) or (
            not text and document[end - 1 : end] == "#"
        ):
            raise unreadable(f"the # after {shorten(text)!r} may start a comment or be part of the value")
        if text.endswith(","):
            raise unreadable(f"the comma after {shorten(text[:-1])!r} may or may not be part of the value")
        return _Plain(text.replace(_KEPT_COLON, ": "))

    try:
        data = read_yaml(document, plain)
    except RecipeError as error:
        reason = str(error).partition(". ")[0].partition(": ")[2] or "it is too large"
        raise unreadable(reason.removesuffix(".")) from None
    if not isinstance(data, dict | list):
        raise unreadable("it holds no mapping or list", cause="no_answer")
    return data


def _mended(line: re.Match[str], source: ReplyText) -> str:
    """A top-level field's line, with no bold around its key, and with a sentence's colons hidden."""
    key, value = line["key"], line["value"]
    if not source.declares(key):
        return line[0]
    has_colon = ": " in value and value[0].isalnum()
    if has_colon and not any(map(source.declares, _BEFORE_COLON.findall(value))):
        value = value.replace(": ", _KEPT_COLON)
    return f"{key}: {value}"


def _json(node: Json, field: Field, source: ReplyText) -> str:
    source.budget.spend(3)  # Aliases can make a value much larger than its text.
    if isinstance(node, dict):
        return object_json([(key, _json(item, field.child(key), source)) for key, item in node.items()])
    if isinstance(node, list):
        return list_json([_json(item, field.child(index), source) for index, item in enumerate(node)])
    if not isinstance(node, _Plain):
        return quote(node.replace(_KEPT_COLON, ": "))
    if node in _NULLS:
        return "null"
    if node.lower() in _BOOLEAN_WORDS and "boolean" in field.types and "string" not in field.types:
        return _BOOLEAN_WORDS[node.lower()]
    return quote(node) if node == "None" and "string" in field.types else str(typed(node, field, source))
