"""The details of a trace, each built from the decision when it is first read."""

import json
from collections.abc import Mapping
from functools import cached_property

from workbench.core.values import dump, shorten
from workbench.pipeline.candidates import Entry
from workbench.pipeline.explaining import steps
from workbench.pipeline.explaining.warnings import warnings
from workbench.pipeline.find_value import Decision
from workbench.pipeline.fitting import Fit, Fitter
from workbench.pipeline.parsing import json_repair_audit, tokens
from workbench.pipeline.parsing.edits import Reading, as_changes, whole_reply
from workbench.pipeline.records import Candidate, Change, CheckResult, Guess, Step

_MAX_CANDIDATES_SHOWN = 100


class Explanation:
    def __init__(
        self, text: str, fitter: Fitter, seconds: Mapping[str, float], decision: Decision | None = None
    ) -> None:
        """`decision` is None if the reply was valid as sent."""
        self._text, self._fitter, self._seconds, self._given_decision = text, fitter, seconds, decision

    @cached_property
    def _decision(self) -> Decision:
        if self._given_decision:
            return self._given_decision
        entry = Entry(whole_reply(self._text, None), Fit(None))
        return Decision((), entry, {}, "direct", [entry])

    @cached_property
    def _validated(self) -> Entry | None:
        best = self._decision.best
        if not (best and best.fit and self._decision.parsed_by):
            return None
        if best.fit.reshapings or best.fit.rules or best.fit.conversion:
            return best
        # Parse it again: the caller holds the first copy of this value and may have modified it.
        value = json.loads(best.reading.json)
        return Entry(best.reading._replace(value=value), best.fit._replace(value=value, shaped=value))

    @property
    def _unreadable(self) -> Reading | None:
        best = self._decision.best
        return best.reading if best and best.reading.problem and not best.reading.notation else None

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        parsing = steps.parsing_steps(self._text, self._decision, self._fitter.options.off, self._seconds)
        if not (self._validated and self._validated.fit):
            return (*parsing, *steps.NO_VALUE)
        reading, indent = self._validated.reading, len(self._text) <= steps.MAX_INDENTED
        return (
            *parsing,
            *steps.value_steps(reading.value, self._validated.fit, self._fitter, self._seconds, indent),
        )

    @property
    def changes(self) -> tuple[Change, ...]:
        if not (decision := self._given_decision):
            return ()
        changes: tuple[Change, ...] = ()
        for stage, edits in decision.edits.items():
            changes += as_changes(self._text, edits, stage)
        fit = decision.best.fit if decision.best and decision.parsed_by else None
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
        return (*self._fitter.warnings, *warnings(fit.value, self._validated.reading.json), *stale, *skipped)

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
        if not (arrived := tokens.preview(reading)) or len(arrived) > steps.MAX_INDENTED:
            return arrived
        try:
            return dump(json.loads(arrived), indent=2)
        except ValueError:  # An integer with more digits than Python will parse.
            return arrived

    @cached_property
    def candidates(self) -> tuple[Candidate, ...]:
        decision = self._decision
        winner = None if decision.problems else decision.best
        found = [
            self._candidate(reading, "These brackets are part of a sentence.")
            for reading in decision.prose[:_MAX_CANDIDATES_SHOWN]
        ]
        for entry in decision.entries[:_MAX_CANDIDATES_SHOWN]:
            if entry is not winner:
                reason = decision.reasons.get(entry.reading.start)
                found.append(
                    self._candidate(entry.reading, reason or (entry.problems or decision.problems)[0].message)
                )
        if winner:
            found.append(
                self._candidate(winner.reading, "It fits the schema and was chosen as the answer.", won=True)
            )
        return tuple(sorted(found, key=lambda candidate: candidate.span))

    def _candidate(self, reading: Reading, reason: str, *, won: bool = False) -> Candidate:
        excerpt = shorten(self._text[reading.start : reading.end], 200)
        return Candidate(span=(reading.start, reading.end), excerpt=excerpt, won=won, reason=reason)
