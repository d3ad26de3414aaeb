import asyncio
import base64
import json
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2
import jsonschema_rs
import pytest

from tests.support.cli import COMMAND, workbench
from tests.support.runs import FALLBACK, GOOD, TOO_HIGH, VALUE, small_recipe
from tests.support.server import Fail, Say
from workbench import History
from workbench.running.connection import Connection
from workbench.serving.server import RecipeServer

KEY = "sk-test-0123456789abcdefghij"
EVENTS = {"accept": "text/event-stream"}


@pytest.fixture
def start(server):
    with ExitStack() as stack:

        def start(*recipes, **options):
            connection = Connection(base_url=server.url, api_key=KEY)
            ours = RecipeServer(recipes or [small_recipe()], connection, History(), **options)
            thread = threading.Thread(target=ours.serve)
            thread.start()
            stack.callback(thread.join)
            stack.callback(ours.stop)
            return stack.enter_context(httpx2.Client(base_url=ours.url, timeout=60, trust_env=False))

        yield start


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def events_in(response):
    return [json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:")]


def test_a_row_gets_a_checked_value_and_the_run_is_stored_without_the_callers_label(start, server):
    server.say(f"```json\n{GOOD}\n```")
    answer = start().post("/small", json={"input": "/etc/hostname", "expected.score": 3}).json()
    run = History().get(answer.pop("id"))
    assert answer == {
        "outcome": "repaired",
        "value": VALUE,
        "needs_review": True,
        "doubts": [],
        "error": None,
    }
    assert run.input == {"input": "/etc/hostname"}
    assert server.requests[0]["messages"][-1]["content"] == "/etc/hostname"


def test_the_health_path_needs_no_token_and_leaves_its_name_to_a_recipe(start, server):
    server.default, token = GOOD, "a-token-of-enough-length"
    client = start(small_recipe(name="health"), token=token)
    assert (client.get("/health").json(), client.head("/health").status_code) == ({"status": "ok"}, 200)
    assert (client.post("/health", json="text").status_code, server.requests) == (401, [])
    answer = client.post("/health", json="text", headers={"authorization": f"Bearer {token}"})
    assert answer.json()["value"] == VALUE


def test_a_bad_reply_is_an_outcome(start, server):
    server.default = TOO_HIGH
    client = start(
        small_recipe(), small_recipe(name="a/b 좋아요", fallback=FALLBACK, review={"per": "field"})
    )
    failed, fallen = (client.post(path, json="text") for path in ("/small", "/a%2Fb%20좋아요"))
    assert (failed.status_code, failed.json()["outcome"], failed.json()["value"]) == (200, "failed", None)
    assert (fallen.json()["outcome"], fallen.json()["value"]["score"]) == ("fallback", 0)
    assert fallen.json()["doubts"] == [{"path": "$", "reasons": ["The model gave no valid value."]}]


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({"content": b"{"}, 400, "not JSON"),
        ({"content": b'{"input": "\xff"}'}, 400, "not JSON"),
        ({"content": b'{"input": NaN}'}, 400, "NaN"),
        ({"content": b'{"input": 1e999}'}, 400, "1e999"),
        ({"content": b'{"input": ' + b"[" * 500 + b"]" * 500 + b"}"}, 400, "nested"),
        ({"content": b"[" * 4000}, 400, "nested"),
        ({"json": [1]}, 422, "JSON object"),
        ({"json": {"text": "a"}}, 422, "nothing under 'input'"),
        ({"json": {"input": None}}, 422, "nothing under 'input'"),
        ({"json": {"input": "a" * 6000}}, 413, "over 5,000 bytes"),
        ({"json": "a", "headers": {"host": "example.test"}}, 403, "Host"),
        ({"json": "a", "headers": {"origin": "https://example.test"}}, 403, "other sites"),
        ({"json": "a", "url": "/other"}, 404, "/small"),
        ({"method": "GET"}, 405, "POST"),
    ],
)
def test_a_bad_request_gets_its_cause_and_costs_nothing(start, server, request_, status, cause):
    response = start(max_body_bytes=5000).request(**{"method": "POST", "url": "/small", **request_})
    assert (response.status_code, server.requests) == (status, [])
    assert cause in response.json()["error"]


def test_an_attachment_is_only_ever_the_content_that_was_sent(start, server, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("secret")
    client = start(small_recipe(prompt__attachments=["file"]))
    for named in (str(secret), secret.as_uri(), f"{server.url}/a.png", [server.url], {"bytes": "a"}):
        assert client.post("/small", json={"input": "a", "file": named}).status_code == 422
    assert server.requests == []
    server.say(GOOD)
    content = f"data:text/plain;base64,{base64.b64encode(b'my invoice').decode()}"
    assert client.post("/small", json={"input": "a", "file": content}).json()["outcome"] == "valid"
    assert "my invoice" in json.dumps(server.requests[0])


def test_a_providers_fault_is_a_502_without_the_key(start, server):
    server.default = Fail(401, f"Incorrect API key provided: {KEY}")
    client = start()
    plain, streamed = (client.post("/small", json="a", headers=headers) for headers in ({}, EVENTS))
    assert (plain.status_code, events_in(streamed)[-1]["outcome"]) == (502, "error")
    assert KEY not in plain.text + streamed.text


def test_callers_with_a_token_do_not_learn_the_providers_address_or_account(start, server):
    server.default = Fail(401, "No access for org-acme")
    client, token = start(token="a-long-secret-token"), {"authorization": "Bearer a-long-secret-token"}
    plain, streamed = (client.post("/small", json="a", headers=token | more) for more in ({}, EVENTS))
    assert plain.status_code == 502
    for private in ("org-acme", "127.0.0.1"):
        assert private not in plain.text + streamed.text
        assert private in History().get(plain.json()["id"]).error


def test_a_document_may_fill_any_variable_as_in_a_folder(start, server):
    def post(kind, content):
        return client.post(
            "/small", json={"input": f"data:{kind};base64,{base64.b64encode(content).decode()}"}
        )

    client, server.default = start(), GOOD
    assert post("text/html", b"<p>my invoice</p>").json()["outcome"] == "valid"
    damaged = post("application/pdf", b"%PDF-1.4 and no more")
    assert (damaged.status_code, "damaged PDF" in damaged.json()["error"]) == (422, True)
    client.post("/small", json="data: 3 rows")
    assert [each["messages"][-1]["content"] for each in server.requests] == ["my invoice", "data: 3 rows"]


def test_another_host_needs_a_token_and_then_every_path_does(start, server):
    ended = workbench("serve", "grading", "--host", "0.0.0.0", "--port", "0")
    assert ended.status == 2
    assert "WORKBENCH_SERVE_TOKEN" in ended.err
    client = start(token="a-long-secret-token")
    for headers in ({}, {"authorization": "Bearer wrong"}, {"authorization": "Bearer é".encode()}):
        assert client.post("/small", json="a", headers=headers).status_code == 401
        assert client.get("/openapi.json", headers=headers).status_code == 401
    server.say(GOOD)
    headers = {"authorization": "Bearer a-long-secret-token", "host": "service.test"}
    assert client.post("/small", json="a", headers=headers).json()["value"] == VALUE
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_events_show_each_attempt_and_end_with_the_answer(start, server):
    server.say(TOO_HIGH, GOOD)
    events = events_in(start().post("/small", json="a", headers=EVENTS))
    steps = list(dict.fromkeys((event["kind"], event["attempt"]) for event in events))
    assert steps == [("partial", 1), ("rejected", 1), ("retry", 2), ("partial", 2), ("done", 2)]
    assert (events[-1]["value"], events[-1]["needs_review"]) == (VALUE, True)


def test_a_full_server_refuses_and_a_caller_that_leaves_frees_its_place(start, server):
    server.say(Say(GOOD, pause=30), GOOD)
    client = start(max_requests=1)
    with client.stream("POST", "/small", json="a", headers=EVENTS):
        until(lambda: server.requests)
        refused = client.post("/small", json="b")
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    until(lambda: History().count(outcome="cancelled"))
    until(lambda: client.post("/small", json="b").status_code == 200)


@pytest.mark.slow
def test_200_requests_at_once_each_get_their_own_answer(start, server):
    everyone = threading.Barrier(200, timeout=60)

    def echo(request):
        everyone.wait()
        return json.dumps({"score": 1, "note": request["messages"][-1]["content"]})

    async def ask_all(url):
        limits = httpx2.Limits(max_connections=200)
        async with httpx2.AsyncClient(base_url=url, limits=limits, timeout=90, trust_env=False) as client:
            return await asyncio.gather(*(client.post("/small", json=f"row {n}") for n in range(200)))

    server.default = echo
    answers = [response.json() for response in asyncio.run(ask_all(start().base_url))]
    assert [answer["value"]["note"] for answer in answers] == [f"row {n}" for n in range(200)]
    assert {row.id for row in History().search(limit=None)} == {answer["id"] for answer in answers}


def test_the_openapi_document_describes_the_answer_with_the_recipes_own_definitions(start, server):
    node = {"type": "object", "properties": {"size": {"type": "integer"}, "parent": {"$ref": "#"}}}
    schema = {
        "$id": "https://example.test/tree",
        "definitions": {"Error": node},
        "type": "object",
        "properties": {"nodes": {"type": "array", "items": {"$ref": "#/definitions/Error"}}},
    }
    client = start(small_recipe(), small_recipe(name="a tree", schema=schema))
    document = client.get("/openapi.json").json()
    operation = document["paths"]["/a%20tree"]["post"]
    described = operation["responses"]["200"]["content"]["application/json"]["schema"]
    validator = jsonschema_rs.validator_for({**described, "components": document["components"]})
    server.say('{"nodes": [{"size": 1, "parent": {"nodes": []}}]}')
    answer = client.post("/a%20tree", json="a").json()
    assert validator.is_valid(answer)
    assert not validator.is_valid(answer | {"value": {"nodes": [{"parent": {"nodes": [{"size": "1"}]}}]}})
    assert document["components"]["schemas"]["ATreeInput"]["required"] == ["input"]


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_lets_requests_in_flight_finish(server, tmp_path, stop):
    (tmp_path / "grade.yaml").write_text(small_recipe().to_yaml().replace("name: small\n", ""))
    server.default, server.delay = GOOD, 1
    command = [*COMMAND, "serve", tmp_path / "grade.yaml", "--base-url", server.url, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            with ThreadPoolExecutor(1) as pool:
                asked = pool.submit(httpx2.post, f"{url}/grade", json="a", timeout=60, trust_env=False)
                until(lambda: server.requests)
                process.send_signal(stop)
            assert "Traceback" not in process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert History().get(asked.result().json()["id"]).value == VALUE
