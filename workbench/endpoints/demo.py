"""The `demo` model: it ignores the prompt and returns the scripted replies of a bundled recipe."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from typing import Any

from workbench.core.messages import EndpointError, Event, Model, OnEvent, Reply, Request, ToolCall, ignore
from workbench.core.values import dump
from workbench.paths import shipped_samples

DEMO = "demo"


def demo_model(recipe_name: str, index: int) -> Model:
    """A model for one run. It plays the script's run number `index`, wrapping around at the end."""
    # The name may come from an untrusted recipe, so it is looked up and never used as a path.
    scripts = {path.stem: path for path in (shipped_samples() / "demo").glob("*.json")}
    if recipe_name not in scripts:
        raise EndpointError(
            f"The demo model has scripted replies only for {', '.join(sorted(scripts))}, "
            f"not for {dump(recipe_name)}. Choose a real model, such as openai/NAME or ollama/NAME."
        )
    runs = json.loads(scripts[recipe_name].read_bytes())["runs"]
    return DemoModel(runs[index % len(runs)]["replies"])


class DemoModel(Model):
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
