"""OpenAI's chat completions, Responses objects, Batch output and fine-tuning files."""

from itertools import zip_longest

from workbench.core.messages import Api
from workbench.core.values import Json, value_at
from workbench.logs.calls import (
    Call,
    LogFormat,
    Output,
    Record,
    Usage,
    failed,
    first,
    parsed,
    read_usage,
    skipped,
)
from workbench.logs.messages import are_parts, message_outputs, role_of
from workbench.logs.requests import chat_request
from workbench.providers.bodies import APIS, read_body, why_unfinished
from workbench.providers.chat import stated_cost
from workbench.providers.errors import ApiError
from workbench.providers.reply_builder import ReplyBuilder, tokens_of

_ITEM_FIELDS = {"message": "content", "function_call": "arguments", "reasoning": "summary"}
_RESPONSE_SETTINGS = ("model", "instructions", "text", "tools", "tool_choice", "temperature")
_TRAINING_KEYS = {
    "messages", "contents", "conversations", "tools", "functions", "parallel_tool_calls", "system", "id",
    "metadata",
}  # fmt: skip


def provider_call(api: str, body: Record) -> Call:
    """Read a response body with the same code that reads it from a live endpoint."""
    item_types = (value_at(item, "type") for item in body.get("output") or ())
    if why_unfinished(body) and "function_call" not in item_types:
        raise skipped("unfinished turn")
    try:
        replies = read_body(api, body)
    except ApiError as error:
        raise failed(error.body or error.detail) from None
    usage = read_usage(first(body, "usage", "usage_metadata"))
    return Call(
        _outputs(replies),
        model=body.get("model"),
        time=first(body, "created", "created_at"),
        usage=usage,
        cost=stated_cost(body.get("usage")),
    )


def provider_stream(api: Api, events: list[Json]) -> Call:
    reply = ReplyBuilder()
    try:
        for event in events:
            APIS[api].read(event, reply)
    except ApiError as error:
        raise failed(error.body or error.detail) from None
    tokens = Usage(
        reply.prompt_tokens, reply.completion_tokens, reply.cached_tokens, reply.cache_write_tokens
    )
    usage = None if reply.prompt_tokens is None else tokens
    return Call(_outputs([reply]), model=reply.model, usage=usage, cost=reply.cost)


def _outputs(replies: list[ReplyBuilder]) -> list[Output]:
    return [
        Output(text, reply.finish_reason, call.name if call else None, tokens_of(text, reply.tokens))
        for reply in replies
        for text, call in zip_longest(reply.logged_texts, reply.calls.values())
    ]


def is_response_item(item: Json) -> bool:
    return isinstance(item, dict) and _ITEM_FIELDS.get(str(item.get("type"))) in item


def _read_chat(record: Record) -> Call | None:
    choices = record.get("choices")
    if record.get("object") == "embedding" or value_at(record, "data", 0, "object") == "embedding":
        raise skipped("embedding")
    has_choices = isinstance(choices, list) and any(map(_is_choice, choices))
    if record.get("object") != "chat.completion" and not has_choices:
        return None
    call = provider_call("chat", record)
    if first(record, "response_format", "tools"):  # A stored completion repeats its request's settings.
        call.request = chat_request(None, record)
    return call


def _is_choice(choice: Json) -> bool:
    return isinstance(choice, dict) and not choice.keys().isdisjoint(("message", "finish_reason", "delta"))


def _read_response(record: Record) -> Call | None:
    output = record.get("output")
    has_items = isinstance(output, list) and (any(map(is_response_item, output)) or are_parts(output))
    if record.get("object") != "response" and not ("status" in record and has_items):
        return None
    request = {key: record[key] for key in _RESPONSE_SETTINGS if record.get(key) not in (None, [])}
    return provider_call("responses", record).with_defaults(request=request or None)


def _read_batch(record: Record) -> Call | None:
    response = parsed(record["response"]) if "custom_id" in record else record["response"]
    if not isinstance(response, dict) or "body" not in response:
        return None
    body, status = parsed(response["body"]), response.get("status_code") or 200
    if not ("custom_id" in record or "status_code" in response or first(body, "choices", "object", "error")):
        return None  # A reply with a field named "body", such as an email.
    if record.get("error") or str(status) != "200" or body.get("error"):
        raise failed(record.get("error") or body or f"status {status}")
    return _read_chat(body) or _read_response(body) or provider_call("responses", body)


def _read_training_example(record: Record) -> Call | None:
    messages = parsed(first(record, "messages", "contents", "conversations"))
    if not isinstance(messages, list) or role_of(last := value_at(messages, -1)) is None:
        return None
    if role_of(last) != "assistant" or last.get("weight") == 0:
        if record.keys() <= _TRAINING_KEYS:
            raise skipped("conversation that does not end with an answer")
        return None  # The reply may be in another column.
    return Call(message_outputs(last), request=chat_request(messages[:-1], record))


CHAT = LogFormat("chat completions", ("choices", "object"), _read_chat)
RESPONSES = LogFormat("OpenAI Responses", ("object", "status output"), _read_response)
BATCH = LogFormat("OpenAI Batch output", ("response",), _read_batch)
FINE_TUNING = LogFormat(
    "fine-tuning examples", ("messages", "contents", "conversations"), _read_training_example
)
