"""What follows from a failed request: a message without the key, simpler settings, or a bad reply."""

import re
from dataclasses import replace
from typing import Any

from workbench.core.messages import ContextOverflowError, EndpointError, OnEvent, Request
from workbench.core.values import shorten
from workbench.endpoints.presets import Endpoint
from workbench.endpoints.request_body import PreparedRequest
from workbench.endpoints.resolve import Credentials
from workbench.providers.errors import NO_HOST_FOR_PARAMETERS, ApiError, ErrorKind
from workbench.providers.fields import pick
from workbench.providers.reply_builder import ReplyBuilder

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
    "quota": (
        "has no credit or quota left for this key",
        "Add credit or raise the spending limit, or use another key or endpoint.",
    ),
    "key": ("refused the key", "Check {key}, and that it has access to this model."),
    "not_found": ("has no such model or path at {url}", "Check the model's name and the base URL."),
    "redirect": ("redirects to another address", "If you trust it with your key, use it as the base URL."),
    "certificate": (
        "has a certificate that is not trusted, at {url}",
        "Check the address. If the certificate is your own, set SSL_CERT_FILE to its authority's file.",
    ),
    "wrong_api": ("did not answer like a model API", "Check the base URL, {url}. Most end in /v1."),
    "request": ("rejected the request", "Change that setting in the recipe, or try another mode or model."),
    "overflow": (
        "cannot fit this request in the model's context",
        "Send a shorter input or fewer examples, or choose a model with a larger context.",
    ),
    "too_large": (
        "allows fewer tokens a minute than this one request needs",
        "Send a shorter input, lower max_tokens, or raise the account's rate limit.",
    ),
    "filtered": ("filtered the request", "Change the input, or the endpoint's content filter."),
}

# Matches errors about an unsupported parameter. A wrong value is for the user to fix, so it is not matched.
_UNSUPPORTED = re.compile(
    r"unsupported|not (be )?support|only supported|unrecogni[sz]ed|unknown (param|field|name)|extra inputs"
    r"|deprecated|unavailable|must be '|invalid tool_choice|may only be set|cannot both be|may not be enabled"
    r"|not (allowed|permitted|enabled|available)|only [\d.]+ is allowed"
)
# The names under which a setting is sent and refused. Each is left out once an error names it.
_REFUSABLE = {
    "temperature": r"temperature",
    "top_p": r"top_p",
    "stop": r"\bstop(_sequences)?\b",
    "seed": r"\bseed\b",
    "logprobs": r"logprobs",
    "cache_marks": r"prompt_cache_|cache_control",
    "encrypted_reasoning": r"encrypted.content",
}
_EFFORT = re.compile(
    r"reasoning.?effort|\beffort\b|thinking\.type|thinking (cannot|can't) be|not support thinking"
    r"|only works in thinking mode|reasoning is mandatory"
)
_EFFORT_LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
# An error about one keyword of the schema does not mean that the model has no strict mode.
_SCHEMA_MISTAKE = re.compile(
    r"invalid[ _](json[ _])?schema|\.schema\b|look-?around|for '\w+' type|(recursive|circular) (schema|ref)"
)

_OLLAMA = re.compile(r"error parsing tool call: raw='(.*)', err=", re.DOTALL)


def explain(
    failure: ApiError,
    endpoint: Endpoint,
    credentials: Credentials,
    *,
    tries: int = 1,
    is_over_budget: bool = False,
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
    if is_over_budget:
        details.append("the request budget allows no more tries")
    if failure.retry_after:
        details.append(f"it asks for a wait of {failure.retry_after:.0f} s")
    message = f"{endpoint.name} {cause.format_map(facts)}" + (f" ({', '.join(details)})" if details else "")
    if detail := _redact(failure.detail, credentials.secrets):
        message += f": {detail}"
    message += f". {remedy.format_map(facts)}"
    if failure.kind in ("overflow", "too_large"):
        return ContextOverflowError(message)
    down = failure.is_temporary or failure.kind == "deadline"
    return EndpointError(message, down=down, lasting=failure.is_permanent)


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


def downgrade(endpoint: Endpoint, prepared: PreparedRequest, failure: ApiError) -> Endpoint | None:
    """The endpoint settings to try next, or None if no setting would help."""
    text = f"{failure.detail} {pick(failure.body, str, 'param')} {pick(failure.body, str, 'code')}".lower()
    body = prepared.body
    if NO_HOST_FOR_PARAMETERS in failure.detail:  # OpenRouter does not say which. It is usually this one.
        likely = [name for name in _REFUSABLE if name in prepared.optional]
        return _without(endpoint, "logprobs" if "logprobs" in likely else likely[0]) if likely else None
    if endpoint.api == endpoint.cache_api and failure.kind in ("not_found", "wrong_api"):
        return replace(endpoint, api="chat")  # A gateway may offer only that.
    if failure.kind not in ("request", "not_found") and "logprobs" not in text:  # That can be a 403.
        return None
    if _SCHEMA_MISTAKE.search(text):
        return None
    # Models differ in their levels of effort, but a level that none has is a slip of the pen.
    refuses_effort = prepared.optional.get("reasoning_effort") in _EFFORT_LEVELS and _EFFORT.search(text)
    if not (refuses_effort or _UNSUPPORTED.search(text)):
        return None
    if endpoint.api == "chat" and re.search(r"v1/responses|responses api", text):
        return replace(endpoint, api="responses")
    if endpoint.api == "chat" and "max_tokens" in body and "max_tokens" in text:
        return replace(endpoint, token_parameter="max_completion_tokens")
    if "max_completion_tokens" in body and "max_completion_tokens" in text:
        return replace(endpoint, token_parameter="max_tokens")
    if "top_p" in prepared.optional and "top_p" in text:  # Of the two, a recipe's temperature matters more.
        return _without(endpoint, "top_p")
    for name, pattern in _REFUSABLE.items():
        if name in prepared.optional and re.search(pattern, text):
            return _without(endpoint, name)
    if refuses_effort:
        return _without(endpoint, "reasoning_effort")
    return _with_simpler_reply(endpoint, body, text)


def _with_simpler_reply(endpoint: Endpoint, body: dict[str, Any], text: str) -> Endpoint | None:
    """For an error `text` about how the reply is asked for: streamed, as a tool call or in a format."""
    reply_format = pick(body, dict, "response_format") or pick(body, dict, "text", "format")
    if "stream_options" in body and re.search(r"stream_options|include_usage", text):
        return replace(endpoint, stream_usage=False)
    if "stream" in body and re.search(r"\bstream(ing)?\b", text):
        return replace(endpoint, stream=False)
    if "tool_choice" in body and "tool_choice" in text:
        is_required = body["tool_choice"] in ("required", {"type": "any"})
        return replace(endpoint, tool_choice="auto" if is_required or "thinking" in text else "required")
    if pick(body, dict, "output_config", "format") and re.search(r"output.(config\.)?format", text):
        return replace(endpoint, strict=False)
    if reply_format and re.search(
        r"response.format|text\.format|json_schema|json_object|json mode|mime type", text
    ):
        if pick(reply_format, bool, "strict") or pick(reply_format, bool, "json_schema", "strict"):
            return replace(endpoint, strict=False)
        offers_schema = reply_format.get("type") == "json_object" and "json_schema" in text
        return replace(endpoint, json_mode="json_schema" if offers_schema else "none")
    return None


def _without(endpoint: Endpoint, setting: str) -> Endpoint:
    return replace(endpoint, refused=endpoint.refused | {setting})


def reply_in_error(failure: ApiError, request: Request, emit: OnEvent) -> ReplyBuilder | None:
    """Some servers report a filtered or malformed reply as an HTTP error. That is not an outage."""
    if failure.kind == "filtered":
        reply = ReplyBuilder(emit, prompt_tokens=0, completion_tokens=0)
        reply.finish("content_filter")
        reply.notes = ("The endpoint's content filter refused the prompt or the reply.",)
        return reply
    if (text := pick(failure.body, str, "failed_generation")) is not None:
        is_call = pick(failure.body, str, "code") == "tool_use_failed"
        is_lookup = is_call and any(tool.name in text for tool in request.tools)
    elif found := _OLLAMA.search(failure.detail):
        # Ollama quotes the arguments without the tool's name. Only in tool mode can they be the answer.
        text = found[1]
        is_lookup = bool(request.tools) and request.mode != "tool"
    else:
        return None
    cut_off = text.startswith("max completion tokens reached")
    reply = ReplyBuilder(emit)
    reply.add_content("" if cut_off or is_lookup else text)
    reply.finish("length" if cut_off else None)
    problem = "a malformed call to a look-up tool" if is_lookup else "this reply, and quoted it in the error"
    reply.notes = (f"The endpoint rejected {problem}.",)
    return reply
