"""Saved replies from any source: a log file, the history, runs in memory, or plain strings."""

import json
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

from workbench.core.messages import SavedReply, reply_id
from workbench.errors import InputError
from workbench.files.logs import BadRow, read_log
from workbench.files.streams import File

if TYPE_CHECKING:
    from workbench.history.store import History
    from workbench.running.records import Run

Source: TypeAlias = "File | History | Iterable[str | SavedReply | BadRow | Run]"


def is_file(source: object) -> TypeGuard[File]:
    return isinstance(source, str | os.PathLike) or hasattr(source, "read")


def is_history(source: object) -> "TypeGuard[History]":
    return hasattr(source, "run_rows")  # `isinstance` would import the history package for every replay.


def replies_of(
    source: Source, *, name: str | None = None, column: str | None = None, **filters: Any
) -> Iterator[SavedReply | BadRow]:
    """Stream the source's replies. `name` and `column` apply to a file, and `filters` to a History."""
    if is_file(source):
        yield from read_log(source, name=name, column=column)
    elif isinstance(source, Iterable):
        for line, item in enumerate(source, 1):
            if isinstance(item, str):
                yield SavedReply(item, line=line)
            elif isinstance(item, SavedReply | BadRow):
                yield item
            else:
                yield from replies_of_run(_as_run(item, line), line)
    elif is_history(source):
        yield from source.replies(**filters)
    else:
        raise InputError(
            f"Cannot read replies from a {type(source).__name__}. Pass a path or a list of strings."
        )


def replies_of_run(run: "Run", line: int = 0) -> list[SavedReply]:
    """One reply for each attempt."""
    recipe = json.dumps(run.recipe.to_dict())
    return [
        SavedReply(
            attempt.trace.text,
            attempt.trace.finish_reason,
            line=line,
            id=reply_id(run.id, number),
            schema=run.recipe.json_schema,
            input=run.input,
            expected=run.expected,
            model=attempt.reply.model,
            prompt_tokens=attempt.reply.prompt_tokens,
            completion_tokens=attempt.reply.completion_tokens,
            tokens=attempt.tokens,
            run_id=run.id,
            attempt=number,
            recipe=recipe,
        )
        for number, attempt in enumerate(run.attempts, 1)
    ]


def _as_run(item: object, position: int) -> "Run":
    from workbench.running.records import Run

    if not isinstance(item, Run):
        raise InputError(f"Item {position} is a {type(item).__name__}. Pass each reply as a string.")
    return item
