"""The strict JSON parser: turns text and readings into values, also where JSON was written as a string,
repeats a key or is cut off.
"""

import html
import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from workbench.core.values import Json, Location, Span, json_path, same, shorten
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing.edits import (
    MAX_DEPTH,
    TOO_DEEP,
    Edit,
    Origins,
    OverLimitError,
    Reading,
    ReadOptions,
    StepBudget,
    TextRepair,
    apply,
    broken,
    cut_off,
    in_order,
)
from workbench.pipeline.parsing.reader import read
from workbench.pipeline.records import Problem

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_ESCAPED = re.compile(r'(?:[\s{\[]|\\[nrt]){1,201}+\\"(?:[^"\\]++|\\.)*+')
_ESCAPE = re.compile(r'\\["\\nrt]')
_UNESCAPED = {'\\"': '"', "\\\\": "\\", "\\n": "\n", "\\r": "\r", "\\t": "\t"}
_DECODED = TextRepair("encoded", "The value was escaped as if it were inside a JSON string")
_ENTITY_QUOTE = r"&(?:quot|apos|#0?3[49]|#x2[27]);"
OPENS_WITH_ENTITY = rf"[{{\[](?=[\s{{\[]{{0,200}}+{_ENTITY_QUOTE})"
_OPENS_WITH_ENTITY = re.compile(OPENS_WITH_ENTITY)
_IN_ENTITY_JSON = re.compile(rf"({_ENTITY_QUOTE})(?:\\&\#?\w++;|\\.|(?!\1).)*+\1?|[{{}}\[\]]", re.DOTALL)
_ENTITY = re.compile(r"&(?:quot|apos|amp|lt|gt|#\d{1,7}|#x[0-9a-fA-F]{1,6});")
_UNESCAPED_HTML = TextRepair("entities", "The whole value was escaped for HTML")

HUGE_NUMBER = Problem(
    cause="limit",
    message="A number is too large: the limit is 4,300 digits for an integer and about 1e308 for a float.",
    remedy="Write it as a string.",
)
_HALF_A_CHARACTER = Problem(
    cause="syntax",
    message="A string holds half of a character (a lone surrogate), which cannot be stored or sent.",
    remedy="Write whole characters.",
)

_REPEATED = TextRepair("repeated_keys", "The key was already given, with the same value")
_UNFINISHED = TextRepair(
    "finished_items", "The list was cut off; only its finished items are kept", "dropped"
)

_TOKEN = re.compile(rf"({lex.STRING})\s*+:|[{{}}\[\],]|{lex.STRING}|[^\s{{}}\[\],]++", re.DOTALL)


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


# Unlike `json.loads`, it refuses NaN, overflow and repeated keys.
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


def read_strictly(text: str, start: int) -> Reading | None:
    try:
        value, end = decode_at(text, start)
    except ValueError:
        return None
    except RecursionError:
        raise OverLimitError(TOO_DEEP) from None
    source = text[start:end]
    if too_deep(source):
        raise OverLimitError(TOO_DEEP)
    return Reading(start, end, (), source, value, _HALF_A_CHARACTER if has_lone_surrogate(source) else None)


def read_escaped(text: str, start: int, budget: StepBudget) -> Reading | None:
    """JSON that was encoded as a string and then lost the quotes around it: `{\\"a\\": 1}`."""
    if not (escaped := _ESCAPED.match(text, start)):
        return None
    budget.spend(len(escaped[0]) // 4)
    end = start + max(map(escaped[0].rfind, "}]")) + 1  # Prose may follow the last bracket.
    edits: list[Edit] = [
        (*found.span(), _UNESCAPED[found[0]], _DECODED) for found in _ESCAPE.finditer(text, start, end)
    ]
    inner = read_strictly(source := apply(text, edits, start, end), 0)
    if not inner or inner.end < len(source):
        problem = broken("its quotes are escaped, and it is not one whole value", start).problem
        return Reading(start, escaped.end(), (), "", None, problem)
    return inner._replace(start=start, end=end, edits=edits)


def read_entities(text: str, start: int, budget: StepBudget) -> Reading | None:
    """JSON whose quotes are all HTML entities: `{&quot;a&quot;: 1}`. Each entity is decoded once."""
    if not _OPENS_WITH_ENTITY.match(text, start):
        return None
    depth, end = 0, len(text)
    for token in _IN_ENTITY_JSON.finditer(text, start):
        budget.spend()
        if not (depth := depth + lex.nesting(token[0])):
            end = token.end()
            break
    if depth:
        return Reading(start, end, (), "", None, cut_off("before its last closing bracket", end))
    escaped = text[start:end]
    budget.spend(escaped.count("&"))
    # A raw quote, or a raw & beside &amp;, shows that the text was not escaped as a whole.
    is_mixed = '"' in escaped or ("&amp;" in escaped and "&" in _ENTITY.sub("", escaped))
    inner = read_encoded(_ENTITY.sub(lambda found: html.unescape(found[0]), escaped), budget, tolerant=True)
    if is_mixed or not inner:
        problem = broken("its quotes are HTML entities, and it is not one whole value", start).problem
        return Reading(start, end, (), "", None, problem)
    return Reading(start, end, [(start, end, inner.json, _UNESCAPED_HTML)], inner.json, inner.value)


def decoded(text: str, reading: Reading, budget: StepBudget) -> Reading:
    """The reading with its value, or with the problem that the strict parser found in its JSON."""
    if reading.problem:
        return reading
    try:
        try:
            value = decode_at(reading.json)[0]
        except RepeatedKeyError:
            return decoded(text, without_repeats(text, reading, budget), budget)
    except json.JSONDecodeError as error:
        return reading._replace(json="", problem=broken(error.msg.lower(), reading.start).problem)
    except ValueError:
        return reading._replace(problem=HUGE_NUMBER)
    problem = _HALF_A_CHARACTER if has_lone_surrogate(reading.json) else None
    start, end, edits, source, _, _, unclosed, maybe_prose, notation = reading  # Faster than `_replace`.
    return Reading(start, end, edits, source, value, problem, unclosed, maybe_prose, notation)


def has_only_words(reading: Reading) -> bool:
    """Whether it may be words in brackets, such as `[see above]`, rather than a list."""
    no_value = reading.problem is not None and reading.problem.cause != "cut_off"
    return reading.maybe_prose and (no_value or "quotes" in reading.repairs)


def read_encoded(text: str, budget: StepBudget, *, tolerant: bool) -> Reading | None:
    """Read a string's content as one complete object or list. None if it holds anything else."""
    text = text.strip()
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    if not text.startswith(("{", "[", '"{', '"[')):
        return None
    reading = read_strictly(text, 0)
    if reading and isinstance(reading.value, str) and reading.end == len(text):
        return read_encoded(reading.value, budget, tolerant=tolerant)
    if not reading and tolerant:
        reading = decoded(text, read(text, 0, budget, ReadOptions())[0], budget)
    if not reading or reading.problem or reading.unclosed or reading.end < len(text):
        return None
    return None if has_only_words(reading) else reading


class Node(NamedTuple):
    """A complete value in JSON text, with offsets into that text."""

    location: Location
    start: int
    end: int
    lead: int  # The comma before its entry, or its own start if it is the first.
    key: Span | None


def nodes(text: str) -> Iterator[Node]:
    """Every complete value in valid JSON, or in the beginning of it; children before their parents."""
    path: list[str | int] = []
    parents: list[tuple[int, int, Span | None]] = []
    lead, key = -1, None
    for token in _TOKEN.finditer(text):
        start, end = token.span()
        first = text[start]
        if token[1]:
            path[-1], key = json.loads(token[1]), token.span(1)
        elif first == ",":
            lead, key = start, None
            if isinstance(path[-1], int):
                path[-1] += 1
        elif first in "{[":
            parents.append((start, lead, key))
            path.append("" if first == "{" else 0)
            lead, key = -1, None
        else:
            if first in "}]":
                path.pop()
                start, lead, key = parents.pop()
            yield Node(tuple(path), start, end, start if lead < 0 else lead, key)


def without_repeats(text: str, reading: Reading, budget: StepBudget) -> Reading:
    """Drop members that repeat an earlier one. A key with two different values is a problem."""
    origins, source = Origins(reading), reading.json
    seen: dict[int, dict[str | int, Node]] = {}  # By depth, the members of the object open there.
    repeats: list[Node] = []
    for node in nodes(source):
        depth = len(node.location)
        budget.spend(1 + depth // 20)
        seen.pop(depth + 1, None)
        if (
            node.key is None
            or (earlier := seen.setdefault(depth, {}).setdefault(node.location[-1], node)) is node
        ):
            continue
        first, second = source[earlier.start : earlier.end], source[node.start : node.end]
        budget.spend((len(first) + len(second)) // 100)
        if first != second and not same(json.loads(first), json.loads(second)):
            problem = Problem(
                cause="ambiguous",
                message=f"{json_path(node.location)} is given twice: {shorten(first)} and {shorten(second)}.",
                remedy="Give each key once.",
                location=node.location,
                span=origins.span(node.key[0], node.end),
            )
            return reading._replace(problem=problem)
        while repeats and repeats[-1].lead > node.lead:
            repeats.pop()  # It lies inside this member, so it is removed with it.
        repeats.append(node)
    gone = {index for node in repeats for index in origins.edits_between(node.lead, node.end)}
    edits = in_order(
        [edit for index, edit in enumerate(reading.edits) if index not in gone]
        + [(*origins.span(node.lead, node.end), "", _REPEATED) for node in repeats]
    )
    return reading._replace(edits=edits, json=apply(text, edits, reading.start, reading.end))


def _arrived(reading: Reading) -> list[Node]:
    """The complete values in a cut-off reading."""
    source = reading.json[: len(reading.json) - reading.added_closers]
    whole = list(nodes(source))
    at_the_cut = reading.unclosed and source[-1].isdigit()  # The number may have had more digits.
    return whole[:-1] if at_the_cut else whole


def _closed_after(reading: Reading, node: Node) -> tuple[str, str]:
    closing = "".join("]" if isinstance(part, int) else "}" for part in reversed(node.location))
    return reading.json[: node.end], closing


def preview(reading: Reading) -> str | None:
    """The complete part of a cut-off value, with closing brackets added."""
    arrived = _arrived(reading)
    return "".join(_closed_after(reading, arrived[-1])) if arrived else None


def finished_items(text: str, reading: Reading) -> Reading | None:
    """The reading up to the last complete item of its outermost open list, if it has one."""
    arrived = _arrived(reading)
    last = arrived[-1].location if arrived else ()
    depth = next((index + 1 for index, part in enumerate(last) if isinstance(part, int)), 0)
    items = [
        node for node in arrived if len(node.location) == depth and node.location[:-1] == last[: depth - 1]
    ]
    if not depth or not items:
        return None
    origins = Origins(reading)
    kept, closing = _closed_after(reading, items[-1])
    cut = origins.span(items[-1].start, items[-1].end)[1]
    edits: list[Edit] = [*reading.edits[: origins.edits_between(0, len(kept)).stop]]
    if text[cut : reading.end] != closing:
        edits.append((cut, reading.end, closing, _UNFINISHED))
    return Reading(reading.start, reading.end, edits, kept + closing)
