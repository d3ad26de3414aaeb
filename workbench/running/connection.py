"""The model, address, key and limits that a caller chose, and the rules for where that key may be sent."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from typing import Self

from workbench.core.messages import EndpointError, Event, Model, OnEvent, Reply, Request
from workbench.endpoints.connect import can_see, connect
from workbench.endpoints.demo import demo_model, is_demo
from workbench.endpoints.limits import Limits
from workbench.endpoints.local import LOCAL
from workbench.endpoints.resolve import find_credentials, find_model
from workbench.endpoints.settings import endpoint_name_in, known_endpoints
from workbench.errors import InputError
from workbench.recipes.plan import with_model
from workbench.recipes.recipe import Recipe

_MOST_FOR_ONE_REPLY = 8  # The request, its resends, and retries without a parameter that was refused.


class RequestBudget:
    """Counts every request that reaches a server, and refuses to send one more than `limit`."""

    def __init__(self, limit: int) -> None:
        self.limit, self.spent = limit, 0
        self.has_refused = False
        self._reserved = 0

    @property
    def refusal(self) -> str:
        return f"The budget of {self.limit:,} requests is spent."

    async def reserve(self, wanted: int) -> int:
        """Set aside up to `wanted` requests. Waits while the rest are set aside for replies in progress."""
        while (free := self.limit - self.spent - self._reserved) < wanted and self._reserved:
            await asyncio.sleep(0.002)
        if free < 1:
            self.has_refused = True
            raise EndpointError(self.refusal, lasting=True)
        self._reserved += min(wanted, free)
        return min(wanted, free)

    def settle(self, reserved: int, sent: int) -> None:
        self._reserved -= reserved
        self.spent += sent


class BudgetedModel(Model):
    def __init__(self, model: Model, budget: RequestBudget) -> None:
        self.name, self._model, self._budget = model.name, model, budget

    async def __aenter__(self) -> Self:
        await self._model.__aenter__()
        return self

    async def __aexit__(self, *details: object) -> None:
        await self._model.__aexit__(*details)

    async def complete(
        self, request: Request, on_event: OnEvent | None = None, *, max_requests: int | None = None
    ) -> Reply:
        wanted = min(max_requests or _MOST_FOR_ONE_REPLY, _MOST_FOR_ONE_REPLY)
        reserved, sent = await self._budget.reserve(wanted), 0

        def count_requests(event: Event) -> None:
            nonlocal sent
            if event.kind == "sent":
                sent += 1
            if on_event:
                on_event(event)

        try:
            reply = await self._model.complete(request, count_requests, max_requests=reserved)
            sent = max(sent, 1)  # A model in this process sends nothing, but its reply counts too.
            return reply
        finally:
            self._budget.settle(reserved, sent)


@dataclass(frozen=True, kw_only=True)
class Connection:
    """Where requests are sent. With nothing set, each recipe uses its own model and that model's key.

    `base_url` and `api_key` are for the recipes' main models. The model in `retry.escalate_to` gets them
    only if it is at the same endpoint.
    """

    model: str | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    limits: Limits = field(default_factory=Limits)
    budget: RequestBudget | None = None  # Shared by every run that is sent with this connection.

    @property
    def address(self) -> str:
        """Who receives the key: the base URL, or else the endpoint at the start of the model's name."""
        return self.base_url or endpoint_name_in(self.model or "")

    def apply(self, recipe: Recipe) -> Recipe:
        """The recipe with this connection's model, as it will be run and stored."""
        return with_model(recipe, self.model, self.base_url)

    def check(self, recipes: Sequence[Recipe]) -> None:
        """Raise now if a model is unknown, its key is missing, or the key would go to another provider."""
        endpoints = _endpoints(recipes)
        if self.api_key and not self.base_url:
            if self.model and (others := endpoints - {self.address}):
                raise InputError(
                    f"The key is for {self.address}, but a variant uses a model at {min(others)}. "
                    "Remove the key, so that each provider's own key variable is used."
                )
            if len(endpoints) > 1:
                raise InputError(
                    f"One key was given for several endpoints ({', '.join(sorted(endpoints))}). "
                    "Leave it out, and set each endpoint's own key variable."
                )
        for recipe in recipes:
            if recipe.model.needs_base_url and not self.base_url:
                raise InputError(
                    f"The recipe {recipe.name!r} was made for {recipe.model.name} at a base URL, so nothing "
                    "was sent. Give that base URL (--base-url), or name a model to use (--model)."
                )
            if is_demo(recipe.model.name):
                demo_model(recipe.model.name, recipe.name, 0)  # Raises if it has no replies for the recipe.
            second = self.second_destinations(recipe, endpoints)
            for name, base_url, api_key in (*self.destinations(recipe, endpoints), *second):
                if base_url or not name.startswith(LOCAL):
                    find_credentials(find_model(name, base_url)[0], api_key)

    def check_resume(self, recipes: Sequence[Recipe]) -> None:
        """The history stores no base URL, so a resumed experiment must be given its original model."""
        names = model_names(recipes)
        if names and self.model and self.model not in names:
            raise InputError(
                f"This experiment uses {', '.join(names)}, but the chosen model is {self.model}. "
                "Choose the model that it was started with."
            )
        self.check(recipes)

    def for_second_model(self, recipe: Recipe, model: str) -> Self:
        """For a grader or teacher. It gets the base URL and key only if it is at the same endpoint."""
        main_model = self.model or recipe.model.name
        if is_demo(main_model):  # Saved replies are graded, so the connection is meant for the grader.
            main_model = model
        escalating = recipe.edit({"model.name": main_model, "retry.escalate_to": model})
        _, base_url, api_key = self.destinations(escalating, {self.address})[-1]
        return replace(self, model=model, base_url=base_url, api_key=api_key)

    def destinations(self, recipe: Recipe, endpoints: set[str]) -> list[tuple[str, str | None, str | None]]:
        """The name, base URL and key of the recipe's main model, then of its escalation model."""
        if is_demo(recipe.model.name):  # No escalation either: a demo must never reach a real model.
            return []
        here = (self.base_url or None, self.api_key or None)
        if (escalation := recipe.retry.escalate_to) is None:
            return [(recipe.model.name, *here)]
        if escalation == recipe.model.name:
            is_elsewhere = False
        elif self.base_url:
            # A server that calls one model openai/NAME names its other models alike.
            prefix = endpoint_name_in(escalation)
            names_endpoint = "/" in escalation and prefix in ("local", *known_endpoints())
            is_elsewhere = names_endpoint and not recipe.model.name.startswith(f"{prefix}/")
        else:
            is_elsewhere = endpoint_name_in(escalation) not in endpoints
        return [(recipe.model.name, *here), (escalation, None, None) if is_elsewhere else (escalation, *here)]

    def second_destinations(
        self, recipe: Recipe, endpoints: set[str]
    ) -> list[tuple[str, str | None, str | None]]:
        """That of `review.second_model`, if the recipe has one. Its key goes by the same rule."""
        if recipe.review is None or recipe.review.second_model is None:
            return []
        retry = recipe.retry.model_copy(update={"escalate_to": recipe.review.second_model})
        return self.destinations(recipe.model_copy(update={"retry": retry}), endpoints)[1:]


class ConnectedModels:
    """The models that some recipes need. Each is connected once, so concurrent runs share its limits."""

    def __init__(self, connection: Connection, recipes: Sequence[Recipe]) -> None:
        connection.check(recipes)
        self._connection, self._endpoints = connection, _endpoints(recipes)
        self._models: dict[tuple[str, str | None], Model] = {}
        self._sight: dict[tuple[str, str | None], bool | None] = {}
        self._stack = AsyncExitStack()
        for recipe in recipes:
            self.for_run(recipe, 0)

    def for_run(self, recipe: Recipe, repeat: int) -> tuple[Model, Model | None, Model | None]:
        """The main model, the last attempt's and the review's. `repeat` chooses the demo model's script."""
        if is_demo(recipe.model.name):
            return demo_model(recipe.model.name, recipe.name, repeat), None, None
        models = [self._connect(*each) for each in self._connection.destinations(recipe, self._endpoints)]
        second = self._connection.second_destinations(recipe, self._endpoints)
        return (
            models[0],
            models[1] if len(models) > 1 else None,
            self._connect(*second[0]) if second else None,
        )

    async def require_sight(self, recipe: Recipe) -> None:
        """Raise if one of the recipe's models is known to take no pictures."""
        for name, base_url, api_key in self._connection.destinations(recipe, self._endpoints):
            if (name, base_url) not in self._sight:
                self._sight[name, base_url] = await can_see(name, base_url=base_url, api_key=api_key)
            if self._sight[name, base_url] is False:
                raise InputError(
                    f"An input is an image or has scanned pages, but {name} takes only text. Nothing was "
                    "sent. Choose a model that takes images, or leave those inputs out."
                )

    def _connect(self, name: str, base_url: str | None, api_key: str | None) -> Model:
        if (name, base_url) not in self._models:
            limits = self._connection.limits
            model, budget = (
                connect(name, base_url=base_url, api_key=api_key, limits=limits),
                self._connection.budget,
            )
            self._models[name, base_url] = BudgetedModel(model, budget) if budget else model
        return self._models[name, base_url]

    async def __aenter__(self) -> Self:
        for model in self._models.values():
            await self._stack.enter_async_context(model)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()


def model_names(recipes: Iterable[Recipe]) -> list[str]:
    """The recipes' main models, without the demo."""
    return [name for name in dict.fromkeys(recipe.model.name for recipe in recipes) if not is_demo(name)]


def _endpoints(recipes: Iterable[Recipe]) -> set[str]:
    return set(map(endpoint_name_in, model_names(recipes)))
