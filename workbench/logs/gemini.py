"""Gemini's responses, as the REST API and Vertex write them (camelCase) and as the SDK does (snake_case)."""

import re
from functools import cache

from workbench.core.values import Json, value_at
from workbench.logs.calls import (
    Call,
    LogFormat,
    Output,
    Record,
    Usage,
    failed,
    first,
    read_logprobs,
    read_usage,
    skipped,
)
from workbench.logs.messages import message_outputs
from workbench.logs.requests import chat_request, response_format

_SETTINGS = {
    "temperature": "temperature",
    "topP": "top_p",
    "maxOutputTokens": "max_tokens",
    "stopSequences": "stop",
    "seed": "seed",
}


def as_chat_request(request: Record) -> Record | None:
    config = _get(request, "generationConfig") or _get(request, "config")
    settings = {name: _get(config, key) for key, name in _SETTINGS.items()}
    instruction = _get(request, "systemInstruction") or _get(config, "systemInstruction")
    settings |= {"model": request.get("model"), "system": first(instruction, "parts") or instruction}
    if schema := _get(config, "responseJsonSchema") or _get(config, "responseSchema"):
        settings["response_format"] = response_format(schema)
    elif _get(config, "responseMimeType") == "application/json":
        settings["response_format"] = {"type": "json_object"}
    settings["tools"] = [
        function | {"parameters": _get(function, "parametersJsonSchema") or function.get("parameters") or {}}
        for tool in request.get("tools") or _get(config, "tools") or ()
        for function in _get(tool, "functionDeclarations") or ()
    ]
    if _get(_get(_get(request, "toolConfig"), "functionCallingConfig"), "mode") == "ANY":
        settings["tool_choice"] = "required"
    contents = request["contents"]
    if not isinstance(contents, str):  # A single turn needs neither a list nor a role.
        turns = contents if isinstance(contents, list) else [contents]
        contents = [
            turn | {"role": turn.get("role") or "user"}
            if isinstance(turn, dict)
            else {"role": "user", "content": turn}
            for turn in turns
        ]
    return chat_request(contents, settings)


def read_chunks(chunks: list[Json]) -> Call | None:
    """A streamed response, which has one candidate."""
    if not all(isinstance(chunk, dict) for chunk in chunks) or not _is_response(chunks[0]):
        return None
    candidates = [candidate for chunk in chunks if (candidate := value_at(chunk, "candidates", 0))]
    parts = [part for candidate in candidates for part in value_at(candidate, "content", "parts") or ()]
    return _read(
        chunks[-1] | {"candidates": [last | {"content": {"parts": parts}} for last in candidates[-1:]]}
    )


def _read(record: Record) -> Call | None:
    if not _is_response(record):
        return None
    if not isinstance(record.get("candidates"), list) or not record["candidates"]:
        reason = _get(_get(record, "promptFeedback"), "blockReason")
        raise failed(f"the prompt was blocked ({reason})" if reason else "the response has no candidates")
    return Call(
        [output for candidate in record["candidates"] for output in _outputs(candidate)],
        id=_get(record, "responseId"),
        model=_get(record, "modelVersion"),
        time=_get(record, "createTime"),
        usage=_usage(_get(record, "usageMetadata")),
    )


def _usage(stated: Json) -> Usage | None:
    usage = read_usage(stated)
    # Gemini leaves out a count that is zero.
    return usage and usage._replace(completion=usage.completion or 0)


def _outputs(candidate: Json) -> list[Output]:
    message = {"parts": value_at(candidate, "content", "parts") or []}
    entries = [
        {"token": chosen.get("token"), "logprob": _get(chosen, "logProbability") or 0.0}
        for chosen in _get(_get(candidate, "logprobsResult"), "chosenCandidates") or ()
    ]
    return [
        output._replace(logprobs=read_logprobs(output.text, entries))
        for output in message_outputs(message, str(_get(candidate, "finishReason")))
    ]


def _read_interaction(record: Record) -> Call | None:
    """A response of the Interactions API, which lists the steps of the whole exchange."""
    steps, status = record.get("steps") or [], record["status"]
    kinds = [value_at(step, "type") for step in steps] if isinstance(steps, list) else []
    is_interaction = record.get("object") == "interaction" or value_at(record, "usage", "total_input_tokens")
    has_answer = "model_output" in kinds or (status == "requires_action" and "function_call" in kinds)
    if not (is_interaction or has_answer):  # A reply may have its own fields named "steps" and "status".
        return None
    if status in ("failed", "cancelled"):
        raise failed(value_at(record, "errors", 0) or f'its status is "{status}"')
    if status in ("in_progress", "queued"):
        raise skipped("interaction that has not ended")
    # The answer is what follows the last thing that the model was given.
    given = [
        number for number, kind in enumerate(kinds) if kind == "user_input" or str(kind).endswith("_result")
    ]
    parts: list[Json] = []
    for step in steps[given[-1] + 1 :] if given else steps:
        if step.get("type") == "model_output":
            parts += step.get("content") or []
        elif step.get("type") == "function_call":
            parts.append(step)
    turns = [
        {"role": "user", "content": step.get("content")} for step in steps if step.get("type") == "user_input"
    ]
    schema = first(record.get("response_format"), "schema", "schema_")
    settings = {
        "system": record.get("system_instruction"),
        "response_format": schema and response_format(schema),
    }
    return Call(
        message_outputs({"parts": parts}, "stop" if status in ("requires_action", "idle") else status),
        model=record.get("model"),
        time=record.get("created"),
        usage=_usage(record.get("usage")),
        request=chat_request(turns or record.get("input"), settings),
    )


def _is_response(record: Record) -> bool:
    """A reply may have its own field named "candidates", so the key alone proves nothing."""
    candidate = value_at(record, "candidates", 0)
    signs = (
        value_at(candidate, "content", "parts"),
        _get(candidate, "finishReason"),
        _get(record, "promptFeedback"),
        _get(record, "usageMetadata"),
    )
    return any(signs)


def _get(value: Json, camel_case: str) -> Json:
    return first(value, camel_case, _snake_case(camel_case))


@cache
def _snake_case(name: str) -> str:
    return re.sub("([A-Z])", r"_\1", name).lower()


RESPONSE = LogFormat("Gemini responses", ("candidates", "promptFeedback", "prompt_feedback"), _read)
INTERACTION = LogFormat("Gemini interactions", ("status steps", "status object"), _read_interaction)
