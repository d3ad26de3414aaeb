"""Builds the HTTP body for a request, with a note for each setting that the endpoint does not support."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from workbench.core.attachments import Attachment
from workbench.core.messages import Api, EndpointError, Message, Request
from workbench.core.values import Json, dump, printable, same
from workbench.endpoints.caching import add_marks, is_worth_caching
from workbench.endpoints.presets import PRESETS, Endpoint
from workbench.endpoints.resolve import find_model
from workbench.errors import WorkbenchError
from workbench.providers import anthropic
from workbench.providers.bodies import APIS
from workbench.providers.fields import apply_patch, without
from workbench.schema.references import count_properties
from workbench.schema.strict import Dialect, for_request, is_object, to_strict, wrap

_NEED_THE_WORD_JSON = ("openai", "azure", "groq", "deepseek")
_OPTIONAL_SETTINGS = ("temperature", "top_p", "seed", "stop", "reasoning_effort", "logprobs")

_AZURE_PROPERTIES, _AZURE_LEVELS = 100, 5


@dataclass(frozen=True, slots=True, kw_only=True)
class PreparedRequest:
    """One HTTP request. It never contains the API key, which is sent in a header."""

    path: str
    body: dict[str, Any]
    notes: tuple[str, ...]
    wrapped: bool  # Whether the answer was requested inside {"value": …}.
    optional: Mapping[str, Json] = field(default_factory=dict)  # What was sent, of what may be refused.

    @property
    def sdk_arguments(self) -> dict[str, Any]:
        """The body as arguments of the API's own SDK, which takes other fields only inside `extra_body`."""
        known = next(api.SDK_ARGUMENTS for api in APIS.values() if self.path == api.PATH)
        arguments = {name: value for name, value in self.body.items() if name in known}
        extras = without(self.body, *known)
        return arguments | {"extra_body": extras} if extras else arguments


def endpoint_for(endpoint: Endpoint, model: str, request: Request) -> Endpoint:
    """The endpoint with the request's own choice of API, token parameter and streaming."""
    changes: dict[str, Any] = {}
    if request.api in endpoint.apis:
        changes |= {"api": request.api, "cache_api": None}
    elif endpoint.cache_api and _suits_either_api(request) and is_worth_caching(model, request):
        changes["api"] = endpoint.cache_api
    if (endpoint.family, changes.get("api", endpoint.api)) == ("deepseek", "responses"):
        changes["strict"] = True  # Only its Chat Completions API lacks strict mode.
    if request.token_parameter:
        changes["token_parameter"] = request.token_parameter
    if not request.stream:
        changes["stream"] = False
    return replace(endpoint, **changes) if changes else endpoint


def _suits_either_api(request: Request) -> bool:
    """Whether Anthropic's two APIs would treat these settings alike."""
    has_extras = bool(request.extra_body) or request.send_schema_as is not None
    return not has_extras and request.reasoning_effort is None and (request.temperature or 0) <= 1


def prepare_request(endpoint: Endpoint, model: str, request: Request) -> PreparedRequest:
    """Build the body in the Chat Completions format, convert it to the endpoint's API, and add the extras."""
    body: dict[str, Any] = {"model": model, "messages": [dict(message) for message in request.messages]}
    notes = list(_add_settings(endpoint, request, body))
    optional = {name: body[name] for name in _OPTIONAL_SETTINGS if name in body}
    if add_marks(endpoint, model, request, body):
        optional["cache_marks"] = True
    keeps_reasoning = endpoint.api == "responses" and endpoint.family in ("openai", "azure")
    if request.tools and keeps_reasoning and "encrypted_reasoning" not in endpoint.refused:
        body["include"] = optional["encrypted_reasoning"] = ["reasoning.encrypted_content"]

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
        schema = to_strict(schema, _strict_dialect(endpoint, model), model=model).schema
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
    notes += _adjust_for_provider(endpoint, request, body)

    api = APIS[endpoint.api]
    body = api.from_chat(_sendable(body))
    if request.api in (None, endpoint.api):
        plain, body = body, _with_extras(body, _sendable(dict(request.extra_body)))
        if overridden := [key for key in request.extra_body if _overrides(key, plain, body)]:
            notes.append(
                f"extra_body replaced what the recipe's other settings gave for {', '.join(overridden)}."
            )
    else:
        left_out = ", and extra_body was left out" if request.extra_body else ""
        notes.append(f"{endpoint.name} was sent the {endpoint.api} API instead of {request.api}{left_out}.")
    return PreparedRequest(path=api.PATH, body=body, notes=tuple(notes), wrapped=wrapped, optional=optional)


def strict_rules(model: str, api: Api | None) -> tuple[Dialect, str] | None:
    """The dialect for `ENDPOINT/NAME`, and the name there. None if the endpoint has no strict mode."""
    if model.startswith("local/"):
        return None
    try:
        endpoint, name = find_model(model, None)
    except WorkbenchError:  # A bare name, whose server is given later as a base URL.
        endpoint, name = Endpoint(name=model, base_url=None), model
    endpoint = endpoint_for(endpoint, name, Request(messages=(), api=api))
    return (_strict_dialect(endpoint, name), name) if endpoint.strict else None


def _strict_dialect(endpoint: Endpoint, model: str) -> Dialect:
    """Whose rules for strict mode apply. A gateway passes the schema on to the model's own provider."""
    if "anthropic" in (endpoint.family, endpoint.api) or "claude" in model.lower():
        return "anthropic"
    is_openai_itself = endpoint.base_url == PRESETS["openai"].base_url
    return "openai" if is_openai_itself and not model.startswith("ft:") else "compatible"


def _add_settings(endpoint: Endpoint, request: Request, body: dict[str, Any]) -> Iterator[str]:
    for name in _OPTIONAL_SETTINGS:
        value = getattr(request, name)
        if value is None or value is False:
            continue
        if name in endpoint.refused:
            setting = name if name == "temperature" else f"{name} setting"
            yield f"The {setting} was left out: {endpoint.name} refuses it for this model."
        elif name in APIS[endpoint.api].UNSUPPORTED:
            yield f"The {name} setting was left out: the {endpoint.api} API does not have it."
        else:
            body[name] = value
    if request.max_tokens is not None:
        body[endpoint.token_parameter] = request.max_tokens
    elif endpoint.api == "anthropic":
        limit = anthropic.default_max_tokens(body["model"])
        yield f"Anthropic's API needs a token limit, so {limit:,} was sent."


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
    if isinstance(data, dict):
        return {printable(key): _sendable(value) for key, value in data.items()}
    if isinstance(data, str):
        return data.data_url() if isinstance(data, Attachment) else printable(data)
    return [_sendable(item) for item in data] if isinstance(data, list | tuple) else data


def _adjust_for_provider(endpoint: Endpoint, request: Request, body: dict[str, Any]) -> Iterator[str]:
    """Edit a Chat Completions body for its provider, and yield notes for the user."""
    strict = request.mode == "strict"
    match endpoint.family:
        case "openrouter":
            # Without this, OpenRouter may choose a host that ignores the format or the tools.
            body["provider"] = {"require_parameters": True}
        case "groq" if "response_format" in body:
            body.pop("stream", None)
            body.pop("stream_options", None)
        case "deepseek":
            yield from _adjust_deepseek_thinking(endpoint, request, body)
        case "llamacpp" if strict:
            yield "llama.cpp skips keywords that it does not know, and never shows the model the schema."
        case "azure" if strict and _beyond_azure(request.schema):
            yield (
                f"The schema exceeds the {_AZURE_PROPERTIES} properties or {_AZURE_LEVELS} levels "
                "that Azure documents for strict mode."
            )
        case "ollama" if strict and body["model"].endswith("cloud"):
            yield "Ollama's cloud models do not enforce the schema."


def _adjust_deepseek_thinking(endpoint: Endpoint, request: Request, body: dict[str, Any]) -> Iterator[str]:
    is_chosen = request.reasoning_effort is not None or not {"thinking", "reasoning"}.isdisjoint(
        request.extra_body
    )
    if ("tools" in body or "temperature" in body) and not is_chosen:
        if endpoint.api == "responses":
            body["reasoning_effort"] = "none"
        else:
            body["thinking"] = {"type": "disabled"}
        yield "Thinking was switched off: it makes DeepSeek ignore temperature and refuse forced tools."
    elif endpoint.api == "chat":
        for message in body["messages"]:
            if message.get("tool_calls"):  # The field is required even where the model did not think.
                message.setdefault("reasoning_content", "")


def _beyond_azure(schema: Json) -> bool:
    properties, levels = count_properties(schema)
    return properties > _AZURE_PROPERTIES or levels > _AZURE_LEVELS
