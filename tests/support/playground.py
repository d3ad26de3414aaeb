"""What a user does on the Playground, for the browser tests."""

from pathlib import Path

from playwright.sync_api import expect

from tests.support.playground_page import SCORE


def button(tab, name, exact=False):
    return tab.page.get_by_role("button", name=name, exact=exact)


def text(tab, words):
    return tab.page.get_by_text(words).filter(visible=True).first


def outcomes(tab):
    """Of the open input's runs."""
    repeats = "[class*=st-key-repeat-]"
    return tab.page.locator(f"{repeats} button, .st-key-pg-body:not(:has({repeats})) .wb-verdict > .wb-tag")


def add_lines(tab, lines):
    """Make these the inputs."""
    button(tab, "Add inputs").click()
    button(tab, "Remove all inputs").click()
    _dialog_closes(tab)
    button(tab, "Add inputs").click()
    tab.editor("Or type or paste").fill("\n".join(lines))
    button(tab, "Add each line as an input").click()
    _dialog_closes(tab)


def add_column(tab, model):
    button(tab, "Compare").click()
    enter(tab, "Other model", model)
    button(tab, "Add", exact=True).click()
    _dialog_closes(tab)


def grid_row(tab, name):
    return tab.page.get_by_role("region", name="Grid").get_by_role("row").filter(has_text=name)


def section(tab, name):
    tab.page.get_by_role("tab", name=name, exact=True).click()
    tab.settle()


def toggle_group(tab, name):
    tab.page.locator(".st-key-pg-groups summary").filter(has_text=name).first.click()
    tab.settle()


def switch(tab, label):
    tab.page.get_by_text(label, exact=True).first.click()
    tab.settle()


def enter(tab, label, value):
    tab.page.get_by_label(label, exact=True).fill(str(value))
    tab.page.keyboard.press("Enter")
    tab.settle()


def write(tab, label, value):
    """Type into a code editor and leave it."""
    tab.editor(label).fill(value)
    tab.editor(label).blur()
    tab.settle()


def open_recipe(tab, name):
    button(tab, "New or open").click()
    tab.page.get_by_role("dialog").get_by_role("button", name=name).first.click()
    _dialog_closes(tab)


def offer_file(tab, content):
    button(tab, "New or open").click()
    tab.page.get_by_role("tab", name="Upload").click()
    file = {"name": "recipe.yaml", "mimeType": "text/plain", "buffer": content}
    tab.page.get_by_role("dialog").locator("input[type=file]").set_input_files(file)


def upload(tab, recipe=SCORE):
    offer_file(tab, recipe.encode())
    _dialog_closes(tab)


def _dialog_closes(tab):
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    tab.settle()


def toggle_model(tab):
    button(tab, "Model:").click()
    tab.settle()


def go_live(tab, url, *, key=None, model="scripted"):
    toggle_model(tab)
    tab.choose("Provider", "Base URL")
    enter(tab, "Base URL", url)
    if key:
        enter(tab, "API key", key)
        expect(button(tab, "Forget key")).to_be_visible()
    enter(tab, "Model", model)
    toggle_model(tab)


def start(tab, server, *, recipe=SCORE, runs=1, key=None):
    """Open the page on a small recipe, connected to the scripted server."""
    server.default = '{"score": 7}'
    tab.open()
    upload(tab, recipe)
    go_live(tab, server.url, key=key)
    if runs != 1:
        button(tab, "Options").click()
        enter(tab, "Runs of each input", runs)
        button(tab, "Options").click()


def send(tab, *expected):
    """Press Send and wait for these outcomes. They may be what the last send had, too."""
    ticket = tab.page.locator("[class*=st-key-send-]")
    before = ticket.get_attribute("class")
    button(tab, "Send").click()
    expect(ticket).not_to_have_attribute("class", before)
    if expected:
        expect(button(tab, "Send")).to_be_enabled()
        tab.settle()
        expect(outcomes(tab)).to_contain_text(list(expected))


def send_in_vain(tab, reason):
    button(tab, "Send").click()
    expect(tab.page.get_by_test_id("stToast").filter(has_text=reason)).to_contain_text("Nothing was sent")


def download(tab, name):
    with tab.page.expect_download() as started:
        button(tab, name).click()
    return Path(started.value.path()).read_bytes()
