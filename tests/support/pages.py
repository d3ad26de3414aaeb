"""What a user does on the pages that read the history, for the browser tests."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import serve_app, watched_tab
from workbench import History


@pytest.fixture(scope="session")
def own_app(tmp_path_factory):
    """Apart from `app`, whose history other tests fill."""
    with serve_app(tmp_path_factory.mktemp("stored")) as running:
        yield running


@pytest.fixture
def history(own_app):
    """The app's history, emptied."""
    store = History(own_app.home / "history.sqlite")
    for experiment in store.experiments():
        store.delete_experiment(experiment.id)
    store.delete(store.run_rows()["id"])
    return store


@pytest.fixture
def tab(chromium, own_app, history):
    with watched_tab(chromium, own_app) as opened:
        yield opened


def rows(tab, name):
    return tab.page.get_by_role("listbox", name=name).get_by_role("option")


def press(tab, name):
    tab.page.get_by_role("button", name=name).filter(visible=True).first.click()
    tab.settle()


def confirm(tab, name):
    tab.page.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    tab.settle()


def dismiss(tab):
    """Close the dialog or popover, once it is whole: a rerun that is still under way could open it again."""
    expect(tab.settle().get_by_role("dialog")).to_be_visible()
    tab.page.keyboard.press("Escape")
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    tab.settle()


def table_row(tab, label):
    """The cells after the one that reads `label`."""
    first = tab.page.get_by_role("cell", name=label, exact=True)
    return tab.page.get_by_role("row").filter(has=first).first.locator("td + td")


def give_file(tab, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content.encode()}
    tab.page.locator("input[type=file]").last.set_input_files(file)


def import_log(tab, name, content):
    press(tab, "Import a log")
    give_file(tab, name, content)
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    tab.settle()
