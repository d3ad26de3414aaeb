"""The message that the user gets for a failed request. It never contains the key."""

import re

from workbench.core.messages import EndpointError
from workbench.core.values import shorten
from workbench.endpoints.presets import Endpoint
from workbench.providers.errors import ApiError, ErrorKind

_EXPLANATIONS: dict[ErrorKind, tuple[str, str]] = {
    "unreachable": (
        "cannot be reached at {url}",
        "Check that the server is running and the address is right.",
    ),
    "incomplete": ("broke off before the reply was complete", "Try again, or look at the server's log."),
    "server": ("failed", "Try again later, or look at the server's status or log."),
    "rate": ("is limiting requests", "Wait, or lower the concurrency or the limits a minute."),
    "deadline": (
        "did not finish within {deadline:g} s",
        "Set a lower token limit, or a longer deadline in the endpoint's settings.",
    ),
    "quota": ("has no credit or quota left for this key", "Add credit, or use another key or endpoint."),
    "key": ("refused the key", "Check {key}, and that it may use this model."),
    "not_found": (
        "has no such model or path at {url}",
        "Check the model's name and the base URL; most end in /v1.",
    ),
    "redirect": (
        "redirects elsewhere, and a key must not follow",
        "If you trust that address, use it as the base URL.",
    ),
    "wrong_api": (
        "did not answer as an OpenAI-compatible API",
        "Check the base URL, {url}; most end in /v1.",
    ),
    "request": (
        "rejected the request",
        "Change what it names in the recipe, or choose another mode or model.",
    ),
}


def explain(failure: ApiError, endpoint: Endpoint, key: str | None, sends: int = 1) -> EndpointError:
    cause, remedy = _EXPLANATIONS[failure.kind]
    variable = endpoint.key_variable or "the endpoint's key_variable"
    if failure.kind == "key" and key is None:
        cause, remedy = "wants a key, and none was sent", "Give {key}."
    facts = {
        "url": endpoint.base_url,
        "deadline": endpoint.deadline,
        "key": f"the key (in {variable}, or entered directly)",
    }
    details = [f"HTTP {failure.status}"] if failure.status else []
    if sends > 1:
        details.append(f"tried {sends} times")
    if failure.retry_after:
        details.append(f"it asks for a wait of {failure.retry_after:.0f} s")
    message = f"{endpoint.name} {cause.format_map(facts)}" + (f" ({', '.join(details)})" if details else "")
    if said := _quotable(failure.detail, key):
        message += f": {said}"
    down = failure.is_temporary or failure.kind == "deadline"
    return EndpointError(f"{message}. {remedy.format_map(facts)}", down=down, lasting=failure.is_permanent)


def _quotable(said: str, key: str | None) -> str:
    """A server's words on one short line, with no control characters and no key, whole or partly masked."""
    if key:
        # A short placeholder such as "x" is hidden only where it stands alone, or no word would survive.
        said = re.sub(re.escape(key) if len(key) >= 8 else rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", said)
    words = "".join(char if char.isprintable() else " " for char in said[:2000]).split()
    runs = [key[start : start + 8] for start in range(len(key) - 7)] if key else []
    safe = ("[key]" if "****" in word or any(run in word for run in runs) else word for word in words)
    return shorten(" ".join(safe), 400).rstrip(".")
