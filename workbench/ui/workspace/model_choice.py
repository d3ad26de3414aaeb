"""The model, server address, API key and rate limits that a tab sends requests with."""

from contextlib import suppress

from workbench.endpoints.demo import DEMO, is_demo
from workbench.endpoints.limits import Limits
from workbench.endpoints.settings import clean_url
from workbench.errors import InputError, RecipeError
from workbench.recipes.recipe import Recipe
from workbench.running.connection import Connection
from workbench.ui.workspace.section import Section, memory_only

# Choices of provider other than a named endpoint. No endpoint can have these names.
FROM_RECIPE, BASE_URL, LOCAL = "(recipe)", "(url)", "local"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


class ModelChoice(Section):
    provider: str = FROM_RECIPE
    names: dict[str, str] = {LOCAL: SMALL_MODEL}  # The model name typed for each provider.
    url: str = ""  # The last valid base URL.
    # Text that is not a valid URL may be a key pasted into the wrong field, so it stays off the disk.
    typed_url: str | None = memory_only()
    api_key: str | None = memory_only()
    listed_models: tuple[str, ...] | None = memory_only()  # The answer to "Test connection".
    limits: dict[str, int | None] = {}  # By field of `Limits`.

    @property
    def name(self) -> str:
        return self.names.get(self.provider, "").strip()

    @property
    def url_text(self) -> str:
        return self.url if self.typed_url is None else self.typed_url

    @property
    def base_url(self) -> str | None:
        """None while the field is empty or invalid: requests never go to an address that is not shown."""
        with suppress(InputError):
            return clean_url(self.url_text) if self.provider == BASE_URL else None
        return None

    @property
    def connection(self) -> Connection:
        limits = Limits(**{name: limit for name, limit in self.limits.items() if limit is not None})
        if self.provider in (FROM_RECIPE, DEMO):
            return Connection(model=DEMO if self.provider == DEMO else None, limits=limits)
        if self.provider == BASE_URL:
            model = self.name if self.base_url else None
        else:
            model = f"{self.provider}/{self.name}"
        return Connection(model=model or None, base_url=self.base_url, api_key=self.api_key, limits=limits)

    def choose_provider(self, provider: str) -> None:
        if provider != self.provider:
            self.provider = provider
            self._forget_server()

    def follow(self, recipe: Recipe) -> bool:
        """Choose the recipe's model, at this provider if it is served there. False if none was chosen."""
        if self.provider == FROM_RECIPE:
            return False
        name, prefix = recipe.model.name, f"{self.provider}/"
        if self.provider == BASE_URL and (recipe.model.needs_base_url or ("/" not in name and name != DEMO)):
            self.names = self.names | {BASE_URL: name}
        elif name.startswith(prefix) and not recipe.model.needs_base_url:
            self.names = self.names | {self.provider: name.removeprefix(prefix)}
        else:
            self.choose_provider(FROM_RECIPE)
        return True

    def type_url(self, text: str) -> None:
        before, self.typed_url = self.base_url, text
        if self.base_url or not text.strip():
            self.url = self.base_url or ""
        if self.base_url != before:
            self._forget_server()

    def _forget_server(self) -> None:
        """A key is only ever sent to the address that it was entered for."""
        self.api_key = self.listed_models = None

    def is_demo(self, recipe: Recipe) -> bool:
        return is_demo(recipe.model.name if self.provider == FROM_RECIPE else self.provider)

    def apply_to(self, recipe: Recipe) -> Recipe:
        """The recipe with this tab's model. An incomplete choice raises `InputError`."""
        if self.provider == BASE_URL and not self.base_url:
            raise InputError("The server has no address yet. Enter its base URL under Model.")
        if self.provider not in (FROM_RECIPE, DEMO) and not self.name:
            raise InputError(
                "No model is named yet. Enter one under Model, or test the connection to list them."
            )
        try:
            return self.connection.apply(recipe)
        except RecipeError:
            raise InputError(
                "That is not a model's name. Under Model, enter the name as the provider lists it."
            ) from None
