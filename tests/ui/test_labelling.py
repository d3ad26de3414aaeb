"""Wrong values on every page, and writing right answers."""

import csv
import io
import json
import re
from dataclasses import replace
from html import escape

import pytest

from tests.support.cli import workbench
from tests.support.experiments_page import design, finish
from tests.support.playground_page import SCORE, drop_files
from tests.support.runs import GOOD, VALUE, send
from tests.support.tables import table_row
from workbench import History, Recipe, Report, evaluate
from workbench.paths import home

__all__ = ["design"]

pytestmark = pytest.mark.slow

EFFECTS = ("fixed", "broke", "changed")


def grid(tab):
    """For each row, its input and what each variant's cell says."""

    def said(label):
        verdict, text, *_ = (*(part for part in label.split(" · ") if part not in EFFECTS), "")
        return verdict if verdict == "Right" else f"{verdict}: {text}"

    rows = tab.component("Grid")[1]["html"].split('<th scope="row">')[1:]
    labels = [re.findall(r'aria-label="(.*?)"', row) for row in rows]
    return {name.removeprefix("Input · "): list(map(said, cells)) for name, *cells, _answer in labels}


def open_cell(tab, row=0, column=0):
    cells = tab.component("Grid")[1]["html"].split('<th scope="row">')[row + 1]
    return tab.trigger("Grid", "open", re.findall(r'value="(.*?)"', cells)[column])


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
    tab = design([])
    tab.workspace.use_dataset(dataset)
    tab.rerun()
    server.default = lambda request: json.dumps(
        {"score": 7 if re.search("integer|Surely", str(request["messages"])) else 8}
    )
    return finish(tab)


def test_it_opens_on_the_grid_and_on_right(results):
    assert 'The difference is real "v2: no schema" was right less often' in results.text
    assert "v1<br><b>100% right</b>" in results.component("Grid")[1]["html"]
    assert grid(results)["Text 0 gets 7."] == ["Right", "Wrong, and differs: score: 7 → 8"]
    assert len(grid(results.set("Show", "Wrong"))) == 12
    assert len(grid(results.set("Show", "Variants differ"))) == 13
    assert list(grid(results.set("Show", "Unlabelled"))) == ["No number.", "Surely 7."]
    assert grid(results)["No number."][1] == "Unlabelled, and differs: score: 7 → 8"


def test_an_unlabelled_value_that_is_not_in_its_input_is_doubtful(design, server):
    tab = design(["A saw for 5.", "A drill for 5."], recipe=ORDER)
    tab.workspace.sheet.columns.clear()
    server.default = '{"total": 5, "note": "Deliver to Paris"}'
    assert grid(finish(tab.rerun()))["A saw for 5."] == ["Doubtful: note"]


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


def test_the_page_its_export_the_command_and_the_library_give_the_same_figures(open_tab, server, dataset):
    def answer(request):
        is_wrong = re.search(
            "[12]" if request["model"] == "small" else "11", request["messages"][-1]["content"]
        )
        return json.dumps({"score": 1 if is_wrong else 7})

    server.default = answer
    dataset.write_text(dataset.read_text() + "".join(f"{n};Text 1 gets 7.;7\n" for n in range(20, 25)))
    (recipe := dataset.with_name("score.yaml")).write_text(SCORE)
    models = ["--model", "small", "--model", "big", "--base-url", server.url]
    printed = workbench("evaluate", recipe, "--inputs", dataset, *models, "--json")
    report = Report.from_history()
    assert [each["right"] for each in printed.lines] == [8 / 12, 11 / 12]
    for line, variant in zip(printed.lines, report.variants, strict=True):
        assert line | variant.to_dict() == line
    assert printed.lines[1]["comparison"]["low"] == report.comparisons["big"].interval.low
    tab = open_tab("experiments").set("View", "Statistics")
    titles = {
        "Every field right": "right",
        "Precision": "precision",
        "F1": "f1",
        "Valid in the end": "usable",
    }
    for html in (tab.html, tab.download("Export as HTML").decode()):
        assert escape(report.comparisons["big"].sentence.partition(": ")[2]) in html
        for title, name in titles.items():
            shown = [cell.split()[0] for cell in table_row(html, title)]
            assert shown == [f"{each[name]:.1%}" for each in printed.lines]


def upload(design, table, recipe=SCORE):
    return drop_files(design([], recipe=recipe), {"inputs.csv": table.encode()})


def test_an_uploads_answers_win_over_earlier_labels_until_they_are_corrected(design):
    tab = close(do(open_cell(finish(upload(design, "input\none\ntwo\n"))), "accept"))
    assert grid(tab)["one"] == ["Right"] * 2
    tab = finish(upload(design, "input,expected.score\none,3\ntwo,7\n"))
    assert grid(tab)["one"] == ["Wrong: score: 7, expected 3"] * 2
    assert grid(close(do(open_cell(tab), "accept")))["one"] == ["Right"] * 2
    assert grid(close(do(open_cell(tab), "undo")))["one"] == ["Wrong: score: 7, expected 3"] * 2
    assert "1 labelled" in close(do(open_cell(tab), "remove")).text


def test_improve_searches_on_the_labels_that_were_made_in_the_grid(design):
    tab = open_cell(finish(upload(design, "input\n" + "".join(f"row {n}\n" for n in range(3)))))
    tab = close(do(do(tab, "accept"), "accept")).click("Search for a better prompt")
    assert "no right answers" not in tab.text
    assert re.search(r"\b2\b", tab.alerts[0])  # They are too few, and it says how many there are.


ORDER = """
name: order
schema:
  type: object
  properties:
    total: {type: number}
    note: {type: string}
    items: {type: array, items: {type: object, properties: {name: {type: string}}}}
  required: [total]
"""


@pytest.fixture
def order(open_tab, server, tmp_path):
    """An experiment on a file that labels only the second item's name, which the model gets wrong."""
    (path := tmp_path / "order.csv").write_text("input,expected.items.1.name\nSaw and drill,Drill\n")
    server.default = json.dumps({"total": 5, "note": "Urgent", "items": [{"name": "Saw"}, {"name": "Dril"}]})
    evaluate(Recipe.from_yaml(ORDER), path, model="m", base_url=server.url, progress=False)
    return open_tab("experiments"), path


def test_undo_restores_a_label_for_one_position_of_a_list(order):
    tab, path = order
    before = grid(tab)
    assert "Right answer · items: 1 row" in tab.component("Grid")[1]["html"]
    do(do(open_cell(tab), "accept"), "undo")
    [row] = csv.DictReader(path.read_text().splitlines())
    assert {name: cell for name, cell in row.items() if cell} == {
        "input": "Saw and drill",
        "expected.items.1.name": "Drill",
    }
    assert grid(close(tab)) == before


def test_a_required_field_cannot_be_labelled_as_not_given(order):
    tab = do(open_cell(order[0]), "json", text='{"total": null}')
    assert "total: the schema requires a value" in tab.component("Right answer")[1]["error"]


def test_a_rubric_gives_no_score_until_it_is_graded_on_the_page(results, server):
    results.write("Scoring of the working recipe", "$.score: {rubric: About the same.}")
    assert "v2: no schema<br><b>not graded yet</b>" in results.component("Grid")[1]["html"]
    assert "cannot be compared until every run is graded" in results.text
    server.default = '{"reason": "One apart.", "right": false}'
    assert "v2: no schema<br><b>0% right</b>" in results.click("Grade").component("Grid")[1]["html"]


def test_going_back_to_a_version_restores_its_model(design, server):
    tab = finish(design(["one"]))
    evaluate(tab.workspace.recipe, [{"input": "one", "expected.score": 7}], model="big", base_url=server.url)
    tab.open("Versions").click("Go back to v3")
    assert tab.workspace.recipe_as_sent.model.name == "big"
    assert table_row(tab.html, "v3 the recipe")


def test_accepting_correcting_and_undoing_change_only_the_label_and_send_nothing(results, dataset, server):
    before, sent = dataset.read_text(), len(server.requests)
    tab = open_cell(results.set("Show", "Unlabelled"))
    assert "Input 1 of 2" in tab.text
    do(tab, "correct", texts={'["score"]': "many"})
    assert "Not saved. score" in tab.component("Right answer")[1]["error"]
    assert "Input 2 of 2" in do(tab, "correct", texts={'["score"]': "3"}).text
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
    cells = grid(results.rerun())["Text 0 gets 7."]
    assert cells == ["Wrong: score: 7, expected 8", "Right, and differs: score: 7 → 8"]
    results.write("Scoring of the working recipe", "$.score: {within: 1}")
    assert [cell.startswith("Right") for cell in grid(results)["Text 0 gets 7."]] == [True, True]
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
    assert grid(results)["Text 0 gets 7."] == ["Right", "Wrong, and differs: score: 7 → 8"]


def test_the_rows_of_a_file_whose_encoding_was_chosen_can_be_labelled(design, tmp_path):
    (polish := tmp_path / "polish.csv").write_text("input\nŁódź gets 7.\nKraków too.\n", encoding="cp1250")
    tab = design([])
    tab.workspace.use_dataset(polish)
    do(open_cell(finish(tab.rerun().set("Encoding", "Windows-1250"))), "accept")
    assert grid(close(tab))["Łódź gets 7."] == ["Right", "Right"]
