"""Learning from a 400: a parameter that a model does not take is renamed, weakened or left out."""

import re
from dataclasses import replace

from workbench.endpoints.presets import Endpoint
from workbench.endpoints.request_body import PreparedRequest
from workbench.providers.errors import ApiError
from workbench.providers.reply_builder import pick

# A parameter that is unknown, as opposed to a wrong value in it, which only the user can mend.
_UNKNOWN = re.compile(
    r"unsupported|not (be )?support|only supported|unrecogni[sz]ed|unknown (param|field|name)|extra inputs"
    r"|deprecated|unavailable|must be '|invalid tool_choice"
)


def adapt(endpoint: Endpoint, prepared: PreparedRequest, failure: ApiError) -> Endpoint | None:
    """The dialect to try next, or None if the failure teaches nothing."""
    said = f"{failure.detail} {pick(failure.body, str, 'param')} {pick(failure.body, str, 'code')}".lower()
    if failure.kind not in ("request", "not_found") or "invalid schema" in said or not _UNKNOWN.search(said):
        return None
    body = prepared.body
    form = pick(body, dict, "response_format") or pick(body, dict, "text", "format")
    if endpoint.api == "chat" and re.search(r"v1/responses|responses api", said):
        return replace(endpoint, api="responses")
    if "max_tokens" in body and "max_tokens" in said:
        return replace(endpoint, token_parameter="max_completion_tokens")
    if "max_completion_tokens" in body and "max_completion_tokens" in said:
        return replace(endpoint, token_parameter="max_tokens")
    if "temperature" in body and "temperature" in said:
        return replace(endpoint, temperature=False)
    if "stream_options" in body and re.search(r"stream_options|include_usage", said):
        return replace(endpoint, stream_usage=False)
    if "stream" in body and re.search(r"\bstream(ing)?\b", said):
        return replace(endpoint, stream=False)
    if "tool_choice" in body and "tool_choice" in said:
        return replace(endpoint, tool_choice="auto" if body["tool_choice"] == "required" else "required")
    if form and re.search(r"response.format|text\.format|json_schema|json_object|json mode|mime type", said):
        if pick(form, bool, "strict") or pick(form, bool, "json_schema", "strict"):
            return replace(endpoint, strict=False)
        offers_schema = form["type"] == "json_object" and "json_schema" in said
        return replace(endpoint, json_mode="json_schema" if offers_schema else "none")
    return None
