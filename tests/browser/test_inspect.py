import json
import subprocess
import sys
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from tests.support.pages import dismiss
from workbench.analysis.samples import gallery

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


def download(page, name):
    click(page, "Export")
    with page.expect_download() as started:
        click(page, name)
    return started.value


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


def test_a_sample_brings_its_text_schema_and_finish_reason(tab, page):
    sample = next(s for s in gallery() if s.finish_reason == "length" and "reject" in s.expect)
    tab.choose("Sample", sample.title)
    verdict(page).to_contain_text(sample.load_recipe().pipeline().repair(sample.text, "length").summary)
    expect(tab.editor("Reply")).to_have_value(sample.text)
    expect(page.get_by_role("button", name="Copy value")).to_be_disabled()


def test_an_edited_sample_keeps_its_schema_but_another_reply_does_not_inherit_it(tab, page):
    tab.editor("Reply").fill(tab.editor("Reply").input_value().replace('"4"', "9"))
    verdict(page).to_contain_text("$.rating")
    tab.choose("Sample", gallery()[0].title)
    verdict(page).to_contain_text("repaired")
    tab.editor("Reply").fill('{"city": "Seoul"}')
    verdict(page).to_contain_text("Valid as sent")


def test_an_empty_editor_invites_a_reply_but_a_models_empty_reply_is_judged(tab, page):
    paste(tab, "")
    expect(page.get_by_text("Paste one on the left")).to_be_visible()
    tab.choose("Finish reason", "stop")
    verdict(page).to_contain_text("rejected")


def test_the_value_is_copied_exactly(tab, page):
    paste(tab, "{'n': 12345678901234567890, '좋': '👍'}")
    expect(page.locator(".wb-number").last).to_have_text("12345678901234567890")
    click(page, "Copy value")
    assert json.loads(page.evaluate("navigator.clipboard.readText()")) == {
        "n": 12345678901234567890,
        "좋": "👍",
    }


def test_a_schema_typo_names_its_line_and_the_text_stays(tab, page):
    typo = '{\n  "type": "object",\n  "required": ["ok"}\n}'
    paste(tab, "{}", typo)
    expect(page.get_by_role("alert")).to_contain_text("line 3", ignore_case=True)
    page.reload()
    expect(tab.editor("Schema")).to_have_value(typo)


def test_an_opt_in_is_offered_and_takes_one_click(tab, page):
    paste(tab, '{"ok": "yes"}', SCHEMA)
    expect(page.get_by_text("An opt-in would rescue this reply")).to_be_visible()
    click(page, "Allow")
    verdict(page).to_contain_text("repaired")
    click(page, "Repairs")
    expect(page.get_by_role("checkbox", name="as booleans")).to_be_checked()
    click(page, "Reset")
    verdict(page).to_contain_text("rejected")


def test_a_stage_can_be_switched_off(tab, page):
    page.set_viewport_size({"width": 1280, "height": 800})
    paste(tab, '{"ok": "true"}', SCHEMA)
    verdict(page).to_contain_text('Parsed by "direct", fixed by "shape"')
    click(page, "Repairs")
    page.get_by_role("tab", name="Stages").click()
    page.get_by_text("fit the value to the schema").click()
    verdict(page).to_contain_text("rejected")
    expect(page.locator(".wb-rail")).to_contain_text("shape off")
    verdict(page).to_be_in_viewport()


def test_an_upload_may_have_a_bom(tab, page):
    upload(page, '\ufeff["좋아"]'.encode())
    expect(tab.editor("Reply")).to_have_value('["좋아"]')


@pytest.mark.parametrize(
    ("content", "error"),
    [
        pytest.param('["좋아"]'.encode("euc-kr"), "not UTF-8", id="another-encoding"),
        pytest.param(b" " * 2_200_000, "over the limit", id="too-long"),
    ],
)
def test_a_bad_upload_is_explained_and_the_reply_stays(tab, page, content, error):
    before = tab.editor("Reply").input_value()
    upload(page, content)
    expect(page.get_by_role("alert")).to_contain_text(error)
    expect(tab.editor("Reply")).to_have_value(before)


def test_a_megabyte_gets_its_verdict(tab, page):
    paste(tab, "")
    upload(
        page,
        ("[" + "".join(f'{{"n": {n}, "text": "{"word " * 20}"}},\n' for n in range(8500)) + "]").encode(),
    )
    verdict(page).to_contain_text('Parsed by "syntax"')
    expect(page.get_by_role("button", name="Try each strategy")).to_be_visible()


def test_a_saved_sample_exports_as_a_passing_test_and_can_be_removed(tab, page, tmp_path):
    paste(tab, "{ok: True}", SCHEMA)
    verdict(page).to_contain_text('Parsed by "syntax"; nothing lost')
    click(page, "Save as sample")
    page.get_by_role("textbox", name="Title").fill("Python habits")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("One of your own samples")).to_be_visible()
    dismiss(tab)
    ZipFile(download(page, "as pytest").path()).extractall(tmp_path / "export")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-v"], cwd=tmp_path / "export", capture_output=True
    )
    assert b"[Python habits] PASSED" in done.stdout
    assert done.returncode == 0
    click(page, "Remove")
    expect(page.get_by_text("One of your own samples")).to_have_count(0)
