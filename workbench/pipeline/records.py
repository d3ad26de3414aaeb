"""The records that make up a trace."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from workbench.core.values import Location, Span, json_path

MAX_PROBLEMS = 50  # Validation stops looking once it has found this many.

Fidelity: TypeAlias = Literal["lossless", "reinterpreted", "dropped", "supplied", "guessed"]

# done: the stage did its job. partial: it changed the text, but a later stage had to finish.
# skipped: it had nothing to do, or was never reached. off: the user switched it off.
Status: TypeAlias = Literal["done", "partial", "failed", "skipped", "off"]

Cause: TypeAlias = Literal[
    # No single value could be read.
    "cut_off", "no_answer", "syntax", "ambiguous", "limit",
    # A value was read, but does not fit the schema.
    "missing", "extra", "type", "range", "length", "enum", "pattern", "format", "schema", "check",
    "conflict",  # The parts of a long document give different values.
]  # fmt: skip


class Change(NamedTuple):
    """One edit: of the reply's text if it has a `span`, of the value if it has a `location`.

    It is a named tuple for speed: one long reply can need a hundred thousand changes.
    """

    stage: str
    kind: str  # A class of repair (see `catalogue.REPAIRS`), an opt-in, or a rule's action.
    reason: str
    fidelity: Fidelity
    before: str  # The reply's own text, or JSON text for a change to the value; empty where absent.
    after: str
    span: Span | None = None
    location: Location | None = None

    @property
    def path(self) -> str | None:
        return None if self.location is None else json_path(self.location)


@dataclass(frozen=True, slots=True, kw_only=True)
class Problem:
    """One reason why a reply was rejected."""

    cause: Cause
    message: str
    remedy: str
    location: Location = ()  # For `missing` and `extra` it ends with the key in question.
    span: Span | None = None

    @property
    def path(self) -> str:
        return json_path(self.location)


def count_after(problems: Sequence[Problem], shown: int = 0) -> str:
    """How many problems follow the first `shown`: "3", or "at least 50" if validation stopped looking."""
    rest = f"{len(problems) - shown:,}"
    return f"at least {rest}" if len(problems) >= MAX_PROBLEMS else rest


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckResult:
    """The result of one validation check, passed or failed."""

    location: Location
    check: str  # "required", "type", "range", "enum" …, or the name of a check across fields.
    expected: str
    passed: bool
    found: str = ""  # For a failed expression, the values that it compared: "lines add up to 90, not 120".

    @property
    def path(self) -> str:
        return json_path(self.location)


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    """What one stage did with the reply."""

    name: str
    status: Status
    note: str  # One sentence: what the stage did, or why it did nothing.
    before: str = ""
    after: str = ""
    changes: tuple[Change, ...] = ()
    seconds: float = 0.0
    parts: tuple["Step", ...] = ()  # Under `rules`, one step for each rule.


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    """A part of the reply that could have been the answer, and why it was or was not chosen."""

    span: Span
    excerpt: str
    won: bool
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Guess:
    """What json-repair would have given for a reply that was rejected."""

    text: str  # Its result, as indented JSON.
    invented: tuple[Span, ...]  # The parts of `text` that are not in the reply.
    dropped: tuple[str, ...]  # Pieces of the reply that are missing from `text`.
