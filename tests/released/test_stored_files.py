"""Files that the first release stored still open, with nothing lost."""

from pathlib import Path

import pytest

from tests.released.recorded import read_json, without_new_keys
from workbench import History, Recipe, replay, run
from workbench.replaying.samples import pinned

pytestmark = pytest.mark.usefixtures("released")

GOOD = '{"title": "Outage", "priority": "high"}'


def test_the_history_lists_the_same_runs():
    recorded = read_json("history.json")["search"]
    rows = [{name: getattr(row, name) for name in recorded[0]} for row in History().search(limit=None)]
    assert without_new_keys(rows, recorded) == recorded
    outcomes = {"valid", "repaired", "retried", "fallback", "failed", "error", "cancelled"}
    assert {row["outcome"] for row in rows} == outcomes


def test_every_run_reads_back_whole():
    history = History()
    for id, recorded in read_json("history.json")["runs"].items():
        assert without_new_keys(history.get(id).to_dict(), recorded) == recorded


def test_every_experiment_reads_back_and_can_be_resumed():
    history = History()
    assert history.experiments()
    for row in history.experiments():
        stored = history.experiment(row.id)
        assert (stored.name, stored.size) == (row.name, row.variants * row.inputs * row.repeats)
        assert history.finished_runs(row.id).keys() <= set(stored.keys)
        assert history.latest_like(stored) == row.id


def test_the_history_can_be_searched_replayed_and_changed():
    history, runs = History(), read_json("history.json")["runs"]
    assert [row.outcome for row in history.search(text="서버 중단")] == ["repaired", "repaired"]
    assert history.count(variant="warm") == 2
    assert history.count(finished=False) == 3
    assert replay(history).total == sum(len(each["attempts"]) for each in runs.values())

    added = run("grading", "A new run.", history=history)
    assert history.get(added.id).value == added.value
    assert history.delete(list(runs)) == len(runs)
    assert [row.id for row in history.search()] == [added.id]


@pytest.mark.parametrize("name", ["ticket", "every-key", "grading", "trading", "digest"])
def test_a_recipe_means_the_same_and_saving_it_changes_nothing(name):
    path = Path(f"recipes/{name}.yaml")
    before = path.read_bytes()
    recipe = Recipe.load(path)
    assert recipe.to_dict() == read_json("recipes.json")[path.name]
    assert not recipe.pipeline().repair("No answer.").ok
    recipe.save(path)
    assert path.read_bytes() == before


def test_an_edited_recipe_keeps_its_comments():
    path = Path("recipes/ticket.yaml")
    before = path.read_text(encoding="utf-8")
    Recipe.load(path).edit({"name": "support"}).save(path)
    assert path.read_text(encoding="utf-8") == before.replace("name: ticket", "name: support")


def test_pinned_samples_keep_their_verdicts():
    samples = {sample.title: sample for sample in pinned()}
    assert samples.keys() == {"valid", "repaired", "not in the enum", "cut off", "no answer"}
    for sample in samples.values():
        recorded = read_json(f"home/samples/{sample.id}.json")
        assert (sample.text, sample.expect) == (recorded["text"], recorded["expect"])
        trace = sample.load_recipe().pipeline().repair(sample.text, sample.finish_reason)
        verdict = {"value": trace.value} if trace.ok else {"reject": trace.problems[0].cause}
        assert verdict == recorded["expect"]


def test_endpoint_settings_still_shape_the_request(server, monkeypatch):
    settings = Path("home/endpoints.yaml")
    settings.write_text(settings.read_text().replace("http://gpu.example.test:8000/v1", server.url))
    monkeypatch.setenv("GPU_BOX_API_KEY", "dummy")
    server.say(GOOD)
    assert run("recipes/ticket.yaml", "The site is down.", model="gpu-box/small").outcome == "valid"
    [request] = server.requests
    assert (request.path, request["model"]) == ("/v1/responses", "small")
    assert request.headers["authorization"] == "Bearer dummy"
    assert not request.get("stream")
