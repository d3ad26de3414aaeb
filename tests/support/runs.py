"""A small recipe, and runs of it against the scripted server."""

import asyncio

from workbench import Recipe, run
from workbench.running.experiment import Experiment, Variant, run_experiment

SCHEMA = {
    "type": "object",
    "properties": {"score": {"type": "integer", "minimum": 0, "maximum": 25}, "note": {"type": "string"}},
    "required": ["score", "note"],
    "additionalProperties": False,
}
GOOD = '{"score": 21, "note": "좋아요"}'
VALUE = {"score": 21, "note": "좋아요"}
TOO_HIGH = '{"score": 99, "note": "좋아요"}'
FALLBACK = {"template": {"score": 0, "note": "Not graded on {{ today }}: {{ input }}"}}


def small_recipe(**edits):
    """`retry__attempts=3` edits `retry.attempts`."""
    recipe = Recipe.from_dict(
        {
            "name": "small",
            "model": {"name": "scripted"},
            "prompt": {"instructions": "Grade the sentence, in JSON."},
            "schema": SCHEMA,
        }
    )
    return recipe.edit({place.replace("__", "."): value for place, value in edits.items()})


def send(server, *replies, recipe=None, input="I go.", **options):
    server.say(*replies)
    return run(recipe or small_recipe(), input, base_url=server.url, **options)


def small_experiment(rows=1, repeats=1, **recipes):
    variants = [Variant(name, recipe) for name, recipe in (recipes or {"a": small_recipe()}).items()]
    return Experiment(variants=variants, rows=[{"input": f"row {n}"} for n in range(rows)], repeats=repeats)


def runs_of(experiment, **options):
    runs = []
    asyncio.run(run_experiment(experiment, on_run=runs.append, **options))
    return runs


def make_read_only(database):
    # SQLite only reads a file whose header asks for a later writer. Unlike a mode, that holds for root too.
    with database.open("r+b") as file:
        file.seek(18)
        file.write(b"\x03")
