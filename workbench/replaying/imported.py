"""A log loaded into memory, and the schemas and recipes that its replies could be checked against."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import PurePath
from typing import Any

from workbench.core.messages import SavedReply
from workbench.core.values import dump
from workbench.errors import InputError
from workbench.files.streams import File
from workbench.logs import BadRow, log_columns, read_log
from workbench.logs.report import LogReport
from workbench.recipes.recipe import Recipe
from workbench.replaying.frames import MAX_REPLIES
from workbench.schema.load import read_schema
from workbench.traffic.tasks import TrafficTask, find_tasks

MAX_CHARACTERS = 200_000_000
_SAMPLE_SIZE = 30


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportedLog:
    replies: Sequence[SavedReply]
    bad_rows: Sequence[BadRow]  # Unreadable rows and failed requests.
    tasks: Sequence[TrafficTask]
    structured: Sequence[SavedReply]  # The replies, without those of tasks that ask for free text.
    summary: Sequence[str]  # Sentences that say which format was recognised, and what was left out.
    columns: Sequence[str]  # The columns and dotted paths that the replies could be read from.


def import_log(
    file: File, *, name: str, column: str | None = None, encoding: str | None = None
) -> ImportedLog:
    replies: list[SavedReply] = []
    bad_rows: list[BadRow] = []
    schemas: dict[str, dict[str, Any]] = {}
    report, characters = LogReport(), 0
    rows = read_log(file, name=name, column=column, encoding=encoding, on_note=report.notes.append)
    for row in islice(rows, MAX_REPLIES):
        report.add(row)
        if isinstance(row, BadRow):
            bad_rows += [] if row.kind == "skipped" else [row]
            continue
        # Number the replies, as a log's ids may be missing or repeated. Equal schemas share one object.
        schema = row.schema and schemas.setdefault(dump(row.schema), row.schema)
        replies.append(replace(row, id=f"#{len(replies) + 1}", schema=schema))
        if (characters := characters + len(row.text) + len(str(row.request or row.input))) > MAX_CHARACTERS:
            break
    if not replies:
        raise InputError(
            " ".join(["No row of the log holds a reply.", *report.summary, *map(str, bad_rows[:1])])
        )
    summary = report.summary
    if next(rows, None) is not None:
        summary.append(
            f"Only the first {len(replies):,} replies were loaded. `workbench replay` counts them all."
        )
    tasks = find_tasks(replies)
    free_text = {reply.id for task in tasks if task.is_free_text for reply in task.replies}
    return ImportedLog(
        replies=replies,
        bad_rows=bad_rows,
        tasks=tasks,
        structured=[reply for reply in replies if reply.id not in free_text],
        summary=summary,
        columns=log_columns(file, name=name, encoding=encoding),
    )


def best_fit(replies: Sequence[SavedReply], recipes: Mapping[str, Recipe]) -> str | None:
    """The name of the recipe whose keys appear most often in the replies, if at least half appear."""
    sample = replies[:: len(replies) // _SAMPLE_SIZE + 1]
    shares = Counter[str]()
    for name, recipe in recipes.items():
        if keys := list((recipe.json_schema or {}).get("properties", ())):
            mentions = sum(key in reply.text for key in keys for reply in sample)
            shares[name] = 100 * mentions // (len(keys) * len(sample))
    return next((name for name, share in shares.most_common(1) if share >= 50), None)


def recipe_for(log_name: str, schema: Mapping[str, Any] | None) -> Recipe:
    """A recipe that holds nothing but the schema."""
    return Recipe.from_dict({"name": PurePath(log_name).stem[:100] or "log", "schema": schema})


def pasted_recipe(log_name: str, text: str) -> Recipe:
    """The text may be a whole recipe, a schema in any supported form, or empty."""
    if re.search(r"^(format: *\d|schema:)", text, re.MULTILINE):
        return Recipe.from_yaml(text)
    return recipe_for(log_name, read_schema(text) if text.strip() else None)
