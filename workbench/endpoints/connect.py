"""The package's entry points: connect to a model, preview a request, and ask about models."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from workbench.core.messages import Model, Request
from workbench.core.values import printable
from workbench.endpoints.caching import SharedPrefixes
from workbench.endpoints.demo import DEMO, is_demo
from workbench.endpoints.failures import explain
from workbench.endpoints.limits import Limits
from workbench.endpoints.local import LOCAL, LocalModel, prepare_local_request
from workbench.endpoints.network_thread import on_network_thread
from workbench.endpoints.ollama import is_ollama, own_api
from workbench.endpoints.presets import Endpoint
from workbench.endpoints.prices import price
from workbench.endpoints.remote import RemoteModel
from workbench.endpoints.request_body import PreparedRequest, endpoint_for, prepare_request
from workbench.endpoints.resolve import Credentials, find_credentials, find_endpoint, find_model
from workbench.providers.errors import ApiError
from workbench.providers.fields import pick

LIST_DEADLINE = 15.0
_MAX_PAGES = 100
_TEXT_ONLY = re.compile(r"(^|/)(gpt-3\.5|gpt-4(-0613)?$|gpt-oss|o[13]-mini|deepseek-(r1|v3)|llama-3\.[13]-)")


class PromptBill(NamedTuple):
    tokens: int
    cached_tokens: int
    dollars: float


def connect(
    model: str, *, base_url: str | None = None, api_key: str | None = None, limits: Limits | None = None
) -> Model:
    """A model named `ENDPOINT/NAME`, or by its bare name at `base_url`. Nothing is sent yet.

    Use it in `async with`. The runs that share it also share its concurrency limit.
    """
    if not base_url and model.startswith(LOCAL):
        return LocalModel(model)
    endpoint, name = find_model(model, base_url)
    return RemoteModel(model, endpoint, name, find_credentials(endpoint, api_key), limits or Limits())


def preview(model: str, request: Request, *, base_url: str | None = None) -> PreparedRequest:
    """The body that would be sent first, with notes on any setting left out. Needs no key."""
    if not base_url and model.startswith(LOCAL):
        return prepare_local_request(model, request)
    if not base_url and is_demo(model):
        prepared = prepare_request(
            endpoint_for(Endpoint(name=DEMO, base_url=None), DEMO, request), DEMO, request
        )
        return replace(
            prepared,
            notes=(
                "The demo model receives no request. A real model would receive this one.",
                *prepared.notes,
            ),
        )
    endpoint, name = find_model(model, base_url)
    return prepare_request(endpoint_for(endpoint, name, request), name, request)


def estimate_prompts(
    model: str, prefixes: SharedPrefixes, *, base_url: str | None = None
) -> PromptBill | None:
    """Roughly what the prompts in `prefixes` will cost. None if the model's price is not known."""
    if not base_url and (is_demo(model) or model.startswith(LOCAL)):
        return None
    endpoint, name = find_model(model, base_url)
    if endpoint.prices is None:
        return None
    tokens, cached, dollars = 0, 0, 0.0
    for requests, usage in prefixes.estimate_usage(endpoint, name):
        if (each := price(endpoint.prices, name, usage)) is None:
            return None
        tokens += requests * (usage.prompt_tokens or 0)
        cached += requests * usage.cached_tokens
        dollars += requests * each
    return PromptBill(tokens, cached, dollars)


async def can_see(model: str, *, base_url: str | None = None, api_key: str | None = None) -> bool | None:
    """Whether the model takes pictures. None if unknown. Ollama and llama.cpp are asked."""
    if not base_url and model.startswith(LOCAL):
        return False
    endpoint, name = find_model(model, base_url)
    if not is_ollama(endpoint) and endpoint.name != "llamacpp":
        # On a server of the user's own, a name says nothing about the model.
        return False if endpoint.prices and _TEXT_ONLY.search(name) else None
    from workbench.endpoints.transport import fetch  # aiohttp is slow to import.

    ask = partial(fetch, own_api(endpoint), find_credentials(endpoint, api_key))
    with suppress(ApiError):  # The request itself will say what is wrong with the server.
        if not is_ollama(endpoint):
            return pick(await on_network_thread(lambda emit: ask("/props")), bool, "modalities", "vision")
        shown = await on_network_thread(lambda emit: ask("/api/show", body={"model": name}))
        if capabilities := pick(shown, list, "capabilities"):
            return "vision" in capabilities
    return None


async def list_models(
    endpoint: str | None = None, *, base_url: str | None = None, api_key: str | None = None
) -> tuple[str, ...]:
    """The names of an endpoint's models. This is the connection test: no resends, and no tokens used."""
    found = find_endpoint(endpoint, base_url)
    found = replace(found, deadline=min(found.deadline, LIST_DEADLINE))
    credentials = find_credentials(found, api_key)
    try:
        names = await on_network_thread(lambda emit: _read_model_pages(found, credentials))
    except ApiError as failure:
        raise explain(failure, found, credentials) from None
    return tuple(sorted(map(printable, names)))


async def _read_model_pages(endpoint: Endpoint, credentials: Credentials) -> set[str]:
    from workbench.endpoints.transport import fetch  # aiohttp is slow to import.

    names: set[str] = set()
    query = {"limit": "1000"} if endpoint.family == "anthropic" else {}
    for _ in range(_MAX_PAGES):
        page = await fetch(endpoint, credentials, "/models", query=query)
        if not isinstance(page, list) and not (isinstance(page, dict) and "data" in page):
            raise ApiError("wrong_api", "the response contained no list of models")
        models = pick(page, list) or pick(page, list, "data") or ()
        new = [name for model in models if (name := pick(model, str, "id")) and name not in names]
        names.update(new)
        if not new or pick(page, bool, "has_more") is not True:
            break
        query = {**query, "after_id": pick(page, str, "last_id") or new[-1]}
    return names
