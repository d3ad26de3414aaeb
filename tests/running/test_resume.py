"""Resuming an experiment sends what is missing, once."""

import asyncio
from contextlib import suppress
from dataclasses import replace

import pytest

from tests.support.runs import GOOD, small_experiment, small_recipe
from tests.support.server import Fail, Server
from workbench import History, WorkbenchError, evaluate, replay
from workbench.core.messages import EndpointError
from workbench.endpoints.limits import Limits
from workbench.running.connection import Connection
from workbench.running.jobs import start_job
from workbench.running.send import prepare


@pytest.fixture
def history():
    return History()


def resume(experiment, history, server, **options):
    runs, connection = [], Connection(base_url=server.url, limits=Limits(concurrency=1))
    with suppress(EndpointError):
        asyncio.run(prepare(experiment, connection, history, **options).send_missing(runs.append))
    return runs


def refuse(rows):
    texts = {f"row {number}" for number in rows}
    return lambda request: Fail(400, "Too long.") if request["messages"][-1]["content"] in texts else GOOD


def test_inputs_that_the_server_refuses_do_not_stop_the_others(server, history):
    server.default, experiment = refuse(range(2, 8)), small_experiment(10, a=small_recipe(), b=small_recipe())
    resume(experiment, history, server)
    assert len(history.finished_runs(experiment.id)) == 8


def test_a_resume_gets_past_refused_inputs_at_the_very_start(server, history):
    server.default, experiment = refuse(range(4)), small_experiment(8)
    assert len(resume(experiment, history, server)) == 3  # It looked like a setting that the server refuses.
    assert [run.key.row for run in resume(experiment, history, server)] == [3, 4, 5, 6, 7, 0, 1, 2]


def test_an_input_that_is_refused_at_each_resume_is_left_out_once(server, history):
    server.default, experiment = refuse([1]), small_experiment(3, a=small_recipe(), b=small_recipe())
    for _ in range(3):
        resume(experiment, history, server)
    left_out = history.left_out(experiment.id)
    assert [(each.key.variant, each.input) for each in left_out] == [("a", "row 1"), ("b", "row 1")]
    assert all("Too long." in each.reason for each in left_out)
    assert (history.count(replaced=False), history.count(replaced=True)) == (6, 4)
    server.default = GOOD
    resume(experiment, history, server)
    assert (history.left_out(experiment.id), history.count(replaced=False)) == ([], 6)


def test_an_experiment_that_is_running_elsewhere_is_not_sent_twice(server, history):
    server.default, experiment = GOOD, small_experiment(2)
    with History().claim(experiment.id):
        assert history.is_running(experiment.id)
        with pytest.raises(WorkbenchError, match="already running"):
            resume(experiment, history, server)
        with pytest.raises(WorkbenchError, match="already running"):
            start_job(experiment, history=history, connection=Connection(base_url=server.url))
        with pytest.raises(WorkbenchError, match="still running"):
            history.delete_experiment(experiment.id)
    assert (server.requests, history.is_running(experiment.id)) == ([], False)
    assert list((history.path.parent / ".locks").iterdir()) == []


@pytest.mark.parametrize("deleted", [1, 3])
def test_a_job_sends_deleted_runs_again(server, history, deleted):
    server.default, experiment = GOOD, small_experiment(3)
    options = {"history": history, "connection": Connection(base_url=server.url)}
    assert start_job(experiment, **options).wait(30)
    history.delete(row.id for row in history.search(limit=deleted))
    job = start_job(experiment, **options)
    assert job.wait(30)
    assert (len(server.requests), history.count(), len(job.runs), job.progress) == (3 + deleted, 3, 3, (3, 3))


def test_a_stored_run_is_reused_with_the_new_right_answer_and_counts_once(server, history):
    server.default = GOOD
    [first] = resume(small_experiment(), history, server)
    rows = [{"input": "row 0", "expected.score": "4"}, {"input": "new"}]
    again = replace(small_experiment(b=small_recipe(name="renamed")), rows=rows)
    copy, fresh = resume(again, history, server, mode="reuse")
    assert (copy.reused_from, copy.key, copy.expected) == (first.id, again.keys[0], {"$.score": 4})
    assert (fresh.reused_from, len(server.requests), len(history.finished_runs(again.id))) == (None, 2, 2)
    assert replay(history).total == len(history.run_rows(experiment=again.id)["id"]) == 2
    history.delete(first.id)
    assert replay(history).total == 2


def test_a_run_is_not_reused_for_another_prompt_repeat_or_endpoint(server, history):
    server.default = GOOD
    resume(small_experiment(), history, server)
    edited = small_experiment(a=small_recipe(prompt__instructions="Be strict."))
    assert [run.reused_from for run in resume(edited, history, server, mode="reuse")] == [None]
    repeated = resume(small_experiment(repeats=2), history, server, mode="reuse")
    assert [bool(run.reused_from) for run in repeated] == [True, False]
    with Server(GOOD) as other:
        assert [run.reused_from for run in resume(small_experiment(), history, other, mode="reuse")] == [None]


def test_older_runs_do_not_fill_the_gaps_of_a_stopped_experiment(server, history):
    server.default, connection = GOOD, Connection(base_url=server.url, limits=Limits(concurrency=1))
    prepare(small_experiment(6), connection, history).send()
    server.say(GOOD, GOOD, Fail(401, "Bad key."))
    stopped = prepare(small_experiment(6), connection, history).send()
    assert (len(stopped.unsent), "Bad key" in str(stopped.error)) == (3, True)
    again = {
        mode: prepare(small_experiment(6), connection, history, mode=mode) for mode in ("reuse", "resume")
    }
    assert [(each.to_reuse, each.to_send) for each in again.values()] == [(2, 4), (0, 4)]
    resumed = again["resume"].send()
    assert (len(resumed.runs), resumed.reused, len(history.experiments())) == (6, 0, 2)


def test_an_evaluation_is_not_resumed_at_another_server(server):
    rows = [{"input": f"row {n}", "expected.score": 21} for n in range(4)]
    options = {"limits": Limits(concurrency=1), "progress": False}
    server.say(GOOD, Fail(401, "Bad key."))
    evaluate(small_recipe(), rows, base_url=server.url, **options)
    with Server(GOOD) as other, pytest.raises(WorkbenchError, match="another address"):
        evaluate(small_recipe(), rows, base_url=other.url, resume=True, **options)
    server.default = GOOD
    assert evaluate(small_recipe(), rows, base_url=server.url, resume=True, **options).variants[0].inputs == 4
