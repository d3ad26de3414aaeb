"""Saved replies from anywhere: a log, the history, runs in memory, or plain strings."""

import json
import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

from workbench.errors import InputError
from workbench.files.logs import BadRow, LoggedReply, read_log
from workbench.files.rows import File

if TYPE_CHECKING:
    from workbench.history.store import History
    from workbench.running.records import Run

Source: TypeAlias = "File | History | Iterable[str | LoggedReply | BadRow | Run]"


def is_file(source: object) -> TypeGuard[File]:
    return isinstance(source, str | os.PathLike) or hasattr(source, "read")


def is_history(source: object) -> "TypeGuard[History]":
    return hasattr(source, "run_rows")  # Not `isinstance`: replaying a log should not load the store.


def replies_of(
    source: Source, *, name: str | None = None, column: str | None = None, **filters: Any
) -> Iterator[LoggedReply | BadRow]:
    """Stream the source's replies. `name` and `column` are for a file, `filters` for a History."""
    if is_file(source):
        yield from read_log(source, name=name, column=column)
    elif isinstance(source, Iterable):
        for line, item in enumerate(source, 1):
            yield from _replies_of_item(item, line)
    elif is_history(source):
        yield from _stored(source, filters)
    else:
        raise InputError(
            f"Cannot read replies from a {type(source).__name__}. Pass a path or a list of strings."
        )


def reply_id(run_id: str, attempt: int) -> str:
    """The id of one of a run's replies, in every frame and replay. Attempts count from 1."""
    return f"{run_id}/{attempt}"


def _replies_of_item(item: object, line: int) -> Iterator[LoggedReply | BadRow]:
    if isinstance(item, str):
        yield LoggedReply(item, None, line)
        return
    if isinstance(item, LoggedReply | BadRow):
        yield item
        return
    from workbench.running.records import Run

    if not isinstance(item, Run):
        raise InputError(f"Item {line} is a {type(item).__name__}. Pass each reply as a string.")
    schema, recipe = item.recipe.json_schema, json.dumps(item.recipe.to_dict())
    for number, attempt in enumerate(item.attempts, 1):
        trace, reply = attempt.trace, attempt.reply
        meta = {
            "input": item.input.get("input"),
            "model": reply.model,
            "prompt_tokens": reply.prompt_tokens,
            "completion_tokens": reply.completion_tokens,
        }
        known = {key: value for key, value in meta.items() if value is not None}
        id = reply_id(item.id, number)
        yield LoggedReply(trace.text, trace.finish_reason, line, schema, id, known, recipe)


def _stored(history: "History", filters: Any) -> Iterator[LoggedReply]:
    @lru_cache(maxsize=256)
    def recipe(snapshot: int) -> tuple[dict[str, Any] | None, str]:
        loaded = history.recipe(snapshot)
        return loaded.json_schema, json.dumps(loaded.to_dict())

    for line, reply in enumerate(history.replies(**filters), 1):
        schema, written = recipe(reply.snapshot)
        meta = {"input": reply.input_id} | ({} if reply.tokens is None else {"tokens": reply.tokens})
        id = reply_id(reply.run, reply.attempt)
        yield LoggedReply(reply.text, reply.finish_reason, line, schema, id, meta, written)
