"""A reply that was paid for survives a failing history or a failing check, and every request is counted."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.support.runs import GOOD, TOO_HIGH, VALUE, send, small_experiment, small_recipe
from tests.support.server import Fail, Say
from workbench import History, arun, replay
from workbench.endpoints.limits import Limits
from workbench.errors import HistoryError
from workbench.running.connection import Connection
from workbench.running.jobs import start_job
from workbench.running.send import prepare


def refuse_new_runs(history, refuse=True):
    trigger = "CREATE TRIGGER full BEFORE INSERT ON runs BEGIN SELECT RAISE(FAIL, 'disk is full'); END"
    with closing(sqlite3.connect(history.path)) as connection:
        connection.execute(trigger if refuse else "DROP TRIGGER full")


def test_the_error_of_a_full_disk_carries_the_run(server):
    refuse_new_runs(history := History())
    with pytest.raises(HistoryError, match="disk is full") as raised:
        send(server, GOOD, history=history)
    assert raised.value.run.value == VALUE


def test_an_experiment_finishes_the_runs_that_were_sent_when_the_disk_filled(server):
    refuse_new_runs(history := History())
    server.default, server.delay, runs = GOOD, 0.1, []
    connection = Connection(base_url=server.url, limits=Limits(concurrency=4))
    with pytest.raises(HistoryError) as raised:
        prepare(small_experiment(12), connection, history).send(runs.append)
    assert 1 < len(server.requests) <= 4
    assert [run.value for run in runs] == [VALUE] * len(server.requests)
    assert {run.id for run in raised.value.runs} == {run.id for run in runs}


def test_resuming_a_job_stores_its_unsaved_runs_and_does_not_send_them_again(server):
    refuse_new_runs(history := History())
    server.default, experiment = GOOD, small_experiment(3)
    connection = Connection(base_url=server.url, limits=Limits(concurrency=1))
    job = start_job(experiment, history=history, connection=connection)
    assert job.wait(30)
    assert "disk is full" in job.error
    refuse_new_runs(history, False)
    assert start_job(experiment, history=history, connection=connection).wait(30)
    assert history.count() == len(server.requests) == 3


def test_an_exception_in_a_check_is_raised_with_the_reply_which_is_stored_too(server):
    def broken(value):
        return value["no such key"]

    history = History()
    with pytest.raises(KeyError) as raised:
        send(server, GOOD, checks=[broken], history=history)
    stored = history.get(raised.value.run.id)
    assert raised.value.run.last_reply.text == stored.last_reply.text == GOOD
    assert (stored.outcome, stored.finished, "KeyError" in stored.error) == ("error", False, True)


def test_a_locked_history_holds_up_only_its_own_call(server):
    history, server.default = History(), GOOD

    async def main():
        with closing(sqlite3.connect(history.path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            waiting = asyncio.create_task(arun(small_recipe(), "a", base_url=server.url, history=history))
            assert (await arun(small_recipe(), "b", base_url=server.url)).value == VALUE
            assert not waiting.done()
        return await waiting

    assert asyncio.run(main()).id == history.search()[0].id


def test_rules_and_checks_given_as_data_are_stored_so_that_a_replay_agrees(server):
    rule = {"action": "rename", "path": "$.points", "to": "score", "because": "It says points."}
    check = {"expression": "score > 5", "message": "Too low."}
    history, options = History(), {"rules": [rule], "checks": [check, lambda value: True]}
    replies = ('{"points": 3, "note": ""}', '{"points": 9, "note": ""}')
    assert send(server, *replies, history=history, **options).outcome == "retried"
    counts = replay(history)
    assert (counts.rejected, counts.repaired, dict(counts.causes)) == (1, 1, {"check": 1})


@pytest.mark.parametrize(
    ("answers", "outcome", "requests"),
    [
        pytest.param([*[Fail(503)] * 3, TOO_HIGH, *[Fail(503)] * 3, GOOD], "retried", 8, id="resends"),
        pytest.param([Fail(503)] * 4, "error", 4, id="never-answered"),
        pytest.param([TOO_HIGH, Fail(400)], "error", 2, id="the-retry-is-refused"),
        pytest.param([Say(GOOD, drop=True)] * 4, "error", 4, id="streams-that-break-off"),
    ],
)
def test_requests_are_those_that_the_server_received(server, waits, answers, outcome, requests):
    history = History()
    run = send(server, *answers, history=history)
    assert (run.outcome, run.requests, len(server.requests)) == (outcome, requests, requests)
    assert history.search()[0].requests == history.get(run.id).requests == requests


def test_the_request_budget_covers_resends(server, waits):
    server.default = Say(GOOD, drop=True)
    run = send(server, recipe=small_recipe(retry__request_budget=2))
    assert (run.outcome, run.requests, len(server.requests)) == ("error", 2, 2)
