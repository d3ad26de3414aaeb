"""Warnings about parts of an accepted value that are left unchanged but look unintended."""

import re
from decimal import Decimal
from itertools import islice

from workbench.core.values import Json, json_path, shorten, walk
from workbench.pipeline.non_answers import DOTS
from workbench.pipeline.parsing.lexicon import STRING

_MAX_WARNINGS = 20
_LETTERS = {"\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}
# A control character whose letter would complete a LaTeX command or continue a Windows path.
_LOST_BACKSLASH = re.compile(
    r"[\b\f][A-Za-z]*+|\t(?:imes|heta|ext(?:bf|it)?\{|au\b|frac|ilde)|\r(?:ight(?:arrow|[)\]|\\])|ho\b|angle)"
    r"|\n(?:abla|eq\b|otin\b)|(?<=\b[A-Z]:)[\n\r\t][a-z]++|(?<=\b[A-Z]:)\\[\w\\.]{1,200}+[\n\r\t][a-z]++"
)
_BLANK = re.compile(r"<\w[\w ]{2,40}>")
_LONG_DECIMAL = re.compile(rf"{STRING}|(-?[0-9]++\.[0-9]++(?![eE]))|[0-9]++", re.DOTALL)


def warnings(value: Json, source: str) -> tuple[str, ...]:
    found = []
    if "\\" in source or '"...' in source or '"…' in source or '"<' in source:
        for location, node in walk(value):
            if isinstance(node, str) and (warning := _about_string(node)):
                found.append(f"{json_path(location)} {warning}")
                if len(found) == _MAX_WARNINGS:
                    break
    long = (number for number in _LONG_DECIMAL.findall(source) if len(number) > 17)
    rounded = (number for number in long if Decimal(number) != Decimal(repr(float(number))))
    found += [
        f"{shorten(number)} was rounded to {float(number)!r}." for number in islice(rounded, _MAX_WARNINGS)
    ]
    return tuple(found)


def _about_string(text: str) -> str | None:
    if DOTS.fullmatch(text):
        return "is only an ellipsis, which may be a placeholder."
    if _BLANK.fullmatch(text):
        return f"is {text}, which may be a placeholder from a template."
    if not (lost := _LOST_BACKSLASH.search(text)):
        return None
    written = "".join(
        f"\\{_LETTERS[character]}" if character in _LETTERS else character for character in lost[0]
    )
    return (
        f"holds {shorten(written)}, which JSON reads as a control character. A backslash was probably meant."
    )
