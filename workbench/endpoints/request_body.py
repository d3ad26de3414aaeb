"""Builds the HTTP body for a request, with a note for each setting that the endpoint does not support."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from workbench.core.attachments import Attachment
from workbench.core.messages import EndpointError, Message, Request
from workbench.core.values import Json, dump, printable, same
from workbench.endpoints import quirks
from workbench.endpoints.presets import PRESETS, Endpoint
from workbench.providers import anthropic
from workbench.providers.bodies import APIS
from workbench.providers.merge_patch import apply_patch
from workbench.schema.object_root import is_object, wrap
from workbench.schema.strict import Dialect, for_request, to_strict

_NEED_THE_WORD_JSON = ("openai", "azure", "groq", "deepseek")
_OPTIONAL_SETTINGS = ("temperature", "top_p", "seed", "stop", "reasoning_effort")


@dataclass(frozen=True, slots=True, kw_only=True)
class PreparedRequest:
    """One HTTP request. It never contains the API key, which is sent in a header."""

    path: str
    body: dict[str, Any]
    notes: tuple[str, ...]
    wrapped: bool  # Whether the answer was requested inside {"value": …}.


def endpoint_for(endpoint: Endpoint, request: Request) -> Endpoint:
    """The endpoint with the request's own choice of API, token parameter and streaming."""
    changes: dict[str, Any] = {}
    if request.api in endpoint.apis:
        changes["api"] = request.api
    if request.token_parameter:
        changes["token_parameter"] = request.token_parameter
    if not request.stream:
        changes["stream"] = False
    return replace(endpoint, **changes) if changes else endpoint


def prepare_request(endpoint: Endpoint, model: str, request: Request) -> PreparedRequest:
    """Build the body in the Chat Completions format, convert it to the endpoint's API, and add the extras."""
    body: dict[str, Any] = {"model": model, "messages": [dict(message) for message in request.messages]}
    notes = list(_add_settings(endpoint, request, body))

    if request.mode == "strict" and request.schema is None:
        raise EndpointError("Strict mode needs a schema. Add one to the recipe, or choose another mode.")
    if endpoint.family == "groq" and request.tools and request.mode in ("json", "strict"):
        mode = "text"
        notes.append(f"{endpoint.name} cannot combine a response format with tools, so none was sent.")
    elif request.mode == "strict" and not endpoint.strict:
        mode = "json"
        notes.append(f"{endpoint.name} has no strict mode for this model, so the schema was not enforced.")
    else:
        mode = request.mode
    schema = dict(request.schema or {"type": "object"})
    is_as_written = request.send_schema_as is not None
    if mode == "strict" and not is_as_written:
        schema = to_strict(schema, _strict_dialect(endpoint, model)).schema
    elif mode in ("strict", "tool"):
        schema = for_request(schema)
    wrapped = mode in ("strict", "tool") and not is_as_written and not is_object(schema)
    if wrapped:
        schema = wrap(schema)
        notes.append('This mode takes only an object, so the answer was asked for inside {"value": …}.')

    if mode == "strict":
        fields = {"strict": True} if request.send_schema_as is None else request.send_schema_as
        body["response_format"] = _schema_format(schema, fields)
    elif mode == "json":
        notes += _ask_for_json(endpoint, request, body)
    notes += _offer_tools(endpoint, request, schema, body)
    if endpoint.stream:
        body["stream"] = True
        if endpoint.stream_usage:
            body["stream_options"] = {"include_usage": True}
    notes += quirks.adjust(endpoint, request, body)

    api = APIS[endpoint.api]
    body = api.from_chat(_sendable(body))
    if request.api in (None, endpoint.api):
        plain, body = body, _with_extras(body, _sendable(request.extra_body))
        if overridden := [key for key in request.extra_body if _overrides(key, plain, body)]:
            notes.append(
                f"extra_body replaced what the recipe's other settings gave for {', '.join(overridden)}."
            )
    else:
        left_out = ", and extra_body was left out" if request.extra_body else ""
        notes.append(f"{endpoint.name} was sent the {endpoint.api} API instead of {request.api}{left_out}.")
    return PreparedRequest(path=api.PATH, body=body, notes=tuple(notes), wrapped=wrapped)


def _strict_dialect(endpoint: Endpoint, model: str) -> Dialect:
    """Whose rules for strict mode apply. A gateway passes the schema on to the model's own provider."""
    if "anthropic" in (endpoint.family, endpoint.api) or "claude" in model.lower():
        return "anthropic"
    is_openai_itself = endpoint.base_url == PRESETS["openai"].base_url
    return "openai" if is_openai_itself and not model.startswith("ft:") else "compatible"


def _add_settings(endpoint: Endpoint, request: Request, body: dict[str, Any]) -> Iterator[str]:
    for name in _OPTIONAL_SETTINGS:
        if (value := getattr(request, name)) is None:
            continue
        if name == "temperature" and not endpoint.temperature:
            yield f"The temperature was left out: {endpoint.name} refuses it for this model."
        elif name in APIS[endpoint.api].UNSUPPORTED:
            yield f"The {name} setting was left out: the {endpoint.api} API does not have it."
        else:
            body[name] = value
    if request.max_tokens is not None:
        body[endpoint.token_parameter] = request.max_tokens
    elif endpoint.api == "anthropic":
        yield f"Anthropic's API needs a token limit, so {anthropic.DEFAULT_MAX_TOKENS:,} was sent."


def _schema_format(schema: Json, fields: Mapping[str, Json]) -> Json:
    return {"type": "json_schema", "json_schema": {"name": "answer", **fields, "schema": schema}}


def _ask_for_json(endpoint: Endpoint, request: Request, body: dict[str, Any]) -> Iterator[str]:
    if not request.allows_object:
        yield "JSON mode was left off, because it allows only objects and the schema has another type."
    elif endpoint.json_mode == "none" or endpoint.api == "anthropic":
        yield f"{endpoint.name} has no JSON mode for this model, so only the prompt asked for JSON."
    elif endpoint.json_mode == "json_schema":
        body["response_format"] = _schema_format({"type": "object"}, {"strict": False})
        yield f"{endpoint.name} has no JSON mode, so it was given a schema that allows any object."
    else:
        body["response_format"] = {"type": "json_object"}
        prompt = dump([message.get("content") for message in body["messages"]])
        if endpoint.family in _NEED_THE_WORD_JSON and "json" not in prompt.lower():
            reminder: Message = {"role": "system", "content": "Reply in JSON."}
            body["messages"].insert(0, reminder)
            yield '"Reply in JSON." was added: JSON mode is refused unless the prompt contains that word.'


def _offer_tools(endpoint: Endpoint, request: Request, schema: Json, body: dict[str, Any]) -> Iterator[str]:
    # Tools are strict by default in the Responses API, but not in the others.
    not_strict: dict[str, Json] = {"strict": False} if endpoint.api == "responses" else {}
    functions = [
        {
            "name": tool.name,
            "description": tool.description,
            "parameters": dict(tool.parameters),
            **not_strict,
        }
        for tool in request.tools
    ]
    if request.mode == "tool":
        fields = {"description": "Give the final answer.", **not_strict}
        fields = fields if request.send_schema_as is None else dict(request.send_schema_as)
        functions.append({"name": request.answer_tool, **fields, "parameters": schema})
    if functions:
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    if request.mode != "tool":
        return
    if endpoint.tool_choice == "auto":
        yield f"{endpoint.name} cannot force a tool call, so the model was free to answer in plain text."
    elif endpoint.tool_choice == "required" or request.tools:  # Naming one would block look-ups.
        body["tool_choice"] = "required"
    else:
        body["tool_choice"] = {"type": "function", "function": {"name": request.answer_tool}}


def _with_extras(body: dict[str, Any], extras: dict[str, Any]) -> dict[str, Any]:
    """Apply the recipe's `extra_body`. Its tools are offered beside the recipe's own."""
    if isinstance(extras.get("tools"), list):
        extras = extras | {"tools": [*body.get("tools", ()), *extras["tools"]]}
    return dict(apply_patch(body, extras))


def _overrides(key: str, plain: dict[str, Any], final: dict[str, Any]) -> bool:
    """Whether `extra_body` changed a value that comes from a setting, whose edits then have no effect."""
    if key not in plain or key in ("store", "stream_options", "provider", "tools"):
        return False
    return not same(apply_patch(final.get(key), plain[key]), final.get(key))


def _sendable(data: Json) -> Json:
    """A copy with attachments as data URLs, and lone surrogates, which servers refuse, as plain text."""
    if isinstance(data, str):
        return data.data_url() if isinstance(data, Attachment) else printable(data)
    if isinstance(data, Mapping):
        return {_sendable(key): _sendable(value) for key, value in data.items()}
    return [_sendable(item) for item in data] if isinstance(data, list | tuple) else data
