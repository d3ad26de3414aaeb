"""Finds the candidate values in a reply, picks one, and records which strategy made which edit."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from workbench.core.values import Json, dump
from workbench.core.words import fold
from workbench.pipeline.candidates import (
    Entry,
    fit_all,
    fit_one,
    mark_beside_an_empty_call,
    pick_candidate,
    switched_off,
)
from workbench.pipeline.fitting import Fitter
from workbench.pipeline.notations.readers import Readers
from workbench.pipeline.parsing import json_repair_audit, prose
from workbench.pipeline.parsing.decoding import decoded
from workbench.pipeline.parsing.edits import (
    Edit,
    Ending,
    Reading,
    ReadOptions,
    StepBudget,
    TextRepair,
    broken,
    cut_off,
    whole_reply,
)
from workbench.pipeline.parsing.lexicon import END_TOKEN, QUOTES
from workbench.pipeline.parsing.scalars import UNQUOTED
from workbench.pipeline.parsing.scan import Scan, read_members, scan
from workbench.pipeline.record_fields import mark_fields
from workbench.pipeline.records import Problem
from workbench.schema.index import Choice, Outline

_MEMBER = re.compile(r'"\w{1,100}+\\?"\s*+:\s*+(?:\\?"|[\d{\[-]|true|false|null)|\{\s*+\w{1,100}+\s*+=')
_LABEL = r"(?:- |(?P<label>\w[\w ]{0,40}+): )?"
_ANSWER_LABELS = frozenset({"", "finalanswer", "answer", "label", "category", "class", "classification"})
# Tried in order, since a member may itself end in a full stop or stand in quotes.
_AROUND_A_MEMBER = [
    re.compile(rf"\s*+{before}(?P<word>.{{1,200}}?){after}\s*+(?:{END_TOKEN}\s*+)?")
    for before, after in [
        ("", ""),
        (r"(?:```\w*+\n|<answer>\s*+)", r"\s*+(?:```|</answer>)"),
        (rf"{_LABEL}[*`]*+", r"[*`]*+"),
        (rf"{_LABEL}[*`{QUOTES}]*+", rf"[*`{QUOTES}]*+[.!。]?"),
    ]
]
_PROBLEMS = attrgetter("problems")
_GIVE_JSON = "Reply with one JSON value that fits the schema."


class Ruling(NamedTuple):
    problems: tuple[Problem, ...]
    best: Entry | None = None
    edits: Mapping[str, Sequence[Edit]] = {}  # The edits that extract and repair `best`, by strategy.
    parsed_by: str | None = None
    entries: Sequence[Entry] = ()
    reasons: Mapping[int, str] = {}
    prose: Sequence[Reading] = ()


def read_options_for(fitter: Fitter) -> ReadOptions:
    root, thousands = fitter.outline.root, "thousands_separators" in fitter.options.allow
    if root.forms and all(form.members for form in root.forms if form.types != {"null"}):
        return ReadOptions(scalars="unquoted_words", thousands=thousands, members=_spellings(root))
    if any(root.asks_for(name) for name in ("string", "integer", "boolean")):
        return ReadOptions(scalars="json", thousands=thousands)
    enums = [field for form in root.forms if len(form.fields) == 1 for field in form.fields.values()]
    return ReadOptions(scalars="none", thousands=thousands, members=_spellings(*enums))


def _spellings(*enums: Choice) -> frozenset[str]:
    members = (member for enum in enums for member in enum.members or ())
    return frozenset(member.casefold() for member in members if isinstance(member, str))


def check_valid_json(text: str, value: Json, fitter: Fitter, end: Ending, budget: StepBudget) -> Ruling:
    """Check a reply that is valid JSON as sent. Values nested inside it are never candidates."""
    reading = whole_reply(text, value)
    entry = fit_one(text, reading, fitter, end, budget, fit=fitter.fit(reading, budget, as_sent=True))
    return Ruling(entry.problems, entry, {}, None if entry.reading.problem else "direct", [entry])


def find_value(text: str, fitter: Fitter, options: ReadOptions, end: Ending, budget: StepBudget) -> Ruling:
    off = fitter.options.off
    if end == "cut":
        options = options._replace(cut=True)
    readers = Readers(text, fitter.outline, budget, end)
    found = scan(text, budget, options, readers.next_reading)
    if not found.readings and options.scalars == "none":
        found = _scan_for_scalars(text, fitter, options, budget) or found
    readings, in_prose = _candidates(text, found, fitter)
    if options.members and (member := _bare_member(text, found, options.members, fitter.outline, end)):
        found, readings, in_prose = found._replace(readings=[member]), [member], []
    budget.lap("extract")
    entries = fit_all(text, readings, fitter, end, budget)
    may_be_other_notation = fitter.options.readers or all(map(_PROBLEMS, entries))
    if may_be_other_notation and (whole := _read_as_a_whole(readers, found, readings, fitter, options)):
        entries, in_prose = fit_all(text, whole, fitter, end, budget), []
        found = found._replace(readings=whole)
    if not entries:
        reasoning = prose.unwrap(text, found, 0, len(text), off | {"fence"}, budget)
        return Ruling((_nothing_found(text, found, end),), edits=reasoning, prose=in_prose)
    selection = pick_candidate(text, entries, fitter)
    best, problems, repaired_by = selection.best, selection.problems, "syntax"
    if (
        problems
        and len(entries) == 1
        and (guessed := _try_json_repair(text, best.reading, fitter, end, budget))
    ):
        best, problems, entries, repaired_by = guessed, guessed.problems, [guessed], "json-repair"
    reading = best.reading
    edits = prose.unwrap(text, found, reading.start, reading.end, off, budget)
    if selection.passed_over:
        edits = _mark_dropped(edits, selection.passed_over, first="first_answer" in fitter.options.allow)
    if off and (stage := _stage_switched_off(reading, edits, off)):
        edits.pop(stage, None)
        return Ruling((switched_off(stage, reading),), Entry(reading), edits, None, entries, {}, in_prose)
    if reading.problem:
        return Ruling(problems, best, edits, None, entries, selection.reasons, in_prose)
    if reading.edits:
        edits[reading.notation or repaired_by] = [*reading.edits]
    parsed_by = next(reversed(edits), "syntax")
    return Ruling(problems, best, edits, parsed_by, entries, selection.reasons, in_prose)


def _bare_member(
    text: str, found: Scan, members: frozenset[str], outline: Outline, end: Ending
) -> Reading | None:
    """The reading of a reply that is one enum member and nothing else, whatever its punctuation."""
    start = found.reasoning[-1][1] if found.reasoning else 0
    if end == "cut" or any(reading.start < start for reading in found.readings):
        return None
    for pattern in _AROUND_A_MEMBER:
        if not (match := pattern.fullmatch(text, start)) or match["word"].casefold() not in members:
            continue
        if fold(match.groupdict().get("label") or "") in _ANSWER_LABELS | outline.keys:
            word = match["word"]
            edit = (*match.span("word"), dump(word), UNQUOTED)
            return Reading(*match.span("word"), [edit], dump(word), word)
    return None


def _stage_switched_off(reading: Reading, edits: Mapping[str, list[Edit]], off: frozenset[str]) -> str | None:
    """The stage that the reading needs, if the user switched it off."""
    if "extract" in off and "extract" in edits:
        return "extract"
    is_valid_as_sent = not (reading.problem or reading.edits or edits)
    # With `direct` off, valid JSON is read by `syntax`.
    return "direct" if is_valid_as_sent and "syntax" in off else None


def _candidates(text: str, found: Scan, fitter: Fitter) -> tuple[list[Reading], list[Reading]]:
    """The candidates, with a problem on each that is only a part of the answer, and the prose in brackets."""
    readings, in_prose = prose.separate_prose(text, found)
    if len(readings) == 1 and not (only := readings[0]).notation and text[: only.start] in ("", "```json\n"):
        return readings, in_prose
    readings = mark_fields(text, readings, found.reasoning[-1][1] if found.reasoning else 0, fitter.outline)
    return mark_beside_an_empty_call(text, found, readings), in_prose


def _read_as_a_whole(
    readers: Readers, found: Scan, candidates: Sequence[Reading], fitter: Fitter, options: ReadOptions
) -> list[Reading]:
    """Try the notations that nothing marks: the user's own, an object without braces, and unfenced YAML.

    Notes before a JSON answer can look like any of them, so the result must cover every other candidate.
    """
    text, budget, custom, outline = readers.text, readers.budget, fitter.options.readers, fitter.outline
    if not custom and not (outline.keys and _may_follow_a_key(text, found, candidates)):
        return []
    readings: list[Reading] = []
    json_starts = [other.start for other in candidates[:1]] + [other.start for other in candidates[-1:]]
    for span in prose.outside((0, len(text)), found.reasoning):
        budget.spend(10)
        if not text[slice(*span)].strip():
            continue
        reading = readers.custom(custom, span) if custom else None
        # A reasoning tag in the middle of a line may be a part of a value.
        if not reading and outline.keys and (span[1] == len(text) or text[span[1] - 1] == "\n"):
            reading = read_members(text, *span, budget, options) or readers.unfenced_yaml(span, json_starts)
        readings += [reading] if reading else []
    starts = [reading.start for reading in readings]
    for other in candidates:
        index = bisect_right(starts, other.start) - 1
        if index < 0 or other.start >= readings[index].end:
            return []
    # A JSON candidate's own problems explain the rejection better, unless it is only a field.
    is_json = candidates and not candidates[0].problem
    return [] if is_json and all(reading.problem for reading in readings) else readings


def _may_follow_a_key(text: str, found: Scan, candidates: Sequence[Reading]) -> bool:
    """A fast test. In YAML or bare members, the first JSON value comes after a key, and not in column one."""
    if not candidates:
        opens_with_reasoning = found.reasoning and found.reasoning[0][0] == 0
        after_reasoning = text[found.reasoning[0][1] :] if opens_with_reasoning else text
        return ":" in after_reasoning
    start = candidates[0].start
    return text[start - 1 : start] not in ("", "\n", ">") and ":" in text[:start]


def _scan_for_scalars(text: str, fitter: Fitter, options: ReadOptions, budget: StepBudget) -> Scan | None:
    """Look for scalars although the schema asks for none: JSON Lines for a list, or a fenced `null`."""
    root = fitter.outline.root
    fenced = (root.anything or root.asks_for("null")) and "```" in text
    if not (fenced or fitter.outline.takes_list):
        return None
    found = scan(text, budget, options._replace(scalars="json"))
    if not fenced:
        return found if len(found.readings) > 1 else None
    is_alone = len(found.readings) == 1 and text[found.readings[0].end :].lstrip().startswith("```")
    return found if is_alone else None


def _try_json_repair(
    text: str, reading: Reading, fitter: Fitter, end: Ending, budget: StepBudget
) -> Entry | None:
    off = fitter.options.off
    if "json-repair" in off or not reading.problem or reading.problem.cause != "syntax" or end == "cut":
        return None
    if reading.notation:
        return None
    # json-repair must not make a kind of repair that the user switched off.
    if reading.repairs & off or (not reading.edits and reading.value is not None):
        return None
    audited = json_repair_audit.audited(text, reading.start, reading.end)
    budget.lap("json-repair")
    if not audited or not audited.edits:
        return None
    (whole,), _ = _candidates(text, Scan([decoded(text, audited, budget)], [], False), fitter)
    return None if whole.problem else fit_one(text, whole, fitter, end, budget)


def _mark_dropped(
    edits: dict[str, list[Edit]], others: Sequence[Entry], *, first: bool
) -> dict[str, list[Edit]]:
    which = "first" if first else "last"
    why = TextRepair(f"{which}_answer", f"Another answer was here; the {which} one was used", "dropped")

    def marked(edit: Edit) -> Edit:
        start, end, after, _ = edit
        holds_answer = any(start <= other.reading.start < end for other in others)
        return (start, end, after, why) if holds_answer else edit

    return {stage: found if stage == "reasoning" else [*map(marked, found)] for stage, found in edits.items()}


def _nothing_found(text: str, found: Scan, end: Ending) -> Problem:
    if end == "cut" and (text.strip() or found.reasoning):
        return cut_off(
            "inside its reasoning" if found.reasoning_unclosed else "before any value begins", len(text)
        )
    if member := _MEMBER.search(text, found.reasoning[-1][1] if found.reasoning else 0):
        return broken("it has keys and values, but no readable object around them", member.start()).problem
    if not text.strip():
        message = "The reply is empty."
    elif found.reasoning:
        message = "The reply has no value outside its reasoning."
    else:
        message = "The reply is prose, with no JSON value in it."
    return Problem(cause="no_answer", message=message, remedy=_GIVE_JSON)
