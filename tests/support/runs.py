"""A small recipe, and runs of it against the scripted server."""

from workbench import Recipe, run
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment, Variant
from workbench.running.send import prepare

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


def runs_of(experiment, now=None, **connection):
    sent = prepare(experiment, Connection(**connection), now=now).send()
    if sent.error:
        raise sent.error
    return list(sent.runs.values())


def make_read_only(database):
    # SQLite only reads a file whose header asks for a later writer. Unlike a mode, that holds for root too.
    with database.open("r+b") as file:
        file.seek(18)
        file.write(b"\x03")
