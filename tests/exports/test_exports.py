"""Exported files are really run, in another process and another folder."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import datetime
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tests.support.classes import Ticket
from tests.support.runs import small_recipe
from tests.support.slips import TEXT, closed
from workbench import History, Recipe, Report, run
from workbench.examples import example_history, recorded_runs
from workbench.exports.code import covering_samples, export, is_sample_of
from workbench.exports.html import MAX_RUNS, export_html, export_report
from workbench.pipeline.validation import validators
from workbench.replaying.samples import gallery, pin

AWKWARD = "\"\"\" ''' \\ {x} {{ y }} \n\r\x00\ud800\u2028 안녕 ::[a]\nraise SystemExit(9)"
MARKUP = '<script>alert(1)</script><img src="http://127.0.0.1:9/x"></style></title>![a](http://127.0.0.1:9/y)'
NOW = "2031-05-06T07:08:09+00:00"
RECIPE = Recipe.from_dict(
    {
        "format": 1,
        "name": '../"""People',
        "schema": closed(name=TEXT),
        "rules": [{"action": "rename", "path": "$.who", "to": "name", "because": "A habit."}],
        "checks": [{"expression": "name != 'nobody'", "message": "Name somebody."}],
        "retry": {"escalate_to": "bigger"},
        "fallback": {"template": {"name": "Unknown on {{ today }}: {{ input }}"}},
    }
)


def write(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def python(folder, *arguments):
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def pinned(text, title=""):
    return pin(RECIPE.pipeline().repair(text, "stop"), RECIPE, title)


@pytest.mark.slow
def test_exported_tests_pass_and_then_catch_each_change_to_the_recipe_file(tmp_path):
    samples = [
        pinned(json.dumps({"name": AWKWARD.replace("\ud800", "")}), AWKWARD),
        pinned(AWKWARD),
        pinned("{who: 'Ana'}", "renamed"),
        pinned('{"name": "nobody"}', "checked"),
    ]
    files = export(RECIPE, samples)
    assert list(files) == ["people.yaml", "run_people.py", "test_people.py"]
    write(tmp_path, files)
    passing = python(tmp_path, "-m", "pytest", "-q")
    assert (passing.returncode, "6 passed" in passing.stdout) == (0, True), passing.stdout

    RECIPE.edit({"rules": [], "checks": [], "fallback.template.name": 5}).save(tmp_path / "people.yaml")
    failing = python(tmp_path, "-m", "pytest", "-q", "--tb=no").stdout
    assert "4 failed, 2 passed" in failing
    assert all(name in failing for name in ("[renamed]", "[checked]", "test_fallback[plain text]"))


@pytest.mark.slow
def test_exports_from_an_app_with_a_class_validate_with_that_class(tmp_path, monkeypatch, server):
    monkeypatch.setattr(validators, "_registered", [])
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    validators.register_class("tests.support.classes:Ticket", Ticket)
    recipe = Recipe.from_dict({"name": "ticket", "fallback": {"template": {"code": "no"}}}).with_schema(
        Ticket
    )
    server.default = '{"code": "zz"}'  # It fits the JSON Schema, and only the class rejects it.
    write(tmp_path, export(recipe, [pin(recipe.pipeline().repair(server.default), recipe, "closed")]))
    tests = python(tmp_path, "-m", "pytest", "-q")
    assert (tests.returncode, "3 passed" in tests.stdout) == (0, True), tests.stdout
    program = python(tmp_path, "run_ticket.py", "x", "--model", "m", "--base-url", server.url)
    assert json.loads(program.stdout)["outcome"] == "fallback"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["grading", "trading", "digest"])
def test_a_bundled_recipe_exports_tests_that_pass(tmp_path, name):
    recipe = Recipe.load(name)
    write(tmp_path, export(recipe, [sample for sample in gallery() if is_sample_of(sample, recipe)]))
    result = python(tmp_path, "-m", "pytest", "-q")
    assert (result.returncode, "xfailed" in result.stdout) == (0, False), result.stdout


@pytest.mark.slow
def test_another_tasks_sample_keeps_its_schema_and_an_outdated_one_is_marked(tmp_path):
    changed = RECIPE.edit({"rules": [], "fallback": None})
    write(tmp_path, export(changed, [gallery()[0], pinned("{who: 'Ana'}")]))
    assert "1 passed, 1 xfailed" in python(tmp_path, "-m", "pytest", "-q").stdout
    assert list(export(changed)) == ["people.yaml", "run_people.py"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("replies", "outcome", "status"),
    [
        pytest.param(["```\n{who: 'Ana'}\n```"], "repaired", 0, id="repaired"),
        pytest.param(['{"name": "nobody"}', '{"name": "하늘"}'], "retried", 0, id="retried"),
        pytest.param(["not json"] * 2, "fallback", 1, id="fallback"),
    ],
)
def test_the_program_sends_and_gives_what_the_workbench_does(tmp_path, server, replies, outcome, status):
    server.say(*replies, *replies)
    ours = run(
        RECIPE, "Who?", model="m", base_url=server.url, api_key="sk-secret", now=datetime.fromisoformat(NOW)
    )
    files = export(ours.recipe)
    assert not any(secret in text for text in files.values() for secret in ("sk-secret", server.url))
    write(tmp_path, files)
    theirs = python(
        tmp_path.parent, tmp_path / "run_people.py", "Who?", "--base-url", server.url, "--now", NOW
    )
    assert json.loads(theirs.stdout) == {"outcome": outcome, "value": ours.value, "requests": len(replies)}
    assert theirs.returncode == status
    assert server.requests[len(replies) :] == server.requests[: len(replies)]


@pytest.mark.slow
def test_a_program_whose_prompt_has_variables_takes_a_row(tmp_path):
    recipe = Recipe.load("digest")
    write(tmp_path, export(recipe))
    result = python(tmp_path, "run_digest.py", json.dumps(recipe.inputs[0]))
    assert json.loads(result.stdout)["value"] == run(recipe, recipe.inputs[0]).value
    assert "scripted" in result.stderr


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.names, self.text = set(), ""
        self.feed(html.encode().decode())

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.text += data


def test_html_shows_markup_as_text_and_refers_to_nothing_outside(server):
    server.say(MARKUP + "\ud800", json.dumps({"name": MARKUP}))
    result = run(RECIPE.edit({"name": MARKUP[:60]}), MARKUP, model="m", base_url=server.url)
    other = replace(result, id="other", recipe=result.recipe.edit({"name": "other", "description": MARKUP}))
    (history := History()).add(result, other)
    files = [export_html(subject, MARKUP) for subject in (result.attempts[0].trace, result)]
    for page in map(Page, [*files, export_report(Report.from_history(history), MARKUP, history)]):
        assert page.names.isdisjoint({"script", "img", "link", "iframe", "src", "href"})
        assert page.text.count("<script>alert(1)</script>") >= 3
        assert "url(" not in page.text


def test_an_experiments_html_counts_every_run_and_shows_some_of_each_kind():
    runs = recorded_runs("order")
    report = Report.from_history(example_history(), experiment="smollm2-order")
    text = Page(export_report(report, history=example_history())).text
    valid = sum(each.outcome == "valid" and each.key.variant == "rules" for each in runs)
    assert f"Valid as sent{valid / 40:.1%}" in text
    assert f"{MAX_RUNS} of 80" in text
    assert text.count("failed rules") + text.count("failed example") == sum(
        r.outcome == "failed" for r in runs
    )


def test_every_rule_and_opt_in_gets_a_sample_however_late_its_first_reply_comes():
    before = small_recipe()
    rules = [
        {"action": "rename", "path": "$.notes", "to": "note", "because": "A typo."},
        {"action": "drop", "path": "$.mood", "because": "Unwanted."},
    ]
    after = before.edit(
        {"rules": rules, "schema.properties.ok": {"type": "boolean"}, "repair.allow": ["boolean_words"]}
    )
    late = ['{"score": 1, "note": "x", "mood": "calm"}', '{"score": 1, "note": "x", "ok": "yes"}']
    replies = ['{"score": 1, "notes": "x"}'] * 3100 + late
    for earlier in (before, after):
        samples, untested = covering_samples(replies, earlier, after)
        assert ([sample.text for sample in samples], untested) == ([replies[0], *late], [])
    assert covering_samples(replies[:5], before, after).untested == [
        "drop $.mood",
        "optional repair boolean_words",
    ]
