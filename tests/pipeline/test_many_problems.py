import json
import random

import pytest

from tests.support.rounds import rounds
from workbench import Pipeline
from workbench.pipeline.trace_view import trace_view
from workbench.pipeline.validation import json_schema

NUMBERS = {"type": "array", "items": {"type": "integer"}}


def repair(schema, value):
    return Pipeline(schema, off=["shape"]).repair(json.dumps(value))


@pytest.mark.parametrize("items", [["x"] * 80, ["x" * 200] * 800], ids=["short", "over-100-KB"])
def test_the_most_problems_listed_is_never_shown_as_the_total(items):
    trace = repair(NUMBERS, items)
    assert [problem.location for problem in trace.problems] == [(index,) for index in range(50)]
    assert trace.summary.endswith("(at least 49 more)")
    assert trace.step("validate").note == "At least 50 problems."
    assert "at least 30 more not shown" in trace_view(trace)
    assert repair(NUMBERS, items[:3]).summary.endswith("(2 more)")


def test_each_wrong_key_of_a_wide_object_is_named():
    fields = {f"field_{n}": {"type": "integer"} for n in range(2000)}
    closed = {"properties": fields, "required": list(fields), "additionalProperties": False}
    value = dict.fromkeys(list(fields)[1:], 1) | {"field_7": "x", "other": 1}
    problems = repair({"anyOf": [closed | {"type": "object"}, {"type": "null"}]}, value).problems
    assert [(p.cause, p.path) for p in problems] == [
        ("missing", "$.field_0"),
        ("type", "$.field_7"),
        ("extra", "$.other"),
    ]
    named = repair({"propertyNames": {"pattern": "^f"}}, value).problems
    assert [problem.remedy for problem in named] == ['Rename or remove "other".']


NODE = {
    "type": "object",
    "properties": {
        "n": {"type": "integer", "minimum": 0},
        "tags": {"type": "array", "items": {"enum": ["a", "b"]}, "maxItems": 2},
        "parts": {"type": "array", "items": {"$ref": "#"}},
        "next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]},
    },
    "required": ["n"],
    "propertyNames": {"maxLength": 5},
    "additionalProperties": False,
}


def any_node(dice, depth=2):
    fields = {
        "n": dice.choice([1, 1, -1, "x"]),
        "tags": dice.choices("abc", k=dice.randrange(4)),
        "longer": 1,
    }
    if depth:
        fields |= {"parts": [any_node(dice, depth - 1), 5], "next": any_node(dice, depth - 1)}
    return {key: item for key, item in fields.items() if dice.random() < 0.7}


def test_going_part_by_part_finds_the_same_problems_as_the_validator(monkeypatch):
    dice, pipeline = random.Random(7), Pipeline(NODE)
    values = [any_node(dice) for _ in range(rounds(500))]
    whole = [set(pipeline.validate(value).problems) for value in values]
    monkeypatch.setattr(json_schema, "_MAX_PARTS", 0)
    assert [set(pipeline.validate(value).problems) for value in values] == whole
    assert max(map(len, whole)) > 5
