"""Whole searches against a simulated model, with no server and no history, so that hundreds are cheap.

The model's replies are random. They test the search's statistics, and say nothing about any prompt.
"""

import json
from datetime import UTC, datetime
from functools import partial
from random import Random
from uuid import uuid4

from workbench import Recipe
from workbench.core.messages import Reply, Request
from workbench.optimization.api import plan_search
from workbench.optimization.search import Search
from workbench.optimization.sender import Sender
from workbench.running.connection import Connection
from workbench.running.records import Attempt, Exchange, Run

FIELDS = ("city", "day")
RECIPE = Recipe.from_dict(
    {
        "name": "trip",
        "prompt": {"instructions": "Extract the trip as JSON."},
        "schema": {"type": "object", "properties": {name: {"type": ["string", "null"]} for name in FIELDS}},
        "retry": {"attempts": 1},
    }
)


class SimulatedSender(Sender):
    def __init__(self, answer, *arguments, **options):
        super().__init__(*arguments, **options)
        self._answer = answer

    def _send(self, experiment, connection, on_run, *, is_listed):
        recipes = {each.name: (each.recipe, each.recipe.pipeline()) for each in experiment.variants}
        for key in experiment.keys:
            (recipe, pipeline), row = recipes[key.variant], experiment.rows[key.row]
            text = json.dumps(self._answer(recipe, row))
            trace = pipeline.with_input(row).repair(text, "stop")
            shown = recipe.prompt.nearest_examples or len(recipe.prompt.examples)
            tokens = 20 + 20 * shown + 30 * ("schema" not in recipe.prompt.off)
            reply = Reply(
                text=text, finish_reason="stop", model="m", prompt_tokens=tokens, completion_tokens=10
            )
            exchange = Exchange(request=Request(messages=()), reply=reply)
            self.budget.spent += 1
            on_run(
                Run(
                    id=uuid4().hex,
                    started=datetime.now(UTC),
                    recipe=recipe,
                    input=row,
                    model="m",
                    outcome="valid" if trace.ok else "failed",
                    value=trace.value,
                    attempts=(Attempt(exchanges=(exchange,), trace=trace),),
                    seconds=0,
                    key=key,
                )
            )


def simulated_search(seed, *, rows=90, budget=300, measure="f1", gain=0.0):
    """Each input has its own chance of a right field. Examples add `gain` to it, and nothing else matters."""
    random = Random(seed)
    dataset = [
        {
            "input": f"To Town{seed}x{n} on Day{n} soon",
            "expected": {"city": f"Town{seed}x{n}", "day": f"Day{n}"},
        }
        for n in range(rows)
    ]
    chances = {row["input"]: random.uniform(0.2, 0.8) for row in dataset}

    def answer(recipe, row):
        chance = chances[row["input"]] + gain * bool(recipe.prompt.examples)
        # A wrong value is a word of the input too, so that no grounding rule can really help.
        return {
            name: right if random.random() < chance else random.choice(["soon", None])
            for name, right in row["expected"].items()
        }

    connection = Connection(model="m", base_url="http://127.0.0.1/v1")  # Checked, but never contacted.
    job = plan_search(RECIPE, dataset, connection, budget=budget, measure=measure)
    return Search(job, None, lambda _: None, sender=partial(SimulatedSender, answer)).run()
