import json
import signal
import subprocess
import time

import pytest

from tests.support.cli import COMMAND, workbench
from tests.support.runs import FALLBACK, GOOD, VALUE, make_read_only, small_recipe
from tests.support.server import Fail, Say
from workbench import History


@pytest.fixture
def run(tmp_path, server):
    small_recipe(fallback=FALLBACK).save(tmp_path / "small.yaml")
    return ["run", str(tmp_path / "small.yaml"), "--base-url", server.url]


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "inputs.csv"
    path.write_text(
        "Input;expected.score\r\n" + "".join(f"00{n};{n}\r\n" for n in range(6)), encoding="utf-8-sig"
    )
    return str(path)


def echo(request):
    return json.dumps({"score": 1, "note": request["messages"][-1]["content"]})


def test_one_input_prints_its_value_and_is_recorded(server, run):
    server.say("no", GOOD)
    ended = workbench(*run, "--input", "I go.")
    assert (ended.status, json.loads(ended.out)) == (0, VALUE)
    assert "Outcome: retried (2 requests" in ended.err
    assert [(row.outcome, row.experiment) for row in History().search()] == [("retried", None)]


def test_a_fallback_is_printed_marked_and_no_success(server, run):
    server.default = "not json"
    ended = workbench(*run, "--input", "I go.", "--now", "2026-01-31T09:00:00Z")
    assert (ended.status, json.loads(ended.out)["note"]) == (1, "Not graded on 2026-01-31: I go.")
    assert "not the model's answer" in ended.err


def test_the_demo_needs_no_key_and_says_that_it_is_scripted():
    ended = workbench("run", "grading", "--input", "I go.", "--repeats", 4, "--json")
    assert [line["outcome"] for line in ended.lines] == ["valid", "repaired", "retried", "fallback"]
    assert (ended.status, ended.lines[0]["requests"], ended.lines[0]["scripted"]) == (1, 1, True)
    assert "scripted" in ended.err


def test_values_come_in_the_order_of_the_inputs(server, run, table):
    server.say(lambda request: Say(echo(request), pause=0.1))
    server.default = echo
    ended = workbench(*run, "--inputs", table)
    assert (ended.status, [line["note"] for line in ended.lines]) == (0, [f"00{n}" for n in range(6)])


def test_the_tables_encoding_can_be_named_and_its_path_is_stored(server, run, tmp_path):
    server.default, path = echo, tmp_path / "korean.csv"
    path.write_text("input\n학교\n집\n", encoding="cp949")
    ended = workbench(*run, "--inputs", path, "--encoding", "cp949")
    assert [line["note"] for line in ended.lines] == ["학교", "집"]
    assert History().experiment(History().experiments()[0].id).dataset == str(path)


def test_a_reply_cannot_drive_the_terminal(server, run):
    text = "\x1b]0;title\x07\x9b2J\u202e"
    server.say(json.dumps({text: 1}), json.dumps({"score": 1, "note": text}))
    ended = workbench(*run, "--input", "I go.")
    assert json.loads(ended.out)["note"] == text
    assert "]0;title" in ended.err
    assert not set("\x1b\x07\x9b\u202e") & set(ended.out + ended.err)


def test_a_table_given_as_one_input_gets_a_warning(server, run, table):
    server.default = GOOD
    assert "use --inputs" in workbench(*run, "--input", table).err


def test_nothing_is_sent_while_the_history_is_read_only(server, run):
    make_read_only(History().path)
    ended = workbench(*run, "--input", "I go.")
    assert (ended.status, server.requests, "readonly" in ended.err) == (2, [], True)


def test_a_value_is_printed_even_if_it_cannot_be_stored(server, run):
    path = History().path
    server.say(lambda _: path.unlink() or GOOD)
    ended = workbench(*run, "--input", "I go.")
    assert (ended.status, json.loads(ended.out), "moved or deleted" in ended.err) == (2, VALUE, True)


def test_every_paid_value_is_printed_when_the_history_fails_in_a_batch(server, run, table):
    path = History().path
    server.say(lambda request: Say(echo(request), pause=0.1), lambda request: path.unlink() or echo(request))
    server.default = echo
    ended = workbench(*run, "--inputs", table, "--concurrency", 3)
    assert (ended.status, "moved or deleted" in ended.err) == (2, True)
    assert [line["note"] for line in ended.lines] == [f"00{n}" for n in range(len(server.requests))]


def test_a_mistake_in_the_recipe_is_refused_or_warned_about(server, run, tmp_path):
    server.default = GOOD
    small_recipe(prompt__user="Grade this: {input}").save(tmp_path / "small.yaml")
    ended = workbench(*run, "--input", "I go.")
    assert (ended.status, server.requests, "{{ input }}" in ended.err) == (2, [], True)
    small_recipe(prompt__examples=[{"input": "a", "output": {"score": 99}}]).save(tmp_path / "small.yaml")
    ended = workbench(*run, "--input", "I go.")
    assert (ended.status, "Warning: " in ended.err, "prompt.examples[0]" in ended.err) == (0, True, True)


@pytest.mark.parametrize("repeats", [1, 40])
def test_an_unusable_endpoint_exits_with_2(server, run, repeats):
    server.default = Fail(401, "No \x1b[31mentry")
    ended = workbench(*run, "--input", "I go.", "--repeats", repeats, "--concurrency", 1, "--json")
    assert (ended.status, {line["outcome"] for line in ended.lines}) == (2, {"error"})
    assert "401" in ended.err
    assert "\x1b" not in ended.err
    assert len(server.requests) <= 3


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        pytest.param([], "either --input", id="no-input"),
        pytest.param(["--input=x", "--now=tomorrow"], "ISO 8601", id="clock"),
        pytest.param(["--input=x", "--repeats=2", "--model=openai/m"], "needs a key", id="no-key"),
        pytest.param(["--input=x", "--repeats=2", "--resume"], "nothing to resume", id="resume"),
        pytest.param(["--inputs=nowhere.csv"], "nowhere.csv", id="no-table"),
    ],
)
def test_misuse_exits_with_2_and_records_nothing(arguments, said):
    ended = workbench("run", "grading", *arguments)
    assert (ended.status, ended.out, History().count(), History().experiments()) == (2, "", 0, [])
    assert said in ended.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("blow", "status"),
    [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)],
    ids=["killed", "interrupted"],
)
def test_a_stopped_experiment_resumes_without_paying_again(server, run, table, blow, status):
    server.say(echo, echo, echo, Say(GOOD, pause=60))
    server.default = echo
    arguments = [*run, "--inputs", table, "--concurrency", "1"]
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        while len(server.requests) < 4 and child.poll() is None:
            time.sleep(0.01)
        [experiment] = History().experiments()
        assert History().is_running(experiment.id)
        assert "already running" in workbench(*arguments, "--resume").err
        child.send_signal(blow)
        assert b"Traceback" not in child.stderr.read()
    assert child.returncode == status

    ended = workbench(*arguments, "--resume")
    assert (ended.status, [line["note"] for line in ended.lines]) == (0, [f"00{n}" for n in range(6)])
    sent = [request["messages"][-1]["content"] for request in server.requests]
    assert sent == ["000", "001", "002", "003", "003", "004", "005"]
