"""Recognises JSON that is only one field of a larger record, such as `**Similar to:** {"title": "Tides"}`.

It needs no reader for the record's notation. In nearly every notation a field's name stands just before
its value or in a header above it, so it is enough to look for the schema's keys in those places.
"""

import html
import re
from bisect import bisect_left
from collections.abc import Sequence

from workbench.core.values import Json, shorten
from workbench.core.words import fold
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing.edits import Reading
from workbench.pipeline.records import Problem
from workbench.schema.index import Outline

_NEARBY = 1000  # The characters that are looked at on each side of a value.
# Words that introduce a whole answer, as in "Final answer:" or "Here is the JSON:".
_INTRODUCES = re.compile(
    r"(?<![^\W_])(?:answer|result|response|output|json|final|data|value|object|call|arg(?:ument)?s?"
    r"|param(?:eter)?s|input|payload)(?![^\W_])",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r"(?:[^\W_]++,? ){4}[^:=|]*+:")
_SPECIAL_TOKEN = re.compile(r"<[|｜][^<>]{1,40}[|｜]>")
_UNINDENTED = re.compile(r"\n[^\s-]")
_BULLET = re.compile(r"\n[ \t]*+(?:[-*•]|\d{1,3}[.)])\Z")
# Matched against the reversed line: the punctuation at its end, and the words before that.
_LAST_WORDS = re.compile(
    r"(?P<marks>(?:[^\w.!?]|(?<=\])\d++(?=\[))*+)(?P<words>(?:\w|[ -](?=\w)){1,60}+)(?!/<)"
)
_WORDS = r"[^\W\d](?:\w|[ -](?=\w)){0,60}+"
_SEPARATOR = r"""[*_`"'\]]{0,3}+[ \t]{0,20}+(?:[:：=|\t]|->|→|[-–—] )"""
_LINE_LABEL = re.compile(rf"""[\s>|*#@`"'•+\[-]{{0,40}}+(?:\d{{1,3}}[.)] [*`]*+)?({_WORDS}){_SEPARATOR}""")
_LABEL = re.compile(rf"""(?:^|[^\w\s] ?|\d )({_WORDS})(?={_SEPARATOR}|["']?>|\**+[ \t\r]*+$)""", re.MULTILINE)
_IN_MARKUP = re.compile(rf"""[<>"'=]({_WORDS})(?=[<>"'])""")
_CELLS = re.compile(r"[|,;\t]")
_CELL_ENDS = re.compile(r"[`\"']?[ ]*+[|,;\t]")
_ARGUMENT = rf"(?:{lex.STRING}|'[^']*+'|{lex.NUMBER}|true|false|True|False)"
_AFTER_ARGUMENT = re.compile(rf"\w\(\s*+(?:{_ARGUMENT},\s*+)++\Z")
_BEFORE_ARGUMENT = re.compile(rf",\s*+{_ARGUMENT}\s*+[,)]")
_NEXT_ITEM = re.compile(r"[ \t\r]*+,?[ \t\r]*+(?:\n(?:[ \t]*+(?:[-*]|\d++\.) |[ \t]))?[ \t]*+")
_HEADING = r"^[#* ]{{0,8}}+(?:{})(?:\**+:|\**+$)"
_THOUGHT_HEADING = _HEADING.format("thoughts?|thought process|thinking|reasoning|scratchpad")
_ANSWER_HEADING = re.compile(_HEADING.format("(?:final )?(?:answer|response|output)|action"), re.I | re.M)
_MAY_BE_THOUGHT = re.compile("[TRS](?i:hought|hinking|easoning|cratchpad)")
_HEADINGS = re.compile(rf"({_THOUGHT_HEADING})|{_ANSWER_HEADING.pattern}", re.I | re.M)


def mark_fields(text: str, readings: Sequence[Reading], floor: int, outline: Outline) -> list[Reading]:
    """Give a problem to each reading that is a field's value. Text before `floor` is reasoning."""
    marked: list[Reading] = []
    name, unindented = None, None
    if len(readings) > 1:
        text = _with_values_hidden(text, readings)
    for reading in readings:
        start = reading.start
        if reading.notation or reading.problem or not start:
            name = None
        elif not (name and _NEXT_ITEM.fullmatch(text, marked[-1].end, start)):
            lead = text[max(floor if floor <= start else 0, start - _NEARBY) : start]
            name = _field_name(lead, text[reading.end : reading.end + _NEARBY], reading.value, outline)
            if not name and len(lead) < start and not _UNINDENTED.search(lead) and "\n" in lead:
                # The line that it is indented under is far above, or before a tag inside another value.
                unindented = unindented or [0, *(line.start() + 1 for line in _UNINDENTED.finditer(text))]
                top = _LINE_LABEL.match(text, unindented[bisect_left(unindented, start) - 1])
                is_indented = lead.rpartition("\n")[2].startswith((" ", "-"))
                name = top[1] if is_indented and top and fold(top[1]) in outline.keys else None
        marked.append(reading._replace(problem=_only_a_field(name, reading, outline)) if name else reading)
    return marked


def named_fields(text: str, outline: Outline) -> frozenset[str]:
    """The schema's keys that the text uses as labels."""
    return outline.keys.intersection(map(fold, _LABEL.findall(text)))


def _with_values_hidden(text: str, readings: Sequence[Reading]) -> str:
    """Overwrite each value with digits, so that the keys inside it are not taken for labels."""
    pieces, position = [], 0
    for reading in readings:
        pieces += [text[position : reading.start], "0" * (reading.end - reading.start)]
        position = reading.end
    return "".join(pieces) + text[position:]


def _only_a_field(name: str, reading: Reading, outline: Outline) -> Problem:
    return Problem(
        # Under a name that the schema lacks it may still be an answer, so it stays a rival to any other.
        cause="no_answer" if fold(name) in outline.keys or name == "reasoning" else "syntax",
        message=f"The value is only a part ({shorten(name)}) of a reply that is not written in JSON.",
        remedy="Reply with the whole answer as one JSON value.",
        span=(reading.start, reading.end),
    )


def _field_name(lead: str, after: str, value: Json, outline: Outline) -> str | None:
    """The name of the field that the value between `lead` and `after` belongs to, if there is one."""
    if len(after) > 10 and _is_thought(lead, after):
        return "reasoning"
    if "&gt;" in lead:  # A gateway may have escaped the record's tags.
        lead, after = html.unescape(lead), html.unescape(after)
    if "<" in lead:
        lead = _SPECIAL_TOKEN.sub(">", lead)
    before = lead.rstrip()
    if fenced := before.endswith(("```json", "```")):
        before = before[: before.rindex("```")].rstrip()
    if not before.strip("0\n"):  # Nothing comes before it but other values.
        return None
    if bullet := _BULLET.search(before, len(before) - 50):
        before = before[: bullet.start()].rstrip() or "."
    gap = lead[len(before) :].partition("```")[0]
    line, same_line = before[before.rfind("\n") + 1 :], "\n" not in gap
    is_indented = (line[0] if same_line else gap[-1]) in " \t"
    if not isinstance(value, dict | list):
        return _other_quantity(line, value, outline) if same_line else None
    if not (same_line or is_indented) and (line[-1] in ".!?" or _SENTENCE.fullmatch(line)):
        return None
    label, marks = _last_words(line, same_line=same_line)
    declared = label if fold(label) in outline.keys else None
    if declared and _fits_field(declared, value, outline):
        return declared
    if not (declared or is_indented):
        if fenced and (_INTRODUCES.search(line) or line[:-1] == label):
            return None
        if line.endswith(" is") and _fits_field(name := line[:-3].rpartition(" ")[2], value, outline):
            return name
        if line.replace(" ", "").isalpha() and "\t" not in gap:
            return None  # Only words, with none of a record's punctuation.
    may_have_owner = same_line or is_indented or line[-1] in ":："
    if owner := (may_have_owner and _owner(lead, line, outline.keys, same_line=same_line)) or declared:
        named = named_fields(f"{lead}\n{after}", outline)
        is_in_record = len(named) > 1 or (is_indented and line[-1] in "|>-")
        if (is_in_record and not _INTRODUCES.fullmatch(owner)) or named - _keys_of(value):
            return owner
    elif not fenced and (marks.strip(" \t(`\"'") or line[0] == "#"):
        above = lead if line[0] in "#*" else lead.rpartition("\n\n")[2]  # Markdown puts blank lines between.
        if _is_among_fields(label, above + "\n" + after.partition("\n\n")[0], value, outline):
            return label
    has_neighbours = same_line or line[-1] == ">" or after
    return _field_by_position(lead, line, after, value, outline) if has_neighbours else None


def _last_words(line: str, *, same_line: bool) -> tuple[str, str]:
    """The words that may label the value after this line, and the punctuation that follows them."""
    if not (last := _LAST_WORDS.match(line[:-120:-1])):
        return "", ""
    # On an earlier line, words with no punctuation after them are a label only if they are a heading.
    is_label = same_line or last["marks"] or not any(map(str.isalnum, line[: -len(last[0])]))
    return (last["words"][::-1], last["marks"]) if is_label else ("", "")


def _is_thought(lead: str, after: str) -> bool:
    """Whether the value stands between headings such as "Thought:" and "Final answer:"."""
    if not (_MAY_BE_THOUGHT.search(lead) and _ANSWER_HEADING.search(after)):
        return False
    return any(_HEADINGS.findall(lead)[-1:])


def _is_among_fields(label: str, paragraph: str, value: Json, outline: Outline) -> bool:
    """For a label that the schema lacks: whether the lines around it hold fields that the value lacks."""
    if label.count(" ") > 2 or _INTRODUCES.search(label):
        return False
    if outline.keys:
        return bool(named_fields(paragraph, outline) - _keys_of(value))
    # With no keys to look for, two labels that are spelled like identifiers make a record.
    labels = (found[1] for found in map(_LINE_LABEL.match, paragraph.split("\n")) if found)
    identifiers = {name for name in labels if name.isidentifier() and name.islower()}
    return label in identifiers and len(identifiers) > 1


def _field_by_position(lead: str, line: str, after: str, value: Json, outline: Outline) -> str | None:
    """For a value with no label of its own: inside tags, in a table's cell, or among a call's arguments."""
    tag = line[:-1].rpartition("<")[2]
    if line[-1] == ">" and (tag == "value" or not _INTRODUCES.fullmatch(tag)):
        for name in reversed(_IN_MARKUP.findall(lead.rpartition("\n\n")[2])):
            if fold(name) in outline.keys and (
                fold(name) not in _keys_of(value) or _fits_field(name, value, outline)
            ):
                return str(name)
    if lead.rstrip(' "`')[-1:] in ("|", ",", ";", "\t") or _CELL_ENDS.match(after):
        for row in lead.split("\n"):
            if len(outline.keys.intersection(fold(cell.strip(' *"')) for cell in _CELLS.split(row))) > 1:
                return "a cell"
    follows_an_argument = line[-1] == "," and _AFTER_ARGUMENT.search(lead[-200:])
    is_first_argument = line[-1] == "(" and _BEFORE_ARGUMENT.match(after)
    return "an argument" if follows_an_argument or is_first_argument else None


def _fits_field(label: str, value: Json, outline: Outline) -> bool:
    """Whether the value is of the kind that the field with this name holds."""
    key = fold(label)
    items = [item for form in outline.root.forms if "array" in form.types for item in form.child(0).forms]
    for form in (*outline.root.forms, *items):
        if not (name := form.spellings.get(key)) or form.only_list:
            continue
        field = form.child(name)
        inner = field.keys.union(*(listed.child(0).keys for listed in field.forms))
        # `Items: {"items": [...]}` repeats the name, so the label only introduces the whole answer.
        if key in _keys_of(value) and key not in inner:
            continue
        if field.asks_for("array") or (field.asks_for("object") and isinstance(value, dict)):
            return True
    return False


def _owner(lead: str, line: str, keys: frozenset[str], *, same_line: bool) -> str | None:
    """The declared key that starts the value's line, or one of the lines that it is indented under."""
    if (label := _LINE_LABEL.match(line)) and fold(label[1]) in keys:
        return label[1] if same_line or not _INTRODUCES.search(line, label.end()) else None
    *above, own = lead.split("\n")
    # Text may run on for some lines under a label that has a line to itself.
    heading = lead.rstrip().rpartition("\n\n")[2].partition("\n")[0]
    if heading.startswith(("#", "**")) and fold(name := heading.strip("#*: ")) in keys:
        return None if _INTRODUCES.search(line) else name
    depth = _depth(own)
    for earlier in reversed(above):
        if not depth:
            break
        if earlier.strip() and _depth(earlier) < depth:
            depth = _depth(earlier)
            if (label := _LINE_LABEL.match(earlier)) and fold(label[1]) in keys:
                return label[1]
    return None


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip(" \t-"))


def _keys_of(value: Json) -> set[str]:
    record = value[0] if isinstance(value, list) and value else value
    return set(map(fold, record)) if isinstance(record, dict) else set()


def _other_quantity(line: str, value: Json, outline: Outline) -> str | None:
    """The label of a number, as in `Subtotal: 40`, unless it or the schema says that this is the answer."""
    if isinstance(value, bool | str | None) or not (label := _LINE_LABEL.fullmatch(line)):
        return None
    described = f"{outline.schema.get('title', '')} {outline.schema.get('description', '')}"
    is_described = re.search(rf"\b{re.escape(label[1])}\b", described, re.IGNORECASE)
    return None if is_described or _INTRODUCES.search(line) or label[1].endswith(" is") else label[1]
