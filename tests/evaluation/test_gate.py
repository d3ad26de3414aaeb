import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.cli import workbench
from tests.support.server import Fail

ROWS = [{"id": number, "input": f"q{number}", "expected": {"city": "Ely"}} for number in range(100)]


@pytest.fixture
def gate(write):
    def gate(wrong, *arguments, rows=ROWS, replies=100, extra=""):
        cities = ["Hull\x00 & <b>" if number in wrong else "Ely" for number in range(replies)]
        lines = [json.dumps({"id": id, "text": json.dumps({"city": city})}) for id, city in enumerate(cities)]
        dataset, log = write("d.jsonl", rows), write("log.jsonl", "\n".join([*lines, extra]))
        return workbench("evaluate", "weather.yaml", "--inputs", dataset, "--replies", log, *arguments)

    return gate


def test_the_threshold_is_on_the_chosen_measure(gate):
    assert gate(range(71)).status == 0
    assert gate(range(71), "--fail-under", 29).status == 0
    ended = gate(range(71), "--fail-under", 30, "--measure", "f1", "--json")
    assert ended.status == 1
    assert "Failed: weather: f1 is 29.0% over 100 inputs, under 30%." in ended.err
    [line] = ended.lines
    assert list(line)[:8] == ["variant", "inputs", "usable", "right", "precision", "recall", "f1", "fields"]
    assert (line["inputs"], line["right"], line["fields"]["$.city"]["f1"], line["passed"]) == (
        100,
        0.29,
        0.29,
        False,
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [({"replies": 99}, 'left out: id 99 "q99"'), ({"extra": '{"id": 3, "text": '}, "could not be read")],
)
def test_no_gate_passes_on_what_was_not_read(gate, options, words):
    gate((), "--save", "base.json")
    for flags in (("--fail-under", 0), ("--baseline", "base.json")):
        ended = gate((), *flags, **options)
        assert ended.status == 1
        assert words in ended.err
        assert "Passed" not in ended.err


def test_a_baseline_fails_only_on_a_real_drop_and_lists_what_broke(gate):
    gate(range(5), "--save", "base.json")
    saved = Path("base.json").read_text()
    chance = gate(range(1, 7), "--baseline", "base.json")
    assert chance.status == 0
    assert '2 inputs broke:\n  id 5 "q5": city: "Hull' in chance.err
    drop = gate(range(30), "--baseline", "base.json", "--save", "base.json")
    assert drop.status == 1
    assert "25 inputs broke" in drop.err
    assert Path("base.json").read_text() == saved
    assert gate((), "--baseline", "base.json").status == 0


def test_a_corrected_label_is_not_a_drop_and_other_inputs_are_no_baseline(gate):
    gate((), "--save", "base.json")
    assert (
        gate(
            (), "--baseline", "base.json", rows=[row | {"expected": {"city": "York"}} for row in ROWS]
        ).status
        == 0
    )
    gate((), "--save", "base.json", "--limit", 1)
    ended = gate((), "--baseline", "base.json", rows=ROWS[1:])
    assert (ended.status, "none of these inputs" in ended.err) == (1, True)


def test_junit_has_a_case_for_each_input_and_for_the_gate(gate):
    rows = [*ROWS[:3], {"id": 3, "input": "unlabelled"}, ROWS[4]]
    gate({1}, "--junit", "out/junit.xml", "--fail-under", 90, rows=rows, replies=4)
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert suite.attrib == {"name": "weather", "tests": "7", "failures": "3", "errors": "1", "skipped": "1"}
    assert (
        suite.find("testcase[@name='id 1 \"q1\"']/failure").text
        == 'city: "Hull\\u0000 & <b>", expected "Ely"'
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--fail-under", 0.9), "Write 90 for 90%"),
        (("--measure", "precission"), "Did you mean 'precision'"),
        (("--baseline", "gone.json"), "Cannot read the baseline"),
        (("--baseline", "d.jsonl"), "not a saved report"),
        (("--save", "d.jsonl"), "would replace a file"),
    ],
)
def test_a_bad_flag_costs_no_request(write, server, flags, words):
    dataset = write("d.jsonl", ROWS)
    ended = workbench(
        "evaluate", "weather.yaml", "--inputs", dataset, "--model", "m", "--base-url", server.url, *flags
    )
    assert (ended.status, server.requests) == (2, [])
    assert words in ended.err


def test_the_command_sends_and_an_endpoint_error_is_no_success(write, server):
    server.default = '{"city": "ely"}'
    server.say(Fail(400, "Too long."))
    command = ("evaluate", "weather.yaml", "--inputs", write("d.jsonl", ROWS[:3]), "--model", "m")
    first, second = (workbench(*command, "--base-url", server.url) for _ in range(2))
    assert (first.status, second.status, len(server.requests)) == (2, 0, 4)
    assert "Too long." in first.out
    assert "Reused 2 of 3 runs" in second.out


@pytest.mark.parametrize("is_sent", [False, True], ids=["saved", "sent"])
def test_no_gate_passes_on_a_constraint_that_was_not_applied(write, server, is_sent):
    server.default = '{"city": "Ely"}'
    recipe = write("typo.yaml", "schema: {properties: {city: {type: string, maxLenght: 2}}}")
    log = write("log.jsonl", [{"id": 0, "text": server.default}])
    source = ("--model", "m", "--base-url", server.url) if is_sent else ("--replies", log)
    command = ("evaluate", recipe, "--inputs", write("d.jsonl", ROWS[:1]), *source)
    ungated = workbench(*command, "--save", "base.json")
    assert (ungated.status, "Did you mean 'maxLength'" in ungated.out) == (0, True)
    for flags in (("--fail-under", 50), ("--baseline", "base.json")):
        ended = workbench(*command, *flags)
        assert (ended.status, "Passed" in ended.err) == (1, False)
        assert "no gate passes while part of the schema is not checked" in ended.err
