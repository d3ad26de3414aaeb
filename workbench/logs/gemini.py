"""Gemini's responses, as the REST API and Vertex write them (camelCase) and as the SDK does (snake_case)."""

import re
from functools import cache

from workbench.core.values import Json
from workbench.logs.calls import Call, LogFormat, Record, at, failed, first, read_count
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
    candidates = [candidate for chunk in chunks if (candidate := at(chunk, "candidates", 0))]
    parts = [part for candidate in candidates for part in at(candidate, "content", "parts") or ()]
    return _read(
        chunks[-1] | {"candidates": [last | {"content": {"parts": parts}} for last in candidates[-1:]]}
    )


def _read(record: Record) -> Call | None:
    if not _is_response(record):
        return None
    if not isinstance(record.get("candidates"), list) or not record["candidates"]:
        reason = _get(_get(record, "promptFeedback"), "blockReason")
        raise failed(f"the prompt was blocked ({reason})" if reason else "the response has no candidates")
    outputs = [
        output
        for candidate in record["candidates"]
        for output in message_outputs(
            {"parts": at(candidate, "content", "parts") or []},
            str(_get(candidate, "finishReason")).removeprefix("FinishReason."),
        )
    ]
    prompt, answer, thoughts = (
        read_count(_get(_get(record, "usageMetadata"), f"{part}TokenCount"))
        for part in ("prompt", "candidates", "thoughts")
    )
    return Call(
        outputs,
        id=_get(record, "responseId"),
        model=_get(record, "modelVersion"),
        time=_get(record, "createTime"),
        usage=None if prompt is None else (prompt, (answer or 0) + (thoughts or 0)),
    )


def _is_response(record: Record) -> bool:
    """A reply may have its own field named "candidates", so the key alone proves nothing."""
    candidate = at(record, "candidates", 0)
    signs = (
        at(candidate, "content", "parts"),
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
