"""Some servers report the model's malformed output as an HTTP error. That is a bad reply, not an outage."""

import re

from workbench.core.messages import OnEvent, Request
from workbench.providers.errors import ApiError
from workbench.providers.fields import pick
from workbench.providers.reply_builder import ReplyBuilder

_OLLAMA = re.compile(r"error parsing tool call: raw='(.*)', err=", re.DOTALL)


def reply_in_error(failure: ApiError, request: Request, emit: OnEvent) -> ReplyBuilder | None:
    """The model's text from Groq's or Ollama's error, or None if this error has another cause."""
    if (text := pick(failure.body, str, "failed_generation")) is not None:
        is_call = pick(failure.body, str, "code") == "tool_use_failed"
        is_lookup = is_call and any(tool.name in text for tool in request.tools)
    elif found := _OLLAMA.search(failure.detail):
        # Ollama quotes the arguments without the tool's name. Only in tool mode can they be the answer.
        text = found[1]
        is_lookup = bool(request.tools) and request.mode != "tool"
    else:
        return None
    cut_off = text.startswith("max completion tokens reached")
    reply = ReplyBuilder(emit)
    reply.add_content("" if cut_off or is_lookup else text)
    reply.finish("length" if cut_off else None)
    problem = "a malformed call to a look-up tool" if is_lookup else "this reply, and quoted it in the error"
    reply.notes = (f"The endpoint rejected {problem}.",)
    return reply
