"""A stand-in that counts cached tokens as OpenAI's and Anthropic's guides to prompt caching describe.

It counts four characters as a token, and a cache entry exists only once its request has been answered.
"""

import time

from tests.support.server import Raw

PRICES = {"plain": 1.0, "written": 1.25, "read": 0.1}  # As shares of the price of plain input.


class Billing:
    """Use it as a scripted server's `default`."""

    def __init__(self, answer, seconds=0.05):
        self.answer, self.seconds = answer, seconds
        self.cache = set()
        self.bills = []

    @property
    def total(self):
        return sum(PRICES[use] * tokens for bill in self.bills for use, tokens in bill.items())

    def __call__(self, request):
        is_anthropic = request.path.endswith("/messages")
        prompt, ends = _breakpoints(request, "cache_control" if is_anthropic else "prompt_cache_breakpoint")
        is_explicit = request.get("prompt_cache_options", {}).get("mode") == "explicit"
        if request["model"].startswith("gpt") and not is_explicit:
            ends.append(len(prompt))
        ends = [end for end in ends if end // 4 >= (512 if is_anthropic else 1024)]
        read = max((end for end in ends if prompt[:end] in self.cache), default=0) // 4
        written = max(ends, default=0) // 4 - read
        time.sleep(self.seconds)
        self.cache.update(prompt[:end] for end in ends)
        total = len(prompt) // 4
        self.bills.append({"plain": total - read - written, "written": written, "read": read})
        details = {"cached_tokens": read, "cache_write_tokens": written}
        if is_anthropic:
            usage = {"input_tokens": total - read - written, "output_tokens": 0}
            usage |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
            content = [{"type": "text", "text": self.answer}]
            return Raw({"content": content, "stop_reason": "end_turn", "usage": usage})
        if request.path.endswith("/responses"):
            usage = {"input_tokens": total, "output_tokens": 0, "input_tokens_details": details}
            output = [{"type": "message", "content": [{"type": "output_text", "text": self.answer}]}]
            return Raw({"status": "completed", "output": output, "usage": usage})
        usage = {"prompt_tokens": total, "completion_tokens": 0, "prompt_tokens_details": details}
        choice = {"message": {"content": self.answer}, "finish_reason": "stop"}
        return Raw({"choices": [choice], "usage": usage})


def _breakpoints(request, mark):
    """The prompt's text, and where in it each marked part ends."""
    system = [{"role": "system", "content": request["system"]}] if "system" in request else []
    prompt, ends = "", []
    for message in [*system, *(request.get("messages") or request["input"])]:
        content = message["content"]
        for part in [{"text": content}] if isinstance(content, str) else content:
            prompt += part["text"]
            if mark in part and (mark == "cache_control" or message["role"] != "assistant"):
                ends.append(len(prompt))
    return prompt, ends
