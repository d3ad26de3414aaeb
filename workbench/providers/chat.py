"""OpenAI's Chat Completions API, which most other providers and local servers also offer."""

from workbench.core.finish import read_finish_reason
from workbench.core.values import Json, dump
from workbench.providers.errors import ApiError
from workbench.providers.reply_builder import ReplyBuilder, pick

_SERVER_ERROR_REASONS = ("error", "abort", "insufficient_system_resource")


def read(data: Json, reply: ReplyBuilder, choice_index: int = 0) -> None:
    """Add a whole completion, or one event of a stream, to `reply`."""
    reply.model = pick(data, str, "model") or reply.model
    if usage := pick(data, dict, "usage") or pick(data, dict, "x_groq", "usage"):
        _read_usage(usage, reply)
    choices = pick(data, list, "choices")
    choice = choices[choice_index] if choices else None
    if error := pick(choice, dict, "error") or pick(choice, str, "error"):
        raise ApiError.from_body(error)
    delta = pick(choice, dict, "delta")
    message = None if delta is not None else pick(choice, dict, "message")
    if not (delta or message) and (text := pick(choice, str, "text")) is not None:
        message = {"content": text}  # The older Completions API.
    _read_message(delta or message or {}, reply)
    reason = (pick(choice, str, "finish_reason") or "").lower()
    if reason in _SERVER_ERROR_REASONS:
        raise ApiError("incomplete", f'its finish reason is "{reason}"')
    if reason or message is not None:
        reply.finish(read_finish_reason(reason))


def _read_message(message: dict[str, Json], reply: ReplyBuilder) -> None:
    # Some servers send the same reasoning under both names.
    reply.add_reasoning(pick(message, str, "reasoning_content") or pick(message, str, "reasoning"))
    reply.add_refusal(pick(message, str, "refusal"))
    content = message.get("content")
    if isinstance(content, list) and any(map(_is_content_part, content)):
        for part in content:
            is_reasoning = pick(part, str, "type") in ("thinking", "reasoning")
            (reply.add_reasoning if is_reasoning else reply.add_content)(pick(part, str, "text"))
            reply.add_reasoning(pick(part, str, "thinking"))
            reply.add_refusal(pick(part, str, "refusal"))
    elif content:  # Some gateways and loggers replace the text with its parsed value.
        reply.add_content(content if isinstance(content, str) else dump(content))
    for piece in pick(message, list, "tool_calls") or ():
        _read_call(piece, reply)
    if function := pick(message, dict, "function_call"):  # The older form of a tool call.
        _read_call({"function": function}, reply)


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
    prompt, completion = pick(usage, int, "prompt_tokens"), pick(usage, int, "completion_tokens")
    if not prompt:
        return  # No prompt is empty, so zeros mean that the server did not count.
    # Gemini counts its thinking tokens only in the total.
    thinking = max((pick(usage, int, "total_tokens") or 0) - prompt - (completion or 0), 0)
    reply.prompt_tokens = prompt
    reply.completion_tokens = (completion or 0) + thinking if thinking else completion
    reply.cached_tokens = pick(usage, int, "prompt_tokens_details", "cached_tokens") or 0
    reply.reasoning_tokens = pick(usage, int, "completion_tokens_details", "reasoning_tokens") or thinking
