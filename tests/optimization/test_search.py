import json
import signal
import subprocess
import sys

import pytest

from tests.support.cli import workbench
from tests.support.server import Fail
from workbench import History, Recipe, WorkbenchError, run
from workbench.endpoints.limits import Limits
from workbench.evaluation.dataset import Dataset
from workbench.optimization.api import plan_search
from workbench.optimization.search import Search
from workbench.optimization.split import split_rows
from workbench.running.connection import Connection

pytestmark = pytest.mark.slow  # Each search sends about a hundred requests.


def asked(request):
    return request["messages"][-1]["content"]


def test_examples_are_found_and_proven_on_inputs_that_the_search_never_saw(task, server, tmp_path):
    task.answer_rightly_with_examples()
    said = []
    best = task.optimize(progress=said.append)
    assert (best.improved, best.before, best.after, best.held_out) == (True, 0, 1, 15)
    assert best.requests == len(server.requests) <= 120
    assert said[0].startswith("At most 120 requests")
    assert "+  examples:" in best.diff

    held_out = {row["input"] for row in History().experiment(best.experiment_id).rows}
    searched, tested = server.requests[:-30], server.requests[-30:]
    assert held_out.isdisjoint(message["content"] for each in searched for message in each["messages"])
    for request in server.requests:  # No input is shown as an example to itself, or from the held-out rows.
        examples = {message["content"] for message in request["messages"][:-1]}
        assert examples.isdisjoint({asked(request), *held_out})

    best.recipe.save(tmp_path / "best.yaml")
    run(tmp_path / "best.yaml", asked(tested[0]), base_url=server.url)
    assert dict(server.requests[-1]) in map(dict, tested)


def test_a_made_up_value_is_dropped_by_a_rule_before_any_other_prompt_is_paid_for(task):
    task.answer(lambda _, city: {"city": city, "day": "Monday"})
    rows = task.rows(45)
    for row in rows[::3]:
        row["input"] += " on Monday"
        row["expected"]["day"] = "Monday"
    best = task.optimize(rows)
    assert [(trial.name, trial.status) for trial in best.trials[:2]] == [
        ("the recipe as it is", "start"),
        ("rules and optional repairs", "kept"),
    ]
    assert [rule.action for rule in best.recipe.rules] == ["drop_ungrounded"]
    assert (best.after, best.recipe.prompt.examples) == (1, ())


def test_a_word_that_always_belongs_to_one_field_becomes_a_keyword(task):
    task.answer(lambda _, city: {"city": city})
    rows = task.rows(90)
    for number, row in enumerate(rows):
        row["expected"]["day"] = ("Monday", "Friday", None)[number % 3]
        row["input"] += f" {row['expected']['day'] or ''}"
    best = task.optimize(rows)
    [rule] = best.recipe.rules
    assert (rule.action, rule.path, sorted(rule.keywords)) == ("keywords", "$.day", ["Friday", "Monday"])
    assert (best.improved, best.after) == (True, 1)


def test_keywords_come_from_every_row_but_the_held_out_ones(task):
    task.answer(lambda _, city: {"city": city})
    rows = task.rows(90)
    for number, row in enumerate(rows):
        row["expected"]["day"] = "Monday" if number % 3 else f"Holiday{number}"
        row["input"] += f" {row['expected']['day']}"
    best = task.optimize(rows)
    split = split_rows(Dataset.of(rows, [task.recipe]).cases, task.recipe, 120)
    [rule] = best.recipe.rules
    assert set(rule.keywords) == {case.expected["day"] for case in (*split.examples, *split.tuning)}
    assert best.diff.count("Holiday") > 10
    assert sum("Holiday" in line for line in best.diff.splitlines()) == 1


def test_a_rule_that_makes_replies_valid_but_not_right_is_not_kept(task):
    task.answer(lambda *_: {"city": "Going", "note": "extra"})
    best = task.optimize(budget=60)
    assert (best.improved, best.recipe.rules) == (False, ())


def test_of_two_that_score_alike_the_one_with_fewer_tokens_wins(task, server):
    task.answer_rightly_with_examples()
    best = task.optimize(rows=24, budget=140)
    kept = [trial for trial in best.trials if trial.status == "kept"]
    assert kept[-1].tokens == min(trial.tokens for trial in best.trials if trial.score == 1)
    assert best.recipe.json_schema == task.recipe.json_schema


def test_a_poor_candidate_is_dropped_after_a_few_inputs(task):
    task.answer(lambda request, city: {"city": "Going" if len(request["messages"]) > 2 else city})
    [_, first, *_] = task.optimize(rows=90, budget=230).trials
    assert (first.status, first.inputs) == ("dropped", 12)


@pytest.mark.parametrize("budget", [40, 57, 90])
def test_the_budget_holds_with_retries_and_resends(task, server, waits, budget):
    def unsteady(_, city):
        return (Fail(503, "busy"), "no value", {"city": city})[len(server.requests) % 3]

    task.answer(unsteady)
    best = task.optimize(recipe=task.recipe.edit({"retry.attempts": 3}), budget=budget)
    assert best.requests == len(server.requests) <= budget


def test_a_mode_that_the_endpoint_refuses_does_not_end_the_search(task):
    task.answer(lambda request, city: Fail(400, "No.") if len(request["messages"]) > 2 else {"city": city})
    best = task.optimize()
    assert best.trials[1].status == "failed"
    assert (best.after, best.recipe.prompt.examples) == (1, ())


def test_a_stopped_search_keeps_its_best_and_resumes_without_paying_twice(task, server):
    task.answer_rightly_with_examples()
    job = plan_search(task.recipe, task.rows(45), Connection(model="m", base_url=server.url), budget=120)
    search = Search(job, History(), lambda message: "kept" in message and search.stop())
    stopped = search.run()
    assert (stopped.stopped, stopped.improved, stopped.after) == (True, False, None)
    assert stopped.recipe.prompt.nearest_examples == 8

    assert task.optimize().improved
    bodies = [json.dumps(request) for request in server.requests]
    assert len(set(bodies)) == len(bodies) <= 120
    assert task.optimize().requests == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": 7}, "at least 20 rows.*Add 13 labelled rows"),
        ({"rows": [{"input": "Going to Ely", "expected.city": "Ely"}] * 50}, "1 distinct labelled input"),
        ({"budget": 10}, "at least 40 requests"),
        ({"measure": "f2"}, "no measure 'f2'"),
        ({"model": "demo", "base_url": None}, "demo model cannot answer.*Name a real model"),
    ],
)
def test_what_cannot_prove_anything_is_refused_before_any_request(task, server, options, message):
    with pytest.raises(WorkbenchError, match=message):
        task.optimize(**options)
    assert not server.requests


def test_an_endpoint_that_never_answers_is_an_error(task):
    task.answer(lambda *_: Fail(401, "Bad key."))
    with pytest.raises(WorkbenchError, match="no request succeeded"):
        task.optimize()


def test_the_command_writes_the_recipe_and_prints_one_object(task, server, tmp_path):
    task.answer_rightly_with_examples()
    recipe, rows, out = (tmp_path / name for name in ("trip.yaml", "rows.jsonl", "best.yaml"))
    task.recipe.save(recipe)
    rows.write_text("".join(json.dumps(row) + "\n" for row in task.rows(45)))
    arguments = ["optimize", recipe, "--inputs", rows, "--model", "m", "--base-url", server.url]
    ended = workbench(*arguments, "--out", out, "--budget", 100, "--json")
    [found] = ended.lines
    assert (ended.status, found["improved"], found["before"], found["after"]) == (0, True, 0, 1)
    assert found["requests"] == len(server.requests)
    assert Recipe.load(out).prompt.examples
    assert "would replace" in workbench(*arguments, "--out", recipe).err


@pytest.fixture
def command(task, server, tmp_path):
    task.answer_rightly_with_examples()
    task.recipe.save(recipe := tmp_path / "trip.yaml")
    (rows := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in task.rows(24)))
    return ["optimize", recipe, "--inputs", rows, "--model", "m", "--base-url", server.url, "--budget", 40]


def test_the_command_replaces_only_a_file_that_it_wrote_and_nobody_edited(command, task, server, tmp_path):
    task.recipe.save(theirs := tmp_path / "theirs.yaml")
    refused = workbench(*command, "--out", theirs)
    assert (refused.status, server.requests, Recipe.load(theirs)) == (2, [], task.recipe)
    assert "was not written by this command" in refused.err

    out = tmp_path / "best.yaml"
    assert [workbench(*command, "--out", out).status for _ in range(2)] == [0, 0]
    out.write_text(edited := out.read_text() + "# Mine.\n")
    assert (workbench(*command, "--out", out).status, out.read_text()) == (2, edited)


def test_ctrl_c_writes_the_best_so_far_and_the_same_command_resumes(command, server, tmp_path):
    arguments = [*map(str, command), "--out", str(out := tmp_path / "best.yaml"), "--concurrency", "1"]
    answer = server.default

    def interrupt_the_final_test(request):
        if len(server.requests) == 25:
            process.send_signal(signal.SIGINT)
            process.wait(60)
        return answer(request)

    server.default = interrupt_the_final_test
    process = subprocess.Popen([sys.executable, "-m", "workbench.cli", *arguments], stdout=subprocess.PIPE)
    assert b"The search was stopped" in process.communicate(timeout=120)[0]
    assert (process.returncode, Recipe.load(out).prompt.nearest_examples) == (130, 8)
    assert "The difference is real" in workbench(*arguments).out
    assert len(server.requests) == 41  # Only the request that was interrupted is sent twice.


def test_a_resumed_search_gets_no_second_budget(task, server):
    task.answer(lambda request, city: {"city": city} if len(request["messages"]) > 4 else "no value")
    recipe, one_at_a_time = task.recipe.edit({"retry.attempts": 3}), Limits(concurrency=1)
    for _ in range(2):
        best = task.optimize(24, recipe, budget=42, limits=one_at_a_time)
    assert len(server.requests) == 42  # Three for each of ten trial runs, and of four held-out ones.
    assert "Allow more requests" in best.verdict


def test_a_result_has_a_figure_and_a_notebook_display(task):
    task.answer_rightly_with_examples()
    best = task.optimize(24, budget=40)
    plotted = [point for trace in best.figure().data for point in zip(trace.x, trace.y, strict=True)]
    assert plotted == [(trial.tokens, trial.score) for trial in best.trials]
    assert all(text in best._repr_html_() for text in ("is real", "the 8 nearest examples", "pool of 14"))
