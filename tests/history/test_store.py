import shutil
import sqlite3
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

from tests.support.runs import (
    FALLBACK,
    GOOD,
    TOO_HIGH,
    VALUE,
    make_read_only,
    runs_of,
    send,
    small_experiment,
    small_recipe,
)
from tests.support.server import Fail
from workbench import History, WorkbenchError
from workbench.core.values import dump
from workbench.endpoints.limits import Limits
from workbench.errors import HistoryError
from workbench.history import migrations

VERSION_1 = Path(__file__).parent / "fixtures" / "history-v1.sqlite"


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "runs.sqlite")


@pytest.fixture
def old_file(tmp_path):
    return Path(shutil.copy(VERSION_1, tmp_path))


def test_a_run_comes_back_whole_with_nul_and_lone_surrogates(server, history):
    odd = 'a\x00b\ud800 "c"'
    run = send(server, "no\x00pe", GOOD, recipe=small_recipe(), input=odd)
    attempt = replace(run.attempts[0], trace=run.recipe.pipeline().repair(odd))
    run = replace(run, attempts=(attempt, run.attempts[1]), error=odd)
    history.add(run, run)
    assert dump(history.get(run.id).to_dict()) == dump(run.to_dict())
    assert history.get(run.id).input == {"input": odd}
    assert (
        [reply.text for reply in history.replies()] == history.attempt_rows(texts=True)["text"] == [odd, GOOD]
    )
    assert history.count() == history.count(text="\x00b\ud800") == 1


def test_an_input_that_is_not_json_is_kept_as_text(server, history):
    run = send(server, GOOD, input={"input": "x", "day": date(2026, 1, 31)}, history=history)
    assert history.get(run.id).input["day"] == "2026-01-31"


@pytest.mark.parametrize(
    ("text", "found"),
    [
        pytest.param("100%", ["100% SÜR"], id="percent"),
        pytest.param("_", ["a_b"], id="underscore"),
        pytest.param("sür", ["100% SÜR"], id="another-case"),
        pytest.param("학교", ["어제 학교에"], id="two-korean-letters"),
        pytest.param(unicodedata.normalize("NFD", "학교"), ["어제 학교에"], id="decomposed"),
        pytest.param("좋", ["어제 학교에", "a_b", "100% SÜR"], id="escaped-in-the-reply"),
        pytest.param("' OR 1=1 --", [], id="sql"),
    ],
)
def test_search_is_literal(server, history, text, found):
    for given in ("100% SÜR", "a_b", "어제 학교에"):
        send(server, '{"score": 1, "note": "\\uc88b"}', input=given, history=history)
    assert [row.input for row in history.search(text=text)] == found


def test_filters_paging_and_the_columns_for_statistics(server, history):
    retried = send(server, TOO_HIGH, f"```json\n{GOOD}\n```", history=history)
    error = send(server, Fail(401), recipe=small_recipe(name="other"), history=history)
    assert [row.id for row in history.search(limit=1, offset=1)] == [retried.id]
    assert [row.id for row in history.search(outcome=["error", "failed"], recipe="other", text="")] == [
        error.id
    ]
    assert history.run_rows(newest=1)["id"] == [error.id]
    assert history.attempt_rows(newest=1, recipe="small", text="go")["run"] == [retried.id] * 2
    assert history.choices()["recipe"] == ["other", "small"]
    runs = history.run_rows(values=True, finished=True)
    assert [runs[name] for name in ("id", "tokens", "value", "cost")] == [[retried.id], [30], [VALUE], [None]]
    assert history.recipe(runs["snapshot"][0]) == retried.recipe
    assert history.attempt_rows()["verdict"] == ["rejected", "repaired"]
    problems, changes = history.problem_rows(), history.change_rows()
    assert [problems[name] for name in ("run", "attempt", "cause", "path")] == [
        [retried.id],
        [1],
        ["range"],
        ["$.score"],
    ]
    assert (set(changes["attempt"]), set(changes["stage"])) == ({2}, {"fence"})
    assert history.problem_rows(finished=False) == {name: [] for name in problems}
    with pytest.raises(WorkbenchError, match="no filter 'colour'"):
        history.count(colour="red")


def test_a_recipe_is_stored_once_and_goes_with_its_last_run(server, history):
    first, second = (send(server, TOO_HIGH, GOOD, history=history) for _ in range(2))
    assert sql(history.path, "SELECT count(*) FROM snapshots") == [(1,)]
    assert history.delete([first.id, "unknown"]) == 1
    assert history.get(second.id).value == VALUE
    with pytest.raises(HistoryError, match="There is no run"):
        history.get(first.id)
    history.delete(second.id)
    for (table,) in sql(history.path, "SELECT name FROM sqlite_master WHERE type = 'table'"):
        assert sql(history.path, f"SELECT * FROM {table}") == []


def test_only_runs_in_which_the_model_had_its_chance_are_finished(server, history):
    server.say(GOOD, "no", "no", Fail(400))
    experiment = small_experiment(3, a=small_recipe(fallback=FALLBACK))
    history.save_experiment(experiment)
    history.add(*runs_of(experiment, base_url=server.url, limits=Limits(concurrency=1)))
    assert history.finished_runs(experiment.id).keys() == set(experiment.keys[:2])
    assert history.latest_like(replace(experiment, id="new", name="new")) == experiment.id
    [row] = history.experiments()
    assert (row.id, row.inputs, row.finished) == (experiment.id, 3, 2)
    assert history.latest_like(replace(experiment, repeats=2)) is None
    with pytest.raises(WorkbenchError, match="Another experiment has the id"):
        history.save_experiment(replace(experiment, repeats=2))
    history.delete_experiment(experiment.id)
    assert (history.experiments(), history.count()) == ([], 0)


def test_an_experiment_and_its_inputs_go_with_its_last_run(server, history):
    server.default = GOOD
    experiment, never_sent = small_experiment(2), small_experiment(3)
    history.save_experiment(experiment)
    history.save_experiment(never_sent)
    first, second = runs_of(experiment, base_url=server.url)
    history.add(first, second, other := send(server, GOOD))
    history.delete(first.id)
    assert len(history.experiments()) == 2
    history.delete(second.id)
    assert [row.id for row in history.experiments()] == [never_sent.id]
    history.delete(other.id)
    assert history.experiments() == []


def test_a_deleted_run_is_in_no_file_while_the_history_is_open(server, history):
    def files_with_the_word():
        return [
            file for file in history.path.parent.glob("runs.sqlite*") if b"zebrafish" in file.read_bytes()
        ]

    kept, run = (send(server, GOOD, input=text, history=history) for text in ("kept", "a zebrafish"))
    assert files_with_the_word()
    history.delete(run.id)
    assert (files_with_the_word(), history.get(kept.id).value) == ([], VALUE)


def test_search_finds_the_message_of_a_problem_in_new_and_old_runs(server, history, old_file):
    run = send(server, TOO_HIGH, GOOD, history=history)
    assert [row.id for row in history.search(text=run.attempts[0].trace.problems[0].message)] == [run.id]
    old = History(old_file)
    problems = old.problem_rows()
    assert problems["run"]
    for id, message in zip(problems["run"], problems["message"], strict=True):
        assert id in [row.id for row in old.search(text=message.upper())]


def test_a_key_is_never_stored_even_if_the_server_echoes_it(server, history):
    key = "sk-very-secret-0123456789"
    run = send(server, Fail(401, f"Bad key {key}"), api_key=key, history=history)
    assert "Bad key" in history.get(run.id).error
    assert key not in dump(history.get(run.id).to_dict())
    assert not any(key.encode() in file.read_bytes() for file in history.path.parent.glob("runs.sqlite*"))


def test_a_version_1_file_opens(old_file):
    history = History(old_file)
    runs = [history.get(row.id) for row in reversed(history.search())]
    assert [run.outcome for run in runs] == ["valid", "repaired", "retried", "fallback", "error"]
    assert (runs[2].value, runs[2].requests, runs[2].expected) == (VALUE, 3, {"$.score": 21})
    assert runs[1].attempts[0].trace.changes[0].stage == "fence"
    assert runs[3].recipe.pipeline().validate(runs[3].value).ok
    [experiment] = history.experiments()
    assert history.finished_runs(experiment.id).keys() == set(history.experiment(experiment.id).keys[:4])
    assert history.count(text="좋아요") == 3


def test_migrations_apply_in_order_and_all_or_none(old_file, monkeypatch):
    later = (*migrations.MIGRATIONS, ("CREATE TABLE later (a)",), ("INSERT INTO later VALUES (1)",))
    monkeypatch.setattr(migrations, "MIGRATIONS", (*later, ("not SQL",)))
    with pytest.raises(HistoryError):
        History(old_file)
    assert sql(old_file, "PRAGMA user_version") == [(1,)]
    monkeypatch.setattr(migrations, "MIGRATIONS", later)
    assert History(old_file).count() == History(old_file).count() == 5
    assert sql(old_file, "SELECT a FROM later") == [(1,)]
    assert sql(old_file, "PRAGMA journal_mode") == [("wal",)]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        pytest.param(lambda path: sql(path, "PRAGMA user_version = 99"), "format 99.*Upgrade", id="newer"),
        pytest.param(lambda path: sql(path, "PRAGMA application_id = 0"), "another program's", id="foreign"),
        pytest.param(lambda path: path.write_text("some notes\n" * 99), "Move it aside", id="not-sqlite"),
        pytest.param(
            lambda path: path.write_bytes(path.read_bytes()[:5000]), "Move it aside", id="cut-short"
        ),
    ],
)
def test_an_unusable_file_is_refused_and_left_as_it_is(old_file, spoil, message):
    spoil(old_file)
    before = old_file.read_bytes()
    with pytest.raises(HistoryError, match=message):
        History(old_file)
    assert old_file.read_bytes() == before


def test_a_file_that_is_deleted_while_in_use_is_a_clear_error(history):
    history.path.unlink()
    with pytest.raises(HistoryError, match="deleted while in use"):
        history.count()


def test_a_damaged_run_is_a_clear_error(old_file):
    sql(old_file, "UPDATE contents SET body = substr(body, 1, 50)")
    history = History(old_file)
    with pytest.raises(HistoryError, match="damaged"):
        history.get(history.search()[0].id)


WRITER = """
import sys
from dataclasses import replace
from workbench import History
old = History(sys.argv[1])
run = old.get(old.search()[-1].id)
print(flush=True)
sys.stdin.read()
history = History(sys.argv[2])
for number in range(25):
    history.add(replace(run, id=f"{sys.argv[3]}-{number}"))
    assert history.search()
"""


@pytest.mark.slow
def test_processes_create_and_fill_one_file_at_the_same_moment(old_file, tmp_path):
    command = [sys.executable, "-c", WRITER, old_file, tmp_path / "shared.sqlite"]
    writers = [
        subprocess.Popen([*command, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE) for name in "abc"
    ]
    for writer in writers:
        with writer.stdout:
            writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait(60) for writer in writers] == [0, 0, 0]
    assert History(tmp_path / "shared.sqlite").count() == 75


def test_threads_share_one_history(server, history):
    run = send(server, GOOD)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(history.add, (replace(run, id=str(number)) for number in range(40))))
    assert history.count() == 40


def test_nothing_is_sent_for_a_history_that_cannot_be_written(server):
    history = History()
    make_read_only(history.path)
    with pytest.raises(WorkbenchError, match="readonly"):
        send(server, GOOD, history=history)
    assert server.requests == []


def test_an_experiment_keeps_its_dataset_and_lists_its_inputs_in_table_order(server, tmp_path):
    history, path = History(), tmp_path / "données.csv"
    experiment = replace(small_experiment(rows=3, repeats=2), dataset=str(path))
    server.default = GOOD
    history.save_experiment(experiment)
    history.add(*reversed(runs_of(experiment, base_url=server.url)))
    assert (history.experiment(experiment.id).dataset, history.datasets()) == (
        str(path),
        {experiment.id: path},
    )
    assert list(history.inputs(experiment=experiment.id).values()) == experiment.rows
    assert history.count(id=[*history.run_rows()["id"][:2], *map(str, range(300_000))]) == 2
