"""`run`, `stream` and their async forms: one input through one recipe."""

import asyncio
from collections.abc import (
    AsyncGenerator,
    Callable,
    Coroutine,
    Generator,
    Hashable,
    Iterable,
    Mapping,
)
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache, partial
from inspect import Signature, signature
from os import PathLike
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeAlias, Unpack, overload

from workbench.core.config_model import Part
from workbench.core.values import as_tuple
from workbench.endpoints.connect import preview
from workbench.errors import InputError
from workbench.pipeline.pipeline import AddedParts
from workbench.pipeline.trace import Parsed
from workbench.recipes.bundled import bundled_names
from workbench.recipes.lint import require_sendable
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import as_row
from workbench.recipes.versions import fingerprint
from workbench.running.blocking import on_another_thread, wait_for
from workbench.running.connection import ConnectedModels, Connection
from workbench.running.events import RunEvent, Watch
from workbench.running.loop import AttemptLoop
from workbench.running.plan import Plan, log_warning, make_plan
from workbench.running.records import Run
from workbench.running.storing import Recorder, in_thread, store

_Send: TypeAlias = Callable[[Watch | None], Coroutine[Any, Any, Run]]

_MAX_FILE_BYTES = 1_000_000
_ANY_SERVER = "http://server.invalid/v1"  # Stands for an OpenAI-compatible server. Nothing is sent to it.

RecipeSource: TypeAlias = Recipe | str | PathLike[str]
RunInput: TypeAlias = str | PathLike[str] | bytes | Mapping[str, Any]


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


def request_body(
    recipe: Recipe, input: RunInput, *, model: str | None, base_url: str | None, schema: Any
) -> dict[str, Any]:
    """For `Recipe.request`."""
    connection = Connection(model=model, base_url=base_url)
    plan = _cached_plan(recipe, connection, schema=schema, context=None, rules=(), checks=(), tools=())
    row, settings = as_row(plan.recipe, input), plan.recipe.model
    if split := plan.split(row):
        raise InputError(
            f"This input is split into {len(split.parts)} requests, whose values are merged. "
            "Send it with `run`, or remove `split` from the recipe."
        )
    if not base_url and (settings.needs_base_url or "/" not in settings.name):
        base_url = _ANY_SERVER  # Only the caller's client knows the address.
    request = replace(plan.first_request(row)[0], stream=False)
    return preview(settings.name, request, base_url=base_url).body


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
    plan = _cached_plan(
        recipe, connection, schema=schema, context=context, rules=rules, checks=checks, tools=tools
    )
    row = as_row(plan.recipe, input)
    for warning in require_sendable(plan.recipe, [row]):
        log_warning(str(warning))
    models = ConnectedModels(connection, [plan.recipe])

    async def send(watch: Watch | None) -> Run:
        loop = AttemptLoop(plan, row, now=now, watch=watch)
        if history is not None:
            await in_thread(history.check_writable)
        async with models:
            if loop.has_pictures:
                await models.require_sight(plan.recipe)
            return await loop.run(*models.for_run(plan.recipe, 0), partial(store, history))

    return send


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


@dataclass(frozen=True, slots=True)
class _PlanArguments:
    """A call's arguments, compared only by `key`."""

    key: Hashable
    recipe: RecipeSource = field(compare=False)
    connection: Connection = field(compare=False)
    options: dict[str, Any] = field(compare=False)


def _cached_plan(recipe: RecipeSource, connection: Connection, **options: Any) -> Plan:
    """`make_plan`, remembered, since preparing a recipe takes longer than a fast request.

    A plan is found by the content of its recipe, so an edited file or object always gets a new one.
    """
    options |= {name: as_tuple(name, options[name]) for name in ("rules", "checks", "tools")}
    without_key = Connection(model=connection.model, base_url=connection.base_url)
    key = _cache_key(recipe, without_key, options)
    return (_plan.__wrapped__ if key is None else _plan)(_PlanArguments(key, recipe, without_key, options))


@lru_cache(maxsize=64)
def _plan(call: _PlanArguments) -> Plan:
    # Copy the caller's recipe, whose schema is a dict that could be changed later.
    recipe = (
        call.recipe.model_copy(deep=True) if isinstance(call.recipe, Recipe) else Recipe.load(call.recipe)
    )
    return make_plan(call.connection.apply(recipe), **call.options)


def _cache_key(recipe: RecipeSource, connection: Connection, options: dict[str, Any]) -> Hashable:
    """None if the call cannot be cached. Planning then reports whatever is wrong with it."""
    if options["context"] is not None:  # It can be any object, and the class's validators may change it.
        return None
    try:
        key = (_recipe_key(recipe), connection.model, connection.base_url, _key(tuple(options.values())))
        hash(key)
    except (OSError, TypeError, ValueError):
        return None
    return key


def _recipe_key(recipe: RecipeSource) -> Hashable:
    if isinstance(recipe, Recipe):
        return fingerprint(recipe)
    if isinstance(recipe, str) and recipe in bundled_names():
        return recipe
    path = Path(recipe)
    if not path.is_file() or path.stat().st_size > _MAX_FILE_BYTES:  # A pipe can be read only once.
        raise ValueError("not cached")
    text = path.read_bytes()
    if b"examples_file" not in text:
        return text
    # Any data file beside it may be the one. Their times of change cost less than reading the recipe.
    beside = {each: each.stat() for each in path.resolve().parent.glob("*.jsonl")}
    return text, frozenset((each, found.st_mtime_ns, found.st_size) for each, found in beside.items())


def _key(option: Any) -> object:
    """Data is compared by content. Functions and classes are compared by identity."""
    if isinstance(option, tuple):
        return tuple(map(_key, option))
    if isinstance(option, dict | Part):
        return repr(option)
    return type(option), option
