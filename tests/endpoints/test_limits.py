import asyncio
import threading

import pytest

from tests.support.asking import request
from tests.support.server import Say
from workbench.endpoints.connect import connect
from workbench.endpoints.limits import Limits
from workbench.errors import InputError


def test_no_more_than_the_concurrency_is_in_flight(server):
    events, three_at_once = [], threading.Barrier(3, timeout=30)

    def answer(_):
        three_at_once.wait()
        return "{}"

    server.default, server.delay = answer, 0.15

    async def scenario():
        async with connect("m", base_url=server.url, limits=Limits(concurrency=3)) as model:
            return await asyncio.gather(*(model.complete(request(), events.append) for _ in range(9)))

    replies = asyncio.run(scenario())
    assert server.most_in_flight == 3
    assert [event.kind for event in events].count("waiting") == 6
    assert max(reply.waited for reply in replies) >= server.delay


@pytest.mark.parametrize(
    ("limits", "usage", "allowed", "reason"),
    [
        pytest.param(Limits(requests_per_minute=3), None, 3, "3 requests a minute", id="requests"),
        pytest.param(Limits(tokens_per_minute=2500), None, 2, "2,500 tokens a minute", id="estimated-tokens"),
        pytest.param(Limits(tokens_per_minute=2500), (2400, 5), 1, "2,500 tokens a minute", id="true-tokens"),
    ],
)
def test_a_request_beyond_a_limit_waits_and_says_why(server, limits, usage, allowed, reason):
    server.default = Say("1", usage=usage)

    async def scenario():
        async with connect("m", base_url=server.url, limits=limits) as model, asyncio.timeout(20):
            for _ in range(allowed):
                await model.complete(request(max_tokens=1000))
            events = asyncio.Queue()
            held = asyncio.create_task(model.complete(request(max_tokens=1000), events.put_nowait))
            event = await events.get()
            await asyncio.sleep(0.05)
            assert held.cancel()
            return event

    event = asyncio.run(scenario())
    assert (event.kind, len(server.requests)) == ("waiting", allowed)
    assert reason in event.text


def test_a_request_larger_than_a_minutes_tokens_goes_out_in_the_end(server, monkeypatch):
    monkeypatch.setattr("workbench.endpoints.limits.MINUTE", 0.05)

    async def scenario():
        async with connect("m", base_url=server.url, limits=Limits(tokens_per_minute=100)) as model:
            return await model.complete(request(max_tokens=300))

    assert asyncio.run(scenario()).waited >= 0.1


@pytest.mark.parametrize("limit", [{"concurrency": 0}, {"concurrency": None}, {"tokens_per_minute": 1.5}])
def test_a_limit_is_a_positive_whole_number(limit):
    with pytest.raises(InputError, match="whole number"):
        Limits(**limit)
