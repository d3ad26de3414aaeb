"""`run`, `stream` and their async forms: one input through one recipe."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterable, Mapping
from datetime import datetime
from functools import lru_cache, partial
from inspect import Signature, signature
from queue import SimpleQueue
from typing import Any, TypeAlias, Unpack, overload

from workbench.core.cache_key import CacheKey, by_identity
from workbench.core.label_columns import is_label_column
from workbench.errors import InputError
from workbench.pipeline.pipeline import AddedParts
from workbench.pipeline.trace import Parsed
from workbench.recipes.lint import require_sendable
from workbench.recipes.plan import Plan, RecipeSource, RunInput, cached_plan, log_warning
from workbench.recipes.rows import as_row
from workbench.running.blocking import on_another_thread, wait_for
from workbench.running.connection import ConnectedModels, Connection
from workbench.running.events import RunEvent, Watch
from workbench.running.loop import AttemptLoop
from workbench.running.records import Run
from workbench.running.storing import Recorder, in_thread, store
from workbench.scoring.expected import is_blank

_Send: TypeAlias = Callable[[Watch | None], Coroutine[Any, Any, Run]]


class RunOptions(AddedParts, total=False):
    model: str | None
    base_url: str | None
    api_key: str | None
    now: datetime | None
    tools: Iterable[Callable[..., Any]]
    history: Recorder | None


@overload
async def arun(
    recipe: RecipeSource, input: RunInput, *, schema: type[Parsed], **options: Unpack[RunOptions]
) -> Run[Parsed]: ...
@overload
async def arun(
    recipe: RecipeSource, input: RunInput, *, schema: object = None, **options: Unpack[RunOptions]
) -> Run: ...
async def arun(recipe: RecipeSource, input: RunInput, **options: Any) -> Run:
    """Send one input, and repair, retry and fall back as the recipe says.

    A bad reply or a failing endpoint is reported in the run's `outcome`. A wrong argument or recipe raises
    a `WorkbenchError` before anything is sent.
    `schema` replaces the recipe's, and `context` goes to its validators if it is a class. `rules`, `checks`
    and `tools` are added to the recipe's own.
    """
    return await _prepare(recipe, input, **options)(None)


@overload
def run(
    recipe: RecipeSource, input: RunInput, *, schema: type[Parsed], **options: Unpack[RunOptions]
) -> Run[Parsed]: ...
@overload
def run(
    recipe: RecipeSource, input: RunInput, *, schema: object = None, **options: Unpack[RunOptions]
) -> Run: ...
def run(recipe: RecipeSource, input: RunInput, **options: Any) -> Run:
    """The blocking form of `arun`. It also works inside a running event loop, such as a notebook's."""
    return wait_for(_prepare(recipe, input, **options)(None))


@overload
def astream(
    recipe: RecipeSource, input: RunInput, *, schema: type[Parsed], **options: Unpack[RunOptions]
) -> AsyncGenerator[RunEvent[Parsed], None]: ...
@overload
def astream(
    recipe: RecipeSource, input: RunInput, *, schema: object = None, **options: Unpack[RunOptions]
) -> AsyncGenerator[RunEvent, None]: ...
def astream(recipe: RecipeSource, input: RunInput, **options: Any) -> AsyncGenerator[RunEvent, None]:
    """`arun`, as events: "partial", "withdrawn", "rejected", "retry", and last "done", which has the run.

    Nothing is checked before "done". Leaving the loop cancels the request.
    """
    return _events_of_task(_prepare(recipe, input, **options))


@overload
def stream(
    recipe: RecipeSource, input: RunInput, *, schema: type[Parsed], **options: Unpack[RunOptions]
) -> Generator[RunEvent[Parsed], None, None]: ...
@overload
def stream(
    recipe: RecipeSource, input: RunInput, *, schema: object = None, **options: Unpack[RunOptions]
) -> Generator[RunEvent, None, None]: ...
def stream(recipe: RecipeSource, input: RunInput, **options: Any) -> Generator[RunEvent, None, None]:
    """The blocking form of `astream`."""
    return _events_of_thread(_prepare(recipe, input, **options))


def _prepare(
    recipe: RecipeSource,
    input: RunInput,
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
) -> _Send:
    """Check the arguments now, and return the function that sends."""
    if now is not None and not isinstance(now, datetime):
        raise InputError(f"`now` is {now!r}. Give a datetime.")
    if history is not None and not hasattr(history, "check_writable"):
        raise InputError(f"`history` is {history!r}. Give a History, such as History() or History(path).")
    connection = Connection(model=model, base_url=base_url, api_key=api_key)
    plan = cached_plan(
        recipe, model, base_url, schema=schema, context=context, rules=rules, checks=checks, tools=tools
    )
    row = as_row(plan.recipe, input)
    _lint(plan, row)
    models = ConnectedModels(connection, [plan.recipe])

    async def send(watch: Watch | None) -> Run:
        loop = AttemptLoop(plan, row, now=now, watch=watch)
        if history is not None:
            await in_thread(history.check_writable)
        async with models:
            if loop.has_pictures:
                await models.require_sight(plan.recipe)
            return await loop.run(models.for_run(plan.recipe, 0), partial(store, history))

    return send


def _lint(plan: Plan, row: Mapping[str, Any]) -> None:
    """Apart from labels and files, only the names of the columns matter, and which of them are filled."""
    if plan.recipe.prompt.attachment_columns or any(map(is_label_column, row)):
        _lint_row(plan, row)
    else:
        _lint_columns(by_identity(plan), tuple((name, is_blank(cell)) for name, cell in row.items()))


@lru_cache(maxsize=64)
def _lint_columns(plan: CacheKey[Plan], columns: tuple[tuple[str, bool], ...]) -> None:
    _lint_row(plan.value, {name: "" if is_empty else "text" for name, is_empty in columns})


def _lint_row(plan: Plan, row: Mapping[str, Any]) -> None:
    for warning in require_sendable(plan.recipe, [row]):
        log_warning(str(warning))


for _function in (arun, run, astream, stream):  # So that `help` and notebooks list the options.
    vars(_function)["__signature__"] = signature(_prepare).replace(return_annotation=Signature.empty)


async def _events_of_task(send: _Send) -> AsyncGenerator[RunEvent, None]:
    events = asyncio.Queue[RunEvent | None]()
    task = asyncio.create_task(send(events.put_nowait))
    task.add_done_callback(lambda _: events.put_nowait(None))
    try:
        while event := await events.get():
            yield event
        task.result()
    finally:
        if task.cancel():
            await asyncio.wait([task])  # The cancelled run is still stored.


def _events_of_thread(send: _Send) -> Generator[RunEvent, None, None]:
    events = SimpleQueue[RunEvent | None]()
    with on_another_thread(send(events.put)) as future:
        future.add_done_callback(lambda _: events.put(None))
        yield from iter(events.get, None)
        future.result()
