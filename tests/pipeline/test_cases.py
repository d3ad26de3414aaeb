"""The saved cases: each has one right result."""

import json
from pathlib import Path

import pytest

from tests.support.traces import assert_sound
from workbench import Pipeline
from workbench.core.values import dump, same, walk
from workbench.pipeline.parsing.decoding import nodes
from workbench.pipeline.parsing.edits import Origins, ReadOptions, StepBudget
from workbench.pipeline.parsing.scan import scan

FILES = sorted((Path(__file__).parents[1] / "cases").glob("*.jsonl"))
CASES = [json.loads(line) for file in FILES for line in file.read_bytes().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_case_has_its_expected_result(case):
    trace = Pipeline(case["schema"]).repair(case["text"], case["finish_reason"])
    assert_sound(trace)
    assert trace.ok == ("value" in case["expect"]), trace.summary
    assert same(trace.value, case["expect"].get("value"))
    if case["kind"] in ("cut_off", "no_answer", "ambiguous") and case["finish_reason"] != "length":
        assert trace.problems[0].cause == case["kind"]


def test_every_key_and_scalar_traces_to_its_span_of_the_reply():
    text = "Sure:\n{name: 'Ada\\'s', \"tags\": [True, 0x1F, “밝다”] // end\n 'n': 1.50,}"
    (reading,) = scan(text, StepBudget(), ReadOptions()).readings
    origins = Origins(reading)
    spans = {
        node.location: (node.key and origins.span(*node.key), origins.span(node.start, node.end))
        for node in nodes(reading.json)
    }
    written = {
        dump(node): [span and text[slice(*span)] for span in spans[location]]
        for location, node in walk(reading.value)
        if not isinstance(node, dict | list)
    }
    assert written == {
        '"Ada\'s"': ["name", "'Ada\\'s'"],
        "true": [None, "True"],
        "31": [None, "0x1F"],
        '"밝다"': [None, "“밝다”"],
        "1.5": ["'n'", "1.50"],
    }
