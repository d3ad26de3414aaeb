"""What went wrong with one request, read from an error body, and whether to send it again."""

import re
from typing import Literal, Self, TypeAlias

from workbench.core.values import Json, dump
from workbench.providers.reply_builder import pick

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
