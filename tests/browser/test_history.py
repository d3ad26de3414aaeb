import csv
import io
import json
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.support.pages import confirm, history, own_app, press, rows, tab
from tests.support.playground import button, download, text
from tests.support.runs import GOOD, TOO_HIGH, send

__all__ = ["history", "own_app", "tab"]


@pytest.fixture
def three(server, history):
    """Newest first: failed, retried, valid."""
    send(server, GOOD, input="Plain sailing.", history=history)
    send(server, TOO_HIGH, GOOD, input="=2+2 두 번째", history=history)
    send(server, "not json", "still not", input="Hopeless.", history=history)


def test_an_empty_history_shows_the_recordings_and_stores_none_of_them(tab, history):
    tab.open("history")
    expect(text(tab, "You have no runs yet")).to_be_visible()
    expect(text(tab, "240 runs")).to_be_visible()
    expect(button(tab, "Delete")).to_have_count(0)
    assert history.count() == 0


def test_search_and_filters_narrow_the_list_and_a_click_or_key_opens_a_run(tab, three):
    page = tab.open("history")
    expect(rows(tab, "Runs")).to_contain_text(["failed", "retried", "valid"])
    rows(tab, "Runs").nth(1).click()
    expect(text(tab, "Accepted on attempt 2.")).to_be_visible()
    page.keyboard.press("ArrowDown")
    expect(text(tab, "Valid as sent.")).to_be_visible()

    page.get_by_label("Search", exact=True).fill("STILL NOT")
    expect(rows(tab, "Runs")).to_have_count(1)
    expect(text(tab, "No usable reply in 2 attempts.")).to_be_visible()
    tab.choose("Outcome", "valid")
    expect(text(tab, "No run matches.")).to_be_visible()
    press(tab, "Clear the filters")
    expect(rows(tab, "Runs")).to_have_count(3)


def test_the_last_page_reaches_the_oldest_run(tab, server, history):
    run = send(server, GOOD)
    history.add(*(replace(run, id=f"run{n}", input={"input": f"Number {n}."}) for n in range(53)))
    tab.open("history").get_by_role("button", name="Page 2").click()
    expect(rows(tab, "Runs")).to_contain_text(["Number 2.", "Number 1.", "Number 0."])


def test_deleting_asks_first_and_takes_only_what_was_named(tab, history, three):
    tab.open("history")
    press(tab, "Delete run")
    confirm(tab, "Keep")
    assert history.count() == 3
    press(tab, "Delete run")
    confirm(tab, "Delete")
    expect(rows(tab, "Runs")).to_have_count(2)
    tab.choose("Outcome", "valid")
    press(tab, "Delete these")
    expect(text(tab, "the 1 run listed")).to_be_visible()
    confirm(tab, "Delete")
    assert [row.outcome for row in history.search()] == ["retried"]


def test_exports_hold_the_listed_runs_and_no_formula(tab, three):
    tab.open("history")
    tab.choose("Outcome", "retried")
    expect(rows(tab, "Runs")).to_have_count(1)
    press(tab, "Export")
    [row] = csv.DictReader(io.StringIO(download(tab, "CSV").decode("utf-8-sig")))
    assert (row["input"], row["outcome"], row["reply"]) == ("'=2+2 두 번째", "retried", GOOD)
    [line] = download(tab, "JSON Lines").splitlines()
    assert [attempt["reply"] for attempt in json.loads(line)["attempts"]] == [TOO_HIGH, GOOD]


def test_any_attempt_opens_in_inspect_and_the_recipe_in_the_playground(tab, three):
    page = tab.open("history")
    rows(tab, "Runs").nth(1).click()
    expect(text(tab, "Accepted on attempt 2.")).to_be_visible()
    press(tab, "Open in Inspect")
    page.get_by_role("menuitem", name="Attempt 1").click()
    expect(tab.editor("Reply")).to_have_value(TOO_HIGH)
    expect(page.locator(".wb-verdict")).to_contain_text("99")

    tab.go("History")
    press(tab, "Restore recipe")
    expect(tab.editor("Instructions")).to_have_value("Grade the sentence, in JSON.")
    expect(tab.editor("input")).to_have_value("=2+2 두 번째")
