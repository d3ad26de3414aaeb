"""LangSmith's runs, and the results of LangChain that they hold."""

from workbench.core.values import Json, value_at
from workbench.logs.bodies import read_body, read_body_or_reply, read_request, unknown_body
from workbench.logs.calls import (
    Call,
    LogFormat,
    Output,
    Record,
    failed,
    finish_reason,
    first,
    not_recorded,
    parsed,
    read_usage,
    skipped,
)
from workbench.logs.messages import message_outputs

_OTHER_TYPES = ("chain", "tool", "retriever", "embedding", "prompt", "parser")


def _read(record: Record) -> Call | None:
    kind = str(record["run_type"]).strip().lower()
    if kind in _OTHER_TYPES:
        raise skipped(f"{kind} run")
    if kind != "llm":
        return None
    outputs, extra, error = parsed(record.get("outputs")), parsed(record.get("extra")), record.get("error")
    if not outputs or outputs == {"output": None}:
        raise failed(error) if error else not_recorded()
    call = _read_outputs(outputs)
    if error and not any(output.text for output in call.outputs):
        raise failed(error)
    if not call.outputs:
        raise not_recorded()
    return call.with_defaults(
        model=value_at(extra, "metadata", "ls_model_name")
        or first(value_at(extra, "invocation_params"), "model", "model_name"),
        time=record.get("start_time"),
        usage=read_usage(record)
        or read_usage(value_at(outputs, "usage_metadata"))
        or read_usage(value_at(outputs, "llm_output", "token_usage")),
        request=read_request(record.get("inputs"), value_at(extra, "invocation_params")),
    )


def _read_outputs(outputs: Record) -> Call:
    if isinstance(generations := outputs.get("generations"), list):
        listed = [each for batch in generations for each in (batch if isinstance(batch, list) else [batch])]
        usage = read_usage(value_at(listed, 0, "message", "kwargs", "usage_metadata"))
        return Call([output for generation in listed for output in _generation(generation)], usage=usage)
    if call := read_body(outputs) or read_body(outputs.get("messages")):
        return call
    if "output" in outputs:  # What a traced function returned.
        return read_body_or_reply(outputs["output"])
    raise unknown_body()


def _generation(generation: Json) -> list[Output]:
    reason = first(generation.get("generation_info"), "finish_reason", "stop_reason", "done_reason")
    if isinstance(generation.get("message"), dict):
        outputs = message_outputs(generation["message"], reason)
        if outputs[0].text or not generation.get("text"):
            return outputs
    return [Output(generation["text"], finish_reason(reason))]


FORMAT = LogFormat(
    "LangSmith runs",
    ("run_type outputs", "run_type inputs"),
    _read,
    columns="run_type inputs outputs extra error start_time prompt_tokens completion_tokens",
)
