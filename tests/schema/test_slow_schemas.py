"""Schemas on which a validator left to itself would take hours."""

import json

import pytest

from workbench import Pipeline, WorkbenchError


def filters(union):
    def node(op):
        args = {"type": "array", "items": {"$ref": "#/$defs/filter"}}
        return {
            "type": "object",
            "properties": {"args": args, "op": {"const": op}},
            "required": ["op", "args"],
        }

    alternatives = [*map(node, ("and", "or", "not")), {"type": "string"}]
    return {"$ref": "#/$defs/filter", "$defs": {"filter": {union: alternatives}}}


@pytest.mark.parametrize("union", ["anyOf", "oneOf"])
def test_a_mistake_deep_in_a_recursive_union_is_found(union):
    value = {"args": ["x"]}
    for _ in range(40):
        value = {"op": "not", "args": [value]}
    [problem] = Pipeline(filters(union)).repair(json.dumps(value)).problems
    assert (problem.cause, problem.location) == ("missing", ("args", 0) * 40 + ("op",))


def test_a_pattern_that_backtracks_gives_up_and_is_named():
    pattern = "^(?=a)(a|a)+(?!a)$"
    texts = [f"{'a' * 40}c{number}" for number in range(200)]
    trace = Pipeline({"type": "array", "items": {"pattern": pattern}}).repair(json.dumps(texts))
    assert trace.problems[0].message.endswith(f"wants text that matches {pattern}.")


def test_a_long_text_still_matches_a_pattern_with_look_around():
    pipeline = Pipeline({"type": "array", "items": {"pattern": "(?<!no )total(?!s)"}})
    assert pipeline.repair(json.dumps(["a b " * 100_000 + "total"])).ok
    assert not pipeline.repair(json.dumps(["a b " * 100_000 + "no total"])).ok


def test_a_broken_pattern_with_look_around_is_refused():
    with pytest.raises(WorkbenchError, match="not a regular expression"):
        Pipeline({"type": "string", "pattern": "(?=("})
