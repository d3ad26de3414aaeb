"""Going live, and where a key may go."""

from playwright.sync_api import expect

from tests.support.playground import (
    button,
    enter,
    send,
    send_in_vain,
    start,
    text,
    toggle_model,
    upload,
    write,
)
from tests.support.server import Fail, Server

KEY = "sk-typed-0123456789abcdef"


def test_the_connection_test_lists_models_or_says_what_is_wrong(tab, server):
    server.models, server.default = ["large", "small"], '{"score": 7}'
    tab.open()
    upload(tab)
    expect(text(tab, "replies only for")).to_be_visible()
    send_in_vain(tab, "Open Model")

    toggle_model(tab)
    tab.choose("Provider", "Base URL")
    enter(tab, "Base URL", KEY)
    expect(text(tab, "not a web address")).to_be_visible()
    assert not any(KEY in path.read_text() for path in (tab.app.home / "tabs").glob("*.json"))
    tab.page.get_by_label("Base URL", exact=True).fill(server.url)  # With no Enter: the click enters it.
    server.say(Fail(401, "Who are you?"))
    button(tab, "Test connection").click()
    expect(text(tab, "Who are you?")).to_be_visible()

    button(tab, "Test connection").click()
    expect(text(tab, "It lists 2 models")).to_be_visible()
    tab.choose("Its models", "small")
    expect(button(tab, "Model: small")).to_be_visible()
    toggle_model(tab)
    send(tab, "valid")
    assert [sent.get("model") for sent in server.requests] == [None, None, "small"]


def test_a_typed_key_goes_to_its_own_server_and_nowhere_else(tab, server):
    start(tab, server, key=KEY)
    server.say(Fail(401, f"The key {KEY} is wrong."))
    send(tab, "error")
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    toggle_model(tab)
    expect(tab.page.get_by_label("API key", exact=True)).to_have_value("")
    assert KEY not in tab.page.content() + tab.page.url
    assert not [
        path for path in tab.app.home.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()
    ]

    with Server('{"score": 1}') as second:
        enter(tab, "Base URL", second.url)
        expect(button(tab, "Forget key")).to_have_count(0)
        toggle_model(tab)
        write(tab, "input", "Elsewhere.")
        send(tab, "valid")
        assert KEY not in str(second.requests[0].headers)


def test_a_reload_keeps_the_address_and_forgets_the_key(tab, server):
    start(tab, server, key=KEY)
    tab.page.reload()
    write(tab, "input", "A rerun before the control is first opened.")
    toggle_model(tab)
    expect(tab.page.get_by_label("Base URL", exact=True)).to_have_value(server.url)
    expect(tab.page.get_by_label("Model", exact=True)).to_have_value("scripted")
    text(tab, "Limits").click()
    expect(tab.page.get_by_label("At a time", exact=True)).to_have_value("8")
    toggle_model(tab)
    send(tab, "valid")
    assert KEY not in str(server.requests[0].headers)
