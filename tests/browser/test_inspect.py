import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import cut_off

SCHEMA = "type: object\nrequired: [ok]\nproperties:\n  ok: {type: boolean}"


@pytest.fixture
def page(tab):
    return tab.open("inspect")


def paste(tab, reply, schema=None):
    tab.page.get_by_role("radio", name="Schema" if schema else "No schema", exact=True).click()
    tab.settle()
    if schema:
        tab.editor("Schema").fill(schema)
    tab.editor("Reply").fill(reply)


def verdict(page):
    return expect(page.locator(".wb-verdict"))


def click(page, name):
    page.get_by_role("button", name=name).first.click()


def copied(page):
    click(page, "Copy value")
    expect(page.get_by_role("button", name="Copy value")).to_contain_text("check")
    return json.loads(page.evaluate("navigator.clipboard.readText()"))


def upload(page, content):
    click(page, "Upload")
    file = {"name": "reply.txt", "mimeType": "text/plain", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)


def test_it_opens_on_a_repaired_sample_whose_stages_can_be_clicked(page):
    verdict(page).to_contain_text("repaired")
    panel = page.locator(".wb-panels > section:visible")
    expect(panel.locator(".wb-diff")).to_be_visible()
    page.get_by_role("radio", name="direct").check()
    expect(panel).to_contain_text("Not valid JSON")
    expect(page.get_by_role("columnheader", name="Strategy")).to_be_visible()


def test_the_value_is_copied_exactly(tab, page):
    paste(tab, "{'n': 12345678901234567890, '좋': '👍'}")
    expect(page.locator(".wb-number").last).to_have_text("12345678901234567890")
    assert copied(page) == {
        "n": 12345678901234567890,
        "좋": "👍",
    }


def test_a_stage_can_be_switched_off(tab, page):
    page.set_viewport_size({"width": 1280, "height": 800})
    paste(tab, '{"ok": "true"}', SCHEMA)
    verdict(page).to_contain_text("Nothing lost, 1 reinterpreted")
    click(page, "Repairs")
    page.get_by_role("tab", name="Stages").click()
    page.get_by_text("fit the value to the schema").click()
    verdict(page).to_contain_text("rejected")
    expect(page.locator(".wb-rail")).to_contain_text("shape off")
    verdict(page).to_be_in_viewport()


def test_a_megabyte_gets_its_verdict(tab, page):
    paste(tab, "")
    upload(
        page,
        ("[" + "".join(f'{{"n": {n}, "text": "{"word " * 20}"}},\n' for n in range(8500)) + "]").encode(),
    )
    verdict(page).to_contain_text("trailing comma")
    expect(page.get_by_role("button", name="Try each strategy")).to_be_visible()


def test_copy_straight_after_an_edit_copies_the_new_value(tab, page):
    paste(tab, '{"n": 1}')
    expect(page.locator(".wb-number").last).to_have_text("1")
    tab.editor("Reply").fill('{"n": 2}')
    assert copied(page) == {"n": 2}


def test_the_repairs_panel_stays_open_while_boxes_are_ticked(tab, page):
    click(page, "Repairs")
    for number, label in enumerate(("as booleans", "as a number"), 1):
        page.get_by_text(label).click()
        expect(page.get_by_text(f"{number} changed")).to_be_visible()
        expect(tab.settle().get_by_role("checkbox", name=label)).to_be_checked()


def test_a_narrow_window_holds_the_page(tab, page):
    verdict(page).to_be_visible()
    page.set_viewport_size({"width": 400, "height": 800})
    assert cut_off(tab) == []


@pytest.mark.parametrize("indent", [0, None], ids=["many-lines", "one-line"])
def test_a_long_reply_is_edited_one_part_at_a_time_and_stays_whole(tab, page, indent):
    value = [f"👍 item {n}" for n in range(6000)]
    text, editor = json.dumps(value, indent=indent, ensure_ascii=False), tab.editor("Reply")
    paste(tab, "[]")
    page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
    editor.press("ControlOrMeta+a")
    editor.press("ControlOrMeta+v")
    assert copied(page) == value
    first = editor.input_value()
    assert 0 < len(first) <= 10_000

    click(page, "Next part")
    expect(page.get_by_text("A long text: part 2 of")).to_be_visible()
    assert text.startswith(first + "\n" * (indent == 0) + editor.input_value())
    editor.evaluate("(area) => area.setSelectionRange(...[0, 4].map((n) => area.value.indexOf('item') + n))")
    editor.press("X")
    edited = text[: len(first)] + text[len(first) :].replace("item", "X", 1)
    assert copied(page) == json.loads(edited)

    for keys in ("ControlOrMeta+a", "ControlOrMeta+x"):
        editor.press(keys)
    expect(editor).to_have_value("")
    assert page.evaluate("navigator.clipboard.readText()") == edited
    editor.press("ControlOrMeta+z")
    assert copied(page) == json.loads(edited)

    editor.fill("[1]")
    assert copied(page) == [1]
    expect(page.get_by_role("button", name="Next part")).to_be_hidden()
