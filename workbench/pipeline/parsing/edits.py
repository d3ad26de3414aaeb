"""Edits to a reply's text. The reader produces nothing else, so whatever it yields can be replayed."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from workbench.core.values import Json, Span
from workbench.pipeline.records import Change, Fidelity, Problem


class Repair(NamedTuple):
    kind: str
    reason: str
    fidelity: Fidelity = "lossless"


Edit: TypeAlias = tuple[int, int, str, Repair]  # Start, end, replacement, why.


class Manner(NamedTuple):
    """How to read one reply."""

    # Whether a number, literal or string on a line of its own counts as a value.
    scalars: Literal["no", "yes", "words too"] = "no"
    thousands: bool = False
    cut: bool = False  # The model was stopped, so a string with no closing quote is simply unfinished.


class Reading(NamedTuple):
    """A stretch of the reply, read as a value."""

    start: int
    end: int
    edits: Sequence[Edit]  # In order; they never overlap.
    # The stretch with the edits applied. With a `problem`, only the part before the trouble.
    json: str
    value: Json = None
    problem: Problem | None = None
    unclosed: str = ""  # The closers that were missing at the end, innermost first.
    wordy: bool = False  # Nothing in it is quoted, keyed or nested, so it may be prose in brackets.


def whole_reply(text: str, value: Json) -> Reading:
    """The reading of a reply that is valid JSON as it stands."""
    start, source = len(text) - len(text.lstrip()), text.strip()
    return Reading(start, start + len(source), (), source, value)


class UnreadableError(Exception):
    """The reader cannot go on without guessing."""

    def __init__(self, problem: Problem, reach: int = 0) -> None:
        self.problem = problem
        self.at = problem.span[0] if problem.span else 0
        self.reach = reach  # How far the reader had looked, where that is past the problem.


def broken(message: str, at: int, reach: int = 0) -> UnreadableError:
    remedy = 'Reply with valid JSON: quote keys and strings with ", and write a quote inside a string as \\".'
    problem = Problem(
        cause="syntax", message=f"The JSON is broken: {message}.", remedy=remedy, span=(at, at + 1)
    )
    return UnreadableError(problem, reach)


def cut_off(where: str, at: int) -> Problem:
    remedy = "Give the whole value, to its last bracket. Raise the token limit or ask for a shorter answer."
    return Problem(cause="cut_off", message=f"The reply is cut off {where}.", remedy=remedy, span=(at, at))


def in_order(edits: Iterable[Edit]) -> list[Edit]:
    # Stable, so that insertions at one place keep the order in which they were made.
    return sorted(edits, key=lambda edit: edit[:2])


def apply(text: str, edits: Iterable[Edit], start: int, end: int) -> str:
    pieces = []
    for edit_start, edit_end, after, _ in edits:
        pieces.append(text[start:edit_start])
        pieces.append(after)
        start = edit_end
    pieces.append(text[start:end])
    return "".join(pieces)


def as_changes(text: str, edits: Iterable[Edit], stage: str) -> tuple[Change, ...]:
    make = Change._make
    return tuple(
        [
            make((stage, kind, reason, fidelity, text[start:end], after, (start, end), None))
            for start, end, after, (kind, reason, fidelity) in edits
        ]
    )


class Origins:
    """Maps stretches of a reading's JSON back to the reply."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._starts: list[int] = []  # Where each edit's replacement begins in the JSON.
        shift = -reading.start
        for start, end, after, _ in reading.edits:
            self._starts.append(start + shift)
            shift += len(after) - (end - start)

    def span(self, start: int, end: int) -> Span:
        return self._source(start)[0], self._source(end - 1)[1]

    def edits_between(self, start: int, end: int) -> range:
        """The indexes of the edits that made this stretch of the JSON."""
        first = bisect_right(self._starts, start - 1)
        while (
            first < len(self._starts) and self._starts[first] == start and not self._reading.edits[first][2]
        ):
            first += 1  # A deletion just before the stretch is not part of it.
        return range(first, bisect_right(self._starts, end - 1))

    def _source(self, offset: int) -> Span:
        """The part of the reply that became the character at `offset`."""
        index = bisect_right(self._starts, offset) - 1
        if index < 0:
            return self._reading.start + offset, self._reading.start + offset + 1
        start, end, after, _ = self._reading.edits[index]
        past = offset - self._starts[index] - len(after)
        return (start, end) if past < 0 else (end + past, end + past + 1)
