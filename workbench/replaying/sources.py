"""Saved replies from any source: a log file, a data frame, the history, runs in memory, or plain strings."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

from workbench.core.cells import plain
from workbench.core.messages import SavedReply, reply_id
from workbench.errors import InputError
from workbench.files.records import BadRow, OnNote, log_note
from workbench.files.streams import File, is_file
from workbench.files.tables import is_table
from workbench.logs import read_log

if TYPE_CHECKING:
    from pandas import DataFrame

    from workbench.history.store import History
    from workbench.running.records import Run

SavedReplies: TypeAlias = (
    "File | DataFrame | History | Iterable[str | Mapping[str, Any] | SavedReply | BadRow | Run]"
)


def is_history(source: object) -> "TypeGuard[History]":
    return hasattr(source, "run_rows")  # `isinstance` would import the history package for every replay.


def is_log(source: object) -> bool:
    """Whether the source is a file or a table, whose rows `files.logs` reads."""
    return is_file(source) or is_table(source)


def replies_of(
    source: SavedReplies,
    *,
    name: str | None = None,
    column: str | None = None,
    encoding: str | None = None,
    on_note: OnNote = log_note,
    **filters: Any,
) -> Iterator[SavedReply | BadRow]:
    """Stream the source's replies. `filters` apply to a History, and the other arguments to a log."""
    if isinstance(source, Iterable) and not is_log(source):
        items: Iterator[Any] = iter(source)
        head = list(islice(items, 1))
        # Dicts and SDK response objects are the rows of a log.
        is_rows = any(isinstance(plain(item), dict) for item in head)
        source = chain(head, items)
    else:
        is_rows = is_log(source)
    if is_rows:
        yield from read_log(source, name=name, column=column, encoding=encoding, on_note=on_note)
    elif isinstance(source, Iterable):
        for line, item in enumerate(source, 1):
            if isinstance(item, str):
                yield SavedReply(item, line=line)
            elif isinstance(item, SavedReply | BadRow):
                yield item
            elif plain(item) is None:
                yield BadRow(line, "The reply is missing.")
            else:
                yield from replies_of_run(_as_run(item, line), line)
    elif is_history(source):
        yield from source.replies(**filters)
    else:
        raise InputError(
            f"Cannot read replies from a {type(source).__name__}. Pass a path, a DataFrame or a list."
        )


def replies_of_run(run: "Run", line: int = 0) -> list[SavedReply]:
    """One reply for each attempt."""
    from workbench.recipes.versions import as_json

    recipe = as_json(run.recipe)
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
            cached_tokens=attempt.reply.cached_tokens,
            cache_write_tokens=attempt.reply.cache_write_tokens,
            completion_tokens=attempt.reply.completion_tokens,
            tokens=attempt.tokens,
            time=run.started,
            variant=run.key.variant if run.key else None,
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
