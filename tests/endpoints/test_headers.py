import asyncio

import pytest

from tests.support import asking
from tests.support.server import Fail, Raw
from tests.support.settings import save_endpoints
from workbench.core.messages import EndpointError
from workbench.endpoints.connect import list_models, preview
from workbench.endpoints.settings import known_endpoints
from workbench.errors import InputError

SECRET = "hk-Zq81mTx0Lw52Rb77Yd"
HEADERS = {"anthropic-workspace-id": "wrkspc_1", "Gateway-Auth": "Bearer ${GATEWAY_KEY}", "X-Version": 2}


@pytest.fixture
def team(server, monkeypatch):
    monkeypatch.setenv("GATEWAY_KEY", SECRET)
    save_endpoints([{"name": "team", "base_url": server.url, "headers": HEADERS}])
    return "team/m"


def test_an_endpoints_headers_go_with_each_of_its_requests_and_no_others(server, team):
    asking.ask(team)
    asking.ask("m", base_url=server.url)
    asyncio.run(list_models("team"))
    asking.ask("m", base_url=f"{server.url}/other")
    seen = [[sent.headers.get(name.lower()) for name in HEADERS] for sent in server.requests]
    assert seen == [["wrkspc_1", f"Bearer {SECRET}", "2"]] * 3 + [[None] * 3]


def test_a_headers_secret_is_never_shown(server, team):
    server.say(Fail(403, f"Bad gateway key {SECRET}"))
    with pytest.raises(EndpointError, match=r"Bad gateway key \[key\]"):
        asking.ask(team)
    assert SECRET not in repr([known_endpoints(), preview(team, asking.request())])


def test_a_missing_variable_is_named_before_sending(server, team, monkeypatch):
    monkeypatch.delenv("GATEWAY_KEY")
    with pytest.raises(EndpointError, match="Gateway-Auth of team needs GATEWAY_KEY"):
        asking.ask(team)
    assert server.requests == []


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        ({"X-Api-Key": SECRET}, "environment variable"),
        ({"X-Gateway": f"Bearer {SECRET}"}, "environment variable"),
        ({"X-Team": "a\r\nX-Other: b"}, "one line"),
        ({"Host": "example.test"}, "none of host"),
    ],
)
def test_a_secret_or_unsendable_header_is_refused(headers, message):
    save_endpoints([{"name": "ollama", "headers": headers}])
    with pytest.raises(InputError, match=message) as raised:
        known_endpoints()
    assert SECRET not in str(raised.value)


def test_a_cookie_from_one_call_does_not_go_with_the_next(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.say(Raw({"choices": [{"message": {}}]}, headers={"Set-Cookie": "session=first-caller"}))
    for key in ("first", "second"):
        asking.ask("openai/m", api_key=key)
    assert "cookie" not in server.requests[1].headers
