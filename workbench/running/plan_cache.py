"""Remembers the plans of recent calls to `run`, since preparing a recipe takes longer than a fast request.

A plan is found by the content of its recipe, so an edited file or object always gets a new one.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from workbench.core.config_model import Part
from workbench.core.values import as_tuple
from workbench.recipes.bundled import bundled_names
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import fingerprint
from workbench.running.connection import Connection
from workbench.running.plan import Plan, make_plan

_MAX_FILE_BYTES = 1_000_000


@dataclass(frozen=True, slots=True)
class _Call:
    """A call's arguments, compared only by `key`."""

    key: Hashable
    recipe: Recipe | str | PathLike[str] = field(compare=False)
    connection: Connection = field(compare=False)
    options: dict[str, Any] = field(compare=False)


def plan_for(recipe: Recipe | str | PathLike[str], connection: Connection, **options: Any) -> Plan:
    """The plan for the recipe with the connection's model. `options` are those of `make_plan`."""
    options |= {name: as_tuple(name, options[name]) for name in ("rules", "checks", "tools")}
    without_key = Connection(model=connection.model, base_url=connection.base_url)
    key = _cache_key(recipe, without_key, options)
    return (_plan.__wrapped__ if key is None else _plan)(_Call(key, recipe, without_key, options))


@lru_cache(maxsize=64)
def _plan(call: _Call) -> Plan:
    # Copy the caller's recipe, whose schema is a dict that could be changed later.
    recipe = (
        call.recipe.model_copy(deep=True) if isinstance(call.recipe, Recipe) else Recipe.load(call.recipe)
    )
    return make_plan(call.connection.apply(recipe), **call.options)


def _cache_key(
    recipe: Recipe | str | PathLike[str], connection: Connection, options: dict[str, Any]
) -> Hashable:
    """None if the call cannot be cached. Planning then reports whatever is wrong with it."""
    if options["context"] is not None:  # It can be any object, and the class's validators may change it.
        return None
    try:
        key = (_recipe_key(recipe), connection.model, connection.base_url, _key(tuple(options.values())))
        hash(key)
    except (OSError, TypeError, ValueError):
        return None
    return key


def _recipe_key(recipe: Recipe | str | PathLike[str]) -> Hashable:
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
