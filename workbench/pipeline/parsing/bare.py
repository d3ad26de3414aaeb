"""Reads a value that has no quotes: a number, a literal, or words."""

import json
import re

from workbench.core.values import shorten
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing.edits import Edit, Repair, UnreadableError, broken, cut_off
from workbench.pipeline.records import Cause, Problem

UNQUOTED = Repair("quotes", "The quotes were missing")
_LITERAL = Repair("literals", "A Python or JavaScript literal, in JSON's spelling")
_UNDEFINED = Repair("literals", "JSON has no undefined, so it was read as null", "reinterpreted")
_THOUSANDS = Repair("thousands_separators", "The commas were read as thousands separators", "reinterpreted")

LITERALS = {
    spelling: word for word in ("true", "false", "null") for spelling in (word, word.title(), word.upper())
} | {"None": "null", "undefined": "null"}

GROUPED_NUMBER = r"-?[1-9][0-9]{0,2}(?:,[0-9]{3})++(?:\.[0-9]++)?(?![0-9])"
_GROUPED = re.compile(GROUPED_NUMBER)
_NUMBER = re.compile(lex.NUMBER)
_SCRIPT_NUMBER = re.compile(
    r"([+\-−]?)(?:(0[xX][0-9a-fA-F]{1,64})|(?=\.?[0-9])(0|[1-9][0-9]*+(?:_[0-9]{3})*+)?(?:\.([0-9]*+))?([eE][+-]?[0-9]++)?)"
)
_SIMPLE = rf"(?:{lex.NUMBER}|{'|'.join(LITERALS)})"
# A number or literal ends at a space when a key or another item follows: only the comma is missing.
_BEFORE_MEMBER = re.compile(rf"{_SIMPLE}(?=[ \t]++[^\W\d][\w-]{{0,100}}+{lex.COLON}|{lex.SPELLED_SPACE})")
_BEFORE_ITEM = re.compile(rf"{_SIMPLE}(?=[ \t]++{_SIMPLE}(?:[\s,\])]|\Z)|{lex.SPELLED_SPACE})")
_WORD_PART = (
    rf"[^\s{lex.INVISIBLE}{lex.QUOTES},，{{}}\[\]｛｝［］()`</]|(?<=\w)['’](?=\w)|\([^()\n\"]{{0,200}}+\)"
)
_WORDS = re.compile(
    rf"(?:{_WORD_PART}|(?!{lex.END})<|(?<=:)//|/(?![/*])|[ \t]++(?![ \t]|{lex.LINE_COMMENT})"
    r"|(?<=[^\W\d])/\*(?![^\n]{0,500}?\*/))++"  # As in /tmp/*.
)

_PLACEHOLDER = re.compile(
    rf"{lex.ELLIPSIS}.*|.*{lex.ELLIPSIS}|<[^<>]*+>|etc\.?|and (?:so on|more|others)\.?", re.DOTALL
)
_NOT_FINITE = re.compile(r"[+\-−]?(?:nan|inf|infinity|∞)", re.IGNORECASE)
_ARITHMETIC = re.compile(r"[-(]*+[\d.]++\)?(?:\s*+[+*×=^]|\s++[-/])[\d\s.+\-*/×=^()]++")
_CODE = re.compile(
    rf"\w\(|(?<!\d){lex.COLON}(?!//)|{lex.COLON}(?![\d/])|^[=;|]|;$|\\(?!_)"
    rf"|^(?!None of )(?:{'|'.join(LITERALS)})\b"
    r"|^(?:none|nil)$|^#\S*+\s"  # Ambiguous: `none` may be null or a word, and `#x y` a comment or a tag.
)
_SEVERAL_NUMBERS = re.compile(r"-?[\d.]++(?: ++-?[\d.]++)++")
_STOPS = re.compile(rf"{lex.SPACE}*+\Z|[ \t]*+{lex.END}")
_RUNS_ON = re.compile(rf"[{lex.QUOTES}{{\[]")


def read_bare(
    text: str, start: int, container: str, edits: list[Edit], *, thousands: bool
) -> tuple[int, Problem | None]:
    """Returns the value's end, and a problem if it is a placeholder, NaN or a calculation."""
    if thousands and container == "}" and (grouped := _GROUPED.match(text, start)):
        edits.append((*grouped.span(), grouped[0].replace(",", ""), _THOUSANDS))
        return grouped.end(), None
    found = (_BEFORE_MEMBER if container == "}" else _BEFORE_ITEM).match(text, start) or _WORDS.match(
        text, start
    )
    if not found:
        raise broken(f"a value was expected at {shorten(text[start : start + 12])!r}", start)
    word = found[0].rstrip()
    end = start + len(word)
    if spelled := _json_spelling(word):
        if word.endswith(".") and _STOPS.match(text, end):
            raise UnreadableError(cut_off("inside a number", start), end)
        if spelled != word:
            edits.append((start, end, spelled, _UNDEFINED if word == "undefined" else _LITERAL))
        return end, None
    if problem := _no_value(word, start, end):
        return end, problem
    if container and _STOPS.match(text, end):
        raise UnreadableError(cut_off("inside a value", start), end)
    if _CODE.search(word) or _SEVERAL_NUMBERS.fullmatch(word):
        raise broken(f"{shorten(word)!r} is not a value", start)
    if _RUNS_ON.match(text, end if container == "}" else found.end()) or (
        " " in word and text.startswith(" #", end)
    ):
        raise broken(f"it is not clear where {shorten(word)!r} ends", start)
    edits.append((start, end, quoted(word), UNQUOTED))
    return end, None


def quoted(word: str) -> str:
    return json.dumps(word.replace("\\_", "_"), ensure_ascii=False)


def _json_spelling(word: str) -> str | None:
    if word in LITERALS or _NUMBER.fullmatch(word):
        return LITERALS.get(word, word)
    if not (number := _SCRIPT_NUMBER.fullmatch(word)):
        return None
    sign, hexadecimal, whole, fraction, exponent = number.groups()
    if sign == "+" and len(word) > 8 and word[1:].isdigit():
        return None  # More likely a telephone number, which must keep its plus sign.
    digits = str(int(hexadecimal, 16)) if hexadecimal else (whole or "0").replace("_", "")
    return (
        ("-" if sign in ("-", "−") else "") + digits + (f".{fraction}" if fraction else "") + (exponent or "")
    )


def _no_value(word: str, start: int, end: int) -> Problem | None:
    cause: Cause
    if _PLACEHOLDER.fullmatch(word):
        return placeholder(word, start, end)
    if _NOT_FINITE.fullmatch(word):
        cause, message = "type", f"{word} is not a number that JSON can hold."
    elif _ARITHMETIC.fullmatch(word):
        cause, message = "type", f"{shorten(word)} is a calculation, not a number."
    else:
        return None
    return Problem(cause=cause, message=message, remedy="Write one finite number.", span=(start, end))


def placeholder(word: str, start: int, end: int) -> Problem:
    return Problem(
        cause="no_answer",
        message=f"{shorten(word)!r} is a placeholder, not a value.",
        remedy="Write out every value in full.",
        span=(start, end),
    )
