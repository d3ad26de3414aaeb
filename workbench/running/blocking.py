"""Run a coroutine from code that is not async."""

import asyncio
import atexit
import os
import signal
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Any, TypeVar

_Result = TypeVar("_Result")

_MOST_IDLE = 8
_idle: list[asyncio.Runner] = []  # Making an event loop takes about as long as a request to a fast server.


def wait_for(work: Coroutine[Any, Any, _Result]) -> _Result:
    """Run a coroutine to its end, even if this thread already runs an event loop."""
    inside = None
    with suppress(RuntimeError):
        inside = asyncio.get_running_loop()
    if inside is None:
        return _on_this_thread(work)
    with on_another_thread(work) as future:  # This thread's loop cannot be entered twice.
        return future.result()


def _on_this_thread(work: Coroutine[Any, Any, _Result]) -> _Result:
    try:
        runner = _idle.pop()
    except IndexError:
        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    try:
        result = _run_interruptibly(runner.get_loop(), work)
    except BaseException:
        runner.close()
        raise
    if len(_idle) >= _MOST_IDLE or asyncio.all_tasks(runner.get_loop()):  # A tool may leave tasks behind.
        runner.close()
    else:
        _idle.append(runner)
    return result


def _run_interruptibly(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, _Result]) -> _Result:
    """Ctrl-C cancels the work, so that it can store what it has, and a second one interrupts that.

    `Runner.run` does the same, but Python 3.11 then formats the task and its result on every call.
    """
    task = loop.create_task(work)
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return loop.run_until_complete(task)
    was_interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal was_interrupted
        if was_interrupted or task.done():
            raise KeyboardInterrupt
        was_interrupted = True
        loop.call_soon_threadsafe(task.cancel)

    signal.signal(signal.SIGINT, interrupt)
    try:
        return loop.run_until_complete(task)
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if was_interrupted:
            raise KeyboardInterrupt from None


@contextmanager
def on_another_thread(work: Coroutine[Any, Any, _Result]) -> Iterator[Future[_Result]]:
    """Leaving the block early, as by stopping a notebook's cell, cancels the work and waits for it."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(work, context=copy_context())

    def finish() -> _Result:
        with runner:
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(finish)
        finally:
            with suppress(RuntimeError):  # The work has ended, and its loop is closed.
                loop.call_soon_threadsafe(task.cancel)


@atexit.register
def _close_idle() -> None:
    with suppress(IndexError):
        while True:
            _idle.pop().get_loop().close()


if hasattr(os, "register_at_fork"):  # A child process must not share a loop's sockets with its parent.
    os.register_at_fork(before=_close_idle)
