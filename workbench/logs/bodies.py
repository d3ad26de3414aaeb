"""A provider's response or request, of any API, found inside the record of a logging tool."""

from functools import lru_cache

from workbench.core.values import Json, value_at, walk
from workbench.core.words import fold
from workbench.logs import anthropic, converse, gemini, messages, openai
from workbench.logs.calls import (
    Call,
    LogFormat,
    NoReply,
    Output,
    Record,
    as_text,
    failed,
    first,
    parsed,
)
from workbench.logs.messages import are_parts, message_outputs, role_of
from workbench.logs.requests import chat_request
from workbench.providers.fields import without

BODY_FORMATS = (
    openai.CHAT,
    openai.RESPONSES,
    anthropic.MESSAGE,
    converse.RESPONSE,
    gemini.RESPONSE,
    gemini.INTERACTION,
    messages.MESSAGE,
)

# Keys that describe a call to a model. A reply hardly ever has one, but most response bodies do.
_ENVELOPE_KEYS = frozenset({
    "finishreason", "stopreason", "donereason", "completionreason", "generatedtext", "outputtext",
    "usagemetadata", "responsemetadata", "tokenusage", "billedunits", "evalcount", "systemfingerprint",
    "prompttokens", "completiontokens", "inputtokens", "outputtokens", "totaltokens",
})  # fmt: skip
_ENVELOPE_DEPTH = 4


def read_as(formats: tuple[LogFormat, ...], record: Record) -> Call | None:
    """Read the record as the first of these formats that it turns out to be."""
    for format, keys in _with_keys(formats, tuple(record)):
        if call := format.read(record if keys is None else dict(zip(keys, record.values(), strict=True))):
            call.format = format.name
            return call
    return None


def read_body(value: Json) -> Call | None:
    """A response body or an assistant's message, in any known form. None for anything else."""
    if isinstance(value, dict):
        if set(value) <= {"error", "type", "request_id"} and value_at(value, "error", "message"):
            raise failed(value["error"])
        return read_as(BODY_FORMATS, value)
    if not isinstance(value, list) or not value:
        return None
    if (
        value_at(value, 0, "type") in ("message", "reasoning", "function_call")
        and all(value_at(item, "type") for item in value)
        and any(map(openai.is_response_item, value))
    ):
        return openai.provider_call("responses", {"output": value})
    if value_at(value, 0, "type") == "message_start":
        return openai.provider_stream("anthropic", value)
    if any(value_at(event, "choices", 0, "delta") is not None for event in value):
        return openai.provider_stream("chat", value)
    if role_of(value[-1]) == "assistant":
        return Call(message_outputs(value[-1]))
    return Call(message_outputs({"parts": value})) if are_parts(value) else gemini.read_chunks(value)


def require_body(value: Json) -> Call:
    if call := read_body(parsed(value)):
        return call
    raise unknown_body()


def read_body_or_reply(value: Json) -> Call:
    """For a field in which a tool records either a response or, already unwrapped, the reply itself."""
    data = parsed(value)
    is_one_item = openai.is_response_item(data) and first(data, "id", "call_id", "role")
    if call := read_body([data] if is_one_item and "stop_reason" not in data else data):
        return call
    if looks_like_envelope(data):
        raise unknown_body()
    return Call([Output(as_text(value))])


def unknown_body() -> NoReply:
    return NoReply("The response is in an unknown format. Give the path of the reply with --column.")


def looks_like_envelope(value: Json) -> bool:
    """Whether this is probably a response of an unknown API, with the reply somewhere inside it."""
    return any(
        isinstance(place[-1], str)
        and (fold(place[-1]) in _ENVELOPE_KEYS or (place[-1], node) == ("role", "assistant"))
        for place, node in walk(value)
        if 0 < len(place) <= _ENVELOPE_DEPTH
    )


def read_request(value: Json, *settings: Json) -> Record | None:
    """A request body or a bare conversation, as a body for one of the APIs that the workbench can call."""
    value = parsed(value)
    if not isinstance(value, dict):
        return chat_request(value, *settings)
    if value.get("contents"):
        return gemini.as_chat_request(value)
    block = value_at(value, "messages", 0, "content", 0)
    if first(value, "inferenceConfig", "toolConfig") or (isinstance(block, dict) and "type" not in block):
        return converse.as_chat_request(value)
    if not settings and (value.get("messages") or (value.get("input") and value.get("model"))):
        return without(value, "anthropic_version", "api_key", "extra_headers", "headers")
    return chat_request(
        first(value, "messages", "input", "prompt", "inputText") or value_at(value, "prompts", 0),
        value,
        *settings,
    )


@lru_cache(maxsize=256)
def _with_keys(
    formats: tuple[LogFormat, ...], keys: tuple[str, ...]
) -> list[tuple[LogFormat, list[str] | None]]:
    """The formats that a record with these keys could be of, each with the keys in its own spelling."""
    found = []
    for format in formats:
        spellings = {fold(name): name for name in format.columns.split()}
        own = [spellings.get(fold(key), key) for key in keys]
        if any(set(needed.split()) <= set(own) for needed in format.keys):
            found.append((format, None if tuple(own) == keys else own))
    return found
