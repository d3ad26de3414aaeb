"""Stored runs as CSV or JSON Lines. Both can be read back as a log of replies."""

from collections.abc import Iterator
from typing import Any, Unpack

from workbench.core.values import dump
from workbench.files.spreadsheet import to_csv
from workbench.history.labels import Labels
from workbench.history.store import Filters, History
from workbench.running.records import Run

MAX_RUNS = 20_000  # Only the newest are exported, because the file is built in memory.


def runs_csv(history: History, labels: Labels | None = None, **filters: Unpack[Filters]) -> bytes:
    """One row per run, with its last reply. Cells are escaped so that none runs as a formula."""
    return to_csv(row | {"input": _cell(run)} for run, row in _rows(history, labels, filters))


def runs_jsonl(history: History, labels: Labels | None = None, **filters: Unpack[Filters]) -> bytes:
    """One line per run: the columns of the CSV, and every attempt."""
    lines = (dump(row | {"attempts": _attempts(run)}) + "\n" for run, row in _rows(history, labels, filters))
    return "".join(lines).encode()


def _rows(history: History, labels: Labels | None, filters: Filters) -> Iterator[tuple[Run, dict[str, Any]]]:
    ids = [row.id for row in history.search(limit=MAX_RUNS, **filters)]
    scores = (labels or Labels(history)).scores(history, ids)
    for run in map(history.get, ids):
        score = scores.get(run.id)
        yield (
            run,
            _row(run) | {"right": score and score.right, "wrong_fields": (score and score.diff) or None},
        )


def _row(run: Run) -> dict[str, Any]:
    # A call that asked for no structure, or that was interrupted, has a reply but no attempt.
    last = run.attempts[-1].trace if run.attempts else run.last_reply
    # A CSV cell cannot tell an empty reply from none, so a run without one says why.
    error = run.error or (None if last else f"No reply: the run ended as {run.outcome}.")
    return {
        "id": run.id,
        "started": run.started.isoformat(),
        "recipe": run.recipe.name,
        "model": run.model,
        "scripted": run.scripted,
        "experiment": run.key and run.key.experiment,
        "variant": run.key and run.key.variant,
        "input": dict(run.input),
        "outcome": run.outcome,
        "value": run.value,
        "reply": last and last.text,
        "finish_reason": last and last.finish_reason,
        "requests": run.requests,
        "prompt_tokens": run.prompt_tokens,
        "completion_tokens": run.completion_tokens,
        "cost": run.cost,
        "seconds": round(run.seconds, 3),
        "error": error,
    }


def _cell(run: Run) -> object:
    return run.input["input"] if list(run.input) == ["input"] else dict(run.input)


def _attempts(run: Run) -> list[dict[str, Any]]:
    checked = [
        {
            "reply": attempt.reply.text,
            "finish_reason": attempt.reply.finish_reason,
            "verdict": attempt.trace.outcome,
            "summary": attempt.trace.summary,
        }
        for attempt in run.attempts
    ]
    unchecked = [
        {"reply": reply.text, "finish_reason": reply.finish_reason, "verdict": "unchecked", "summary": None}
        for reply in (exchange.reply for exchange in run.unfinished)
    ]
    return checked + unchecked
