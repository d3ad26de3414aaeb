"""What a logged request says about its reply: the input, the instructions and the schema."""

from workbench.core.values import Json
from workbench.logs.calls import Record, at, first, parsed
from workbench.logs.messages import chat_messages, role_of, text_of

# Only these are kept, because logging tools record their own options, and even keys, next to them.
_SETTINGS = (
    "model", "temperature", "top_p", "max_tokens", "max_completion_tokens", "seed", "stop",
    "reasoning_effort", "frequency_penalty", "presence_penalty", "response_format", "tools", "tool_choice",
    "parallel_tool_calls",
)  # fmt: skip


def chat_request(messages: Json, *sources: Json) -> Record | None:
    """A Chat Completions body, from a conversation and the settings in `sources`. The first source wins."""
    request: Record = {}
    for source in map(parsed, reversed(sources)):
        if isinstance(source, dict):
            request |= {
                key: parsed(source[key]) for key in _SETTINGS if source.get(key) not in (None, "", [])
            }
            if schema := format_schema(source):
                request["response_format"] = response_format(schema, parsed(source.get("response_format")))
    if isinstance(request.get("tools"), list):
        request["tools"] = list(map(_chat_tool, request["tools"]))
    conversation = chat_messages(messages)
    if system := next(
        filter(None, (first(parsed(source), "system", "instructions") for source in sources)), None
    ):
        conversation = [*chat_messages([{"role": "system", "content": system}]), *conversation]
    return (request | {"messages": conversation} if conversation else request) or None


def response_format(schema: Json, stated: Json = None) -> Record:
    if at(stated, "json_schema", "schema"):
        return dict(stated)
    return {"type": "json_schema", "json_schema": {"name": "response", "schema": schema}}


def format_schema(request: Json) -> Json:
    """The schema that the request asks the reply's text to follow."""
    return (
        at(parsed(request.get("response_format")), "json_schema", "schema")
        or at(request, "text", "format", "schema")
        or at(request, "output_config", "format", "schema")
        or at(request, "output_format", "schema")
    )


def reply_schema(request: Record, tool: str | None) -> Json:
    """The schema for a call to `tool` or, with None, for a reply in text."""
    if tool is None and (schema := format_schema(request)):
        return schema
    listed = first(request, "tools", "functions")
    tools = [at(_chat_tool(each), "function") for each in listed] if isinstance(listed, list) else []
    if tool is None:  # Text in place of a tool call is a failure only if the call was required.
        choice = first(request, "tool_choice", "function_call")
        is_required = (at(choice, "type") or choice) in ("required", "any") and len(tools) == 1
        tool = at(tools[0], "name") if is_required else at(choice, "name") or at(choice, "function", "name")
    return next((at(each, "parameters") for each in tools if tool and at(each, "name") == tool), None)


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
