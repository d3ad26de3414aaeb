"""The result of one run for one input, from which a report's figures are made."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from workbench.core.attachments import PARTLY_READ
from workbench.core.messages import SavedReply
from workbench.core.values import Json
from workbench.endpoints.demo import is_demo
from workbench.evaluation.dataset import Case
from workbench.pipeline.trace import Trace, problem_groups
from workbench.pipeline.validation.classes import received_value
from workbench.reviewing.answer import Answer
from workbench.running.records import USABLE, Run
from workbench.scoring.results import Score
from workbench.scoring.score import Grader, Scorer


class InvalidReply(NamedTuple):
    """What the model gave in a run that ended with no valid value."""

    value: Json  # The last one that could be parsed. None if there was none.
    reason: str = ""
    paths: tuple[str, ...] = ()  # Where that value does not fit, with `[*]` for list positions.

    @staticmethod
    def of(traces: Sequence[Trace]) -> "InvalidReply | None":
        """From the traces of a run's attempts. None if one was accepted."""
        if not traces or any(trace.ok for trace in traces):
            return None
        last = next((trace for trace in reversed(traces) if trace.draft is not None), traces[-1])
        paths = () if last.draft is None else dict.fromkeys(path for _, path in problem_groups(last))
        return InvalidReply(last.draft, last.summary.removeprefix("Rejected: "), tuple(paths))

    @staticmethod
    def of_run(run: Run) -> "InvalidReply | None":
        invalid = InvalidReply.of([attempt.trace for attempt in run.attempts])
        if invalid and run.parts and not run.is_merged:  # The reply to one part of a document is no answer.
            return InvalidReply(None, invalid.reason)
        return invalid

    def score(self, scorer: Scorer, expected: Json, grader: Grader) -> Score | None:
        if self.value is not None:
            # A user's scorer function counts on values that fit the schema, so it may fail on this one.
            with suppress(TypeError, ValueError, LookupError, AttributeError, ArithmeticError):
                return scorer.score(self.value, expected, grader=grader)
        return None


class Result(NamedTuple):
    """One run or saved reply, for one input."""

    case: Case
    outcome: str
    value: Json
    score: Score | None = None  # None if the input has no right answer.
    repeat: int = 0
    run_id: str | None = None  # In the history.
    reused: bool = False  # Taken from the history, and not sent again.
    scripted: bool = False
    tokens: int | None = None
    cost: float | None = None  # US dollars.
    requests: int | None = None
    seconds: float | None = None
    started: datetime | None = None  # When it was sent. For a reused run, that was earlier.
    finished: bool = True  # False after an endpoint error or a cancellation.
    cached_tokens: int = 0  # The part of `tokens` that the provider read from its cache.
    answer: Answer | None = None  # Kept only if the recipe has a `review` section.
    reply: SavedReply | None = None  # Likewise: the first saved one, which may say what was asked.
    model: str | None = None  # As a log names it.
    invalid: InvalidReply | None = None
    invalid_score: Score | None = None  # That of the invalid reply's parsed value, if it has one.
    unread: str = ""  # A note on the parts of its documents that the model did not get.

    @staticmethod
    def of_run(case: Case, run: Run) -> "Result":
        _, start, rest = (run.note or "").partition(PARTLY_READ)
        return Result(
            case,
            run.outcome,
            received_value(run.value, run.parsed),
            repeat=run.key.repeat if run.key else 0,
            run_id=run.id,
            reused=run.reused_from is not None,
            scripted=run.scripted,
            tokens=run.tokens,
            cost=run.cost,
            requests=run.requests,
            # The time to play a recorded reply says nothing about the model.
            seconds=None if is_demo(run.model) else run.seconds,
            started=run.started,
            finished=run.finished,
            cached_tokens=run.cached_tokens,
            answer=run.answer if run.recipe.review else None,
            invalid=InvalidReply.of_run(run),
            unread=start + rest,
        )

    @property
    def input(self) -> Any:
        return self.case.input

    @property
    def expected(self) -> Json:
        return self.case.expected

    @property
    def is_wrong(self) -> bool:
        return self.score is not None and self.score.right is False

    @property
    def score_as_parsed(self) -> Score | None:
        return self.invalid_score or self.score

    @property
    def why_invalid(self) -> str:
        """Empty if the model gave a valid value."""
        if self.outcome in USABLE:
            return ""
        if self.invalid and self.invalid.value is not None:
            return f"invalid: {self.invalid.reason}"
        reason = f": {self.invalid.reason}" if self.invalid else ""
        return f"no valid value from the model ({self.outcome}){reason}"

    @property
    def diff(self) -> str:
        """A line for each field that is not right. For an invalid reply: why, then its fields as parsed."""
        score = self.score if self.outcome in USABLE else self.invalid_score
        return "\n".join(filter(None, [self.why_invalid, score and score.diff]))

    def __repr__(self) -> str:
        return f"<Result for {self.case.name}: {self.diff.replace(chr(10), '; ') or self.outcome}>"


class LeftOut(NamedTuple):
    """An input, or one run of it, that is not in the figures."""

    case: Case
    reason: str
    result: Result | None = None  # None if nothing was sent.

    @staticmethod
    def of_run(case: Case, run: Run) -> "LeftOut":
        return LeftOut(case, run.error or "The run was cancelled.", Result.of_run(case, run))
