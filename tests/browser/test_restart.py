"""The app is restarted, or the recipe's file is changed, under a tab that stays open."""

from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browser import serve_app, watched_tab
from tests.support.playground import button, enter, open_recipe, text, toggle_group, write

RECEIPT = "format: 1\nname: Receipt\nprompt:\n  instructions: Read the receipt.\ninputs:\n  - input: Tea 3\n"
EDITORS = ("Instructions", "Schema", "input")


@pytest.fixture
def restartable(chromium, tmp_path):
    """A tab, and a function that restarts its app. `meanwhile` is called while the app is down."""
    with ExitStack() as running:
        app = running.enter_context(serve_app(tmp_path))
        with watched_tab(chromium, app) as tab:

            def restart(meanwhile=lambda: None):
                tab.settle()
                address = tab.page.url
                running.close()
                meanwhile()
                running.enter_context(serve_app(tmp_path, port=urlsplit(app.url).port))
                expect(tab.page).not_to_have_url(address, timeout=90_000)  # A new session has a new tab id.
                tab.settle()

            tab.open()
            yield tab, restart


def save(tab):
    button(tab, "Save").first.click()
    button(tab, "Save to my folder").click()
    expect(tab.page.get_by_test_id("stToast").filter(has_text="Saved").first).to_be_visible()
    tab.page.keyboard.press("Escape")
    tab.settle()


def recipe_file(tab, name):
    return tab.app.home / "recipes" / f"{name}.yaml"


def open_receipt(tab):
    (path := recipe_file(tab, "Receipt")).parent.mkdir(exist_ok=True)
    path.write_text(RECEIPT)
    open_recipe(tab, "Receipt")
    expect(tab.editor("Instructions")).to_have_value("Read the receipt.")
    return path


def discard_a_class(tab):
    open_recipe(tab, "Empty recipe")
    enter(tab, "Recipe name", "bill")
    write(tab, "Schema", "class First(BaseModel):\n    old_field: str")
    button(tab, "Infer from JSON").click()
    write(tab, "Example value", '{"vendor": "A", "total": 1.5}')
    button(tab, "Replace the schema").click()
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    save(tab)
    assert "vendor" in recipe_file(tab, "bill").read_text()
    return recipe_file(tab, "bill")


def edit_outside(tab):
    path = open_receipt(tab)
    write(tab, "Instructions", "Typed here.")
    save(tab)
    path.write_text(path.read_text().replace("Typed here.", "Written outside."))
    expect(tab.editor("Instructions")).to_have_value("Written outside.")
    return path


def open_another(tab):
    open_recipe(tab, "Empty recipe")
    write(tab, "Instructions", "SCRATCH")
    write(tab, "input", "SCRATCH")
    return open_receipt(tab)


@pytest.mark.parametrize("replace_typed_text", [discard_a_class, edit_outside, open_another])
def test_text_that_was_replaced_does_not_return_after_a_restart(restartable, replace_typed_text):
    tab, restart = restartable
    path = replace_typed_text(tab)
    shown, stored = {label: tab.editor(label).input_value() for label in EDITORS}, path.read_text()
    restart()
    toggle_group(tab, "Repair and checks")
    expect(tab.editor("Rules")).to_be_visible()
    save(tab)
    assert {label: tab.editor(label).input_value() for label in EDITORS} == shown
    assert path.read_text() == stored


def test_typing_outlasts_a_restart_and_a_change_to_the_file(restartable):
    tab, restart = restartable
    path = open_receipt(tab)
    restart(meanwhile=lambda: tab.editor("Instructions").evaluate(_TYPE, "Typed while it was down."))
    expect(button(tab, "Undo")).to_be_enabled()
    save(tab)
    assert "Typed while it was down." in path.read_text()

    sentence = "A sentence that I keep typing, without a pause, while the file changes."
    tab.editor("Instructions").fill("")
    path.write_text(RECEIPT.replace("Read the receipt.", "OUTSIDE"))
    tab.editor("Instructions").press_sequentially(sentence, delay=80)
    expect(text(tab, "This tab has unsaved edits too")).to_be_visible()
    expect(tab.editor("Instructions")).to_have_value(sentence)
    assert "OUTSIDE" in path.read_text()


# Playwright would wait for the page's "Connection error" dialog to close.
_TYPE = "(area, text) => { area.value = text; area.dispatchEvent(new InputEvent('input')); }"
