import asyncio
import traceback

import pytest

from tests.support import asking
from tests.support.server import Fail, Raw, Server, Stream
from tests.support.settings import save_endpoints
from workbench.core.messages import EndpointError
from workbench.endpoints.connect import connect, list_models, preview
from workbench.endpoints.presets import PRESETS
from workbench.endpoints.resolve import find_credentials, find_endpoint
from workbench.errors import WorkbenchError

KEY = "sk-proj-Zq81mTx0Lw52Rb77Yd"


@pytest.fixture
def every_secret(monkeypatch):
    for preset in PRESETS.values():
        if preset.key_variable:
            monkeypatch.setenv(preset.key_variable, f"secret-of-{preset.family}")
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "secret-of-openai")
    headers = ("X-Team", "Authorization", "User-Agent")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "\n".join(f"{name}: secret-of-openai" for name in headers))


def secrets_seen(server):
    values = (value for request in server.requests for value in request.headers.values())
    return {value.removeprefix("Bearer ") for value in values if "secret" in value}


@pytest.mark.usefixtures("every_secret")
@pytest.mark.parametrize("by", ["name", "address"])
@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_gets_its_own_key_and_no_other(server, point, monkeypatch, name, by):
    monkeypatch.setenv("WORKBENCH_API_KEY", "secret-for-other-addresses")
    model = point(name, prices=None)
    base_url = server.url + "/" if by == "address" else None
    asking.ask(model, base_url=base_url)
    asyncio.run(list_models(name, base_url=base_url))
    preset = PRESETS[name]
    assert secrets_seen(server) == ({f"secret-of-{preset.family}"} if preset.needs_key else set())


@pytest.mark.usefixtures("every_secret")
def test_another_address_gets_only_a_key_that_is_meant_for_it(server, ask, monkeypatch):
    asking.ask("openai/gpt-4o", base_url=server.url)
    assert secrets_seen(server) == set()
    assert server.requests[0]["model"] == "openai/gpt-4o"
    monkeypatch.setenv("WORKBENCH_API_KEY", "from-environment")
    ask()
    ask(api_key=" typed\n")
    keys = [request.headers.get("authorization") for request in server.requests]
    assert keys == [None, "Bearer from-environment", "Bearer typed"]


@pytest.mark.parametrize("by", ["name", "responses", "address"])
def test_openai_base_url_is_the_users_own_word(server, monkeypatch, by):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", "org")
    model = {"name": "openai/m", "responses": "openai-responses/m", "address": "m"}[by]
    asking.ask(model, base_url=server.url if by == "address" else None)
    headers = server.requests[0].headers
    assert (headers["authorization"], headers["openai-organization"]) == (f"Bearer {KEY}", "org")


@pytest.mark.parametrize("name", ["team", "anthropic-messages"])
def test_openai_keeps_its_api_and_key_at_a_gateway_that_another_endpoint_shares(server, monkeypatch, name):
    save_endpoints([{"name": name, "base_url": server.url, "key_variable": "TEAM_KEY"}])
    for variable, value in {
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_KEY": KEY,
        "TEAM_KEY": "other",
    }.items():
        monkeypatch.setenv(variable, value)
    asking.ask("openai/m")
    [request] = server.requests
    assert (request.path, request.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")


def test_openai_base_url_at_a_preset_gets_that_presets_dialect(server, point, monkeypatch):
    point("ollama")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    asking.ask("openai/m", max_tokens=9)
    assert server.requests[0]["max_tokens"] == 9


@pytest.mark.usefixtures("every_secret")
@pytest.mark.parametrize(
    ("base_url", "key"),
    [
        pytest.param("HTTPS://API.openai.com/v1/", "secret-of-openai", id="another-spelling"),
        pytest.param("https://api.openai.com/v1/chat/completions", "secret-of-openai", id="whole-path"),
        pytest.param("http://api.openai.com/v1", None, id="unencrypted"),
        pytest.param("https://api.openai.com.example/v1", None, id="look-alike"),
        pytest.param("https://other.openai.azure.com/openai/v1", None, id="any-azure-resource"),
    ],
)
def test_which_key_an_address_would_get(base_url, key):
    assert find_credentials(find_endpoint(None, base_url), None).key == key


@pytest.mark.usefixtures("every_secret")
@pytest.mark.parametrize(
    ("entry", "secrets"),
    [
        pytest.param({"name": "team", "like": "openai"}, set(), id="like-a-preset"),
        pytest.param({"name": "groq"}, set(), id="a-preset-moved"),
        pytest.param({"name": "team", "like": "azure"}, set(), id="a-second-azure"),
        pytest.param({"name": "azure"}, {"secret-of-azure"}, id="azure"),
        pytest.param(
            {"name": "team", "key_variable": "GROQ_API_KEY"}, {"secret-of-groq"}, id="named-variable"
        ),
    ],
)
def test_which_key_an_own_endpoint_gets(server, entry, secrets):
    save_endpoints([{**entry, "base_url": server.url}])
    asking.ask(f"{entry['name']}/m")
    assert secrets_seen(server) == secrets


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_not_followed(server, ask, status):
    with Server() as elsewhere:
        server.say(Fail(status, headers={"Location": f"{elsewhere.url}/chat/completions"}))
        with pytest.raises(EndpointError, match=f"redirects.*{elsewhere.url}"):
            ask(api_key=KEY)
        assert elsewhere.requests == []


@pytest.mark.parametrize(
    "echo",
    [
        pytest.param(Fail(401, f"Incorrect API key provided: {KEY}."), id="whole"),
        pytest.param(Fail(401, f"Incorrect API key provided: {KEY[:11]}********{KEY[-4:]}."), id="masked"),
        pytest.param(Fail(400, f"Bad header: {KEY[:18]}..."), id="shortened"),
        pytest.param(Fail(500, "x" * 385 + KEY), id="where-the-quote-ends"),
        pytest.param(Raw({"detail": {"authorization": KEY}}, status=422), id="in-data"),
        pytest.param(Stream([{"error": {"message": KEY}}]), id="in-a-stream"),
        pytest.param(Fail(302, headers={"Location": f"/login?token={KEY}"}), id="in-a-redirect"),
    ],
)
def test_an_echoed_key_is_never_shown(server, ask, echo):
    server.default = echo
    events = []
    with pytest.raises(EndpointError, match=r"\[key\]") as raised:
        ask(api_key=KEY, events=events)
    everything = "".join(traceback.format_exception(raised.value)) + repr(events)
    assert "Zq8" not in everything
    assert "77Yd" not in everything


def test_a_servers_words_cannot_drive_a_terminal(server, ask):
    server.say(Fail(400, "\x1b[2Jfix {url}\n\ud800 box"))
    with pytest.raises(EndpointError, match=r": \[2Jfix \{url\} box\. "):
        ask(api_key="x")


def test_a_missing_key_is_named_before_anything_is_sent_and_a_preview_needs_none(server, point, monkeypatch):
    model = point("groq")
    monkeypatch.delenv("GROQ_API_KEY")
    with pytest.raises(EndpointError, match="Set GROQ_API_KEY"):
        connect(model)
    assert preview(model, asking.request()).body["model"] == "m"


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        pytest.param("gpt-4o", {}, "Write ENDPOINT/NAME", id="bare-name"),
        pytest.param("opnai/m", {}, "Choose one of openai,", id="unknown-endpoint"),
        pytest.param("https://example.test/v1/m", {}, "no endpoint named", id="address-in-a-recipe"),
        pytest.param("azure/m", {}, "no address yet.*endpoints.yaml", id="azure"),
        pytest.param("m", {"base_url": "localhost:1/v1"}, "not a web address", id="no-scheme"),
        pytest.param("m", {"base_url": "http://example.test:port"}, "not a web address", id="bad-port"),
        pytest.param("m", {"base_url": KEY}, "not a web address", id="key-as-address"),
        pytest.param("m", {"base_url": f"http://me:{KEY}@example.test"}, "password", id="password"),
        pytest.param("m", {"base_url": f"http://example.test?key={KEY}"}, "query", id="query"),
        pytest.param("m", {"base_url": "http://999.1.1.1/v1"}, "not a web address", id="impossible-address"),
        pytest.param("openai/m", {"api_key": f"{KEY}\nX: y"}, "line break", id="two-line-key"),
        pytest.param("openai/m", {"api_key": f"“{KEY}”"}, "outside ASCII", id="curly-key"),
    ],
)
def test_what_cannot_be_connected_to(model, options, message):
    with pytest.raises(WorkbenchError, match=message) as raised:
        connect(model, **options)
    assert KEY not in str(raised.value)
