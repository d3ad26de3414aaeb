"""What the second release stored still opens, with nothing lost."""

import csv
import json
from pathlib import Path

import pytest

from tests.released.recorded import key_paths, read_json, without_new_keys
from tests.support.app import Tab
from tests.support.cli import workbench
from workbench import History, Recipe, replay, run
from workbench.replaying.samples import pinned

pytestmark = pytest.mark.usefixtures("second_release")


def right_answer(request):
    with Path("few.csv").open(encoding="utf-8") as table:
        [row] = [row for row in csv.DictReader(table) if row["input"] == request["messages"][-1]["content"]]
    return json.dumps({"city": row["expected.city"], "nights": int(row["expected.nights"])})


def evaluate_few(server, recipe, *options):
    model = ("--model", "scripted", "--base-url", server.url)
    return workbench("evaluate", f"recipes/{recipe}.yaml", "--inputs", "few.csv", *model, *options)


def test_the_history_lists_the_same_runs_and_each_reads_back_whole():
    history, recorded = History(), read_json("history.json")
    rows = [
        {name: getattr(row, name) for name in recorded["search"][0]} for row in history.search(limit=None)
    ]
    assert without_new_keys(rows, recorded["search"]) == recorded["search"]
    for id, stored in recorded["runs"].items():
        assert without_new_keys(history.get(id).to_dict(), stored) == stored


def test_every_experiment_reads_back_and_every_reply_replays():
    history = History()
    assert history.experiments()
    for row in history.experiments():
        stored = history.experiment(row.id)
        assert (stored.name, stored.size) == (row.name, row.variants * row.inputs * row.repeats)
        assert history.finished_runs(row.id).keys() <= set(stored.keys)
    assert replay(history).total == 47  # What the release itself counts in this history.


def test_a_stored_attachment_can_be_sent_again(server):
    history = History()
    stored = history.get(history.search(recipe="scan")[0].id)
    server.say('{"city": "Ely"}')
    assert run(stored.recipe, stored.input, base_url=server.url).outcome == "valid"
    assert "data:image/png;base64,iVBOR" in json.dumps(server.requests[0])


def test_a_stopped_batch_resumes(server):
    server.default = right_answer
    model = ("--model", "scripted", "--base-url", server.url)
    ended = workbench("run", "recipes/stopped.yaml", "--inputs", "few.csv", *model, "--resume", "--json")
    assert (ended.status, len(ended.lines), len(server.requests)) == (0, 8, 7), ended.err


@pytest.mark.parametrize("name", ["trip", "graded", "scan", "pasted", "optimized"])
def test_a_recipe_means_the_same_and_saving_it_changes_nothing(name):
    path = Path(f"recipes/{name}.yaml")
    before = path.read_bytes()
    recipe = Recipe.load(path)
    assert recipe.to_dict() == read_json("recipes.json")[path.name]
    recipe.save(path)
    assert path.read_bytes() == before


def test_the_optimized_recipe_sends_its_nearest_examples(server):
    server.say('{"city": "Rome"}')
    assert run("recipes/optimized.yaml", "Book me 3 nights in Rome.", base_url=server.url).outcome == "valid"
    assert [message["role"] for message in server.requests[0]["messages"]].count("assistant") == 8


def test_pinned_samples_keep_their_inputs_and_verdicts():
    samples = pinned()
    assert {sample.title for sample in samples} == {"repaired", "cut off"}
    for sample in samples:
        recorded = read_json(f"home/samples/{sample.id}.json")
        assert (sample.text, sample.input) == (recorded["text"], recorded["input"])
        trace = (
            sample.load_recipe().pipeline().with_input(sample.input).repair(sample.text, sample.finish_reason)
        )
        assert ({"value": trace.value} if trace.ok else {"reject": trace.problems[0].cause}) == recorded[
            "expect"
        ]


def test_the_baseline_passes_a_better_model_and_evaluate_prints_the_same_keys(server):
    server.default = right_answer
    ended = evaluate_few(server, "trip", "--baseline", "baseline.json", "--json")
    assert ended.status == 0, ended.err
    assert key_paths(read_json("commands.json")["evaluate"]) - key_paths(ended.lines) == set()


@pytest.mark.parametrize(("recipe", "baseline"), [("trip", "baseline"), ("graded", "baseline-graded")])
def test_a_baseline_fails_a_model_that_is_now_always_wrong(server, recipe, baseline):
    def always_wrong(request):
        is_grader = "rubric" in request["messages"][0]["content"]
        return '{"reason": "No.", "right": false}' if is_grader else '{"city": "Atlantis", "nights": 99}'

    server.default = always_wrong
    assert evaluate_few(server, recipe, "--baseline", f"{baseline}.json").status == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "edits"),
    [
        ("", ["Edited instructions, not saved yet.", "half_typed", "An input typed by hand."]),
        ("", ["My next experiment", "variant-model"]),
        ("inspect", ["pasted_reply"]),
        ("experiments", ["cold", "warm", "Atlantis"]),
        ("history", ["Cut off, then retried."]),
    ],
)
def test_the_tab_brings_its_work_back(page, edits):
    tab = Tab(page, "0123456789ab")
    sent_to_browser = "".join(str(getattr(element, "proto", "")) for element in tab.app.main)
    assert [edit for edit in edits if edit not in sent_to_browser] == []
    assert "Work that was set aside." in str(tab.workspace.model_dump()["unsaved"])
    assert "Another typed input." in str(tab.workspace.sheet.inputs)
