"""The one background event loop on which all HTTP requests run.

Connections and rate limiters belong to an event loop, and callers come with many: each `run`, job and
thread has its own. Running the requests here lets them all share one connection pool and one set of limits.
"""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from workbench.core.messages import Event, OnEvent, ignore

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # By process id, because a fork does not copy threads.


async def on_network_thread(
    work: Callable[[OnEvent], Coroutine[Any, Any, T]], on_event: OnEvent = ignore
) -> T:
    """Run `work` on the network thread. Its events reach `on_event` in the caller's own thread and task."""
    caller, network = asyncio.get_running_loop(), _network_loop()
    events: deque[Event] = deque()
    has_news = asyncio.Event()
    timer: asyncio.TimerHandle | None = None

    def wake_caller(*_: object) -> None:
        with suppress(RuntimeError):  # The caller was cancelled, and its loop has closed.
            caller.call_soon_threadsafe(has_news.set)

    def emit(event: Event) -> None:
        nonlocal timer
        events.append(event)
        # Waking a thread is costly, so it is done once for a burst. "sent" is only counted, and can wait.
        if timer is None and event.kind != "sent":
            timer = network.call_later(0.002, wake_for_events)

    def wake_for_events() -> None:
        nonlocal timer
        timer = None
        wake_caller()

    async def work_to_its_end() -> T:
        try:
            return await work(emit)
        finally:
            if timer:
                timer.cancel()

    def deliver() -> None:
        while events:
            on_event(events.popleft())

    future = asyncio.run_coroutine_threadsafe(work_to_its_end(), network)
    future.add_done_callback(wake_caller)
    try:
        while not future.done():
            await has_news.wait()
            has_news.clear()
            deliver()
        return future.result()
    finally:
        future.cancel()
        deliver()  # A cancelled caller still needs to know what was sent and received.


def _network_loop() -> asyncio.AbstractEventLoop:
    if (process := os.getpid()) not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(process, loop) is loop:
            threading.Thread(target=loop.run_forever, name="workbench-network", daemon=True).start()
        else:  # Another thread was first.
            loop.close()
    return _loops[process]
