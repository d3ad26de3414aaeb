"""Runs json-repair, the last strategy, and accepts its result only if it matches the reply token by token."""

import json
import re
from typing import NamedTuple

from rapidfuzz.distance import Indel

from workbench.core.values import Span, dump
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing.edits import MAX_GUESS_CHARACTERS, Edit, Reading, TextRepair, apply
from workbench.pipeline.parsing.scalars import LITERALS
from workbench.pipeline.records import Guess

_GUESSED = TextRepair(
    "json-repair", "json-repair changed punctuation only, not a key, value or bracket", "guessed"
)

# A string, a bracket, a number, a word, a string that is cut off, or anything else but a separator.
_TOKEN = re.compile(
    rf"""({lex.STRING}|'[^'\\]*+')|([{{}}\[\]])|({lex.NUMBER})(?![\w.])|([^\W\d][\w-]*+)"""
    r"""|("[^"]*+\Z)|[^\s,:;=>{}\[\]]++""",
    re.DOTALL,
)


class _Lexeme(NamedTuple):
    meaning: str  # As JSON would spell it, so that tokens compare across quoting styles.
    span: Span


def _tokens(text: str, start: int, end: int) -> list[_Lexeme]:
    return [_Lexeme(_meaning(found), found.span()) for found in _TOKEN.finditer(text, start, end)]


def _meaning(token: re.Match[str]) -> str:
    try:
        if token[5]:
            return dump(json.loads(token[5].rstrip() + '"', strict=False))
        if token[1] and token[1][0] == '"':
            return dump(json.loads(token[1], strict=False))
        if token[1] or token[4]:
            return LITERALS.get(token[0]) or dump(token[4] or token[1][1:-1])
        return token[2] or (dump(json.loads(token[3])) if token[3] else f"?{token[0]}")
    except ValueError:
        return f"?{token[0]}"


def _repaired(text: str, start: int, end: int, indent: int | None = None) -> str | None:
    if end - start > MAX_GUESS_CHARACTERS:
        return None
    import json_repair  # Few replies get this far, and the command line must start quickly.

    try:
        value = json_repair.loads(text[start:end], skip_json_loads=True)
        return None if value == "" else dump(value, indent=indent)
    except Exception:  # noqa: BLE001 - Any error from json-repair means that it has no result.
        return None


def audited(text: str, start: int, end: int) -> Reading | None:
    """json-repair's reading, if it has exactly the reply's keys, values and brackets, in the same order."""
    given = _tokens(text, start, min(end, start + MAX_GUESS_CHARACTERS))
    if any(token.meaning[0] == "?" for token in given) or not (result := _repaired(text, start, end)):
        return None
    made = _tokens(result, 0, len(result))
    if [token.meaning for token in given] != [token.meaning for token in made]:
        return None
    edits: list[Edit] = []
    previous, position, offset = "", start, 0
    for old, new in zip(given, made, strict=True):
        old_gap, new_gap = text[position : old.span[0]], result[offset : new.span[0]]
        if _changes_the_meaning(previous, old_gap, new_gap.strip(), text[slice(*old.span)]):
            return None
        if old_gap.strip(" \t\r\n") != new_gap.strip():
            edits.append((position, old.span[0], new_gap, _GUESSED))
        is_number = old.meaning[0] in "-0123456789"  # It keeps its own digits, which json-repair may round.
        if not is_number and text[slice(*old.span)] != result[slice(*new.span)]:
            edits.append((*old.span, result[slice(*new.span)], _GUESSED))
        previous, position, offset = text[slice(*old.span)], old.span[1], new.span[1]
    return Reading(start, position, edits, apply(text, edits, start, position))


def _changes_the_meaning(before: str, old: str, new: str, after: str) -> bool:
    """Whether the separator `new` in place of `old`, between these two tokens, is more than a repair."""
    if ("," in old and ":" in new) or (":" in old and ":" not in new):
        return True  # `{"a", "b"}` is a set, not a key and its value.
    if old.strip() or not new:
        return False
    # Each of `"x" y`, `and "y"`, `"x" 2021` and `"x""y"` may be one value, and `"x," "y"` may be "x".
    has_bare_word = any(token[:1].isalpha() and token not in LITERALS for token in (before, after))
    is_remark = new == "," and before.endswith(('"', "'")) and after[0].isdigit() and "\n" not in old
    return has_bare_word or is_remark or not old or before.endswith(',"')


def would_have_given(text: str, start: int, end: int) -> Guess | None:
    if not (result := _repaired(text, start, end, indent=2)):
        return None
    given, made = _tokens(text, start, end), _tokens(result, 0, len(result))
    differences = Indel.editops([token.meaning for token in given], [token.meaning for token in made])
    return Guess(
        text=result,
        invented=tuple(made[edit.dest_pos].span for edit in differences if edit.tag == "insert"),
        dropped=tuple(text[slice(*given[edit.src_pos].span)] for edit in differences if edit.tag == "delete"),
    )
