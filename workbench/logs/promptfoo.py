"""promptfoo's results."""

import re

from workbench.core.values import Json, value_at
from workbench.logs.bodies import read_body, read_request
from workbench.logs.calls import (
    Call,
    LogFormat,
    Output,
    Record,
    as_text,
    failed,
    first,
    parsed,
    read_usage,
)
from workbench.logs.messages import message_outputs

_RESPONSE_KEYS = {"output", "error", "finishReason", "tokenUsage", "cached", "cost"}
_SIGNED_THINKING = re.compile(
    r"(?:Thinking: .*?\nSignature: \S*|Redacted Thinking: \S*)(?:\n\n|\Z)", re.DOTALL
)


def _read(record: Record) -> Call | None:
    response = record.get("response") or {}
    if not isinstance(response, dict) or not _is_result(record, response):
        return None
    # The record's own `error` is also set by a failed assertion, when the model did answer.
    if response.get("error") or response.get("output") is None:
        raise failed(response.get("error") or record.get("error") or "it has no output")
    provider, variables = record.get("provider"), record.get("vars") or value_at(record, "testCase", "vars")
    assertions = {
        str(value_at(each, "type")): parsed(value_at(each, "value"))
        for each in value_at(record, "testCase", "assert") or ()
    }
    settings = value_at(record, "prompt", "config"), value_at(provider, "config")
    call = _read_output(response["output"]).with_finish_reason(response.get("finishReason"))
    return call.with_defaults(
        model=value_at(provider, "id") or provider,
        usage=read_usage(response.get("tokenUsage")),
        request=read_request(value_at(record, "prompt", "raw"), *settings),
        schema=first(assertions, "is-json", "contains-json"),
        input=variables if isinstance(variables, dict) and variables else None,
        expected=assertions.get("equals"),
        variant=value_at(record, "prompt", "label"),
    )


def _is_result(record: Record, response: Record) -> bool:
    if not record.keys().isdisjoint(("testCase", "promptIdx")):
        return True
    is_providers_body = response.keys() & {"object", "status", "stopReason"}
    if is_providers_body or response.keys().isdisjoint(("output", "error")):
        return False
    return response.keys() <= _RESPONSE_KEYS or not record.keys().isdisjoint(("provider", "success"))


def _read_output(output: Json) -> Call:
    if isinstance(output, str):
        # Anthropic's blocks are joined by blank lines, with each tool call written as JSON.
        blocks = [parsed(part) for part in output.split("\n\n") if '"tool_use"' in part]
        if calls := [block for block in blocks if value_at(block, "type") == "tool_use"]:
            return Call(message_outputs({"parts": calls}))
        output = _without_thinking(output)
    return read_body(parsed(output)) or Call([Output(as_text(output))])


def _without_thinking(output: str) -> str:
    while signed := _SIGNED_THINKING.match(output):
        output = output[signed.end() :]
    if not output.startswith("Thinking:"):
        return output
    # Only a blank line separates unsigned reasoning from the answer, and both may contain blank lines.
    # The answer is taken to start at the last one that is not inside a code fence or a JSON value.
    paragraphs, fences = output.split("\n\n"), 0
    for start in range(len(paragraphs) - 1, 0, -1):
        fences += paragraphs[start].count("```")
        if fences % 2 == 0 and paragraphs[start][:1] not in ("", " ", "\t", "\n", '"', "}", "]"):
            return "\n\n".join(paragraphs[start:])
    return "\n\n".join(paragraphs[1:])


FORMAT = LogFormat("promptfoo results", ("response", "promptIdx"), _read)
