"""Where each provider's log keeps its replies."""

import json
from collections.abc import Mapping
from typing import Any

from workbench.core.finish import read_finish_reason
from workbench.core.messages import SavedReply
from workbench.core.values import Json, shorten
from workbench.providers.bodies import read_body
from workbench.providers.errors import ApiError


class ProviderError(Exception):
    """The record is of a request that failed, so the model never answered."""

    def __init__(self, detail: Json) -> None:
        while isinstance(detail, dict) and (inner := detail.get("message") or detail.get("error")):
            detail = inner
        super().__init__(f"The request failed: {shorten(as_text(detail), 200)}")


def finish_reason(stated: Json) -> str | None:
    """One of "stop", "length" and "content_filter"; None for anything else."""
    if stated == "error":
        raise ProviderError('its finish reason is "error"')
    return read_finish_reason(stated)


def as_text(value: Json) -> str:
    """A reply that the log holds as data is checked as that data's JSON text."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def provider_answers(record: Mapping[str, Any]) -> list[SavedReply] | None:
    """The replies in a record of a known format; None if it is of no such format.

    A record that starts like a format and then departs from it raises KeyError, TypeError or the like.
    """
    response, result = record.get("response"), record.get("result")
    choices = record.get("choices")
    if record.get("object") == "chat.completion" or (
        isinstance(choices, list) and any(map(_is_choice, choices))
    ):
        return _body("chat", record)
    if record.get("object") == "response" or ("status" in record and _is_parts(record.get("output"))):
        return _body("responses", record)
    if _is_parts(record.get("content")) or (record.get("content") == [] and "stop_reason" in record):
        return _body("anthropic", record)
    if isinstance(response, dict) and "body" in response:
        return _openai_batch(record, response)
    if isinstance(result, dict) and "custom_id" in record and "type" in result:
        if result["type"] != "succeeded":
            raise ProviderError(result.get("error") or result["type"])
        return _body("anthropic", result["message"])
    if isinstance(response, dict) and _is_promptfoo(record, response):
        return _promptfoo(record, response)
    return None


def _is_choice(choice: Json) -> bool:
    return isinstance(choice, dict) and not choice.keys().isdisjoint(("message", "finish_reason", "delta"))


def _is_parts(parts: Json) -> bool:
    """Whether this is a list of a provider's content blocks, and not a reply that happens to be a list."""
    needs = {"text": "text", "tool_use": "input", "thinking": "thinking", "redacted_thinking": "data"}
    needs |= {"message": "content", "function_call": "arguments", "reasoning": "summary"}
    return isinstance(parts, list) and any(
        isinstance(part, dict) and needs.get(str(part.get("type"))) in part for part in parts
    )


def _is_promptfoo(record: Mapping[str, Any], response: Mapping[str, Any]) -> bool:
    if response.keys().isdisjoint(("output", "error")) or _is_parts(response.get("output")):
        return False
    return response.keys() <= {"output", "error", "finishReason", "tokenUsage", "cached", "cost"} or any(
        key in record for key in ("provider", "testCase", "promptIdx", "success")
    )


def _body(api: str, record: Mapping[str, Any]) -> list[SavedReply]:
    try:
        replies = read_body(api, record)
    except ApiError as error:
        raise ProviderError(error.body or error.detail) from None
    return _with_usage([(text, each.finish_reason) for each in replies for text in each.logged_texts], record)


def _openai_batch(record: Mapping[str, Any], response: Mapping[str, Any]) -> list[SavedReply]:
    body, status = response["body"], response.get("status_code") or 200
    if record.get("error") or str(status) != "200" or body.get("error"):
        raise ProviderError(record.get("error") or body or f"status {status}")
    return _body("chat" if "choices" in body else "responses", body)


def _promptfoo(record: Mapping[str, Any], response: Mapping[str, Any]) -> list[SavedReply]:
    # The record's own `error` is also set by a failed assertion, when the model did answer.
    if response.get("error") or response.get("output") is None:
        raise ProviderError(response.get("error") or record.get("error") or "it has no output")
    usage = response.get("tokenUsage") or {}
    tokens = {"prompt_tokens": usage.get("prompt"), "completion_tokens": usage.get("completion")}
    provider = record.get("provider")
    model = provider.get("id") if isinstance(provider, dict) else provider
    answer = response["output"], finish_reason(response.get("finishReason"))
    return _with_usage([answer], {"usage": tokens, "model": model})


def _with_usage(answers: list[tuple[Json, str | None]], record: Mapping[str, Any]) -> list[SavedReply]:
    meta = {"model": record["model"]} if record.get("model") else {}
    # Usage covers the whole request, so it says nothing of one reply among several.
    if len(answers) == 1:
        meta |= token_counts(record.get("usage"))
    return [SavedReply(as_text(text), reason, **meta) for text, reason in answers]


def token_counts(usage: Json) -> dict[str, Any]:
    if not isinstance(usage, dict):
        return {}
    stated = {
        "prompt_tokens": usage.get("prompt_tokens", usage.get("input_tokens")),
        "completion_tokens": usage.get("completion_tokens", usage.get("output_tokens")),
    }
    digits = {name: str(count).strip().removesuffix(".0") for name, count in stated.items()}
    counts = {name: int(count) for name, count in digits.items() if count.isdecimal() and len(count) < 16}
    return counts | {"tokens": sum(counts.values())} if len(counts) == 2 else counts
