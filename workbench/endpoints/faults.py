"""What went wrong with one request: whether to send it again, and what to tell the user."""

import re
from typing import Literal, Self, TypeAlias

from workbench.core.messages import EndpointError
from workbench.core.values import Json, dump, shorten
from workbench.endpoints.draft import pick
from workbench.endpoints.presets import Endpoint

Kind: TypeAlias = Literal[
    "unreachable",
    "broken",
    "server",
    "rate",
    "deadline",
    "quota",
    "key",
    "missing",
    "redirect",
    "foreign",
    "request",
]

_EXPLANATIONS: dict[Kind, tuple[str, str]] = {
    "unreachable": (
        "cannot be reached at {url}",
        "Check that the server is running and the address is right.",
    ),
    "broken": ("broke off before the reply was complete", "Try again, or look at the server's log."),
    "server": ("failed", "Try again later, or look at the server's status or log."),
    "rate": ("is limiting requests", "Wait, or lower the concurrency or the limits a minute."),
    "deadline": (
        "did not finish within {deadline:g} s",
        "Set a lower token limit, or a longer deadline in the endpoint's settings.",
    ),
    "quota": ("has no credit or quota left for this key", "Add credit, or use another key or endpoint."),
    "key": ("refused the key", "Check {key}, and that it may use this model."),
    "missing": (
        "has no such model or path at {url}",
        "Check the model's name and the base URL; most end in /v1.",
    ),
    "redirect": (
        "redirects elsewhere, and a key must not follow",
        "If you trust that address, use it as the base URL.",
    ),
    "foreign": ("did not answer as an OpenAI-compatible API", "Check the base URL, {url}; most end in /v1."),
    "request": (
        "rejected the request",
        "Change what it names in the recipe, or choose another mode or model.",
    ),
}
_BY_STATUS: dict[int, Kind] = {
    401: "key",
    402: "quota",
    403: "key",
    404: "missing",
    405: "foreign",
    408: "server",
    409: "server",
    429: "rate",
}
# For an error inside a 200, which has no status of its own.
_STATUS_BY_LABEL = {
    "invalid_api_key": 401,
    "authentication_error": 401,
    "model_not_found": 404,
    "rate_limit_exceeded": 429,
    "rate_limit_error": 429,
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
}
_NO_CREDIT = ("insufficient_quota", "credit_balance_exhausted")


class Fault(Exception):
    """One failed send. Its text is the server's and may echo the key, so it leaves only through `explain`."""

    def __init__(self, kind: Kind, said: str = "", *, status: int | None = None, error: Json = None) -> None:
        super().__init__(kind)
        self.kind = kind
        self.said = said
        self.status = status
        self.error = error
        self.retry_after: float | None = None

    @classmethod
    def from_error(cls, error: Json, status: int | None = None) -> Self:
        """Read the body of an HTTP error, or an error that came inside a 200."""
        if isinstance(error, list) and error:  # Gemini's come in a list.
            error = error[0]
        if isinstance(error, dict):
            error = error.get("error") or error
        said = pick(error, str) or pick(error, str, "message") or (dump(error) if error else "")
        if upstream := pick(error, str, "metadata", "raw"):  # OpenRouter keeps the real cause here.
            said += f": {upstream}"
        labels = [pick(error, str, "code") or "", pick(error, str, "type") or ""]
        code = pick(error, int, "code") or 0
        labelled = next((_STATUS_BY_LABEL[label] for label in labels if label in _STATUS_BY_LABEL), 500)
        meaning = status or (code if 400 <= code < 600 else labelled)
        kind = _BY_STATUS.get(meaning, "server" if meaning >= 500 else "request")
        if any(label in _NO_CREDIT for label in labels) or "credit balance is too low" in said:
            kind = "quota"
        elif kind == "request" and re.search(r"valid API key|API key not valid", said):  # Gemini's is a 400.
            kind = "key"
        return cls(kind, said, status=status, error=error)

    @property
    def passing(self) -> bool:
        """Whether the same request may well succeed a moment later."""
        return self.kind in ("unreachable", "broken", "server", "rate")

    @property
    def lasting(self) -> bool:
        """Whether every later request will meet it too. A 403 may be a moderator's word on one input."""
        return self.kind in ("quota", "missing", "redirect") or (self.kind == "key" and self.status != 403)

    def explain(self, endpoint: Endpoint, key: str | None, sends: int = 1) -> EndpointError:
        cause, remedy = _EXPLANATIONS[self.kind]
        variable = endpoint.key_variable or "the endpoint's key_variable"
        if self.kind == "key" and key is None:
            cause, remedy = "wants a key, and none was sent", "Give {key}."
        facts = {
            "url": endpoint.base_url,
            "deadline": endpoint.deadline,
            "key": f"the key (in {variable}, or entered directly)",
        }
        details = [f"HTTP {self.status}"] if self.status else []
        if sends > 1:
            details.append(f"tried {sends} times")
        if self.retry_after:
            details.append(f"it asks for a wait of {self.retry_after:.0f} s")
        message = f"{endpoint.name} {cause.format_map(facts)}" + (
            f" ({', '.join(details)})" if details else ""
        )
        if said := _quotable(self.said, key):
            message += f": {said}"
        down = self.passing or self.kind == "deadline"
        return EndpointError(f"{message}. {remedy.format_map(facts)}", down=down, lasting=self.lasting)


def _quotable(said: str, key: str | None) -> str:
    """A server's words on one short line, with no control characters and no key, whole or partly masked."""
    if key:
        # A short placeholder such as "x" is hidden only where it stands alone, or no word would survive.
        said = re.sub(re.escape(key) if len(key) >= 8 else rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", said)
    words = "".join(char if char.isprintable() else " " for char in said[:2000]).split()
    runs = [key[start : start + 8] for start in range(len(key) - 7)] if key else []
    safe = ("[key]" if "****" in word or any(run in word for run in runs) else word for word in words)
    return shorten(" ".join(safe), 400).rstrip(".")
