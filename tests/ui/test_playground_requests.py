"""Pasted requests, model settings and attachments in the Playground."""

import json

import pytest

from tests.support.playground_page import go_live, refusal, send, start
from tests.traffic.test_request_import import ANSWER, REQUESTS
from workbench.paths import home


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
    tab.set("Reasoning effort", "low").set("Seed", "7").set("Top p", 0.5).write("Stop sequences", "[END]")
    send(tab.write("Extra body fields", "user: ana"))
    expected = {"reasoning_effort": "low", "seed": 7, "top_p": 0.5, "stop": ["END"], "user": "ana"}
    assert expected.items() <= server.requests[0].items()


def strict_request(model, **settings):
    schema = {"type": "object", "properties": {"why": {"type": "string", "minLength": 1}}}
    form = {"type": "json_schema", "json_schema": {"name": "ticket", "strict": False, "schema": schema}}
    return {
        "model": model,
        "messages": [{"role": "user", "content": "Hi"}],
        "response_format": form,
    } | settings


@pytest.mark.parametrize("model", ["deepseek-r1:8b", "deepseek-chat"])
@pytest.mark.parametrize("is_chosen_first", [True, False])
def test_an_edited_schema_is_what_the_chosen_server_gets(open_tab, server, model, is_chosen_first):
    tab, body = open_tab().set("Runs", 1), strict_request(model)
    if is_chosen_first:
        paste(go_live(tab, server.url, model=model), body)
    else:
        go_live(paste(tab, body), server.url, model=model)
    assert "sends the same body" in tab.text
    assert "converted for strict mode" not in tab.text
    edited = {"type": "object", "properties": {"reason": {"type": "string"}}}
    send(tab.write("Schema", json.dumps(edited)))
    body["response_format"]["json_schema"]["schema"] = edited
    assert server.requests[0] == body


@pytest.mark.parametrize("seed", [0, 1234567890123456789])
def test_a_seed_is_shown_and_sent_with_every_digit(open_tab, server, seed):
    tab = paste(go_live(open_tab(), server.url).set("Runs", 1), strict_request("scripted", seed=seed))
    assert tab.open("Model and request").open("More settings").widget("Seed").value == str(seed)
    send(tab)
    assert server.requests[0]["seed"] == seed


def test_a_limit_of_zero_leaves_the_recipe_on_the_page(open_tab, server):
    tab = (
        paste(go_live(open_tab(), server.url), strict_request("scripted")).open("Limits").set("At a time", 0)
    )
    assert "Open Model" in refusal(tab)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"model": "m",\n"messages": [{"content": "Hi', "cut off on line 2"),
        ('{\n"messages": [}] : }', "line 2"),
    ],
)
def test_broken_json_is_named_by_its_line(open_tab, text, said):
    tab = (
        open_tab().click("New or open").click("A request").write("Chat request", text).click("Make a recipe")
    )
    assert said in tab.alerts[0]
    assert "reply" not in tab.alerts[0]


@pytest.mark.parametrize(
    ("group", "editor", "text"),
    [
        ("Examples and context", "Examples", "- {input: a, output: {scor: 1}}"),
        ("Retries and fallback", "Fallback", "template: {scor: 1}"),
    ],
)
def test_a_red_error_in_an_example_or_the_fallback_stops_send(open_tab, server, group, editor, text):
    assert "score" in refusal(start(open_tab(), server).open(group).write(editor, text))
    assert server.requests == []


@pytest.mark.parametrize(
    ("way", "editor"),
    [
        ("A schema or class", "Schema or class"),
        ("A request", "Chat request"),
        ("A table of examples", "Or paste it"),
        ("A log", "Or paste it"),
    ],
)
def test_what_was_pasted_to_start_from_survives_a_reload(open_tab, way, editor):
    tab = open_tab().click("New or open").click(way).write(editor, "half typed").reload()
    assert tab.click("New or open").click(way).component(editor)[1]["text"] == "half typed"
    is_on_disk = any("half typed" in path.read_text() for path in home().glob("tabs/*"))
    assert is_on_disk == (way not in ("A request", "A log"))  # Those may hold a key.
