"""What a logged request says about its reply: the input, the instructions and the schema."""

from workbench.core.values import Json, value_at
from workbench.logs.calls import Record, first, parsed
from workbench.logs.messages import chat_messages, role_of, text_of
from workbench.providers.request import RequestBody

# Only these are kept, because logging tools record their own options, and even keys, next to them.
_SETTINGS = (
    "model", "temperature", "top_p", "max_tokens", "max_completion_tokens", "seed", "stop",
    "reasoning_effort", "frequency_penalty", "presence_penalty", "response_format", "tools", "tool_choice",
    "parallel_tool_calls",
)  # fmt: skip


def chat_request(messages: Json, *sources: Json) -> Record | None:
    """A Chat Completions body, from a conversation and the settings in `sources`. The first source wins."""
    request: Record = {}
    settings = [source for source in map(parsed, sources) if isinstance(source, dict)]
    for source in reversed(settings):
        request |= {key: parsed(source[key]) for key in _SETTINGS if source.get(key) not in (None, "", [])}
        if (form := _read(source).format) and form.schema:
            request["response_format"] = response_format(form.schema, parsed(source.get("response_format")))
    if isinstance(request.get("tools"), list):
        request["tools"] = list(map(_chat_tool, request["tools"]))
    conversation = chat_messages(messages)
    if system := next(filter(None, (first(source, "system", "instructions") for source in settings)), None):
        conversation = [*chat_messages([{"role": "system", "content": system}]), *conversation]
    return (request | {"messages": conversation} if conversation else request) or None


def response_format(schema: Json, stated: Json = None) -> Record:
    if value_at(stated, "json_schema", "schema"):
        return dict(stated)
    return {"type": "json_schema", "json_schema": {"name": "response", "schema": schema}}


def reply_schema(request: Record, tool: str | None) -> Json:
    """The schema for a call to `tool` or, with None, for a reply in text."""
    asked = _read(request)
    form = asked.tools.get(tool) if tool else asked.answer_format
    return form.schema if form else None


def _read(request: Record) -> RequestBody:
    """Some tools log a format or a tool's schema as JSON text."""
    fields = {"response_format": parsed(request.get("response_format"))}
    for key in ("tools", "functions"):
        if isinstance(request.get(key), list):
            fields[key] = list(map(_chat_tool, request[key]))
    return RequestBody(request | fields)


def user_text(request: Record) -> str | None:
    """The text of the last user message."""
    messages = first(request, "messages", "input", "prompt")
    if not isinstance(messages, list):
        return messages if isinstance(messages, str) else None
    return next(filter(None, (text_of(each) for each in reversed(messages) if role_of(each) == "user")), None)


def system_text(request: Record) -> str:
    messages = first(request, "messages", "input")
    listed = messages if isinstance(messages, list) else []
    texts = [text_of({"content": first(request, "system", "instructions")})]
    texts += [text_of(each) for each in listed if role_of(each) in ("system", "developer")]
    return "\n\n".join(filter(None, texts))


def _chat_tool(tool: Json) -> Json:
    schema = parsed(first(tool, "parameters", "input_schema"))
    if schema is None:
        return tool  # It has the Chat Completions form already, or is one of a provider's own tools.
    described = {key: tool[key] for key in ("name", "description") if tool.get(key)}
    return {"type": "function", "function": described | {"parameters": schema}}
