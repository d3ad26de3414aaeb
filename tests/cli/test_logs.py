import io
import json
import os
import subprocess
from textwrap import dedent

import openpyxl
import pytest

from tests.support.cli import COMMAND, workbench, workbench_process
from tests.support.runs import GOOD, SCHEMA, TOO_HIGH, small_recipe

REPLIES = [GOOD, GOOD, f"```json\n{GOOD}\n```", TOO_HIGH]


def lines(replies, column="text"):
    return "".join(json.dumps({column: text, "schema": SCHEMA}) + "\n" for text in replies)


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text(lines(REPLIES) + "{broken\n")
    return path


def test_replay_counts_with_each_row_s_schema_and_names_bad_rows(log):
    ended = workbench("replay", log, "--json")
    [counts] = ended.lines
    assert (ended.status, [counts[name] for name in ("total", "valid", "repaired", "rejected")]) == (
        0,
        [4, 2, 1, 1],
    )
    assert "Line 5" in ended.err


@pytest.mark.parametrize(("percent", "status"), [(75, 0), (75.1, 1)])
def test_fail_under_is_a_gate(percent, status):
    ended = workbench("replay", "-", "--column=said", "--fail-under", percent, stdin=lines(REPLIES, "said"))
    assert ended.status == status
    assert ended.out.splitlines()[-1].split() == ["rejected", "1", "25.0%", "range", "1"]


@pytest.mark.parametrize("command", ["replay", "suggest"])
def test_a_log_with_no_replies_never_passes(tmp_path, command):
    (tmp_path / "log.jsonl").write_text("{broken\n")
    ended = workbench(command, tmp_path / "log.jsonl")
    assert (ended.status, ended.out) == (2, "")


@pytest.mark.slow
def test_a_workbook_may_come_through_a_pipe():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for cell in ("reply", GOOD):
        book.active.append([cell])
    book.save(file)
    assert workbench_process("replay", "-", "--json", stdin=file.getvalue()).lines[0]["valid"] == 1


@pytest.mark.parametrize("command", ["replay", "suggest"])
def test_a_log_cannot_drive_the_terminal(command):
    key = "note\x1b]0;title\x07\x9b2J\u202e"
    log = lines(json.dumps({"score": n, key: "x"}) for n in range(9)) + json.dumps({"error": key})
    ended = workbench(command, "-", stdin=log)
    assert "]0;title" in ended.out + ended.err
    assert not set("\x1b\x07\x9b\u202e") & set(ended.out + ended.err)


@pytest.mark.slow
def test_a_large_log_gives_the_same_counts_and_a_terminal_sees_progress(log):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    log.write_text(lines(REPLIES) * 5000)
    assert log.stat().st_size > 4_000_000
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    ended = subprocess.run(
        [*COMMAND, "replay", log, "--json"], stdout=subprocess.PIPE, stderr=terminal, timeout=120
    )
    os.set_blocking(screen, False)
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert [json.loads(ended.stdout)[name] for name in ("valid", "repaired", "rejected")] == [
        10_000,
        5000,
        5000,
    ]
    assert b"replies/s" in shown


def test_suggested_rules_fix_the_log_when_pasted_into_the_recipe(log, tmp_path):
    log.write_text(lines(json.dumps({key: n, "note": "x"}) for key in ("score", "points") for n in range(10)))
    [fix, *_] = workbench("suggest", log, "--json").lines
    assert (fix["rule"]["action"], fix["fixes"], fix["breaks"]) == ("rename", 10, 0)

    printed = workbench("suggest", log).out.partition("Add to the recipe:\n")[2].partition("\n\n")[0]
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(small_recipe().to_yaml() + dedent(printed), encoding="utf-8")
    assert workbench("replay", log, "--recipe", recipe, "--fail-under", 100).status == 0


@pytest.mark.parametrize(
    "content",
    [lines([GOOD]) + "{broken\n", "[" + lines([GOOD]) + ", {broken}, {}]", lines([GOOD, None])],
    ids=["line", "list", "null"],
)
def test_a_gate_never_passes_on_rows_that_it_could_not_read(content):
    ended = workbench("replay", "-", "--fail-under=50", stdin=content)
    assert (ended.status, "1 row could not be read" in ended.err) == (1, True)


def test_a_gate_passes_over_failed_requests_and_names_them():
    ended = workbench("replay", "-", "--fail-under=100", stdin=lines([GOOD]) + '{"error": "Timed out"}')
    assert (ended.status, "Left out 1 failed request." in ended.err) == (0, True)


@pytest.mark.parametrize("with_schema", [[], [GOOD]], ids=["none", "some"])
def test_replies_without_a_schema_are_named_and_a_gate_refuses_them(with_schema):
    content = lines(with_schema) + '{"text": "{}"}\n'
    for command in ("replay", "suggest"):
        assert "only their JSON syntax was checked" in workbench(command, "-", stdin=content).err
    ended = workbench("replay", "-", "--fail-under=1", stdin=content)
    assert (ended.status, ended.out, "--schema" in ended.err) == (2, "", True)
    assert "only the JSON syntax was checked" in workbench("repair", stdin="{}").err


def test_a_gate_refuses_a_schema_that_constrains_nothing():
    ended = workbench("replay", "-", "--fail-under=1", stdin='{"text": "1", "schema": {"title": "Any"}}')
    assert (ended.status, "any JSON would pass" in ended.err) == (2, True)


def test_a_gate_never_passes_on_a_constraint_that_was_not_applied(tmp_path):
    source = tmp_path / "model.py"
    source.write_text("class A(BaseModel):\n    score: Annotated[int, AfterValidator(odd)]")
    ended = workbench("replay", "-", "--schema", source, "--fail-under=1", stdin=lines([GOOD]))
    assert (ended.status, "never run: AfterValidator(odd) (line 2)" in ended.err) == (1, True)
    assert ended.err.index("never run") < ended.err.index("The gate fails")


def tool_calls(*calls, **more):
    functions = [{"function": {"name": name, "arguments": arguments}} for name, arguments in calls]
    return "".join(
        json.dumps({"choices": [{"message": {"tool_calls": [each]}}], **more}) + "\n" for each in functions
    )


@pytest.mark.parametrize("command", ["replay", "suggest"])
def test_look_ups_are_left_out_on_request_or_if_the_request_shows_what_they_are(tmp_path, command):
    (schema := tmp_path / "schema.json").write_text(json.dumps(SCHEMA))
    calls = ("get_rubric", '{"topic": "tense"}'), ("grade", GOOD), ("grade", "{}")
    tools = [
        {"type": "function", "function": {"name": "get_rubric", "parameters": {"properties": {"topic": {}}}}}
    ]
    for ended in (
        workbench(command, "-", "--schema", schema, "--ignore-tool=get_rubric", stdin=tool_calls(*calls)),
        workbench(command, "-", "--schema", schema, stdin=tool_calls(*calls, tools=tools)),
    ):
        assert "Format: chat completions (2)." in ended.err
        assert "call to the tool get_rubric (1)" in ended.err
    hinted = workbench("replay", "-", "--schema", schema, "--json", stdin=tool_calls(*calls))
    assert (hinted.lines[0]["rejected"], hinted.err.count("--ignore-tool")) == (2, 1)
    assert "--ignore-tool get_rubric" in hinted.err
