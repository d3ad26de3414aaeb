"""The Inspect page, without a browser."""

import json
import subprocess
import sys
from io import BytesIO
from zipfile import ZipFile

import pytest

from tests.support.playground_page import SCORE, send, start
from workbench.paths import home
from workbench.replaying.samples import gallery, pinned

SCHEMA = "type: object\nrequired: [ok]\nproperties:\n  ok: {type: boolean}"


@pytest.fixture
def tab(open_tab):
    return open_tab("inspect")


def paste(tab, reply, schema=None):
    tab.write("Reply", reply).set("Validate against", "Schema" if schema else "No schema")
    return tab.write("Schema", schema) if schema else tab


def verdict(tab):
    return tab.text_beside("wb-verdict")


def save_sample(tab, title):
    tab.widget("Title").set_value(title)
    return tab.click("Save")


def test_a_sample_brings_its_text_schema_and_finish_reason(tab):
    sample = next(s for s in gallery() if s.finish_reason == "length" and "reject" in s.expect)
    tab.set("Sample", sample.title)
    assert sample.load_recipe().pipeline().repair(sample.text, "length").summary in verdict(tab)
    assert tab.editor("Reply") == sample.text
    assert tab.component("Copy value")[1]["text"] is None


def test_an_edited_sample_keeps_its_schema_but_another_reply_does_not_inherit_it(tab):
    assert "$.rating" in verdict(tab.write("Reply", tab.editor("Reply").replace('"4"', "9")))
    assert "repaired" in verdict(tab.set("Sample", gallery()[0].title))
    assert "Valid as sent" in verdict(tab.write("Reply", '{"city": "Seoul"}'))


def test_an_empty_editor_invites_a_reply_but_a_models_empty_reply_is_rejected(tab):
    assert "Paste one on the left" in paste(tab, "").text
    assert "rejected" in verdict(tab.set("Finish reason", "stop"))


def test_a_schema_error_names_its_line_and_the_text_stays(tab):
    typo = '{\n  "type": "object",\n  "required": ["ok"}\n}'
    [alert] = paste(tab, "{}", typo).alerts
    assert "line 3" in alert.lower()
    assert tab.reload().editor("Schema") == typo


def test_an_opt_in_is_offered_and_takes_one_click(tab):
    assert "An optional repair would recover this reply" in paste(tab, '{"ok": "yes"}', SCHEMA).text
    assert "repaired" in verdict(tab.click("Allow"))
    assert tab.open("Repairs").widget("as booleans").value is True
    assert "rejected" in verdict(tab.click("Reset"))


def test_an_upload_may_have_a_bom(tab):
    assert tab.upload("One reply", '\ufeff["좋아"]'.encode()).editor("Reply") == '["좋아"]'


@pytest.mark.parametrize(
    ("content", "error"),
    [
        pytest.param('["Győr"]'.encode("cp1250"), "Choose its encoding", id="another-encoding"),
        pytest.param(b" " * 2_200_000, "over the limit", id="too-long"),
    ],
)
def test_a_bad_upload_is_explained_and_the_reply_stays(tab, content, error):
    before = tab.editor("Reply")
    [alert] = tab.upload("One reply", content).alerts
    assert error in alert
    assert tab.editor("Reply") == before


@pytest.mark.slow
def test_a_saved_sample_exports_as_a_passing_test_and_can_be_removed(tab, tmp_path):
    assert "Nothing lost" in verdict(paste(tab, "{ok: True}", SCHEMA))
    assert "One of your own samples" in save_sample(tab, "Python habits").text
    ZipFile(BytesIO(tab.download("as pytest"))).extractall(tmp_path / "export")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-v"], cwd=tmp_path / "export", capture_output=True
    )
    assert b"[Python habits] PASSED" in done.stdout
    assert done.returncode == 0
    assert "One of your own samples" not in tab.click("Remove").click("Remove the sample").text


def test_saving_a_reply_again_keeps_both_samples(tab):
    save_sample(save_sample(paste(tab, '{"ok": "yes"}', SCHEMA), "First"), "Second")
    save_sample(tab.click("Allow"), "Second").write("Reply", '{"ok": "no"}')
    assert [(sample.title, *sample.expect) for sample in pinned()] == [
        ("First", "reject"),
        ("Second", "reject"),
        ("Second", "value"),
    ]


def test_remove_asks_first_and_names_the_sample(tab):
    assert "“Mine”" in save_sample(tab, "Mine").click("Remove").text
    assert (len(pinned()), "“Mine”" in tab.click("Keep").text, len(pinned())) == (1, False, 1)


@pytest.mark.slow
def test_exported_samples_pass_whatever_the_switches_on_screen(tab, tmp_path):
    save_sample(paste(tab, '{"ok": "yes"}', SCHEMA), "Rejected")
    save_sample(tab.click("Allow"), "Allowed")
    with_opt_in = tab.download("as pytest")
    for number, archive in enumerate((with_opt_in, tab.open("Repairs").click("Reset").download("as pytest"))):
        ZipFile(BytesIO(archive)).extractall(folder := tmp_path / str(number))
        done = subprocess.run([sys.executable, "-m", "pytest"], cwd=folder, capture_output=True)
        assert b" 2 passed in" in done.stdout


def test_a_new_reply_does_not_inherit_a_samples_recipe_and_it_can_be_restored(tab):
    assert "Valid as sent" in verdict(tab.set("Sample", "grading:").write("Reply", '{"city": "Seoul"}'))
    assert "these were reset: the recipe" in tab.text
    assert "grammar_score is missing" in verdict(tab.click("Restore"))
    assert "grammar_score is missing" in verdict(tab.write("Reply", "```\n{}\n``` Is this right?"))


def test_a_new_reply_keeps_a_typed_schema_but_not_the_finish_reason_or_switches(tab):
    paste(tab, '{"ok": "yes"}', SCHEMA).click("Allow").set("Finish reason", "length")
    page = tab.write("Reply", '{"ok": "yes", "a": 1}').workspace.inspect
    assert (page.finish_reason, len(page.switches)) == ("length", 1)
    tab.write("Reply", "Here it is, as you asked: {}")
    assert (page.finish_reason, page.switches, page.against) == ("unknown", {}, "Schema")


def test_a_damaged_sample_is_named_and_the_others_stay(tab):
    save_sample(tab, "Good")
    (home() / "samples" / "pinned-0123456789abcdef.json").write_text("{")
    assert "pinned-0123456789abcdef.json is not JSON" in tab.rerun().text
    assert "★ Good" in tab.widget("Sample").options[0]
    assert not tab.widget("Your 1 saved sample, as pytest").disabled


def test_a_sample_reopens_with_its_typed_schema_and_switches(tab, open_tab):
    save_sample(paste(tab, '{"ok": "yes"}', SCHEMA).click("Allow"), "Mine")
    other = open_tab("inspect").set("Sample", "Mine")
    assert json.loads(other.editor("Schema"))["properties"] == {"ok": {"type": "boolean"}}
    assert "repaired" in verdict(other)
    assert other.open("Repairs").widget("as booleans").value is True


def test_the_encoding_of_an_upload_can_be_named(tab):
    assert tab.upload("One reply", '["좋아"]'.encode("utf-16")).editor("Reply") == '["좋아"]'
    tab.upload("One reply", b'["\xe9"]').set("Encoding", "Windows-1252")
    assert tab.editor("Reply") == '["é"]'


@pytest.mark.slow
@pytest.mark.parametrize("user", ["{{ input }}", "{{ input }} {{ note }}"])
def test_the_input_follows_a_reply_into_inspect_its_sample_and_the_exported_test(
    open_tab, server, tmp_path, user
):
    checks = "checks: [{path: $.score, grounded: true}]\n"
    recipe = SCORE.replace(
        "input: Some text.", "{input: I give it 7., note: x}" if "note" in user else "input: I give it 7."
    )
    tab = start(open_tab(), server, recipe=recipe + checks).open("Examples").write("User message", user)
    assert send(tab) == ["valid"]
    assert "Valid as sent" in verdict(tab.click("Inspect"))
    save_sample(tab, "Grounded")
    assert "the input does not contain" in verdict(tab.write("Input", tab.editor("Input").replace("7", "8")))

    other = open_tab("inspect").set("Sample", "Grounded")
    assert ("I give it 7." in other.editor("Input"), "Valid as sent" in verdict(other)) == (True, True)
    ZipFile(BytesIO(other.download("as pytest"))).extractall(tmp_path / "export")
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path / "export", capture_output=True)
    assert b" 1 passed in" in done.stdout


def test_typed_work_comes_back_after_samples_and_a_reload(tab):
    source = "class Answer(BaseModel):\n    ok: bool  # Mine."
    assert not tab.set("Sample", gallery()[1].title).widgets("Restore my text")
    paste(tab, "{ok: True}", source).set("Sample", gallery()[0].title).set("Sample", "grading:")
    tab.reload().click("Restore my text")
    assert (tab.editor("Reply"), tab.editor("Schema")) == ("{ok: True}", source)
    assert not tab.widgets("Restore my text")


def test_restoring_typed_work_loses_none_that_was_typed_since(tab):
    paste(tab, '{"first": 1}').set("Sample", gallery()[0].title).write("Reply", '{"second": 2}')
    assert tab.click("Restore my text").editor("Reply") == '{"first": 1}'
    assert tab.click("Restore my text").editor("Reply") == '{"second": 2}'
