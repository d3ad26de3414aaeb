"""The details of a trace, each built from the decision when somebody first asks for it."""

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
        self, text: str, judge: Fitter, seconds: Mapping[str, float], decision: Decision | None = None
    ) -> None:
        """With no decision, the reply was valid as sent."""
        self._text, self._judge, self._seconds, self._made = text, judge, seconds, decision

    @cached_property
    def _decision(self) -> Decision:
        if self._made:
            return self._made
        entry = Entry(whole_reply(self._text, None), Fit(None))
        return Decision((), entry, {}, "direct", [entry])

    @cached_property
    def _judged(self) -> Entry | None:
        best = self._decision.best
        if not (best and best.fit and self._decision.parsed_by):
            return None
        if best.fit.reshapings or best.fit.rules:
            return best
        # The caller holds the first copy of this value, and may have changed it since.
        value = json.loads(best.reading.json)
        return Entry(best.reading._replace(value=value), best.fit._replace(value=value, shaped=value))

    @property
    def _unreadable(self) -> Reading | None:
        best = self._decision.best
        return best.reading if best and best.reading.problem else None

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        parsing = steps.parsing_steps(self._text, self._decision, self._judge.options.off, self._seconds)
        if not (self._judged and self._judged.fit):
            return (*parsing, *steps.NO_VALUE)
        reading, indent = self._judged.reading, len(self._text) <= steps.MAX_INDENTED
        return (
            *parsing,
            *steps.value_steps(reading.value, self._judged.fit, self._judge, self._seconds, indent),
        )

    @property
    def changes(self) -> tuple[Change, ...]:
        if not (decision := self._made):
            return ()
        changes: tuple[Change, ...] = ()
        for stage, edits in decision.edits.items():
            changes += as_changes(self._text, edits, stage)
        fit = decision.best.fit if decision.best and decision.parsed_by else None
        if fit and (fit.reshapings or fit.rules):
            changes += tuple(change.as_change() for change in fit.reshapings)
            changes += tuple(change for result in fit.rules for change in result.changes)
        return changes

    @cached_property
    def checks(self) -> tuple[CheckResult, ...]:
        return self._judge.checks_of(self._judged.fit) if self._judged and self._judged.fit else ()

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        if not (self._judged and (fit := self._judged.fit)):
            return ()
        stale = self._judge.stale_rules if any(result.changes for result in fit.rules) else ()
        return (*warnings(fit.value, self._judged.reading.json), *stale)

    @cached_property
    def guess(self) -> Guess | None:
        if not (reading := self._unreadable) or "json-repair" in self._judge.options.off:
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
        except ValueError:  # A number too long to hold.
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
            found.append(self._candidate(winner.reading, "It fits, and is the answer.", won=True))
        return tuple(sorted(found, key=lambda candidate: candidate.span))

    def _candidate(self, reading: Reading, reason: str, *, won: bool = False) -> Candidate:
        excerpt = shorten(self._text[reading.start : reading.end], 200)
        return Candidate(span=(reading.start, reading.end), excerpt=excerpt, won=won, reason=reason)
