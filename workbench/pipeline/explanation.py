"""The details of a trace, each built when it is first read: steps, changes, candidates and warnings."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property, partial
from itertools import islice

from workbench.core.values import Json, dump, json_path, shorten, walk
from workbench.core.words import count
from workbench.pipeline.candidates import Entry
from workbench.pipeline.catalogue import CATALOGUE, NOTATION_PLACE, STRATEGIES, VALUE_STAGES, stage_named
from workbench.pipeline.find_value import Ruling
from workbench.pipeline.fitting import Fit, Fitter
from workbench.pipeline.non_answers import DOTS
from workbench.pipeline.parsing import decoding, json_repair_audit
from workbench.pipeline.parsing.edits import (
    MAX_GUESS_CHARACTERS,
    Edit,
    Reading,
    apply,
    as_changes,
    in_order,
    whole_reply,
)
from workbench.pipeline.parsing.lexicon import STRING
from workbench.pipeline.records import Candidate, Change, CheckResult, Guess, Status, Step, count_after
from workbench.pipeline.validation.json_schema import Conversion

_MAX_CANDIDATES_SHOWN = 100

_MAX_INDENTED = 200_000  # Indenting is slow, and multiplies the size of a deep value.

_NO_VALUE = tuple(Step(name=name, status="skipped", note="No value was read.") for name in VALUE_STAGES)

_MAX_WARNINGS = 20
_LETTERS = {"\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}
# A control character whose letter would complete a LaTeX command or continue a Windows path.
_LOST_BACKSLASH = re.compile(
    r"[\b\f][A-Za-z]*+|\t(?:imes|heta|ext(?:bf|it)?\{|au\b|frac|ilde)|\r(?:ight(?:arrow|[)\]|\\])|ho\b|angle)"
    r"|\n(?:abla|eq\b|otin\b)|(?<=\b[A-Z]:)[\n\r\t][a-z]++|(?<=\b[A-Z]:)\\[\w\\.]{1,200}+[\n\r\t][a-z]++"
)
_BLANK = re.compile(r"<\w[\w ]{2,40}>")
_LONG_DECIMAL = re.compile(rf"{STRING}|(-?[0-9]++\.[0-9]++(?![eE]))|[0-9]++", re.DOTALL)


class Explanation:
    def __init__(
        self, text: str, fitter: Fitter, seconds: Mapping[str, float], ruling: Ruling | None = None
    ) -> None:
        """`ruling` is None if the reply was valid as sent."""
        self._text, self._fitter, self._seconds, self._given_decision = text, fitter, seconds, ruling

    @cached_property
    def _ruling(self) -> Ruling:
        if self._given_decision:
            return self._given_decision
        entry = Entry(whole_reply(self._text, None), Fit(None))
        return Ruling((), entry, {}, "direct", [entry])

    @cached_property
    def _validated(self) -> Entry | None:
        best = self._ruling.best
        if not (best and best.fit and self._ruling.parsed_by):
            return None
        if best.fit.reshapings or best.fit.rules or best.fit.conversion:
            return best
        # Parse it again: the caller holds the first copy of this value and may have modified it.
        value = json.loads(best.reading.json)
        return Entry(best.reading._replace(value=value), best.fit._replace(value=value, shaped=value))

    @property
    def _unreadable(self) -> Reading | None:
        best = self._ruling.best
        return best.reading if best and best.reading.problem and not best.reading.notation else None

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        parsing = _parsing_steps(self._text, self._ruling, self._fitter.options.off, self._seconds)
        if not (self._validated and self._validated.fit):
            return (*parsing, *_NO_VALUE)
        reading, indent = self._validated.reading, len(self._text) <= _MAX_INDENTED
        return (
            *parsing,
            *_value_steps(reading.value, self._validated.fit, self._fitter, self._seconds, indent=indent),
        )

    @property
    def changes(self) -> tuple[Change, ...]:
        if not (ruling := self._given_decision):
            return ()
        changes: tuple[Change, ...] = ()
        for stage, edits in ruling.edits.items():
            changes += as_changes(self._text, edits, stage)
        fit = ruling.best.fit if ruling.best and ruling.parsed_by else None
        if fit and (fit.reshapings or fit.rules):
            changes += tuple(change.as_change() for change in fit.reshapings)
            changes += tuple(change for result in fit.rules for change in result.changes)
        return changes + (fit.conversion.changes if fit and fit.conversion else ())

    @cached_property
    def checks(self) -> tuple[CheckResult, ...]:
        return self._fitter.checks_of(self._validated.fit) if self._validated and self._validated.fit else ()

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        if not (self._validated and (fit := self._validated.fit)):
            return ()
        stale = self._fitter.stale_rules if any(result.changes for result in fit.rules) else ()
        skipped = [
            f'The rule "{rule.name}" was not applied: it reads the input, and this reply came without one.'
            for rule in self._fitter.rules
            if rule.needs_input and self._fitter.input is None
        ]
        return (
            *self._fitter.warnings,
            *_value_warnings(fit.value, self._validated.reading.json),
            *stale,
            *skipped,
        )

    @property
    def unchecked(self) -> tuple[str, ...]:
        return self._fitter.validator.unchecked

    @cached_property
    def guess(self) -> Guess | None:
        if not (reading := self._unreadable) or "json-repair" in self._fitter.options.off:
            return None
        return json_repair_audit.would_have_given(self._text, reading.start, reading.end)

    @cached_property
    def preview(self) -> str | None:
        reading = self._unreadable
        if not (reading and reading.problem and reading.problem.cause == "cut_off"):
            return None
        if not (arrived := decoding.preview(reading)) or len(arrived) > _MAX_INDENTED:
            return arrived
        try:
            return dump(json.loads(arrived), indent=2)
        except ValueError:  # An integer with more digits than Python will parse.
            return arrived

    @cached_property
    def candidates(self) -> tuple[Candidate, ...]:
        ruling = self._ruling
        winner = None if ruling.problems else ruling.best
        found = [
            self._candidate(reading, "These brackets are part of a sentence.")
            for reading in ruling.prose[:_MAX_CANDIDATES_SHOWN]
        ]
        for entry in ruling.entries[:_MAX_CANDIDATES_SHOWN]:
            if entry is not winner:
                reason = ruling.reasons.get(entry.reading.start)
                found.append(
                    self._candidate(entry.reading, reason or (entry.problems or ruling.problems)[0].message)
                )
        if winner:
            found.append(
                self._candidate(winner.reading, "It fits the schema and was chosen as the answer.", won=True)
            )
        return tuple(sorted(found, key=lambda candidate: candidate.span))

    def _candidate(self, reading: Reading, reason: str, *, won: bool = False) -> Candidate:
        excerpt = shorten(self._text[reading.start : reading.end], 200)
        return Candidate(span=(reading.start, reading.end), excerpt=excerpt, won=won, reason=reason)


def _parsing_steps(
    text: str, ruling: Ruling, off: frozenset[str], seconds: Mapping[str, float]
) -> Iterator[Step]:
    applied: Sequence[Edit] = ()
    current, parsed = text, False
    names = list(STRATEGIES)
    if ruling.best and ruling.best.reading.notation:
        names.insert(NOTATION_PLACE, ruling.best.reading.notation)
    for name in names:
        before, edits = current, ruling.edits.get(name, ())
        if edits:
            applied = in_order([*applied, *edits]) if applied else edits
            current = apply(text, applied, 0, len(text))
        status: Status
        if name in off:
            status, note = "off", "Switched off."
        elif parsed:
            status, note = "skipped", "Not needed."
        elif parsed := name == ruling.parsed_by:
            status, note = "done", stage_named(name if edits else "direct").done
        elif edits:
            status, note = "partial", stage_named(name).done
        else:
            status, note = _without_effect(name, text, ruling)
        yield Step(
            name=name,
            status=status,
            note=note,
            before=before,
            after=current,
            changes=as_changes(text, edits, name),
            seconds=seconds.get(name, 0.0),
        )


def _without_effect(name: str, text: str, ruling: Ruling) -> tuple[Status, str]:
    problem = ruling.problems[0] if ruling.problems and not ruling.best else None
    if problem and problem.cause == "limit":
        return ("failed", problem.message) if name == "direct" else ("skipped", "The reply is over a limit.")
    if name == "direct":
        return "failed", _why_not_json(text)
    if problem:
        return ("failed", problem.message) if name == "extract" else ("skipped", "No value was found.")
    reading = ruling.best.reading if ruling.best else None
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


def _value_steps(
    read: Json, fit: Fit, fitter: Fitter, seconds: Mapping[str, float], *, indent: bool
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
    used = sum(1 for part in parts[: len(fitter.rules)] if part.status == "done")
    status, note = _shape_status(fit, fitter)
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


def _shape_status(fit: Fit, fitter: Fitter) -> tuple[Status, str]:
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


def _value_warnings(value: Json, source: str) -> tuple[str, ...]:
    """Parts of the value that are left unchanged but look unintended."""
    found = []
    if "\\" in source or '"...' in source or '"…' in source or '"<' in source:
        for location, node in walk(value):
            if isinstance(node, str) and (warning := _about_string(node)):
                found.append(f"{json_path(location)} {warning}")
                if len(found) == _MAX_WARNINGS:
                    break
    long = (number for number in _LONG_DECIMAL.findall(source) if len(number) > 17)
    rounded = (number for number in long if Decimal(number) != Decimal(repr(float(number))))
    found += [
        f"{shorten(number)} was rounded to {float(number)!r}." for number in islice(rounded, _MAX_WARNINGS)
    ]
    return tuple(found)


def _about_string(text: str) -> str | None:
    if DOTS.fullmatch(text):
        return "is only an ellipsis, which may be a placeholder."
    if _BLANK.fullmatch(text):
        return f"is {text}, which may be a placeholder from a template."
    if not (lost := _LOST_BACKSLASH.search(text)):
        return None
    written = "".join(
        f"\\{_LETTERS[character]}" if character in _LETTERS else character for character in lost[0]
    )
    return (
        f"holds {shorten(written)}, which JSON reads as a control character. A backslash was probably meant."
    )
