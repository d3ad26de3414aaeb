"""Searches on the shapes of task and dataset that people have."""

import json

import pytest
from pydantic import BaseModel

from workbench import Recipe
from workbench.optimization.plan import plan_search
from workbench.running.connection import Connection

pytestmark = pytest.mark.slow

TEAMS = ["billing", "bugs", "sales"]
TEAM = {"type": "object", "properties": {"team": {"enum": TEAMS}}, "required": ["team"]}
ITEM = {"type": "object", "properties": {"name": {"type": "string"}, "size": {"type": "integer"}}}
ORDER = {"type": "object", "properties": {"items": {"type": "array", "items": ITEM | {"required": ["name"]}}}}
SHAPES = {
    "a classifier": (TEAM, lambda n: {"team": TEAMS[n % 3]}, {"team": "other"}),
    "a bare enum": ({"type": "string", "enum": TEAMS}, lambda n: TEAMS[n % 3], "other"),
    "nested lists": (
        ORDER,
        lambda n: {"items": [{"name": f"Part{n}", "size": n}]},
        {"items": [{"name": "x"}]},
    ),
    "a list of lists": (
        {"type": "array", "items": {"type": "array"}},
        lambda n: [[f"Part{n}"], [n]],
        [["x"]],
    ),
}


def answer_with_examples(server, right, wrong):
    def reply(request):
        number = int(request["messages"][-1]["content"].split()[-1])
        return json.dumps(right(number) if len(request["messages"]) > 2 else wrong)

    server.default = reply


@pytest.mark.parametrize("shape", SHAPES)
def test_a_gain_is_found_whatever_the_schema(task, server, shape):
    schema, right, wrong = SHAPES[shape]
    answer_with_examples(server, right, wrong)
    rows = [{"input": f"Part{n} in size {n}", "expected": right(n)} for n in range(24)]
    best = task.optimize(rows, task.recipe.edit({"schema": schema}), budget=40, measure="right")
    assert (best.improved, best.before, best.after) == (True, 0, 1)
    assert best.recipe.json_schema == schema


def test_a_csv_with_two_variables_and_a_column_for_each_field(task, server, tmp_path):
    answer_with_examples(server, lambda n: {"name": f"Part{n}", "size": n}, {"name": "x"})
    lines = [f"Part{n};{n};private;Part{n};{n}\n" for n in range(24)]
    (path := tmp_path / "parts.csv").write_text(
        "title;body;note;expected.name;expected.size\n" + "".join(lines)
    )
    recipe = task.recipe.edit({"schema": ITEM, "prompt.user": "{{ title }}: {{ body }}"})
    best = task.optimize(path, recipe, budget=40)
    assert best.improved
    example = Recipe.from_yaml(best.recipe.to_yaml()).prompt.examples[0]
    number = int(example.input["body"])
    assert example.input == {"title": f"Part{number}", "body": str(number)}
    assert example.output == {"name": f"Part{number}", "size": number}


def test_a_search_with_a_class_pays_again_only_for_the_final_test(task):
    class Trip(BaseModel):
        city: str | None = None
        day: str | None = None

    task.answer_rightly_with_examples()
    assert [task.optimize(24, schema=Trip, budget=40).requests for _ in range(2)] == [40, 20]


def test_whole_inputs_are_no_examples_for_a_recipe_that_splits_them(task, server):
    rows = [{"input": f"Town{n}", "expected.city": f"Town{n}"} for n in range(24)]
    connection = Connection(model="m", base_url=server.url)
    for split, has_examples in ((None, True), ({"pages": 1}, False)):
        plan = plan_search(task.recipe.edit({"split": split}), rows, connection, budget=40)
        assert ("No row can serve" not in "".join(plan.notes)) == has_examples


def test_what_the_dataset_hides_from_the_search_is_named_before_it_starts(task, server):
    rows = [{"input": f"Town{n % 22}", "expected.city": f"Town{n % 22}"} for n in range(24)]
    recipe = task.recipe.edit({"schema.required": ["city", "day"]})
    notes = "\n".join(plan_search(recipe, rows, Connection(model="m", base_url=server.url), budget=40).notes)
    assert "Left out: 2 rows whose input is repeated" in notes
    assert "No right answer mentions day." in notes
    assert "No row can serve as an example" in notes
    assert "Every row is sent" not in notes


def test_a_large_label_set_gets_a_test_of_each_label_and_a_true_count_of_examples(task, server):
    teams = [f"team{n}" for n in range(77)]
    recipe = task.recipe.edit({"schema": {"type": "object", "properties": {"team": {"enum": teams}}}})
    rows = [{"input": f"Ticket {n}", "expected.team": teams[n % 77]} for n in range(2000)]
    connection = Connection(model="m", base_url=server.url)
    plan = plan_search(recipe, rows, connection, budget=600)
    assert (len(plan.split.test), len(plan.split.pool)) == (150, 1850)
    assert not plan.notes
    assert "37 inputs for 77 labels" in plan_search(recipe, rows, connection, budget=150).notes[0]


def test_rows_that_are_examples_already_are_not_called_unusable(task, server):
    rows = [{"input": f"Town{n}", "expected": {"city": f"Town{n}"}} for n in range(60)]
    server_model = Connection(model="m", base_url=server.url)
    split = plan_search(task.recipe, rows, server_model, budget=40).split
    used = [case.input["input"] for case in (*split.examples, *split.tuning)]
    recipe = task.recipe.edit(
        {"prompt.examples": [{"input": town, "output": {"city": town}} for town in used]}
    )
    assert "No row can serve" not in "\n".join(plan_search(recipe, rows, server_model, budget=40).notes)
