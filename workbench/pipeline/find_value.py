"""From a reply's text to a verdict: the strategies in order, then the choice among what they found."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from workbench.core.values import Json
from workbench.pipeline.candidates import Ending, Entry, judge_all, judge_one, switched_off
from workbench.pipeline.fitting import Fitter
from workbench.pipeline.parsing import json_repair_audit, prose
from workbench.pipeline.parsing.decoding import decoded
from workbench.pipeline.parsing.edits import Edit, Manner, Reading, Repair, broken, cut_off, whole_reply
from workbench.pipeline.parsing.limits import Budget
from workbench.pipeline.parsing.scan import Scan, scan
from workbench.pipeline.parsing.unwrap import unwrap
from workbench.pipeline.pick_candidate import Selection, choose
from workbench.pipeline.records import Problem

_MEMBER = re.compile(r'"\w{1,100}+\\?"\s*+:\s*+(?:\\?"|[\d{\[-]|true|false|null)|\{\s*+\w{1,100}+\s*+=')
_GIVE_JSON = "Reply with one JSON value that fits the schema."


class Decision(NamedTuple):
    problems: tuple[Problem, ...]
    best: Entry | None = None
    edits: Mapping[str, Sequence[Edit]] = {}  # By strategy, in order: what isolates and mends `best`.
    parsed_by: str | None = None
    entries: Sequence[Entry] = ()
    reasons: Mapping[int, str] = {}
    prose: Sequence[Reading] = ()


def manner_for(judge: Fitter) -> Manner:
    root, thousands = judge.outline.root, "thousands_separators" in judge.options.allow
    if root.forms and all(form.members for form in root.forms if form.types != {"null"}):
        return Manner("words too", thousands)
    if any(root.asks_for(name) for name in ("string", "integer", "boolean")):
        return Manner("yes", thousands)
    return Manner("no", thousands)


def decide_direct(text: str, value: Json, judge: Fitter, end: Ending, budget: Budget) -> Decision:
    """For a reply that is valid JSON as it stands. Nothing inside it is a candidate."""
    reading = whole_reply(text, value)
    entry = judge_one(text, reading, judge, end, budget, fit=judge.fit(reading, budget, as_sent=True))
    return Decision(entry.problems, entry, {}, None if entry.reading.problem else "direct", [entry])


def decide(text: str, judge: Fitter, manner: Manner, end: Ending, budget: Budget) -> Decision:
    off = judge.options.off
    if end == "cut":
        manner = manner._replace(cut=True)
    found = scan(text, budget, manner)
    if not found.readings and manner.scalars == "no":
        found = _scan_for_scalars(text, judge, manner, budget) or found
    readings, in_prose = prose.sort_out(text, found)
    budget.lap("extract")
    if not readings:
        reasoning = unwrap(text, found, 0, len(text), off | {"fence"}, budget)
        return Decision((_nothing_found(text, found, end),), edits=reasoning, prose=in_prose)
    if len(readings) == 1:
        entries = [judge_one(text, readings[0], judge, end, budget)]
        selection = Selection(entries[0], entries[0].problems, {})
    else:
        entries = judge_all(text, readings, judge, end, budget)
        selection = choose(text, entries, judge)
    best, problems = selection.best, selection.problems
    if problems and len(entries) == 1 and (guessed := _last_resort(text, best.reading, judge, end, budget)):
        best, problems, entries = guessed, guessed.problems, [guessed]
    reading = best.reading
    edits = unwrap(text, found, reading.start, reading.end, off, budget)
    if selection.passed_over:
        edits = _mark_dropped(edits, selection.passed_over, "first_answer" in judge.options.allow)
    if "extract" in off and "extract" in edits:
        del edits["extract"]
        return Decision(
            (switched_off("extract", reading),), Entry(reading), edits, None, entries, {}, in_prose
        )
    if reading.problem:
        return Decision(problems, best, edits, None, entries, selection.reasons, in_prose)
    if reading.edits:
        edits["json-repair" if reading.edits[0][3].kind == "json-repair" else "syntax"] = [*reading.edits]
    # With `direct` off, valid JSON falls to the reader, which finds nothing to change.
    if not edits and "syntax" in off:
        return Decision(
            (switched_off("direct", reading),), Entry(reading), edits, None, entries, {}, in_prose
        )
    return Decision(
        problems, best, edits, next(reversed(edits), "syntax"), entries, selection.reasons, in_prose
    )


def _scan_for_scalars(text: str, judge: Fitter, manner: Manner, budget: Budget) -> Scan | None:
    """Scalars where none was asked for: JSON Lines for a list or one alone in a fence, such as null."""
    root = judge.outline.root
    fenced = (root.anything or root.asks_for("null")) and "```" in text
    if not (fenced or judge.outline.takes_list):
        return None
    found = scan(text, budget, manner._replace(scalars="yes"))
    if not fenced:
        return found if len(found.readings) > 1 else None
    return (
        found
        if len(found.readings) == 1 and text[found.readings[0].end :].lstrip().startswith("```")
        else None
    )


def _last_resort(text: str, reading: Reading, judge: Fitter, end: Ending, budget: Budget) -> Entry | None:
    off = judge.options.off
    if "json-repair" in off or not reading.problem or reading.problem.cause != "syntax" or end == "cut":
        return None
    # It must not bring back a class of repair that the user switched off.
    if any(edit[3].kind in off for edit in reading.edits) or (
        not reading.edits and reading.value is not None
    ):
        return None
    audited = json_repair_audit.audited(text, reading.start, reading.end)
    budget.lap("json-repair")
    if not audited or not audited.edits:
        return None
    (whole,), _ = prose.sort_out(text, Scan([decoded(text, audited, budget)], [], False))
    return None if whole.problem else judge_one(text, whole, judge, end, budget)


def _mark_dropped(
    edits: dict[str, list[Edit]], others: Sequence[Entry], first: bool
) -> dict[str, list[Edit]]:
    which = "first" if first else "last"
    why = Repair(f"{which}_answer", f"Another answer stood here; the {which} one was taken", "dropped")
    return {
        stage: [
            (*edit[:3], why)
            if stage != "reasoning" and any(edit[0] <= other.reading.start < edit[1] for other in others)
            else edit
            for edit in deletions
        ]
        for stage, deletions in edits.items()
    }


def _nothing_found(text: str, found: Scan, end: Ending) -> Problem:
    if end == "cut" and (text.strip() or found.reasoning):
        return cut_off(
            "inside its reasoning" if found.reasoning_unclosed else "before any value begins", len(text)
        )
    if member := _MEMBER.search(text, found.reasoning[-1][1] if found.reasoning else 0):
        return broken(
            "it has keys and values, but no object that can be read around them", member.start()
        ).problem
    if not text.strip():
        message = "The reply is empty."
    elif found.reasoning:
        message = "The reply has no value outside its reasoning."
    else:
        message = "The reply is prose, with no JSON value in it."
    return Problem(cause="no_answer", message=message, remedy=_GIVE_JSON)
