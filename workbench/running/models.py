"""Which model serves a recipe, and where the caller's address and key may go."""

from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import Self

from workbench.core.messages import Model
from workbench.endpoints.connect import connect
from workbench.endpoints.demo import DEMO, demo_model
from workbench.endpoints.limits import Limits
from workbench.endpoints.settings import known_endpoints
from workbench.errors import InputError
from workbench.recipes.recipe import Recipe


class Models:
    """The models of some recipes, each connected once, so that concurrent runs share its limits.

    `base_url` and `api_key` belong to the recipes' own models. A model to escalate to gets them only
    if it is at the same endpoint.
    """

    def __init__(
        self,
        recipes: Iterable[Recipe],
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        limits: Limits | None = None,
    ) -> None:
        self._base_url, self._api_key, self._limits = base_url or None, api_key or None, limits
        self._connected: dict[tuple[str, str | None], Model] = {}
        self._stack = AsyncExitStack()
        recipes = list(recipes)
        self._own = {_endpoint(recipe.model.name) for recipe in recipes if recipe.model.name != DEMO}
        if self._api_key and not self._base_url and len(self._own) > 1:
            raise InputError(
                f"One key was given for several endpoints ({', '.join(sorted(self._own))}). "
                "Leave it out, and set each endpoint's own key variable."
            )
        for recipe in recipes:  # A wrong name or a missing key shows before anything is sent.
            self.serve(recipe, 0)

    def serve(self, recipe: Recipe, repeat: int) -> tuple[Model, Model | None]:
        """The model for one run, and the one to escalate to."""
        if recipe.model.name == DEMO:  # It never escalates: a demonstration must not reach a real model.
            return demo_model(recipe.name, repeat), None
        model = self._connect(recipe.model.name, self._base_url, self._api_key)
        if (name := recipe.retry.escalate_to) is None:
            return model, None
        if self._base_url:
            elsewhere = "/" in name and _endpoint(name) in ("local", *known_endpoints())
        else:
            elsewhere = _endpoint(name) not in self._own
        return model, self._connect(name, *((None, None) if elsewhere else (self._base_url, self._api_key)))

    def _connect(self, name: str, base_url: str | None, api_key: str | None) -> Model:
        if (name, base_url) not in self._connected:
            self._connected[name, base_url] = connect(
                name, base_url=base_url, api_key=api_key, limits=self._limits
            )
        return self._connected[name, base_url]

    async def __aenter__(self) -> Self:
        for model in self._connected.values():
            await self._stack.enter_async_context(model)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()


def with_model(recipe: Recipe, model: str | None, base_url: str | None) -> Recipe:
    """The recipe as it will be run, and as the history will keep it."""
    if model is not None:
        recipe = recipe.edit({"model.name": model})
    if base_url and recipe.model.name == DEMO:
        raise InputError(
            "A base URL was given, but the model is the scripted demo. Name that server's model too."
        )
    return recipe


def _endpoint(name: str) -> str:
    return name.strip().partition("/")[0].lower()
