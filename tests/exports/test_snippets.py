"""Each snippet is run as it is shown, against a loopback server."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.calibration.test_calibrate import RECIPE as TRIAGE
from tests.calibration.test_calibrate import log, tickets
from tests.support.browser import free_port
from tests.support.classes import Ticket
from tests.support.documents import text_pdf
from tests.support.server import Say
from workbench import Recipe, calibrate, run
from workbench.exports.answer_type import answer_type
from workbench.exports.code import export
from workbench.exports.snippets import keep_copy, python_snippet, sdk_snippet, serve_commands
from workbench.pipeline.validation import validators
from workbench.schema.load import read_schema

ODD = 'it\'s "odd" \\ /%s $(exit 9) `x` {y} #?\n안녕'
SECRET = "A private invoice"
SCHEMA = {
    "type": "object",
    "properties": {ODD: {"enum": [ODD, None]}, "class": {"type": "array", "items": {"$ref": "#"}}},
    "required": [ODD],
}
VALUE = {ODD: ODD}
RECIPE = Recipe.from_dict(
    {
        "name": ODD,
        "model": {"name": "m"},
        "schema": SCHEMA,
        "prompt": {"user": "{{ title }}: {% for line in lines %}{{ line.text }}{% endfor %}"},
        "checks": [{"expression": "input != ''"}],
        "fallback": {"template": {ODD: None}},
        "inputs": [{"title": SECRET, "lines": [{"text": SECRET}]}],
    }
)
PLACEHOLDERS = {"title": "Your text here", "lines": [{"text": "Your text here"}]}
SOURCE = """\
class Recipe(BaseModel):
    dish: str = Field(min_length=1)
    cooked: date | None = None
    kind: Literal["sweet", "savoury"]

    @field_validator("dish")
    @classmethod
    def in_capitals(cls, dish):
        return dish.upper()
"""


def pasted(snippet):
    names = {"__name__": "__main__"}
    exec(compile(snippet, "snippet", "exec"), names)
    return names


@pytest.fixture(autouse=True)
def odd_home(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path / 'it\'s a "home" $x'))


def test_the_python_sends_what_the_recipe_sends_and_gives_its_value(server):
    server.default = json.dumps(VALUE)
    assert pasted(python_snippet(RECIPE, keep_copy(RECIPE), base_url=server.url))["answer"] == VALUE
    run(RECIPE, PLACEHOLDERS, base_url=server.url)
    assert server.requests[0] == server.requests[1]


def test_pasted_source_gives_the_users_own_class_with_its_validators(server):
    recipe = Recipe.from_dict({"model": {"name": "m"}, "schema": read_schema(SOURCE)})
    server.default = '{"dish": "pie", "cooked": "2031-01-02", "kind": "sweet"}'
    names = pasted(python_snippet(recipe, keep_copy(recipe), base_url=server.url, schema_text=SOURCE))
    assert (type(names["answer"]), names["answer"].dish) == (names["Recipe"], "PIE")
    run(recipe, "Your text here", base_url=server.url)
    assert server.requests[0] == server.requests[1]


def test_added_imports_go_below_a_future_import():
    source = f"from __future__ import annotations\n\n{SOURCE}"
    kind = answer_type(Recipe.from_dict({"schema": read_schema(source)}), source)
    assert list(pasted(kind.source)["Recipe"].model_fields) == ["dish", "cooked", "kind"]


def test_the_apps_class_is_imported(server, monkeypatch):
    monkeypatch.setattr(validators, "_registered", [])
    validators.register_class("tests.support.classes:Ticket", Ticket)
    recipe = Recipe.from_dict({"model": {"name": "m"}}).with_schema(Ticket)
    snippet = python_snippet(recipe, keep_copy(recipe), base_url=server.url)
    assert "schema=Ticket" in snippet
    assert pasted(snippet)["Ticket"] is Ticket
    assert serve_commands(recipe, Path("a.yaml"))[0].endswith("--schema tests.support.classes:Ticket")


@pytest.mark.parametrize("name", ["invoices", "booking", "grading", "trading", "digest"])
def test_a_bundled_recipe_runs_with_no_key(name):
    recipe = Recipe.load(name)
    result = pasted(python_snippet(recipe, keep_copy(recipe)))["result"]
    assert (result.error, bool(result.attempts)) == (None, True)


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
@pytest.mark.parametrize(
    "settings",
    [
        {"mode": "text"},
        {"mode": "tool", "temperature": 0.5},
        {"mode": "strict", "extra_body": {"top_k": 3}},
    ],
)
def test_the_sdk_call_sends_the_recipes_request_and_checks_the_reply(server, api, settings):
    recipe = RECIPE.edit({"model": {"name": "claude-sonnet-5", "api": api, **settings}})
    server.default = json.dumps(VALUE)
    assert pasted(sdk_snippet(recipe, keep_copy(recipe), base_url=server.url))["trace"].value == VALUE
    body = recipe.request(PLACEHOLDERS, base_url=server.url)
    extras = body.pop("extra_body", {})
    assert server.requests == [body | extras]


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_the_sdk_call_takes_plain_text_in_tool_mode(server, api):
    recipe = RECIPE.edit({"model": {"name": "m", "api": api, "mode": "tool"}})
    server.default = Say(json.dumps(VALUE), as_content=True)
    assert pasted(sdk_snippet(recipe, keep_copy(recipe), base_url=server.url))["trace"].value == VALUE


def test_the_sdk_call_of_a_named_endpoint_takes_its_key_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    recipe = Recipe.from_dict(
        {"model": {"mode": "strict"}, "schema": {"type": "array", "items": {"type": "integer"}}}
    )
    server.default = '{"value": [1]}'
    snippet = sdk_snippet(recipe, keep_copy(recipe))
    assert (pasted(snippet)["trace"].value, "sk-secret" in snippet) == ([1], False)
    assert server.requests[0].headers["authorization"] == "Bearer sk-secret"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH")
def test_curl_calls_the_service_that_the_other_command_starts(server):
    server.default = json.dumps(VALUE)
    serve, curl = serve_commands(RECIPE, keep_copy(RECIPE), base_url=server.url, port=free_port())
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    shell = {
        "shell": True,
        "env": os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
        "stdout": subprocess.PIPE,
    }
    with subprocess.Popen(f"exec {serve}", **shell) as service:
        try:
            service.stdout.readline()  # Its address, once it listens.
            answer = json.loads(subprocess.run(curl, check=True, timeout=60, **shell).stdout)
        finally:
            service.kill()
    assert (answer["outcome"], answer["value"]) == ("valid", VALUE)
    assert server.requests[0]["messages"] == RECIPE.request(PLACEHOLDERS)["messages"]


def test_no_input_travels_in_a_snippet_or_an_export(server):
    path = keep_copy(RECIPE)
    texts = [python_snippet(RECIPE, path), sdk_snippet(RECIPE, path, base_url=server.url)]
    texts += [*serve_commands(RECIPE, path), path.read_text(), *export(RECIPE).values()]
    assert [text for text in texts if SECRET in text] == []


def test_a_later_edit_leaves_the_copy_that_pasted_code_loads():
    first, second = keep_copy(RECIPE), keep_copy(RECIPE.edit({"prompt.instructions": "New."}))
    assert [Recipe.load(path).prompt.instructions for path in (first, second)] == ["", "New."]


@pytest.mark.parametrize(
    ("schema", "annotation"),
    [
        (None, "Any"),
        ({"type": ["string", "null"]}, "str | None"),
        ({"type": "array", "items": {"title": "none", "required": ["a"]}}, "list[None_]"),
        ({"type": "object", "additionalProperties": {"type": "number"}}, "dict[str, Any]"),
    ],
)
def test_any_schema_has_a_type(schema, annotation):
    kind = answer_type(Recipe.from_dict({"schema": schema}))
    assert (kind.annotation, "answer" in pasted(f"{kind.source}\nanswer = {kind.annotation}")) == (
        annotation,
        True,
    )


@pytest.mark.parametrize("fallback", [None, {"template": {ODD: None}}])
def test_the_python_says_why_a_reply_failed(server, capsys, fallback):
    server.default, recipe = "{}", RECIPE.edit({"fallback": fallback})
    pasted(python_snippet(recipe, keep_copy(recipe), base_url=server.url))
    assert "is missing" in capsys.readouterr().out


@pytest.mark.parametrize("snippet", [python_snippet, sdk_snippet])
@pytest.mark.parametrize("user", ["{{ input }}", "{{ note }}"])
def test_a_document_is_checked_against_its_text(server, tmp_path, capsys, snippet, user):
    (path := tmp_path / "note.pdf").write_bytes(text_pdf("Delivered by Acme Bolts"))
    recipe = Recipe.from_dict(
        {
            "model": {"name": "m"},
            "prompt": {"user": user},
            "checks": [{"path": "$.supplier", "grounded": True}],
        }
    )
    code = snippet(recipe, keep_copy(recipe), base_url=server.url)
    code = "import pathlib\n" + code.replace('"Your text here"', f"pathlib.Path({str(path)!r})")
    for supplier, is_valid in (("Acme Bolts", True), ("Zeta Foods", False)):
        server.default = json.dumps({"supplier": supplier})
        pasted(code)
        assert capsys.readouterr().out.startswith("valid") == is_valid


def test_a_path_that_the_prompt_does_not_read_is_not_opened(server, tmp_path):
    recipe = Recipe.from_dict({"model": {"name": "m"}, "checks": [{"path": "$.city", "grounded": True}]})
    server.default = '{"city": "Ely"}'
    row = {"input": "Rain in Ely", "source": tmp_path / "gone.pdf"}
    assert run(recipe, row, base_url=server.url).outcome == "valid"


def test_the_python_of_a_calibrated_recipe_sets_doubtful_answers_apart(server, tmp_path, capsys):
    rows, replies = tickets(300)
    recipe = calibrate(TRIAGE, rows, replies=log(tmp_path, replies), progress=False).recipe
    code = python_snippet(recipe, keep_copy(recipe), base_url=server.url)
    server.default = '{"team": "login"}'
    for text, start in (("reset password locked", "valid"), ("parcel courier late", "needs review")):
        pasted(code.replace("Your text here", text))
        assert capsys.readouterr().out.startswith(start)
    assert "needs_review" in sdk_snippet(recipe, keep_copy(recipe), base_url=server.url)
