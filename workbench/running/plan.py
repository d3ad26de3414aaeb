"""Prepare a recipe for sending, so that its errors are found before a request is paid for."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from workbench.core.messages import Request
from workbench.core.values import as_tuple
from workbench.errors import RecipeError
from workbench.pipeline.pipeline import Pipeline
from workbench.recipes.attaching import require_attached
from workbench.recipes.prompt import build_prompt
from workbench.recipes.recipe import Recipe, to_data
from workbench.running.function_calls import Lookup, prepare_lookups
from workbench.schema.index import Outline


@dataclass(frozen=True, kw_only=True)
class Plan:
    recipe: Recipe
    pipeline: Pipeline
    lookups: Mapping[str, Lookup]

    @property
    def schema(self) -> dict[str, Any] | None:
        """What the endpoint is asked to enforce."""
        return self.pipeline.schema if self.recipe.model.mode in ("strict", "tool") else None

    @cached_property
    def allows_object(self) -> bool:
        return any("object" in form.types for form in Outline(self.pipeline.schema or {}).root.forms)

    def first_request(self, row: Mapping[str, Any]) -> tuple[Request, str | None]:
        """The request for an input row, and the route that it took."""
        prompt, settings = build_prompt(self.recipe, row), self.recipe.model
        require_attached(self.recipe, row)
        request = Request(
            **{name: value for name, value in settings if name not in ("name", "needs_base_url")},
            messages=prompt.messages,
            schema=self.schema,
            allows_object=self.allows_object,
            tools=tuple(lookup.spec for lookup in self.lookups.values()),
        )
        return request, prompt.route


def make_plan(
    recipe: Recipe,
    *,
    schema: Any = None,
    context: Any = None,
    rules: Iterable[Any] = (),
    checks: Iterable[Any] = (),
    tools: Iterable[Callable[..., Any]] = (),
) -> Plan:
    rules, checks, tools = as_tuple("rules", rules), as_tuple("checks", checks), as_tuple("tools", tools)
    pipeline = recipe.pipeline(schema=schema, context=context, rules=rules, checks=checks)
    # Whatever is data goes into the recipe too, so that a replay of the stored run gives the same verdict.
    edits: dict[str, Any] = {} if schema is None else {"schema": pipeline.stored_schema}
    for name, added in (("rules", rules), ("checks", checks)):
        if data := [part for part in added if not callable(part)]:
            edits[name] = to_data([*getattr(recipe, name), *data])
    recipe = recipe.edit(edits) if edits else recipe
    if (mode := recipe.model.mode) in ("strict", "tool") and pipeline.schema is None:
        raise RecipeError(f'The mode "{mode}" needs a schema. Add one, or choose "json" or "text".')
    return Plan(recipe=recipe, pipeline=pipeline, lookups=prepare_lookups(recipe.tools, tools))


@lru_cache(maxsize=256)
def log_warning(warning: str) -> None:
    """Cached, so that a service that sends one recipe many times logs each of its warnings once."""
    logging.getLogger("workbench").warning("%s", warning)
