"""The text around a value: whether it shows the value to be prose, a fragment or one of JSON Lines, and
the edits that remove it.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from workbench.core.values import Span
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing.decoding import has_only_words
from workbench.pipeline.parsing.edits import Edit, Reading, StepBudget, TextRepair, apply, broken
from workbench.pipeline.parsing.scan import Scan

_JOINED = TextRepair("list_shape", "JSON Lines are the items of one list")

_MENTION = re.compile(r"\[\d{1,3}\]|\[\s*+\]|\{\s*+\}|\{[^\W\d]++: [^\W\d]++\}")
_SHORT_NUMBERS = re.compile(r"\[ ?\d{1,4}(?:, ?\d{1,4}){0,9} ?\]")
_CITING = re.compile(
    r"\b(?:sources?|references?|refs?|citations?|footnotes?)[*:\s]*+\Z"
    r"|\b(?:passages|documents|see|according to|range|interval) \Z|[^\W\d][.!?。！？]\Z|\w \(\Z",
    re.IGNORECASE,
)
# After a word, numbers in brackets are a citation, unless the word introduces a value.
_AFTER_WORD = re.compile(
    r"\b(?!(?:is|are|was|were|be|as|to|gives?|gets?|got|returns?|list|array|answer|output|result"
    r"|or|and|so|thus|therefore|json) )[^\W\d_]++(?<![是为為は는은])(?: |(?<![a-z]))\Z",
    re.IGNORECASE,
)
_SENTENCE_ENDS = re.compile(r"""(?:[.!]["”)]?|[^\W\d]["”]|[a-z] \d++) ++\Z""")
_ANNOUNCES = re.compile(r"\A(?:Sure|Certainly|Of course|OK|Okay|Done)[.!]\s*+\Z|\bHere (?:is|are)\b")
_DENIES = re.compile(r"\b(?:no|not|none|cannot|unable)\b|n['’]t\b", re.IGNORECASE)
_FOOTNOTE = re.compile(r"\[\d{1,2}\]")
_DEFINED_NEXT = re.compile(r": \w")  # As in a list of sources.
_VERB_NEXT = re.compile(r" (?!is |are |or )[a-z]")
_REFUSAL = re.compile(
    r"\b(?:I|I['’]m|sorry|cannot|can['’]t|unable|not? (?:\w++ ){0,3}?(?:found|available|provided|given))\b",
    re.IGNORECASE,
)
_TYPE = r"(?:str(?:ing)?|int(?:eger)?|number|float|bool(?:ean)?)(?:\[\])?"
_DECLARATION = re.compile(rf'\{{(?:\s*+"?\w++"?\??: {_TYPE}[,;]?){{2,}}+\s*+\}}')
_STATEMENT = re.compile(r"(?:\breturn|=) \Z")
_VARIABLE = re.compile(r"""["']: (?!true|false|null)[a-z_][\w.]*+\s*+[,}]""")
_ALTERNATIVE = re.compile(r"[ ,]*+(?:or )?")
_INTRODUCED = re.compile(rf"(?:\A|\bis|[\n:：>]|```\w*+)[ \t*`{lex.INVISIBLE}]*+\Z")
_ENDS_LINE = re.compile(rf"[ \t\r.*`{lex.INVISIBLE}]*+(?:\n|{lex.END}|{lex.LINE_COMMENT})|(?<=\[\]) \(")
_AFTER_KEY = re.compile(rf"{lex.QUOTED_KEY}\s*+{lex.COLON}\s*+\Z")
_MEMBER = rf"{lex.QUOTED_KEY}\s*+{lex.COLON}"
_MEMBER_NEXT = re.compile(rf"[ \t\r]*+,?[ \t\r]*+\n?[ \t]*+{_MEMBER}")
# Members whose opening brace is missing, or the arguments of a constructor.
_MEMBERS_BEFORE = re.compile(
    rf'(?:["\d\]}}]\s*+,\s*+(?:{_MEMBER}|\w{{1,100}}+=)|\A\s*+{_MEMBER}[^{{}}\n]*+\}}\s*+,?)\s*+\Z'
)
_WORDS_BEFORE, _WORDS_AFTER = re.compile(r"\w \Z"), re.compile(r",? [a-z]")
_DATA_IN_PROSE = re.compile(rf"\A\s*+,|{_MEMBER}|\w:\s*+[\"'\d]|[\"']\s*+(?:\Z|,\s*+[\"'])")
_QUOTE = re.compile(f"[{lex.QUOTES}]")
_BRACKETS = re.compile(r"[{}\[\]]")
_BETWEEN_LINES = re.compile(rf"(?:{lex.SPACE}|,|//[^\n]*+)*+")
_NEARBY = 400

_REASONING = TextRepair("reasoning", "A reasoning block is never the answer")
_FENCE = TextRepair("fence", "A code fence, and the text outside it")
_AROUND = TextRepair("extract", "Text around the value")

_MARKER = re.compile(r"(?:`{3,}+|~{3,}+)([A-Za-z][\w+-]*+)?")
JSON_SPACE = " \t\r\n"


def separate_prose(text: str, found: Scan) -> tuple[list[Reading], list[Reading]]:
    """Split the readings into candidates and prose. A candidate that is only a fragment gets a problem."""
    if len(found.readings) == 1 and _is_plainly_whole(text, found.readings[0]):
        return found.readings, []
    candidates: list[Reading] = []
    prose: list[Reading] = []
    in_sentence = [_is_prose(text, reading) for reading in found.readings]
    for index, (earlier, later) in enumerate(pairwise(found.readings)):
        if earlier.end == later.start and "{}" in (earlier.json, later.json):
            continue  # Some streams put an empty object before the real one.
        # In `[1, 2] or [3]`, the second list is not a citation.
        if in_sentence[index] != in_sentence[index + 1] and _ALTERNATIVE.fullmatch(
            text, earlier.end, later.start
        ):
            in_sentence[index] = in_sentence[index + 1] = False
    for reading, is_prose in zip(found.readings, in_sentence, strict=True):
        (prose if is_prose else candidates).append(reading)
    return _mark_fragments(text, candidates, [start for start, _ in found.reasoning]), prose


def _is_plainly_whole(text: str, reading: Reading) -> bool:
    """A fast test for the usual case: a real value that ends the reply, with no quote before it."""
    start, end = reading.start, reading.end
    if reading.maybe_prose or (end < len(text) and text[end:].strip("`\n ")):
        return False
    is_real = end - start > 40 or (not reading.edits and text.startswith('{"', start))
    return is_real and not (start and _QUOTE.search(text, 0, start))


def _is_prose(text: str, reading: Reading) -> bool:
    """Whether the brackets belong to source code or to a sentence: a citation, `{}`, words in brackets."""
    if reading.notation or (
        not reading.edits and text.startswith('{"', reading.start) and not reading.problem
    ):
        return False
    span, lead = (reading.start, reading.end), (max(0, reading.start - 40), reading.start)
    is_refusal = has_only_words(reading) and _REFUSAL.search(text, *span)
    is_statement = reading.edits and _STATEMENT.search(text, *lead) and _VARIABLE.search(text, *span)
    if is_refusal or is_statement or _DECLARATION.fullmatch(text, *span) or _is_citation(text, reading):
        return True
    if not (_MENTION.fullmatch(text, *span) or has_only_words(reading)):
        return False
    introduced = _INTRODUCED.search(text, *lead)
    return not (introduced and _ENDS_LINE.match(text, reading.end))


def _is_citation(text: str, reading: Reading) -> bool:
    start, end = reading.start, reading.end
    if not _SHORT_NUMBERS.fullmatch(text, start, end):
        return False
    if _DEFINED_NEXT.match(text, end):
        return True
    if start == 0:
        return bool(_VERB_NEXT.match(text, end))
    lead = text[max(0, start - 40) : start]
    line = text[max(0, start - _NEARBY) : start].rstrip().rpartition("\n")[2]
    if line.endswith(".") and (_FOOTNOTE.match(text, start) or _DENIES.search(line)):
        return True
    if _SENTENCE_ENDS.search(lead) and not _ANNOUNCES.search(line):
        return True
    return bool(_CITING.search(lead) or _AFTER_WORD.search(lead))


def is_mid_sentence(text: str, reading: Reading) -> bool:
    before = _WORDS_BEFORE.search(text, max(0, reading.start - 2), reading.start)
    return bool(before and _WORDS_AFTER.match(text, reading.end))


def _mark_fragments(text: str, readings: Sequence[Reading], blocks: Sequence[int]) -> list[Reading]:
    """Add a problem to each value that the text around it shows to be part of a larger, broken value."""
    marked, after_broken = [], False
    for index, reading in enumerate(readings):
        following = readings[index + 1] if index + 1 < len(readings) else None
        block = bisect_left(blocks, reading.end)
        stop = blocks[block] if block < len(blocks) else len(text)
        tail = text[reading.end : min(stop, following.start) if following else stop]
        lead = text[max(readings[index - 1].end if index else 0, reading.start - _NEARBY) : reading.start]
        if not (reading.problem or reading.notation) and (
            _continues(tail)
            or _MEMBERS_BEFORE.search(lead)
            or _is_child(text, reading, tail, after_broken)
            or (following and tail.strip() == "," and reading.json[0] == "[" and _has_extra_closer(following))
        ):
            problem = broken("its brackets do not pair up, and this is only a part of the value", reading.end)
            reading = reading._replace(problem=problem.problem)
        after_broken |= reading.problem is not None and reading.problem.cause in ("syntax", "cut_off")
        marked.append(reading)
    return marked


def _continues(tail: str) -> bool:
    """Whether members follow the value, or data that ends in an unmatched closing bracket."""
    if _MEMBER_NEXT.match(tail):
        return True
    depth = 0
    for bracket in _BRACKETS.finditer(tail, 0, 10 * _NEARBY):
        if (depth := depth + lex.nesting(bracket[0])) < 0:
            before = tail[: bracket.start()]
            mentioned = (
                before[-1:] in ("`", '"', "'") and tail[bracket.end() : bracket.end() + 1] == before[-1:]
            )
            return not mentioned and bool(_DATA_IN_PROSE.search(before))
    return False


def _is_child(text: str, reading: Reading, tail: str, after_broken: bool) -> bool:
    if not (_has_extra_closer(reading) or tail.lstrip().startswith(",")):
        return False
    lead = text[max(0, reading.start - _NEARBY) : reading.start]
    return bool(_AFTER_KEY.search(lead)) or (after_broken and lead.rstrip().endswith((",", "[", ":")))


def _has_extra_closer(reading: Reading) -> bool:
    return any(repair.kind == "closers" and not after for _, _, after, repair in reading.edits)


def runs(text: str, readings: Sequence[Reading]) -> list[list[Reading]]:
    """Group consecutive readings that have only whitespace or commas between them."""
    groups = [[readings[0]]]
    for earlier, later in pairwise(readings):
        if not (earlier.notation or later.notation) and _BETWEEN_LINES.fullmatch(
            text, earlier.end, later.start
        ):
            groups[-1].append(later)
        else:
            groups.append([later])
    return groups


def as_list(text: str, lines: Sequence[Reading]) -> Reading:
    """Read consecutive values as one list."""
    start, end = lines[0].start, lines[-1].end
    edits: list[Edit] = [(start, start, "[", _JOINED)]
    for index, line in enumerate(lines):
        if line.problem:
            valid_until = lines[index - 1].end if index else start
            return Reading(start, end, edits, apply(text, edits, start, valid_until), None, line.problem)
        if index:
            gap = text[lines[index - 1].end : line.start]
            if gap.strip(" \t\r\n") != ",":
                edits.append((line.start - len(gap), line.start, ",\n" if "\n" in gap else ",", _JOINED))
        edits += line.edits
    edits.append((end, end, "]", _JOINED))
    unclosed = lines[-1].unclosed and lines[-1].unclosed + "]"
    return Reading(
        start, end, edits, apply(text, edits, start, end), [line.value for line in lines], None, unclosed
    )


def unwrap(
    text: str, found: Scan, start: int, end: int, off: frozenset[str], budget: StepBudget
) -> dict[str, list[Edit]]:
    """The deletions that leave only `text[start:end]`, by stage. Stages with none are left out."""
    stages: dict[str, list[Edit]] = {}
    if end - start == len(text) and not found.reasoning:
        return stages
    blocks = [] if "reasoning" in off else found.reasoning
    if blocks:
        stages["reasoning"] = [(*block, "", _REASONING) for block in blocks]
    first, last = 0, len(text)
    if "fence" not in off and ("```" in text or "~~~" in text) and (body := _fenced(text, found, start, end)):
        stages["fence"] = _deletions(text, [(0, body[0]), (body[1], last)], blocks, _FENCE)
        first, last = body
        budget.lap("fence")
    if around := _deletions(text, [(first, start), (end, last)], blocks, _AROUND):
        stages["extract"] = around
    return stages


def _fenced(text: str, found: Scan, start: int, end: int) -> Span | None:
    """The body of the fenced block that holds `text[start:end]`."""
    taken = sorted([*found.reasoning, *((reading.start, reading.end) for reading in found.readings)])
    opening = None
    for gap in outside((0, start), taken):
        for marker in _MARKER.finditer(text, *gap):
            opening = marker if opening is None or marker[1] else None
    if opening is None:
        return None
    closings = (_MARKER.search(text, *gap) for gap in outside((end, len(text)), taken))
    closing = next(filter(None, closings), None)
    first = opening.end()
    if text.startswith(("\n", "\r\n"), first):
        first = text.index("\n", first) + 1
    return first, closing.start() if closing else len(text)


def _deletions(text: str, spans: list[Span], blocks: Sequence[Span], why: TextRepair) -> list[Edit]:
    pieces = [piece for span in spans for piece in outside(span, blocks)] if blocks else spans
    return [(start, end, "", why) for start, end in pieces if text[start:end].strip(JSON_SPACE)]


def outside(span: Span, taken: Sequence[Span]) -> list[Span]:
    """The parts of the span that no span in `taken` covers."""
    position, end = span
    pieces = []
    for taken_start, taken_end in taken:
        if taken_end > position and taken_start < end:
            pieces.append((position, max(position, taken_start)))
            position = taken_end
    return [*pieces, (position, end)] if position < end else pieces
