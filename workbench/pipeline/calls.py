"""Recognises tool calls among a reply's candidates. A reply with two different calls has no one answer."""

import re
from collections.abc import Sequence

from workbench.pipeline.non_answers import DIFFERENT_CALLS
from workbench.pipeline.parsing.edits import Reading
from workbench.pipeline.parsing.scan import Scan
from workbench.pipeline.parsing.unwrap import outside
from workbench.pipeline.shape import envelopes

_CALL_NOTATIONS = ("xml-parameters", "python-call", "gemma-call")
_OPENS = (
    r"(?:\[ARGS\]|\[TOOL_CALLS\]|<tool_call>|argument_begin\|>|tool▁sep｜>|<function=[^<>]++>"
    r"|to=functions\.|call:)"
)
_BEFORE_ARGUMENTS = re.compile(rf"{_OPENS}[^{{}}\n]*+(?:\n```json)?\s*+\Z")
_NAME = r"[\w.:-]{1,100}+"
_WITHOUT_ARGUMENTS = re.compile(
    rf"{_OPENS}[^{{}}\n]{{0,120}}+\{{\s*+\}}(?!\s*+\{{)"  # A stream may put `{}` before the arguments.
    rf"""|(?:function=|invoke name=)["']?{_NAME}["']?\s*+(?:/>|>\s*+</)"""
    rf"|<tool_call>\s*+{_NAME}\s*+</tool_call>"
)
_PYTHON_WITHOUT_ARGUMENTS = re.compile(rf"(?:^|>|;)[ \t]*+{_NAME}\(\)[ \t\r]*+(?:$|<|;)", re.MULTILINE)


def is_call(text: str, reading: Reading) -> bool:
    if reading.notation:
        return reading.notation in _CALL_NOTATIONS
    if (envelope := envelopes.contents(reading.value)) and envelope.calls:
        return True
    return bool(_BEFORE_ARGUMENTS.search(text, max(0, reading.start - 120), reading.start))


def mark_beside_an_empty_call(text: str, found: Scan, readings: Sequence[Reading]) -> list[Reading]:
    """Give a problem to a lone call if the reply has another without arguments, which is no candidate."""
    if len(readings) != 1 or (only := readings[0]).problem or not is_call(text, only):
        return list(readings)
    pattern = _PYTHON_WITHOUT_ARGUMENTS if only.notation == "python-call" else _WITHOUT_ARGUMENTS
    spans = outside((0, only.start + 1), found.reasoning), outside((only.end, len(text)), found.reasoning)
    has_other = any(pattern.search(text, *span) for side in spans for span in side)
    return [only._replace(problem=DIFFERENT_CALLS) if has_other else only]
