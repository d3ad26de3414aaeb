"""Walks a reading's JSON token by token, to handle repeated keys and cut-off values."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from workbench.core.values import Location, Span, json_path, same, shorten
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing.edits import Budget, Edit, Origins, Reading, Repair, apply, in_order
from workbench.pipeline.records import Problem

_REPEATED = Repair("repeated_keys", "The key was already given, with the same value")
_UNFINISHED = Repair("finished_items", "The list was cut off; only its finished items are kept", "dropped")

_TOKEN = re.compile(rf"({lex.STRING})\s*+:|[{{}}\[\],]|{lex.STRING}|[^\s{{}}\[\],]++", re.DOTALL)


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


def without_repeats(text: str, reading: Reading, budget: Budget) -> Reading:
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
