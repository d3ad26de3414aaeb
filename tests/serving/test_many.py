import csv
import json
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import openpyxl
import pandas as pd
import pytest
from pydantic import BaseModel, field_validator

from tests.support.cli import COMMAND, workbench
from tests.support.executors import dask
from tests.support.runs import small_recipe
from tests.support.server import Fail, Say
from workbench import History, WorkbenchError, run_many


def asked(request):
    return request["messages"][1]["content"]


def echo(request):
    text = asked(request)
    if text == "slow":
        time.sleep(0.1)
    if text == "refused":
        return Fail(400)
    return "no" if text == "broken" else json.dumps({"score": len(text) % 25, "note": text})


@pytest.fixture
def many(server):
    server.default = echo
    return lambda table, recipe=None, **options: run_many(
        recipe or small_recipe(), table, base_url=server.url, **options
    )


@pytest.fixture
def command(tmp_path, server):
    server.default = echo
    small_recipe().save(tmp_path / "small.yaml")
    (tmp_path / "in.csv").write_text("id,Input\n" + "".join(f"00{n},row {n}\n" for n in range(40)))
    files = ["--inputs", tmp_path / "in.csv", "--out", tmp_path / "out.csv"]
    return ["run", tmp_path / "small.yaml", "--base-url", server.url, *files]


def texts(rows):
    return [f"row {n}" for n in range(rows)]


def test_a_frame_keeps_its_rows_index_and_types_and_a_bad_row_is_one_error(many):
    table = pd.DataFrame(
        {"input": ["slow", None, "broken", "refused", "last"], "outcome": range(5), "expected.scoer": 1},
        index=[7, 7, 3, 2, 1],
    )
    table["day"] = pd.Timestamp("2026-01-31")
    frame = many(table)
    assert list(frame.columns) == [
        *("input", "input.outcome", "expected.scoer", "day"),
        *("outcome", "value.score", "value.note", "error"),
    ]
    pd.testing.assert_frame_equal(frame[["input", "day"]], table[["input", "day"]])
    assert list(frame["outcome"]) == ["valid", "error", "failed", "error", "valid"]
    assert frame["value.score"].tolist() == [4, pd.NA, pd.NA, pd.NA, 4]
    assert list(frame["error"].isna()) == [True, False, False, False, True]
    assert "outcome" in table.columns


def test_one_column_keeps_its_index(many):
    assert many(pd.Series(["a", "b"], index=[9, 4]))["value.note"].to_dict() == {9: "a", 4: "b"}


def test_a_column_that_every_row_lacks_is_refused(many):
    with pytest.raises(WorkbenchError, match="language"):
        many([{"input": "a"}], small_recipe(prompt__user="{{ input }} in {{ language }}"))


def test_a_line_that_cannot_be_read_keeps_its_place(many, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"input": "a"}\n{"input": \n\n{"id": 3}\n{"input": "b", "more": 1}\n')
    frame = many(tmp_path / "in.jsonl")
    assert list(frame["outcome"]) == ["valid", "error", "error", "valid"]
    assert frame["error"][1].startswith("Line 2")
    assert list(frame.columns[:4]) == ["input", "id", "more", "outcome"]


def test_a_folder_gives_a_row_for_each_document(many, tmp_path):
    (folder := tmp_path / "documents").mkdir()
    (folder / "a.txt").write_text("first")
    (folder / "b.pdf").write_bytes(b"%PDF-1.4 damaged")
    frame = many(folder)
    assert list(zip(frame["id"], frame["outcome"], strict=True)) == [("a.txt", "valid"), ("b.pdf", "error")]
    assert frame["value.note"][0] == "first"


def test_a_value_that_is_no_object_is_one_column(many, server):
    server.default = '["a", "b"]'
    frame = many(["text"], small_recipe(schema={"type": "array", "items": {"type": "string"}}))
    assert list(frame.columns) == ["input", "outcome", "value", "error"]
    assert frame["value"][0] == ["a", "b"]


def test_a_review_section_adds_its_columns(many):
    frame = many(["text"], small_recipe(review={"per": "field"}))
    assert list(frame["needs_review"]) == [True]
    assert "not been calibrated" in frame["doubts"][0][0]["reasons"][0]


def test_reading_never_runs_far_ahead_of_the_requests(many, server):
    class Enough(Exception):
        pass

    def stop(progress):
        raise Enough

    rows = (f"row {n}" for n in range(1_000_000))
    with pytest.raises(Enough):
        many(rows, progress=stop)
    assert int(next(rows).split()[1]) <= 1000


def read_back(path):
    if path.suffix == ".csv":
        return list(csv.DictReader(path.read_text("utf-8-sig").splitlines(keepends=True)))
    if path.suffix == ".jsonl":
        return list(map(json.loads, path.read_text().splitlines()))
    if path.suffix == ".parquet":
        return pd.read_parquet(path).to_dict("records")
    header, *rows = openpyxl.load_workbook(path).active.iter_rows()
    assert all(cell.data_type != "f" for row in rows for cell in row)
    return [{name.value: cell.value for name, cell in zip(header, row, strict=True)} for row in rows]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet", ".xlsx"])
def test_each_format_keeps_text_as_text(many, tmp_path, suffix):
    table = [
        {"input": "=1+1", "id": "007", "amount": "-5.5", "account": 2**60 + 1},
        {"input": "좋아요\x01\ud83d", "id": "008", "amount": "1", "account": 1},
    ]
    out = tmp_path / f"out{suffix}"
    assert many(table, out=out) is None
    first, second = read_back(out)
    assert list(first) == [*table[0], "outcome", "value.score", "value.note", "error"]
    assert first["value.note"] == ("'=1+1" if suffix == ".csv" else "=1+1")
    assert (first["id"], first["amount"], int(first["account"])) == ("007", "-5.5", 2**60 + 1)
    assert first["value.score"] == ("4" if suffix == ".csv" else 4)
    assert second["input"].startswith("좋아요")


@pytest.mark.parametrize("source", ["frame", ".parquet", ".xlsx"])
@pytest.mark.parametrize("suffix", [".parquet", ".xlsx"])
def test_dates_keep_their_type_and_text_that_looks_like_one_stays_text(many, tmp_path, source, suffix):
    row = {
        "input": "a",
        "day": date(2026, 1, 31),
        "at": pd.Timestamp("2026-01-31 09:30"),
        "text": "2026-01-31",
    }
    table = pd.DataFrame([row, {"input": "b", "at": pd.Timestamp("2026-02-01")}, {"input": "c"}])
    if source != "frame":
        save = table.to_parquet if source == ".parquet" else table.to_excel
        save(table := tmp_path / f"in{source}", index=False)
    many(table, out=(out := tmp_path / f"out{suffix}"))
    first, second, third = read_back(out)
    day = row["day"] if suffix == ".parquet" else pd.Timestamp("2026-01-31")
    assert (first["day"], first["at"], first["text"]) == (day, row["at"], row["text"])
    assert (second["at"], pd.isna(third["at"])) == (pd.Timestamp("2026-02-01"), True)


def test_a_time_zone_and_nanoseconds_are_never_lost(many, tmp_path):
    moment = pd.Timestamp("2026-01-31 09:30:00.000000001", tz="Europe/Berlin")
    for suffix, expected in {".parquet": moment, ".xlsx": str(moment), ".jsonl": str(moment)}.items():
        many(pd.DataFrame({"input": ["a"], "at": [moment]}), out=(out := tmp_path / f"out{suffix}"))
        assert repr(read_back(out)[0]["at"]) == repr(expected)


def test_a_cell_too_long_for_excel_is_never_cut_and_another_format_costs_nothing(many, server, tmp_path):
    with pytest.raises(WorkbenchError, match="longer than a cell"):
        many(["x" * 40_000], out=tmp_path / "out.xlsx")
    many(["x" * 40_000], out=tmp_path / "out.csv")
    assert (len(server.requests), (tmp_path / "out.xlsx").exists()) == (1, False)


@pytest.mark.parametrize(
    ("out", "cause"), [("out.txt", "end its name"), ("no/out.csv", "no folder"), ("in.csv", "the inputs")]
)
def test_a_bad_output_is_refused_before_any_request(command, server, tmp_path, out, cause):
    ended = workbench(*command[:-1], tmp_path / out)
    assert (ended.status, server.requests) == (2, [])
    assert cause in ended.err


def test_a_budget_stops_the_command_and_the_same_command_goes_on(command, server, tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    ended = workbench(*command, "--budget", 25)
    assert (ended.status, len(server.requests), (tmp_path / "out.csv").read_text()) == (2, 25, "earlier")
    ended = workbench(*command, "--budget", 25)
    assert (ended.status, len(server.requests)) == (0, 40)
    assert "Reused 25 runs" in ended.err
    assert [(row["Input"], row["value.note"]) for row in read_back(tmp_path / "out.csv")] == [
        (text, text) for text in texts(40)
    ]
    assert (workbench(*command, "--resume").status, len(server.requests)) == (0, 40)
    assert (workbench(*command).status, len(server.requests)) == (0, 80)


@pytest.mark.parametrize("workers", [0, 2])
def test_resends_stay_within_the_budget(many, server, waits, workers):
    server.default = lambda request: echo(request) if len(server.requests) % 4 == 0 else Fail(503)
    with ThreadPoolExecutor(2) as pool, pytest.raises(WorkbenchError, match="budget"):
        many(texts(20), budget=10, executor=pool if workers else None)
    assert 8 <= len(server.requests) <= 10


@pytest.mark.parametrize("shape", [list, pd.Series, lambda rows: pd.DataFrame({"input": rows})])
def test_a_stopped_call_gives_the_rows_that_it_paid_for(many, shape):
    with pytest.raises(WorkbenchError, match="budget") as raised:
        many(shape(texts(30)), budget=7)
    assert list(raised.value.frame["value.note"]) == texts(7)


def test_the_cost_stays_under_its_limit(many, server, monkeypatch):
    with pytest.raises(WorkbenchError, match="price is not known"):
        many(texts(20), max_cost=1)
    assert len(server.requests) == 1

    async def ten_cents(model, reply):
        return 0.1

    monkeypatch.setattr("workbench.endpoints.remote.RemoteModel._cost", ten_cents)
    with pytest.raises(WorkbenchError, match=r"5 requests and \$0.5000"):
        many(texts(20), max_cost=0.55)


def test_only_corrected_and_failed_rows_are_sent_again(many, server, tmp_path):
    (table := tmp_path / "in.csv").write_text("id,input\n1,a\n2,\n3,refused\n4,broken\n")
    many(table)
    server.requests.clear()
    table.write_text("id,input\n1,a\n2,b\n3,refused\n4,broken\n")
    assert list(many(table)["outcome"]) == ["valid", "valid", "error", "failed"]
    assert sorted(map(asked, server.requests)) == ["b", "refused"]
    many(table, fresh=True)
    assert "a" in map(asked, server.requests)


def test_a_changed_check_does_not_get_the_earlier_verdicts(many):
    def lenient(value):
        return True

    def strict(value):
        return False

    assert list(many(["a", None], checks=[lenient])["outcome"]) == ["valid", "error"]
    assert list(many(["a", None], checks=[strict])["outcome"]) == ["failed", "error"]


@pytest.mark.parametrize("rows", [1, 3])
def test_a_budget_of_one_request_a_row_is_enough(many, rows):
    assert list(many(texts(rows), budget=rows)["outcome"]) == ["valid"] * rows


def test_a_class_gives_its_defaults_and_checks_stored_runs_again(many, server):
    refused = set()

    class Grade(BaseModel):
        note: str
        level: str = "basic"

        @field_validator("note")
        @classmethod
        def allowed(cls, note):
            assert note not in refused
            return note

    assert list(many(["a", "b", None], schema=Grade)["value.level"][:2]) == ["basic"] * 2
    refused.add("a")
    for _ in range(2):
        frame = many(["a", "b", None], schema=Grade)
        assert (list(frame["outcome"]), frame["value.level"][1]) == (["failed", "valid", "error"], "basic")
        assert Counter(map(asked, server.requests)) == {"a": 3, "b": 1}
    with ThreadPoolExecutor(1) as pool:
        assert list(many(["c"], schema=Grade, executor=pool)["value.level"]) == ["basic"]


def test_a_second_model_that_fails_is_mentioned_once(many, server, monkeypatch):
    monkeypatch.setattr("workbench.running.loop._wants_second_model", lambda run: True)
    server.default, notes = lambda request: Fail(400) if request["model"] == "large" else echo(request), []
    many(texts(3), small_recipe(review={"second_model": "large"}), on_note=notes.append)
    assert len([note for note in notes if "second model failed" in str(note)]) == 1


def test_only_the_rows_that_lack_the_second_model_are_sent_again(many, server, monkeypatch):
    monkeypatch.setattr("workbench.running.loop._wants_second_model", lambda run: run.input["input"] == "b")
    server.default = lambda request: Fail(400) if request["model"] == "large" else echo(request)
    many(["a", "b"], recipe := small_recipe(review={"second_model": "large"}))
    server.default, server.requests = echo, []
    many(["a", "b"], recipe)
    assert list(map(asked, server.requests)) == ["b", "b"]


@pytest.mark.parametrize("rows", [["new", *texts(10)[1:]], texts(10)[1:], texts(10)[::-1]])
def test_a_stopped_list_goes_on_after_its_first_row_changed(many, server, rows):
    with pytest.raises(WorkbenchError, match="budget"):
        many(texts(10), budget=7)
    many(["another", "row 0", "table"])
    server.requests.clear()
    many(rows)
    assert sorted(map(asked, server.requests)) == sorted(set(rows) - set(texts(7)))


@pytest.mark.parametrize(("checks", "requests"), [([], 1), ([lambda value: True], 2)])
def test_a_column_that_nothing_reads_may_change_before_a_call_goes_on(many, server, checks, requests):
    rows = [{"input": text, "remark": ""} for text in texts(4)]
    with pytest.raises(WorkbenchError, match="budget"):
        many(rows, budget=3, checks=checks)
    rows[0]["remark"] = "mine"
    many([row | {"owner": ""} for row in rows], checks=checks)
    assert len(server.requests) == 3 + requests


def test_a_short_first_row_does_not_let_long_ones_pass_the_cost_limit(many, server, monkeypatch):
    async def a_cent_a_token(model, reply):
        return (reply.prompt_tokens + reply.completion_tokens) / 100

    monkeypatch.setattr("workbench.endpoints.remote.RemoteModel._cost", a_cent_a_token)
    server.default = lambda request: Say(echo(request), usage=(1 + len(asked(request)) // 4, 10))
    with pytest.raises(WorkbenchError, match="budget"):
        many(["a", *(text + "x" * 4000 for text in texts(9))], max_cost=25)
    assert len(server.requests) == 3


def test_numbers_in_a_workbook_stay_numbers_and_codes_keep_their_zeros(many, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["input", "amount", "share", "zip", "text", "flag"])
    book.active.append(["a", 12.5, 0.256, 2134, "7", True])
    book.active["C2"].number_format, book.active["D2"].number_format = "0.0%", "00000"
    book.save(tmp_path / "in.xlsx")
    many(tmp_path / "in.xlsx", out=tmp_path / "out.xlsx")
    _, row = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert row[:6] == ("a", 12.5, 0.256, "02134", "7", True)


def test_a_ragged_row_keeps_its_cells_and_infinity_stays_json(many, tmp_path):
    (tmp_path / "in.csv").write_text("id,input\n001,a\n002,b,c\n003\n004,d\n")
    frame = many(tmp_path / "in.csv")
    assert list(frame["id"]) == ["001", "002", "003", "004"]
    assert list(frame["outcome"]) == ["valid", "error", "error", "valid"]
    many(pd.DataFrame({"input": ["a"], "ratio": [float("inf")]}), out=tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text())["ratio"] == "Infinity"


def test_an_input_too_long_for_a_workbook_is_refused_before_any_request(many, server, tmp_path):
    with pytest.raises(WorkbenchError, match="row 2 is longer"):
        many(["a", "b" * 40_000], out=tmp_path / "out.xlsx")
    assert server.requests == []


def test_an_endpoint_that_is_down_stops_it_but_rows_that_always_fail_do_not(many, server, waits):
    server.default = lambda request: Fail(503) if asked(request) in texts(3) else echo(request)
    with pytest.raises(WorkbenchError, match="keeps failing"):
        many(texts(10), concurrency=1)
    assert list(many(texts(10), concurrency=1)["outcome"]) == ["error"] * 3 + ["valid"] * 7


@pytest.mark.slow
def test_after_a_kill_the_same_command_pays_only_for_what_was_in_flight(command, server, tmp_path):
    server.default = lambda request: Say("late", pause=60) if len(server.requests) > 20 else echo(request)
    with subprocess.Popen([*COMMAND, *map(str, command), "--concurrency", "2"]) as process:
        while len(server.requests) < 22 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert [path.name for path in tmp_path.iterdir() if "out" in path.name or ".tmp" in path.name] == []
    answered, server.default = History().count(), echo
    assert workbench(*command).status == 0
    assert Counter(Counter(map(asked, server.requests)).values()) == {1: 38, 2: 2}
    assert (answered, History().count()) == (20, 40)
    assert [row["value.note"] for row in read_back(tmp_path / "out.csv")] == texts(40)


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: ThreadPoolExecutor(2), id="threads"),
        pytest.param(dask, id="dask", marks=pytest.mark.slow),
    ],
)
def test_an_executor_gives_the_same_table_within_one_rate_limit(many, server, make, monkeypatch):
    def not_slow(value):
        return value["note"] != "slow"

    table = pd.DataFrame({"input": [*texts(30), None, "broken", "refused", "slow"]})
    alone = many(table, checks=[not_slow])
    assert list(alone["outcome"][-5:]) == ["valid", "error", "failed", "error", "failed"]
    with make() as executor:
        pd.testing.assert_frame_equal(many(table, checks=[not_slow], executor=executor, fresh=True), alone)

        monkeypatch.setattr("workbench.endpoints.limits.MINUTE", 0.5)
        times = []
        server.default = lambda request: times.append(time.monotonic()) or Say("no")
        began = time.monotonic()
        many(texts(20), executor=executor, requests_per_minute=10, fresh=True)
    assert len(times) == 40  # Each row is retried.
    assert all(number <= 10 + (at - began) * 20 for number, at in enumerate(sorted(times), 1))
