"""The demo model on the booking recipes: a real model's replies, and only to the requests that it saw."""

import json

import pytest

from tests.support.cli import workbench
from workbench import History, Recipe, WorkbenchError, evaluate, run
from workbench.endpoints.demo import RECORDED_RECIPES, request_key
from workbench.files.datasets import read_inputs
from workbench.paths import shipped_samples
from workbench.running.plan import make_plan

BOOKING = Recipe.load("booking")
LINES = list(map(json.loads, (shipped_samples() / "booking" / "replies.jsonl").read_bytes().splitlines()))


def test_the_recording_holds_exactly_the_requests_that_are_built_today():
    plans = [make_plan(Recipe.load(name)) for name in RECORDED_RECIPES]
    rows = read_inputs("booking")
    keys = [request_key(plan.first_request(row)[0]) for row in rows for plan in plans]
    assert [line["key"] for line in LINES] == keys, "Run sample_responses/record.py again."
    inputs = {row["input"] for row in rows}
    for plan in plans:
        assert all(row in rows for row in plan.recipe.inputs)
        assert inputs.isdisjoint(example.input for example in plan.recipe.prompt.examples)


def test_a_recorded_reply_is_played_and_labelled_as_recorded():
    result = run(BOOKING, LINES[0]["input"])
    assert (result.last_reply.text, result.played_back, result.scripted) == (LINES[0]["text"], True, False)
    assert "recorded from SmolLM2-360M-Instruct" in result._repr_html_()


@pytest.mark.parametrize(
    ("edits", "text"),
    [
        pytest.param({}, "A table for two, please.", id="input"),
        pytest.param({"prompt.instructions": "Be exact."}, None, id="prompt"),
        pytest.param({"schema.properties.note": {"type": "string"}}, None, id="schema"),
        pytest.param({"model.temperature": 0.5}, None, id="temperature"),
        pytest.param({"model.mode": "strict"}, None, id="mode"),
    ],
)
def test_a_request_that_was_not_recorded_is_never_answered(edits, text):
    recipe, text = BOOKING.edit(edits), text or LINES[0]["input"]
    result = run(recipe, text)
    assert (result.outcome, result.exchanges) == ("error", ())
    assert "no recorded reply" in result.error
    with pytest.raises(WorkbenchError, match=r"no recorded reply.*Choose a real model"):
        evaluate(recipe, [{"input": text, "expected.city": "Ely"}])
    assert History().count() == 0


@pytest.mark.slow
def test_the_example_is_evaluated_with_no_key_and_labels_never_go_to_the_shipped_file():
    ended = workbench("evaluate", *RECORDED_RECIPES, "--inputs", "booking", "--measure", "f1", "--json")
    first, second = ended.lines
    assert (ended.status, first["left_out"], second["left_out"]) == (0, 0, 0)
    assert second["f1"] > first["f1"] > 0
    assert "recorded from SmolLM2-360M-Instruct" in ended.err
    assert History().datasets() == {}


def test_a_file_of_the_users_named_booking_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "booking").write_text("input\nMine\n")
    assert read_inputs("booking") == [{"input": "Mine"}]
