"""Replies, their problems and their changes as data frames: as they were stored, or checked again."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from workbench.core.messages import SavedReply, reply_id
from workbench.core.values import Json, printable
from workbench.errors import InputError
from workbench.history.labels import Labels
from workbench.history.store import Filters, History
from workbench.logs import BadRow
from workbench.pipeline.trace import Trace, change_counts, problem_groups
from workbench.recipes.recipe import Recipe
from workbench.replaying.check import Checked, Task, answers, by_run, check, first_accepted, run_outcome
from workbench.replaying.columns import from_columns, from_rows
from workbench.replaying.sources import learned_runs, replies_of_run
from workbench.running.records import USABLE, Run
from workbench.scoring.expected import from_paths, read_expected
from workbench.scoring.results import Score

MAX_REPLIES = 250_000  # Frames keep each reply of a log in memory. `replay` has no such limit.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Frames:
    replies: pd.DataFrame
    problems: pd.DataFrame
    changes: pd.DataFrame
    # These three take a reply's id.
    trace: Callable[[str], Trace]
    reply: Callable[[str], SavedReply]
    scores: Mapping[str, Score] = field(default_factory=dict)  # Of the accepted ones with a right answer.
    bad_rows: tuple[BadRow, ...] = ()
    learned_runs: int = 0  # Left out, because a recipe learned from their inputs.

    @cached_property
    def wrong_scores(self) -> dict[str, Score]:
        return {id: score for id, score in self.scores.items() if score.right is False}

    @cached_property
    def wrong(self) -> pd.DataFrame:
        mismatches = {
            (id, each.field, each.kind): each.diff
            for id, score in self.wrong_scores.items()
            for each in reversed(score.mismatches)
        }
        return from_rows("wrong", [(*key, message) for key, message in mismatches.items()])


def stored_frames(history: History, scores: Mapping[str, Score | None]) -> Frames:
    """The replies with the verdicts that they got then, for those runs whose ids are in `scores`."""

    def find(id: str) -> tuple[Run, int]:
        row = attempts["id"].index(id)
        return history.get(attempts["run"][row]), attempts["attempt"][row] - 1

    def trace(id: str) -> Trace:
        run, index = find(id)
        return run.attempts[index].trace

    def reply(id: str) -> SavedReply:
        run, index = find(id)
        return replies_of_run(run)[index]

    def of_replies(name: str, columns: dict[str, list[Any]], verdict: str) -> pd.DataFrame:
        ids = set(replies.loc[replies["verdict"] == verdict, "id"].to_list())
        own = list(map(reply_id, columns["run"], columns["attempt"]))
        frame = from_columns(name, columns | {"reply": own})
        return frame.loc[[id in ids for id in own]].reset_index(drop=True)

    filters: Filters = {"id": list(scores) or ["none"]}  # An empty list matches every run.
    attempts, endings = history.attempt_rows(**filters), _stored_endings(history, filters)
    attempts["id"] = list(map(reply_id, attempts["run"], attempts["attempt"]))
    outcomes = list(map(endings.get, attempts["run"], attempts["verdict"]))
    replies = from_columns(
        "replies",
        attempts | {"line": [None] * len(outcomes), "outcome": outcomes, "time": attempts["started"]},
    )
    last_replies = dict(zip(attempts["run"], attempts["id"], strict=True))
    return Frames(
        replies=replies,
        problems=of_replies("problems", history.problem_rows(**filters), "rejected"),
        changes=of_replies("changes", history.change_rows(**filters), "repaired"),
        trace=trace,
        reply=reply,
        scores={id: score for run, id in last_replies.items() if (score := scores[run])},
    )


def _stored_endings(history: History, filters: Filters) -> dict[str, str]:
    """By id, how each run ended that does not share the verdict of its one reply, as most do.

    A fallback that was used because the endpoint failed counts as an error, not against the prompt.
    """
    runs = history.run_rows(**filters | {"outcome": ["retried", "fallback", "failed", "error", "cancelled"]})
    return {
        id: "error" if outcome == "fallback" and not is_finished else outcome
        for id, outcome, is_finished in zip(runs["id"], runs["outcome"], runs["finished"], strict=True)
    }


def checked_frames(
    replies: Iterable[SavedReply | BadRow],
    task: Task,
    labels: Labels,
    *,
    run_answers: Mapping[str, Json] | None = None,
    endings: Mapping[str, str] | None = None,
) -> Frames:
    """Check and score the replies now. Those of a history come with their runs' answers and endings."""
    rows, problems, changes, bad_rows = list[Any](), list[Any](), list[Any](), list[BadRow]()
    kept: dict[str, SavedReply] = {}
    scores: dict[str, Score] = {}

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
        outcome = _outcome_now(attempts, endings or {})
        accepted = first_accepted(attempts)
        for checked in attempts:
            reply, trace = checked.reply, checked.trace
            id = printable(reply.id or f"#{len(kept) + 1}")
            if id in kept:  # A log's own ids may be missing or repeated.
                id = f"{id}#{len(kept) + 1}"
            kept[id] = reply
            verdict = trace.outcome, outcome, trace.parsed_by, trace.fixed_by, trace.finish_reason
            place = id, reply.run_id, reply.attempt or 1, reply.line
            rows.append((*place, *verdict, reply.tokens, reply.model, reply.time))
            problems += [(id, *key, group[0].message) for key, group in problem_groups(trace).items()]
            if trace.outcome == "repaired":
                changes += [(id, *key) for key in change_counts(trace)]
            if checked is accepted and (score := _score(checked, task, labels, run_answers)):
                scores[id] = score
    return Frames(
        replies=from_rows("replies", rows),
        problems=from_rows("problems", problems),
        changes=from_rows("changes", changes),
        trace=lambda id: next(answers([kept[id]], task)).trace,
        reply=kept.__getitem__,
        scores=scores,
        bad_rows=tuple(bad_rows),
    )


def rechecked_frames(
    history: History, filters: Filters, task: Task, labels: Labels, recipes: Iterable[Recipe]
) -> Frames:
    """`checked_frames` for stored runs, without the inputs that their own recipes or these learned from."""
    runs, learned = labels.answered_rows(history, filters), learned_runs(history, filters, recipes)
    frames = checked_frames(
        (reply for reply in history.replies(**filters) if reply.run_id not in learned),
        task,
        labels,
        run_answers=dict(zip(runs["id"], runs["answer"], strict=True)),
        endings=_stored_endings(history, {"id": runs["id"] or ["none"]}),
    )
    return replace(frames, learned_runs=len(learned))


def _outcome_now(attempts: list[Checked], endings: Mapping[str, str]) -> str:
    """How a run ends now that its replies were checked again. A log's reply has only its verdict."""
    if (run_id := attempts[0].reply.run_id) is None:
        return attempts[0].trace.outcome
    outcome, stored = run_outcome(attempts), endings.get(run_id)
    if outcome == "failed" and stored and stored not in USABLE:
        return stored  # Such as a fallback, which would still be used.
    return outcome


def _score(
    checked: Checked, task: Task, labels: Labels, run_answers: Mapping[str, Json] | None
) -> Score | None:
    reply = checked.reply
    if reply.expected is None and not reply.input:
        return None
    key = labels.key_for(task.for_reply(reply).recipe)
    if run_answers is not None:
        answer = run_answers.get(reply.run_id or "")
    elif reply.run_id or reply.expected is None:  # A run stores its right answer by JSON path.
        answer = key.answer(reply.input or {}, from_paths(reply.expected))
    else:
        in_log = read_expected({"expected": reply.expected}, key.recipe.json_schema)
        answer = key.answer(reply.input or {}, in_log)
    return key.score("valid", checked.trace.value, answer)
