"""Whole searches against a simulated model. Most need no server and no history, so that hundreds are cheap.

The model's replies are random. They test the search's statistics, and say nothing about any prompt.
"""

import json
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from uuid import uuid4

from tests.support.server import Server
from workbench import History, Recipe, evaluate, optimize
from workbench.core.messages import Reply, Request
from workbench.endpoints.limits import Limits
from workbench.optimization.budget import SearchBudget
from workbench.optimization.plan import plan_search
from workbench.optimization.search import Search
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


class SimulatedBudget(SearchBudget):
    def __init__(self, answer, *arguments, **options):
        super().__init__(*arguments, **options)
        self._answer = answer

    def _send(self, experiment, connection, mode, store_as, on_run):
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
            self.requests.spent += 1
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


# The forms in which each input is in the dataset.
COPIES = {
    "distinct": ["{}"],
    "repeated": ["{}"] * 4,
    "near copies": ["{}", "Re: {}", "Hello, {}", "{} Many thanks"],
}
SCENARIOS = (*COPIES, "changed model")


def simulated_search(seed, *, rows=90, budget=300, measure="f1", gain=0.0, scenario="distinct"):
    """Each input has its own chance of a right field. Examples add `gain` to it.

    The model also copies the answer of an example with the same words, which helps on no new input.
    """
    random = Random(seed)
    answers = {f"Town{seed}x{n}": {"city": f"Town{seed}x{n}", "day": f"Day{n}"} for n in range(rows)}
    chances = {town: random.uniform(0.2, 0.8) for town in answers}
    texts = [
        (form.format("To {city} on {day} soon".format(**right)), right)
        for right in answers.values()
        for form in COPIES.get(scenario, ["{}"])
    ]
    dataset = [{"id": n, "input": text, "expected": right} for n, (text, right) in enumerate(texts)]

    def reply(text, chance_added):
        town = _town(text)
        # A wrong value is a word of the input too, so that no grounding rule can really help.
        return {
            name: right if random.random() < chances[town] + chance_added else random.choice(["soon", None])
            for name, right in answers[town].items()
        }

    if scenario == "changed model":
        return _search_after_a_weaker_model(dataset, reply, budget=budget, measure=measure)

    def answer(recipe, row):
        text, examples = row["input"], [each.input for each in recipe.prompt.examples]
        has_seen_a_copy = any(_town(each) == _town(text) and each != text for each in examples)
        return reply(text, 1 if has_seen_a_copy else gain if examples else 0)

    connection = Connection(model="m", base_url="http://127.0.0.1/v1")  # Checked, but never contacted.
    plan = plan_search(RECIPE, dataset, connection, budget=budget, measure=measure)
    return Search(plan, None, lambda _: None, budget_type=partial(SimulatedBudget, answer)).run()


def _search_after_a_weaker_model(dataset, reply, **options):
    """Two real commands with one history. Between them, a better model takes the first one's name."""

    def model(chance_added):
        return lambda request: json.dumps(reply(request["messages"][-1]["content"], chance_added))

    with Server(model(-1)) as server, TemporaryDirectory() as folder:
        history = History(Path(folder) / "history.sqlite")
        # One request at a time, so that the seeded replies come in the same order.
        sending = {"model": "m", "base_url": server.url, "history": history, "limits": Limits(concurrency=1)}
        evaluate(RECIPE, dataset, progress=False, **sending)
        server.default = model(0)
        return optimize(RECIPE, dataset, progress=False, **sending, **options)


def _town(text):
    return next(word for word in text.split() if word.startswith("Town"))
