"""A log loaded into memory, and the schemas and recipes that its replies could be checked against."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import PurePath
from typing import Any

from workbench.analysis.frames import MAX_REPLIES
from workbench.core.messages import SavedReply
from workbench.core.values import dump, shorten
from workbench.errors import InputError
from workbench.files.logs import BadRow, log_columns, read_log
from workbench.files.logs.columns import column_format
from workbench.files.logs.report import LogReport
from workbench.files.streams import File
from workbench.recipes.recipe import Recipe
from workbench.schema.load import read_schema

MAX_CHARACTERS = 200_000_000
_MAX_SCHEMAS = 12
_SAMPLE_SIZE = 30


@dataclass(frozen=True, slots=True, kw_only=True)
class SchemaGroup:
    """The replies whose rows have the same schema."""

    title: str
    schema: dict[str, Any]
    replies: Sequence[SavedReply]


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportedLog:
    replies: Sequence[SavedReply]
    bad_rows: Sequence[BadRow]  # Unreadable rows and failed requests.
    groups: Sequence[SchemaGroup]  # Only the largest groups.
    without_schema: Sequence[SavedReply]
    is_whole: bool  # False if the log was too large to load completely.
    summary: Sequence[str]  # Sentences that say which format was recognised, and what was left out.
    column: str | None  # The column that the replies came from; None for a log of a known format.
    columns: Sequence[str]  # The columns and dotted paths that could be chosen instead.


def import_log(
    file: File, *, name: str, column: str | None = None, encoding: str | None = None
) -> ImportedLog:
    replies: list[SavedReply] = []
    bad_rows: list[BadRow] = []
    by_schema: dict[str, list[SavedReply]] = {}
    report, characters = LogReport(), 0
    rows = read_log(file, name=name, column=column, encoding=encoding, on_note=report.notes.append)
    for row in islice(rows, MAX_REPLIES):
        report.add(row)
        if isinstance(row, BadRow):
            bad_rows += [] if row.kind == "skipped" else [row]
            continue
        same_schema = [] if row.schema is None else by_schema.setdefault(dump(row.schema), [])
        # Number the replies, as a log's ids may be missing or repeated. Equal schemas share one object.
        schema = same_schema[0].schema if same_schema else row.schema
        same_schema.append(reply := replace(row, id=f"#{len(replies) + 1}", schema=schema))
        replies.append(reply)
        if (characters := characters + len(row.text) + len(str(row.request or row.input))) > MAX_CHARACTERS:
            break
    if not replies:
        raise InputError(
            " ".join(["No row of the log holds a reply.", *report.summary, *map(str, bad_rows[:1])])
        )
    is_whole = next(rows, None) is None
    columns = log_columns(file, name=name, encoding=encoding)
    largest = sorted(by_schema.values(), key=len, reverse=True)[:_MAX_SCHEMAS]
    return ImportedLog(
        replies=replies,
        bad_rows=bad_rows,
        groups=[_group(members) for members in largest],
        without_schema=[reply for reply in replies if reply.schema is None],
        is_whole=is_whole,
        summary=report.summary,
        column=column or next((each for each in columns if column_format(each) in report.formats), None),
        columns=columns,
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


def _group(replies: Sequence[SavedReply]) -> SchemaGroup:
    schema = replies[0].schema or {}
    keys = schema.get("properties")
    title = schema.get("title") or (", ".join(keys) if isinstance(keys, dict) else "") or "untitled"
    return SchemaGroup(title=shorten(str(title), 40), schema=schema, replies=replies)
