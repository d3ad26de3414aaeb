"""Calls in one process share connections and per-minute limits, whatever thread or event loop they use."""

import asyncio
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import asking
from tests.support.asking import request
from tests.support.server import Say
from tests.support.settings import save_endpoints
from workbench import Recipe, arun, run
from workbench.endpoints.connect import connect
from workbench.endpoints.limits import Limits

RECIPE = Recipe.from_dict({"model": {"name": "m"}})


def is_held_back(server, limits=None):
    """Whether a request from a new event loop has to wait for a limit."""

    async def scenario():
        async with connect("m", base_url=server.url, limits=limits) as model, asyncio.timeout(20):
            events = asyncio.Queue()
            task = asyncio.create_task(model.complete(request(), events.put_nowait))
            first = await events.get()
            task.cancel()
            return first.kind == "waiting"

    return asyncio.run(scenario())


def test_calls_from_any_thread_or_loop_reuse_one_connection(server):
    run(RECIPE, "a", base_url=server.url)
    asyncio.run(arun(RECIPE, "b", base_url=server.url))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(run, RECIPE, "c", base_url=server.url).result()
    assert (len(server.requests), server.connections) == (3, 1)


def test_an_endpoints_limit_holds_across_calls_and_threads(server):
    save_endpoints([{"name": "team", "base_url": server.url, "requests_per_minute": 4}])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: run(RECIPE, text, model="team/m"), "abcd"))
    assert is_held_back(server)
    assert len(server.requests) == 4


def test_a_second_batch_does_not_get_a_new_allowance(server):
    limits = Limits(requests_per_minute=2)
    assert [is_held_back(server, limits) for _ in range(3)] == [False, False, True]


def test_other_calls_count_against_a_batchs_limit_only_while_it_runs(server):
    async def during_a_batch():
        async with connect("m", base_url=server.url, limits=Limits(requests_per_minute=2)):
            return [await asyncio.to_thread(is_held_back, server) for _ in range(3)]

    assert asyncio.run(during_a_batch()) == [False, False, True]
    assert not is_held_back(server)


def test_checks_and_tools_run_in_the_callers_thread(server):
    threads = []

    def atlas(key: str) -> str:
        threads.append(threading.current_thread())
        return "Lima"

    server.say(Say(lookups=[("atlas", {"key": "Peru"})]))
    run(RECIPE, "a", base_url=server.url, tools=[atlas])
    assert threads == [threading.current_thread()]


@pytest.mark.slow
def test_a_forked_worker_makes_its_own_connections(server):
    asking.ask("m", base_url=server.url)
    worker = multiprocessing.get_context("fork").Process(
        target=asking.ask, args=("m",), kwargs={"base_url": server.url}, daemon=True
    )
    worker.start()
    worker.join(30)
    assert (worker.exitcode, len(server.requests), server.connections) == (0, 2, 2)


def test_a_recipe_that_is_edited_between_calls_is_read_again(server, tmp_path):
    path, recipe = tmp_path / "r.yaml", RECIPE.edit({"schema": {"type": "integer"}})
    server.default = "7"
    for maximum, outcome in ((9, "valid"), (1, "failed"), (9, "valid")):
        recipe.json_schema["maximum"] = maximum
        recipe.save(path)
        calls = [(recipe, {}), (path, {}), (RECIPE, {"schema": recipe.json_schema})]
        assert [run(each, "a", base_url=server.url, **more).outcome for each, more in calls] == [outcome] * 3
