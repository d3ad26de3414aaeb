"""An application's calls, grouped by task."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

from workbench.core.messages import SavedReply
from workbench.core.values import shorten
from workbench.history.store import Filters, History
from workbench.logs.requests import system_text, user_text
from workbench.providers.request import Format, RequestBody
from workbench.traffic.task_names import TaskNames

_NAMES_A_NOTATION = re.compile("json|yaml|xml", re.IGNORECASE)


@dataclass(frozen=True, slots=True, kw_only=True)
class TrafficTask:
    """Calls that ask for the same thing."""

    id: str  # The same whenever the same calls are read.
    name: str
    schema: dict[str, Any] | None
    replies: Sequence[SavedReply]
    is_free_text: bool  # The requests are known, and neither they nor the replies show any structure.


def find_tasks(replies: Iterable[SavedReply]) -> list[TrafficTask]:
    """The tasks in a log, largest first. Its replies are grouped by schema or else by instructions."""
    groups: dict[str, list[SavedReply]] = {}
    names = TaskNames()
    for reply in replies:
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
        reply.recipe and json.loads(reply.recipe)["name"],
        reply.tool,
        stated != "response" and stated,
        schema.get("title"),
        isinstance(fields, dict) and ", ".join(fields),
        system_text(request),
        "untitled" if schema else "no schema",
    )
    return shorten(" ".join(str(next(filter(None, names))).split()), 40)


def _task_key(reply: SavedReply, names: TaskNames) -> str:
    if reply.schema is not None:
        return f"schema {json.dumps(reply.schema, sort_keys=True, default=str)}"
    if reply.tool:
        return f"tool {reply.tool}"
    instructions = system_text(reply.request or {})
    return f"prompt {names.name_of(Format('text'), instructions, reply.text) if instructions else ''}"


def _is_free_text(reply: SavedReply) -> bool:
    request = reply.request or {}
    if (asked := user_text(request)) is None or reply.tool or "{" in reply.text:
        return False
    return not (RequestBody(request).format or _NAMES_A_NOTATION.search(f"{system_text(request)} {asked}"))
