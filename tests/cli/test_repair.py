import json
import os
import subprocess
import sys

import pytest

from tests.support.cli import COMMAND, workbench, workbench_process
from tests.support.runs import GOOD, SCHEMA, TOO_HIGH, VALUE, small_recipe


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMA), encoding="utf-8-sig")
    (tmp_path / "schema.yaml").write_text("type: object\nproperties:\n  score: {type: integer}\n")
    (tmp_path / "schema.py").write_text("class Grade(BaseModel):\r    score: int\r    note: str\r")
    (tmp_path / "typo.json").write_text('{\n"type": "objekt"}')
    (tmp_path / "reply.txt").write_bytes(f"\ufeff{GOOD}\r\n".encode())
    (tmp_path / "old.txt").write_bytes('["Győr"]'.encode("cp1250"))
    small_recipe().save(tmp_path / "recipe.yaml")


@pytest.mark.parametrize(
    "judge", ["--schema=schema.json", "--schema=schema.yaml", "--schema=schema.py", "--recipe=recipe.yaml"]
)
def test_the_value_goes_to_stdout_and_the_changes_to_stderr(judge):
    ended = workbench("repair", judge, stdin="{'score': \"21\", 'note': '좋아요'}")
    assert (ended.status, json.loads(ended.out)) == (0, VALUE)
    assert "좋아요" in ended.out
    assert 'shape at $.score: "21" → 21' in ended.err


def test_a_file_with_a_bom_is_valid_as_sent():
    ended = workbench("repair", "reply.txt", "--json", "--schema=schema.json")
    assert (ended.status, json.loads(ended.out)["outcome"], ended.err) == (0, "valid", "Valid as sent.\n")


@pytest.mark.parametrize(
    ("reply", "options", "said"),
    [
        pytest.param(TOO_HIGH, ["--schema=schema.json"], "range: $.score", id="schema"),
        pytest.param("", [], "no_answer", id="empty"),
        pytest.param('{"a": [1]', ["--finish-reason=length"], "cut_off", id="cut-off"),
        pytest.param("{'a': 1}", ["--off=syntax,json-repair"], "syntax", id="switched-off"),
        pytest.param('{"a": 1} {"a": 2}', [], "--allow last_answer", id="names-a-rescue"),
        pytest.param("1" * 3_000_000, [], "limit", id="too-long"),
    ],
)
def test_a_rejected_reply_prints_no_value(reply, options, said):
    ended = workbench("repair", *options, stdin=reply)
    assert (ended.status, ended.out) == (1, "")
    assert said in ended.err


def test_a_rejected_reply_still_has_a_trace():
    ended = workbench("repair", "--json", stdin="no")
    assert (ended.status, json.loads(ended.out)["problems"][0]["cause"]) == (1, "no_answer")


def test_an_opt_in_adds_to_a_recipe():
    reply = f'{{"score": 1, "note": ""}} {GOOD}'
    ended = workbench("repair", "--recipe=recipe.yaml", "--allow=last_answer", stdin=reply)
    assert json.loads(ended.out) == VALUE


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        pytest.param(["nowhere.txt"], "Cannot read nowhere.txt", id="no-file"),
        pytest.param(['{"a": 1,}'], "not its text", id="text-for-a-file"),
        pytest.param(["--schema=recipe.yaml"], "This is a recipe", id="recipe-for-a-schema"),
        pytest.param(["old.txt"], "Save it as UTF-8", id="not-utf-8"),
        pytest.param(["--schema=typo.json"], "typo.json: Schema, line 2", id="bad-schema"),
        pytest.param(["--schema=schema.json", "--recipe=grading"], "not both", id="both"),
        pytest.param(["--schema=-"], "Give --schema a file", id="schema-on-stdin"),
        pytest.param(["--allow=everything"], "no such option", id="unknown-opt-in"),
        pytest.param(["--colour"], "No such option", id="unknown-flag"),
    ],
)
def test_misuse_exits_with_2(arguments, said):
    ended = workbench("repair", *arguments)
    assert (ended.status, ended.out) == (2, "")
    assert said in ended.err


@pytest.mark.slow
def test_a_reply_cannot_drive_the_terminal(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    text = "\x1b]0;title\x07\x9b2J\u202e[bold]좋"
    ended = workbench_process("repair", stdin=f"{text[:12]} {{'a': '{text}'}}")
    assert json.loads(ended.out) == {"a": text}
    assert not set("\x1b\x07\x9b\u202e") & set(ended.out + ended.err)


@pytest.mark.slow
def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([*COMMAND, "repair", "reply.txt"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (141, b"")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rest", "status", "value"),
    [
        pytest.param("<&-", 1, None, id="no-input"),
        pytest.param("reply.txt 2>&-", 0, VALUE, id="no-explanations"),
        pytest.param("reply.txt 2<reply.txt", 0, VALUE, id="explanations-fail"),
        pytest.param("--help 1<reply.txt", 2, None, id="help-fails"),
    ],
)
def test_a_stream_that_cannot_be_used_spoils_no_other(rest, status, value):
    ended = subprocess.run(["sh", "-c", f'"$@" repair {rest}', "sh", *COMMAND], capture_output=True)
    assert (ended.returncode, json.loads(ended.stdout or "null")) == (status, value)
    assert b"Traceback" not in ended.stderr


def test_an_option_that_would_do_nothing_is_named():
    assert (
        "'lenght' is not a known finish reason"
        in workbench("repair", "reply.txt", "--finish-reason=lenght").err
    )
    ended = workbench("--port=8000", "repair", "reply.txt")
    assert (ended.status, "are for the app" in ended.err) == (2, True)


@pytest.mark.slow
def test_repair_loads_nothing_heavy():
    command = [
        sys.executable,
        "-X",
        "importtime",
        *COMMAND[1:],
        "repair",
        "reply.txt",
        "--recipe=recipe.yaml",
    ]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "jsonschema_rs" in loaded
    assert not loaded & {"streamlit", "pandas", "plotly", "openai", "rich", "sqlite3"}


def test_version():
    assert workbench("--version").out.startswith("workbench 0.")


def test_a_check_can_read_the_input():
    small_recipe().edit({"checks": [{"path": "$.score", "grounded": True}]}).save("grounded.yaml")
    statuses = [
        workbench("repair", "reply.txt", "--recipe=grounded.yaml", *given).status
        for given in (["--input", f"I give it {VALUE['score']}."], ["--input", "No number."], [])
    ]
    assert statuses == [0, 1, 1]
