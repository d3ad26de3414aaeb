"""Prepare a recipe for sending, so that its errors are found before a request is paid for."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from workbench.core.attachments import Attachment
from workbench.core.messages import Request
from workbench.core.values import as_tuple
from workbench.documents.pages import Page
from workbench.documents.splitting import DocumentPart, split_pages
from workbench.endpoints.limits import estimate_tokens
from workbench.errors import RecipeError
from workbench.pipeline.pipeline import Pipeline
from workbench.recipes.attaching import require_attached
from workbench.recipes.conversation import attached
from workbench.recipes.prompt import build_prompt, document_columns, pick_route, sections, variables
from workbench.recipes.recipe import Recipe, Route, to_data
from workbench.reviewing.decision import why_void
from workbench.running.function_calls import Lookup, prepare_lookups
from workbench.running.merging import part_schema
from workbench.schema.index import Outline

_PART_NOTE = (
    "The other parts of this document are read separately. Give what this part shows, with every row in it. "
    "Leave out any field that it does not show, and do not add up a total yourself."
)


@dataclass(frozen=True, kw_only=True)
class Plan:
    recipe: Recipe
    pipeline: Pipeline
    lookups: Mapping[str, Lookup]
    _part_plans: dict[str | None, "Plan"] = field(
        default_factory=dict, init=False, compare=False
    )  # By route.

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

    def split(self, row: Mapping[str, Any]) -> "SplitInput | None":
        """None if the input is sent whole. Of several cells, the longest is split."""
        if (settings := self.recipe.split) is None:
            return None
        columns = (*variables(self.recipe), *document_columns(self.recipe, row))
        parts = {
            name: split_pages(
                cell.pages if isinstance(cell, Attachment) else [Page(cell)],
                tokens=settings.tokens,
                most_pages=settings.pages,
                overlap=settings.overlap,
                measure=estimate_tokens,
            )
            for name in columns
            for cell in attached(row.get(name))[:1]
            if isinstance(cell, str) and len(attached(row[name])) == 1
        }
        column = max(parts, key=lambda name: len(parts[name]), default=None)
        if column is None or len(parts[column]) < 2:
            return None
        rows = [{**row, column: _as_document(part)} for part in parts[column]]
        route = pick_route(self.recipe, row)  # By the whole input, so that all parts get one prompt.
        if (name := route.name if route else None) not in self._part_plans:
            self._part_plans[name] = self._part_plan(route)
        return SplitInput(self._part_plans[name], parts[column], rows)

    @cached_property
    def for_second_model(self) -> "Plan":
        """The same requests and checks. Only the first model's run falls back."""
        assert self.recipe.review
        model = self.recipe.model.model_copy(update={"name": self.recipe.review.second_model})
        return replace(
            self, recipe=self.recipe.model_copy(update={"model": model, "review": None, "fallback": None})
        )

    def _part_plan(self, route: Route | None) -> "Plan":
        """Rules, checks, the fallback and a class's validators are for the merged value."""
        schema = self.pipeline.schema and part_schema(self.pipeline.schema)
        of_whole = {"rules": (), "checks": (), "routes": (), "split": None, "fallback": None, "summary": None}
        of_whole["review"] = None
        recipe = self.recipe.model_copy(
            update={**of_whole, "prompt": sections(self.recipe, route), "json_schema": schema}
        )
        return Plan(recipe=recipe, pipeline=recipe.pipeline(), lookups=self.lookups)


class SplitInput(NamedTuple):
    plan: Plan  # For each part.
    parts: Sequence[DocumentPart]
    rows: Sequence[Mapping[str, Any]]


def _as_document(part: DocumentPart) -> Attachment:
    start = f"[{part.name}. {_PART_NOTE}]\n"
    first, *others = part.pages
    text = "\n".join(filter(None, (start, part.header, *part.overlap, first.text)))
    return Attachment.from_pages([replace(first, text=text), *others], part.name)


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
    if void := why_void(recipe):
        log_warning(f"Recipe {recipe.name!r}: {void}")
    return Plan(recipe=recipe, pipeline=pipeline, lookups=prepare_lookups(recipe.tools, tools))


@lru_cache(maxsize=256)
def log_warning(warning: str) -> None:
    """Cached, so that a service that sends one recipe many times logs each of its warnings once."""
    logging.getLogger("workbench").warning("%s", warning)
