"""A shortcut for the commonest broken reply: a JavaScript literal, with bare keys and single quotes.

It makes the same repairs as the tolerant reader, in one pass. If the result is not valid JSON, it gives up.
"""

import re

from workbench.pipeline.parsing.bare import UNQUOTED
from workbench.pipeline.parsing.decoding import read_strictly
from workbench.pipeline.parsing.edits import Edit, Reading
from workbench.pipeline.parsing.reader import COMMA_DROPPED
from workbench.pipeline.parsing.strings import REQUOTED

STARTS_JS_LITERAL = re.compile(r"(?:\[\s*+)?\{\s*+(?:\w++|'\w++'): ")

_MAX_CHARACTERS = 10_000  # The work is wasted if the value has another kind of mistake.
# The text that stays, then one of: a string, a bare key, a trailing comma.
_NEXT = re.compile(
    r"((?:[^'A-Za-z_,]++|,(?!\s*+[}\]])|\w++(?!:))*+)(?:'([^'\x00-\x1f]*+)'|(\w++)|(?<![\[{\s,]),|\Z|(.))",
    re.DOTALL,
)


def read_js_literal(text: str, start: int) -> Reading | None:
    end = text.rfind("}" if text[start] == "{" else "]") + 1
    if not start < end < start + _MAX_CHARACTERS or '"' in (source := text[start:end]) or "\\" in source:
        return None
    edits: list[Edit] = []
    pieces, position, add = [], start, edits.append
    for kept, string, key, other in _NEXT.findall(source):
        first = position + len(kept)
        if first == end:
            pieces.append(kept)
            break
        if key:
            position, after, why = first + len(key), f'"{key}"', UNQUOTED
        elif other:
            return None
        elif text[first] == ",":
            position, after, why = first + 1, "", COMMA_DROPPED
        else:
            position, after, why = first + len(string) + 2, f'"{string}"', REQUOTED
        add((first, position, after, why))
        pieces += (kept, after)
    repaired = "".join(pieces)
    parsed = read_strictly(repaired, 0)
    if not parsed or parsed.problem or parsed.end < len(repaired):
        return None
    return Reading(start, end, edits, repaired, parsed.value)
