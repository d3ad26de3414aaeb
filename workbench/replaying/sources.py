"""Saved replies from any source: a log file, a data frame, the history, runs in memory, or plain strings."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

from workbench.core.cells import plain
from workbench.core.messages import SavedReply, reply_id
from workbench.core.values import Json, dump, walk
from workbench.core.words import count
from workbench.errors import InputError
from workbench.files.records import BadRow, Note, OnNote, log_note
from workbench.files.streams import File, is_file
from workbench.files.tables import is_table
from workbench.logs import read_log

if TYPE_CHECKING:
    from pandas import DataFrame

    from workbench.history.store import Filters, History
    from workbench.recipes.recipe import Recipe
    from workbench.running.records import Run

SavedReplies: TypeAlias = (
    "File | DataFrame | History | Iterable[str | Mapping[str, Any] | SavedReply | BadRow | Run]"
)


def is_history(source: object) -> "TypeGuard[History]":
    return hasattr(source, "run_rows")  # `isinstance` would import the history package for every replay.


def is_log(source: object) -> bool:
    """Whether the source is a file or a table, whose rows `logs` reads."""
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
                run = _as_run(item, line)
                yield from replies_of_run(run, line)
                if run.error:
                    yield _failed_run(run.id, line)
    elif is_history(source):
        yield from source.replies(**filters)
    else:
        raise InputError(
            f"Cannot read replies from a {type(source).__name__}. Pass a path, a DataFrame or a list."
        )


def asked_like(history: "History", filters: "Filters", recipe: "Recipe") -> "Filters":
    """The filters, narrowed to the runs whose schema had this recipe's fields, unless there are none.

    A reply to an earlier schema does not fit the present one, and that is no mistake to fix.
    """
    states, shape = history.snapshots(**filters), schema_shape(recipe.json_schema)
    alike = [seq for seq, state in states.items() if schema_shape(state.json_schema) == shape]
    return filters | {"snapshot": alike} if 0 < len(alike) < len(states) else filters


def schema_shape(schema: Json) -> tuple[str, ...]:
    """The schema's fields and their types. Its descriptions and choices may change from call to call."""
    return _shape(json.dumps(schema, default=str))


@lru_cache(maxsize=256)
def _shape(schema_json: str) -> tuple[str, ...]:
    parts = []
    for location, node in walk(json.loads(schema_json)):
        if location[-2:-1] == ("properties",):
            parts.append(dump(location))
        elif location[-1:] == ("type",):
            parts.append(dump([location, node]))
    return tuple(sorted(parts))


def counted_replies(
    history: "History", filters: "Filters", recipes: "Iterable[Recipe]" = (), on_note: OnNote = log_note
) -> Iterator[SavedReply]:
    """The replies, except those to inputs that their own recipe or one of `recipes` learned from."""
    if learned := learned_runs(history, filters, recipes):
        on_note(Note(learned_note(len(learned))))
    return (reply for reply in history.replies(**filters) if reply.run_id not in learned)


def failed_runs(history: "History", filters: "Filters") -> Iterator[BadRow]:
    """The runs that an error ended, whether or not a fallback stood in for the reply."""
    runs = history.run_rows(**filters)
    for line, (id, outcome, finished) in enumerate(
        zip(runs["id"], runs["outcome"], runs["finished"], strict=True), 1
    ):
        if outcome in ("error", "fallback") and not finished:
            yield _failed_run(id, line)


def _failed_run(id: str, line: int) -> BadRow:
    return BadRow(line, f"Run {id} ended in an error.", "failed")


def learned_runs(history: "History", filters: "Filters", recipes: "Iterable[Recipe]") -> set[str]:
    from workbench.recipes.near_copies import learned_rows

    runs, rows = history.run_rows(**filters), history.inputs(**filters)
    by_snapshot: dict[int, dict[str, str]] = defaultdict(dict)  # Each run's `input_id`.
    for id, snapshot, input_id in zip(runs["id"], runs["snapshot"], runs["input_id"], strict=True):
        by_snapshot[snapshot][id] = input_id
    every_run = dict(zip(runs["id"], runs["input_id"], strict=True))
    learners = [(history.recipe(snapshot), own) for snapshot, own in by_snapshot.items()]
    learned = set()
    for recipe, own in [*learners, *((recipe, every_run) for recipe in recipes)]:
        inputs = [input_id for input_id in dict.fromkeys(own.values()) if input_id in rows]
        known = {inputs[at] for at in learned_rows(recipe, [rows[input_id] for input_id in inputs])}
        learned |= {id for id, input_id in own.items() if input_id in known}
    return learned


def learned_note(runs: int) -> str:
    return f"Not counted: {count(runs, 'run')} on inputs that the recipe learned from, near copies included."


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
            served_by=attempt.reply.served_by,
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
