"""Langfuse's observations, from its table export, its blob storage export or its API."""

import json
from contextlib import suppress

from workbench.core.values import Json
from workbench.logs.bodies import read_body_or_reply, read_request
from workbench.logs.calls import (
    Call,
    LogFormat,
    Record,
    failed,
    first,
    not_recorded,
    parsed,
    read_usage,
    skipped,
)

_OTHER_TYPES = ("SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL")


def _read(record: Record) -> Call | None:
    if str(record["type"]).startswith('"'):  # Older CSV exports quote every string twice.
        record = {key: _unquoted(value) for key, value in record.items()}
    kind = str(record["type"]).strip().upper()
    if kind in _OTHER_TYPES:
        raise skipped(f"{kind.lower()} observation")
    if kind != "GENERATION":
        return None
    model = first(record, "model", "provided_model_name")
    if "embed" in str(model):
        raise skipped("embedding")
    sent, output = _unquoted(record.get("input")), _unquoted(record.get("output"))
    if output in (None, "", "null"):
        if str(record.get("level")).upper() == "ERROR":
            raise failed(record.get("status_message") or "its level is ERROR")
        if output != "" or not sent:
            raise not_recorded()
    metadata = parsed(record.get("metadata"))
    settings = record.get("model_parameters")
    call = read_body_or_reply(output).with_finish_reason(_unquoted(first(metadata, "finish_reason")))
    return call.with_defaults(
        model=model,
        time=record.get("start_time"),
        usage=read_usage(first(record, "usage_details", "usage")),
        request=read_request(
            sent,
            settings,
            {"response_format": first(metadata, "response_format"), "tools": first(metadata, "tools")},
        ),
    )


def _unquoted(value: Json) -> Json:
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            return json.loads(value)
    return value


FORMAT = LogFormat(
    "Langfuse observations",
    ("type trace_id", "type level start_time"),
    _read,
    columns="type trace_id level start_time status_message input output metadata model provided_model_name "
    "model_parameters usage_details usage",
)
