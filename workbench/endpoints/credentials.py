"""The API key and the headers for an endpoint, read from the caller or the environment when needed."""

import os
import re
from dataclasses import dataclass, field

from workbench.core.messages import EndpointError
from workbench.endpoints.presets import Endpoint

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")  # In a header's value: ${NAME}.


@dataclass(frozen=True, slots=True, repr=False)
class Credentials:
    key: str | None
    headers: dict[str, str] = field(default_factory=dict)
    secrets: tuple[str, ...] = ()  # The key and the headers' variables, to hide in error messages.


def find_credentials(endpoint: Endpoint, api_key: str | None) -> Credentials:
    key = find_key(endpoint, api_key)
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
    return Credentials(key, headers, tuple(filter(None, (key, *values.values()))))


def find_key(endpoint: Endpoint, api_key: str | None) -> str | None:
    key = (api_key or "").strip() or os.environ.get(endpoint.key_variable or "", "").strip()
    if not key and endpoint.needs_key:
        raise EndpointError(
            f"{endpoint.name} needs a key. Set {endpoint.key_variable}, or enter one in the app."
        )
    return _header_safe(key, f"The key for {endpoint.name}") or None


def _header_safe(secret: str, what: str) -> str:
    if not (secret.isascii() and secret.isprintable()):
        raise EndpointError(f"{what} contains a line break or a character outside ASCII. Copy it again.")
    return secret
