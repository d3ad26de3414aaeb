import threading
import time
from collections import Counter
from dataclasses import replace

import pytest

from tests.support.runs import GOOD, runs_of, small_experiment, small_recipe
from tests.support.server import Fail, Say
from workbench import History, Recipe, WorkbenchError
from workbench.core.messages import EndpointError
from workbench.endpoints.limits import Limits
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment, Variant
from workbench.running.jobs import ExperimentJob, start_job
from workbench.scoring.expected import expected_values


def until(condition):
    deadline = time.monotonic() + 30
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def test_every_key_runs_once_within_the_concurrency(server):
    three_at_once = threading.Barrier(3, timeout=30)

    def answer(_):
        three_at_once.wait()
        return GOOD

    server.default = answer
    experiment = small_experiment(3, 2, cold=small_recipe(), warm=small_recipe(model__temperature=1))
    runs = runs_of(experiment, base_url=server.url, limits=Limits(concurrency=3))
    assert Counter(run.key for run in runs) == Counter(experiment.keys)
    assert all(run.input == experiment.rows[run.key.row] for run in runs)
    assert Counter(request.get("temperature") for request in server.requests) == {None: 6, 1: 6}
    assert server.most_in_flight == 3


def test_variants_take_turns_and_every_row_runs_before_any_repeats():
    keys = small_experiment(2, 2, a=small_recipe(), b=small_recipe()).keys
    assert " ".join(f"{key.variant}{key.row}" for key in keys) == "a0 b0 a1 b1 a0 b0 a1 b1"


def test_the_request_range_counts_attempts_look_ups_and_budgets():
    tools = [{"name": "t", "description": "d", "table": {"a": 1}}]
    experiment = small_experiment(
        2,
        5,
        a=small_recipe(),
        b=small_recipe(tools=tools),
        c=small_recipe(tools=tools, retry__request_budget=4),
    )
    assert experiment.request_range == (30, 10 * (2 + 10 + 4))


@pytest.mark.parametrize("name", ["grading", "trading", "digest"])
def test_four_sends_of_the_demo_show_four_outcomes(name):
    recipe = Recipe.load(name)
    runs = runs_of(Experiment(variants=[Variant("demo", recipe)], rows=recipe.inputs[:1], repeats=4))
    runs.sort(key=lambda run: run.key.repeat)
    assert [run.outcome for run in runs] == ["valid", "repaired", "retried", "fallback"]
    assert all(run.scripted and run.tokens is None for run in runs)


@pytest.mark.parametrize(
    ("fault", "requests"),
    [
        pytest.param(Fail(401), 1, id="key"),
        pytest.param(Fail(429, error={"code": "insufficient_quota"}), 1, id="quota"),
        pytest.param(Fail(402), 1, id="credit"),
        pytest.param(Fail(404), 1, id="no-such-model"),
        pytest.param(Fail(403), 3, id="perhaps-only-this-input-is-forbidden"),
        pytest.param(Fail(400), 3, id="perhaps-only-this-input-is-too-long"),
    ],
)
def test_an_unusable_endpoint_stops_the_experiment(server, fault, requests):
    server.default = fault
    with pytest.raises(EndpointError, match="Stopped early"):
        runs_of(small_experiment(50), base_url=server.url, limits=Limits(concurrency=1))
    assert len(server.requests) == requests


def test_one_refused_input_does_not_stop_the_others(server):
    server.default = lambda request: Fail(400) if request["messages"][-1]["content"] == "row 0" else GOOD
    experiment = small_experiment(3, **dict.fromkeys("abcd", small_recipe()))
    runs = runs_of(experiment, base_url=server.url, limits=Limits(concurrency=1))
    assert Counter(run.outcome for run in runs) == {"error": 4, "valid": 8}


def test_a_bad_row_is_found_before_any_request(server):
    experiment = replace(small_experiment(), rows=[{"input": "a"}, {"imput": "b"}])
    with pytest.raises(WorkbenchError, match=r"Input 2: .*no such column"):
        runs_of(experiment, base_url=server.url)
    assert server.requests == []


def test_one_key_is_not_shared_between_the_endpoints_of_two_variants():
    experiment = small_experiment(a=small_recipe(model__name="one/m"), b=small_recipe(model__name="two/m"))
    with pytest.raises(WorkbenchError, match="One key was given for several endpoints"):
        runs_of(experiment, api_key="sk-one")


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        pytest.param({"expected.score": "21"}, {"$.score": 21}, id="number"),
        pytest.param({"expected.note": "21"}, {"$.note": "21"}, id="text-stays-text"),
        pytest.param({"Expected.Score": "21"}, {"$.score": 21}, id="another-case"),
        pytest.param({"expected.a.0": "TRUE"}, {"$.a[0]": True}, id="spreadsheet-boolean-in-a-list"),
        pytest.param(
            {"expected": '{"a": {"b": [1]}, "c": null}'}, {"$": {"a": {"b": [1]}, "c": None}}, id="json"
        ),
        pytest.param({"expected": {"score": 3}}, {"$": {"score": 3}}, id="data"),
        pytest.param({"expected.score": "", "expectedness": "1"}, None, id="none"),
    ],
)
def test_expected_columns(row, expected):
    assert expected_values(row, small_recipe().json_schema) == expected


def test_a_job_streams_is_found_again_and_resumes_after_a_cancel(server):
    server.say(GOOD, GOOD, Say(GOOD + " " * 600, pause=0.2))
    server.default = GOOD
    history, experiment = (
        History(),
        replace(small_experiment(repeats=5), rows=[{"input": "x", "expected": "1"}]),
    )
    options = {
        "history": history,
        "connection": Connection(base_url=server.url, limits=Limits(concurrency=1)),
    }
    job = start_job(experiment, **options)
    assert start_job(experiment, **options) is ExperimentJob.find(experiment.id) is job
    live = until(lambda: (now := job.live.get(experiment.keys[2])) and now.text and now)
    assert (live.state, job.finished) == ("text", False)
    assert (GOOD + " " * 600).startswith(live.text)

    job.cancel()
    assert job.wait(30)
    assert [run.outcome for run in job.runs] == ["valid", "valid", "cancelled"]
    assert (job.runs[2].requests, job.runs[2].tokens) == (1, None)
    assert job.runs[2].unfinished[0].reply.text.startswith(live.text)
    assert (job.progress, job.live, job.error, job.runs[0].expected) == ((2, 5), {}, None, {"$": 1})

    for _ in range(2):  # The second start has nothing left to send.
        resumed = start_job(history.experiment(experiment.id), **options)
        assert resumed.wait(30)
        assert (resumed.progress, len(resumed.runs), len(server.requests)) == ((5, 5), 5, 6)
    assert history.finished_runs(experiment.id).keys() == set(experiment.keys)


def test_a_job_shows_waiting_as_waiting(server):
    server.default = GOOD
    connection = Connection(base_url=server.url, limits=Limits(requests_per_minute=1))
    job = start_job(small_experiment(2), history=History(), connection=connection)
    [live] = until(lambda: job.runs and [each for each in job.live.values() if each.state == "waiting"])
    job.cancel()
    assert (job.wait(30), len(server.requests)) == (True, 1)
    assert "a minute" in live.detail
    assert [(run.outcome, run.requests) for run in job.runs] == [("valid", 1), ("cancelled", 0)]


def test_a_job_that_cannot_start_says_why():
    experiment = small_experiment(a=small_recipe(model__name="nowhere/m"))
    job = start_job(experiment, history=History(), connection=Connection())
    assert job.wait(30)
    assert "no endpoint named" in job.error
