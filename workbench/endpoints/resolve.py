"""Finds the endpoint for a model name or base URL, and the API key and headers that may be sent to it."""

import os
from dataclasses import dataclass, field, replace
from functools import lru_cache
from urllib.parse import urlsplit

from workbench.core.messages import EndpointError
from workbench.core.values import dump, shorten
from workbench.endpoints.presets import EXAMPLE_MODEL, PRESETS, Endpoint
from workbench.endpoints.settings import VARIABLE, clean_url, known_endpoints, settings_path
from workbench.errors import InputError

_OPENAI = PRESETS["openai"]


def find_model(model: str, base_url: str | None) -> tuple[Endpoint, str]:
    """The endpoint, and the model's name there."""
    endpoint, _, name = model.strip().partition("/")
    if base_url:
        name = model.strip()
    if not name:
        raise EndpointError(
            f"{dump(shorten(model))} is not a full model name. Write ENDPOINT/NAME, such as "
            f"{EXAMPLE_MODEL}, or give the bare name with a base URL."
        )
    return find_endpoint(endpoint, base_url), name


def find_endpoint(name: str | None, base_url: str | None) -> Endpoint:
    known = known_endpoints()
    if base_url:
        return _endpoint_at(clean_url(base_url), known)
    endpoint = known.get((name or "").lower())
    if endpoint is None:
        raise EndpointError(
            f"There is no endpoint named {dump(shorten(name or ''))}. Choose one of {', '.join(known)}, "
            f"give a base URL, or add your own to {settings_path()}."
        )
    if endpoint.base_url is None:
        raise EndpointError(
            f"{endpoint.name} has no address yet. Add it by that name to {settings_path()}, "
            "with base_url https://NAME.openai.azure.com/openai/v1."
        )
    if endpoint.name.startswith("openai") and _is_openai(endpoint) and (address := _openai_address()):
        other = _known_endpoint_at(address, known) if endpoint.name == "openai" else None
        if other and other.api != "anthropic" and not _is_openai(other):
            # That endpoint knows the server's dialect. But a gateway may bill each key to another account.
            has_own_key = os.environ.get(_OPENAI.key_variable or "")
            return replace(other, key_variable=_OPENAI.key_variable) if has_own_key else other
        return replace(endpoint, base_url=address, needs_key=address == _OPENAI.base_url)
    return endpoint


def _endpoint_at(address: str, known: dict[str, Endpoint]) -> Endpoint:
    endpoint = _known_endpoint_at(address, known)
    if address == _openai_address():
        # By setting OPENAI_BASE_URL, the user has chosen to send OPENAI_API_KEY to this address.
        if endpoint is None:
            return replace(_OPENAI, name=urlsplit(address).netloc, base_url=address, needs_key=False)
        if not os.environ.get(endpoint.key_variable or ""):
            return replace(endpoint, key_variable=_OPENAI.key_variable)
    return endpoint or _unnamed_endpoint(address)


@lru_cache(maxsize=64)
def _unnamed_endpoint(address: str) -> Endpoint:
    host = urlsplit(address).netloc
    like = PRESETS["azure"] if host.endswith(".openai.azure.com") else Endpoint(name=host, base_url=None)
    return replace(like, name=host, base_url=address, key_variable="WORKBENCH_API_KEY", needs_key=False)


def _known_endpoint_at(address: str, known: dict[str, Endpoint]) -> Endpoint | None:
    return next((each for each in (*known.values(), *PRESETS.values()) if each.base_url == address), None)


def _is_openai(endpoint: Endpoint) -> bool:
    return (endpoint.base_url, endpoint.key_variable) == (_OPENAI.base_url, _OPENAI.key_variable)


def _openai_address() -> str | None:
    text = os.environ.get("OPENAI_BASE_URL")
    try:
        return clean_url(text) if text else None
    except InputError as error:
        raise InputError(f"OPENAI_BASE_URL cannot be used. {error}") from None


@dataclass(frozen=True, slots=True, repr=False)
class Credentials:
    key: str | None
    headers: dict[str, str] = field(default_factory=dict)
    secrets: tuple[str, ...] = ()  # The key and the headers' variables, to hide in error messages.


def find_credentials(endpoint: Endpoint, api_key: str | None) -> Credentials:
    key = (api_key or "").strip() or os.environ.get(endpoint.key_variable or "", "").strip()
    if not key and endpoint.needs_key:
        raise EndpointError(
            f"{endpoint.name} needs a key. Set {endpoint.key_variable}, or enter one in the app."
        )
    _header_safe(key, f"The key for {endpoint.name}")
    values = {}
    for header, template in endpoint.headers:
        for name in VARIABLE.findall(template):
            values[name] = _header_safe(os.environ.get(name, "").strip(), name)
            if not values[name]:
                raise EndpointError(
                    f"The header {header} of {endpoint.name} needs {name}. Set that variable."
                )
    headers = {
        header: VARIABLE.sub(lambda match: values[match[1]], text) for header, text in endpoint.headers
    }
    return Credentials(key or None, headers, tuple(filter(None, (key, *values.values()))))


def _header_safe(secret: str, what: str) -> str:
    if not (secret.isascii() and secret.isprintable()):
        raise EndpointError(f"{what} contains a line break or a character outside ASCII. Copy it again.")
    return secret
