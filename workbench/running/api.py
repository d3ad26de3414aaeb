"""`run` and `arun`: one input through one recipe."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from datetime import datetime
from functools import partial
from os import PathLike
from typing import Any, TypeVar

from workbench.errors import InputError
from workbench.recipes.lint import require_sendable
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import as_row
from workbench.running.connection import ConnectedModels, Connection
from workbench.running.loop import AttemptLoop
from workbench.running.plan import log_warning
from workbench.running.plan_cache import plan_for
from workbench.running.records import Run
from workbench.running.storing import Recorder, in_thread, store

_Result = TypeVar("_Result")


async def arun(
    recipe: Recipe | str | PathLike[str],
    input: str | PathLike[str] | bytes | Mapping[str, Any],
    *,
    model: str | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
    now: datetime | None = None,
    schema: Any = None,
    context: Any = None,
    rules: Iterable[Any] = (),
    checks: Iterable[Any] = (),
    tools: Iterable[Callable[..., Any]] = (),
    history: Recorder | None = None,
) -> Run:
    """Send one input, and repair, retry and fall back as the recipe says.

    A bad reply or a failing endpoint is reported in the run's `outcome`. A wrong argument or recipe raises
    a `WorkbenchError` before anything is sent.
    `schema` replaces the recipe's, and `context` goes to its validators if it is a class. `rules`, `checks`
    and `tools` are added to the recipe's own.
    """
    if now is not None and not isinstance(now, datetime):
        raise InputError(f"`now` is {now!r}. Give a datetime.")
    if history is not None and not hasattr(history, "check_writable"):
        raise InputError(f"`history` is {history!r}. Give a History, such as History() or History(path).")
    connection = Connection(model=model, base_url=base_url, api_key=api_key)
    plan = plan_for(
        recipe, connection, schema=schema, context=context, rules=rules, checks=checks, tools=tools
    )
    recipe = plan.recipe
    row = as_row(recipe, input)
    for warning in require_sendable(recipe, [row]):
        log_warning(str(warning))
    loop = AttemptLoop(plan, row, now=now)
    if history is not None:
        await in_thread(history.check_writable)
    async with ConnectedModels(connection, [recipe]) as models:
        return await loop.run(*models.for_run(recipe, 0), partial(store, history))


def run(
    recipe: Recipe | str | PathLike[str],
    input: str | PathLike[str] | bytes | Mapping[str, Any],
    *,
    model: str | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
    now: datetime | None = None,
    schema: Any = None,
    context: Any = None,
    rules: Iterable[Any] = (),
    checks: Iterable[Any] = (),
    tools: Iterable[Callable[..., Any]] = (),
    history: Recorder | None = None,
) -> Run:
    """The blocking form of `arun`. It also works inside a running event loop, such as a notebook's."""
    return wait_for(
        arun(
            recipe, input, model=model, base_url=base_url, api_key=api_key, now=now,
            schema=schema, context=context, rules=rules, checks=checks, tools=tools, history=history,
        )
    )  # fmt: skip


def wait_for(work: Coroutine[Any, Any, _Result]) -> _Result:
    """Run a coroutine to its end, even if this thread already runs an event loop."""
    inside = None
    with suppress(RuntimeError):
        inside = asyncio.get_running_loop()
    if inside is None:
        return asyncio.run(work)
    # This thread's loop cannot be entered twice, so the work gets its own, on another thread.
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(work, context=copy_context())

    def finish() -> _Result:
        with runner:
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(finish).result()
        except KeyboardInterrupt:  # Stopping a notebook's cell must stop its requests too.
            with suppress(RuntimeError):  # The loop has just closed.
                loop.call_soon_threadsafe(task.cancel)
            raise
