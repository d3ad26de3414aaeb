"""The Inspect page, without a browser."""

import subprocess
import sys
from io import BytesIO
from zipfile import ZipFile

import pytest

from workbench.analysis.samples import gallery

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
    assert "An opt-in would rescue this reply" in paste(tab, '{"ok": "yes"}', SCHEMA).text
    assert "repaired" in verdict(tab.click("Allow"))
    assert tab.open("Repairs").widget("as booleans").value is True
    assert "rejected" in verdict(tab.click("Reset"))


def test_an_upload_may_have_a_bom(tab):
    assert tab.upload("One reply", '\ufeff["좋아"]'.encode()).editor("Reply") == '["좋아"]'


@pytest.mark.parametrize(
    ("content", "error"),
    [
        pytest.param('["Győr"]'.encode("cp1250"), "not UTF-8", id="another-encoding"),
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
    assert 'Parsed by "syntax"; nothing lost' in verdict(paste(tab, "{ok: True}", SCHEMA))
    assert "One of your own samples" in save_sample(tab, "Python habits").text
    ZipFile(BytesIO(tab.download("as pytest"))).extractall(tmp_path / "export")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-v"], cwd=tmp_path / "export", capture_output=True
    )
    assert b"[Python habits] PASSED" in done.stdout
    assert done.returncode == 0
    assert "One of your own samples" not in tab.click("Remove").text
