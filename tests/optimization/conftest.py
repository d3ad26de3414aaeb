"""A scripted stand-in for a model. It shows how the search behaves, and says nothing about real prompts."""

import json

import pytest

from workbench import Recipe, optimize

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": ["string", "null"]}, "day": {"type": ["string", "null"]}},
    "additionalProperties": False,
}


class Task:
    recipe = Recipe.from_dict(
        {"name": "trip", "prompt": {"instructions": "Extract."}, "schema": SCHEMA, "retry": {"attempts": 1}}
    )

    def __init__(self, server):
        self.server = server

    @staticmethod
    def rows(number):
        return [
            {"input": f"Going to Town{n} soon", "expected": {"city": f"Town{n}", "day": None}}
            for n in range(number)
        ]

    def answer(self, decide):
        """`decide` gets the request and the right city, and returns the reply's value or a scripted fault."""

        def reply(request):
            value = decide(request, request["messages"][-1]["content"].split()[2])
            return json.dumps(value) if isinstance(value, dict) else value

        self.server.default = reply

    def answer_rightly_with_examples(self):
        self.answer(lambda request, city: {"city": city if len(request["messages"]) > 2 else "Going"})

    def optimize(self, rows=45, recipe=None, **options):
        options = {"model": "m", "base_url": self.server.url, "budget": 120, "progress": False} | options
        return optimize(recipe or self.recipe, self.rows(rows) if isinstance(rows, int) else rows, **options)


@pytest.fixture
def task(server):
    return Task(server)
