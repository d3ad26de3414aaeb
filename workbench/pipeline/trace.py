"""The immutable record of what the pipeline did with one reply."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeAlias

from typing_extensions import TypeVar

from workbench.core.stored import read_keys, write_keys
from workbench.core.values import Json, json_path
from workbench.pipeline.catalogue import NOTATIONS
from workbench.pipeline.records import (
    Candidate,
    Cause,
    Change,
    CheckResult,
    Guess,
    Problem,
    Step,
    count_after,
)

if TYPE_CHECKING:
    from workbench.pipeline.explanation import Explanation

Parsed = TypeVar("Parsed", default=Any, covariant=True)  # The class that was given as the schema.

TraceOutcome: TypeAlias = Literal["valid", "repaired", "rejected"]

# The keys of each record in `to_dict`. Histories, pickles and `--json` output depend on them.
_PROBLEM = ("cause", "message", "remedy", "location", "span")
_STEP = ("name", "status", "note", "before", "after", "seconds")
_CHANGE = ("stage", "kind", "reason", "fidelity", "before", "after", "span", "location")
_CHECK = ("location", "check", "expected", "passed")
_CANDIDATE = ("span", "excerpt", "won", "reason")
_GUESS = ("text", "invented", "dropped")

_FIDELITY_WORDS = {
    "reinterpreted": "reinterpreted",
    "dropped": "dropped",
    "supplied": "supplied by a rule",
    "replaced": "replaced by a rule",
}


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Trace(Generic[Parsed]):
    text: str
    finish_reason: str | None
    # The best candidate as validation saw it, after shape and rules: the value if the reply was
    # accepted, the value that does not fit if one was read, and None otherwise.
    draft: Json
    parsed_by: str | None  # The strategy that produced valid JSON.
    _details: "Explanation | _Stored"
    problems: tuple[Problem, ...]
    fixed_by: str | None  # The last stage that changed an accepted reply.
    parsed: Parsed | None  # The model instance, if the schema is a Pydantic class.

    def __init__(
        self,
        text: str,
        finish_reason: str | None,
        draft: Json,
        parsed_by: str | None,
        _details: "Explanation | _Stored",
        problems: tuple[Problem, ...] = (),
        fixed_by: str | None = None,
        parsed: Any = None,
    ) -> None:
        # Written by hand for speed: a frozen dataclass's __init__ takes as long as parsing a short reply.
        fields = self.__dict__
        fields["text"], fields["finish_reason"], fields["draft"] = text, finish_reason, draft
        fields["parsed_by"], fields["_details"], fields["problems"] = parsed_by, _details, problems
        fields["fixed_by"], fields["parsed"] = fixed_by, parsed

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def value(self) -> Json:
        """The accepted JSON data; None for a rejected reply."""
        return None if self.problems else self.draft

    @property
    def outcome(self) -> TraceOutcome:
        return "rejected" if self.problems else "repaired" if self.fixed_by else "valid"

    @property
    def steps(self) -> tuple[Step, ...]:
        """One step for each stage, in order, including those that did nothing."""
        return self._details.steps

    def step(self, name: str) -> Step:
        """The step of the stage with this name. A stage that the trace does not list counts as skipped."""
        missing = Step(name=name, status="skipped", note="Not needed.")
        return next((step for step in self.steps if step.name == name), missing)

    @property
    def changes(self) -> tuple[Change, ...]:
        return self._details.changes

    @property
    def checks(self) -> tuple[CheckResult, ...]:
        return self._details.checks

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        return self._details.candidates

    @property
    def warnings(self) -> tuple[str, ...]:
        """Parts of the value that were left unchanged but look unintended."""
        return self._details.warnings

    @property
    def unchecked(self) -> tuple[str, ...]:
        """Those of the warnings that name a constraint which was not applied. A stored trace has none."""
        return self._details.unchecked

    @property
    def preview(self) -> str | None:
        """For a cut-off reply, the values that arrived complete, as JSON text. For display only."""
        return self._details.preview

    @property
    def guess(self) -> Guess | None:
        return self._details.guess

    @property
    def summary(self) -> str:
        """The verdict, in one sentence."""
        if self.problems:
            first, more = self.problems[0], len(self.problems) - 1
            return f"Rejected: {first.message}" + (f" ({count_after(self.problems, 1)} more)" if more else "")
        if not self.fixed_by:
            return "Valid as sent."
        fixed = "" if self.fixed_by == self.parsed_by else f', fixed by "{self.fixed_by}"'
        counts = Counter[str](
            "replaced" if change.fidelity == "supplied" and change.before else change.fidelity
            for change in self.changes
        )
        costs = [f"{counts[key]} {words}" for key, words in _FIDELITY_WORDS.items() if counts[key]]
        if not (counts["dropped"] or counts["replaced"]):
            costs.insert(0, "nothing lost")
        return f'Parsed by "{self.parsed_by}"{fixed}; {", ".join(costs)}.'

    @property
    def repairs_in_words(self) -> str:
        """Such as "Removed a code fence and a trailing comma." Empty if nothing was changed."""
        return _in_words(self.changes, self.text)

    def to_dict(self) -> dict[str, Any]:
        """JSON data that `from_dict` reads back. It may hold lone surrogates: write it with `dump`."""
        return {
            "ok": self.ok,
            "outcome": self.outcome,
            "summary": self.summary,
            "value": self.value,
            "draft": self.draft if self.problems else None,
            "text": self.text,
            "finish_reason": self.finish_reason,
            "parsed_by": self.parsed_by,
            "fixed_by": self.fixed_by,
            "problems": [write_keys(problem, (*_PROBLEM, "path")) for problem in self.problems],
            "steps": [_write_step(step) for step in self.steps],
            "checks": [_write_check(check) for check in self.checks],
            "candidates": [write_keys(candidate, _CANDIDATE) for candidate in self.candidates],
            "warnings": list(self.warnings),
            "preview": self.preview,
            "guess": self.guess and write_keys(self.guess, _GUESS),
        }

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "Trace":
        problems = tuple(Problem(**_fields(problem, _PROBLEM)) for problem in data["problems"])
        draft = data["draft" if problems else "value"]
        return Trace(
            data["text"],
            data["finish_reason"],
            draft,
            data["parsed_by"],
            _Stored(data),
            problems,
            data["fixed_by"],
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle the plain data, because `_details` holds a validator, which cannot be pickled.
        return Trace.from_dict, (self.to_dict(),), {"parsed": self.parsed}

    def __repr__(self) -> str:
        return f"<Trace: {self.summary}>"

    def _repr_html_(self) -> str:
        from workbench.pipeline.trace_view import trace_view
        from workbench.render.page import styled

        return styled(trace_view(self))


class _Stored:
    """The details of a trace that was loaded with `Trace.from_dict`."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self._data = data
        self.warnings: tuple[str, ...] = tuple(data["warnings"])
        self.unchecked: tuple[str, ...] = ()
        self.preview: str | None = data["preview"]
        self.guess = Guess(**_fields(data["guess"], _GUESS)) if data["guess"] else None
        self.candidates = tuple(
            Candidate(**_fields(candidate, _CANDIDATE)) for candidate in data["candidates"]
        )

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        return tuple(map(_read_step, self._data["steps"]))

    @property
    def changes(self) -> tuple[Change, ...]:
        return tuple(change for step in self.steps for change in step.changes)

    @cached_property
    def checks(self) -> tuple[CheckResult, ...]:
        return tuple(CheckResult(**_fields(check, (*_CHECK, "found"))) for check in self._data["checks"])


def _write_check(check: CheckResult) -> dict[str, Any]:
    return write_keys(check, (*_CHECK, "found") if check.found else _CHECK)


def _write_step(step: Step) -> dict[str, Any]:
    changes = [write_keys(change, _CHANGE) for change in step.changes]
    return write_keys(step, _STEP) | {"changes": changes, "parts": list(map(_write_step, step.parts))}


def _read_step(data: Mapping[str, Any]) -> Step:
    changes = tuple(Change(**_fields(change, _CHANGE)) for change in data["changes"])
    return Step(**read_keys(data, _STEP), changes=changes, parts=tuple(map(_read_step, data["parts"])))


def _fields(data: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    """A record's fields, with JSON's lists turned back into tuples."""
    return {name: _tuples(item) for name, item in read_keys(data, keys).items()}


def _tuples(item: Any) -> Any:
    return tuple(map(_tuples, item)) if isinstance(item, list) else item


def problem_key(problem: Problem) -> tuple[Cause, str]:
    """The cause and the path. List indexes become `[*]`, so one mistake in many items counts as one kind."""
    return problem.cause, json_path(problem.location, any_index=True)


def problem_groups(trace: Trace) -> dict[tuple[Cause, str], list[Problem]]:
    """The trace's problems by `problem_key`, in the order in which they were found."""
    groups: dict[tuple[Cause, str], list[Problem]] = {}
    for problem in trace.problems:
        groups.setdefault(problem_key(problem), []).append(problem)
    return groups


def change_counts(trace: Trace) -> Counter[tuple[str, str]]:
    """The number of changes for each (stage, kind). A rejected reply may have changes too."""
    return Counter((change.stage, change.kind) for change in trace.changes)


_AT_CLOSER = re.compile(r"\s*+(?://.*+\s*+)?[}\])]")


class _Wording(NamedTuple):
    verb: str
    one: str
    several: str = ""  # Takes the count. Empty where one repair takes several edits, so that it is unknown.


_BY_KIND = {
    "reasoning": _Wording("removed", "the reasoning"),
    "fence": _Wording("removed", "a code fence"),
    "extract": _Wording("removed", "the text around the value"),
    "quotes": _Wording("corrected", "the quotes"),
    "inner_quotes": _Wording("escaped", "a quote inside a string", "{} quotes inside strings"),
    "control_characters": _Wording("escaped", "a line break or tab", "{} line breaks or tabs"),
    "escapes": _Wording("corrected", "a backslash", "{} backslashes"),
    "comments": _Wording("removed", "a comment", "{} comments"),
    "literals": _Wording("converted", "Python or JavaScript syntax"),
    "punctuation": _Wording("corrected", "the punctuation"),
    "template_braces": _Wording("removed", "doubled braces"),
    "outer_braces": _Wording("added", "the opening brace"),
    "entities": _Wording("decoded", "HTML entities"),
    "closers": _Wording("corrected", "a closing bracket", "{} closing brackets"),
    "missing_closers": _Wording("added", "a closing bracket", "{} closing brackets"),
    "repeated_keys": _Wording("removed", "a repeated key", "{} repeated keys"),
    "json-repair": _Wording("corrected", "the punctuation"),
    "scalar_types": _Wording("converted", "a value's type", "the types of {} values"),
    "enum_case": _Wording("respelt", "an enum value", "{} enum values"),
    "key_spelling": _Wording("respelt", "a key", "{} keys"),
    "wrappers": _Wording("removed", "a wrapper", "{} wrappers"),
    "list_shape": _Wording("reshaped", "a list"),
    "encoded": _Wording("decoded", "JSON that was written as a string"),
    "null_optional": _Wording("removed", "a null", "{} nulls"),
    "boolean_words": _Wording("read", "a word as a boolean", "{} words as booleans"),
    "thousands_separators": _Wording("removed", "thousands separators"),
    "string_for_list": _Wording("put", "a string in a list", "{} strings in lists"),
    "first_answer": _Wording("kept", "only the first answer"),
    "last_answer": _Wording("kept", "only the last answer"),
    "finished_items": _Wording("kept", "only the finished items of a cut-off list"),
}
_BY_STAGE = {
    "rules": _Wording("applied", "a rule", "rules in {} places"),
    "validate": _Wording("let", "the class change a value", "the class change {} values"),
}


def _in_words(changes: Iterable[Change], reply: str) -> str:
    things_by_verb: dict[str, list[str]] = {}
    for phrase, count in Counter(_phrase(change, reply) for change in changes).items():
        thing = phrase.several.format(f"{count:,}") if count > 1 and phrase.several else phrase.one
        things_by_verb.setdefault(phrase.verb, []).append(thing)
    if not things_by_verb:
        return ""
    clauses = [f"{verb} {_listed(things)}" for verb, things in things_by_verb.items()]
    has_inner_list = any(len(things) > 1 for things in things_by_verb.values())
    sentence = "; ".join(clauses) if has_inner_list else _listed(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _phrase(change: Change, reply: str) -> _Wording:
    if change.kind == "wrappers" and change.fidelity == "reinterpreted":
        return _Wording("put", "the value under its key")
    if phrase := _BY_STAGE.get(change.stage) or _BY_KIND.get(change.kind):
        return phrase
    if change.kind != "commas":  # A notation, or a user's own reader.
        label = NOTATIONS[change.kind].label if change.kind in NOTATIONS else change.kind
        article = "a " if label.endswith(" call") else ""
        return _Wording("converted", f"{article}{label} to JSON")
    if change.after:
        return _Wording("added", "a missing comma", "{} missing commas")
    if change.span and _AT_CLOSER.match(reply, change.span[1]):
        return _Wording("removed", "a trailing comma", "{} trailing commas")
    return _Wording("removed", "an extra comma", "{} extra commas")


def _listed(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]
