"""Prepare a recipe for sending, so that its errors are found before a request is paid for."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from workbench.core.messages import Request
from workbench.errors import RecipeError
from workbench.pipeline.pipeline import Pipeline
from workbench.recipes.prompt import build_prompt
from workbench.recipes.recipe import Recipe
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
        request = Request(
            messages=prompt.messages,
            mode=settings.mode,
            schema=self.schema,
            allows_object=self.allows_object,
            temperature=settings.temperature,
            max_tokens=settings.max_tokens,
            tools=tuple(lookup.spec for lookup in self.lookups.values()),
        )
        return request, prompt.route


def make_plan(
    recipe: Recipe,
    *,
    schema: Any = None,
    rules: Iterable[Any] = (),
    checks: Iterable[Any] = (),
    tools: Iterable[Callable[..., Any]] = (),
) -> Plan:
    pipeline = recipe.pipeline(schema=schema, rules=tuple(rules), checks=tuple(checks))
    if schema is not None:  # Put it in the recipe, so that the prompt and the history have it too.
        recipe = recipe.edit({"schema": pipeline.schema})
    if (mode := recipe.model.mode) in ("strict", "tool") and pipeline.schema is None:
        raise RecipeError(f'The mode "{mode}" needs a schema. Add one, or choose "json" or "text".')
    return Plan(recipe=recipe, pipeline=pipeline, lookups=prepare_lookups(recipe.tools, tools))
