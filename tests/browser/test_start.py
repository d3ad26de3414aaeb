"""A new user's first minutes, in the real app."""

import json
import re
import sys

import pytest
from playwright.sync_api import expect

from tests.support.browser import LAUNCH, cut_off, serve_app, watched_tab
from tests.support.pages import give_file, press
from tests.support.playground import button, enter, go_live, text, write

CITIES = [f"Town{letter}" for letter in "abcdefghijklmnopqrstuvwx"]
TABLE = "Request,City\n" + "".join(f"A ticket to {city} please,{city}\n" for city in CITIES)


@pytest.fixture(scope="module")
def new_app(tmp_path_factory):
    with serve_app(tmp_path_factory.mktemp("new"), command=[sys.executable, "-c", LAUNCH]) as running:
        yield running


@pytest.fixture
def tab(chromium, new_app):
    with watched_tab(chromium, new_app) as opened:
        opened.open()
        yield opened


def by_keyboard(tab, name):
    button(tab, name).first.focus()
    tab.page.keyboard.press("Enter")
    tab.settle()


def test_the_example_has_a_grid_and_a_cell_that_opens_by_keyboard(tab):
    by_keyboard(tab, "See the example's results")
    expect(text(tab, "The difference is real")).to_be_visible()
    by_keyboard(tab, "Wrong · ")
    expect(tab.page.get_by_role("dialog")).to_contain_text("recorded from smollm2:1.7b")


def test_a_broken_reply_is_one_paste_from_its_value(tab):
    by_keyboard(tab, "A broken reply")
    expect(tab.page).to_have_title("Inspect · Workbench")
    expect(tab.editor("Reply")).to_have_value("")
    write(tab, "Reply", "Sure! {'seats': 21,}")
    expect(text(tab, '"seats"')).to_be_visible()


def test_a_log_is_one_upload_from_its_failures(tab):
    press(tab, "A log")
    give_file(tab, "mine.jsonl", json.dumps({"text": "{'a': 1}"}))
    expect(tab.page).to_have_title("Failures · Workbench")
    expect(tab.page.get_by_role("combobox", name="Replies from")).to_have_value("Your log: mine.jsonl")


def test_the_first_screen_fits_a_phone(tab):
    tab.page.set_viewport_size({"width": 400, "height": 800})
    expect(button(tab, "A table of examples")).to_be_visible()
    assert cut_off(tab) == []


def test_from_a_csv_to_a_proven_prompt_and_back_to_the_first_version(tab, server):
    def reply(request):
        has_examples = any(message["role"] == "assistant" for message in request["messages"])
        return json.dumps({"city": request["messages"][-1]["content"].split()[3] if has_examples else "Rome"})

    server.default = reply
    press(tab, "A table of examples")
    give_file(tab, "trips.csv", TABLE)
    press(tab, "Search for a better one")
    expect(text(tab, "Choose a real model to start")).to_be_visible()
    go_live(tab, server.url)
    enter(tab, "Budget, in requests", 40)
    button(tab, "Start", exact=True).dblclick()
    expect(text(tab, "The difference is real")).to_be_visible()
    assert len(server.requests) <= 40
    expect(tab.page.locator(".js-plotly-plot .xtitle")).to_have_text("Tokens a run")
    assert tab.page.locator(".js-plotly-plot .scatterlayer .point").count() >= 2

    by_keyboard(tab, "Adopt as a new version")
    expect(text(tab, '"v2" had higher F1 than "v1"')).to_be_visible()
    by_keyboard(tab, "Go back to v1")
    expect(tab.page.get_by_role("button", name=re.compile("Go back to v1")).first).to_be_disabled()
    tab.page.reload()
    expect(tab.page.get_by_role("button", name=re.compile("Undo.+go back to v1"))).to_be_visible()
