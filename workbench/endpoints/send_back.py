"""Returns a provider's own fields with its tool calls, such as signatures and reasoning blocks.

Gemini, OpenRouter, DeepSeek and Anthropic reject a conversation whose tool calls come back without them.
They are kept for each model, apart from the messages, so that they never reach another provider.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from workbench.core.messages import Message, Request
from workbench.core.values import Json, dump
from workbench.providers.fields import pick, without
from workbench.providers.reply_builder import ReplyBuilder

_MAX_REPLIES = 4096  # Far more than the runs in progress can need. The oldest are dropped first.


@dataclass(frozen=True, slots=True)
class _Kept:
    fields: dict[str, Json]  # For the assistant's message.
    signatures: dict[str, Json]  # For each call, by its id.
    tools: int  # A digest of the tools and schema that the model had when it thought.


class ProviderFields:
    def __init__(self) -> None:
        self._by_reply: dict[int, _Kept] = {}

    def remember(self, request: Request, reply: ReplyBuilder) -> None:
        signatures = {call.id: call.extra for call in reply.calls.values() if call.extra}
        fields = dict(reply.send_back)
        if reply.sends_reasoning_back:
            fields["reasoning_content"] = reply.reasoning
        if reply.lookups and (fields or signatures):
            self._by_reply[_key(request.messages, reply.lookups[0].id)] = _Kept(
                fields, signatures, _tools(request)
            )
            if len(self._by_reply) > _MAX_REPLIES:
                del self._by_reply[next(iter(self._by_reply))]

    def restore(self, request: Request) -> Request:
        if not self._by_reply:
            return request
        restored = list(request.messages)
        for index, message in enumerate(request.messages):
            calls = message.get("tool_calls")
            kept = self._by_reply.get(_key(request.messages[:index], calls[0]["id"])) if calls else None
            if kept is None:
                continue
            signed = [
                {**call, "extra_content": kept.signatures[call["id"]]}
                if call["id"] in kept.signatures
                else call
                for call in message["tool_calls"]
            ]
            restored[index] = {**message, **_still_valid(kept, request), "tool_calls": signed}
        return replace(request, messages=tuple(restored))


def _still_valid(kept: _Kept, request: Request) -> dict[str, Json]:
    """Claude refuses a thinking block once the tools have changed.

    With a fixed thinking budget, which only its older models take, it requires the block instead.
    """
    has_fixed_budget = pick(dict(request.extra_body), str, "thinking", "type") == "enabled"
    if kept.tools == _tools(request) or has_fixed_budget:
        return kept.fields
    return without(kept.fields, "thinking_blocks")


def _tools(request: Request) -> int:
    return hash(dump([[tool.name for tool in request.tools], request.schema]))


def _key(earlier: Sequence[Message], call_id: str) -> int:
    """Some models number their calls from 0 in every reply, so the id alone does not identify one."""
    return hash(dump([list(earlier), call_id]))
