"""The `demo` model, which needs no key.

For the invoices and booking recipes it plays a real model's recorded reply to exactly the same request, and
`demo/NAME` chooses among the models that were recorded. For the other bundled recipes it ignores the prompt,
and returns replies that were scripted to show each outcome.
"""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from hashlib import sha256
from typing import Any

from workbench.core.messages import EndpointError, Event, Model, OnEvent, Reply, Request, ToolCall, ignore
from workbench.core.values import dump
from workbench.paths import shipped_samples

DEMO = "demo"
RECORDED_NOTE = "The demo model plays replies that were recorded from SmolLM2. No request is sent."
NOT_RECORDED = (
    "The demo model has no recorded reply to this request: the prompt, a setting or the input differs from "
    "those that were recorded."
)
_CHOOSE_A_MODEL = "Choose a real model, such as openai/NAME or ollama/NAME."


@dataclass(frozen=True, slots=True)
class Recording:
    example: str  # The folder in `sample_responses`, and the name of its dataset.
    models: tuple[str, ...]  # Plain `demo` plays the first.


RECORDED_RECIPES = {
    "invoices": Recording("invoices", ("smollm2:1.7b", "smollm2:360m")),
    "booking": Recording("booking", ("smollm2:360m",)),
    "booking-nearest": Recording("booking", ("smollm2:360m",)),
}


def is_demo(model_name: str) -> bool:
    return model_name == DEMO or model_name.startswith(f"{DEMO}/")


def demo_model(model_name: str, recipe_name: str, index: int) -> Model:
    """A model for one run. Of a script it plays the run number `index`, wrapping around at the end."""
    if recipe_name in RECORDED_RECIPES:
        return RecordedModel(model_name, recipe_name)
    # The name may come from an untrusted recipe, so it is looked up and never used as a path.
    scripts = {path.stem: path for path in (shipped_samples() / "demo").glob("*.json")}
    if recipe_name not in scripts:
        raise EndpointError(
            f"The demo model has replies only for {', '.join([*RECORDED_RECIPES, *sorted(scripts)])}, "
            f"not for {dump(recipe_name)}. {_CHOOSE_A_MODEL}"
        )
    runs = json.loads(scripts[recipe_name].read_bytes())["runs"]
    return ScriptedModel(runs[index % len(runs)]["replies"])


def plays_recording(model_name: str, recipe_name: str) -> bool:
    return is_demo(model_name) and recipe_name in RECORDED_RECIPES


def is_recorded(model_name: str, recipe_name: str, request: Request) -> bool:
    return request_key(request) in _recorded_lines(model_name, recipe_name)


def recorded_reply(model_name: str, recipe_name: str, request: Request) -> Reply:
    """Raises `EndpointError` unless the real model was sent exactly this request."""
    if (line := _recorded_lines(model_name, recipe_name).get(request_key(request))) is None:
        raise EndpointError(f"{NOT_RECORDED} {_CHOOSE_A_MODEL}")
    facts = ("text", "finish_reason", "model", "prompt_tokens", "completion_tokens")
    return Reply(**{fact: line[fact] for fact in facts})


def request_key(request: Request) -> str:
    """Identifies a request by its messages and by each setting that differs from the default."""
    request = replace(
        request, shared_prefix=None, is_watched=True, answer_schema=None
    )  # These change no reply.
    blank = asdict(Request(messages=()))
    given = {name: value for name, value in asdict(request).items() if value != blank[name]}
    return sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:16]


@cache
def _recorded_lines(model_name: str, recipe_name: str) -> dict[str, dict[str, Any]]:
    recording = RECORDED_RECIPES[recipe_name]
    model = model_name.partition("/")[2] or recording.models[0]
    if model not in recording.models:
        choices = " or ".join(f"{DEMO}/{each}" for each in recording.models)
        raise EndpointError(f"No model named {dump(model)} was recorded for {recipe_name}. Choose {choices}.")
    lines = map(
        json.loads, (shipped_samples() / recording.example / "replies.jsonl").read_bytes().splitlines()
    )
    return {line["key"]: line for line in lines if line["model"] == model}


class RecordedModel(Model):
    def __init__(self, name: str, recipe_name: str) -> None:
        self.name, self._recipe_name = name, recipe_name

    async def complete(
        self, request: Request, on_event: OnEvent | None = None, *, max_requests: int | None = None
    ) -> Reply:
        reply = recorded_reply(self.name, self._recipe_name, request)
        (on_event or ignore)(Event(kind="text", text=reply.text))
        return reply


class ScriptedModel(Model):
    name = DEMO

    def __init__(self, replies: Sequence[Mapping[str, Any]]) -> None:
        self._replies = replies
        self._played = 0

    async def complete(
        self, request: Request, on_event: OnEvent | None = None, *, max_requests: int | None = None
    ) -> Reply:
        emit = on_event or ignore
        await asyncio.sleep(0)  # Allows the task to be cancelled here, as a real request does.
        scripted = self._replies[min(self._played, len(self._replies) - 1)]
        self._played += 1
        lookups = tuple(
            ToolCall(id=f"demo_{self._played}_{number}", name=call["name"], arguments=dump(call["arguments"]))
            for number, call in enumerate(scripted.get("lookups", ()))
        )
        for call in lookups:
            emit(Event(kind="lookup", text=call.name))
        if text := scripted.get("text", ""):
            emit(Event(kind="text", text=text))
        finish_reason = scripted.get("finish_reason", "stop")
        return Reply(text=text, finish_reason=finish_reason, model=DEMO, lookups=lookups, scripted=True)
