"""Returns a provider's own fields with its tool calls, such as signatures and reasoning blocks.

Gemini, OpenRouter and Anthropic reject a conversation whose tool calls come back without them. They are
kept for each model, apart from the messages, so that they never reach another provider.
"""

from collections.abc import Sequence

from workbench.core.messages import Message
from workbench.core.values import Json, dump
from workbench.providers.reply_builder import ReplyBuilder

_MAX_REPLIES = 4096  # Far more than the runs in progress can need. The oldest are dropped first.


class ProviderFields:
    def __init__(self) -> None:
        # The fields for the message, and each call's signature by its id.
        self._by_reply: dict[int, tuple[dict[str, Json], dict[str, Json]]] = {}

    def remember(self, messages: Sequence[Message], reply: ReplyBuilder) -> None:
        signatures = {call.id: call.extra for call in reply.calls.values() if call.extra}
        if reply.lookups and (reply.send_back or signatures):
            self._by_reply[_key(messages, reply.lookups[0].id)] = reply.send_back, signatures
            if len(self._by_reply) > _MAX_REPLIES:
                del self._by_reply[next(iter(self._by_reply))]

    def restore(self, messages: Sequence[Message]) -> tuple[Message, ...]:
        restored = list(messages)
        for index, message in enumerate(messages if self._by_reply else ()):
            if calls := message.get("tool_calls"):
                fields, signatures = self._by_reply.get(_key(messages[:index], calls[0]["id"]), ({}, {}))
                calls = [
                    {**call, "extra_content": signatures[call["id"]]} if call["id"] in signatures else call
                    for call in calls
                ]
                restored[index] = {**message, **fields, "tool_calls": calls}
        return tuple(restored)


def _key(earlier: Sequence[Message], call_id: str) -> int:
    """Some models number their calls from 0 in every reply, so the id alone does not identify one."""
    return hash(dump([list(earlier), call_id]))
