"""`--schema MODULE:CLASS`. A reply with the code "zz" fits the JSON Schema, and only the class rejects it."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.classes import Ticket
from tests.support.cli import workbench
from tests.support.proxy import ask
from tests.support.proxy import start_proxy as start_proxy
from workbench import History, Recipe, evaluate, replay, run

CLOSED, OPEN = '{"code": "zz"}', '{"code": "AB", "tags": "a,b"}'
MODULE = """
from typing import Annotated
from pydantic import AfterValidator, TypeAdapter
from tests.support.classes import Ticket
Tickets = list[Ticket]
ADAPTER = TypeAdapter(Ticket)
Inline = Annotated[Ticket, AfterValidator(lambda ticket: ticket)]
def helper(): ...
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own_models.py").write_text(MODULE)
    Path("own_broken.py").write_text("import a_package_that_is_absent")
    Path("log.jsonl").write_text(
        "".join(json.dumps({"id": n, "response": r}) + "\n" for n, r in enumerate((CLOSED, OPEN)))
    )
    prompt = {
        "instructions": "File a ticket.",
        "examples": [{"input": "An example", "output": {"code": "zz"}}],
    }
    Recipe.from_dict({"name": "ticket", "model": {"name": "m"}, "prompt": prompt}).save("ticket.yaml")
    yield
    sys.modules.pop("own_models", None)


@pytest.mark.parametrize("recipe", [[], ["--recipe", "ticket.yaml"]])
def test_repair_validates_with_the_class(recipe):
    rejected = workbench("repair", "--schema", "own_models:Ticket", *recipe, stdin=CLOSED)
    assert (rejected.status, "Queue zz is closed" in rejected.err) == (1, True)
    accepted = workbench("repair", "--schema", "own_models:Tickets", *recipe, stdin=f"[{OPEN}]")
    assert json.loads(accepted.out) == [{"code": "AB", "tags": ["a", "b"]}]
    assert "Ticket] changed it" in accepted.err


@pytest.mark.parametrize("name", ["Ticket", "ADAPTER"])
def test_replay_and_suggest_validate_with_the_class(name):
    (counts,) = workbench("replay", "log.jsonl", "--schema", f"own_models:{name}", "--json").lines
    assert (counts["repaired"], counts["rejected"], counts["causes"]) == (1, 1, {"check": 1})
    assert workbench("suggest", "log.jsonl", "--schema", f"own_models:{name}").status == 0


def test_a_large_log_is_replayed_in_one_process_if_the_type_cannot_be_sent_to_others(monkeypatch):
    monkeypatch.setattr("workbench.replaying.replay._LARGE_LOG_BYTES", 0)
    (counts,) = workbench("replay", "log.jsonl", "--schema", "own_models:Inline", "--json").lines
    assert counts["rejected"] == 1


def test_run_describes_the_class_and_retries_with_its_message(server):
    server.say(CLOSED, OPEN)
    ended = workbench(
        "run", "ticket.yaml", "--input", "x", "--base-url", server.url, "--schema", "own_models:Ticket"
    )
    assert (ended.status, json.loads(ended.out)["tags"]) == (0, ["a", "b"])
    first, second = (request["messages"] for request in server.requests)
    assert "- code: string" in first[0]["content"]
    assert "Queue zz is closed" in second[-1]["content"]
    stored = History().get(History().search()[0].id)
    assert stored.attempts[-1].trace.changes[0].stage == "validate"


def test_the_run_function_passes_a_context(server):
    server.default = '[{"code": "ab"}]'
    runs = [
        run("ticket.yaml", "x", base_url=server.url, schema=list[Ticket], context={"closed": closed})
        for closed in ([], ["ab"])
    ]
    assert [each.outcome for each in runs] == ["valid", "failed"]
    assert runs[0].parsed[0].code == "AB"


def test_lint_checks_the_examples_with_the_class():
    ended = workbench("lint", "ticket.yaml", "--schema", "own_models:Ticket")
    assert (ended.status, "Queue zz is closed" in ended.out) == (1, True)
    assert workbench("lint", "ticket.yaml").status == 0


def test_evaluate_counts_only_what_the_class_accepts_as_usable():
    Path("rows.csv").write_text("id,input,expected.code\n0,x,zz\n1,y,AB\n")
    arguments = ["ticket.yaml", "--inputs", "rows.csv", "--replies", "log.jsonl", "--json"]
    (report,) = workbench("evaluate", *arguments, "--schema", "own_models:Ticket", "--fail-under", 50).lines
    assert (report["usable"], report["right"], report["passed"]) == (0.5, 0.5, True)


def test_the_proxy_validates_with_the_class_beside_a_recipe(server, start_proxy):
    proxy = start_proxy(schema=Ticket, recipe=Recipe.load("ticket.yaml"))
    server.say(CLOSED)
    ask("chat", proxy.url)
    (recorded,) = proxy.runs()
    assert (recorded.outcome, recorded.recipe.json_schema["title"]) == ("failed", "Ticket")
    assert "Ticket.known" in replay([recorded]).caveats[-1]


def test_a_stored_run_checked_again_without_its_class_names_the_validators_that_did_not_run(server, caplog):
    server.default, history = CLOSED, History()
    recipe = Recipe.load("ticket.yaml").edit({"model.mode": "strict", "retry.attempts": 1})
    first = run(recipe, "x", base_url=server.url, schema=Ticket, history=history)
    assert (first.outcome, first.attempts[0].trace.warnings) == ("failed", ())
    assert "Not checked" not in caplog.text

    without = replay(history)
    assert (without.valid, "validators: Ticket.known, Ticket.split." in without.caveats[-1]) == (1, True)
    with_class = replay(history, schema=Ticket)
    assert (with_class.rejected, with_class.caveats) == (1, [])

    restored = history.get(first.id).recipe
    assert "Ticket.known" in run(restored, "x", base_url=server.url).attempts[0].trace.warnings[0]
    assert server.requests[0] == server.requests[1]
    with pytest.raises(AssertionError, match=r"Ticket\.known"):
        evaluate(restored, [{"input": "x", "expected.code": "zz"}], replies=history).require(fail_under=50)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("own_absent:Ticket", "Run the command in the folder that holds it"),
        ("own_broken:Ticket", "No module named 'a_package_that_is_absent'. Check that Python"),
        ("own_models:Tiket", "Did you mean 'Ticket'"),
        ("own_models:helper", "is not a class"),
        ("own_models.py:Ticket", "own_models:Ticket"),
    ],
)
def test_a_name_that_cannot_be_imported_is_explained(name, words):
    for command in (["repair"], []):
        ended = workbench(*command, "--schema", name)
        assert (ended.status, words in ended.err) == (2, True), ended.err


def test_data_can_never_name_a_class():
    Path("named.yaml").write_text("schema: own_models:Ticket")
    Path("named.jsonl").write_text(json.dumps({"response": OPEN, "schema": "own_models:Ticket"}))
    for arguments in (["--recipe", "named.yaml"], ["--schema", "named.yaml"]):
        assert workbench("repair", *arguments, stdin=OPEN).status == 2
    workbench("replay", "named.jsonl")
    assert "own_models" not in sys.modules
