import asyncio
import itertools
import socket
import time
from email.utils import formatdate

import pytest

from tests.support import asking
from tests.support.asking import request, shown
from tests.support.server import Fail, Raw, Say, Stream, chunk
from workbench.core.messages import EndpointError
from workbench.endpoints.connect import connect, list_models

HALF = chunk(content='{"city": "Li')
QUOTA = "no credit or quota"


@pytest.mark.parametrize(
    "fault",
    [
        *(pytest.param(Fail(status), id=str(status)) for status in (408, 409, 429, 500, 502, 503, 529)),
        pytest.param(Raw("<html>Bad gateway</html>", "text/html", 502), id="proxy-page"),
        pytest.param(Say('{"city": "Lima"}', drop=True), id="stream-ends-silently"),
        pytest.param(Stream([HALF, "[DONE]"]), id="done-without-finish-reason"),
        pytest.param(Stream([HALF], cut=True), id="connection-cut"),
        pytest.param(Stream([]), id="empty-stream"),
        pytest.param(Stream([HALF, '{"choi']), id="broken-event"),
        pytest.param(Stream([HALF, {"error": {"message": "Overloaded"}}]), id="error-event"),
        pytest.param(Stream([HALF, chunk("error")]), id="finish-reason-error"),
        pytest.param(Raw({"error": {"code": 502, "message": "Upstream"}}), id="error-inside-a-200"),
        pytest.param(Raw({"choices": [{"message": {}, "error": {"code": 429}}]}), id="error-inside-a-choice"),
        pytest.param(Raw({"choices": []}), id="no-choices"),
        pytest.param(Raw({"choices": None}), id="null-choices"),
        pytest.param(Raw('{"choices": [{"mess'), id="broken-json"),
    ],
)
def test_a_passing_fault_is_resent_and_never_becomes_a_reply(server, ask, waits, fault):
    server.say(fault, "[1]")
    events = []
    reply = ask(events=events)
    assert (reply.text, reply.resends, waits, shown(events)) == ("[1]", 1, [1], "[1]")
    assert [event.kind for event in events][-3:] == ["waiting", "restart", "text"]

    server.default = fault
    with pytest.raises(EndpointError, match="tried 4 times") as raised:
        ask()
    assert raised.value.down
    assert waits[1:] == [1, 2, 4]
    assert len(server.requests) == 2 + 4  # The SDK adds no retries of its own.


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(Say("[2]", drop=True), id="stream-ends-silently"),
        pytest.param(Raw({"status": "failed", "error": None}), id="failed"),
        pytest.param(Raw({"status": "in_progress", "output": []}), id="unfinished"),
        pytest.param(
            Stream(
                [
                    {
                        "type": "response.failed",
                        "response": {"status": "failed", "error": {"code": "server_error"}},
                    }
                ]
            ),
            id="failed-event",
        ),
        pytest.param(
            Stream([{"type": "error", "code": "rate_limit_exceeded", "message": "Slow"}]), id="error-event"
        ),
    ],
)
def test_passing_faults_of_the_responses_api(server, point, fault):
    server.say(fault, "[1]")
    reply = asking.ask(point("openai-responses", prices=None))
    assert (reply.text, reply.resends) == ("[1]", 1)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        pytest.param(Fail(401), "refused the key.*WORKBENCH_API_KEY", id="401"),
        pytest.param(Fail(403), "refused the key", id="403"),
        pytest.param(
            Raw([{"error": {"message": "API key not valid."}}], status=400), "refused the key", id="gemini"
        ),
        pytest.param(Fail(402), QUOTA, id="402"),
        pytest.param(Fail(429, error={"type": "insufficient_quota"}), QUOTA, id="quota-as-type"),
        pytest.param(Fail(429, error={"code": "insufficient_quota"}), QUOTA, id="quota-as-code"),
        pytest.param(Fail(429, error={"code": "credit_balance_exhausted"}), QUOTA, id="balance"),
        pytest.param(Raw({"error": {"code": 402, "message": "No credit"}}), QUOTA, id="402-inside-a-200"),
        pytest.param(Stream([{"error": {"code": "insufficient_quota"}}]), QUOTA, id="quota-in-a-stream"),
        pytest.param(Fail(404, "No model m"), "No model m. Check the model's name", id="404"),
        pytest.param(
            Raw({"error": "too long"}, status=400), "rejected the request.*too long", id="error-as-text"
        ),
        pytest.param(Raw("<html>Welcome</html>", "text/html"), "Check the base URL", id="html-200"),
        pytest.param(Fail(429, headers={"Retry-After": "3600"}), "a wait of 3600 s", id="long-retry-after"),
    ],
)
def test_a_lasting_fault_is_explained_at_once(server, ask, waits, fault, message):
    server.say(fault)
    with pytest.raises(EndpointError, match=message) as raised:
        ask(api_key="some-key")
    assert (len(server.requests), waits) == (1, [])
    assert raised.value.down == ("wait" in message)


def test_a_401_without_a_key_says_that_none_was_sent(server, ask):
    server.say(Fail(401))
    with pytest.raises(EndpointError, match=r"none was sent.*WORKBENCH_API_KEY"):
        ask()


def test_backoff_doubles_up_to_ten_seconds(server, point, waits):
    server.say(*[Fail(503)] * 6)
    assert asking.ask(point("vllm", resends=6)).resends == 6
    assert waits == [1, 2, 4, 8, 10, 10]


@pytest.mark.parametrize(
    ("name", "value", "seconds"),
    [
        pytest.param("Retry-After", "30", 30, id="seconds"),
        pytest.param("Retry-After-Ms", "2500", 2.5, id="milliseconds"),
        pytest.param("Retry-After", "in a minute", pytest.approx(60, abs=10), id="date"),
        *(pytest.param("Retry-After", odd, 1, id=odd) for odd in ("soon", "-5", "nan")),
    ],
)
def test_retry_after_is_obeyed(server, ask, waits, name, value, seconds):
    value = formatdate(time.time() + 60, usegmt=True) if value == "in a minute" else value
    server.say(Fail(429, headers={name: value}))
    ask()
    assert waits == [seconds]


def test_a_server_that_is_not_listening():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours.getsockname()[1]}/v1"
        with pytest.raises(EndpointError, match=f"cannot be reached at {url}.*server is running") as raised:
            asking.ask("m", base_url=url)
    assert raised.value.down


def test_a_trickle_meets_the_deadline(server, point):
    server.say(Stream(itertools.repeat(chunk(content=" ")), pause=0.01))
    with pytest.raises(EndpointError, match=r"did not finish within 0\.2 s") as raised:
        asking.ask(point("vllm", deadline=0.2))
    assert raised.value.down


@pytest.mark.parametrize(
    ("event", "message"),
    [
        pytest.param(chunk(content="x" * 100_000), "4,000,000 characters", id="text"),
        pytest.param(chunk(reasoning="x" * 100_000), "4,000,000 characters", id="reasoning"),
        pytest.param(chunk(tool_calls=[{"function": {"name": "x"}}]), "256 tool calls", id="calls"),
        pytest.param({"padding": "x" * 1_000_000}, "64,000,000 bytes", id="anything-else"),
    ],
)
def test_an_endless_reply_is_stopped(server, ask, event, message):
    server.say(Stream(itertools.repeat(event)))
    with pytest.raises(EndpointError, match=message):
        ask()


def test_cancelling_hangs_up_and_frees_the_turn(server):
    server.say(Stream(itertools.repeat(chunk(content=" ")), pause=0.01), "[1]")

    async def scenario():
        async with connect("m", base_url=server.url) as model, asyncio.timeout(20):
            started = asyncio.Event()
            task = asyncio.create_task(
                model.complete(request(), lambda event: event.kind == "text" and started.set())
            )
            await started.wait()
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            while server.in_flight:
                await asyncio.sleep(0.01)
            return await model.complete(request())

    assert asyncio.run(scenario()).text == "[1]"


def test_the_connection_test_lists_models(server):
    server.models = ["b", "a"]
    assert asyncio.run(list_models(base_url=server.url)) == ("a", "b")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        pytest.param(Fail(401), "wants a key", id="401"),
        pytest.param(Fail(503), "failed", id="503"),
        pytest.param(Raw("<html>", "text/html"), "Check the base URL", id="html"),
        pytest.param(Raw({"hello": 1}), "no list of models", id="another-api"),
    ],
)
def test_the_connection_test_fails_at_once(server, fault, message):
    server.say(fault)
    with pytest.raises(EndpointError, match=message):
        asyncio.run(list_models(base_url=server.url))
    assert len(server.requests) == 1
