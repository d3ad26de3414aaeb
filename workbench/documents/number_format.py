"""What an Excel number format says about a number: its unit, its scale and its sign.

Formatters that copy Excel also round, which would send 1,235k for 1,234,567 and lose what the file holds.
"""

import re
from decimal import Decimal
from functools import lru_cache
from operator import eq, ge, gt, le, lt, ne
from typing import NamedTuple

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|General|E[+-]|.', re.IGNORECASE)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {"<": lt, "<=": le, "=": eq, "<>": ne, ">=": ge, ">": gt}
_SIGNS = " -+()"


class _Section(NamedTuple):
    """For numbers above, below or at zero, by its place in the format, unless it states a condition."""

    condition: tuple[str, Decimal] | None
    digits: str  # Its placeholders, such as `#,##0.0,`.
    words: str
    has_minus: bool
    template: str  # Its text, with a null character for each placeholder.


def shown_number(number: float, number_format: str) -> str:
    """Such as `1234.567 k` or `20 CR`: in plain digits, followed by the format's words."""
    exact = Decimal(number if isinstance(number, int) else f"{number:.15g}")  # Excel keeps 15 digits.
    sections = _sections(number_format)
    section = _section_for(exact, sections)
    if not section.digits:
        return section.words or ("0" if exact == 0 else "")
    if re.fullmatch("00+", section.digits) and isinstance(number, int) and number >= 0:  # Such as INV-0042.
        start, *rest = section.template.split("\0")
        padded = str(number).zfill(len(rest))
        places = zip(padded[-len(rest) :], rest, strict=True)
        return (start + padded[: -len(rest)] + "".join(digit + text for digit, text in places)).strip()
    # Words of its own, such as CR against DR, are the sign. Colour and brackets would not survive as one.
    if (
        exact < 0
        and section.words not in ("", sections[0].words)
        and not (section.has_minus or sections[0].condition)
    ):
        exact = abs(exact)
    digits, percent = section.digits.replace("%", ""), "%" * section.digits.count("%")
    thousands = sum(map(len, re.findall(r"(?<=[0#?.]),+(?=\.|$)", digits)))
    scaled = exact.scaleb(2 * len(percent) - 3 * thousands)
    text = f"{scaled:f}"
    return f"{text.rstrip('0').rstrip('.') if '.' in text else text}{percent} {section.words}".strip()


def _section_for(number: Decimal, sections: tuple[_Section, ...]) -> _Section:
    usual = [(">" if len(sections) > 2 else ">=", Decimal(0)), ("<", Decimal(0))]
    for section, otherwise in zip(sections[:-1], usual, strict=False):
        comparison, limit = section.condition or otherwise
        if _COMPARISONS[comparison](number, limit):
            return section
    return sections[-1]


@lru_cache(maxsize=256)
def _sections(number_format: str) -> tuple[_Section, ...]:
    tokens: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            tokens.append([])
        else:
            tokens[-1].append(token)
    for_numbers = [each for each in tokens[:3] if "@" not in each] or [["General"]]
    return tuple(map(_section, for_numbers))


def _section(tokens: list[str]) -> _Section:
    condition, digits, template = None, "", ""
    for token in tokens:
        if stated := _CONDITION.fullmatch(token):
            condition = stated[1], Decimal(stated[2])
        elif token.startswith("[$"):  # A currency and its locale, such as [$€-407].
            template += token[2:-1].partition("-")[0]
        elif token in tuple("0123456789#?.,%/") or token.lower() in ("general", "e+", "e-"):
            digits += token
            template += "\0"
        elif token[0] not in "[_*":  # Colours and padding.
            template += token.removeprefix("\\").strip('"')
    unit = " ".join(filter(None, (word.strip(_SIGNS) for word in template.replace("\0", " ").split())))
    return _Section(condition, digits, unit, has_minus="-" in template or "(" in template, template=template)
