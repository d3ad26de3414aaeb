"""Sending from the Playground, without a browser."""

import json
import re
import subprocess
import sys
from io import BytesIO
from zipfile import ZipFile

import pytest
import streamlit as st

from tests.support.playground_page import (
    SCORE,
    downloaded,
    open_recipe,
    outcomes,
    refusal,
    send,
    start,
)
from tests.support.server import Fail, Server, Stream, chunk
from workbench.history.store import History
from workbench.paths import home
from workbench.running import jobs


def test_runs_that_disagree_are_pointed_out(open_tab, server):
    tab = start(open_tab(), server, runs=3)
    server.say('{"score": 2}')
    assert send(tab) == ["valid"] * 3
    assert "the runs disagree on score" in tab.text


def test_a_rate_limit_is_shown_as_waiting(open_tab, server):
    tab = start(open_tab(), server)
    server.say(Fail(429, headers={"Retry-After": "30"}))
    tab.click("Send").until(lambda: "30" in tab.text.partition("Attempt 1: waiting")[2])
    assert outcomes(tab.click("Stop")) == ["cancelled"]


def test_two_tabs_do_not_disturb_each_other(open_tab, server):
    tab = start(open_tab(), server)
    other = tab.copy().write("Instructions", "The other tab's.")
    server.say('{"score": 1}', "{'score': 2}")
    assert (send(tab), send(other)) == (["valid"], ["repaired"])
    assert tab.reload().editor("Instructions") == "Score the text."
    assert (outcomes(tab), other.workspace.sheet.previous) == (["valid"], None)
    assert [sent["messages"][0]["content"][:9] for sent in server.requests] == ["Score the", "The other"]


def test_a_run_goes_to_history_a_file_a_sample_and_inspect(open_tab, server):
    tab = start(open_tab(), server, recipe=SCORE.replace("name: score", "name: handed-on"))
    server.say('{"score": 11}', '{"score": 10}')
    assert send(tab) == ["retried"]
    assert [(run.outcome, run.requests) for run in History().search(recipe="handed-on")] == [("retried", 2)]
    assert "Accepted on attempt 2" in tab.download("HTML").decode()

    assert "Saved as a sample" in tab.click("Save as sample", "Attempt 2").toasts[-1]
    samples = [path.read_text() for path in (home() / "samples").glob("*.json")]
    assert any("handed-on" in sample and '"score": 10' in sample for sample in samples)
    assert tab.click("Inspect", "Attempt 1").editor("Reply") == '{"score": 11}'


def test_results_come_back_from_the_history_after_a_restart(open_tab):
    tab = open_tab()
    assert send(tab) == ["valid", "repaired", "retried", "fallback"]
    jobs._jobs.clear()
    st.cache_resource.clear()
    assert outcomes(tab.reload()) == ["valid", "repaired", "retried", "fallback"]


def test_from_an_empty_recipe_to_the_exact_request(open_tab, server):
    tab = open_recipe(start(open_tab(), server), "Empty recipe")
    assert "Write the instructions and a schema" in tab.text
    assert "Nothing fills {{ language }}" in refusal(
        tab.write("input", "How?").write("Instructions", "Answer in {{ language }}.")
    )
    tab.write("language", "한국어").write("input", "How good?")
    tab.write("Schema", "class Answer(BaseModel):\n    score: int = Field(le=10)")
    shown = json.loads(tab.open("Model and request").component("Copy JSON")[1]["text"])
    assert " ".join(json.dumps(shown, indent=2, ensure_ascii=False).split()) in tab.text
    assert send(tab) == ["valid"]
    assert shown == server.requests[0]
    assert shown["messages"][0]["content"].startswith("Answer in 한국어.")
    assert "score: integer" in shown["messages"][0]["content"]

    tab.click("Infer from JSON")
    tab.write("Example value", '{"tags": ["a"]}').click("Replace the schema")
    assert downloaded(tab).json_schema["properties"] == {
        "tags": {"type": "array", "items": {"type": "string"}}
    }


@pytest.mark.slow
def test_the_exported_program_sends_what_the_playground_sent(open_tab, server, tmp_path):
    tab = start(open_tab(), server).write("Instructions", "Edited here.")
    assert send(tab) == ["valid"]
    ZipFile(BytesIO(tab.click("Code").download("Download the recipe"))).extractall(tmp_path)
    command = [sys.executable, tmp_path / "run_score.py", "Some text.", "--base-url", server.url]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (result["outcome"], result["value"]) == ("valid", {"score": 7})
    assert server.requests[1].items() <= server.requests[0].items()  # The page also asks for a stream.


@pytest.mark.parametrize(
    ("label", "bad", "good"),
    [
        ("Temperature", 3.0, 0.5),
        ("Max tokens", 0, 9),
        ("Attempts, the first included", 11, 2),
        ("At a time", 0, 1),
    ],
)
def test_a_number_out_of_range_stays_and_stops_send(open_tab, server, label, bad, good):
    tab = start(open_tab(), server).open("Retries").open("Model and request")
    tab.open("Limits").set(label, good).set(label, bad)
    assert refusal(tab)
    assert (tab.widget(label).value, server.requests) == (bad, [])
    assert send(tab.set(label, good)) == ["valid"]


def test_a_misspelt_variable_stops_send(open_tab, server):
    tab = start(open_tab(), server).write("Instructions", "Score {{ inptu }}.")
    assert re.search("Did you mean .?input", refusal(tab))
    assert server.requests == []


def test_a_lint_error_that_would_waste_the_request_stops_send(open_tab, server):
    tab = (
        start(open_tab(), server)
        .open("Repair and checks")
        .write("Checks", "- {expression: scor > 0, message: Low.}")
    )
    assert "score" in refusal(tab)
    assert "checks[0].expression, line 1" in tab.text
    assert server.requests == []


def test_another_address_is_sent_to_and_compared(open_tab, server):
    tab = start(open_tab(), server)
    send(tab)
    with Server('{"score": 2}') as second:
        send(tab.set("Base URL", second.url))
    assert "Since v1: 1 changed" in tab.text


def test_a_stopped_reply_can_be_read_and_inspected(open_tab, server):
    tab = start(open_tab(), server)
    server.say(Stream([chunk(content='{"so_far": "abc')], pause=30))
    tab.click("Send").until(lambda: "so_far" in tab.text)
    assert outcomes(tab.click("Stop")) == ["cancelled"]
    assert '{"so_far": "abc' in tab.text
    assert tab.click("Inspect").editor("Reply") == '{"so_far": "abc'


def test_a_copied_tab_asks_before_stopping_the_originals_batch(open_tab, server):
    tab = start(open_tab(), server)
    server.say(Stream([chunk(content='{"so_far"')], pause=30))
    tab.click("Send").until(lambda: "so_far" in tab.text)
    other = tab.copy()
    assert "Another tab started these runs" in other.text
    assert [button.label for button in other.widgets("Stop")] == ["Stop that tab's runs"]
    assert send(other) == ["valid"]
    assert "Another tab" not in tab.reload().text
    assert outcomes(tab.click("Stop")) == ["cancelled"]


def test_after_a_restart_a_new_tab_offers_the_earlier_work(open_tab, server):
    tab = start(open_tab(), server)
    send(tab.reload())
    jobs._jobs.clear()
    fresh = open_tab()
    assert "You last worked on score" in fresh.text
    assert (outcomes(fresh.click("Continue")), fresh.editor("Instructions")) == (["valid"], "Score the text.")

    busy = open_tab().write("Instructions", "Other work.").click("New or open")
    assert outcomes(busy.click("score")) == ["valid"]
    busy.click("New or open").widgets("grading")[-1].click()
    assert busy.rerun().editor("Instructions") == "Other work."
