"""Builds the HTTP body for a request, with a note for each setting that the endpoint does not support."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from workbench.core.messages import ANSWER_TOOL, EndpointError, Message, Request
from workbench.core.values import Json, dump, printable
from workbench.endpoints import quirks
from workbench.endpoints.presets import Endpoint
from workbench.providers import responses
from workbench.schema.object_root import is_object, wrap

_NEED_THE_WORD_JSON = ("openai", "azure", "groq", "deepseek")


@dataclass(frozen=True, slots=True, kw_only=True)
class PreparedRequest:
    """One HTTP request. It never contains the API key, which is sent in a header."""

    path: str
    body: dict[str, Any]
    notes: tuple[str, ...]
    wrapped: bool  # Whether the answer was requested inside {"value": …}.


def prepare_request(endpoint: Endpoint, model: str, request: Request) -> PreparedRequest:
    notes: list[str] = []
    body: dict[str, Any] = {"model": model, "messages": [dict(message) for message in request.messages]}
    if request.temperature is not None and endpoint.temperature:
        body["temperature"] = request.temperature
    elif request.temperature is not None:
        notes.append(f"The temperature was left out: {endpoint.name} refuses it for this model.")
    if request.max_tokens is not None:
        body[endpoint.token_parameter] = request.max_tokens

    schema = dict(request.schema or {"type": "object"})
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
    wrapped = mode in ("strict", "tool") and not is_object(schema)
    if wrapped:
        schema = wrap(schema)
        notes.append('This mode takes only an object, so the answer was asked for inside {"value": …}.')

    if mode == "strict":
        body["response_format"] = _schema_format(schema, strict=True)
    elif mode == "json":
        notes += _ask_for_json(endpoint, schema, body)
    notes += _offer_tools(endpoint, request, schema, body)
    if endpoint.stream:
        body["stream"] = True
        if endpoint.stream_usage:
            body["stream_options"] = {"include_usage": True}
    notes += quirks.adjust(endpoint, request, body)
    path = "/chat/completions"
    if endpoint.api == "responses":
        path, body = "/responses", responses.from_chat(body)
    return PreparedRequest(path=path, body=_sendable(body), notes=tuple(notes), wrapped=wrapped)


def _schema_format(schema: Json, *, strict: bool) -> Json:
    return {"type": "json_schema", "json_schema": {"name": "answer", "strict": strict, "schema": schema}}


def _ask_for_json(endpoint: Endpoint, schema: Json, body: dict[str, Any]) -> Iterator[str]:
    if "object" not in schema.get("type", "object"):
        yield "JSON mode was left off, because it allows only objects and the schema has another type."
    elif endpoint.json_mode == "none":
        yield f"{endpoint.name} has no JSON mode for this model, so only the prompt asked for JSON."
    elif endpoint.json_mode == "json_schema":
        body["response_format"] = _schema_format({"type": "object"}, strict=False)
        yield f"{endpoint.name} has no JSON mode, so it was given a schema that allows any object."
    else:
        body["response_format"] = {"type": "json_object"}
        prompt = dump([message.get("content") for message in body["messages"]])
        if endpoint.family in _NEED_THE_WORD_JSON and "json" not in prompt.lower():
            reminder: Message = {"role": "system", "content": "Reply in JSON."}
            body["messages"].insert(0, reminder)
            yield '"Reply in JSON." was added: JSON mode is refused unless the prompt contains that word.'


def _offer_tools(endpoint: Endpoint, request: Request, schema: Json, body: dict[str, Any]) -> Iterator[str]:
    functions = [
        {"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)}
        for tool in request.tools
    ]
    if request.mode == "tool":
        functions.append({"name": ANSWER_TOOL, "description": "Give the final answer.", "parameters": schema})
    if functions:
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    if request.mode != "tool":
        return
    if endpoint.tool_choice == "auto":
        yield f"{endpoint.name} cannot force a tool call, so the model was free to answer in plain text."
    elif endpoint.tool_choice == "required" or request.tools:  # Naming one would block look-ups.
        body["tool_choice"] = "required"
    else:
        body["tool_choice"] = {"type": "function", "function": {"name": ANSWER_TOOL}}


def _sendable(data: Json) -> Json:
    """A copy with lone surrogates replaced by plain text. Servers refuse them even as JSON escapes."""
    if isinstance(data, str):
        return printable(data)
    if isinstance(data, dict):
        return {_sendable(key): _sendable(value) for key, value in data.items()}
    return [_sendable(item) for item in data] if isinstance(data, list | tuple) else data
