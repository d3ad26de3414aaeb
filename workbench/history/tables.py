"""Write a run to the history's tables: its compressed body, and the columns that queries use."""

import json
import sqlite3
import unicodedata
import zlib
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256
from typing import Any

from workbench.core.values import printable, walk
from workbench.history.codec import input_id, to_bytes, to_json
from workbench.pipeline.trace import change_counts, problem_groups
from workbench.pipeline.validation.classes import received_value
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import cached_by_recipe
from workbench.running.records import Attempt, Run, write_body


def searchable(text: str) -> bytes:
    """Normalise text for searching, so that letter case and Unicode composition do not matter."""
    return to_bytes(unicodedata.normalize("NFC", text).casefold())


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def insert_run(connection: sqlite3.Connection, run: Run) -> None:
    if connection.execute("SELECT 1 FROM runs WHERE id = ?", (run.id,)).fetchone():
        return
    data = write_body(run)
    row = to_json(data["input"])
    snapshot, digest = _snapshot(run.recipe)
    known = connection.execute("SELECT seq FROM snapshots WHERE digest = ?", (digest,)).fetchone()
    columns = {
        "id": run.id,
        "started": timestamp(run.started),
        "recipe": run.recipe.name,
        "snapshot": known[0]
        if known
        else _insert(connection, "snapshots", {"digest": digest, "body": snapshot}),
        "model": run.model,
        "outcome": run.outcome,
        "finished": run.finished,
        "scripted": run.scripted,
        **(data["key"] or {}),
        "input_id": input_id(run.input),
        "attempts": len(run.attempts),
        "requests": run.requests,
        "prompt_tokens": run.prompt_tokens,
        "completion_tokens": run.completion_tokens,
        "cached_tokens": run.cached_tokens,
        "cost": run.cost,
        "seconds": run.seconds,
        "digest": run.digest,
        "reused_from": run.reused_from,
        "recorded": run.call is not None,
        "trial": run.trial,
    }
    seq = _insert(connection, "runs", columns)
    # A run's body mostly repeats its recipe's prompt and schema, so the recipe is the zlib dictionary.
    packer = _packer(snapshot).copy()
    body = packer.compress(to_json(data)) + packer.flush()
    _insert(connection, "contents", {"run": seq, "input": row, "body": body})
    value = received_value(run.value, run.parsed)  # It is scored later, when the class is not at hand.
    _insert(connection, "results", {"run": seq, "value": to_json(value), "expected": to_json(run.expected)})
    _insert(connection, "words", {"run": seq, "folded": searchable(_search_text(run))})
    for number, attempt in enumerate(run.attempts, 1):
        _insert_attempt(connection, {"run": seq, "attempt": number}, attempt)


@cached_by_recipe
def _snapshot(recipe: Recipe) -> tuple[bytes, bytes]:
    """The stored recipe, and its hash."""
    body = to_json(recipe.to_dict())
    return body, sha256(body).digest()


@lru_cache(maxsize=16)
def _packer(snapshot: bytes) -> "zlib._Compress":
    """To copy, which is much faster than reading the dictionary again."""
    return zlib.compressobj(4, zdict=snapshot)  # The default level takes three times as long, to save 2%.


def unpack_body(snapshot: bytes, body: bytes) -> dict[str, Any]:
    """The run as `write_body` gave it."""
    unpacker = zlib.decompressobj(zdict=snapshot)
    text = unpacker.decompress(body)
    if not unpacker.eof:
        raise zlib.error("a stored run is truncated")
    return dict(json.loads(text))


def _insert_attempt(connection: sqlite3.Connection, place: dict[str, Any], attempt: Attempt) -> None:
    trace = attempt.trace
    facts = {
        "kind": attempt.kind,
        "verdict": trace.outcome,
        "parsed_by": trace.parsed_by,
        "fixed_by": trace.fixed_by,
        "finish_reason": trace.finish_reason,
        "requests": sum(exchange.requests for exchange in attempt.exchanges),
        "tokens": attempt.tokens,
    }
    _insert(connection, "attempts", place | facts)
    _insert(connection, "replies", place | {"text": to_bytes(trace.text)})
    for (cause, path), problems in problem_groups(trace).items():
        found = {"cause": cause, "path": path, "message": problems[0].message, "count": len(problems)}
        _insert(connection, "problems", place | found)
    for (stage, kind), count in change_counts(trace).items():
        _insert(connection, "changes", place | {"stage": stage, "kind": kind, "count": count})


def _insert(connection: sqlite3.Connection, table: str, row: Mapping[str, Any]) -> int | None:
    statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
    cells = [printable(cell) if isinstance(cell, str) else cell for cell in row.values()]
    return connection.execute(statement, cells).lastrowid


def _search_text(run: Run) -> str:
    replies = "\n".join(exchange.reply.text for exchange in run.exchanges)
    # Add the value's strings that no reply contains literally: they were escaped, or came from the fallback.
    # With many strings, add them all, because searching the replies for each would take quadratic time.
    strings = [node for _, node in walk(run.value) if isinstance(node, str)]
    unseen = [text for text in strings if text not in replies] if len(strings) < 100 else strings
    inputs = [str(node) for _, node in walk(dict(run.input)) if not isinstance(node, dict | list)]
    problems = [problem.message for attempt in run.attempts for problem in attempt.trace.problems]
    return "\n".join([run.id, *inputs, replies, *unseen, *problems, run.error or "", run.note or ""])
