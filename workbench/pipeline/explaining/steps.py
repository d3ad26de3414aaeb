"""Builds one step for each stage: its status, what it did, and the text before and after."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from workbench.core.values import Json, dump
from workbench.core.words import count
from workbench.pipeline.catalogue import CATALOGUE, NOTATION_PLACE, STRATEGIES, VALUE_STAGES, stage_named
from workbench.pipeline.find_value import Decision
from workbench.pipeline.fitting import Fit, Fitter
from workbench.pipeline.parsing.edits import Edit, apply, as_changes, in_order
from workbench.pipeline.parsing.limits import MAX_GUESS_CHARACTERS
from workbench.pipeline.records import Status, Step, count_after
from workbench.pipeline.validation.validators import Conversion

MAX_INDENTED = 200_000  # Indenting is slow, and multiplies the size of a deep value.

NO_VALUE = tuple(Step(name=name, status="skipped", note="No value was read.") for name in VALUE_STAGES)


def parsing_steps(
    text: str, decision: Decision, off: frozenset[str], seconds: Mapping[str, float]
) -> Iterator[Step]:
    applied: Sequence[Edit] = ()
    current, parsed = text, False
    names = list(STRATEGIES)
    if decision.best and decision.best.reading.notation:
        names.insert(NOTATION_PLACE, decision.best.reading.notation)
    for name in names:
        before, edits = current, decision.edits.get(name, ())
        if edits:
            applied = in_order([*applied, *edits]) if applied else edits
            current = apply(text, applied, 0, len(text))
        status: Status
        if name in off:
            status, note = "off", "Switched off."
        elif parsed:
            status, note = "skipped", "Not needed."
        elif parsed := name == decision.parsed_by:
            status, note = "done", stage_named(name if edits else "direct").done
        elif edits:
            status, note = "partial", stage_named(name).done
        else:
            status, note = _without_effect(name, text, decision)
        yield Step(
            name=name,
            status=status,
            note=note,
            before=before,
            after=current,
            changes=as_changes(text, edits, name),
            seconds=seconds.get(name, 0.0),
        )


def _without_effect(name: str, text: str, decision: Decision) -> tuple[Status, str]:
    problem = decision.problems[0] if decision.problems and not decision.best else None
    if problem and problem.cause == "limit":
        return ("failed", problem.message) if name == "direct" else ("skipped", "The reply is over a limit.")
    if name == "direct":
        return "failed", _why_not_json(text)
    if problem:
        return ("failed", problem.message) if name == "extract" else ("skipped", "No value was found.")
    reading = decision.best.reading if decision.best else None
    if reading and reading.notation and name in ("syntax", "json-repair"):
        return "skipped", "The answer is not written in JSON."
    if reading and reading.problem and name in ("syntax", reading.notation):
        return "failed", reading.problem.message
    if reading and reading.problem and name == "json-repair":
        if reading.end - reading.start > MAX_GUESS_CHARACTERS:
            return "skipped", f"Not tried: json-repair is given at most {MAX_GUESS_CHARACTERS:,} characters."
        return (
            "failed",
            "json-repair's result was not used: its keys, values or brackets do not match the reply.",
        )
    return "skipped", stage_named(name).idle or "Not needed."


def _why_not_json(text: str) -> str:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        reason = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        return f"Not valid JSON: {reason} at line {error.lineno}, column {error.colno}."
    except (ValueError, RecursionError):
        pass
    return "The reply cannot be used without repair."


def value_steps(
    read: Json, fit: Fit, fitter: Fitter, seconds: Mapping[str, float], indent: bool
) -> list[Step]:
    texts: dict[int, str] = {}

    def shown(value: Json) -> str:
        if id(value) not in texts:
            texts[id(value)] = dump(value, indent=2 if indent else None)
        return texts[id(value)]

    def step(name: str, before: Json, after: Json) -> partial[Step]:
        spent = seconds.get(name, 0.0)
        return partial(Step, name=name, before=shown(before), after=shown(after), seconds=spent)

    parts = tuple(
        step(result.name, result.before, result.after)(
            status="done" if result.changes else "skipped",
            note=result.because,
            changes=result.changes,
            seconds=result.seconds,
        )
        for result in fit.rules
    )
    used = sum(part.status == "done" for part in parts[: len(fitter.rules)])
    status, note = _shape_verdict(fit, fitter)
    converted = fit.conversion or Conversion(fit.value, fit.value, ())
    return [
        step("shape", read, fit.shaped)(
            status=status, note=note, changes=tuple(change.as_change() for change in fit.reshapings)
        ),
        step("rules", fit.shaped, converted.before)(
            status="done" if used else "skipped",
            note=f"{used} of {len(fitter.rules)} rules applied." if fitter.rules else "No rules.",
            changes=tuple(change for part in parts for change in part.changes),
            parts=parts,
        ),
        step("validate", converted.before, converted.after)(
            status="failed" if fit.problems else "done",
            note=_validation_note(fit, fitter),
            changes=converted.changes,
        ),
    ]


def _shape_verdict(fit: Fit, fitter: Fitter) -> tuple[Status, str]:
    if "shape" in fitter.options.off:
        return "off", "Switched off."
    if fit.reshapings:
        return "done", CATALOGUE["shape"].done
    return "skipped", CATALOGUE["shape"].idle if fitter.schema else "There is no schema to fit the value to."


def _validation_note(fit: Fit, fitter: Fitter) -> str:
    if fit.problems:
        return (
            fit.problems[0].message
            if len(fit.problems) == 1
            else f"{count_after(fit.problems).capitalize()} problems."
        )
    if name := fitter.validator.class_name:
        changed = f", and made {count(len(fit.conversion.changes), 'change')}" if fit.conversion else ""
        return f"{name} accepted the value{changed}."
    if fitter.warnings:
        return "No problem was found, but not everything was checked. See the warnings."
    return "Every check passed." if fitter.schema or fitter.checks else "No schema, so any value passes."
