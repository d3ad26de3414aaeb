"""Reads an object that lacks its opening brace, or both outer braces: `"zone": "lawn", "minutes": 5`."""

import re
from dataclasses import replace

from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing.decoding import decoded
from workbench.pipeline.parsing.edits import Edit, Reading, ReadOptions, Repair
from workbench.pipeline.parsing.limits import Budget
from workbench.pipeline.parsing.reader import read

_OPENED = Repair("outer_braces", "The object's opening brace was missing")

# The first member starts the text, or follows a sentence, a code fence or a tag. After anything else, such
# as a comma or the end of a value, earlier members may have been lost.
_FIRST_MEMBER = re.compile(
    rf"(?:[^\"{{}}\[\]\n]{{0,300}}?[:.]\s*?\n)?\s*+(?:```\w*+\s*+|<[^<>]{{1,30}}+>\s*+)?"
    rf"(?=(?:{lex.QUOTED_KEY}|\w++\")\s*+:)"
)
_NOTHING_MORE = re.compile(rf"\s*+{lex.END}[^\"{{}}]*+\Z|{lex.SIGN_OFF}")


def read_members(text: str, start: int, end: int, budget: Budget, options: ReadOptions) -> Reading | None:
    """None unless the members are all that `text[start:end]` holds, apart from a sentence on each side."""
    if not (first := _FIRST_MEMBER.match(text, start, end)):
        return None
    start = first.end()
    braced = "{" + text[start:end]
    inner = decoded(braced, read(braced, 0, budget, options)[0], budget)
    shift = start - 1
    if inner.problem:
        span = inner.problem.span and (inner.problem.span[0] + shift, inner.problem.span[1] + shift)
        return Reading(start, end, (), "", None, replace(inner.problem, span=span))
    if not _NOTHING_MORE.match(braced, inner.end):
        return None
    edits: list[Edit] = [(start, start, "{", _OPENED)]
    edits += [(first + shift, last + shift, after, why) for first, last, after, why in inner.edits]
    end = inner.end + shift
    return inner._replace(start=start, end=end, edits=edits)
