"""Anthropic's messages and batch results."""

from workbench.core.values import value_at
from workbench.logs.calls import Call, LogFormat, Record, failed
from workbench.logs.messages import are_parts
from workbench.logs.openai import provider_call

_BLOCK_TYPES = ("text", "tool_use", "thinking", "redacted_thinking")


def _read_message(record: Record) -> Call | None:
    content = record["content"]
    is_assistant = record.get("role") in (None, "assistant")
    if not isinstance(content, list) or not is_assistant or record.get("tool_calls"):
        return None
    has_blocks = any(value_at(block, "type") in _BLOCK_TYPES and are_parts([block]) for block in content)
    is_response = "stop_reason" in record and (has_blocks or not content or "role" in record)
    # Without a stop reason, a record with a role is read as a message of any logging tool.
    is_only_blocks = has_blocks and record.keys().isdisjoint(("role", "type"))
    return provider_call("anthropic", record) if is_response or is_only_blocks else None


def _read_batch(record: Record) -> Call | None:
    result = record["result"]
    if value_at(result, "type") in ("errored", "canceled", "expired"):
        raise failed(result.get("error") or result["type"])
    return provider_call("anthropic", result["message"]) if value_at(result, "type") == "succeeded" else None


MESSAGE = LogFormat("Anthropic messages", ("content",), _read_message)
BATCH = LogFormat("Anthropic batch results", ("custom_id result",), _read_batch)
