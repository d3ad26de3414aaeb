"""Why a model stopped writing: the one table of the finish reasons that providers use."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, TypeAlias

# "stop_sequence" may come at the end of the answer, or in the middle of it.
# "incomplete" is any other early end, which a higher token limit would not mend.
# "discarded" is a reply that the provider itself found to be wrong.
FinishReason: TypeAlias = Literal[
    "stop", "stop_sequence", "length", "content_filter", "incomplete", "discarded"
]

# Ours, for a value that was merged from parts that disagree, so that no replay accepts it.
PARTS_CONFLICT = "parts_conflict"

TOKEN_LIMITS = ("max_completion_tokens", "max_output_tokens", "max_tokens")  # Keys of a request's body.

_SPELLINGS: dict[FinishReason, str] = {
    "stop": "stop stopped end end_turn end_of_turn tool_calls tool_call tool_use "
    "function_call completed complete finish finished done success eos eos_token eos_found",
    "stop_sequence": "stop_sequence stop_word",
    "length": "length max_tokens max_output_tokens model_length model_context_window_exceeded continuation "
    "token_limit max_length",
    "content_filter": "content_filter content_filtered refusal safety recitation blocklist "
    "prohibited_content spii guardrail_intervened model_armor escalation language image_safety "
    "image_prohibited_content image_recitation pup_limited_disabled",
    "incomplete": "incomplete other pause_turn malformed_function_call malformed_tool_use "
    "malformed_model_output malformed_response unexpected_tool_call too_many_tool_calls",
    "discarded": "discarded schema_enforcement_failed parts_conflict",
}
_REASONS = {name.replace("_", ""): reason for reason, names in _SPELLINGS.items() for name in names.split()}
_NOT_STATED = ("", "none", "null", "nan", "n/a")  # How logs and tables write an empty field.


def read_finish_reason(stated: object) -> FinishReason | None:
    """Translate a provider's finish reason. None means that it gave none.

    A reply is complete only if the provider said so, and so a word that is not listed means "incomplete".
    """
    if not isinstance(stated, str) or stated.strip().casefold() in _NOT_STATED:
        return None
    return known_finish_reason(stated) or "incomplete"


@lru_cache(maxsize=256)
def known_finish_reason(stated: str) -> FinishReason | None:
    """Ignores letter case, separators, an enum's name before the word, and a detail after it."""
    word = stated.partition(":")[0].rpartition(".")[2]  # "content_filter: RECITATION", "FinishReason.STOP"
    return _REASONS.get(re.sub(r"[\s_-]+", "", word).casefold().removeprefix("finishreason"))


def is_disowned(stated: str | None) -> bool:
    """Whether the provider withdrew the reply, which is then no answer however well it fits the schema."""
    return stated is not None and known_finish_reason(stated) in ("content_filter", "discarded")


def corrected_finish_reason(
    reason: str | None, text: str, request: Mapping[str, Any], *, completion_tokens: int | None, is_call: bool
) -> str | None:
    """What a "stop" may hide, going by the request's body.

    Some servers report it for every tool call, even at the token limit, and most for a stop sequence.
    """
    if reason not in ("stop", None):
        return reason
    is_at_limit = completion_tokens and completion_tokens in map(request.get, TOKEN_LIMITS)
    if is_at_limit and (is_call or has_open_brackets(text)):
        return "length"
    if reason and request.get("stop") and has_open_brackets(text):
        return "stop_sequence"
    return reason


def has_open_brackets(text: str) -> bool:
    return sum(map(text.count, "{[")) > sum(map(text.count, "}]"))


def reopened(arguments: str) -> str:
    """The arguments of a tool call that the token limit ended, without their last closing brackets.

    Many servers parse the arguments and write out what they have so far, so those brackets prove nothing.
    """
    try:
        json.loads(arguments)
    except (ValueError, RecursionError):
        return arguments
    return arguments.rstrip("}] \t\r\n")
