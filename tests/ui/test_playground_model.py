"""Choosing a real model in the Playground, and where a key may go."""

from tests.support.playground_page import refusal, send, start, upload
from tests.support.server import Fail, Server
from workbench.paths import home

KEY = "sk-typed-0123456789abcdef"


def test_a_refused_key_is_reported_once_and_the_other_runs_stay_unsent(open_tab, server):
    tab = start(open_tab(), server, runs=3).open("Limits").set("At a time", 1)
    server.default = Fail(401, "Who are you?")
    assert send(tab) == ["error"]
    assert "2 of 3 runs were not sent" in tab.text
    assert tab.text.count("Who are you?") == 1
    assert len(server.requests) == 1


def test_a_preset_without_its_key_cannot_send(open_tab):
    tab = open_tab().set("Provider", "groq").set("Model", "some-model")
    assert "groq needs a key" in tab.text
    assert "Open Model" in refusal(tab)


def test_the_environments_key_is_picked_up_for_openai_alone(open_tab, server, monkeypatch):
    server.default = '{"score": 7}'
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    tab = open_tab()
    assert "OPENAI_API_KEY is set" in tab.text
    upload(tab).set("Runs", 1).set("Provider", "openai")
    assert "Using OPENAI_API_KEY" in tab.widget("API key").placeholder
    assert tab.click("Test connection").widget("Model", ["text_input"]).value == "scripted"
    assert send(tab) == ["valid"]
    assert server.requests[-1].headers["authorization"] == f"Bearer {KEY}"

    with Server(server.default) as second:
        tab.set("Provider", "Base URL").set("Base URL", second.url).set("Model", "other")
        assert send(tab) == ["valid"]
        assert KEY not in str(second.requests[0].headers)


def test_a_key_stays_with_its_address_and_off_the_disk(open_tab, server):
    tab = start(open_tab(), server, key=KEY)
    assert tab.set("Model", "another").workspace.model.connection.api_key == KEY
    saved = "".join(path.read_text() for path in (home() / "tabs").iterdir())
    assert server.url in saved
    assert KEY not in saved
    assert tab.set("Base URL", "http://127.0.0.1:2/v1").workspace.model.connection.api_key is None


def test_a_mistyped_base_url_stays_in_its_field_and_nothing_is_sent(open_tab, server):
    tab = start(open_tab(), server).set("Base URL", "localhost:11434/v1").go("inspect").go("")
    assert tab.widget("Base URL", ["text_input"]).value == "localhost:11434/v1"
    assert "Open Model" in refusal(tab)
    assert tab.reload().widget("Base URL", ["text_input"]).value == server.url
    assert server.requests == []
