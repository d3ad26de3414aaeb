"""Write runs to a history without blocking the event loop, and without losing them if that fails."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Protocol, TypeVar

from workbench.errors import HistoryError
from workbench.recipes.recipe import Recipe
from workbench.running.records import USABLE, Run

_Result = TypeVar("_Result")


class Recorder(Protocol):
    """The part of `History` that storing a run needs."""

    def add(self, *runs: Run) -> None: ...

    def check_writable(self) -> None: ...

    def keep_open(self) -> None: ...


class PartShelf(Protocol):
    """The part of `History` that `KeptParts` needs."""

    def keep_parts(self, owner: str, parts: Iterable[Run], /) -> None: ...

    def kept_parts(self, owner: str, recipe: Recipe, /) -> list[Run]: ...

    def forget_parts(self, owner: str, /) -> None: ...


class KeptParts:
    """A long input's parts, stored as they are answered, so that a stop or a kill does not waste them."""

    def __init__(self, history: PartShelf, owner: str, recipe: Recipe) -> None:
        self.earlier = history.kept_parts(owner, recipe)
        self._history: PartShelf | None = history
        self._owner = owner

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_history": None}  # An executor's worker cannot reach the history.

    async def keep(self, *parts: Run) -> None:
        new = [part for part in parts if part.outcome in USABLE and not part.reused_from]
        if self._history and new:
            with suppress(HistoryError):  # Storing the whole run will report it.
                await in_thread(partial(self._history.keep_parts, self._owner, new))

    async def settle(self, run: Run) -> None:
        """Call it once the run is stored."""
        if not run.finished:
            await self.keep(*run.parts)  # Those that a worker answered are not kept yet.
        elif self._history and run.parts:
            with suppress(HistoryError):
                await in_thread(partial(self._history.forget_parts, self._owner))


class UnsavedRunsError(HistoryError):
    """The history could not be written. The error carries the runs, because they are paid for."""

    runs: tuple[Run, ...] = ()

    @property
    def run(self) -> Run:
        return self.runs[0]


def unsaved(runs: Sequence[Run], cause: HistoryError) -> UnsavedRunsError:
    error = UnsavedRunsError(str(cause))
    error.runs = tuple(runs)
    error.add_note("The result is not lost: it is in this error's `run` (or `runs`) attribute.")
    return error


async def store(history: Recorder | None, run: Run) -> None:
    if history is None:
        return
    try:
        await in_thread(lambda: history.add(run))
    except HistoryError as error:
        raise unsaved([run], error) from error


class GroupedStore:
    """For many runs at once: those that end during one write share the next, and none waits for a lock."""

    def __init__(self, history: Recorder) -> None:
        self._history = history
        self._waiting: list[Run] = []
        self._next_write: asyncio.Future[None] | None = None
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "workbench-history", initializer=history.keep_open)

    async def store(self, run: Run) -> None:
        """Returns once the run is stored. If the caller is cancelled, that still happens first."""
        with self._lock:
            self._waiting.append(run)
            if self._next_write is None:
                self._next_write = asyncio.wrap_future(self._thread.submit(self._write))
            write = self._next_write
        try:
            await _to_its_end(write)
        except HistoryError as error:
            raise unsaved([run], error) from error

    def _write(self) -> None:
        with self._lock:
            runs, self._waiting, self._next_write = self._waiting, [], None
        self._history.add(*runs)


async def in_thread(work: Callable[[], _Result]) -> _Result:
    """Do `work` on a thread of its own. If the caller is cancelled, the work still finishes first.

    `asyncio.to_thread` would not do: a few calls that wait for a locked file would fill the loop's pool,
    which the rest of the program needs, for example to resolve host names.
    """
    pool = ThreadPoolExecutor(1, thread_name_prefix="workbench-history")
    future = asyncio.wrap_future(pool.submit(work))
    pool.shutdown(wait=False)
    return await _to_its_end(future)


async def _to_its_end(future: asyncio.Future[_Result]) -> _Result:
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        await asyncio.wait([future])
        raise
