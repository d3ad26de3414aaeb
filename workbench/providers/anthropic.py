"""Anthropic's Messages API."""

from workbench.core.finish import read_finish_reason
from workbench.core.values import Json
from workbench.providers.reply_builder import ReplyBuilder, pick


def read(message: Json, reply: ReplyBuilder) -> None:
    """Add a whole message to `reply`."""
    for index, block in enumerate(pick(message, list, "content") or ()):
        if pick(block, str, "type") == "tool_use":
            name, arguments = pick(block, str, "name"), block.get("input")
            reply.add_call(index, id=pick(block, str, "id"), name=name, arguments=arguments)
        elif pick(block, str, "type") == "text":
            reply.add_content(pick(block, str, "text"))
    reply.finish(read_finish_reason(pick(message, str, "stop_reason") or pick(message, str, "finish_reason")))
