"""The steps, checks and candidates of a trace, built from a decision when somebody first asks."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from workbench.pipeline.decide import Decision
from workbench.pipeline.judge import Fit, Judge
from workbench.pipeline.parsing import guess, tokens
from workbench.pipeline.parsing.edits import Edit, apply, as_changes, in_order
from workbench.pipeline.parsing.limits import MAX_GUESS_CHARACTERS
from workbench.pipeline.records import (
    STAGES,
    STRATEGIES,
    Candidate,
    CheckResult,
    Details,
    Guess,
    Status,
    Step,
)
from workbench.pipeline.values import Json, dump, shorten
from workbench.pipeline.warnings import warnings

_MAX_CANDIDATES_SHOWN = 100
_MAX_INDENTED = 200_000  # Indenting is slow, and multiplies the size of a deep value.

_DID = {
    "reasoning": "Set the reasoning aside.",
    "fence": "Took the body of a code fence.",
    "extract": "Removed the text around the value.",
    "syntax": "Repaired the syntax.",
    "json-repair": "Took json-repair's result: the audit found nothing invented, dropped or changed.",
}
_IDLE = {
    "reasoning": "No reasoning block.",
    "fence": "No code fence around a value.",
    "extract": "No text around the value.",
    "syntax": "No syntax to repair.",
    "json-repair": "Not needed.",
}


def explain(text: str, decision: Decision, judge: Judge, seconds: Mapping[str, float]) -> Details:
    best = decision.best
    fit = best.fit if best and decision.parsed_by else None
    unreadable = best.reading if best and best.reading.problem else None
    would_give = None
    if unreadable and "json-repair" not in judge.options.off:
        would_give = guess.would_have_given(text, unreadable.start, unreadable.end)
    steps = list(_parsing_steps(text, decision, judge.options.off, would_give, seconds))
    checks = judge.checks_of(fit) if fit else ()
    if best and fit:
        steps += _value_steps(best.reading.value, fit, checks, judge, seconds, len(text) <= _MAX_INDENTED)
    else:
        steps += [
            Step(name=name, status="skipped", note="No value was read.") for name in STAGES[len(STRATEGIES) :]
        ]
    is_cut = unreadable and unreadable.problem and unreadable.problem.cause == "cut_off"
    arrived = tokens.preview(unreadable) if unreadable and is_cut else None
    return Details(
        steps=tuple(steps),
        checks=checks,
        candidates=_candidates(text, decision),
        warnings=warnings(fit.value, best.reading.json) if best and fit else (),
        preview=arrived and (_indented(arrived) if len(arrived) <= _MAX_INDENTED else arrived),
        guess=would_give,
    )


def _indented(source: str) -> str:
    try:
        return dump(json.loads(source), indent=2)
    except ValueError:  # A number too long to hold.
        return source


def _parsing_steps(
    text: str, decision: Decision, off: frozenset[str], would_give: Guess | None, seconds: Mapping[str, float]
) -> Iterator[Step]:
    applied: Sequence[Edit] = ()
    current, parsed = text, False
    for name in STRATEGIES:
        before, edits = current, decision.edits.get(name, ())
        if edits:
            applied = in_order([*applied, *edits]) if applied else edits
            current = apply(text, applied, 0, len(text))
        status: Status
        if name in off:
            status, note = "off", "Switched off."
        elif parsed:
            status, note = "skipped", "Not needed."
        elif name == decision.parsed_by:
            status, note, parsed = (
                "done",
                _DID[name] if edits else "The reply is valid JSON as it stands.",
                True,
            )
        elif edits:
            status, note = "partial", _DID[name]
        else:
            status, note = _without_effect(name, text, decision, would_give)
        yield Step(
            name=name,
            status=status,
            note=note,
            before=before,
            after=current,
            changes=as_changes(text, edits, name),
            seconds=seconds.get(name, 0.0),
        )


def _without_effect(name: str, text: str, decision: Decision, would_give: Guess | None) -> tuple[Status, str]:
    refused = bool(decision.problems) and decision.problems[0].cause == "limit" and not decision.best
    if name == "direct":
        return "failed", decision.problems[0].message if refused else _why_not_json(text)
    if refused:
        return "skipped", "The reply was refused."
    if not decision.best:
        return (
            ("failed", decision.problems[0].message)
            if name == "extract"
            else ("skipped", "No value was found.")
        )
    reading = decision.best.reading
    if reading.problem and name == "syntax":
        return "failed", reading.problem.message
    if reading.problem and name == "json-repair":
        if reading.end - reading.start > MAX_GUESS_CHARACTERS:
            return "skipped", f"Not tried: json-repair is given at most {MAX_GUESS_CHARACTERS:,} characters."
        return (
            "failed",
            "Its result is a guess that the reply does not bear out." if would_give else "It has no result.",
        )
    return "skipped", _IDLE[name]


def _why_not_json(text: str) -> str:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        reason = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        return f"Not valid JSON: {reason} at line {error.lineno}, column {error.colno}."
    except (ValueError, RecursionError):
        pass
    return "Not usable as it stands."


def _value_steps(
    read: Json,
    fit: Fit,
    checks: Sequence[CheckResult],
    judge: Judge,
    seconds: Mapping[str, float],
    indent: bool,
) -> list[Step]:
    texts: dict[int, str] = {}

    def shown(value: Json) -> str:
        if id(value) not in texts:
            texts[id(value)] = dump(value, indent=2 if indent else None)
        return texts[id(value)]

    def step(name: str, before: Json, after: Json) -> partial[Step]:
        return partial(
            Step, name=name, before=shown(before), after=shown(after), seconds=seconds.get(name, 0.0)
        )

    reshaped = tuple(change.as_change() for change in fit.reshapings)
    shape_status: Status = "off" if "shape" in judge.options.off else "done" if reshaped else "skipped"
    shape_note = {"off": "Switched off.", "done": "Brought the value into the schema's shape."}.get(
        shape_status, "Nothing to reshape." if judge.schema else "No schema to go by."
    )
    parts = tuple(
        step(result.rule.name, result.before, result.after)(
            status="done" if result.changes else "skipped",
            note=result.rule.because,
            changes=result.changes,
            seconds=result.seconds,
        )
        for result in fit.rules
    )
    used = sum(part.status == "done" for part in parts)
    failed = sum(not check.passed for check in checks)
    if failed:
        verdict = f"{failed:,} of {len(checks):,} checks failed."
    elif fit.problems:
        verdict = fit.problems[0].message
    else:
        verdict = f"{len(checks):,} checks passed." if checks else "No schema, so any value passes."
    return [
        step("shape", read, fit.shaped)(status=shape_status, note=shape_note, changes=reshaped),
        step("rules", fit.shaped, fit.value)(
            status="done" if used else "skipped",
            note=f"{used} of {len(judge.rules)} rules applied." if judge.rules else "No rules.",
            changes=tuple(change for part in parts for change in part.changes),
            parts=parts,
        ),
        step("validate", fit.value, fit.value)(status="failed" if fit.problems else "done", note=verdict),
    ]


def _candidates(text: str, decision: Decision) -> tuple[Candidate, ...]:
    winner = decision.best if not decision.problems else None
    verdicts = [
        (reading, False, "These brackets are part of a sentence.")
        for reading in decision.prose[:_MAX_CANDIDATES_SHOWN]
    ]
    for index, entry in enumerate(decision.entries):
        if entry is winner:
            verdicts.append(
                (
                    entry.reading,
                    True,
                    "It fits." if len(decision.entries) == 1 else "It fits, and is the answer.",
                )
            )
        elif index < _MAX_CANDIDATES_SHOWN:
            reason = (
                decision.reasons.get(entry.reading.start) or (entry.problems or decision.problems)[0].message
            )
            verdicts.append((entry.reading, False, reason))
    return tuple(
        Candidate(
            span=(reading.start, reading.end),
            excerpt=shorten(text[reading.start : reading.end], 200),
            won=won,
            reason=reason,
        )
        for reading, won, reason in sorted(verdicts, key=lambda verdict: verdict[0].start)
    )
