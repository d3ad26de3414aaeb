"""The first release's command lines still work, and print at least the same `--json` keys."""

import json

import pytest

from tests.released.recorded import key_paths, read_json
from tests.support.cli import workbench

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("released")]

RECIPE = ("--recipe", "recipes/ticket.yaml")


def assert_same_keys_and(names, printed, recorded):
    assert key_paths(recorded) - key_paths(printed) == set()
    assert {name: printed[name] for name in names} == {name: recorded[name] for name in names}


@pytest.mark.parametrize(("case", "status"), [("repair", 0), ("repair-rejected", 1)])
def test_repair(case, status):
    recorded = read_json("commands.json")[case]
    ended = workbench("repair", *RECIPE, "--json", stdin=recorded["text"])
    assert ended.status == status
    assert_same_keys_and(("ok", "outcome", "value", "parsed_by", "fixed_by"), json.loads(ended.out), recorded)


def test_run():
    ended = workbench("run", "recipes/grading.yaml", "--input", "I go.", "--repeats", 4, "--json")
    assert ended.status == 1  # The last repeat ends in the fallback.
    for printed, recorded in zip(ended.lines, read_json("commands.json")["run"], strict=True):
        assert_same_keys_and(("outcome", "requests", "input", "row", "repeat"), printed, recorded)


def test_replay():
    printed = json.loads(workbench("replay", "log.jsonl", *RECIPE, "--json").out)
    names = ("total", "valid", "repaired", "rejected", "accepted_percent", "causes", "unreadable")
    assert_same_keys_and(names, printed, read_json("commands.json")["replay"])


def test_suggest():
    printed = workbench("suggest", "log.jsonl", *RECIPE, "--json").lines
    recorded = read_json("commands.json")["suggest"]
    assert key_paths(recorded) - key_paths(printed) == set()
    assert (printed[0]["kind"], printed[0]["fixes"]) == ("rule", recorded[0]["fixes"])


def test_resume_finishes_the_stored_experiment(server):
    server.default = '{"title": "Resumed", "priority": "low"}'
    model = ("--model", "scripted", "--base-url", server.url)
    ended = workbench("run", "recipes/ticket.yaml", "--inputs", "tickets.csv", *model, "--resume", "--json")
    assert ended.status == 0, ended.err
    assert [line["value"]["title"] for line in ended.lines] == ["서버 중단", "Resumed", "Resumed"]
    assert len(server.requests) == 2
