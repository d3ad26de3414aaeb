"""Put saved replies through the pipeline again, with no model call and in constant memory."""

import os
import pickle
import signal
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, TypeAlias

from workbench.core.messages import SavedReply
from workbench.core.values import shorten
from workbench.errors import InputError
from workbench.files.records import Note, RawRow
from workbench.files.streams import is_file, opened
from workbench.logs import BadRow, log_rows, replies_in
from workbench.logs.report import LogReport
from workbench.replaying.check import Task, check, no_schema_caveat
from workbench.replaying.sources import (
    SavedReplies,
    counted_replies,
    failed_runs,
    is_history,
    is_log,
    replies_of,
)

if TYPE_CHECKING:
    from pandas import DataFrame
    from plotly.graph_objects import Figure

    from workbench.history.store import Filters
    from workbench.pipeline.trace import Trace
    from workbench.recipes.recipe import Recipe
    from workbench.replaying.frames import Frames

# Called with the replies checked so far, and the share of the file read (None if there is no file).
OnRowsRead: TypeAlias = Callable[[int, float | None], object]
_Item: TypeAlias = RawRow | SavedReply | BadRow

_REPLY_COLUMNS = "id line verdict parsed_by fixed_by finish_reason model time tokens"
_MAX_LISTED_WARNINGS = 10
_MAX_LISTED_TOOLS = 10
_BATCH_ROWS, _BATCH_CHARACTERS = 1000, 1_000_000
_IN_FLIGHT = 32  # The most batches that may wait for workers at once.
_LARGE_LOG_BYTES = 4_000_000  # A smaller log is finished sooner than worker processes can start.
_MAX_WORKERS = 8  # One process reads the log, and it cannot keep more workers than this busy.


@dataclass(frozen=True, slots=True, kw_only=True)
class Replay:
    valid: int = 0
    repaired: int = 0
    rejected: int = 0
    parsed_by: Counter[str] = field(default_factory=Counter)  # Replies, by the strategy that yielded JSON.
    fixed_by: Counter[str] = field(default_factory=Counter)  # Repaired replies, by their last stage.
    causes: Counter[str] = field(default_factory=Counter)  # Rejected replies; one may have several causes.
    unchecked: int = 0  # Replies that had no schema, so that only their JSON syntax was checked.
    tool_calls: Counter[str] = field(default_factory=Counter)  # Replies that are tool calls, by the tool.
    rejected_tool_calls: Counter[str] = field(default_factory=Counter)
    # Accepted replies, by each warning about a constraint of their schema that was not applied.
    unchecked_constraints: Counter[str] = field(default_factory=Counter)
    log: LogReport = field(default_factory=LogReport)  # Rows with no reply are in no total and no rate.
    _origin: "_Origin | None" = field(default=None, compare=False, repr=False)

    @property
    def unreadable(self) -> int:
        return self.log.unreadable

    @property
    def provider_errors(self) -> int:
        return self.log.provider_errors

    @property
    def bad_rows(self) -> tuple[BadRow, ...]:
        return tuple(self.log.bad_rows)

    @property
    def caveats(self) -> list[str]:
        """Sentences that say how the source was read, and what the counts do not cover."""
        sentences = self.log.summary + no_schema_caveat(self.unchecked, self.total)
        for tool, calls in self.rejected_tool_calls.most_common(_MAX_LISTED_TOOLS):
            if calls == self.tool_calls[tool] < self.total:
                sentences.append(
                    f"Every call to the tool {tool!r} was rejected ({calls:,}). If it looks something up and "
                    f"does not give the answer, leave it out with --ignore-tool {tool}"
                )
        return sentences + [
            warning for warning, _ in self.unchecked_constraints.most_common(_MAX_LISTED_WARNINGS)
        ]

    @property
    def total(self) -> int:
        return self.valid + self.repaired + self.rejected

    @property
    def accepted_percent(self) -> float | None:
        """Valid and repaired replies, of all replies; None if there were none."""
        return 100 * (self.valid + self.repaired) / self.total if self.total else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "total": self.total,
            "valid": self.valid,
            "repaired": self.repaired,
            "rejected": self.rejected,
            "accepted_percent": self.accepted_percent,
            "parsed_by": dict(self.parsed_by.most_common()),
            "fixed_by": dict(self.fixed_by.most_common()),
            "causes": dict(self.causes.most_common()),
            "unreadable": self.unreadable,
            "provider_errors": self.provider_errors,
            "bad_rows": [
                {"line": row.line, "message": row.message, "provider_error": row.provider_error}
                for row in self.bad_rows
            ],
            "formats": dict(self.log.formats.most_common()),
            "skipped": dict(self.log.skipped.most_common()),
            "unchecked": self.unchecked,
            "caveats": self.caveats,
        }

    def frame(self, name: Literal["replies", "mistakes"] = "replies") -> "DataFrame":
        """A row for each reply, or for each kind of mistake. The first use reads the source again."""
        from workbench.replaying.failures import mistakes

        _require_one_of("frame", name, "replies", "mistakes")
        frames = self._frames()
        if name == "mistakes":
            return mistakes(frames)
        replies = frames.replies[_REPLY_COLUMNS.split()]
        return replies.assign(text=[frames.reply(id).text for id in replies["id"].to_list()])

    def figure(self, name: Literal["mistakes", "flow"] = "mistakes") -> "Figure":
        """A Plotly figure of the commonest mistakes, or of the replies' flow to their verdicts."""
        from workbench.replaying import failures, figures

        _require_one_of("figure", name, "mistakes", "flow")
        if name == "flow":
            return figures.flow_figure(failures.flow(self._frames()))
        return figures.mistakes_figure(failures.mistakes(self._frames()))

    def trace(self, id: str) -> "Trace":
        """The trace of the reply that has this id in a frame."""
        frames = self._frames()
        if id not in frames.replies["id"].to_list():
            raise InputError(f"There is no reply with the id {id!r}. Take one from the `id` of frame().")
        return frames.trace(id)

    def _frames(self) -> "Frames":
        from workbench.replaying.frames import MAX_REPLIES

        if self._origin is None:
            raise InputError(
                "This result holds only counts, and its source cannot be read again. Call replay with a "
                "path, a list, a data frame or a History, in place of an open file or an iterator."
            )
        if self.total > MAX_REPLIES:
            raise InputError(
                f"A frame holds at most {MAX_REPLIES:,} replies, not {self.total:,}. Replay a part."
            )
        frames = self._origin.frames
        counted = Counter(valid=self.valid, repaired=self.repaired, rejected=self.rejected)
        if Counter(frames.replies["verdict"].to_list()) != counted:
            raise InputError("The replies have changed since they were counted. Call replay again.")
        return frames

    def __add__(self, later: "Replay") -> "Replay":
        counts = [each.name for each in fields(self) if each.compare]
        return Replay(**{name: getattr(self, name) + getattr(later, name) for name in counts})


@dataclass(frozen=True)
class _Origin:
    """How a replay read its source. It keeps only counts, so its frames read the source a second time."""

    source: SavedReplies
    task: Task
    column: str | None
    encoding: str | None
    filters: "Filters"

    @cached_property
    def frames(self) -> "Frames":
        from workbench.history.labels import Labels
        from workbench.replaying.frames import checked_frames, rechecked_frames

        source, task = self.source, self.task
        if is_history(source):
            return rechecked_frames(source, self.filters, task, Labels(source), [task.recipe])
        return checked_frames(replies_of(source, column=self.column, encoding=self.encoding), task, Labels())

    def __reduce__(self) -> tuple[Callable[[], None], tuple[()]]:
        """A pickled replay keeps only its counts, however large its source is."""
        return type(None), ()


def _require_one_of(kind: str, name: str, *names: str) -> None:
    if name not in names:
        raise InputError(f"There is no {kind} {name!r}. Choose {' or '.join(map(repr, names))}.")


def replay(
    source: SavedReplies,
    *,
    schema: Any = None,
    recipe: "Recipe | str | os.PathLike[str] | None" = None,
    column: str | None = None,
    encoding: str | None = None,
    ignore_tools: Iterable[str] = (),
    filters: "Filters | None" = None,
    executor: Executor | None = None,
    progress: OnRowsRead | None = None,
) -> Replay:
    """Count valid, repaired and rejected replies. Without a schema or recipe, each row's schema is used."""
    if filters and not is_history(source):
        raise InputError("`filters` select runs of a History. Leave them out for any other source.")
    task, result = Task.of(schema, recipe, ignore_tools), Replay()
    notes: list[Note] = []
    given = source
    with ExitStack() as stack:
        share: Callable[[], float | None] = lambda: None  # noqa: E731
        if is_file(source):
            source = stack.enter_context(opened(source))
            share = _share_read(source)
        items: Iterable[_Item]
        if is_log(source):
            items = log_rows(source, column=column, encoding=encoding, on_note=notes.append)
        elif is_history(source):
            replies = counted_replies(source, filters or {}, [task.recipe], notes.append)
            items = chain(replies, failed_runs(source, filters or {}))
        else:
            items = replies_of(source, column=column)
        pending = deque[tuple[Future[Replay], float | None]]()
        stack.callback(lambda: [future.cancel() for future, _ in pending])

        def add(part: Replay, fraction: float | None) -> None:
            nonlocal result
            result += part
            if progress:
                progress(result.total, fraction)

        def add_oldest() -> None:
            future, fraction = pending.popleft()
            add(future.result(), fraction)

        for rows in _batches(items):
            if executor is None:
                add(_count(_Batch(rows, task, column)), share())
                continue
            pending.append((executor.submit(_count, _Batch(rows, task, column)), share()))
            if len(pending) >= _IN_FLIGHT:
                add_oldest()
        while pending:
            add_oldest()
    result += Replay(log=LogReport(notes=notes))
    if isinstance(given, Iterator) or hasattr(type(given), "read"):  # These can be read only once.
        return result
    if isinstance(given, str | os.PathLike):
        given = Path(given).absolute()  # A notebook may change its folder before it asks for a frame.
    return replace(result, _origin=_Origin(given, task, column, encoding, filters or {}))


def executor_for(path: str, schema: Any = None) -> AbstractContextManager[Executor | None]:
    """Worker processes, if the log is large enough to gain from them."""
    workers = min(os.cpu_count() or 1, _MAX_WORKERS)
    if workers == 1 or not os.path.isfile(path) or os.path.getsize(path) < _LARGE_LOG_BYTES:  # noqa: PTH113, PTH202
        return nullcontext()
    try:
        pickle.dumps(schema)
    except (pickle.PicklingError, AttributeError, TypeError):  # Such as a type with a lambda in it.
        return nullcontext()
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # Workers ignore Ctrl+C and leave it to this process. Otherwise each would print a traceback.
    return ProcessPoolExecutor(workers, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN))


class _Batch:
    """A plain class, because Dask would search a list, tuple or dataclass row by row for nested tasks."""

    def __init__(self, rows: list[_Item], task: Task, column: str | None) -> None:
        self.rows, self.task, self.column = rows, task, column

    def __iter__(self) -> Iterator[SavedReply | BadRow]:
        for row in self.rows:
            yield from (row,) if isinstance(row, SavedReply) else replies_in(row, self.column)


def _count(batch: _Batch) -> Replay:
    counts, outcomes, unchecked = Replay(), Counter[str](), 0
    for checked in check(batch, batch.task):
        if isinstance(checked, BadRow):
            counts.log.add(checked)
            continue
        reply, trace = checked.reply, checked.trace
        counts.log.add(reply)
        outcomes[trace.outcome] += 1
        if checked.pipeline.accepts_anything:
            unchecked += 1
        if reply.tool:
            counts.tool_calls[shorten(reply.tool)] += 1
            if not trace.ok:
                counts.rejected_tool_calls[shorten(reply.tool)] += 1
        if trace.parsed_by:
            counts.parsed_by[trace.parsed_by] += 1
        if trace.problems:
            counts.causes.update(dict.fromkeys((problem.cause for problem in trace.problems), 1))
        elif trace.fixed_by:
            counts.fixed_by[trace.fixed_by] += 1
        if trace.unchecked and trace.ok:
            counts.unchecked_constraints.update(trace.unchecked)
    return replace(
        counts,
        valid=outcomes["valid"],
        repaired=outcomes["repaired"],
        rejected=outcomes["rejected"],
        unchecked=unchecked,
    )


def _batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    batch: list[_Item] = []
    characters = 0
    for item in items:
        batch.append(item)
        if isinstance(item, RawRow):
            characters += len(item.data if item.is_json_text else str(item.data))
        elif isinstance(item, SavedReply):
            characters += len(item.text)
        if len(batch) == _BATCH_ROWS or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _share_read(stream: IO[bytes]) -> Callable[[], float | None]:
    size = stream.seek(0, os.SEEK_END) if stream.seekable() else 0
    return lambda: stream.tell() / size if size else None
