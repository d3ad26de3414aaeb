import json
from datetime import date

import pandas as pd
import pytest
from pydantic import BaseModel

from tests.support.server import Fail, Server
from workbench import History, Recipe, Report, WorkbenchError, evaluate

pytestmark = pytest.mark.usefixtures("write")

ROWS = [{"input": f"town {number}", "expected.city": f"Town {number}"} for number in range(10)]


def asked(request):
    return request["messages"][-1]["content"]


def echo(request):
    """Right only for the first four towns, unless the instructions say please."""
    is_right = int(asked(request)[5:]) < 4 or "Please" in request["messages"][0]["content"]
    return json.dumps({"city": asked(request) if is_right else asked(request) + "x"})


@pytest.fixture
def send(server):
    server.default = echo
    return lambda recipes="weather.yaml", rows=ROWS, **options: evaluate(
        recipes, rows, **{"model": "m", "base_url": server.url} | options
    )


def test_variants_are_compared_and_the_history_gives_the_same_figure(send):
    plain, messages = Recipe.load("weather.yaml"), []
    report = send([plain, plain.edit({"prompt.instructions": "Please."})], progress=messages.append)
    assert [(each.name, each.right) for each in report.variants] == [
        ("weather", 0.4),
        ("weather (other instructions)", 1),
    ]
    assert report.comparisons["weather (other instructions)"].interval.estimate == pytest.approx(0.6)
    assert report.variants[0].tokens_per_right == 10 * 15 / 4
    assert messages[0] == "20 runs to send: 20 requests."
    assert "10 inputs" in messages[1]
    assert [each.right for each in Report.from_history().variants] == [0.4, 1]


def test_a_new_label_or_tolerance_is_scored_with_no_request(send, server):
    send()
    tolerant = Recipe.load("weather.yaml").edit({"scoring": {"city": {"similar": 0.9}}})
    relabelled = [*ROWS[:9], ROWS[9] | {"expected.city": "town 9x"}]
    assert send(tolerant).variants[0].right == 1
    report = send(rows=relabelled)
    assert (report.variants[0].right, len(server.requests)) == (0.5, 10)
    assert "Reused 10 of 10 runs from the history, the oldest less than a minute old" in report.notes[0]
    assert send(fresh=True).variants[0].reused == 0
    assert len(server.requests) == 20


def test_another_endpoint_or_repeat_is_sent(send, server):
    send(limit=2)
    assert send(limit=2, repeats=2).variants[0].reused == 2
    with Server(default="{}") as other:
        assert send(limit=2, base_url=other.url).variants[0].right == 0


def test_an_endpoint_error_is_left_out_and_sent_again_next_time(send, server):
    server.default = lambda request: Fail(400, "Too long.") if asked(request) == "town 9" else echo(request)
    report = send()
    [variant] = report.variants
    assert (variant.inputs, variant.right, len(variant.left_out)) == (9, 4 / 9, 1)
    with pytest.raises(AssertionError, match=r'left out: input 10 "town 9".*Too long'):
        report.require(fail_under=10)
    server.default = echo
    send(resume=True).require(fail_under=40)
    assert len(server.requests) == 11


def test_a_dead_endpoint_gives_no_figures(send, server):
    server.default = Fail(401, "Bad key.")
    [variant] = send().variants
    assert (variant.right, variant.usable, len(variant.left_out)) == (None, None, 10)


def test_only_wrong_sends_what_the_last_evaluation_got_wrong(send, server):
    with pytest.raises(WorkbenchError, match="Evaluate them all first"):
        send(only_wrong=True)
    send()
    polite = Recipe.load("weather.yaml").edit({"prompt.instructions": "Please."})
    assert send(polite, only_wrong=True, limit=4).variants[0].right == 1
    assert sorted(map(asked, server.requests[10:])) == ["town 4", "town 5", "town 6", "town 7"]
    assert send(polite, only_wrong=True).variants[0].inputs == 2
    assert "wrong last time: 0 of 10" in str(send(polite, only_wrong=True))


def test_more_than_four_variants_may_differ_in_schema(send):
    plain = Recipe.load("weather.yaml")
    other = plain.edit({"schema": {"properties": {"town": {}}, "additionalProperties": False}})
    report = send([other, *(plain.edit({"model.max_tokens": n}) for n in range(1, 6))], limit=1)
    assert [each.right for each in report.variants] == [0, 1, 1, 1, 1, 1]


def test_python_checks_apply_and_their_runs_are_not_reused(send):
    send(limit=1)
    assert send(limit=1, checks=[lambda value: "No."]).variants[0].usable == 0
    assert send(limit=1).variants[0].usable == 1


def test_a_run_in_the_history_is_scored_by_its_first_accepted_reply(send, server):
    server.say("No idea.", '{"city": "town 0"}')
    send(Recipe.load("weather.yaml").edit({"retry.attempts": 2}), limit=1)
    [result] = evaluate("weather.yaml", ROWS[:1], replies=History()).variants[0].results
    assert (result.outcome, result.score.right, result.tokens) == ("retried", True, 30)


def test_a_rubric_is_graded_once_and_a_failed_grade_is_left_out(send, server):
    def answer(request):
        if request["model"] == "m":
            return echo(request)
        return "Hm." if "town 1" in str(request["messages"]) else '{"reason": "Same place.", "right": true}'

    server.default = answer
    recipe = Recipe.load("weather.yaml").edit({"scoring": {"city": {"rubric": "The same place."}}})
    [variant] = send(recipe, limit=2, grader="judge").variants
    assert variant.results[0].score.fields[0].reason == "Same place."
    assert [each.case.number for each in variant.left_out] == [2]
    sent = len(server.requests)
    assert send(recipe, limit=1, grader="judge").variants[0].right == 1
    assert len(server.requests) == sent
    [stored] = Report.from_history().variants
    assert (stored.right, len(stored.ungraded), stored.usable) == (None, 1, 1)


BAD_DATASETS = {
    "misspelt-field": ("input,expected.cty\na,Ely", "expected.cty: .*Did you mean 'city'"),
    "misspelt-column": ("input,expcted.city,expected.day\na,Ely,today", "Did you mean 'expected.city'"),
    "misspelt-input": ("inptu,expected.city\na,Ely", "reads 'input', but the table's columns are 'inptu'"),
    "unknown-field": ("input,expected.place\na,Ely", "no field 'place'. It has city, day"),
    "wrong-type": ('input,expected\na,{}\nb,"{""city"": [1]}"', r"Input 2: The label is \[1\].* wants text"),
    "not-an-object": ("input,expected\na,Ely", "wants an object"),
    "not-a-member": ("input,expected.day\na,tomorow", "Did you mean 'tomorrow'"),
    "no-labels": ("input,answer\na,Ely", "no right answers: its columns are 'input', 'answer'"),
    "repeated-id": ("id,input,expected.city\n7,a,Ely\n7,b,Ely", "Inputs 1 and 2 have the same id '7'"),
}


@pytest.mark.parametrize(("text", "words"), BAD_DATASETS.values(), ids=list(BAD_DATASETS))
def test_a_bad_dataset_is_refused_before_anything_is_sent(send, server, write, text, words):
    with pytest.raises(WorkbenchError, match=words):
        send(rows=write("d.csv", text))
    assert server.requests == []


def test_the_schema_may_be_a_class_and_the_dataset_a_data_frame(send, server):
    class Trip(BaseModel):
        day: date
        stops: int

    server.default = '{"day": "2026-03-24", "stops": 2}'
    frame = pd.DataFrame(
        {"input": ["a"], "expected.day": [pd.Timestamp("2026-03-24")], "expected.stops": [2.0]}
    )
    assert send(rows=frame, schema=Trip).variants[0].right == 1
