"""The stored format keeps every field, and copes with bodies from other releases."""

import json
from dataclasses import fields, is_dataclass

import pytest

from tests.support.runs import FALLBACK, runs_of, small_experiment, small_recipe
from tests.support.server import Say
from workbench import Pipeline
from workbench.core.values import dump, walk
from workbench.errors import HistoryError
from workbench.history.codec import read_experiment, write_experiment
from workbench.running.records import read_run

USERS_DATA = {"extra_body", "recipe", "input", "value", "draft", "schema", "messages", "parameters"}


@pytest.fixture
def run(server):
    recipe = small_recipe(fallback=FALLBACK, tools=[{"name": "t", "description": "d", "table": {"a": 1}}])
    server.say(Say(lookups=[("t", {"key": "a"})]), "Here: {'score': 99}", "no")
    return runs_of(small_experiment(a=recipe), base_url=server.url)[0]


def test_a_run_survives_json(run):
    again = read_run(json.loads(dump(run.to_dict())))
    assert dump(again.to_dict()) == dump(run.to_dict())
    assert (again.exchanges, again.recipe, again.started) == (run.exchanges, run.recipe, run.started)


def test_every_field_of_every_record_has_a_stored_key(run):
    only_while_sending = {"shared_prefix", "is_watched", "answer_schema", "default_max_tokens"}

    def unstored(record, data):
        names = [each.name for each in fields(record)] if is_dataclass(record) else record._fields
        return set(names) - data.keys() - only_while_sending

    data = run.to_dict()
    attempt, exchange = data["attempts"][0], data["attempts"][0]["exchanges"][0]
    first, trace = run.exchanges[0], run.attempts[0].trace
    change = next(change for step in attempt["trace"]["steps"] for change in step["changes"])
    compared = Pipeline(checks=[{"expression": "a == b"}]).repair('{"a": 1, "b": 2}')
    guessed = Pipeline().repair('{"a": "x" "y"}')
    assert unstored(run, data) == {"parsed", "_decision", "parts", "other_run", "escalated"}  # Stored if set.
    for record, stored in [
        (run.key, data["key"]),
        (run.attempts[0], attempt),
        (first, exchange),
        (first.request, exchange["request"]),
        (first.request.tools[0], exchange["request"]["tools"][0]),
        (first.reply, exchange["reply"]),
        (first.reply.lookups[0], exchange["reply"]["lookups"][0]),
        (trace.problems[0], attempt["trace"]["problems"][0]),
        (trace.steps[0], attempt["trace"]["steps"][0]),
        (compared.checks[-1], compared.to_dict()["checks"][-1]),
        (trace.candidates[0], attempt["trace"]["candidates"][0]),
        (trace.changes[0], change),
        (guessed.guess, guessed.to_dict()["guess"]),
    ]:
        assert unstored(record, stored) == set(), type(record)


def test_keys_from_a_later_release_are_ignored(run):
    data = json.loads(dump(run.to_dict()))
    for location, node in list(walk(data)):
        if isinstance(node, dict) and USERS_DATA.isdisjoint(location):
            node["added_later"] = 1
    assert dump(read_run(data).to_dict()) == dump(run.to_dict())
    experiment = small_experiment(2, 3)
    assert read_experiment(write_experiment(experiment) | {"added_later": 1}).keys == experiment.keys


def test_a_later_format_asks_for_an_upgrade(run):
    with pytest.raises(HistoryError, match=r"this run: it was stored in format 99.*Upgrade"):
        read_run(run.to_dict() | {"format": 99})
    with pytest.raises(HistoryError, match=r"this experiment.*Upgrade"):
        read_experiment(write_experiment(small_experiment()) | {"format": 99})
