"""Why a model stopped writing: the one table of the finish reasons that providers use."""

import re
from functools import lru_cache
from typing import Literal, TypeAlias

FinishReason: TypeAlias = Literal["stop", "length", "content_filter", "incomplete"]

_SPELLINGS: dict[FinishReason, str] = {
    "stop": "stop end_turn stop_sequence tool_calls tool_call tool_use function_call completed complete "
    "finish eos eos_token",
    "length": "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    "content_filter": "content_filter content_filtered refusal safety recitation blocklist "
    "prohibited_content spii guardrail_intervened",
    # The provider ended the reply early for another reason, so a higher token limit would not help.
    "incomplete": "incomplete schema_enforcement_failed malformed_function_call malformed_tool_use "
    "malformed_model_output",
}
_REASONS = {name.replace("_", ""): reason for reason, names in _SPELLINGS.items() for name in names.split()}


def read_finish_reason(stated: object) -> FinishReason | None:
    """Translate a provider's finish reason, ignoring letter case and separators. None means unknown."""
    return _look_up(stated) if isinstance(stated, str) else None


@lru_cache(maxsize=256)
def _look_up(stated: str) -> FinishReason | None:
    return _REASONS.get(re.sub(r"[\s_-]+", "", stated).casefold())
