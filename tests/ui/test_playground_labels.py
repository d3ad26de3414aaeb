"""Right, wrong and doubtful values in the Playground."""

import json

import pytest

from tests.support.playground_page import outcomes, send, start
from workbench.paths import home

CITY = """\
name: city
schema:
  type: object
  properties:
    city: {type: string}
    days: {type: integer}
    unit: {enum: [C, F]}
    stops: {type: array, items: {type: object, properties: {name: {type: string}}}}
inputs:
  - input: Rain in Ely for 3 days?
"""
LABELLED = CITY + "    expected: {city: Ely, days: 3}\n"
RIGHT, WRONG = '{"city": "ely", "days": 3}', '{"city": "Paris", "days": 3}'


@pytest.fixture
def sent(open_tab, server):
    def sent(recipe, *replies):
        tab = start(open_tab(), server, recipe=recipe, runs=len(replies)).open("Limits").set("At a time", 1)
        server.say(*replies)
        send(tab)
        return tab

    return sent


def labels():
    return [json.loads(line) for line in (home() / "datasets" / "city.jsonl").read_text().splitlines()]


def test_a_valid_but_wrong_run_is_marked_with_its_diff(sent):
    tab = sent(LABELLED, WRONG, RIGHT)
    assert outcomes(tab) == ["wrong", "valid"]
    assert "1 of 2 right" in tab.text
    assert 'city wrong "Paris" "Ely"' in tab.text
    assert "Wrong in 1 of 4 fields" in tab.download("HTML").decode()
    assert "doubtful" not in tab.text


def test_editing_the_scoring_scores_the_runs_again_with_no_request(sent, server):
    tab = sent(LABELLED, WRONG).open("Scoring").write("Scoring", "$.city: ignore")
    assert (outcomes(tab), len(server.requests)) == (["valid"], 1)


def test_another_input_does_not_inherit_the_examples_right_answer(sent, server):
    tab = sent(LABELLED, RIGHT)
    server.say(WRONG)
    assert send(tab.write("input", "Rain in Paris for 3 days?")) == ["valid"]
    assert tab.widgets("Accept as right")


def test_doubts_show_where_there_is_no_label(sent):
    tab = sent(CITY, WRONG, RIGHT)
    assert '1 doubtful field city Field Value Why city "Paris"' in tab.text


def test_one_click_makes_a_value_the_right_answer_and_another_takes_it_back(sent):
    tab = sent(CITY, RIGHT, WRONG).click("Accept as right")
    [row] = labels()
    assert (row["input"], row["expected"]["city"]) == ("Rain in Ely for 3 days?", "ely")
    assert outcomes(tab.reload()) == ["valid", "wrong"]
    assert outcomes(tab.click("Undo the label")) == ["valid", "valid"]


def test_a_value_is_corrected_in_place(sent):
    tab = sent(CITY, WRONG).set("View", "Review")
    run_id = tab.component("Right answer")[1]["run"]
    tab.trigger(
        "Right answer", "event", {"id": "1", "run": run_id, "do": "json", "text": RIGHT.replace("ely", "Ely")}
    )
    assert (labels()[0]["expected"]["city"], outcomes(tab.set("View", "Attempts"))) == ("Ely", ["wrong"])


def test_a_field_can_be_required_to_be_in_the_input(sent, server):
    tab = sent(CITY, RIGHT).open("Repair and checks")
    tab.click("Add a check").set("Kind of check", "appears in the input")
    assert tab.widget("These fields quote the input").options == ["city", "days", "stops[*].name"]
    server.say(WRONG, RIGHT)
    assert send(tab.set("These fields quote the input", ["city"]).click("Add the check")) == ["retried"]
    assert "the input does not contain" in server.requests[-1]["messages"][-1]["content"]
