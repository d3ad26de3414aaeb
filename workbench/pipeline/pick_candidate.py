"""Picks the one answer among a reply's candidates, or explains why there is none."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from workbench.core.values import Json, same
from workbench.core.words import fold
from workbench.pipeline.candidates import Entry
from workbench.pipeline.fitting import Fitter
from workbench.pipeline.non_answers import DIFFERENT_CALLS, shows_the_format, unrelated
from workbench.pipeline.parsing.edits import Reading
from workbench.pipeline.parsing.prose import outside
from workbench.pipeline.parsing.scan import Scan
from workbench.pipeline.records import Problem
from workbench.pipeline.shape.wrappers import envelope_contents
from workbench.schema.index import Outline

_KEYS = re.compile(r"([\w-]{1,100}+(?: [\w-]{1,100}+){0,3}+)[\"'”’]?\s*+[:：=]|[\w-]++")
_BLANK = re.compile(r':\s*+(?:"(?:\.{3}|…|<[\w ]{1,40}>)"|true ?[/|] ?false)')
_UNREADABLE = ("cut_off", "syntax", "ambiguous", "limit")
_ONE_VALUE = "Reply with exactly one JSON value."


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


class Selection(NamedTuple):
    best: Entry  # The winner, or the candidate whose problems best explain the rejection.
    problems: tuple[Problem, ...]
    reasons: dict[int, str]  # Why each valid candidate was not chosen, by its start offset.
    passed_over: Sequence[Entry] = ()  # Answers dropped because of `first_answer` or `last_answer`.


def pick_candidate(text: str, entries: Sequence[Entry], fitter: Fitter) -> Selection:
    if len(entries) == 1:
        return Selection(entries[0], entries[0].problems, {})
    fitting = [entry for entry in entries if not entry.problems]
    if not fitting:
        best = max(entries, key=lambda entry: _likelihood(text, entry, fitter))
        return Selection(best, best.problems, {})
    reasons: dict[int, str] = {}
    fitting = _keep_strongest(fitting, reasons, fitter.outline)
    allow = fitter.options.allow
    winner = fitting[-1] if "last_answer" in allow else fitting[0]
    others = [entry for entry in fitting if not _agree(entry, winner)]
    rivals = [entry for entry in entries if entry.problems and _is_rival(text, entry, winner, fitter)]
    reasons |= {entry.reading.start: "The same value again." for entry in fitting if entry is not winner}
    if not others and not rivals:
        return Selection(winner, (), reasons)
    start = winner.reading.start
    before = any(rival.reading.start <= start for rival in rivals)
    after = any(rival.reading.start > start for rival in rivals)
    if ("first_answer" in allow and not before) or ("last_answer" in allow and not after):
        reasons |= {
            entry.reading.start: "It also fits, but first_answer or last_answer chose another."
            for entry in others
        }
        return Selection(winner, (), reasons, [*others, *rivals])
    reasons |= {entry.reading.start: "It fits, but it is not the only answer." for entry in fitting}
    other = (others or rivals)[0]
    if others:
        message = "Two different values both fit, and choosing one would be a guess."
    else:
        state = "is cut off" if other.problems[0].cause == "cut_off" else "cannot be used"
        message = f"One value fits, but another that {state} may be the real answer, or the rest of it."
    span = other.reading.start, other.reading.end
    return Selection(
        winner, (Problem(cause="ambiguous", message=message, remedy=_ONE_VALUE, span=span),), reasons
    )


def _keep_strongest(fitting: list[Entry], reasons: dict[int, str], outline: Outline) -> list[Entry]:
    if len(fitting) == 1:
        return fitting
    fits = {id(entry.fit): entry.fit for entry in fitting if entry.fit}  # Repeated values share one fit.
    whole = next((entry for entry in fitting if not _was_listed(entry)), None)
    for reason, weaker in (
        ("It fits only with values that rules supply.", lambda fit: fit.supplied),
        ("It fits only after the class converts it.", lambda fit: not fit.fits_schema),
        (
            "It holds only placeholders.",
            lambda fit: shows_the_format(fit.value, outline),
        ),
    ):
        losing = {key for key, fit in fits.items() if weaker(fit)}
        fitting = _without(fitting, [id(entry.fit) in losing for entry in fitting], reason, reasons)
    if in_json := next((entry for entry in fitting if not entry.reading.notation), None):
        quoted = [bool(entry.reading.notation) and _repeats_fields(entry, in_json) for entry in fitting]
        fitting = _without(fitting, quoted, "It has only some of the fields that the JSON has.", reasons)
    if whole:
        quoted = [_was_listed(entry) and _is_part(entry.reading.value, _value(whole)) for entry in fitting]
        fitting = _without(fitting, quoted, "It repeats a part of the answer.", reasons)
    return fitting


def _without(fitting: list[Entry], losing: list[bool], reason: str, reasons: dict[int, str]) -> list[Entry]:
    if all(losing):
        return fitting
    reasons |= {entry.reading.start: reason for entry, loses in zip(fitting, losing, strict=True) if loses}
    return [entry for entry, loses in zip(fitting, losing, strict=True) if not loses]


def _value(entry: Entry) -> Json:
    return entry.fit.value if entry.fit else None


def _repeats_fields(entry: Entry, answer: Entry) -> bool:
    """Whether it is example code or a tag in the prose, with fewer fields than the answer."""
    part, whole = _value(entry), _value(answer)
    if not (isinstance(part, dict) and isinstance(whole, dict) and part.keys() < whole.keys()):
        return False
    return entry.reading.notation == "xml-elements" or all(same(part[key], whole[key]) for key in part)


def _agree(one: Entry, other: Entry) -> bool:
    return one.fit is other.fit or same(_value(one), _value(other))


def _was_listed(entry: Entry) -> bool:
    """Whether it fits only after a `list_shape` repair of the whole value."""
    changes = entry.fit.reshapings[:3] if entry.fit else ()
    lines = any(repair.kind == "list_shape" for _, _, _, repair in entry.reading.edits[:1])
    return lines or any(change.kind == "list_shape" and not change.location for change in changes)


def _is_part(part: Json, whole: Json) -> bool:
    return isinstance(whole, list) and part in whole


def _is_rival(text: str, entry: Entry, winner: Entry, fitter: Fitter) -> bool:
    """Whether a rejected candidate could still be the real answer, or a part of it."""
    cause, reading = entry.problems[0].cause, entry.reading
    is_template = cause == "no_answer" and entry.problems[0] != unrelated(())
    if not is_template and is_call(text, reading) and is_call(text, winner.reading):
        return True  # Two different calls, even if only one of them fits the schema.
    if reading.notation not in ("", "yaml") and reading.problem and cause in _UNREADABLE:
        return True
    if cause == "cut_off" and reading.start > winner.reading.start:
        return not reading.maybe_prose or text[reading.start] in ("{", text[winner.reading.start])
    if reading.start < winner.reading.start and _BLANK.search(text, reading.start, reading.end):
        return False  # An example of the format, shown before the answer.
    # A readable but invalid candidate matters only if the winner is doubtful: it may be an item missing
    # from the winner's list, or the real answer beside an unrelated object.
    value = _value(winner)
    is_weak = _was_listed(winner) or (isinstance(value, dict) and not fitter.outline.root.resembles(value))
    if not (reading.problem and cause in _UNREADABLE) and not is_weak:
        return False
    if fitter.outline.keys:
        return _known_keys(text, entry, fitter) > 0
    return text[reading.start] == text[winner.reading.start] or text[winner.reading.start] not in "{["


def _known_keys(text: str, entry: Entry, fitter: Fitter) -> int:
    start, end = entry.reading.start, entry.reading.end
    keys = _KEYS.findall(text, start, min(end, start + 20_000))
    return len({fold(key) for key in keys if key} & fitter.outline.keys)


def _likelihood(text: str, entry: Entry, fitter: Fitter) -> tuple[bool, bool, int, int]:
    """A sort key: candidates that were more likely meant as the answer sort later."""
    cause, size = entry.problems[0].cause, entry.reading.end - entry.reading.start
    return (
        cause == "cut_off" and not entry.reading.maybe_prose,
        cause != "no_answer",
        _known_keys(text, entry, fitter),
        size,
    )


def is_call(text: str, reading: Reading) -> bool:
    if reading.notation:
        return reading.notation in _CALL_NOTATIONS
    if (envelope := envelope_contents(reading.value)) and envelope.calls:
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
