"""An application's calls, grouped by task, and their rates over time and by model."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import sha256
from typing import Any, cast

import pandas as pd

from workbench.core.messages import SavedReply
from workbench.core.values import shorten
from workbench.history.store import Filters, History
from workbench.logs.requests import system_text, user_text
from workbench.providers.request import Format, RequestBody
from workbench.replaying.columns import from_rows
from workbench.replaying.frames import Frames
from workbench.replaying.sources import SavedReplies, is_history, replies_of
from workbench.traffic.task_names import TaskNames, schema_shape

_NAMES_A_NOTATION = re.compile("json|yaml|xml", re.IGNORECASE)
_MAX_PERIODS, _MAX_MODELS = 40, 12
_PERIODS = (("min", 60), ("10min", 600), ("h", 3600), ("6h", 21_600), ("D", 86_400), ("7D", 604_800))


@dataclass(frozen=True, slots=True, kw_only=True)
class TrafficTask:
    """Calls that ask for the same thing."""

    id: str  # The same whenever the same calls are read.
    name: str
    schema: dict[str, Any] | None
    replies: Sequence[SavedReply]
    is_free_text: bool  # The requests are known, and neither they nor the replies show any structure.


def find_tasks(source: SavedReplies, **options: Any) -> list[TrafficTask]:
    """The tasks in a log or a History, largest first.

    Runs are grouped by recipe name. A log's replies are grouped by schema or, without one, by instructions.
    `options` are a log's `column` and `encoding`, or a History's filters.
    """
    groups: dict[str, list[SavedReply]] = {}
    names = TaskNames()
    for reply in (
        with_requests(source, cast(Filters, options)) if is_history(source) else replies_of(source, **options)
    ):
        if isinstance(reply, SavedReply):
            groups.setdefault(_task_key(reply, names), []).append(reply)
    return [
        TrafficTask(
            id=sha256(key.encode(errors="replace")).hexdigest()[:12],
            name=task_name(replies[-1]),
            schema=replies[-1].schema,
            replies=replies,
            is_free_text=replies[-1].schema is None and all(map(_is_free_text, replies)),
        )
        for key, replies in sorted(groups.items(), key=lambda group: -len(group[1]))
    ]


def with_requests(history: History, filters: Filters, newest: int | None = None) -> Iterator[SavedReply]:
    """The history's replies, each with its request body if the proxy recorded one. `newest` limits those."""
    recorded = history.recorded_requests(**filters | {"newest": newest} if newest else filters)
    bodies = {run_id: body for run_id, _, _, body in recorded}
    return (replace(reply, request=bodies.get(reply.run_id or "")) for reply in history.replies(**filters))


def task_name(reply: SavedReply) -> str:
    request, schema = reply.request or {}, reply.schema or {}
    form = RequestBody(request).format
    stated = form and form.name
    fields = schema.get("properties")
    names = (
        reply.recipe and _recipe_name(reply.recipe),
        reply.tool,
        stated != "response" and stated,
        schema.get("title"),
        isinstance(fields, dict) and ", ".join(fields),
        system_text(request),
        "untitled" if schema else "no schema",
    )
    return shorten(" ".join(str(next(filter(None, names))).split()), 40)


def by_model(frames: Frames) -> pd.DataFrame:
    """The verdicts on each model's first replies, for the models that were called most."""
    replies = _first_replies(frames, "model")
    models = list(replies["model"].value_counts().index[:_MAX_MODELS])
    return _shares((model, replies[replies["model"] == model]) for model in models)


def over_time(frames: Frames) -> pd.DataFrame:
    """The verdicts on first replies in each period. `group` is the period's start, in UTC."""
    replies = _first_replies(frames, "time")
    replies = replies[replies["time"].dt.year > 1970]  # Undated recordings are given the start of 1970.
    if replies.empty:
        return _shares(())
    seconds = (replies["time"].max() - replies["time"].min()).total_seconds()
    period = next((name for name, length in _PERIODS if seconds <= length * _MAX_PERIODS), "30D")
    starts = replies["time"].dt.floor(period).dt.strftime("%Y-%m-%d" if "D" in period else "%Y-%m-%d %H:%M")
    return _shares((str(start), members) for start, members in replies.groupby(starts))


def _first_replies(frames: Frames, column: str) -> pd.DataFrame:
    return frames.replies[(frames.replies["attempt"] == 1) & frames.replies[column].notna()]


def _shares(groups: Iterable[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    rows = [
        (name, verdict, len(ids) / len(members), len(ids), ids)
        for name, members in groups
        for verdict in ("valid", "repaired", "rejected")
        if (ids := members.loc[members["verdict"] == verdict, "id"].to_list())
    ]
    return from_rows("shares", rows)


def _task_key(reply: SavedReply, names: TaskNames) -> str:
    if reply.recipe:
        # Earlier releases stored the proxy's calls under one name even where their schemas differed.
        shape = schema_shape(reply.schema) if reply.request else ""
        return f"recipe {_recipe_name(reply.recipe)}{shape}"
    if reply.schema is not None:
        return f"schema {json.dumps(reply.schema, sort_keys=True, default=str)}"
    if reply.tool:
        return f"tool {reply.tool}"
    instructions = system_text(reply.request or {})
    return f"prompt {names.name_of(Format('text'), instructions, reply.text) if instructions else ''}"


@lru_cache(maxsize=256)
def _recipe_name(recipe_json: str) -> str:
    return str(json.loads(recipe_json)["name"])


def _is_free_text(reply: SavedReply) -> bool:
    request = reply.request or {}
    if (asked := user_text(request)) is None or reply.tool or "{" in reply.text:
        return False
    return not (RequestBody(request).format or _NAMES_A_NOTATION.search(f"{system_text(request)} {asked}"))
