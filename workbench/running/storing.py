"""Write runs to a history without blocking the event loop, and without losing them if that fails."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

from workbench.errors import HistoryError
from workbench.running.records import Run

_Result = TypeVar("_Result")


class Recorder(Protocol):
    """The part of `History` that `run` needs."""

    def add(self, run: Run, /) -> None: ...

    def check_writable(self) -> None: ...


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


async def in_thread(work: Callable[[], _Result]) -> _Result:
    """Do `work` on a thread of its own. If the caller is cancelled, the work still finishes first.

    `asyncio.to_thread` would not do: a few calls that wait for a locked file would fill the loop's pool,
    which the rest of the program needs, for example to resolve host names.
    """
    pool = ThreadPoolExecutor(1, thread_name_prefix="workbench-history")
    future = asyncio.wrap_future(pool.submit(work))
    pool.shutdown(wait=False)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        await asyncio.wait([future])
        raise
