"""The demo model on the recorded recipes: a real model's replies, and only to the requests that it saw."""

import json

import pytest

from tests.support.cli import workbench
from workbench import History, Recipe, WorkbenchError, evaluate, run
from workbench.endpoints.demo import request_key
from workbench.files.datasets import read_inputs
from workbench.paths import shipped_samples
from workbench.recipes.plan import make_plan

BOOKING_RECIPES = ("booking", "booking-nearest")
BOOKING = Recipe.load("booking")
LINES = list(map(json.loads, (shipped_samples() / "booking" / "replies.jsonl").read_bytes().splitlines()))


def test_the_recording_holds_exactly_the_requests_that_are_built_today():
    plans = [make_plan(Recipe.load(name)) for name in BOOKING_RECIPES]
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
    assert "recorded from smollm2:360m" in result._repr_html_()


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
    ended = workbench("evaluate", *BOOKING_RECIPES, "--inputs", "booking", "--measure", "f1", "--json")
    first, second = ended.lines
    assert (ended.status, first["left_out"], second["left_out"]) == (0, 0, 0)
    assert second["f1"] > first["f1"] > 0
    assert "recorded from SmolLM2" in ended.err
    assert History().datasets() == {}


def test_a_file_of_the_users_named_booking_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "booking").write_text("input\nMine\n")
    assert read_inputs("booking") == [{"input": "Mine"}]


def test_both_models_have_a_recorded_run_for_every_invoice_with_its_retries():
    report = evaluate("invoices", "invoices", model=["demo/smollm2:1.7b", "demo/smollm2:360m"])
    assert [(each.inputs, len(each.left_out)) for each in report.variants] == [(20, 0), (20, 0)]
    recorded = (shipped_samples() / "invoices" / "replies.jsonl").read_bytes().splitlines()
    assert sum(result.requests for each in report.variants for result in each.results) == len(recorded)
    assert evaluate("invoices", "invoices").variants[0].f1 == report.variants[0].f1 != report.variants[1].f1


def test_each_invoices_answer_passes_the_recipes_own_checks():
    pipeline = Recipe.load("invoices").pipeline()
    for row in read_inputs("invoices"):
        answer = shipped_samples() / "invoices" / "documents" / f"{row['id'].partition('.')[0]}.json"
        assert pipeline.with_input(row).repair(answer.read_text(encoding="utf-8")).outcome == "valid"


def test_a_model_that_was_not_recorded_is_refused_with_the_choices():
    with pytest.raises(WorkbenchError, match="Choose demo/smollm2:360m"):
        evaluate("booking", "booking", model="demo/smollm2:1.7b")
