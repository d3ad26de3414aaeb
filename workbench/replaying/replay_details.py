"""The frames and figures of a replay. A replay keeps only counts, so they read its source a second time."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.errors import InputError
from workbench.pipeline.trace import Trace
from workbench.replaying.check import Task
from workbench.replaying.sources import SavedReplies, is_log, replies_of

if TYPE_CHECKING:
    from pandas import DataFrame
    from plotly.graph_objects import Figure

    from workbench.replaying.frames import Frames

_REPLY_COLUMNS = [
    "id",
    "line",
    "verdict",
    "parsed_by",
    "fixed_by",
    "finish_reason",
    "model",
    "time",
    "tokens",
]


class Details:
    def __init__(
        self,
        source: SavedReplies,
        task: Task,
        column: str | None,
        encoding: str | None,
        counts: Mapping[str, int],
    ) -> None:
        # A notebook may change its working folder before it asks for a frame.
        self._source: SavedReplies = (
            Path(source).absolute() if isinstance(source, str | os.PathLike) else source
        )
        self._task, self._column, self._encoding, self._counts = task, column, encoding, Counter(counts)

    def __reduce__(self) -> tuple[Callable[[], None], tuple[()]]:
        """A pickled replay keeps only its counts, because a source such as a History cannot be pickled."""
        return type(None), ()

    def frame(self, name: str) -> "DataFrame":
        from workbench.replaying.failures import mistakes

        if _choose("frame", name, "replies", "mistakes") == "mistakes":
            return mistakes(self._frames)
        replies = self._frames.replies[_REPLY_COLUMNS]
        return replies.assign(text=[self._frames.reply(id).text for id in replies["id"].to_list()])

    def figure(self, name: str) -> "Figure":
        from workbench.replaying import failures, figures

        if _choose("figure", name, "mistakes", "flow") == "flow":
            return figures.flow_figure(failures.flow(self._frames))
        return figures.mistakes_figure(failures.mistakes(self._frames))

    def trace(self, id: str) -> Trace:
        if id not in self._frames.replies["id"].to_list():
            raise InputError(f"There is no reply with the id {id!r}. Take one from the `id` of frame().")
        return self._frames.trace(id)

    @cached_property
    def _frames(self) -> "Frames":
        from workbench.replaying.frames import MAX_REPLIES, frames_of

        if (total := self._counts.total()) > MAX_REPLIES:
            raise InputError(f"A frame holds at most {MAX_REPLIES:,} replies, not {total:,}. Replay a part.")
        # As plain replies, stored runs are checked again, as they were for the counts.
        source: Any = self._source if is_log(self._source) else replies_of(self._source, column=self._column)
        frames = frames_of(
            source,
            schema=self._task.schema,
            recipe=self._task.recipe if self._task.recipe_json else None,
            column=self._column,
            encoding=self._encoding,
            ignore_tools=self._task.ignore_tools,
        )
        if Counter(frames.replies["verdict"].to_list()) != self._counts:
            raise InputError("The replies have changed since they were counted. Call replay again.")
        return frames


def _choose(kind: str, name: str, *names: str) -> str:
    if name not in names:
        raise InputError(f"There is no {kind} {name!r}. Choose {' or '.join(map(repr, names))}.")
    return name
