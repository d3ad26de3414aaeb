import io
import json
import subprocess
import sys
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from tests.support.pages import dismiss, history, import_log, own_app, press, rows, tab, table_row
from tests.support.playground import button, download, enter, section, start, text, write
from tests.support.playground import send as press_send
from tests.support.runs import GOOD, SCHEMA, TOO_HIGH, send
from workbench import Recipe, run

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
    card = page.locator(".st-key-fix-0")
    expect(card).to_contain_text('Rename "notes" to "note"')
    expect(card.locator(".wb-tag")).to_contain_text(["fixes 8", "breaks 0", "alters 0", "saves 8 calls"])
    press(tab, "Add to recipe")
    expect(card.get_by_role("button", name="Added")).to_be_disabled()

    press(tab, "Replay")
    expect(text(tab, "Accepted 3 → 11 of 12")).to_be_visible()
    expect(text(tab, "It cannot know how the model would have answered")).to_be_visible()
    expect(rows(tab, "Flips")).to_have_count(8)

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
        point.hover(force=True)
        page.wait_for_timeout(200)
        point.click(force=True)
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


def test_an_unclear_column_and_a_missing_schema_are_asked_for(tab, tmp_path):
    path = tmp_path / "export.csv"
    path.write_text('when;said\nMonday;"{""score"": 99, ""note"": ""x""}"\n')
    tab.open("failures")
    press(tab, "Import a log")
    enter(tab, "Or, for a large one, its path on this machine", path)
    expect(text(tab, "Which column holds the replies?")).to_be_visible()
    tab.choose("Column of replies", "said")
    expect(text(tab, "With no schema, only the JSON itself is judged")).to_be_visible()
    write(tab, "Schema or recipe", json.dumps(SCHEMA))
    expect(text(tab, "Top failure · score: out of range")).to_be_visible()


def test_a_file_that_is_not_there_gets_a_message_and_other_sources_still_work(tab, tmp_path):
    page = tab.open("failures")
    press(tab, "Import a log")
    enter(tab, "Or, for a large one, its path on this machine", tmp_path / "none.jsonl")
    expect(page.get_by_role("alert")).to_contain_text("Check the path.")
    tab.choose("Replies from", "triage")
    expect(text(tab, "80 replies")).to_be_visible()


def test_what_if_shows_what_breaks_and_changes_nothing_until_it_is_kept(tab):
    page = tab.open("failures")
    import_log(tab, "a.jsonl", log([GOOD, TOO_HIGH], schema=SCHEMA))
    section(tab, "3 · What if")
    expect(text(tab, "nothing flips")).to_be_visible()
    editor = "Rules, checks and schema"
    original = tab.editor(editor).input_value()
    write(tab, editor, original + "\nrules: [{action: sett}]")
    expect(page.get_by_role("alert")).to_contain_text("ine ")
    write(tab, editor, original.replace("maximum: 25", "maximum: 100").replace("minimum: 0", "minimum: 50"))
    expect(rows(tab, "Flips")).to_contain_text(["broken", "fixed"])
    expect(text(tab, "Run an experiment to measure that.")).to_be_visible()
    section(tab, "4 · Export")
    expect(text(tab, "with no changes yet")).to_be_visible()
    section(tab, "3 · What if")
    press(tab, "Keep in the recipe")
    press(tab, "Export")
    expect(page.locator(".wb-diff")).to_contain_text("minimum: 50")


def test_it_opens_on_the_recordings_and_a_fix_survives_a_reload_and_can_be_undone(tab):
    page = tab.open("failures")
    expect(text(tab, "Unedited replies of HuggingFaceTB")).to_be_visible()
    expect(page.get_by_test_id("stPlotlyChart")).to_have_count(4)
    tab.choose("Replies from", "Example log")
    expect(text(tab, "These replies are scripted")).to_be_visible()
    press(tab, "Find fixes")
    press(tab, "Add to recipe")
    page.reload()
    expect(text(tab, "Added to the working recipe, trading.")).to_be_visible()
    press(tab, "Undo")
    expect(text(tab, "in place of grading")).to_be_visible()
    expect(button(tab, "Added")).to_have_count(0)


def test_the_history_counts_scripted_runs_only_while_there_are_no_others(tab, server, history):
    run(Recipe.load("grading"), "I go.", history=history)
    page = tab.open("failures")
    expect(text(tab, "These replies are scripted")).to_be_visible()
    real = Recipe.load("grading").edit({"model.name": "real"})
    send(server, "no", "no", "no", recipe=real, history=history)
    page.reload()
    expect(text(tab, "Scripted runs are left out.")).to_be_visible()
    expect(text(tab, "3 replies")).to_be_visible()


def test_a_valid_reply_from_the_history_becomes_a_worked_example(tab, server, history):
    for number in range(3):
        send(server, '{"note": "No score."}', GOOD, input=f"Hard {number}.", history=history)
    page = tab.open("failures")
    press(tab, "Find fixes")
    page.locator("[class*=st-key-fix-]").filter(has_text="worked example").get_by_role("button").click()
    press(tab, "Replay")
    section(tab, "4 · Export")
    expect(page.locator(".wb-diff")).to_contain_text("input: Hard ")


def test_a_fix_for_playground_runs_is_exported_with_their_model(tab, server):
    start(tab, server, runs=3)
    server.default = '{"scores": 7}'
    press_send(tab, *["failed"] * 3)
    tab.go("Failures")
    press(tab, "Find fixes")
    press(tab, "Add to recipe")
    press(tab, "Replay")
    expect(text(tab, "Accepted 0 → 6 of 6")).to_be_visible()
    expect(tab.page.get_by_text("The recipes differ")).to_have_count(0)
    section(tab, "4 · Export")
    exported = Recipe.from_yaml(
        ZipFile(io.BytesIO(download(tab, "Download all"))).read("score.yaml").decode()
    )
    assert (exported.model.name, len(exported.rules)) == ("scripted", 1)
