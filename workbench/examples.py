"""The shipped recordings of real models.

`invoices` and `booking` have right answers, and show wrong fields. The three other tasks have none, and show
broken replies: two prompts × 20 inputs × 2 repeats each.
"""

import json
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from workbench.core.messages import Reply, Request
from workbench.endpoints.demo import DEMO, RECORDED_RECIPES
from workbench.errors import InputError
from workbench.files.datasets import BUNDLED_DATASETS, read_inputs
from workbench.history.store import History
from workbench.paths import shipped_samples
from workbench.recipes.recipe import Recipe
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment, Variant
from workbench.running.records import Attempt, Exchange, Run, RunKey
from workbench.running.send import prepare

TASKS = ("grading", "triage", "order")
DESCRIPTIONS = {
    "invoices": "Two models on 20 invoices of mixed kinds.",
    "booking": "A first prompt, and one with the nearest examples.",
}
EXPERIMENTS = {name: name for name in BUNDLED_DATASETS} | {task: f"smollm2-{task}" for task in TASKS}
CREDIT = (
    "Unedited replies of HuggingFaceTB/SmolLM2-360M-Instruct "
    "(Q8_0, llama.cpp build 9222, plain text mode, temperature 0.7)."
)

_FILE = "smollm2.jsonl"
_HISTORY_FILE = "examples.sqlite"
_UNDATED = datetime.fromtimestamp(0, UTC)  # The recording does not say when it was made.


def example_history() -> History:
    """Every recording, in a history of its own so that none mixes with the user's runs. It is only read.

    The experiments' ids are in `EXPERIMENTS`.
    """
    return _temporary_history()[0]


def is_example(history: History) -> bool:
    return history.path.name == _HISTORY_FILE


@cache
def _temporary_history() -> tuple[History, TemporaryDirectory[str]]:
    folder = TemporaryDirectory(prefix="workbench-")  # Removed when the process ends.
    history = History(Path(folder.name) / _HISTORY_FILE)
    history.add(*labelled_runs("invoices"), *labelled_runs("booking"), *recorded_runs())
    return history, folder


def labelled_runs(example: str) -> tuple[Run, ...]:
    """Each recorded recipe and model on a bundled dataset. The runs' ids never change."""
    variants = []
    for name, recording in RECORDED_RECIPES.items():
        for model in recording.models if recording.example == example else ():
            recipe = Recipe.load(name)
            if len(recording.models) == 1:
                variants.append(Variant(name, recipe))
            else:
                variants.append(Variant(model, recipe.edit({"model.name": f"{DEMO}/{model}"})))
    rows = read_inputs(shipped_samples() / BUNDLED_DATASETS[example])
    experiment = Experiment(id=example, variants=variants, rows=rows)
    runs = prepare(experiment, Connection()).send().runs
    played = [key for key in experiment.keys if key in runs]
    return tuple(replace(runs[key], id=f"{key.variant}-{key.row + 1}", started=_UNDATED) for key in played)


def recorded_recipe(task: str, variant: str = "rules") -> Recipe:
    """A recipe with the recorded prompt and schema. It has no retry, because none was recorded."""
    record = next((each for each in _records(task).values() if each["variant"] == variant), None)
    if record is None:
        raise InputError(f"No prompt named {variant!r} was recorded. Choose rules or example.")
    system, user = (message["content"] for message in record["messages"])
    prompt = {"instructions": system, "user": user.replace(record["input"], "{{ input }}"), "off": ["schema"]}
    return Recipe.from_dict(
        {
            "format": 1,
            "name": f"smollm2-{task}",
            "model": {"name": record["model"], "mode": "text", "temperature": record["temperature"]},
            "prompt": prompt,
            "schema": record["schema"],
            "retry": {"attempts": 1},
            "inputs": [{"input": record["input"]}],
        }
    )


def recorded_runs(task: str | None = None) -> list[Run]:
    """The recordings as runs of one attempt each. Each task is an experiment with two variants."""
    recipe_of = cache(recorded_recipe)
    pipeline_of = cache(lambda task: recipe_of(task).pipeline())
    rows: dict[str, dict[str, int]] = {name: {} for name in TASKS}
    repeats = Counter[tuple[str, str, int]]()
    runs = []
    for line, record in _records(task).items():
        name, variant = record["task"], record["variant"]
        recipe, row = recipe_of(name, variant), rows[name].setdefault(record["input"], len(rows[name]))
        trace = pipeline_of(name).repair(record["text"], record["finish_reason"])
        request = Request(messages=tuple(record["messages"]), temperature=record["temperature"])
        facts = ("text", "finish_reason", "model", "prompt_tokens", "completion_tokens")
        reply = Reply(**{fact: record[fact] for fact in facts}, seconds=record["latency_s"])
        run = Run(
            id=f"smollm2-{line}",
            started=_UNDATED,
            recipe=recipe,
            input={"input": record["input"]},
            model=reply.model,
            outcome="failed" if trace.outcome == "rejected" else trace.outcome,
            value=trace.value,
            attempts=(Attempt(exchanges=(Exchange(request=request, reply=reply),), trace=trace),),
            seconds=reply.seconds,
            key=RunKey(experiment=recipe.name, variant=variant, row=row, repeat=repeats[name, variant, row]),
        )
        repeats[name, variant, row] += 1
        runs.append(run)
    return runs


def _records(task: str | None) -> dict[int, dict[str, Any]]:
    if task is not None and task not in TASKS:
        raise InputError(f"No task named {task!r} was recorded. Choose from {', '.join(TASKS)}.")
    records = map(json.loads, (shipped_samples() / _FILE).read_bytes().splitlines())
    return {line: record for line, record in enumerate(records, 1) if task in (None, record["task"])}
