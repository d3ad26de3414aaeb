"""OpenAI's Chat Completions API, which most other providers and local servers also offer."""

from typing import Any

from workbench.core.values import Json, text_or_json
from workbench.providers.errors import ApiError
from workbench.providers.fields import pick, without
from workbench.providers.reply_builder import ReplyBuilder, model_mistake

PATH = "/chat/completions"
UNSUPPORTED = ()
SDK_ARGUMENTS = (
    "model", "messages", "temperature", "top_p", "seed", "stop", "max_tokens", "max_completion_tokens",
    "reasoning_effort", "logprobs", "top_logprobs", "response_format", "tools", "tool_choice",
    "parallel_tool_calls", "frequency_penalty", "presence_penalty", "store", "metadata", "user",
)  # fmt: skip

_ONLY_OTHER_APIS = ("field", "thinking_blocks", "reasoning_items")  # Keys of a message.
_PLAIN_KEYS = frozenset({"role", "content"})
_SERVER_ERROR_REASONS = ("error", "abort", "insufficient_system_resource")


def read(data: Json, reply: ReplyBuilder, choice_index: int = 0) -> None:
    """Add a whole completion, or one event of a stream, to `reply`."""
    reply.model = pick(data, str, "model") or reply.model
    reply.fingerprint = pick(data, str, "system_fingerprint") or reply.fingerprint
    reply.read_tier(data)
    if usage := pick(data, dict, "usage") or pick(data, dict, "x_groq", "usage"):
        _read_usage(usage, reply)
    choice = _choice(pick(data, list, "choices") or [], choice_index)
    if model_mistake(native := pick(choice, str, "native_finish_reason")):  # OpenRouter calls it an error.
        choice = without(choice, "error") | {"finish_reason": native}
    if error := pick(choice, dict, "error") or pick(choice, str, "error"):
        raise ApiError.from_body(error)
    delta = pick(choice, dict, "delta")
    message = None if delta is not None else pick(choice, dict, "message")
    if not (delta or message) and (text := pick(choice, str, "text")) is not None:
        message = {"content": text}  # The older Completions API.
    _read_message(delta or message or {}, reply)
    reply.add_logprobs(pick(choice, list, "logprobs", "content"))
    reason = (pick(choice, str, "finish_reason") or "").lower()
    if reason in _SERVER_ERROR_REASONS:
        raise ApiError("incomplete", f'its finish reason is "{reason}"')
    if reason or message is not None:
        reply.finish(reason)


def _choice(choices: list[Json], index: int) -> Json:
    """A whole completion lists every choice. A stream's event has only some, each with its index."""
    if choices and pick(choices[0], dict, "delta") is not None:
        return next((each for each in choices if (pick(each, int, "index") or 0) == index), None)
    return choices[index] if index < len(choices) else None


def _read_message(message: dict[str, Json], reply: ReplyBuilder) -> None:
    # Most events of a stream, and most whole replies, are nothing but text.
    is_plain = len(message) == 1 or not any(map(message.get, message.keys() - _PLAIN_KEYS))
    if is_plain and type(text := message.get("content")) is str:
        reply.add_content(text)
        return
    # Some servers send the same reasoning under both names.
    reply.add_reasoning(pick(message, str, "reasoning_content") or pick(message, str, "reasoning"))
    if pick(message, str, "reasoning_content"):
        reply.sends_reasoning_back = True
    reply.add_refusal(pick(message, str, "refusal"))
    for detail in pick(message, list, "reasoning_details") or ():
        _add_reasoning_detail(pick(detail, dict) or {}, reply.send_back.setdefault("reasoning_details", []))
    content = message.get("content")
    if isinstance(content, list) and any(map(_is_content_part, content)):
        for part in content:
            is_reasoning = pick(part, str, "type") in ("thinking", "reasoning")
            (reply.add_reasoning if is_reasoning else reply.add_content)(pick(part, str, "text"))
            reply.add_reasoning(pick(part, str, "thinking"))
            reply.add_refusal(pick(part, str, "refusal"))
    elif content:  # Some gateways and loggers replace the text with its parsed value.
        reply.add_content(text_or_json(content))
    for piece in pick(message, list, "tool_calls") or ():
        _read_call(piece, reply)
    if function := pick(message, dict, "function_call"):  # The older form of a tool call.
        _read_call({"function": function}, reply)


def _add_reasoning_detail(detail: dict[str, Json], details: list[Json]) -> None:
    """OpenRouter streams a block of reasoning text in pieces, but wants it back whole."""
    last = details[-1] if details else {}
    key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(str(detail.get("type")))
    is_same_block = all(last.get(name) == detail.get(name) for name in ("type", "index"))
    if key and is_same_block and not last.get("signature"):
        text = (pick(last, str, key) or "") + (pick(detail, str, key) or "")
        last.update({name: value for name, value in detail.items() if value}, **{key: text})
    else:
        details.append(dict(detail))


def _is_content_part(part: Json) -> bool:
    kind = pick(part, str, "type")
    return kind in ("text", "output_text", "thinking", "reasoning", "refusal") and (
        kind in part or "text" in part
    )


def _read_call(piece: Json, reply: ReplyBuilder) -> None:
    index, call_id = pick(piece, int, "index"), pick(piece, str, "id")
    function = pick(piece, dict, "function") or {}
    name, arguments = pick(function, str, "name"), function.get("arguments")
    # In a stream, `index` says which call a piece belongs to. Gemini omits it and Ollama has sent 0 for
    # every call, so a named piece also starts a new call if its id is new, or it has no id and no index.
    key = next((key for key in reversed(reply.calls) if isinstance(key, tuple) and key[0] == index), None)
    is_another = key is not None and (call_id != reply.calls[key].id if call_id else index is None)
    if key is None or (name and reply.calls[key].name and is_another):
        key = (index, len(reply.calls))
    call = reply.add_call(key, id=call_id, name=name, arguments=arguments)
    call.extra = pick(piece, dict, "extra_content") or call.extra


def _read_usage(usage: Json, reply: ReplyBuilder) -> None:
    """A later report replaces an earlier one, because Gemini sends running totals in every event."""
    reply.cost = stated_cost(usage)
    prompt, completion = pick(usage, int, "prompt_tokens"), pick(usage, int, "completion_tokens")
    if not prompt:
        return  # No prompt is empty, so zeros mean that the server did not count.
    # Gemini counts its thinking tokens only in the total.
    thinking = max((pick(usage, int, "total_tokens") or 0) - prompt - (completion or 0), 0)
    reply.prompt_tokens = prompt
    reply.completion_tokens = (completion or 0) + thinking if thinking else completion
    cached = pick(usage, int, "prompt_tokens_details", "cached_tokens")
    reply.cached_tokens = cached or pick(usage, int, "prompt_cache_hit_tokens") or 0  # DeepSeek's name.
    reply.cache_write_tokens = pick(usage, int, "prompt_tokens_details", "cache_write_tokens") or 0
    reply.reasoning_tokens = pick(usage, int, "completion_tokens_details", "reasoning_tokens") or thinking


def stated_cost(usage: Json) -> float | None:
    """The charge that OpenRouter reports. With the user's own provider key, that bill is added to it."""
    if not isinstance(usage, dict) or "cost" not in usage:
        return None
    amounts: list[Json] = [usage["cost"]]
    if pick(usage, bool, "is_byok"):
        amounts.append((pick(usage, dict, "cost_details") or {}).get("upstream_inference_cost"))
    is_known = all(type(amount) in (int, float) and 0 <= amount < 1e9 for amount in amounts)
    return float(sum(amounts)) if is_known else None


def from_chat(chat: dict[str, Any]) -> dict[str, Any]:
    """Requests are built in this API's format, apart from the message keys that only other APIs use."""
    return chat | {"messages": [without(message, *_ONLY_OTHER_APIS) for message in chat["messages"]]}


def to_chat(body: dict[str, Any]) -> dict[str, Any]:
    return body
