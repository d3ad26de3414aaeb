"""Reading Chat Completions: a whole reply, or one event of a stream."""

from workbench.core.finish import read_finish_reason
from workbench.core.values import Json, dump
from workbench.providers.faults import Fault
from workbench.providers.reply_builder import Draft, pick

_SERVER_GAVE_UP = ("error", "abort", "insufficient_system_resource")


def read(data: Json, draft: Draft) -> None:
    draft.model = pick(data, str, "model") or draft.model
    if usage := pick(data, dict, "usage") or pick(data, dict, "x_groq", "usage"):
        _read_usage(usage, draft)
    choice = next(iter(pick(data, list, "choices") or ()), None)
    if error := pick(choice, dict, "error"):
        raise Fault.from_error(error)
    delta = pick(choice, dict, "delta")
    whole = None if delta is not None else pick(choice, dict, "message")
    _read_message(delta or whole, draft)
    reason = (pick(choice, str, "finish_reason") or "").lower()
    if reason in _SERVER_GAVE_UP:
        raise Fault("broken", f"finish_reason was {reason}")
    if reason or whole is not None:
        draft.finish(read_finish_reason(reason))


def _read_message(message: Json, draft: Draft) -> None:
    # Some servers send the same reasoning under both names.
    draft.add_reasoning(pick(message, str, "reasoning_content") or pick(message, str, "reasoning"))
    draft.add_content(pick(message, str, "content"))
    draft.add_refusal(pick(message, str, "refusal"))
    for part in pick(message, list, "content") or ():
        is_thought = pick(part, str, "type") in ("thinking", "reasoning")
        (draft.add_reasoning if is_thought else draft.add_content)(pick(part, str, "text"))
        draft.add_reasoning(pick(part, str, "thinking"))
        draft.add_refusal(pick(part, str, "refusal"))
    for piece in pick(message, list, "tool_calls") or ():
        _read_call(piece, draft)


def _read_call(piece: Json, draft: Draft) -> None:
    index, call_id, name = (
        pick(piece, int, "index"),
        pick(piece, str, "id"),
        pick(piece, str, "function", "name"),
    )
    # Calls are told apart by their index. Gemini sends none, and Ollama has sent 0 for all of them:
    # there a new id, or a name with neither, starts a new call.
    key = next((key for key in reversed(draft.calls) if isinstance(key, tuple) and key[0] == index), None)
    if key is None or (name and draft.calls[key].name and _is_another(draft.calls[key].id, call_id, index)):
        key = (index, len(draft.calls))
    parsed = pick(piece, dict, "function", "arguments")
    arguments = pick(piece, str, "function", "arguments") if parsed is None else dump(parsed)
    call = draft.add_call(key, id=call_id, name=name, arguments=arguments)
    call.extra = pick(piece, dict, "extra_content") or call.extra


def _is_another(current_id: str, new_id: str | None, index: int | None) -> bool:
    return new_id != current_id if new_id else index is None


def _read_usage(usage: Json, draft: Draft) -> None:
    """The last report stands: Gemini repeats running totals in every event."""
    prompt, completion = pick(usage, int, "prompt_tokens"), pick(usage, int, "completion_tokens")
    if not prompt:
        return  # No request is empty, so zeros are a server's placeholder.
    unreported = (pick(usage, int, "total_tokens") or 0) - prompt - (completion or 0)  # Gemini's thinking.
    draft.prompt_tokens = prompt
    draft.completion_tokens = (completion or 0) + unreported if unreported > 0 else completion
    draft.cached_tokens = pick(usage, int, "prompt_tokens_details", "cached_tokens") or 0
    draft.reasoning_tokens = pick(usage, int, "completion_tokens_details", "reasoning_tokens") or max(
        unreported, 0
    )
