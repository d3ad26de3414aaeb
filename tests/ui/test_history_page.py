import csv
import io
import json
from dataclasses import replace

import pytest

from tests.support.proxy import ask, start_proxy
from tests.support.runs import GOOD, TOO_HIGH, send, small_recipe
from workbench import History, replay, run
from workbench.examples import labelled_runs

__all__ = ["start_proxy"]


@pytest.fixture
def history():
    return History()


@pytest.fixture
def three(server, history):
    """Oldest first: valid, retried, failed."""
    return [
        send(server, GOOD, input="Plain sailing.", history=history),
        send(server, TOO_HIGH, GOOD, input="=2+2 두 번째", history=history),
        send(server, "not json", "still not", input="Hopeless.", history=history),
    ]


def listed(tab):
    return tab.component("Runs")[1]["ids"]


@pytest.mark.slow
def test_an_empty_history_shows_the_recordings_and_stores_none_of_them(open_tab, history):
    tab = open_tab("history")
    assert "You have no runs yet" in tab.text
    assert f"{240 + len(labelled_runs('booking') + labelled_runs('invoices'))} runs" in tab.text
    assert not tab.widgets("Delete")
    assert history.count() == 0


@pytest.mark.parametrize("arrivals", [1, 60], ids=["one", "more-than-a-page"])
def test_delete_names_and_takes_the_run_on_screen_when_newer_ones_arrive(
    open_tab, server, history, three, arrivals
):
    tab = open_tab("history")
    newer = send(server, GOOD, input="Just arrived.")
    history.add(*(replace(newer, id=f"new{n}") for n in range(arrivals)))
    tab.click("Delete run")
    assert 'This deletes the failed run of small on "Hopeless."' in tab.text
    tab.click("Delete")
    assert (history.count(), history.count(outcome="failed")) == (2 + arrivals, 0)
    assert "has been deleted" not in tab.text


def restored_row(tab):
    return tab.workspace.sheet.inputs.own[-1].cells


def test_restore_takes_the_run_on_screen_when_a_newer_one_arrives(open_tab, server, history, three):
    tab = open_tab("history")
    send(server, GOOD, recipe=small_recipe(name="newer"), history=history)
    tab.click("Restore recipe")
    assert (tab.workspace.recipe.name, restored_row(tab)) == ("small", {"input": "Hopeless."})


def test_a_recorded_call_is_shown_and_restored_with_its_whole_request(open_tab, server, start_proxy):
    proxy = start_proxy()
    server.say("Plain words.", GOOD)
    ask("chat", proxy.url, form=None)
    ask("chat", proxy.url, seed=7, temperature=0.5)
    plain, _ = proxy.runs()
    tab = open_tab("history").trigger("Runs", "pick", plain.id)
    assert ("Plain words." in tab.text, "neither a success nor a failure" in tab.text) == (True, True)
    tab.click("Open in Inspect")
    assert "Plain words." in tab.text

    tab = open_tab("history")
    assert "recorded by the proxy" in tab.text
    tab.click("Restore recipe")
    run(tab.workspace.recipe, restored_row(tab), model="scripted", base_url=server.url)
    assert tab.workspace.recipe.name == "grade"
    assert server.requests[2] == server.requests[1]


def test_failures_opens_on_the_newest_task_that_has_a_verdict(open_tab, server, start_proxy):
    proxy = start_proxy()
    server.say(TOO_HIGH, "Plain words.")
    ask("chat", proxy.url)
    ask("chat", proxy.url, form=None)
    proxy.stop()
    assert open_tab("failures").workspace.failures.source == "history:grade"


def test_a_run_deleted_elsewhere_is_reported_and_no_other_takes_its_place(open_tab, history, three):
    tab = open_tab("history")
    history.delete(three[2].id)
    tab.click("Delete run")
    assert "The run that was open has been deleted." in tab.text
    assert (history.count(), tab.widgets("Delete run"), tab.widgets("Keep")) == (2, [], [])


def test_the_selection_survives_a_reload(open_tab, three):
    tab = open_tab("history").trigger("Runs", "pick", three[1].id).reload()
    assert "Accepted on attempt 2." in tab.text


def test_deleting_asks_first_and_takes_only_what_was_named(open_tab, server, history, three):
    tab = open_tab("history").click("Delete run").click("Keep")
    assert history.count() == 3
    tab.click("Delete run").click("Delete")
    assert len(listed(tab)) == 2
    tab.set("Outcome", "valid").click("Delete these")
    assert "the 1 run listed" in tab.text
    tab.click("Delete")
    assert [row.outcome for row in history.search()] == ["retried"]
    assert "No run matches." in tab.text


def test_a_run_that_ends_while_the_question_is_open_is_not_deleted(open_tab, server, history, three):
    tab = open_tab("history").click("Delete all")
    late = send(server, GOOD, history=history)
    tab.click("Delete")
    assert [row.id for row in history.search()] == [late.id]


def test_exports_hold_the_listed_runs_and_no_formula(open_tab, three):
    tab = open_tab("history").set("Outcome", "retried")
    assert len(listed(tab)) == 1
    [row] = csv.DictReader(io.StringIO(tab.download("CSV").decode("utf-8-sig")))
    assert (row["input"], row["outcome"], row["reply"]) == ("'=2+2 두 번째", "retried", GOOD)
    [line] = tab.download("JSON Lines").splitlines()
    assert [attempt["reply"] for attempt in json.loads(line)["attempts"]] == [TOO_HIGH, GOOD]


def test_both_exports_hold_an_unchecked_reply_and_replay_alike(open_tab, server, history, three, start_proxy):
    server.default = "Hello there, friend."
    proxy = start_proxy()
    ask("chat", proxy.url, form=None)
    proxy.stop()
    history.add(replace(three[0], id="stopped", outcome="cancelled", attempts=(), value=None))
    tab = open_tab("history")
    table, lines = tab.download("CSV"), tab.download("JSON Lines")
    assert server.default in [row["reply"] for row in csv.DictReader(io.StringIO(table.decode("utf-8-sig")))]
    [call] = [row for row in map(json.loads, lines.splitlines()) if row["outcome"] == "unchecked"]
    assert [call["reply"], *(each["reply"] for each in call["attempts"])] == [server.default] * 2
    for content in (table, lines):
        counts = replay(io.BytesIO(content), recipe=small_recipe())
        assert (counts.total, counts.rejected, counts.provider_errors) == (4, 2, 1)


def test_the_filter_valid_leaves_out_the_runs_that_are_badged_wrong(open_tab, server, history):
    right, wrong = (
        send(server, GOOD, input={"input": text, "expected.score": score}, history=history)
        for text, score in (("Right.", json.loads(GOOD)["score"]), ("Wrong.", 1))
    )
    tab = open_tab("history")
    assert listed(tab.set("Outcome", "valid")) == [right.id]
    assert listed(tab.set("Outcome", "wrong")) == [wrong.id]
