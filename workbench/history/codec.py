"""The stored format of runs and experiments.

To store a new field, give it a default and add its key here. Raise `FORMAT` only for a change that older
releases would misread, and convert the older bodies when reading them.
"""

import json
from collections.abc import Mapping
from datetime import datetime
from hashlib import sha256
from typing import Any

from workbench.core.messages import Reply, Request, ToolCall, ToolSpec
from workbench.core.stored import read_keys, write_keys
from workbench.core.values import Json
from workbench.errors import HistoryError
from workbench.pipeline.trace import Trace
from workbench.recipes.recipe import Recipe
from workbench.running.experiment import Experiment, Variant
from workbench.running.records import Attempt, Exchange, RecordedCall, Run, RunKey

FORMAT = 1

# The fields that are stored as they are. Nested records are converted by the functions below.
_RUN = (
    "id", "model", "outcome", "value", "seconds", "error", "note", "route", "summary", "expected",
    "unanswered", "digest", "reused_from", "trial",
)  # fmt: skip
_CALL = ("api", "body", "status", "repaired")
_RUN_KEY = ("experiment", "variant", "row", "repeat")
_ATTEMPT = ("kind", "feedback")
_REQUEST = (
    "mode", "schema", "temperature", "max_tokens", "reasoning_effort", "seed", "top_p", "stop", "api",
    "stream", "token_parameter", "send_schema_as", "extra_body", "allows_object",
)  # fmt: skip
_REPLY = (
    "text", "finish_reason", "model", "reasoning", "refusal", "prompt_tokens", "completion_tokens",
    "cost", "seconds", "waited", "resends", "scripted",
)  # fmt: skip
_TOOL = ("name", "description", "parameters")
_TOOL_CALL = ("id", "name", "arguments")


def write_run(run: Run) -> dict[str, Any]:
    return write_keys(run, _RUN) | {
        "format": FORMAT,
        "started": run.started.isoformat(),
        "recipe": run.recipe.to_dict(),
        "input": dict(run.input),
        "attempts": list(map(_write_attempt, run.attempts)),
        "unfinished": list(map(_write_exchange, run.unfinished)),
        "fallback": run.fallback and run.fallback.to_dict(),
        "key": run.key and write_keys(run.key, _RUN_KEY),
        "call": run.call and write_keys(run.call, _CALL),
    }


def read_run(data: Mapping[str, Any]) -> Run:
    _check_format(data, "run")
    return Run(
        **read_keys(data, _RUN),
        started=datetime.fromisoformat(data["started"]),
        recipe=Recipe.from_dict(data["recipe"]),
        input=data["input"],
        attempts=tuple(map(_read_attempt, data["attempts"])),
        unfinished=tuple(map(_read_exchange, data["unfinished"])),
        fallback=data["fallback"] and Trace.from_dict(data["fallback"]),
        key=data["key"] and RunKey(**read_keys(data["key"], _RUN_KEY)),
        call=RecordedCall(**read_keys(data["call"], _CALL)) if data.get("call") else None,
    )


def write_experiment(experiment: Experiment) -> dict[str, Any]:
    return {"format": FORMAT, "id": experiment.id, "name": experiment.name} | _design(experiment)


def read_experiment(data: Mapping[str, Any]) -> Experiment:
    _check_format(data, "experiment")
    variants = tuple(Variant(each["name"], Recipe.from_dict(each["recipe"])) for each in data["variants"])
    return Experiment(
        **read_keys(data, ("id", "name", "repeats")), variants=variants, rows=tuple(data["rows"])
    )


def design_digest(experiment: Experiment) -> bytes:
    """Equal for experiments that send the same runs. `--resume` matches stored digests: do not change it."""
    return sha256(to_json({"id": None, "name": None} | _design(experiment))).digest()


def input_id(row: Mapping[str, Any]) -> str:
    """A short id that all runs of one input share."""
    return sha256(to_json(dict(row))).hexdigest()[:12]


def to_bytes(text: str) -> bytes:
    """Text is stored as a BLOB: SQLite's TEXT refuses lone surrogates, and its functions stop at NUL."""
    return text.encode(errors="surrogatepass")


def to_text(blob: bytes) -> str:
    return blob.decode(errors="surrogatepass")


def to_json(data: Json) -> bytes:
    # An input row may hold a date or a Decimal, which is stored as the text that the prompt received.
    return to_bytes(json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=str))


def _check_format(data: Mapping[str, Any], noun: str) -> None:
    if (found := data.get("format", 1)) > FORMAT:
        raise HistoryError(
            f"Cannot read this {noun}: it was stored in format {found}, and this release reads up to "
            f"format {FORMAT}. Upgrade the workbench."
        )


def _design(experiment: Experiment) -> dict[str, Any]:
    return {
        "variants": [{"name": each.name, "recipe": each.recipe.to_dict()} for each in experiment.variants],
        "rows": [dict(row) for row in experiment.rows],
        "repeats": experiment.repeats,
    }


def _write_attempt(attempt: Attempt) -> dict[str, Any]:
    exchanges = list(map(_write_exchange, attempt.exchanges))
    return write_keys(attempt, _ATTEMPT) | {"exchanges": exchanges, "trace": attempt.trace.to_dict()}


def _read_attempt(data: Mapping[str, Any]) -> Attempt:
    exchanges = tuple(map(_read_exchange, data["exchanges"]))
    return Attempt(**read_keys(data, _ATTEMPT), exchanges=exchanges, trace=Trace.from_dict(data["trace"]))


def _write_exchange(exchange: Exchange) -> dict[str, Any]:
    request, reply = exchange.request, exchange.reply
    tools = [write_keys(tool, _TOOL) for tool in request.tools]
    lookups = [write_keys(call, _TOOL_CALL) for call in reply.lookups]
    return {
        "request": write_keys(request, _REQUEST) | {"messages": request.messages, "tools": tools},
        "reply": write_keys(reply, _REPLY) | {"lookups": lookups, "notes": reply.notes},
        "lookup_results": exchange.lookup_results,
    }


def _read_exchange(data: Mapping[str, Any]) -> Exchange:
    request, reply = data["request"], data["reply"]
    tools = tuple(ToolSpec(**read_keys(tool, _TOOL)) for tool in request["tools"])
    lookups = tuple(ToolCall(**read_keys(call, _TOOL_CALL)) for call in reply["lookups"])
    return Exchange(
        request=Request(**read_keys(request, _REQUEST), messages=tuple(request["messages"]), tools=tools),
        reply=Reply(**read_keys(reply, _REPLY), lookups=lookups, notes=tuple(reply["notes"])),
        lookup_results=tuple(data["lookup_results"]),
    )
