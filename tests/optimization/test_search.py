import json
import random
import signal
import subprocess
import sys

import pytest

from tests.support.cli import workbench
from tests.support.server import Fail
from workbench import History, Recipe, WorkbenchError, evaluate, run
from workbench.evaluation.dataset import Dataset
from workbench.evaluation.scoring import learned_inputs
from workbench.optimization.plan import plan_search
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
    again = task.optimize()
    assert again.requests == 2 * again.held_out  # The trials are reused, and the final test never is.
    assert "the oldest less than a minute old" in again.notes[-1]
    assert task.optimize(fresh=True).requests == len(bodies)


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


def test_a_key_that_is_refused_midway_stops_the_search(task, server):
    task.answer_rightly_with_examples()
    answer = server.default
    server.default = lambda request: (
        Fail(401, "Bad key.") if len(request["messages"]) > 2 else answer(request)
    )
    with pytest.raises(WorkbenchError, match=r"stopped early.*Bad key"):
        task.optimize()
    assert sum(len(request["messages"]) > 2 for request in server.completions) <= 8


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
    assert [(each.finished, each.inputs) for each in History().experiments()] == [(20, 10)]


def test_a_recipe_that_always_retries_leaves_the_final_test_its_requests(task, server):
    task.answer(lambda request, city: {"city": city} if len(request["messages"]) > 4 else "no value")
    best = task.optimize(45, task.recipe.edit({"retry.attempts": 3}), budget=150)
    assert (best.held_out, best.requests) == (15, len(server.requests))
    assert best.requests <= 150


@pytest.mark.parametrize("budget", [80, 100, 150])
@pytest.mark.parametrize("retried", [1, 1000])
def test_retries_in_the_final_test_do_not_cost_the_verdict(task, server, budget, retried):
    said, spoiled = [], []

    def decide(request, city):
        if said[-1].startswith("Testing on") and len(spoiled) < retried:
            spoiled.append(city)
            return "no value" if len(request["messages"]) == 2 or retried == 1 else {"city": city}
        return {"city": city if len(request["messages"]) > 4 else "Going"}

    def reply(request):
        is_retry = "Going to" not in asked(request)
        return '{"city": "Going"}' if is_retry else answer(request)

    task.answer(decide)
    answer, server.default = server.default, reply
    best = task.optimize(150, task.recipe.edit({"retry.attempts": 2}), budget=budget, progress=said.append)
    assert (best.improved, best.requests <= budget) == (True, True)
    assert best.held_out >= (10 + budget // 10 if retried == 1 else 10)


def test_before_is_not_taken_from_an_older_model(task, server):
    task.answer(lambda *_: {"city": "Going"})
    evaluate(task.recipe, task.rows(45), model="m", base_url=server.url, progress=False)
    task.answer(lambda _, city: {"city": city})
    best = task.optimize()
    assert (best.improved, best.before, best.after, best.trials[0].score) == (False, 1, 1, 1)


def test_a_resumed_final_test_sends_both_recipes_for_an_input_that_lacks_one(task, server):
    said = []

    def weak(request, city):
        if len(request["messages"]) == 2:
            return {"city": city if city < "Town2" else "Going"}
        return Fail(400, "Too long.") if said[-1].startswith("Testing on") else {"city": city}

    task.answer(weak)
    assert task.optimize(progress=said.append).after is None
    task.answer(lambda _, city: {"city": city})
    best = task.optimize()
    assert (best.improved, best.before, best.after) == (False, 1, 1)
    assert [each.finished for each in History().experiments()] == [30]


def test_rows_that_the_result_learned_from_count_in_no_figure_about_it(task, server, tmp_path):
    task.answer(lambda _, city: {"city": city})
    rows = task.rows(90)
    for number, row in enumerate(rows):
        row["expected"]["day"] = "Monday" if number % 2 else f"Holiday{number}"
        row["input"] += f" {row['expected']['day']}"
    best = task.optimize(rows)
    best.recipe.save(tmp_path / "best.yaml")
    assert "right answers as keywords" in repr(best)
    copies = [row | {"input": f"{row['input']} ."} for row in rows]
    for dataset in (rows, copies):
        report = evaluate(tmp_path / "best.yaml", dataset, base_url=server.url, progress=False)
        assert (report.variants[0].inputs, report.variants[0].f1) == (best.held_out, best.after)


def test_the_split_does_not_depend_on_order_repeats_or_near_copies(task):
    def sides(rows):
        split = split_rows(Dataset.of(rows, [task.recipe]).cases, task.recipe, 120)
        return [
            [case.expected["city"] for case in side] for side in (split.examples, split.tuning, split.test)
        ]

    rows = task.rows(45)
    assert sides([*reversed(rows), *rows[:9]]) == sides(rows)
    copies = [
        row | {"input": form.format(row["input"])} for row in rows for form in ("{}", "Re: {}", "{} Bye")
    ]
    assert sorted(city for side in sides(copies) for city in side) == sorted(f"Town{n}" for n in range(45))


def test_the_command_keeps_a_proven_recipe_unless_it_proves_another(command, task, server, tmp_path):
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in task.rows(45)))
    command = [*command[:-1], 100, "--out", out := tmp_path / "best.yaml"]
    first = workbench(*command)
    assert "now holds 30 rows as examples" in first.out
    assert "its examples to best.examples.jsonl" in first.err
    proven = Recipe.load(out)
    task.answer(lambda *_: {"city": "Going"})
    assert "Kept" in workbench(*command, "--fresh").err

    def interrupt(request):
        process.send_signal(signal.SIGINT)
        process.wait(60)
        return "{}"

    server.default = interrupt
    process = subprocess.Popen(
        [sys.executable, "-m", "workbench.cli", *map(str, command), "--fresh", "--concurrency", "1"]
    )
    assert (process.wait(120), Recipe.load(out)) == (130, proven)

    examples = tmp_path / "best.examples.jsonl"
    examples.write_text(examples.read_text().partition("\n")[2])
    assert "was edited since" in workbench(*command).err


def test_an_output_that_cannot_be_written_is_refused_before_any_request(command, server, tmp_path):
    refused = workbench(*command, "--out", tmp_path / "gone" / "best.yaml")
    assert (refused.status, server.requests, "there is no folder" in refused.err) == (2, [], True)


def test_a_result_has_a_figure_and_a_notebook_display(task):
    task.answer_rightly_with_examples()
    best = task.optimize(24, budget=40)
    plotted = [point for trace in best.figure().data for point in zip(trace.x, trace.y, strict=True)]
    assert plotted == [(trial.tokens, trial.score) for trial in best.trials]
    assert all(text in best._repr_html_() for text in ("is real", "the 8 nearest examples", "pool of 14"))


def test_the_split_and_the_scoring_agree_on_near_copies(task):
    """Messages from few phrases, so that which words are rare changes with the rows that are compared."""
    greetings = [*["Hi, ", "Hello, ", ""] * 2, "Hmm not sure but "]
    phrases = [
        "I was charged twice", "my invoice is off", "need a refund", "I cannot log in", "reset my password",
        "change my email", "parcel is late", "box arrived broken", "where is my order",
    ]  # fmt: skip
    draw, forms = random.Random(2), (greetings, phrases, [", need this today", "", ""])
    texts = ["".join(map(draw.choice, forms)) + f" (ref M{number:04})" for number in range(300)]
    rows = [{"input": text, "expected": {"city": "Ely"}} for text in texts]
    split = split_rows(Dataset.of(rows, [task.recipe]).cases, task.recipe, 600)
    examples = [{"input": case.input["input"], "output": {"city": "Ely"}} for case in split.pool]
    winner = task.recipe.edit({"prompt.examples": examples, "prompt.nearest_examples": 4})
    assert not learned_inputs(winner, split.test)
    assert (len(split.pool), len(split.test), split.copies) == (227, 69, 4)
