"""Long inputs, sent in parts and merged. The model is a script that copies the rows that it is shown."""

import json
import random
import re
import subprocess
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from multiprocessing import get_context

import pytest
from pydantic import BaseModel

from tests.support.cli import COMMAND, workbench
from tests.support.documents import joined_pdf, pdf, picture, text_pdf
from tests.support.rounds import rounds
from tests.support.server import Fail, Raw
from workbench import History, Recipe, evaluate, run, run_many
from workbench.core.attachments import Attachment, message_text
from workbench.documents.pages import Page
from workbench.documents.splitting import DocumentPart, split_pages
from workbench.endpoints.limits import estimate_tokens
from workbench.errors import InputError
from workbench.running.merging import merge_parts
from workbench.running.run_view import run_view


class Line(BaseModel):
    day: str
    item: str
    amount: float


class Statement(BaseModel):
    account: str
    total: float
    lines: list[Line]


RECIPE = Recipe.from_dict({"model": {"name": "m"}, "split": {"pages": 1}}).with_schema(Statement)
ROW = re.compile(r"^ *(\d{4}-\d\d-\d\d)(?: {2,}|,)(.+?)(?: {2,}|,)([\d.]+)$", re.MULTILINE)


def rows_in(text):
    return [{"day": day, "item": item, "amount": float(amount)} for day, item, amount in ROW.findall(text)]


def copies(request):
    text = message_text(request["messages"][-1])
    value = {"lines": rows_in(text)}
    if account := re.search(r"Account (\w+)", text):
        value["account"] = account[1]
    if total := re.search(r"Total ([\d.]+)", text):
        value["total"] = float(total[1])
    return json.dumps(value)


def some_rows(number, seed, kinds=3):
    """Many repeat, also on both sides of a page's end."""
    choose, rows = random.Random(seed), []
    while len(rows) < number:
        item = choose.choice(["Coffee", "Bus fare", "Stamps"][:kinds])
        row = {"day": f"2025-03-{1 + len(rows) * 28 // number:02}", "item": item, "amount": len(item) + 0.5}
        rows += [row] * choose.choice([1, 1, 2, 7])
    return rows[:number]


def statement(rows, per_page):
    pages = []
    for start in range(0, len(rows), per_page):
        page = [(50, 40, "Account AB12"), (50, 60, "Day"), (200, 60, "Item"), (400, 60, "Amount")]
        page = [] if pages else page
        for number, row in enumerate(rows[start : start + per_page]):
            page += [
                (x, 80 + 14 * number, str(cell)) for x, cell in zip((50, 200, 400), row.values(), strict=True)
            ]
        pages.append([*page, (50, 800, f"Page {len(pages) + 1}")])
    pages[-1].append((50, 780, f"Total {sum(row['amount'] for row in rows)}"))
    return pdf(*pages)


@pytest.fixture
def model(server):
    server.default = copies
    return {"base_url": server.url}


@pytest.mark.slow
def test_every_row_of_a_table_of_200_pages_comes_out_once(server, model):
    rows = some_rows(200 * 25, seed=1)
    checks = [{"name": "adds up", "expression": "total == sum(lines.map(l, l.amount))"}]
    recipe = RECIPE.edit({"split": {"pages": 5}, "checks": checks})
    result = run(recipe, statement(rows, 25), schema=Statement, history=(history := History()), **model)
    assert (result.outcome, result.requests, result.tokens) == ("valid", 40, 40 * 15)
    assert result.value["lines"] == rows
    assert result.parsed.account == "AB12"
    assert all(re.search("Day +Item +Amount", each["messages"][-1]["content"]) for each in server.requests)
    assert "Part 40 of 40, pages 196 to 200" in run_view(history.get(result.id))


@pytest.mark.parametrize("seed", range(rounds(100)))
def test_rows_that_truly_repeat_are_kept_with_any_overlap(seed):
    choose = random.Random(seed)
    rows = some_rows(120, seed, kinds=choose.randint(1, 3))
    text = "\n".join(["Day,Item,Amount", *(",".join(map(str, row.values())) for row in rows)])
    settings = {"tokens": choose.randint(50, 200), "overlap": choose.randint(0, 6), "most_pages": None}
    parts = split_pages([Page(text)], measure=estimate_tokens, **settings)
    assert {part.header for part in parts[1:]} <= {"Day,Item,Amount"}
    values = [rows_in("\n".join([*part.overlap, part.text])) for part in parts]
    assert merge_parts(parts, values, None, {}) == (rows, [])


def merged(first, second, overlap, text, schema=None):
    parts = [
        DocumentPart(name="Part 1", pages=(Page(overlap),), overlap=(), header=""),
        DocumentPart(name="Part 2", pages=(Page(text),), overlap=tuple(overlap.splitlines()), header=""),
    ]
    value, conflicts = merge_parts(parts, [first, second], schema, {})
    return value, [each.path for each in conflicts]


TEA, JAM, OIL = ({"item": item, "price": price} for item, price in (("Tea", 1), ("Jam", 2), ("Oil", 3)))


@pytest.mark.parametrize(
    ("first", "second", "overlap", "text", "expected"),
    [
        pytest.param([TEA], [TEA], "Page 1", "Tea 1", [TEA, TEA], id="repeat-after-a-footer"),
        pytest.param(
            [{"item": "Green"}],
            [TEA | {"item": "Green tea"}],
            "Green",
            "tea 1",
            [TEA | {"item": "Green tea"}],
            id="row-cut-in-two",
        ),
        pytest.param(
            [TEA, JAM], [TEA, OIL], "Tea 1\nJam 2", "Oil 3", [TEA, JAM, OIL], id="shared-row-skipped"
        ),
        pytest.param(
            [{"title": "Food", "rows": [TEA, JAM]}],
            [{"rows": [JAM, OIL]}],
            "Jam 2",
            "Oil 3",
            [{"title": "Food", "rows": [TEA, JAM, OIL]}],
            id="section-that-goes-on",
        ),
        pytest.param(
            [{"title": "Food", "rows": [TEA, JAM]}],
            [{"title": None, "rows": [JAM]}, {"title": "Food", "rows": [OIL]}],
            "Jam 2",
            "Food\nOil 3",
            [{"title": "Food", "rows": [TEA, JAM, OIL]}],
            id="heading-on-every-page",
        ),
        pytest.param(
            [{"title": "Food", "rows": [TEA, JAM]}],
            [{"rows": [JAM]}, {"title": "Fuel", "rows": [OIL]}],
            "Jam 2",
            "Fuel\nOil 3",
            [{"title": "Food", "rows": [TEA, JAM]}, {"title": "Fuel", "rows": [OIL]}],
            id="next-section",
        ),
        pytest.param(
            {"a": "Acme", "b": None}, {"a": "ACME", "b": 0}, "", "", {"a": "Acme", "b": 0}, id="fields"
        ),
    ],
)
def test_merging(first, second, overlap, text, expected):
    assert merged(first, second, overlap, text) == (expected, [])


def test_a_shared_row_that_is_read_in_two_ways_is_a_conflict():
    assert merged([TEA], [TEA | {"price": 7}, JAM], "Tea 1", "Jam 2") == ([TEA, JAM], ["$[0].price"])


def test_the_schema_says_which_lists_are_sets_and_what_may_be_null():
    fields = {"names": {"type": "array", "uniqueItems": True}, "due": {"type": ["string", "null"]}}
    schema = {"type": "object", "properties": fields, "required": ["names", "due"]}
    value, _ = merged({"names": ["A", "B"]}, {"names": ["A", "C"]}, "", "A C", schema)
    assert value == {"names": ["A", "B", "C"], "due": None}


TWO_TOTALS = text_pdf("Account A\nTotal 10\na\nb\nc", "Total 12")


def test_two_values_for_one_field_are_a_visible_conflict(model, tmp_path):
    result = run(RECIPE, TWO_TOTALS, history=(history := History()), **model)
    (problem,) = history.get(result.id).attempts[-1].trace.problems
    assert (result.outcome, result.value, problem.cause, problem.path) == (
        "failed",
        None,
        "conflict",
        "$.total",
    )
    assert "10.0 (Part 1 of 2, page 1) and 12.0 (Part 2 of 2, page 2)" in problem.message
    assert "two values" in run_view(result)
    (stored,) = history.replies()
    assert RECIPE.pipeline().repair(stored.text, stored.finish_reason).problems[0].cause == "conflict"
    RECIPE.save(tmp_path / "r.yaml")
    (tmp_path / "a.pdf").write_bytes(TWO_TOTALS)
    ended = workbench(
        "run", tmp_path / "r.yaml", "--input", tmp_path / "a.pdf", "--base-url", model["base_url"]
    )
    assert (ended.status, "two values" in ended.err) == (1, True)
    assert run(RECIPE.edit({"split.prefer": {"$.total": "last"}}), TWO_TOTALS, **model).value["total"] == 12


def test_the_merged_value_must_fit_the_whole_schema(model):
    result = run(RECIPE, text_pdf("Account A", "No more"), **model)
    assert [part.outcome for part in result.parts] == ["valid", "valid"]
    assert (result.outcome, result.attempts[-1].trace.problems[0].path) == ("failed", "$.total")


@pytest.mark.parametrize(("reply", "outcome"), [("No.", "failed"), (Fail(400), "error")])
def test_no_value_comes_from_only_some_parts(server, model, reply, outcome):
    server.default = lambda request: reply if "Part 2 of" in json.dumps(request) else copies(request)
    result = run(RECIPE, text_pdf("Account A\nTotal 1", "Two", "Three"), **model)
    assert (result.outcome, result.value) == (outcome, None)
    assert "Part 2 of 3, page 2" in (result.error or result.note)


def failing_at(part):
    return lambda request: Fail(400) if f"Part {part} of" in json.dumps(request) else copies(request)


def test_a_resumed_gate_sends_only_the_parts_that_are_missing(server, model):
    document = text_pdf("Account A\nTotal 1", "Two", "Three")
    rows = [{"input": Attachment.from_bytes(document), "expected": {"account": "A", "total": 1, "lines": []}}]
    server.default = failing_at(3)
    evaluate(RECIPE, rows, fresh=True, progress=False, **model)
    server.default = copies
    evaluate(RECIPE, rows, resume=True, progress=False, **model).require(fail_under=100)
    assert len(server.completions) == 4
    evaluate(RECIPE, rows, fresh=True, progress=False, **model)
    assert len(server.completions) == 7


@pytest.mark.parametrize("has_workers", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_run_many_pays_and_counts_only_the_parts_that_are_missing(server, model, has_workers):
    rows, seen = [{"input": Attachment.from_bytes(text_pdf("Account A\nTotal 1", "Two", "Three"))}], []
    with ProcessPoolExecutor(1, get_context("spawn")) if has_workers else nullcontext() as executor:
        server.default = failing_at(3)
        assert list(run_many(RECIPE, rows, executor=executor, **model)["outcome"]) == ["error"]
        server.default = copies
        frame = run_many(RECIPE, rows, executor=executor, progress=seen.append, **model)
    assert (list(frame["value.account"]), len(server.completions), seen[-1].requests) == (["A"], 4, 1)


def test_a_small_budget_gets_through_a_long_document_in_several_calls(server, model):
    rows = [{"input": Attachment.from_bytes(text_pdf("Account A\nTotal 1", *"BCDEF"))}]
    outcomes = [run_many(RECIPE, rows, budget=2, **model)["outcome"][0] for _ in range(3)]
    assert (outcomes, len(server.completions)) == (["error", "error", "valid"], 6)


@pytest.mark.slow
def test_after_a_kill_only_the_parts_in_flight_are_paid_for_again(server, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.pdf").write_bytes(text_pdf("Account A\nTotal 1", *"BCDEFGHIJKL"))
    RECIPE.save(tmp_path / "r.yaml")
    command = ["run", tmp_path / "r.yaml", "--inputs", tmp_path / "in", "--out", tmp_path / "out.csv"]
    command += ["--base-url", server.url]
    held, killed = threading.Semaphore(0), threading.Event()

    def hold(request):
        held.release()
        killed.wait(60)
        return copies(request)

    server.say(*[copies] * 8, *[hold] * 4)
    with subprocess.Popen([*COMMAND, *command]) as child:
        is_waiting = all(held.acquire(timeout=60) for _ in range(4))
        child.kill()
    killed.set()
    server.default = copies
    assert (is_waiting, workbench(*command).status, len(server.completions)) == (True, 0, 12 + 4)


def test_a_short_input_is_sent_whole_and_long_text_loses_no_word(server, model):
    recipe = RECIPE.edit({"split": {"tokens": 100, "overlap": 0}})
    assert run(recipe, "Account A, Total 1", **model).parts == ()
    words = [f"word{number}" for number in range(500)]
    run(recipe, " ".join(words), **model)
    assert sorted(re.findall(r"word\d+", json.dumps(server.requests))) == sorted(words)


def test_an_evaluation_counts_the_requests_of_the_parts(server, model):
    document = Attachment.from_bytes(joined_pdf(text_pdf("Account A\nTotal 1"), picture(kind="PDF")))
    rows, said = [{"input": document, "expected": {"account": "A", "total": 1, "lines": []}}], []
    evaluate(RECIPE, rows, progress=said.append, **model).require(fail_under=100)
    assert "1 run to send: 2 to 4 requests." in said
    assert sum("image_url" in json.dumps(each) for each in server.requests) == 1


def test_an_input_that_does_not_fit_names_the_remedy(server, model):
    server.default = Fail(400, "Maximum context length exceeded.", {"code": "context_length_exceeded"})
    assert "split: {tokens:" in run(RECIPE.edit({"split": None}), "Long", **model).error


@pytest.mark.parametrize("capabilities", [["completion"], ["completion", "vision"]])
def test_a_model_that_cannot_see_gets_no_request(server, monkeypatch, capabilities):
    monkeypatch.setattr("workbench.endpoints.ollama._PORT", int(server.url.split(":")[2].removesuffix("/v1")))
    server.default = lambda sent: Raw({"capabilities": capabilities}) if "/api/" in sent.path else "{}"
    rows = [{"input": each, "expected": {"a": 1}} for each in ("Text", Attachment.from_bytes(picture()))]
    recipe = Recipe.from_dict({"model": {"name": "m"}})
    if "vision" in capabilities:
        assert len(evaluate(recipe, rows, base_url=server.url).variants[0].results) == 2
        return
    with pytest.raises(InputError, match="m takes only text"):
        evaluate(recipe, rows, base_url=server.url)
    with pytest.raises(InputError, match="m takes only text"):
        run(recipe, picture(), base_url=server.url)
    assert {each.path for each in server.requests} == {"/api/show"}
