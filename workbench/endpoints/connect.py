"""The package's entry points: connect to a model, preview a request, and list an endpoint's models."""

from contextlib import aclosing
from dataclasses import replace

from workbench.core.messages import Model, Request
from workbench.core.values import printable
from workbench.endpoints.demo import DEMO
from workbench.endpoints.error_messages import explain
from workbench.endpoints.limits import Limits
from workbench.endpoints.local import LOCAL, LocalModel, prepare_local_request
from workbench.endpoints.presets import Endpoint
from workbench.endpoints.request_body import PreparedRequest, prepare_request
from workbench.endpoints.resolve import find_endpoint, find_key, find_model
from workbench.providers.errors import ApiError
from workbench.providers.reply_builder import pick

LIST_DEADLINE = 15.0


def connect(
    model: str, *, base_url: str | None = None, api_key: str | None = None, limits: Limits | None = None
) -> Model:
    """A model named `ENDPOINT/NAME`, or by its bare name at `base_url`. Nothing is sent yet.

    Concurrent runs in one event loop share it, and so share its limits. Use it in `async with`.
    """
    if not base_url and model.startswith(LOCAL):
        return LocalModel(model)
    endpoint, name = find_model(model, base_url)
    key = find_key(endpoint, api_key)
    from workbench.endpoints.remote import RemoteModel  # The SDK is slow to import.

    return RemoteModel(model, endpoint, name, key, limits or Limits())


def preview(model: str, request: Request, *, base_url: str | None = None) -> PreparedRequest:
    """The body that would be sent first, with notes on any setting left out. Needs no key."""
    if not base_url and model.startswith(LOCAL):
        return prepare_local_request(model, request)
    if not base_url and model == DEMO:
        prepared = prepare_request(Endpoint(name=DEMO, base_url=None), DEMO, request)
        return replace(
            prepared,
            notes=(
                "The demo model receives no request. A real model would receive this one.",
                *prepared.notes,
            ),
        )
    return prepare_request(*find_model(model, base_url), request)


async def list_models(
    endpoint: str | None = None, *, base_url: str | None = None, api_key: str | None = None
) -> tuple[str, ...]:
    """The names of an endpoint's models. This is the connection test: one request, and no tokens used."""
    from workbench.endpoints.transport import Transport

    found = find_endpoint(endpoint, base_url)
    found = replace(found, deadline=min(found.deadline, LIST_DEADLINE))
    key = find_key(found, api_key)
    try:
        async with aclosing(Transport(found, key)) as transport:
            listing = await transport.get("/models")
        if not isinstance(listing, list) and not (isinstance(listing, dict) and "data" in listing):
            raise ApiError("wrong_api", "the response contained no list of models")
    except ApiError as failure:
        raise explain(failure, found, key) from None
    names = (pick(model, str, "id") for model in pick(listing, list) or pick(listing, list, "data") or ())
    return tuple(sorted({printable(name) for name in names if name}))
