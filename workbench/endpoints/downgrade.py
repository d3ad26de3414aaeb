"""Reads an error about an unsupported parameter, and chooses simpler settings for the next request."""

import re
from dataclasses import replace

from workbench.endpoints.presets import Endpoint
from workbench.endpoints.request_body import PreparedRequest
from workbench.providers.errors import NO_HOST_FOR_PARAMETERS, ApiError
from workbench.providers.fields import pick

# Matches errors about an unsupported parameter. A wrong value is for the user to fix, so it is not matched.
_UNSUPPORTED = re.compile(
    r"unsupported|not (be )?support|only supported|unrecogni[sz]ed|unknown (param|field|name)|extra inputs"
    r"|deprecated|unavailable|must be '|invalid tool_choice"
)
# An error about one keyword of the schema does not mean that the model has no strict mode.
_SCHEMA_MISTAKE = re.compile(
    r"invalid[ _](json[ _])?schema|\.schema\b|look-?around|for '\w+' type|(recursive|circular) (schema|ref)"
)


def downgrade(endpoint: Endpoint, prepared: PreparedRequest, failure: ApiError) -> Endpoint | None:
    """The endpoint settings to try next, or None if no setting would help."""
    text = f"{failure.detail} {pick(failure.body, str, 'param')} {pick(failure.body, str, 'code')}".lower()
    body = prepared.body
    if NO_HOST_FOR_PARAMETERS in failure.detail:  # OpenRouter does not say which. It is usually this one.
        return replace(endpoint, temperature=False) if "temperature" in body else None
    is_about_request = failure.kind in ("request", "not_found")
    if not is_about_request or _SCHEMA_MISTAKE.search(text) or not _UNSUPPORTED.search(text):
        return None
    reply_format = pick(body, dict, "response_format") or pick(body, dict, "text", "format")
    if endpoint.api == "chat" and re.search(r"v1/responses|responses api", text):
        return replace(endpoint, api="responses")
    if endpoint.api == "chat" and "max_tokens" in body and "max_tokens" in text:
        return replace(endpoint, token_parameter="max_completion_tokens")
    if "max_completion_tokens" in body and "max_completion_tokens" in text:
        return replace(endpoint, token_parameter="max_tokens")
    if "temperature" in body and "temperature" in text:
        return replace(endpoint, temperature=False)
    if "stream_options" in body and re.search(r"stream_options|include_usage", text):
        return replace(endpoint, stream_usage=False)
    if "stream" in body and re.search(r"\bstream(ing)?\b", text):
        return replace(endpoint, stream=False)
    if "tool_choice" in body and "tool_choice" in text:
        is_required = body["tool_choice"] in ("required", {"type": "any"})
        return replace(endpoint, tool_choice="auto" if is_required else "required")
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
