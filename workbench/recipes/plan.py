"""Prepare a recipe for sending, so that its errors are found before a request is paid for."""

import logging
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from workbench.core.attachments import Attachment, attached
from workbench.core.cache_key import CacheKey
from workbench.core.config_model import Part
from workbench.core.messages import Request
from workbench.core.values import as_tuple
from workbench.documents.pages import Page
from workbench.documents.splitting import DocumentPart, split_pages
from workbench.endpoints.connect import preview
from workbench.endpoints.demo import is_demo
from workbench.endpoints.limits import estimate_tokens
from workbench.endpoints.settings import endpoint_name_in, known_endpoints
from workbench.errors import InputError, RecipeError
from workbench.pipeline.pipeline import Pipeline
from workbench.recipes.bundled import bundled_names
from workbench.recipes.lookups import Lookup, prepare_lookups
from workbench.recipes.promise import code_hashes, why_void
from workbench.recipes.prompt import build_prompt, document_columns, pick_route, sections, variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import as_row, require_attached
from workbench.recipes.sections import Route, to_data
from workbench.recipes.versions import fingerprint
from workbench.schema.index import Outline
from workbench.schema.references import reachable

_MAX_FILE_BYTES = 1_000_000
_ANY_SERVER = "http://server.invalid/v1"  # Stands for an OpenAI-compatible server. Nothing is sent to it.

RecipeSource: TypeAlias = Recipe | str | PathLike[str]
RunInput: TypeAlias = str | PathLike[str] | bytes | Mapping[str, Any]

_SECTIONS_OF_THE_WHOLE = ("rules", "checks", "routes", "split", "fallback", "summary", "review")
_KEYWORDS_OF_THE_WHOLE = (
    "required",
    "minItems",
    "minProperties",
    "dependentRequired",
    "contains",
    "minContains",
)
_PART_NOTE = (
    "The other parts of this document are read separately. Give what this part shows, with every row in it. "
    "Leave out any field that it does not show, and do not add up a total yourself."
)


@dataclass(frozen=True, kw_only=True)
class Plan:
    recipe: Recipe
    pipeline: Pipeline
    lookups: Mapping[str, Lookup]
    _part_plans_by_route: dict[str | None, "Plan"] = field(default_factory=dict, init=False, compare=False)

    @property
    def schema(self) -> dict[str, Any] | None:
        """What the endpoint is asked to enforce."""
        return self.pipeline.schema if self.recipe.model.mode in ("strict", "tool") else None

    @cached_property
    def _request_settings(self) -> dict[str, Any]:
        forms = Outline(self.pipeline.schema or {}).root.forms
        return {
            **{name: value for name, value in self.recipe.model if name not in ("name", "needs_base_url")},
            "schema": self.schema,
            "allows_object": any("object" in form.types for form in forms),
            "tools": tuple(lookup.spec for lookup in self.lookups.values()),
        }

    def first_request(self, row: Mapping[str, Any]) -> tuple[Request, str | None]:
        """The request for an input row, and the route that it took."""
        prompt = build_prompt(self.recipe, row)
        require_attached(self.recipe, row)
        return Request(messages=prompt.messages, **self._request_settings), prompt.route

    def first_requests(self, row: Mapping[str, Any]) -> tuple[list[Request], str | None]:
        """As `first_request`, with one for each part if the input is split."""
        request, route = self.first_request(row)
        split = self.split(row)
        return [split.plan.first_request(each)[0] for each in split.rows] if split else [request], route

    def split(self, row: Mapping[str, Any]) -> "SplitInput | None":
        """None if the input is sent whole. Of several cells, the longest is split."""
        if (settings := self.recipe.split) is None:
            return None
        parts = {}
        for name in (*variables(self.recipe), *document_columns(self.recipe, row)):
            match attached(row.get(name)):
                case [str() as cell]:  # One text or document. A list of several is sent whole.
                    parts[name] = split_pages(
                        cell.pages if isinstance(cell, Attachment) else [Page(cell)],
                        tokens=settings.tokens,
                        most_pages=settings.pages,
                        overlap=settings.overlap,
                        measure=estimate_tokens,
                    )
        column = max(parts, key=lambda name: len(parts[name]), default=None)
        if column is None or len(parts[column]) < 2:
            return None
        rows = [{**row, column: _as_document(part)} for part in parts[column]]
        route = pick_route(self.recipe, row)  # By the whole input, so that all parts get one prompt.
        plans, route_name = self._part_plans_by_route, route.name if route else None
        if route_name not in plans:
            plans[route_name] = self._part_plan(route)
        return SplitInput(plans[route_name], parts[column], rows)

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
        schema = self.pipeline.schema and _part_schema(self.pipeline.schema)
        defaults = {name: Recipe.model_fields[name].default for name in _SECTIONS_OF_THE_WHOLE}
        prompt = sections(self.recipe, route)
        recipe = self.recipe.model_copy(update={**defaults, "prompt": prompt, "json_schema": schema})
        return Plan(recipe=recipe, pipeline=recipe.pipeline(), lookups=self.lookups)


class SplitInput(NamedTuple):
    plan: Plan  # For each part.
    parts: Sequence[DocumentPart]
    rows: Sequence[Mapping[str, Any]]


def _part_schema(schema: Mapping[str, Any]) -> dict[str, Any]:
    """The schema without what only the whole document can satisfy."""
    relaxed = deepcopy(dict(schema))
    for location, node in reachable(relaxed):
        if "if" in location or "not" in location:  # These test a value, and demand nothing of it.
            continue
        for keyword in _KEYWORDS_OF_THE_WHOLE:
            node.pop(keyword, None)
        if "oneOf" in node and "anyOf" not in node:  # Without its required keys, a value may fit several.
            node["anyOf"] = node.pop("oneOf")
    return relaxed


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
    if recipe.review:
        code = code_hashes(schema, rules=rules, checks=checks, tools=tools)
        if code != recipe.review.code:
            edits["review.code"] = code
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


def with_model(recipe: Recipe, model: str | None, base_url: str | None) -> Recipe:
    """The recipe with the model and the address that a caller chose."""
    if model is not None:
        recipe = recipe.edit({"model.name": model})
    if base_url and is_demo(recipe.model.name):
        raise InputError("A base URL was given, but the model is the demo. Name that server's model too.")
    if base_url or model is not None:
        # Any other name cannot be mistaken for an endpoint's, and is refused without a base URL anyway.
        name = recipe.model.name
        needs_base_url = bool(base_url) and ("/" in name or endpoint_name_in(name) in known_endpoints())
        if needs_base_url != recipe.model.needs_base_url:
            recipe = recipe.edit({"model.needs_base_url": needs_base_url})
    return recipe


def cached_plan(recipe: RecipeSource, model: str | None, base_url: str | None, **options: Any) -> Plan:
    """`make_plan`, remembered, since preparing a recipe takes longer than a fast request.

    A plan is found by the content of its recipe, so an edited file or object always gets a new one.
    """
    options |= {name: as_tuple(name, options[name]) for name in ("rules", "checks", "tools")}

    def plan() -> Plan:
        # Copy the caller's recipe, whose schema is a dict that could be changed later.
        own = recipe.model_copy(deep=True) if isinstance(recipe, Recipe) else Recipe.load(recipe)
        return make_plan(with_model(own, model, base_url), **options)

    key = None
    if options["context"] is None:  # It can be any object, and the class's validators may change it.
        with suppress(OSError, TypeError, ValueError):  # Planning reports whatever is wrong with the call.
            parts = (_recipe_key(recipe), model, base_url, _key(tuple(options.values())))
            hash(parts)
            key = CacheKey(parts, plan)
    return _remembered(key) if key else plan()


@lru_cache(maxsize=64)
def _remembered(key: CacheKey[Callable[[], Plan]]) -> Plan:
    return key.value()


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


def request_body(
    recipe: Recipe, input: RunInput, *, model: str | None, base_url: str | None, schema: Any
) -> dict[str, Any]:
    """For `Recipe.request`."""
    plan = cached_plan(recipe, model, base_url, schema=schema, context=None, rules=(), checks=(), tools=())
    row, settings = as_row(plan.recipe, input), plan.recipe.model
    if split := plan.split(row):
        raise InputError(
            f"This input is split into {len(split.parts)} requests, whose values are merged. "
            "Send it with `run`, or remove `split` from the recipe."
        )
    if not base_url and (settings.needs_base_url or "/" not in settings.name):
        base_url = _ANY_SERVER  # Only the caller's client knows the address.
    request = replace(plan.first_request(row)[0], stream=False)
    prepared = preview(settings.name, request, base_url=base_url)
    return prepared.sdk_arguments if prepared.path else prepared.body  # A local/ model has no API.
