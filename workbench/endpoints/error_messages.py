"""Turns a failed request into a message for the user, with the API key removed."""

import re

from workbench.core.messages import EndpointError
from workbench.core.values import shorten
from workbench.endpoints.credentials import Credentials
from workbench.endpoints.presets import Endpoint
from workbench.providers.errors import ApiError, ErrorKind

# Each cause follows the endpoint's name, and each remedy ends the message.
_CAUSES_AND_REMEDIES: dict[ErrorKind, tuple[str, str]] = {
    "unreachable": ("cannot be reached at {url}", "Check the address, and that the server is running."),
    "incomplete": ("did not send a complete reply", "Try again, or check the server's log."),
    "server": ("failed", "Try again later, or check the server's status page or log."),
    "rate": ("is limiting requests", "Wait, or lower the concurrency or the per-minute limits."),
    "deadline": (
        "did not finish within {deadline:g} s",
        "Lower max_tokens, or raise the endpoint's deadline.",
    ),
    "quota": ("has no credit or quota left for this key", "Add credit, or use another key or endpoint."),
    "key": ("refused the key", "Check {key}, and that it has access to this model."),
    "not_found": ("has no such model or path at {url}", "Check the model's name and the base URL."),
    "redirect": ("redirects to another address", "If you trust it with your key, use it as the base URL."),
    "wrong_api": ("did not answer like a model API", "Check the base URL, {url}. Most end in /v1."),
    "request": ("rejected the request", "Change that setting in the recipe, or try another mode or model."),
}


def explain(
    failure: ApiError, endpoint: Endpoint, credentials: Credentials, tries: int = 1, has_budget: bool = True
) -> EndpointError:
    cause, remedy = _CAUSES_AND_REMEDIES[failure.kind]
    variable = endpoint.key_variable or "the endpoint's key_variable"
    if failure.kind == "key" and not credentials.secrets:
        cause, remedy = "wants a key, but none was sent", "Give {key}."
    facts = {
        "url": endpoint.base_url,
        "deadline": endpoint.deadline,
        "key": f"the key (in {variable}, or entered directly)",
    }
    details = [f"HTTP {failure.status}"] if failure.status else []
    if tries > 1:
        details.append(f"tried {tries} times")
    if failure.is_temporary and not has_budget:
        details.append("the request budget allows no more tries")
    if failure.retry_after:
        details.append(f"it asks for a wait of {failure.retry_after:.0f} s")
    message = f"{endpoint.name} {cause.format_map(facts)}" + (f" ({', '.join(details)})" if details else "")
    if detail := _redact(failure.detail, credentials.secrets):
        message += f": {detail}"
    down = failure.is_temporary or failure.kind == "deadline"
    return EndpointError(f"{message}. {remedy.format_map(facts)}", down=down, lasting=failure.is_permanent)


def _redact(detail: str, secrets: tuple[str, ...]) -> str:
    """The server's message on one short line, without control characters or any part of a secret."""
    for key in secrets:
        # A short dummy key such as "x" is hidden only as a whole word, to keep the message readable.
        detail = re.sub(
            re.escape(key) if len(key) >= 8 else rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", detail
        )
    words = "".join(char if char.isprintable() else " " for char in detail[:2000]).split()
    fragments = [key[start : start + 8] for key in secrets for start in range(len(key) - 7)]
    safe = ("[key]" if "****" in word or any(part in word for part in fragments) else word for word in words)
    return shorten(" ".join(safe), 400).rstrip(".")
