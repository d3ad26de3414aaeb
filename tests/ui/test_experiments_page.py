import threading

import pytest

from tests.support.experiments_page import SEVEN, design, finish
from tests.support.playground_page import compare, grid
from tests.support.runs import small_experiment
from tests.support.server import Fail
from tests.support.tables import table_row
from workbench import History

pytestmark = pytest.mark.slow

__all__ = ["design"]


def test_it_opens_on_the_recordings_with_intervals_and_a_verdict(open_tab):
    tab = open_tab("experiments")
    assert "The replies are recorded" in tab.text
    assert "over 20 inputs" in tab.text
    tab.set("View", "Statistics")
    assert ["–" in cell for cell in table_row(tab.html, "Valid as sent")] == [True, True]
    assert "price unknown" not in tab.text


def test_waiting_for_the_endpoint_is_shown_as_waiting(design, server):
    tab = design(["one"])
    server.default = Fail(429, headers={"Retry-After": "9"})
    tab.click("Send").go("experiments").until(lambda: "0 of 2 runs done, 2 waiting" in tab.text)
    tab.click("Stop").until(lambda: "No run has finished" in tab.text)


def test_the_demo_is_labelled_and_gives_no_claim(open_tab):
    tab = compare(open_tab(), temperature=0.9)
    assert "The demo model plays scripted replies" in tab.text
    assert "they say nothing about any prompt or model" in finish(tab).text
    tab.set("View", "Statistics")
    assert table_row(tab.html, "Valid as sent") == ["25.0%"] * 2
    assert table_row(tab.html, "Model calls") == ["scripted"] * 2


def test_an_experiment_deleted_elsewhere_is_reported(design):
    tab = finish(design(["one"]))
    History().delete_experiment(tab.workspace.experiments.experiment_id)
    assert "The experiment that was open has been deleted." in tab.rerun().text
    assert not tab.widgets("Delete")


def test_it_opens_on_the_last_send_and_leads_with_the_answers_that_differ(design, server):
    tab = design(["one", "two", "three"]).go("experiments").go("")
    server.default = lambda request: (
        SEVEN if "score" in request["messages"][0]["content"] or "one" in str(request) else '{"score": 2}'
    )
    assert "Answers differ on 2 of 3 inputs" in finish(tab).text
    assert grid(tab)[2][:3] == ["two", "score: 7", "changed score: 7 → 2"]


def test_refused_inputs_are_named_once_however_often_it_is_resumed(design, server):
    tab = design(["one", "two", "too long", "four"])
    refusal = Fail(400, "The prompt is too long for this model.")
    server.default = lambda request: refusal if request["messages"][-1]["content"] == "too long" else SEVEN
    finish(finish(finish(tab), "Resume"), "Resume")
    assert "Left out: 2 runs that ended in an endpoint error" in tab.text
    [row, reason] = table_row(tab.html, "v1")
    assert (row, "The prompt is too long for this model." in reason) == ("3: too long", True)
    assert "Left out of v1: input 3" in tab.download("Export as HTML").decode()


def test_resume_sends_runs_that_were_deleted(design, server):
    tab = finish(design(["one", "two"]))
    History().delete(History().search(limit=1)[0].id)
    assert "Unfinished: 1 of 4 runs to go." in tab.rerun().text
    assert ("Unfinished" in finish(tab, "Resume").text, len(server.requests)) == (False, 5)


def test_an_experiment_that_another_program_runs_cannot_be_resumed(open_tab):
    history, experiment = History(), small_experiment(rows=6)
    history.save_experiment(experiment)
    with history.claim(experiment.id):
        tab = open_tab("experiments")
        assert "Another program" in tab.text
        assert (tab.widgets("Resume"), tab.widgets("Delete")) == ([], [])
    assert tab.rerun().widgets("Resume")


def test_another_tab_is_asked_before_it_cancels(design, open_tab, server):
    tab, released = design(["one"]), threading.Event()
    server.default = lambda request: released.wait(30) and SEVEN
    tab.click("Send").go("experiments")
    try:
        assert [each.label for each in tab.reload().widgets("Stop")] == ["Stop"]
        other = open_tab("experiments")
        assert "Another tab started" in other.text
        other.click("Stop that tab's runs")
        tab.until(lambda: "It was stopped." in tab.text)
    finally:
        released.set()


def test_reused_runs_are_reported_with_no_command_line_flag(design):
    tab = finish(design(["one", "two"])).go("")
    finish(compare(tab, temperature=0.5))
    assert "Reused 4 of 6 runs" in tab.text
    assert "fresh" not in tab.text


def test_labels_that_are_not_scored_are_not_called_missing(design, server):
    labelled = '{"input": "Bad", "expected.score": 7}'
    tab = design(["one", labelled])
    server.default = lambda request: Fail(400) if request["messages"][-1]["content"] == "Bad" else SEVEN
    assert "No labelled input has a finished run" in finish(tab).text

    server.default = SEVEN
    examples = tab.workspace.recipe.edit({"prompt.examples": [{"input": "Bad", "output": {"score": 7}}]})
    tab.workspace.change_recipe(examples, "add an example")
    assert "the recipe learned from them" in finish(tab.go("")).text
    assert "No input has a right answer" not in tab.text
