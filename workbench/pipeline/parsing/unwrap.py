"""Removes the text around a value, and credits each deletion to `reasoning`, `fence` or `extract`."""

import re
from collections.abc import Sequence

from workbench.core.values import Span
from workbench.pipeline.parsing.edits import Edit, Repair
from workbench.pipeline.parsing.limits import Budget
from workbench.pipeline.parsing.scan import Scan

_REASONING = Repair("reasoning", "A reasoning block is never the answer")
_FENCE = Repair("fence", "A code fence, and the text outside it")
_AROUND = Repair("extract", "Text around the value")

_MARKER = re.compile(r"(?:`{3,}+|~{3,}+)([A-Za-z][\w+-]*+)?")
JSON_SPACE = " \t\r\n"


def unwrap(
    text: str, found: Scan, start: int, end: int, off: frozenset[str], budget: Budget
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
    first = opening.end() + text.startswith("\n", opening.end()) + 2 * text.startswith("\r\n", opening.end())
    return first, closing.start() if closing else len(text)


def _deletions(text: str, spans: list[Span], blocks: Sequence[Span], why: Repair) -> list[Edit]:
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
