"""Build the same data frames from a history, from runs in memory or from a log."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, cast

import pandas as pd

from workbench.core.messages import SavedReply, reply_id
from workbench.core.values import Json, printable, same
from workbench.errors import InputError
from workbench.history.labels import AnswerKey, Labels, learned_positions
from workbench.history.store import Filters, History
from workbench.logs import BadRow
from workbench.pipeline.trace import Trace, change_counts, problem_groups
from workbench.recipes.recipe import Recipe
from workbench.replaying.check import Checked, Task, answers, by_run, check, run_outcome
from workbench.replaying.columns import from_columns, from_rows
from workbench.replaying.sources import SavedReplies, is_history, is_log, replies_of, replies_of_run
from workbench.running.records import USABLE, Run
from workbench.scoring.expected import from_paths, read_expected
from workbench.scoring.results import Score

MAX_REPLIES = 250_000  # Frames keep each reply of a log in memory. `replay` has no such limit.


class _Answered(NamedTuple):
    """An accepted reply's value, with its right answer or None."""

    id: str
    key: AnswerKey
    input: Mapping[str, Any]
    value: Json
    answer: Json


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Frames:
    replies: pd.DataFrame
    problems: pd.DataFrame
    changes: pd.DataFrame
    # Both take a reply's id.
    trace: Callable[[str], Trace]
    reply: Callable[[str], SavedReply]
    read_answered: Callable[[Labels], Iterable[_Answered]]
    labels: Labels = field(default_factory=Labels)
    bad_rows: tuple[BadRow, ...] = ()
    learned_runs: int = 0  # How many `without_learned` left out.

    @cached_property
    def _judged(self) -> dict[str, Score | None]:
        """By id, for each accepted reply with a right answer: its score if it is wrong, and None if right."""
        ids, found = set(self.replies["id"].to_list()), dict[str, Score | None]()
        answered = [each for each in self.read_answered(self.labels) if each.answer is not None]
        learned = learned_positions([each.key for each in answered], [each.input for each in answered])
        for position, (id, key, _, value, answer) in enumerate(answered):
            if id not in ids or position in learned:
                continue
            if same(value, answer):  # As most are, and scoring takes far longer than this test.
                found[id] = None
            elif (score := key.score("valid", value, answer)) and score.right is not None:
                found[id] = None if score.right else score
        return found

    @property
    def scored_count(self) -> int:
        return len(self._judged)

    @cached_property
    def wrong_scores(self) -> dict[str, Score]:
        return {id: score for id, score in self._judged.items() if score}

    @cached_property
    def wrong(self) -> pd.DataFrame:
        mismatches = {
            (id, each.field, each.kind): each.diff
            for id, score in self.wrong_scores.items()
            for each in reversed(score.mismatches)
        }
        return from_rows("wrong", [(*key, message) for key, message in mismatches.items()])

    def __repr__(self) -> str:
        return f"<Frames: {len(self.replies):,} replies>"


def frames_of(
    source: SavedReplies,
    *,
    schema: Any = None,
    recipe: Recipe | str | None = None,
    name: str | None = None,
    column: str | None = None,
    encoding: str | None = None,
    filters: Filters | None = None,
    ignore_tools: Iterable[str] = (),
) -> Frames:
    """Runs keep their recorded traces, unless a schema or recipe is given. Other replies are checked now."""
    recorded, filters = schema is None and recipe is None, filters or {}
    if is_history(source):
        if recorded:
            return _stored(source, filters)
    elif not is_log(source) and isinstance(source, Iterable):
        source = list(cast(Iterable[Any], source))
        if recorded and all(isinstance(item, Run) for item in source):
            return _in_memory(cast(list[Run], source))
    replies = replies_of(source, name=name, column=column, encoding=encoding, **filters)
    task = Task.of(schema, recipe, ignore_tools)
    if not is_history(source):
        return _checked(replies, task, {}, {})
    runs = source.run_rows(**filters)
    experiments = dict(zip(runs["id"], runs["experiment"], strict=True))
    endings = dict(zip(runs["id"], map(_ending, runs["outcome"], runs["finished"]), strict=True))
    return replace(_checked(replies, task, experiments, endings), labels=Labels(source))


def without_learned(frames: Frames, history: History, filters: Filters) -> Frames:
    """As in a report, runs on inputs that their recipe learned from count in no figure."""
    runs = Labels(history).answered_rows(history, filters)
    learned = {runs["id"][position] for position in learned_positions(runs["answer_key"], runs["input"])}
    if not learned:
        return frames
    replies = frames.replies[~frames.replies["run"].isin(learned)].reset_index(drop=True)
    problems, changes = (
        frame[frame["reply"].isin(replies["id"])].reset_index(drop=True)
        for frame in (frames.problems, frames.changes)
    )
    return replace(frames, replies=replies, problems=problems, changes=changes, learned_runs=len(learned))


def _stored(history: History, filters: Filters) -> Frames:
    def find(id: str) -> tuple[Run, int]:
        row = attempts["id"].index(id)
        return history.get(attempts["run"][row]), attempts["attempt"][row] - 1

    def with_ids(columns: dict[str, list[Any]], name: str) -> dict[str, list[Any]]:
        return columns | {name: list(map(reply_id, columns["run"], columns["attempt"]))}

    def read_answered(labels: Labels) -> Iterator[_Answered]:
        runs = labels.answered_rows(history, filters)
        columns = (
            runs[name] for name in ("id", "attempts", "outcome", "answer_key", "input", "value", "answer")
        )
        for id, last, outcome, key, row, value, answer in zip(*columns, strict=True):
            if outcome in USABLE:
                yield _Answered(reply_id(id, last), key, row, value, answer)

    # Replies are read first, so that no part of a run that is stored meanwhile is counted.
    attempts = with_ids(history.attempt_rows(**filters), "id")
    problems = from_columns("problems", with_ids(history.problem_rows(**filters), "reply"))
    changes = from_columns("changes", with_ids(history.change_rows(**filters), "reply"))
    # Most runs have one reply and share its verdict, so only the other runs' outcomes are read.
    unusual: Filters = {"outcome": ["retried", "fallback", "failed", "error", "cancelled"]}
    others = history.run_rows(**filters | unusual)
    ends = dict(zip(others["id"], map(_ending, others["outcome"], others["finished"]), strict=True))
    outcomes = list(map(ends.get, attempts["run"], attempts["verdict"]))
    replies = from_columns(
        "replies",
        attempts | {"line": [None] * len(outcomes), "outcome": outcomes, "time": attempts["started"]},
    )

    def of_replies(frame: pd.DataFrame, verdict: str) -> pd.DataFrame:
        ids = set(replies.loc[replies["verdict"] == verdict, "id"].to_list())
        return frame.loc[[id in ids for id in frame["reply"].to_list()]].reset_index(drop=True)

    return Frames(
        replies=replies,
        problems=of_replies(problems, "rejected"),
        changes=of_replies(changes, "repaired"),
        trace=lambda id: _trace_at(*find(id)),
        reply=lambda id: _reply_at(*find(id)),
        read_answered=read_answered,
        labels=Labels(history),
    )


def _trace_at(run: Run, index: int) -> Trace:
    return run.attempts[index].trace


def _reply_at(run: Run, index: int) -> SavedReply:
    return replies_of_run(run)[index]


def _ending(outcome: str, finished: bool) -> str:
    """A fallback that was used because the endpoint failed counts as an error, not against the prompt."""
    return "error" if outcome == "fallback" and not finished else outcome


def _in_memory(runs: list[Run]) -> Frames:
    rows, places = _FrameRows(), {}
    for run in runs:
        for number, attempt in enumerate(run.attempts, 1):
            places[id := reply_id(run.id, number)] = run, number - 1
            rows.add(
                attempt.trace,
                id,
                run=run.id,
                outcome=_ending(run.outcome, run.finished),
                attempt=number,
                tokens=attempt.tokens,
                model=run.model,
                time=run.started,
            )
    usable = {reply_id(run.id, len(run.attempts)): run for run in runs if run.outcome in USABLE}
    return rows.frames(
        read_answered=lambda labels: (
            _Answered(id, labels.key_of(run), run.input, run.value, labels.answer(run))
            for id, run in usable.items()
        ),
        trace=lambda id: _trace_at(*places[id]),
        reply=lambda id: _reply_at(*places[id]),
    )


def _checked(
    replies: Iterator[SavedReply | BadRow],
    task: Task,
    experiments: Mapping[str | None, str],
    endings: Mapping[str | None, str],
) -> Frames:
    """`experiments` and `endings` have the experiment and the stored outcome of each reply's run."""
    rows, bad_rows = _FrameRows(), []
    kept: dict[str, SavedReply] = {}

    def usable() -> Iterator[Checked]:
        for number, checked in enumerate(check(replies, task), 1):
            if number > MAX_REPLIES:
                raise InputError(
                    f"The log has more than {MAX_REPLIES:,} rows. Use a part of it here, "
                    "or count all of it with `workbench replay`."
                )
            if isinstance(checked, BadRow):
                bad_rows.append(checked)
            else:
                yield checked

    for attempts in by_run(usable()):
        outcome = _outcome_now(attempts, endings.get(attempts[0].reply.run_id))
        for checked in attempts:
            reply = checked.reply
            # A log's own ids may be missing or repeated.
            id = printable(reply.id or f"#{len(kept) + 1}")
            kept[id := f"{id}#{len(kept) + 1}" if id in kept else id] = reply
            rows.add(
                checked.trace,
                id,
                run=reply.run_id,
                outcome=outcome,
                attempt=reply.attempt or 1,
                line=reply.line,
                tokens=reply.tokens,
                model=reply.model,
                time=reply.time,
            )

    def read_answered(labels: Labels) -> Iterator[_Answered]:
        for id, reply in kept.items():
            if reply.expected is not None or reply.input:
                key = labels.key_for(task.for_reply(reply).recipe, experiments.get(reply.run_id))
                answer = key.answer(reply.input or {}, _stored_answer(reply, key.recipe))
                if answer is not None and (trace := next(answers([reply], task)).trace).ok:
                    yield _Answered(id, key, reply.input or {}, trace.value, answer)

    return rows.frames(
        read_answered=read_answered,
        trace=lambda id: next(answers([kept[id]], task)).trace,
        reply=kept.__getitem__,
        bad_rows=tuple(bad_rows),
    )


def _outcome_now(attempts: list[Checked], stored: str | None) -> str:
    """How a run ends now that its replies were checked again. A log's reply has only its verdict."""
    if attempts[0].reply.run_id is None:
        return attempts[0].trace.outcome
    outcome = run_outcome(attempts)
    if outcome == "failed" and stored and stored not in USABLE:
        return stored  # Such as a fallback, which would still be used.
    return outcome


def _stored_answer(reply: SavedReply, recipe: Recipe) -> Any:
    """A run stores its right answer by JSON path, and a log holds it as a table's cell does."""
    if reply.run_id or reply.expected is None:
        return from_paths(reply.expected)
    return read_expected({"expected": reply.expected}, recipe.json_schema)


class _FrameRows:
    def __init__(self) -> None:
        self.replies: list[tuple[Any, ...]] = []
        self.problems: list[tuple[Any, ...]] = []
        self.changes: list[tuple[Any, ...]] = []

    def add(
        self,
        trace: Trace,
        id: str,
        *,
        run: str | None,
        outcome: str,
        attempt: int,
        line: int | None = None,
        tokens: int | None,
        model: str | None,
        time: datetime | None,
    ) -> None:
        verdict = trace.outcome, outcome, trace.parsed_by, trace.fixed_by, trace.finish_reason
        self.replies.append((id, run, attempt, line, *verdict, tokens, model, time))
        self.problems += [(id, *key, group[0].message) for key, group in problem_groups(trace).items()]
        if trace.outcome == "repaired":
            self.changes += [(id, *key) for key in change_counts(trace)]

    def frames(self, **readers: Any) -> Frames:
        return Frames(
            replies=from_rows("replies", self.replies),
            problems=from_rows("problems", self.problems),
            changes=from_rows("changes", self.changes),
            **readers,
        )
