"""The Improve and Versions views of Experiments, against a scripted server."""

import json
import threading

import pytest

from tests.optimization.conftest import task
from workbench import History
from workbench.history.labels import default_file
from workbench.optimization.api import SearchJob
from workbench.ui.workspace.inputs import add_files

pytestmark = pytest.mark.slow

__all__ = ["task"]


@pytest.fixture
def form(open_tab, task, server, tmp_path):
    task.answer_rightly_with_examples()
    (path := tmp_path / "trips.jsonl").write_text("".join(json.dumps(row) + "\n" for row in task.rows(24)))
    tab = open_tab("experiments")
    tab.workspace.open_recipe(task.recipe)
    tab.open("Improve").set("Provider", "Base URL").set("Base URL", server.url).set("Model", "m")
    tab.workspace.use_dataset(path)
    return tab.set("Budget", 40)


def finish(tab):
    assert SearchJob.find(tab.workspace.experiments.improve.search_id).wait(60)
    return tab.rerun()


def test_a_search_is_estimated_proven_adopted_and_undone(form, task, server):
    assert "At most 40 requests" in form.text
    assert not server.requests
    tab = finish(form.click("Start"))
    assert "The difference is real" in tab.text
    assert "a pool of 14 examples" in tab.text
    assert "2 variants × 10 rows" in tab.click("See the final test").text

    tab.open("Improve").click("Adopt as a new version")
    assert (tab.workspace.recipe.prompt.nearest_examples, tab.workspace.recipe.model.name) == (8, "demo")
    assert "v2 the recipe" in tab.text
    assert "v3" not in tab.text
    assert "10 inputs from trips.jsonl" in tab.text
    assert '"v2" had higher F1 than "v1"' in tab.text

    assert tab.click("Go back to v1").workspace.recipe == task.recipe
    assert tab.click("Undo: go back to v1").workspace.recipe.prompt.nearest_examples == 8

    tab.go("").open("Model and request")
    assert "the 8 of 14 nearest" in tab.text
    tab.open("Examples").set("nearest examples", 2).open("Model and request")
    assert "the 2 of 14 nearest" in tab.text


def test_a_search_survives_a_reload_and_resumes_after_a_stop(form, server):
    answer, may_answer = server.default, threading.Event()
    server.default = lambda request: may_answer.wait(60) and answer(request)
    tab = form.click("Start").reload()
    assert "Improving trip" in tab.text
    tab.click("Stop")
    may_answer.set()
    assert "The search was stopped" in finish(tab).text
    assert len(server.requests) <= 10
    assert "The difference is real" in finish(tab.click("Resume")).text
    assert len(server.requests) == 40


def test_a_budget_that_can_prove_nothing_is_refused(form):
    assert "Allow at least 40 requests" in form.set("Budget", 5).alerts[0]
    assert not form.widgets("Start")


def test_failures_count_neither_the_trials_nor_the_teacher(open_tab, task):
    task.answer(lambda *_: {"city": "Going"})
    task.optimize(24, teacher="teacher", budget=80)
    assert History().count(recipe="teacher")
    tab = open_tab("failures")
    assert [each for each in tab.widget("Replies from").options if "History" in each] == ["History: trip"]
    assert len(list(History().replies())) == History().count(trial=False) <= 20


def test_a_result_is_shown_only_with_its_own_recipe(form, task):
    tab = finish(form.click("Start"))
    tab.workspace.open_recipe(task.recipe.edit({"name": "other"}))
    assert "The difference is real" not in tab.rerun().text


def test_labels_made_in_the_app_are_searched_on(form, task, tmp_path):
    (path := tmp_path / "unlabelled.jsonl").write_text(
        "".join(json.dumps({"input": row["input"]}) + "\n" for row in task.rows(30))
    )
    add_files(form.workspace, [(path.name, path.read_bytes())], History())
    assert "Add inputs with right answers" in form.rerun().text
    (labels := default_file("trip")).parent.mkdir(exist_ok=True)
    labels.write_text("".join(json.dumps(row) + "\n" for row in task.rows(24)))
    assert "The difference is real" in finish(form.rerun().click("Start")).text
