"""Pasted requests, model settings and attachments in the Playground."""

import base64
import json

import pytest

from tests.support.attachments import PNG
from tests.support.playground_page import go_live, send, start
from tests.traffic.test_request_import import ANSWER, REQUESTS


def paste(tab, body):
    return (
        tab.click("New or open")
        .click("A request")
        .write("Chat request", json.dumps(body))
        .click("Make a recipe")
    )


@pytest.mark.parametrize("name", ["settings", "image-and-pdf", "responses-plain", "anthropic-schema"])
def test_paste_reload_and_send_gives_the_server_an_equal_body(open_tab, server, name):
    server.default, body = ANSWER, REQUESTS[name]
    tab = paste(go_live(open_tab(), server.url, model=body["model"]).set("Runs", 1), body)
    assert "sends the same body" in tab.text
    tab = tab.reload()
    assert "Exact body" in tab.open("Model and request").text
    assert (send(tab), server.requests) == (["valid"], [body])


def test_differences_from_the_pasted_request_are_listed(open_tab, server):
    tab = paste(go_live(open_tab(), server.url), REQUESTS["smallest"] | {"api_key": "sk-secret-123456"})
    assert "2 differences from the pasted request" in tab.text
    assert "api_key is left out" in tab.text
    assert "model is scripted" in tab.text
    assert "sk-secret" not in tab.workspace.model_dump_json()


def test_the_model_tabs_settings_are_sent(open_tab, server):
    tab = start(open_tab(), server).open("Model and request").open("More settings")
    tab.set("Reasoning effort", "low").set("Seed", 7).set("Top p", 0.5).write("Stop sequences", "[END]")
    send(tab.write("Extra body fields", "user: ana"))
    expected = {"reasoning_effort": "low", "seed": 7, "top_p": 0.5, "stop": ["END"], "user": "ana"}
    assert expected.items() <= server.requests[0].items()


def test_an_upload_is_sent_until_it_is_removed(open_tab, server):
    label = "PNG, JPEG, GIF, WebP or PDF"
    tab = start(open_tab(), server).click("Attach").upload(label, b"plain text", "notes.txt")
    assert "notes.txt is not a PNG" in tab.alerts[0]
    assert send(tab.upload(label, PNG, "red.png")) == ["valid"]
    send(tab.click("Remove"))
    with_file, without = (sent["messages"][-1]["content"] for sent in server.requests)
    assert with_file[0]["image_url"]["url"].endswith(base64.b64encode(PNG).decode())
    assert without == "Some text."
    assert "red.png" in tab.click("Undo").text
