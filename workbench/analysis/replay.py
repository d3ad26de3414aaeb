"""Put saved replies through the pipeline again, with no model call and in constant memory."""

import os
import signal
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import asdict, dataclass, field
from typing import IO, TYPE_CHECKING, Any, TypeAlias

from workbench.analysis.pipelines import Task
from workbench.analysis.sources import Source, replies_of
from workbench.core.messages import SavedReply
from workbench.files.logs import BadRow, log_rows, replies_in
from workbench.files.records import Row
from workbench.files.streams import is_file, opened
from workbench.pipeline import facts

if TYPE_CHECKING:
    from workbench.recipes.recipe import Recipe

# Called with the replies checked so far, and the share of the file read (None if there is no file).
Progress: TypeAlias = Callable[[int, float | None], object]
_Item: TypeAlias = Row | SavedReply | BadRow

MAX_BAD_ROWS = 1000  # More are counted, but not listed.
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
    # Rows that held no reply. They are left out of `total` and of every rate.
    unreadable: int = 0
    provider_errors: int = 0
    bad_rows: tuple[BadRow, ...] = ()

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
            "bad_rows": [asdict(row) for row in self.bad_rows],
        }

    def __add__(self, later: "Replay") -> "Replay":
        sums = {name: getattr(self, name) + getattr(later, name) for name in self.__dataclass_fields__}
        return Replay(**sums | {"bad_rows": sums["bad_rows"][:MAX_BAD_ROWS]})


def replay(
    source: Source,
    *,
    schema: Any = None,
    recipe: "Recipe | str | os.PathLike[str] | None" = None,
    column: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Replay:
    """Count valid, repaired and rejected replies. Without a schema or recipe, each row's schema is used."""
    task, result = Task.of(schema, recipe), Replay()
    with ExitStack() as stack:
        items: Iterable[_Item]
        if is_file(source):
            stream = stack.enter_context(opened(source))
            share, items = _share_read(stream), log_rows(stream, column=column)
        else:
            share, items = (lambda: None), replies_of(source)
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
    return result


def executor_for(path: str) -> AbstractContextManager[Executor | None]:
    """Worker processes, if the log is large enough to gain from them."""
    workers = min(os.cpu_count() or 1, _MAX_WORKERS)
    if workers == 1 or not os.path.isfile(path) or os.path.getsize(path) < _LARGE_LOG_BYTES:  # noqa: PTH113, PTH202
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
    outcomes, parsed_by, fixed_by, causes = (Counter[str]() for _ in range(4))
    bad: list[BadRow] = []
    for reply in batch:
        trace = reply if isinstance(reply, BadRow) else batch.task.trace(reply)
        if isinstance(trace, BadRow):
            bad.append(trace)
            continue
        outcomes[trace.outcome] += 1
        if trace.parsed_by:
            parsed_by[trace.parsed_by] += 1
        if trace.problems:
            causes.update(facts.causes(trace))
        elif trace.fixed_by:
            fixed_by[trace.fixed_by] += 1
    failed = sum(row.provider_error for row in bad)
    return Replay(
        valid=outcomes["valid"],
        repaired=outcomes["repaired"],
        rejected=outcomes["rejected"],
        parsed_by=parsed_by,
        fixed_by=fixed_by,
        causes=causes,
        unreadable=len(bad) - failed,
        provider_errors=failed,
        bad_rows=tuple(bad),
    )


def _batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    batch: list[_Item] = []
    characters = 0
    for item in items:
        batch.append(item)
        if isinstance(item, Row):
            characters += len(item.data if item.encoded else str(item.data))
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
