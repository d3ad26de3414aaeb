"""The proxy serves only local programs, reaches only its upstream, and neither adds nor stores a key."""

import http.client
import json
import socket
from urllib.parse import urlsplit

import httpx2
import openai
import pytest

from tests.support.proxy import KEY, ask, every_api, request_body
from tests.support.server import Fail, Raw, Server
from workbench import History, WorkbenchError
from workbench.core.values import dump
from workbench.traffic.proxy import ProxyServer


def post(proxy, target="/v1/chat/completions", body=None, **headers):
    """With `http.client`, which sends the target and the headers exactly as they are given."""
    connection = http.client.HTTPConnection(urlsplit(proxy.url).netloc, timeout=20)
    connection.request("POST", target, json.dumps(request_body("chat")) if body is None else body, headers)
    with connection.getresponse() as response:
        result = response.status, response.read().decode()
    connection.close()
    return result


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1234"}, 200),
        ({"Origin": "http://localhost:3000"}, 200),
        ({"Host": "example.test"}, 403),
        ({"Host": "localhost.example.test"}, 403),
        ({"Origin": "https://example.test"}, 403),
        ({"Origin": "null"}, 403),
    ],
    ids=str,
)
def test_only_local_hosts_and_origins_are_served(server, start_proxy, headers, status):
    assert post(start_proxy(), **headers)[0] == status
    assert len(server.requests) == (status == 200)


def test_no_request_reaches_another_server_or_a_path_above_the_upstream(server, start_proxy):
    proxy = start_proxy()
    with Server() as other:
        address = urlsplit(other.url).netloc
        for target in (
            f"{other.url}/chat/completions",
            f"//{address}/v1/x",
            "/v1/../x",
            "/v1/%2e%2e/x",
            "/x",
        ):
            assert post(proxy, target)[0] in (400, 404)
        assert server.requests == []
        server.say(Raw("", status=307, headers={"Location": f"{other.url}/chat/completions"}))
        assert post(proxy)[0] == 307
        assert post(proxy, f"/v1/@{address}/x", Host=address)[0] == 200
        assert (other.requests, len(server.requests)) == ([], 2)


def test_a_body_over_the_limit_is_refused(server, start_proxy, monkeypatch):
    proxy = start_proxy()
    status, text = post(proxy, body="", **{"Content-Length": "50000001"})
    assert (status, "over 50,000,000 bytes" in text) == (413, True)
    monkeypatch.setattr("workbench.traffic.proxy.MAX_BODY_BYTES", 1000)
    assert post(proxy, body=iter([b" " * 600] * 2))[0] == 413  # Chunked, so its length is not stated.
    assert server.requests == []


@pytest.mark.parametrize("repair", [False, True])
def test_a_response_over_the_limit_is_relayed_whole_but_not_kept(server, start_proxy, monkeypatch, repair):
    monkeypatch.setattr("workbench.traffic.capture.MAX_BODY_BYTES", 1000)
    proxy, server.default = start_proxy(repair=repair), "word " * 1000
    assert ask("chat", proxy.url, stream=True)[0] == server.default
    assert "not checked" in proxy.runs()[0].error


def test_no_key_or_cookie_is_added(server, start_proxy, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "WORKBENCH_API_KEY"):
        monkeypatch.setenv(name, KEY)
    proxy = start_proxy()
    server.say(Raw({}, headers={"Set-Cookie": "session=1"}))
    post(proxy, Authorization="Bearer of-the-first-caller")
    post(proxy)
    assert server.requests[1].headers.keys() == {"host", "accept-encoding", "content-length"}


@every_api
def test_no_key_is_stored_or_logged_even_if_it_is_echoed(server, start_proxy, api, caplog):
    proxy, in_query, in_body = start_proxy(), "query-secret-0123456789", "body-secret-0123456789"
    extras = {"extra_query": {"key": in_query}, "extra_body": {"api_key": in_body, "metadata": {"k": KEY}}}
    server.say(f'{{"score": 1, "note": "{KEY}"}}', Fail(401, f"Wrong keys: {KEY} {in_query} {in_body}"))
    assert KEY in ask(api, proxy.url, stream=True, **extras)[0]
    with pytest.raises(Exception, match="Wrong keys"):
        ask(api, proxy.url, **extras)
    runs = proxy.runs()
    assert [run.outcome for run in runs] == ["valid", "error"]
    files = b"".join(file.read_bytes() for file in proxy.history.path.parent.glob("history.sqlite*"))
    stored = dump([run.to_dict() for run in runs]) + files.decode(errors="replace") + caplog.text
    assert [secret for secret in (KEY, in_query, in_body) if secret in stored] == []


def test_a_placeholder_key_does_not_damage_the_prompt(server, start_proxy):
    proxy = start_proxy()
    client = openai.OpenAI(base_url=proxy.url, api_key="ollama")
    client.chat.completions.create(model="m", messages=[{"role": "user", "content": "What is ollama?"}])
    assert proxy.runs()[0].input == {"input": "What is ollama?"}


@pytest.mark.parametrize("body", ["[]", '{"messages": 3}', '{"messages": [{"content": [3]}], "tools": [1]}'])
def test_a_malformed_request_is_left_for_the_upstream_to_answer(server, start_proxy, body):
    proxy = start_proxy(repair=True)
    server.default = Fail(400, "Bad request.")
    response = httpx2.post(f"{proxy.url}/chat/completions", content=body)
    assert (response.status_code, response.json()["error"]["message"]) == (400, "Bad request.")


def test_a_wrong_upstream_or_a_busy_port_is_a_clear_error(server):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        for upstream, message in [
            ("localhost:1/v1", "not a web address"),
            (f"http://localhost:{port}/v1", "proxy's own address"),
            (server.url, "Choose another with --port"),
        ]:
            with pytest.raises(WorkbenchError, match=message):
                ProxyServer(upstream, History(), port=port)
