import io
import json
import subprocess
import sys
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from tests.support.pages import dismiss, history, import_log, own_app, press, rows, tab, table_row
from tests.support.playground import button, download, enter, section, text, write
from tests.support.runs import GOOD, SCHEMA, TOO_HIGH
from workbench import Recipe

__all__ = ["history", "own_app", "tab"]

SLIPPED = [json.dumps({"score": n, "notes": f"Note {n}."}) for n in range(8)]


def log(replies, **more):
    return "".join(json.dumps({"text": reply, **more}) + "\n" for reply in replies)


def test_the_whole_loop_from_a_log_to_an_exported_fix(tab, tmp_path):
    page = tab.open("failures")
    import_log(tab, "service.jsonl", log([GOOD] * 3 + SLIPPED + [TOO_HIGH], schema=SCHEMA) + "{oops\n")
    expect(text(tab, "Top failure · note")).to_be_visible()
    text(tab, "1 row could not be used").click()
    expect(table_row(tab, "13")).to_contain_text(["not JSON"])

    press(tab, "Find fixes")
    card = page.locator("[class*=st-key-fix-]").first
    expect(card).to_contain_text('Rename "notes" to "note"')
    expect(card.locator(".wb-tag")).to_contain_text(["fixes 8", "breaks 0", "alters 0", "saves 8 calls"])
    press(tab, "Add to recipe")
    expect(card.get_by_role("button", name="Added")).to_be_disabled()

    press(tab, "Replay")
    expect(text(tab, "Accepted 3 → 11 of 12")).to_be_visible()
    expect(text(tab, "It cannot know how the model would have answered")).to_be_visible()
    expect(rows(tab, "Changed results")).to_have_count(8)

    press(tab, "Export")
    ZipFile(io.BytesIO(download(tab, "Download all"))).extractall(tmp_path)
    recipe = Recipe.load(tmp_path / "service.yaml")
    assert "notes" in recipe.rules[0].because
    assert recipe.pipeline().repair(SLIPPED[5]).value == {"score": 5, "note": "Note 5."}
    assert (tmp_path / "run_service.py").exists()
    tests = [sys.executable, "-m", "pytest", "-q", "test_service.py"]
    assert subprocess.run(tests, cwd=tmp_path, capture_output=True).returncode == 0
    recipe.edit({"rules": []}).save(tmp_path / "service.yaml")
    assert subprocess.run(tests, cwd=tmp_path, capture_output=True).returncode == 1


@pytest.mark.parametrize(
    ("figure", "mark", "name", "replies"),
    [
        pytest.param("recurring", ".bars .point", "note: missing", 8, id="mistakes"),
        pytest.param("from", ".bars .point", "First replies", 10, id="flow"),
        pytest.param("field", ".scatterlayer .point", "note: missing", 8, id="field-by-cause"),
        pytest.param("which", ".bars .point", "A code fence around the value", 2, id="stages"),
    ],
)
def test_a_click_on_a_figure_leads_to_its_replies(tab, figure, mark, name, replies):
    page = tab.open("failures")
    missing = [json.dumps({"score": n}) for n in range(8)]
    import_log(tab, "a.jsonl", log(missing + [f"```json\n{GOOD}\n```"] * 2, schema=SCHEMA))
    expect(text(tab, "10 replies")).to_be_visible()
    for _ in range(2):  # The same mark works again.
        point = page.locator(f"[class*=st-key-{figure}-] {mark}").first
        tab.click_mark(point, until=page.get_by_role("dialog"))
        expect(page.get_by_role("dialog")).to_contain_text(name)
        expect(rows(tab, "Replies")).to_have_count(replies)
        dismiss(tab)


def test_a_reply_opens_in_inspect_and_the_log_is_still_there_afterwards(tab):
    page = tab.open("failures")
    import_log(tab, "a.jsonl", log(SLIPPED, schema=SCHEMA))
    press(tab, "See the replies")
    rows(tab, "Replies").filter(has_text="line 3").click()
    tab.settle()
    press(tab, "Open in Inspect")
    expect(tab.editor("Reply")).to_have_value(SLIPPED[2])
    expect(page.locator(".wb-verdict")).to_contain_text("rejected")
    tab.go("Failures")
    expect(text(tab, "8 replies")).to_be_visible()


def test_a_reload_during_a_long_replay_keeps_the_log_and_the_edit(tab, tmp_path):
    path = tmp_path / "large.jsonl"
    path.write_text(log(SLIPPED * 1500, schema=SCHEMA))
    page = tab.open("failures")
    press(tab, "Import a log")
    enter(tab, "Or, for a large one, its path on this machine", path)
    expect(text(tab, "12,000 replies")).to_be_visible()
    section(tab, "3 · What if")
    editor = "Rules, checks and schema"
    edited = (
        tab.editor(editor).input_value()
        + "\nrules: [{action: rename, path: $.notes, to: note, because: Typo}]"
    )
    write(tab, editor, edited)
    replay, verdict = button(tab, "Replay the saved replies"), text(tab, "Accepted 0 → 12,000 of 12,000")
    replay.click()
    # On a busy machine the replay can end before the browser has drawn its progress.
    expect(page.get_by_role("progressbar").or_(verdict).first).to_be_visible()
    page.reload()
    expect(tab.editor(editor)).to_have_value(edited)
    expect(replay.or_(verdict).first).to_be_visible()
    if replay.is_visible():
        replay.click()
    expect(verdict).to_be_visible()
