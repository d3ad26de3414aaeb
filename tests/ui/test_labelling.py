"""Wrong values on every page, and writing right answers."""

import csv
import io
import json
import re
from dataclasses import replace

import pytest

from tests.support.experiments_page import design, finish
from tests.support.playground_page import SCORE
from tests.support.runs import GOOD, VALUE, send
from tests.support.tables import table_row
from workbench import History, Recipe, Report, evaluate
from workbench.paths import home

__all__ = ["design"]

pytestmark = pytest.mark.slow


def grid(tab):
    """For each row, its input and what each variant's cell says."""
    rows = re.findall(r'<tr><th scope="row"><div>(.*?)</div>(.*?)</tr>', tab.component("Grid")[1]["html"])
    return {text: re.findall(r'aria-label="(.*?)"', cells) for text, cells in rows}


def open_cell(tab, row=0, column=0):
    cells = tab.component("Grid")[1]["html"].split('<th scope="row">')[row + 1]
    return tab.trigger("Grid", "open", re.findall(r'data-run="(.*?)"', cells)[column])


def do(tab, action, **more):
    run = tab.component("Right answer")[1]["run"]
    return tab.trigger("Right answer", "event", {"id": action, "do": action, "run": run} | more)


def close(tab):
    tab.workspace.experiments.open_run = None
    return tab.rerun()


@pytest.fixture
def dataset(tmp_path):
    """Twelve inputs whose right score is 7, and two with no label."""
    path = tmp_path / "scores.csv"
    rows = [f"{n:03};Text {n} gets 7.;7" for n in range(12)] + ["012;Surely 7.;", "013;No number.;"]
    path.write_text("\n".join(["id;input;expected.score", *rows, ""]))
    return path


@pytest.fixture
def results(design, server, dataset):
    """Variant A always answers 7. B, which is not shown the schema, answers a valid 8, except once."""
    tab = design([]).set("Inputs", "From a file")
    tab.widget("Dataset").options.append(str(dataset))
    tab.set("Dataset", str(dataset))
    server.default = lambda request: json.dumps(
        {"score": 7 if re.search("integer|Surely", str(request["messages"])) else 8}
    )
    return finish(tab)


def test_it_opens_on_the_grid_and_on_right(results):
    assert 'The difference is real "B: no schema" was right less often' in results.text
    assert "A: baseline<br><b>100% right</b>" in results.component("Grid")[1]["html"]
    assert grid(results)["Text 0 gets 7."] == ["Right", "Wrong: score: 8, expected 7"]
    assert len(grid(results.set("Show", "Wrong"))) == 12
    assert len(grid(results.set("Show", "Variants differ"))) == 13
    assert list(grid(results.set("Show", "Unlabelled"))) == ["No number.", "Surely 7."]
    assert grid(results)["No number."] == ["Doubtful: score"] * 2


@pytest.mark.parametrize("measure", ["right", "f1", "first_try"])
def test_the_page_its_export_and_a_notebook_give_one_verdict(results, measure):
    do(open_cell(results, row=12, column=1), "accept")
    tab = close(results)
    tab.workspace.experiments.measure = measure
    report = Report.from_history(experiment=tab.workspace.experiments.experiment_id)
    [comparison] = replace(report, measure=measure).comparisons.values()
    verdict, _, evidence = comparison.sentence.partition(": ")
    export = tab.rerun().download("Export as HTML").decode()
    assert f"{verdict} {evidence}" in tab.text
    assert verdict in export
    assert evidence.replace('"', "&quot;") in export
    tab.set("View", "Statistics")
    for line in ("Every field right", "F1", "score"):
        assert table_row(tab.html, line) == table_row(export, line)
    assert table_row(export, "F1") == ["100.0%", "7.7%"]
    assert "Wrong in 1 of 1 field." in export


def test_the_page_shows_the_figures_that_evaluate_reports(open_tab, server, dataset):
    server.default = lambda request: json.dumps(
        {"score": 1 if "1" in request["messages"][-1]["content"] else 7}
    )
    recipes = {
        "a": Recipe.from_yaml(SCORE),
        "b": Recipe.from_yaml(SCORE).edit({"schema.properties.score.maximum": 5}),
    }
    dataset.write_text("\n".join(dataset.read_text().splitlines()[:13]))
    report = evaluate(recipes, dataset, model="m", base_url=server.url, history=History(), progress=False)
    tab = open_tab("experiments").set("View", "Statistics")
    assert [cell.split()[0] for cell in table_row(tab.html, "Every field right")] == ["75.0%", "0.0%"]
    assert table_row(tab.html, "F1") == [f"{variant.f1:.1%}" for variant in report.variants]
    assert dataset.name in tab.text


def test_accepting_correcting_and_undoing_change_only_the_label_and_send_nothing(results, dataset, server):
    before, sent = dataset.read_text(), len(server.requests)
    tab = open_cell(results.set("Show", "Unlabelled"))
    assert "Input 1 of 2" in tab.text
    do(tab, "correct", texts={"0": "many"})
    assert "Not saved. score" in tab.component("Right answer")[1]["error"]
    assert "Input 2 of 2" in do(tab, "correct", texts={"0": "3"}).text
    do(tab, "accept")
    assert dataset.read_text() == before.replace("number.;", "number.;3").replace("Surely 7.;", "Surely 7.;7")
    assert "Input 1 of 2" in do(do(tab, "undo"), "undo").text
    assert (dataset.read_text(), len(server.requests)) == (before, sent)


def test_an_event_for_a_run_that_has_left_the_screen_is_ignored(results, dataset):
    tab, before = open_cell(results.set("Show", "Unlabelled")), dataset.read_text()
    earlier = tab.component("Right answer")[1]["run"]
    do(do(tab, "next"), "accept", run=earlier)
    assert dataset.read_text() == before


def test_a_changed_label_or_tolerance_rescores_old_runs_on_every_page(results, dataset, server):
    sent = len(server.requests)
    dataset.write_text(dataset.read_text().replace("Text 0 gets 7.;7", "Text 0 gets 7.;8"))
    assert grid(results.rerun())["Text 0 gets 7."] == ["Wrong: score: 7, expected 8", "Right"]
    results.write("Scoring of the working recipe", "$.score: {within: 1}")
    assert grid(results)["Text 0 gets 7."] == ["Right", "Right"]
    assert "scored by the working recipe's settings" in results.text
    assert "No run matches." in results.go("history").set("Outcome", "wrong").text
    assert "The 24 that have a right answer match it." in results.go("failures").text
    assert len(server.requests) == sent


def test_history_marks_lists_and_exports_wrong_runs(results):
    tab = results.go("history").set("Outcome", "wrong")
    rows = tab.component("Runs")[1]["rows"]
    assert (len(rows), all("✗ wrong" in row and "expected 7" in row for row in rows)) == (12, True)
    assert "Wrong in 1 of 1 field. Valid as sent." in tab.text
    assert "Wrong in 1 of 1 field." in tab.download("HTML").decode()
    exported = list(csv.DictReader(io.StringIO(tab.download("CSV").decode("utf-8-sig"))))
    assert {(row["right"].lower(), row["wrong_fields"]) for row in exported} == {
        ("false", "score: 8, expected 7")
    }


def test_failures_ranks_a_wrong_field_beside_rejections(results, server):
    recipe = Recipe.from_yaml(SCORE).edit({"model.name": "scripted", "retry.attempts": 1})
    send(server, "not json", recipe=recipe, history=History())
    tab = results.go("failures")
    assert "Top failure · score: wrong value In 41% of the replies (12)" in tab.text
    assert "✗ wrong 12" in tab.text
    assert "whole reply: no answer" in tab.app.get("plotly_chart")[0].proto.spec
    assert table_row(tab.click("See the replies").html, "score") == ["wrong", "8", "7"]


def test_a_value_in_history_becomes_a_right_answer_in_one_action(open_tab, server):
    send(server, '{"score": 1, "note": "좋아요"}', history=History())
    send(server, GOOD, history=History())
    tab = do(open_tab("history"), "accept")
    assert json.loads((home() / "datasets" / "small.jsonl").read_text()) == {
        "input": "I go.",
        "expected": VALUE,
    }
    assert ["✗ wrong" in row for row in tab.component("Runs")[1]["rows"]] == [False, True]
    assert not any("✗ wrong" in row for row in do(tab, "remove").component("Runs")[1]["rows"])


def test_a_dataset_that_is_gone_or_unreadable_is_named_and_stored_labels_are_used(results, dataset):
    dataset.write_text("nothing;useful\n1;2\n")
    assert "The labels in scores.csv are not used" in results.rerun().text
    dataset.unlink()
    assert "scores.csv is gone." in results.rerun().text
    assert grid(results)["Text 0 gets 7."] == ["Right", "Wrong: score: 8, expected 7"]
