"""Classifies a failed request from its error body, and says whether sending it again could help."""

import re
from typing import Literal, Self, TypeAlias

from workbench.core.values import Json, dump
from workbench.providers.fields import pick

# `endpoints.failures.py` has the message for each kind.
ErrorKind: TypeAlias = Literal[
    "unreachable", "incomplete", "server", "rate", "deadline", "quota",
    "key", "not_found", "redirect", "certificate", "wrong_api", "request", "overflow", "too_large",
    "filtered",
]  # fmt: skip

_KIND_BY_STATUS: dict[int, ErrorKind] = {
    401: "key",
    402: "quota",
    403: "key",
    404: "not_found",
    405: "wrong_api",
    408: "server",
    409: "server",
    429: "rate",
    498: "server",  # Groq has no capacity in its flex tier.
}
# An error inside a 200 response has no HTTP status of its own, so its code or type is used.
_STATUS_BY_LABEL = {
    **dict.fromkeys(("invalid_request_error", "invalid_prompt", "context_length_exceeded"), 400),
    **dict.fromkeys(("invalid_api_key", "authentication_error"), 401),
    "permission_error": 403,
    **dict.fromkeys(("model_not_found", "not_found_error"), 404),
    **dict.fromkeys(("rate_limit_exceeded", "rate_limit_error"), 429),
}
NO_HOST_FOR_PARAMETERS = "No endpoints found that can handle the requested parameters"
_NO_CREDIT_LABEL = re.compile(
    r"insufficient_quota|credit_balance_exhausted|usage_limit_exceeded"  # OpenAI
    r"|spend_limit|billing_(hard_limit|not_active|error)"  # OpenAI and Anthropic
    r"|blocked_api_access"  # Groq
)
_NO_CREDIT_TEXT = re.compile(
    r"credit balance is too low|reached your (specified )?(workspace )?API usage limit"  # Anthropic
    r"|monthly spending cap|prepayment credits are depleted"  # Gemini
    r"|Key limit exceeded|free-models-per-day"  # OpenRouter
    r"|used all available credits"  # xAI
)
_TOO_LONG = re.compile(
    r"context_length_exceeded|prompt is too long|maximum (context|prompt) length|input token count .* exceeds"
    r"|exceeds? (the )?(available |model's )?context|loaded with context length of only",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"\bcontent_(filter|policy_violation)\b"  # Azure and OpenAI
    r"|(prompt|input) was flagged"  # OpenAI and OpenRouter
    r"|Output blocked by content filtering|Content Exists Risk"  # Anthropic and DeepSeek
)
_OVER_THE_MINUTE = re.compile(r"Request too large for .* on tokens per min")  # OpenAI's 429, Groq's 413.
_RETRY_DELAY = re.compile(r'(?:"retryDelay": ?"|(?:retry|try again) in )((?:\d{1,9}(?:\.\d+)?(?:ms|h|m|s))+)')
_UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_DAILY_QUOTA = re.compile(r'"quotaId": ?"[^"]*PerDay')


class ApiError(Exception):
    """One failed request. `detail` may echo the API key, so show it only through `explain`."""

    def __init__(self, kind: ErrorKind, detail: str = "", *, status: int | None = None, body: Json = None):
        super().__init__(kind)
        self.kind, self.detail, self.status, self.body = kind, detail, status, body
        self.retry_after: float | None = None
        self.should_retry: bool | None = None  # The server's own advice, if it gave any.

    @classmethod
    def from_body(cls, error: Json, status: int | None = None) -> Self:
        """Read the body of an HTTP error, or an error that came inside a 200 response."""
        if isinstance(error, list) and error:  # Gemini wraps its error in a list.
            error = error[0]
        if isinstance(error, dict):
            error = error.get("error") or error
        detail = pick(error, str) or pick(error, str, "message") or (dump(error) if error else "")
        if upstream := pick(error, str, "metadata", "raw"):  # OpenRouter puts the provider's error here.
            detail += f": {upstream}"
        places = (("code",), ("type",), ("error_code",), ("details", "error_code"))
        labels = [pick(error, str, *place) or "" for place in places]
        details = dump(pick(error, list, "details"))  # Gemini states its wait and its quota here.
        words = " ".join([*labels, detail[:1000]])
        code = pick(error, int, "code") or 0
        labelled = next((_STATUS_BY_LABEL[label] for label in labels if label in _STATUS_BY_LABEL), 500)
        effective_status = status or (code if 400 <= code < 600 else labelled)
        kind = _KIND_BY_STATUS.get(effective_status, "server" if effective_status >= 500 else "request")
        if (
            any(map(_NO_CREDIT_LABEL.search, labels))
            or _NO_CREDIT_TEXT.search(detail)
            or (kind == "rate" and _DAILY_QUOTA.search(details))
        ):
            kind = "quota"
        elif _OVER_THE_MINUTE.search(words):
            kind = "too_large"  # Waiting would not help.
        elif effective_status in (400, 403) and _FILTERED.search(words):
            kind = "filtered"
        elif kind == "request" and _TOO_LONG.search(words):
            kind = "overflow"
        elif kind == "request" and re.search(r"valid API key|API key not valid", detail):
            kind = "key"  # Gemini answers 400 to a wrong key.
        elif NO_HOST_FOR_PARAMETERS in detail or "mmproj" in detail:
            kind = "request"  # Sent as a 404 by OpenRouter, and as a 500 by llama.cpp without image support.
        failure = cls(kind, detail, status=status, body=error)
        if kind != "quota" and (delay := _RETRY_DELAY.search(f"{details} {detail}")):
            parts = re.findall(r"([\d.]+)([a-z]+)", delay[1])  # Such as 9m38.016s.
            failure.retry_after = sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts)
        return failure

    @property
    def wants_stream(self) -> bool:
        """Whether a request for a reply in one piece may have been refused for that."""
        return self.kind == "request" and "stream" in self.detail.lower()

    @property
    def is_temporary(self) -> bool:
        """Whether the same request could succeed a moment later."""
        return self.kind in ("unreachable", "incomplete", "server", "rate")

    @property
    def is_permanent(self) -> bool:
        """Whether every later request will fail too. A 403 may only mean that one input was blocked."""
        if self.kind == "key":
            return self.status != 403
        return self.kind in ("quota", "not_found", "redirect", "certificate")
