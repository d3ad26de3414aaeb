"""Build the same data frames from a history, from runs in memory or from a log."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack, cast

import pandas as pd

from workbench.analysis.columns import COLUMNS, from_columns, from_rows
from workbench.analysis.pipelines import Task
from workbench.analysis.scores import score_run, score_value, scorer_for
from workbench.analysis.sources import Source, is_history, is_log, replies_of, replies_of_run
from workbench.core.messages import SavedReply, reply_id
from workbench.core.values import printable
from workbench.errors import InputError
from workbench.files.logs import BadRow
from workbench.history.codec import input_id
from workbench.history.store import Filters, History
from workbench.pipeline import facts
from workbench.pipeline.trace import Trace
from workbench.recipes.recipe import Recipe
from workbench.running.experiment import Experiment
from workbench.running.records import Run
from workbench.scoring.expected import from_paths

MAX_REPLIES = 250_000  # Frames keep each reply of a log in memory. `replay` has no such limit.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Frames:
    replies: pd.DataFrame
    problems: pd.DataFrame
    changes: pd.DataFrame
    # Both take a reply's id.
    trace: Callable[[str], Trace]
    reply: Callable[[str], SavedReply]
    read_runs: Callable[[], pd.DataFrame]
    bad_rows: tuple[BadRow, ...] = ()

    @cached_property
    def runs(self) -> pd.DataFrame:
        """Read on first use. Empty if the replies were checked again, which could change how runs end."""
        return self.read_runs()

    def __repr__(self) -> str:
        return f"<Frames: {len(self.replies):,} replies>"


def frames_of(
    source: Source,
    *,
    schema: Any = None,
    recipe: Recipe | str | None = None,
    name: str | None = None,
    column: str | None = None,
    encoding: str | None = None,
    filters: Filters | None = None,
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
    return _checked(
        replies_of(source, name=name, column=column, encoding=encoding, **filters), Task.of(schema, recipe)
    )


def run_frame(source: History | Iterable[Run], **filters: Unpack[Filters]) -> pd.DataFrame:
    """A row for each run, with its value: all that a comparison of variants needs."""
    if isinstance(source, History):
        columns = source.run_rows(values=True, **filters)
        scoring = {snapshot: source.recipe(snapshot).scoring for snapshot in set(columns["snapshot"])}
        names = ("snapshot", "outcome", "finished", "value", "expected")
        scores = [
            score_value(scorer_for(scoring[snapshot]), outcome, value, from_paths(stored))
            if stored and finished
            else None
            for snapshot, outcome, finished, value, stored in zip(
                *(columns[name] for name in names), strict=True
            )
        ]
        return _runs(columns | {"score": scores})
    rows = [
        {
            "experiment": run.key and run.key.experiment,
            "variant": run.key and run.key.variant,
            "recipe": run.recipe.name,
            "input_id": input_id(run.input),
            "score": score_run(run),
        }
        | {name: getattr(run, name) for name in _OWN_COLUMNS}
        for run in source
    ]
    return _runs({name: [row[name] for row in rows] for name in COLUMNS["runs"]})


def experiment_frame(history: History, experiment: Experiment) -> pd.DataFrame:
    """`run_frame` in the order of the experiment's variants, as a comparison's baseline is the first one."""
    order = [variant.name for variant in experiment.variants]
    runs = run_frame(history, experiment=experiment.id)
    return runs.sort_values("variant", key=lambda names: names.map(order.index), kind="stable")


_OWN_COLUMNS = COLUMNS["runs"].keys() - {"experiment", "variant", "recipe", "input_id", "score"}


def _runs(columns: dict[str, list[Any]]) -> pd.DataFrame:
    runs = from_columns("runs", columns)
    return runs.assign(variant=runs["variant"].fillna(runs["recipe"]))


def _stored(history: History, filters: Filters) -> Frames:
    def find(id: str) -> tuple[Run, int]:
        row = attempts["id"].index(id)
        return history.get(attempts["run"][row]), attempts["attempt"][row] - 1

    def with_ids(columns: dict[str, list[Any]], name: str) -> dict[str, list[Any]]:
        return columns | {name: list(map(reply_id, columns["run"], columns["attempt"]))}

    def read_runs() -> pd.DataFrame:
        runs = history.run_rows(**filters)
        return _runs(runs | dict.fromkeys(("value", "expected", "score"), [None] * len(runs["id"])))

    # Replies are read first, so that no part of a run that is stored meanwhile is counted.
    attempts = with_ids(history.attempt_rows(**filters), "id")
    problems = from_columns("problems", with_ids(history.problem_rows(**filters), "reply"))
    changes = from_columns("changes", with_ids(history.change_rows(**filters), "reply"))
    # Most runs have one reply and share its verdict, so only the other runs' outcomes are read.
    unusual: Filters = {"outcome": ["retried", "fallback", "failed", "error", "cancelled"]}
    others = history.run_rows(**filters | unusual)
    ends = dict(zip(others["id"], map(_ending, others["outcome"], others["finished"]), strict=True))
    outcomes = list(map(ends.get, attempts["run"], attempts["verdict"]))
    replies = from_columns("replies", attempts | {"line": [None] * len(outcomes), "outcome": outcomes})

    def of_replies(frame: pd.DataFrame, verdict: str) -> pd.DataFrame:
        ids = set(replies.loc[replies["verdict"] == verdict, "id"].to_list())
        return frame.loc[[id in ids for id in frame["reply"].to_list()]].reset_index(drop=True)

    return Frames(
        replies=replies,
        problems=of_replies(problems, "rejected"),
        changes=of_replies(changes, "repaired"),
        trace=lambda id: _trace_at(*find(id)),
        reply=lambda id: _reply_at(*find(id)),
        read_runs=read_runs,
    )


def _trace_at(run: Run, index: int) -> Trace:
    return run.attempts[index].trace


def _reply_at(run: Run, index: int) -> SavedReply:
    return replies_of_run(run)[index]


def _ending(outcome: str, finished: bool) -> str:
    """A fallback that was used because the endpoint failed counts as an error, not against the prompt."""
    return "error" if outcome == "fallback" and not finished else outcome


def _in_memory(runs: list[Run]) -> Frames:
    rows, places = _Rows(), {}
    for run in runs:
        for number, attempt in enumerate(run.attempts, 1):
            places[id := reply_id(run.id, number)] = run, number - 1
            rows.add(attempt.trace, id, run=run, attempt=number, tokens=attempt.tokens)
    return rows.frames(runs, lambda id: _trace_at(*places[id]), lambda id: _reply_at(*places[id]))


def _checked(replies: Iterator[SavedReply | BadRow], task: Task) -> Frames:
    rows, bad_rows = _Rows(), []
    kept: dict[str, SavedReply] = {}
    for reply in replies:
        trace = reply if isinstance(reply, BadRow) else task.trace(reply)
        if isinstance(trace, BadRow):
            bad_rows.append(trace)
        elif isinstance(reply, SavedReply):
            # A log's own ids may be missing or repeated.
            id = printable(reply.id or f"#{len(kept) + 1}")
            kept[id := f"{id}#{len(kept) + 1}" if id in kept else id] = reply
            rows.add(trace, id, line=reply.line, tokens=reply.tokens)
        if len(kept) + len(bad_rows) > MAX_REPLIES:
            raise InputError(
                f"The log has more than {MAX_REPLIES:,} rows. Use a part of it here, "
                "or count all of it with `workbench replay`."
            )
    return rows.frames([], lambda id: cast(Trace, task.trace(kept[id])), kept.__getitem__, tuple(bad_rows))


class _Rows:
    def __init__(self) -> None:
        self.replies: list[tuple[Any, ...]] = []
        self.problems: list[tuple[Any, ...]] = []
        self.changes: list[tuple[Any, ...]] = []

    def add(
        self,
        trace: Trace,
        id: str,
        *,
        run: Run | None = None,
        attempt: int = 1,
        line: int | None = None,
        tokens: int | None,
    ) -> None:
        outcome = _ending(run.outcome, run.finished) if run else trace.outcome
        verdict = trace.outcome, outcome, trace.parsed_by, trace.fixed_by, trace.finish_reason
        self.replies.append((id, run and run.id, attempt, line, *verdict, tokens))
        self.problems += [(id, *key, group[0].message) for key, group in facts.problem_groups(trace).items()]
        if trace.outcome == "repaired":
            self.changes += [(id, *key) for key in facts.change_counts(trace)]

    def frames(
        self,
        runs: list[Run],
        trace: Callable[[str], Trace],
        reply: Callable[[str], SavedReply],
        bad_rows: tuple[BadRow, ...] = (),
    ) -> Frames:
        return Frames(
            read_runs=lambda: run_frame(runs),
            replies=from_rows("replies", self.replies),
            problems=from_rows("problems", self.problems),
            changes=from_rows("changes", self.changes),
            trace=trace,
            reply=reply,
            bad_rows=bad_rows,
        )
