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
from workbench.endpoints.settings import endpoint_name_in, known_endpoints
from workbench.errors import InputError
from workbench.recipes.plan import with_model
from workbench.recipes.recipe import Recipe
from workbench.running.loop import RunModels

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


@dataclass(frozen=True, slots=True)
class Destination:
    model: str
    base_url: str | None
    api_key: str | None = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Connection:
    """Where requests are sent. With nothing set, each recipe uses its own model and that model's key.

    `base_url` and `api_key` are for the recipes' main models. The model in `retry.escalate_to` gets them
    only if it is at the same endpoint.
    """

    model: str | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    limits: Limits = Limits()  # noqa: RUF009 - It is frozen.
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
        ConnectedModels(self, recipes)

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
        destination = self.destination(model, main_model, {self.address})
        return replace(self, model=model, base_url=destination.base_url, api_key=destination.api_key)

    def destination(self, model: str, main_model: str, main_endpoints: set[str]) -> Destination:
        """Where `model` is asked, in a recipe whose own is `main_model`."""
        if model == main_model:
            is_elsewhere = False
        elif self.base_url:
            # A server that calls one model openai/NAME names its other models alike.
            prefix = endpoint_name_in(model)
            names_endpoint = "/" in model and prefix in ("local", *known_endpoints())
            is_elsewhere = names_endpoint and not main_model.startswith(f"{prefix}/")
        else:
            is_elsewhere = endpoint_name_in(model) not in main_endpoints
        if is_elsewhere:
            return Destination(model, None, None)
        return Destination(model, self.base_url or None, self.api_key or None)


class ConnectedModels:
    """The models that some recipes need. Each is connected once, so concurrent runs share its limits."""

    def __init__(self, connection: Connection, recipes: Sequence[Recipe]) -> None:
        self._connection = connection
        self._endpoints = set(map(endpoint_name_in, model_names(recipes)))
        self._models: dict[Destination, Model] = {}
        self._sight: dict[Destination, bool | None] = {}
        self._stack = AsyncExitStack()
        if connection.api_key and not connection.base_url:
            self._require_one_endpoint()
        for recipe in recipes:
            if recipe.model.needs_base_url and not connection.base_url:
                raise InputError(
                    f"The recipe {recipe.name!r} was made for {recipe.model.name} at a base URL, so nothing "
                    "was sent. Give that base URL (--base-url), or name a model to use (--model)."
                )
            self.for_run(recipe, 0)

    def _require_one_endpoint(self) -> None:
        address = self._connection.address
        if self._connection.model and (others := self._endpoints - {address}):
            raise InputError(
                f"The key is for {address}, but a variant uses a model at {min(others)}. "
                "Remove the key, so that each provider's own key variable is used."
            )
        if len(self._endpoints) > 1:
            raise InputError(
                f"One key was given for several endpoints ({', '.join(sorted(self._endpoints))}). "
                "Leave it out, and set each endpoint's own key variable."
            )

    def for_run(self, recipe: Recipe, repeat: int) -> RunModels:
        """`repeat` chooses the demo model's script."""
        if is_demo(recipe.model.name):  # No other model either: a demo must never reach a real one.
            return RunModels(demo_model(recipe.model.name, recipe.name, repeat))
        escalation, second = recipe.retry.escalate_to, recipe.review and recipe.review.second_model
        return RunModels(
            self._connect(recipe.model.name, recipe),
            self._connect(escalation, recipe) if escalation else None,
            self._connect(second, recipe) if second else None,
        )

    async def require_sight(self, recipe: Recipe) -> None:
        """Raise if one of the recipe's models is known to take no pictures."""
        if is_demo(recipe.model.name):
            return
        for name in filter(None, (recipe.model.name, recipe.retry.escalate_to)):
            where = self._connection.destination(name, recipe.model.name, self._endpoints)
            if where not in self._sight:
                self._sight[where] = await can_see(name, base_url=where.base_url, api_key=where.api_key)
            if self._sight[where] is False:
                raise InputError(
                    f"An input is an image or has scanned pages, but {name} takes only text. Nothing was "
                    "sent. Choose a model that takes images, or leave those inputs out."
                )

    def _connect(self, name: str, recipe: Recipe) -> Model:
        where = self._connection.destination(name, recipe.model.name, self._endpoints)
        if where not in self._models:
            limits, budget = self._connection.limits, self._connection.budget
            model = connect(name, base_url=where.base_url, api_key=where.api_key, limits=limits)
            self._models[where] = BudgetedModel(model, budget) if budget else model
        return self._models[where]

    async def __aenter__(self) -> Self:
        for model in self._models.values():
            await self._stack.enter_async_context(model)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()


def model_names(recipes: Iterable[Recipe]) -> list[str]:
    """The recipes' main models, without the demo."""
    return [name for name in dict.fromkeys(recipe.model.name for recipe in recipes) if not is_demo(name)]
