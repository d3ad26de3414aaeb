"""XML elements named after the schema's fields: `<zone>lawn</zone><minutes>5</minutes>`."""

import re
import textwrap
from collections.abc import Sequence
from itertools import pairwise

from workbench.core.words import fold
from workbench.pipeline.notations.base import (
    NAME,
    TAG_PREFIX,
    Element,
    Field,
    Found,
    Place,
    ReplyText,
    failing,
    list_json,
    object_json,
    typed,
    unfinished,
    unreadable,
)
from workbench.pipeline.parsing import reasoning
from workbench.pipeline.shape.wrappers import is_plain_label

START = re.compile(rf"{TAG_PREFIX}<({NAME})(?:\s[^<>]{{0,500}}+|/)?>")

_CALL_TAG = re.compile(r"(?:.*[:_])?(?:invoke|function|tool|call|tool_use|use_tool)", re.IGNORECASE)
_CLOSING_TAG = re.compile(rf"</({NAME})>")
_PARAMETER_NEXT = re.compile(r"\s*+<(?:parameter[= ]|arg_key>)")
_BLANK = re.compile(r"(?:\s++|<!--.*?-->)*+", re.DOTALL)
_CDATA = re.compile(r"\s*+<!\[CDATA\[((?:(?!\]\]>).)*+)(?:\]\]>\s*+|(?<![\]>\s]))", re.DOTALL)
_ENTITY = re.compile(r"&(?:[A-Za-z]\w{0,30}+|#\d{1,8}+|#x[0-9a-fA-F]{1,8}+);")
_ATTRIBUTE = re.compile(r"([\w:-]++)\s*+=\s*+(?:\"[^\"]*+\"|'[^']*+')")
_JSON_OBJECT = re.compile(r"""\s*+(?:```\w*+\s*+)?(?:\[\s*+)?\{\s*+["']?[\w -]++["']?\s*+:""")
# Between two elements, any of these shows that they do not belong to one record.
_RECORD_ENDS = re.compile(rf"{reasoning.CLOSING}|```|[{{\[]\s*+[\"'{{]|<\|", re.IGNORECASE)
_REASONING = re.compile(reasoning.TAG_NAMES, re.IGNORECASE)


def read(source: ReplyText, tag: re.Match[str]) -> Found | None:
    if not source.declares(tag[1]) and (_REASONING.fullmatch(tag[1]) or _wraps_json(source, tag)):
        return None  # The common cases, which need no pairing of tags.
    place = source.tags.places.get(tag.start())
    if place is None:
        return _unclosed_field(source, tag)
    if tag.start() in source.skipped_tags:
        return None
    if place.parent and place.parent.name.lower() == "head" and not source.declares("head"):
        return None  # The title of an HTML page, such as a gateway's error page.
    run = _run(source, place)
    start, end = run[0].start, run[-1].end
    closed = place.parent is not None and source.tags.first_unclosed > start
    if _are_list_items(run, source):
        return Found(start, end, lambda: _items(run, source.root, source), closed)
    fields = [item for item in run if source.declares(item.name)]
    if not fields:
        source.skipped_tags.update(element.start for element in run)
    if not fields or any(_wraps_the_answer(field, len(fields), source) for field in fields):
        return None
    if all(_REASONING.fullmatch(field.name) for field in fields):
        return None  # Reasoning alone is no answer, even where the schema has a field for it.
    if len(run) == 1 and not place.parent and source.line_before(start).rstrip()[-1:].isalnum():
        return None  # A tag that a sentence mentions.
    if reason := _why_incomplete(run, place.parent, source):
        return failing(start, end, unreadable(reason))
    return Found(start, end, lambda: _members(run, source.root, source), closed)


def inner_json(start: int, end: int, field: Field, source: ReplyText) -> str | None:
    """JSON text for a parameter whose value is written as elements. None if it is not."""
    first = end - len(source.text[start:end].lstrip())
    if not (field.takes_container and (place := source.tags.places.get(first))):
        return None
    children = []
    for index in range(place.position, len(place.siblings)):
        if place.siblings[index].end > end:
            break
        children.append(place.siblings[index])
    holder = Element("", "", start, start, end, end, children)
    return _value(holder, field, source) if _has_only_elements(holder, source) else None


def without_cdata(text: str) -> str | None:
    if section := _CDATA.fullmatch(text):
        return section[1]
    if text.lstrip().startswith("<![CDATA[") and "]]>" not in text:
        raise unreadable("it is not clear where a CDATA section ends")
    return None


def _wraps_json(source: ReplyText, tag: re.Match[str]) -> bool:
    is_wrapper = is_plain_label(tag[1]) or _CALL_TAG.fullmatch(tag[1])
    return bool(is_wrapper and _JSON_OBJECT.match(source.text, tag.end()))


def _unclosed_field(source: ReplyText, tag: re.Match[str]) -> Found | None:
    """A field that is never closed. Whatever follows it is inside the record, so it is not an answer."""
    starts_line = source.line_before(tag.start()).rstrip()[-1:] in ("", ">")
    if not (starts_line and source.declares(tag[1])) or _REASONING.fullmatch(tag[1]):
        return None
    if _JSON_OBJECT.match(source.text, tag.end()) and not source.root.child(tag[1]).takes_container:
        return None  # `<answer>{...}`, where a stop sequence removed the closing tag.
    if source.text[tag.end() : tag.end() + 20].lstrip().startswith(("[", "{", "`")) and is_plain_label(
        tag[1]
    ):
        return None
    return unfinished(tag.start(), source, f"inside <{tag[1]}>, which is never closed")


def _run(source: ReplyText, place: Place) -> list[Element]:
    """The element and the siblings after it that belong to the same record."""
    run = [previous := place.siblings[place.position]]
    for index in range(place.position + 1, len(place.siblings)):
        source.budget.spend()
        sibling = place.siblings[index]
        if _RECORD_ENDS.search(source.text, previous.end, sibling.start):
            break
        if not _is_reasoning(previous := sibling, source):
            run.append(sibling)
    return run


def _is_reasoning(element: Element, source: ReplyText) -> bool:
    return bool(_REASONING.fullmatch(element.name)) and not source.declares(element.name)


def _are_list_items(run: Sequence[Element], source: ReplyText) -> bool:
    """Whether the elements are the items of the list that the schema wants."""
    name, item = run[0].name, source.root.item
    if not source.outline.takes_list or source.declares(name) or _CALL_TAG.fullmatch(name):
        return False
    if any(element.name != name for element in run):
        return False
    if item.keys:
        return all(any(fold(child.name) in item.keys for child in element.children) for element in run)
    return name == "item"


def _wraps_the_answer(element: Element, fields: int, source: ReplyText) -> bool:
    """Whether a tag that has a field's name is only a wrapper, as in `<answer>{"answer": 4}</answer>`."""
    if fields > 1 and not is_plain_label(element.name):
        return False
    field = source.root.child(element.name)
    if any(source.declares(child.name) for child in element.children):
        return not field.takes_container and _has_only_elements(element, source)
    if not _JSON_OBJECT.match(source.text, element.inner_start, element.inner_end):
        return False
    repeats_name = f'"{element.name}"' in source.text[element.inner_start : element.inner_end]
    return not field.takes_container or (
        repeats_name and fold(element.name) not in field.keys | field.item.keys
    )


def _why_incomplete(run: Sequence[Element], parent: Element | None, source: ReplyText) -> str | None:
    """Whether the text around the elements holds a field that the value would lack."""
    if parent and not _CALL_TAG.fullmatch(parent.name):
        for name in filter(source.declares, _ATTRIBUTE.findall(parent.attributes)):
            return f"{name} is an attribute, and only elements are read"
    after = run[-1].end, parent.inner_end if parent else run[-1].end + 200
    before = parent.inner_start if parent else max(0, run[0].start - 200), run[0].start
    between = [(one.end, other.start) for one, other in pairwise(run)]
    names = {element.name for element in run}
    for gap in (before, *between, after):
        for name in _CLOSING_TAG.findall(source.text, *gap):
            is_absent_field = source.declares(name) and name not in names and not _REASONING.fullmatch(name)
            if is_absent_field and f"<{name}>" not in source.text and f"<{name} " not in source.text:
                return f"</{name}> is never opened"
    if _PARAMETER_NEXT.match(source.text, run[-1].end):
        return "some fields are elements and others are parameters"
    for gap in (*between, after):
        for tag in START.finditer(source.text, *gap):
            if source.declares(tag[1]) and tag.start() not in source.tags.places:
                return f"<{tag[1]}> is never closed"
    return None


def _has_only_elements(element: Element, source: ReplyText) -> bool:
    edges = [element.inner_start, *(edge for child in element.children for edge in (child.start, child.end))]
    gaps = zip(edges[::2], [*edges[1::2], element.inner_end], strict=True)
    return bool(element.children) and all(_BLANK.fullmatch(source.text, *gap) for gap in gaps)


def _members(elements: Sequence[Element], parent: Field, source: ReplyText) -> str:
    groups: dict[str, list[Element]] = {}
    for element in elements:
        groups.setdefault(element.name, []).append(element)
    members = []
    for name, group in groups.items():
        field = parent.child(name)
        if "array" in field.types and len(group) > 1 and not _holds_list(group[0], field, source):
            members.append((name, _items(group, field, source)))
        else:
            members += [(name, _value(element, field, source)) for element in group]
    return object_json(members)


def _items(elements: Sequence[Element], field: Field, source: ReplyText) -> str:
    return list_json([_value(element, field.child(index), source) for index, element in enumerate(elements)])


def _holds_list(element: Element, field: Field, source: ReplyText) -> bool:
    """Whether the element holds a whole list, rather than one of its items."""
    if not _has_only_elements(element, source):
        return source.text[element.inner_start : element.inner_end].lstrip().startswith("[")
    first = element.children[0]
    if any(child.name != first.name for child in element.children):
        return False
    is_field_of_item = fold(first.name) in field.item.keys
    return not is_field_of_item or (bool(first.children) and not field.item.child(first.name).takes_container)


def _value(element: Element, field: Field, source: ReplyText) -> str:
    source.budget.spend(4)
    for name in _ATTRIBUTE.findall(element.attributes):
        if name != "type" and not name.startswith("xml"):
            raise unreadable(f"<{element.name}> has the attribute {name}, and only elements are read")
    if (field.takes_container or not field.types) and _has_only_elements(element, source):
        is_list = "array" in field.types if field.types else element.children[0].name == "item"
        if is_list and _holds_list(element, field, source):
            return _items(element.children, field, source)
        members = _members(element.children, field, source)
        return list_json([members]) if is_list and "object" not in field.types else members
    text = source.text[element.inner_start : element.inner_end]
    if (literal := without_cdata(text)) is not None:
        return typed(literal, field, source)
    if entity := _ENTITY.search(text):
        # In XML it stands for a character, but many models write these tags without escaping anything.
        raise unreadable(f"{entity[0]} may be an entity or plain text, and entities are never expanded")
    if not text.strip() and field.takes_container and "null" not in field.types:
        return "[]" if "array" in field.types else "{}"
    return typed(textwrap.dedent(text).strip() if text[:1] in "\r\n" else text.strip(), field, source)
