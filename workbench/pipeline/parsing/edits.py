"""What every reader shares: edits to a reply's text, and the limits on its work.

Readers produce only edits, so every repair can be shown and replayed.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Literal, NamedTuple, TypeAlias

from workbench.core.values import Json, Span
from workbench.pipeline.records import Change, Fidelity, Problem

Ending: TypeAlias = Literal["stopped", "cut", "unknown"]  # What the finish reason says of the reply's end.

# These keep any one reply from using much time or memory.
MAX_CHARACTERS = 2 * 1024 * 1024
MAX_DEPTH = 200
MAX_STEPS = 500_000  # One for each token or repair. Valid JSON is parsed at once and uses none.
MAX_CANDIDATES = 500
MAX_YAML_CHARACTERS = 100_000
MAX_GUESS_CHARACTERS = 4_000  # json-repair is quadratic on some texts: 7 s at 10 KB.

_SMALLER = "Ask for a smaller answer, or split the task."

TOO_LONG = Problem(
    cause="limit",
    message=f"The reply is over the limit of 2 MB ({MAX_CHARACTERS:,} characters).",
    remedy=_SMALLER,
)
TOO_DEEP = Problem(
    cause="limit",
    message=f"The reply is nested deeper than the limit of {MAX_DEPTH} levels.",
    remedy="Ask for a flatter structure.",
)
TOO_BROKEN = Problem(
    cause="limit",
    message=f"Repairing the reply would take more than the limit of {MAX_STEPS:,} steps.",
    remedy=_SMALLER,
)
TOO_MANY = Problem(
    cause="limit",
    message=f"The reply holds more separate values than the limit of {MAX_CANDIDATES}.",
    remedy="Reply with one JSON value only.",
)


class TextRepair(NamedTuple):
    kind: str
    reason: str
    fidelity: Fidelity = "lossless"


# Start, end, replacement and reason. A plain tuple, because a named one is slow to build.
Edit: TypeAlias = tuple[int, int, str, TextRepair]


class ReadOptions(NamedTuple):
    """How to read one reply."""

    # Which scalars count as a value when they are alone on a line: none, JSON's, or unquoted words too.
    scalars: Literal["none", "json", "unquoted_words"] = "none"
    members: frozenset[str] = frozenset()  # The enum members that may be the whole reply, in lower case.
    thousands: bool = False  # Read `1,234` as one number.
    cut: bool = False  # The reply was cut off, so a string with no closing quote is unfinished, not broken.


class Reading(NamedTuple):
    """A part of the reply, read as a value."""

    start: int
    end: int
    edits: Sequence[Edit]  # In order; they never overlap.
    # The text with the edits applied. If there is a `problem`, only the text before it.
    json: str
    value: Json = None
    problem: Problem | None = None
    unclosed: str = ""  # The closing brackets that were missing at the end, innermost first.
    maybe_prose: bool = False  # Nothing in it is quoted, keyed or nested, so it may be prose in brackets.
    notation: str = ""  # The name of the reader, if the text is not JSON.

    @property
    def added_closers(self) -> int:
        """How many closing brackets were added at the end."""
        return sum(1 for _, _, _, repair in self.edits if repair.kind == "missing_closers")

    @property
    def repairs(self) -> set[str]:
        """The kinds of repair among the edits."""
        return {repair.kind for _, _, _, repair in self.edits}


def whole_reply(text: str, value: Json) -> Reading:
    """The reading of a reply that is valid JSON as sent."""
    start, source = len(text) - len(text.lstrip()), text.strip()
    return Reading(start, start + len(source), (), source, value)


class UnreadableError(Exception):
    """The reader cannot continue without guessing."""

    def __init__(self, problem: Problem, reach: int = 0) -> None:
        self.problem = problem
        self.at = problem.span[0] if problem.span else 0
        self.reach = reach  # How far the reader had looked, if that is beyond the problem.


def broken(message: str, at: int, reach: int = 0) -> UnreadableError:
    remedy = 'Reply with valid JSON: quote keys and strings with ", and write a quote inside a string as \\".'
    problem = Problem(
        cause="syntax", message=f"The JSON is broken: {message}.", remedy=remedy, span=(at, at + 1)
    )
    return UnreadableError(problem, reach)


def cut_off(where: str, at: int) -> Problem:
    remedy = (
        "Give the whole value, up to its last bracket. Ask for a shorter answer, or raise any token limit."
    )
    return Problem(cause="cut_off", message=f"The reply is cut off {where}.", remedy=remedy, span=(at, at))


def may_be_cut_off(where: str, at: int) -> Problem:
    """For a reply with an unknown finish reason, which would pass if the model stopped by itself."""
    problem = cut_off(where, at)
    hint = 'If the model stopped by itself, give the finish reason "stop" and this reply will pass.'
    return replace(problem, remedy=f"{problem.remedy} {hint}")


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
    """Maps offsets in a reading's JSON back to offsets in the reply."""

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
        """The indexes of the edits that produced this part of the JSON."""
        first = bisect_right(self._starts, start - 1)
        while (
            first < len(self._starts) and self._starts[first] == start and not self._reading.edits[first][2]
        ):
            first += 1  # A deletion just before `start` is outside the range.
        return range(first, bisect_right(self._starts, end - 1))

    def _source(self, offset: int) -> Span:
        """The part of the reply that became the character at `offset`."""
        index = bisect_right(self._starts, offset) - 1
        if index < 0:
            return self._reading.start + offset, self._reading.start + offset + 1
        start, end, after, _ = self._reading.edits[index]
        past = offset - self._starts[index] - len(after)
        return (start, end) if past < 0 else (end + past, end + past + 1)


class OverLimitError(Exception):
    """Stops all work on a reply. `Pipeline.repair` catches it and returns a rejected trace."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class StepBudget:
    """The steps left for one reply, and the time spent in each stage."""

    __slots__ = ("_last", "left", "seconds")

    def __init__(self, started: float = 0.0) -> None:
        self.left = MAX_STEPS
        self.seconds: dict[str, float] = {}
        self._last = started

    def lap(self, stage: str) -> None:
        """Add the time since the previous call to a stage's total."""
        now = perf_counter()
        self.seconds[stage] = self.seconds.get(stage, 0.0) + now - self._last
        self._last = now

    def spend(self, steps: int = 1) -> None:
        self.left -= steps
        if self.left < 0:
            raise OverLimitError(TOO_BROKEN)
