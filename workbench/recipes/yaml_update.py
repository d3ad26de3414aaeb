"""Change a YAML text only where its data has changed, so that its comments, order and style stay.

A round trip through ruamel.yaml would reformat unchanged lines, and it attaches a section's comment to the
entry before it. So its parser is used only to find positions, and the text between them is left alone.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from textwrap import indent
from typing import Any, NamedTuple, TypeAlias

from ruamel.yaml import YAML, events

from workbench.core.values import Json, dump
from workbench.core.yaml_text import alias_values, write_yaml

_Edit: TypeAlias = tuple[int, int, str]  # Start and end in the text, and the replacement.


class _YamlNode(NamedTuple):
    event: Any
    start: int
    end: int
    children: list["_YamlNode"]  # A mapping's keys and values alternate.


def revise_yaml(text: str, old: dict[str, Json], new: dict[str, Json]) -> str:
    """Update `text`, which holds the data `old` and perhaps some defaults, so that it holds `new`.

    Where an anchored value changes, its aliases are written out first, so that they keep their values.
    The caller must read the result back to verify it.
    """
    text += "" if text.endswith("\n") else "\n"
    root = _root(text)
    edits = _edits(text, root, old, new) or []
    aliases = [node for node in _nodes(root) if isinstance(node.event, events.AliasEvent)]
    anchored = [node for node in _nodes(root) if node.event and node.event.anchor and node not in aliases]
    changed = {node.event.anchor for node in anchored if any(_touches(edit, node, text) for edit in edits)}
    if stale := [node for node in aliases if node.event.anchor in changed]:
        values = alias_values(text)
        written_out = [(node.start, node.end, dump(values[node.start])) for node in stale]
        return revise_yaml(_applied(text, written_out), old, new)
    return _applied(text, edits)


def _applied(text: str, edits: list[_Edit]) -> str:
    in_order = sorted(edits, key=lambda edit: edit[:2])
    for start, end, replacement in reversed(in_order):
        text = text[:start] + replacement + text[end:]
    return text


def _touches(edit: _Edit, node: _YamlNode, text: str) -> bool:
    """An entry that is added to a block starts on the line after it."""
    start, end, _ = edit
    return start <= _line_end(text, node.end) + 1 and end >= node.start


def _nodes(node: _YamlNode) -> Iterator[_YamlNode]:
    yield node
    for child in node.children:
        yield from _nodes(child)


def sections(text: str) -> dict[str, slice]:
    """The whole lines of each entry, with the comments indented under it, by a place such as `prompt.user`.

    `text` ends with a line break. Entries inside a list or a `{…}` have no lines of their own.
    """
    return dict(_sections(text, _root(text), ""))


def _sections(text: str, node: _YamlNode, prefix: str) -> Iterator[tuple[str, slice]]:
    if not isinstance(node.event, events.MappingStartEvent) or node.event.flow_style:
        return
    for key, value in zip(node.children[::2], node.children[1::2], strict=True):
        start, place = _line_start(text, key.start), f"{prefix}{key.event.value}"
        is_empty = value.start == value.end  # The parser may then place it after the comments that follow.
        end = _line_end(text, key.end if is_empty else value.end) + 1
        comments = re.compile(rf"(?:(?: *\n)* {{{key.start - start + 1},}}#.*\n)*").match(text, end)
        yield place, slice(start, comments.end() if comments else end)
        yield from _sections(text, value, f"{place}.")


def _root(text: str) -> _YamlNode:
    stream = iter(YAML(typ="safe", pure=True).parse(text))
    first = next((event for event in stream if isinstance(event, events.NodeEvent)), None)
    return _node(text, first, stream) if first else _YamlNode(None, 0, 0, [])


def _node(text: str, event: Any, stream: Iterator[Any]) -> _YamlNode:
    children, last = [], event
    if isinstance(event, events.CollectionStartEvent):
        while not isinstance(last := next(stream), events.CollectionEndEvent):
            children.append(_node(text, last, stream))
    start, end = event.start_mark.index, last.end_mark.index
    # The parser ends a block after the comments and empty lines that follow it. Use its last child's end.
    end = children[-1].end if children and not event.flow_style else start + len(text[start:end].rstrip())
    return _YamlNode(event, start, end, children)


def _edits(text: str, node: _YamlNode, old: Json, new: Json) -> list[_Edit] | None:
    """The edits inside this node, or None if the whole node must be rewritten."""
    if dump(old) == dump(new):
        return []
    if new and isinstance(new, dict) and isinstance(node.event, events.MappingStartEvent):
        return _mapping_edits(text, node, old or {}, new)
    if new and isinstance(new, list) and isinstance(node.event, events.SequenceStartEvent):
        return None if node.event.flow_style else _list_edits(text, node, old or [], new)
    is_word = isinstance(new, int | float) or (isinstance(new, str) and re.fullmatch(r"[\w./-]+", new))
    if is_word and isinstance(node.event, events.ScalarEvent) and node.event.value:
        return [(node.start, node.end, write_yaml(new).strip())]
    return None


def _mapping_edits(
    text: str, node: _YamlNode, old: dict[str, Json], new: dict[str, Json]
) -> list[_Edit] | None:
    pairs = zip(node.children[::2], node.children[1::2], strict=True)
    entries = {key.event.value: (key.start, value) for key, value in pairs}
    is_reordered = [key for key in old if key in new] != [key for key in new if key in old]
    if is_reordered or ("<<" in entries and old.keys() - new.keys()):  # A merge may bring the key back.
        return None
    edits: list[_Edit] = []
    whole_lines: list[_Edit] = []
    first = node.children[0].start if entries else node.start
    place = _line_start(text, first)
    for key, item in new.items():
        if key in entries:
            start, value = entries[key]
            inner = _edits(text, value, old.get(key), item)
            if inner is None and node.event.flow_style:
                return None
            edits += [_rewritten(text, start, value.end, {key: item})] if inner is None else inner
            place = _line_end(text, value.end) + 1
        elif key not in old or dump(old[key]) != dump(item):
            whole_lines.append((place, place, _lines(text, first, {key: item})))
    for key in old.keys() & entries.keys() - new.keys():
        start, value = entries[key]
        whole_lines.append((_line_start(text, start), _line_end(text, value.end) + 1, ""))
    # The first key of a list's item shares its line with the dash.
    if any(node.event.flow_style or text[start:first].strip() for start, _, _ in whole_lines):
        return None
    return edits + whole_lines


def _list_edits(text: str, node: _YamlNode, old: list[Json], new: list[Json]) -> list[_Edit]:
    items, edits = node.children, []
    dashes = [text.rindex("-", 0, item.start) for item in items]
    matcher = SequenceMatcher(None, list(map(dump, old)), list(map(dump, new)), autojunk=False)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        paired = min(old_end - old_start, new_end - new_start)
        for at, item in enumerate(new[new_start : new_start + paired], old_start):
            inner = _edits(text, items[at], old[at], item)
            edits += [_rewritten(text, dashes[at], items[at].end, [item])] if inner is None else inner
        for at in range(old_start + paired, old_end):
            edits.append((_line_start(text, dashes[at]), _line_end(text, items[at].end) + 1, ""))
        if added := new[new_start + paired : new_end]:
            place = _line_end(text, items[old_end - 1].end) + 1 if old_end else _line_start(text, dashes[0])
            edits.append((place, place, _lines(text, dashes[0], added)))
    return edits


def _rewritten(text: str, start: int, end: int, entry: Json) -> _Edit:
    """Rewrite one entry. A trailing comment moves to its first line, to stay out of a `|` text block."""
    first, newline, rest = _lines(text, start, entry).lstrip(" ").removesuffix("\n").partition("\n")
    return start, _line_end(text, end), first + text[end : _line_end(text, end)] + newline + rest


def _lines(text: str, aligned_with: int, data: Json) -> str:
    margin = " " * (aligned_with - _line_start(text, aligned_with))
    # Appending an object forces the list to be written with dashes, not as `[a, b]`.
    lines = write_yaml([*data, {}]).removesuffix("- {}\n") if isinstance(data, list) else write_yaml(data)
    return indent(lines, margin, lambda line: line != "\n")


def _line_start(text: str, index: int) -> int:
    return text.rfind("\n", 0, index) + 1


def _line_end(text: str, index: int) -> int:
    return text.index("\n", index)
