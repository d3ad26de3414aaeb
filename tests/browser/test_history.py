from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.support.pages import confirm, dismiss, history, own_app, press, rows, tab
from tests.support.playground import text
from tests.support.runs import GOOD, TOO_HIGH, send

__all__ = ["history", "own_app", "tab"]


@pytest.fixture
def three(server, history):
    """Newest first: failed, retried, valid."""
    send(server, GOOD, input="Plain sailing.", history=history)
    send(server, TOO_HIGH, GOOD, input="=2+2 두 번째", history=history)
    send(server, "not json", "still not", input="Hopeless.", history=history)


def test_search_and_filters_narrow_the_list_and_a_click_or_key_opens_a_run(tab, three):
    page = tab.open("history")
    expect(rows(tab, "Runs")).to_contain_text(["failed", "retried", "valid"])
    rows(tab, "Runs").nth(1).click()
    expect(text(tab, "Accepted on attempt 2.")).to_be_visible()
    page.keyboard.press("ArrowDown")
    expect(text(tab, "Valid as sent.")).to_be_visible()

    page.get_by_label("Search", exact=True).fill("STILL NOT")
    expect(rows(tab, "Runs")).to_have_count(1)
    expect(text(tab, "No valid reply in 2 attempts.")).to_be_visible()
    tab.choose("Outcome", "valid")
    expect(text(tab, "No run matches.")).to_be_visible()
    press(tab, "Clear the filters")
    expect(rows(tab, "Runs")).to_have_count(3)


def test_delete_takes_the_run_on_screen_even_if_a_newer_one_has_arrived(tab, server, history, three):
    page = tab.open("history")
    expect(text(tab, "No valid reply in 2 attempts.")).to_be_visible()
    send(server, GOOD, input="Just arrived.", history=history)
    press(tab, "Delete run")
    expect(page.get_by_role("dialog")).to_contain_text('the failed run of small on "Hopeless."')
    confirm(tab, "Delete")
    assert [row.outcome for row in history.search()] == ["valid", "retried", "valid"]
    press(tab, "Delete run")
    dismiss(tab)
    rows(tab, "Runs").nth(1).click()
    expect(text(tab, "Accepted on attempt 2.")).to_be_visible()
    assert (page.get_by_role("dialog").count(), history.count()) == (0, 3)


def test_the_last_page_reaches_the_oldest_run(tab, server, history):
    run = send(server, GOOD)
    history.add(*(replace(run, id=f"run{n}", input={"input": f"Number {n}."}) for n in range(53)))
    tab.open("history").get_by_role("button", name="Page 2").click()
    expect(rows(tab, "Runs")).to_contain_text(["Number 2.", "Number 1.", "Number 0."])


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


def test_a_reload_during_the_question_deletes_nothing_and_keeps_the_run_open(tab, history, three):
    page = tab.open("history")
    rows(tab, "Runs").nth(1).click()
    expect(text(tab, "Accepted on attempt 2.")).to_be_visible()
    press(tab, "Delete run")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.reload()
    expect(text(tab, "Accepted on attempt 2.")).to_be_visible()
    assert (tab.settle().get_by_role("dialog").count(), history.count()) == (0, 3)
