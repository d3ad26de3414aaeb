"""What every log format is read into, and helpers for the values that logs record."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from workbench.core.finish import read_finish_reason
from workbench.core.messages import Token
from workbench.core.values import Json, shorten, value_at
from workbench.core.written_values import read_amount
from workbench.files.records import BadRowKind
from workbench.providers.reply_builder import ReplyBuilder, tokens_of

Record: TypeAlias = dict[str, Any]

_MAX_PYTHON_LITERAL = 200_000  # Characters. Python's parser needs far more memory than JSON's.
_PROMPT_TOKENS = (
    "prompt_tokens", "input_tokens", "inputTokens", "promptTokens", "input", "prompt",
    "promptTokenCount", "prompt_token_count", "total_input_tokens",
)  # fmt: skip
_COMPLETION_TOKENS = (
    "completion_tokens", "output_tokens", "outputTokens", "completionTokens", "output", "completion",
    "candidatesTokenCount", "candidates_token_count", "total_output_tokens",
)  # fmt: skip
# Anthropic, Bedrock, Gemini and Inspect AI leave these out of the main counts.
_MORE_PROMPT_TOKENS = (
    "cache_read_input_tokens", "cache_creation_input_tokens", "cacheReadInputTokens", "cacheWriteInputTokens",
    "input_tokens_cache_read", "input_tokens_cache_write",
    "toolUsePromptTokenCount", "tool_use_prompt_token_count", "total_tool_use_tokens",
)  # fmt: skip
_PROMPT_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details")
_CACHE_READS = (
    "cached_tokens", "cache_read_input_tokens", "cacheReadInputTokens", "input_tokens_cache_read",
    "cache_read", "cachedContentTokenCount", "cached_content_token_count", "input_cached_tokens",
    "prompt_cache_hit_tokens",
)  # fmt: skip
_CACHE_WRITES = (
    "cache_write_tokens", "cache_creation_input_tokens", "cacheWriteInputTokens", "input_tokens_cache_write",
    "cache_creation",
)  # fmt: skip
_MORE_COMPLETION_TOKENS = ("thoughtsTokenCount", "thoughts_token_count", "total_thought_tokens")
# Langfuse subtracts each detail, such as input_cache_creation, from `input` or `output`.
_INPUT_DETAIL = re.compile(r"input_(?!priority)\w+|cached_modality_\w+")
_OUTPUT_DETAIL = re.compile(r"output_(?!priority)\w+")


class Usage(NamedTuple):
    prompt: int | None = None
    completion: int | None = None
    cached: int = 0  # These two are part of `prompt`.
    written_to_cache: int = 0


class Output(NamedTuple):
    """One choice's text, or one tool call's arguments."""

    text: str
    finish_reason: str | None = None
    tool: str | None = None
    logprobs: tuple[Token, ...] = ()


@dataclass(slots=True)
class Call:
    """One call to a model, as a log recorded it. Each output becomes a `SavedReply`."""

    outputs: list[Output]
    format: str | None = None
    id: Json = None
    model: Json = None
    time: Json = None  # In any form that `read_time` takes.
    usage: Usage | None = None
    cost: float | None = None  # US dollars.
    seconds: float | None = None
    request: Record | None = None  # A Chat Completions, Responses or Anthropic Messages body.
    schema: Json = None  # Only if it is not in `request`.
    input: Record | None = None  # Only if it is not the last user message of `request`.
    expected: Json = None
    variant: Json = None

    def with_defaults(self, **facts: Any) -> "Call":
        """Add what the record around a response body says, where the body itself does not say it."""
        for name, value in facts.items():
            if getattr(self, name) in (None, ""):
                setattr(self, name, value)
        return self

    def with_finish_reason(self, stated: Json) -> "Call":
        if reason := finish_reason(stated):
            self.outputs = [
                Output(text, own or reason, tool, tokens) for text, own, tool, tokens in self.outputs
            ]
        return self


class LogFormat(NamedTuple):
    """`read` is tried on a record that has all the keys in one of the strings of `keys`.

    It returns None if the record is not of this format after all, and raises `NoReply` if it holds no reply.
    """

    name: str
    keys: tuple[str, ...]
    read: Callable[[Record], Call | None]
    # For a format that is exported as a table: the columns that `read` uses. They match in any spelling.
    columns: str = ""


class NoReply(Exception):
    def __init__(self, message: str, kind: BadRowKind = "unreadable") -> None:
        super().__init__(message)
        self.kind: BadRowKind = kind


def failed(error: Json) -> NoReply:
    while isinstance(error, dict) and (inner := first(error, "message", "Message", "errorMessage", "error")):
        error = inner
    return NoReply(f"The request failed: {shorten(as_text(error), 200)}", "failed")


def skipped(label: str) -> NoReply:
    return NoReply(shorten(label), "skipped")


def not_recorded(why: str = "content logging may be switched off") -> NoReply:
    return NoReply(f"The log records a call, but not its reply: {why}.")


def first(record: Json, *keys: str) -> Json:
    """The value of the first of these keys that is neither null nor empty text."""
    if isinstance(record, dict):
        for key in keys:
            if (value := record.get(key)) is not None and value != "":
                return value
    return None


def parsed(value: Json) -> Json:
    """Many exports store an object as JSON text, and pandas as a Python literal. Other text is unchanged."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        if not value.startswith(("{'", "[{'")) or len(value) > _MAX_PYTHON_LITERAL:
            return value
    try:
        with warnings.catch_warnings(action="ignore"):  # Such as for an unknown escape in a string.
            return json.loads(json.dumps(ast.literal_eval(value)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value


def as_text(value: Json) -> str:
    """A reply that the log holds as data is checked as that data's JSON text."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def finish_reason(stated: Json) -> str | None:
    if stated == "error":
        raise failed('its finish reason is "error"')
    return _read_finish_word(stated) if isinstance(stated, str) else None


@lru_cache(maxsize=256)  # A log has a few, on every row.
def _read_finish_word(stated: str) -> str | None:
    return read_finish_reason(unicodedata.normalize("NFKC", stated).strip(". "))


def read_usage(usage: Json) -> Usage | None:
    """Prompt and completion tokens, under any of their usual names. Cached tokens count as prompt tokens."""
    if not isinstance(usage := parsed(usage), dict):
        return None
    prompt, completion = (
        read_count(first(usage, *_PROMPT_TOKENS)),
        read_count(first(usage, *_COMPLETION_TOKENS)),
    )
    more_prompt, more_completion = usage.keys() & _MORE_PROMPT_TOKENS, usage.keys() & _MORE_COMPLETION_TOKENS
    if "input" in usage:
        more_prompt.update(filter(_INPUT_DETAIL.fullmatch, usage))
        more_completion.update(filter(_OUTPUT_DETAIL.fullmatch, usage))
    if prompt is not None and "prompt_tokens" not in usage:
        prompt += _sum_of(usage, more_prompt)
    if more_completion and (more := _sum_of(usage, more_completion)):
        completion = (completion or 0) + more
    if prompt is not None and completion is not None:  # xAI counts its reasoning in the total only.
        completion = max(completion, (read_count(usage.get("total_tokens")) or 0) - prompt)
    if not (prompt or completion):
        return None
    counts = dict(usage)
    for name in usage.keys() & _PROMPT_DETAILS:
        if isinstance(details := parsed(usage[name]), dict):
            counts |= details
    cached, written = read_count(first(counts, *_CACHE_READS)), read_count(first(counts, *_CACHE_WRITES))
    return Usage(prompt, completion, cached or 0, written or 0)


def _sum_of(usage: Record, names: set[str]) -> int:
    return sum(read_count(usage[name]) or 0 for name in names)


def read_measure(stated: Json) -> float | None:
    """A cost or a duration, also as a spreadsheet writes it: $0.0012 or 0,0012."""
    if isinstance(stated, str):
        amount = read_amount(stated) or read_amount(stated, ",")
        return float(amount.number) if amount and amount.unit in ("", "$") and amount.number >= 0 else None
    return float(stated) if type(stated) in (int, float) and 0 <= stated < 1e15 else None


def read_logprobs(text: str, stated: Json) -> tuple[Token, ...]:
    """From a list of OpenAI's entries, each with a token and its logprob, or the object around that list."""
    stated = parsed(stated)
    entries = stated if isinstance(stated, list) else value_at(stated, "content")
    if not isinstance(entries, list):
        return ()
    reply = ReplyBuilder()
    reply.add_logprobs(entries)
    return tokens_of(text, reply.tokens)


def read_count(stated: Json) -> int | None:
    """A whole number, also as a spreadsheet writes it: 1,200 or 1.200 or 1200.0 or 1.2E+03."""
    if isinstance(stated, str):
        digits = re.sub(r"[,.'\s](?=\d{3}(?![\deE]))", "", stated.strip())
        stated = float(digits) if re.fullmatch(r"\d+(\.\d+)?([eE]\+?\d{1,2})?", digits) else None
    is_count = type(stated) in (int, float) and 0 <= stated < 1e15 and stated == int(stated)
    return int(stated) if is_count else None


def read_time(stated: Json) -> datetime | None:
    """From ISO 8601 text, or from seconds, milliseconds, microseconds or nanoseconds since 1970.

    A time without a zone is taken as UTC. Other spellings, such as 01/02/2026, are ambiguous and give None.
    """
    try:
        if isinstance(stated, str) and not (len(stated) > 8 and stated.replace(".", "", 1).isdecimal()):
            stated = datetime.fromisoformat(stated.strip().removesuffix(" UTC"))
        if isinstance(stated, datetime):
            return stated.astimezone(UTC) if stated.tzinfo else stated.replace(tzinfo=UTC)
        number = float(stated)
        # Only one unit gives a year from 2001 to 2286. A smaller number is a duration, and not a time.
        seconds = (number / unit for unit in (1, 1e3, 1e6, 1e9) if 1e9 <= number / unit < 1e10)
        return next((datetime.fromtimestamp(each, UTC) for each in seconds), None)
    except (TypeError, ValueError, OverflowError):
        return None
