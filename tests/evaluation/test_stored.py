"""`Report.from_history`, where its right answers come from, and variants that differ in their model."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support.server import Fail
from workbench import History, Recipe, Report, WorkbenchError, evaluate, run
from workbench.files.labels import write_label
from workbench.history.labels import Labels, default_file
from workbench.recipes.near_copies import with_learned
from workbench.replaying.frames import frames_of, without_learned

pytestmark = pytest.mark.usefixtures("write")

TOWNS = ["Ely", "York", "Bath", "Leeds"]
UNLABELLED = [{"input": town} for town in TOWNS]
ROWS = [{"input": town, "expected.city": town} for town in TOWNS]


def scripted_model(request):
    """The model `big` is always right. Any other is right only about Ely."""
    town = request["messages"][-1]["content"]
    return json.dumps({"city": town if request["model"] == "big" else "Ely", "day": "today"})


@pytest.fixture
def send(server):
    server.default = scripted_model
    return lambda recipes="weather.yaml", rows=ROWS, **options: evaluate(
        recipes, rows, **{"model": "small", "base_url": server.url, "progress": False} | options
    )


@pytest.fixture
def run_all(server):
    server.default = scripted_model
    return lambda rows: [
        run("weather.yaml", row, model="small", base_url=server.url, history=History()) for row in rows
    ]


def right(**filters):
    return [variant.right for variant in Report.from_history(**filters).variants]


def test_each_model_of_a_list_is_a_variant_with_its_name(send):
    report = send(model=["small", "big"])
    assert [(each.name, each.right) for each in report.variants] == [("small", 0.25), ("big", 1)]
    assert (right(), right(model="big"), right(recipe="weather", variant="small")) == ([0.25, 1], [1], [0.25])
    two = send({"a": "weather.yaml", "b": "weather.yaml"}, model=["small", "big"])
    assert [each.name for each in two.variants] == ["a: small", "a: big", "b: small", "b: big"]
    assert "small" in str(send()).splitlines()[1]


@pytest.mark.parametrize(("model", "words"), [([], "list of names"), (["a", "a"], "a is given twice")])
def test_a_bad_list_of_models_is_refused(send, model, words):
    with pytest.raises(WorkbenchError, match=words):
        send(model=model)


def test_two_states_of_one_recipe_are_two_variants(send):
    send()
    send(model="big")
    assert [each.name for each in Report.from_history(recipe="weather").variants] == [
        "weather",
        "weather (big)",
    ]


def test_no_matching_run_is_an_error_and_stored_runs_pass_no_gate(send):
    with pytest.raises(WorkbenchError, match=r"No run in .* matches"):
        Report.from_history()
    send(model="big")
    with pytest.raises(AssertionError, match="fresh=True"):
        Report.from_history().require(fail_under=50)


def test_a_dataset_given_as_labels_scores_runs_that_had_none(run_all, write):
    run_all(UNLABELLED)
    assert (right(), Report.from_history().measure) == ([None], "first_try")
    assert (
        right(labels=ROWS)
        == right(
            labels=write("labels.csv", "input,expected.city\nEly,Ely\nYork,York\nBath,Bath\nLeeds,Leeds")
        )
        == [0.25]
    )


def test_labels_take_the_recipes_spelling_and_are_refused_if_none_applies(server):
    server.default = '{"city": "Ely"}'
    recipe = Recipe.load("weather.yaml").edit({"prompt.user": "{{ town_name }}"})
    run(recipe, {"town_name": "Ely"}, model="m", base_url=server.url, history=History())
    assert right(labels=[{"Town Name": "Ely", "expected.city": "Ely"}]) == [1]
    with pytest.raises(WorkbenchError, match="no right answer for any of these runs"):
        right(labels=[{"town_name": "York", "expected.city": "York"}])


def test_every_output_says_how_many_runs_were_reused_and_how_old(send, tmp_path):
    send()
    old = History(tmp_path / "old.sqlite")
    started = datetime.now(UTC) - timedelta(days=3, hours=1)
    old.add(*(replace(History().get(row.id), started=started) for row in History().search()))
    report = send(history=old)
    stored = Report.from_history(old, experiment=old.experiments()[0].id)
    for output in (str(report), report._repr_html_(), str(stored)):
        assert "Reused 4 of 4 runs from the history, the oldest 3 days old." in output
    assert report.variants[0].to_dict()["oldest_reused"] == started.isoformat(timespec="seconds")


def test_an_input_that_failed_once_and_was_answered_later_is_not_left_out(send, server):
    server.say(Fail(400, "Too long."))
    assert len(send().variants[0].left_out) == 1
    assert "Too long." in Report.from_history().variants[0].left_out[0].reason
    send()
    assert Report.from_history().variants[0].left_out == []


def test_rows_that_a_recipe_learned_from_and_their_near_copies_count_nowhere(send, server):
    plain = Recipe.load("weather.yaml")
    taught = with_learned(plain.edit({"name": "taught"}), ROWS[1:3])
    rows = [*ROWS, {"input": "Re: YORK", "expected.city": "York"}]
    report = send([plain, taught], rows)
    assert [(each.inputs, each.right) for each in report.variants] == [(5, 0.2), (2, 0.5)]
    assert (report.comparisons["taught"].inputs, right()) == (2, [0.2, 0.5])
    assert "Not counted for taught: 3 inputs" in str(report)
    assert frames_of(History(), filters={"recipe": "taught"}).scored_count == 2
    charted = without_learned(
        frames_of(History(), filters={"recipe": "taught"}), History(), {"recipe": "taught"}
    )
    assert (len(charted.replies), charted.learned_runs) == (2, 3)
    listed = Labels().scored_rows(History(), {"recipe": "taught"})
    opened = [Labels().score(History().get(id)) for id in listed["id"]]
    assert (listed["score"], len(list(filter(None, opened)))) == (opened, 2)
    sent = len(server.requests)
    with pytest.raises(AssertionError, match="nothing was scored"):
        send(taught, ROWS[1:3], fresh=True).require(fail_under=10)
    assert len(server.requests) == sent


def test_a_tables_own_answers_win_over_labels_that_were_made_without_it(send):
    for row in UNLABELLED:
        write_label(default_file("weather"), row, {"city": "Ely", "day": "today"})
    assert send().variants[0].right == 0.25
    assert right() == [0.25]


def test_a_correction_replaces_only_the_answer_that_it_corrects(send):
    send()
    recipe, york = Recipe.load("weather.yaml"), ROWS[1]
    [cells] = Labels().key_for(recipe).cells_to_label(york)
    write_label(default_file("weather"), cells, {"city": "Ely", "day": "today"})
    assert right() == [0.5]
    again = send()
    assert (again.variants[0].right, right(), "corrected in the app: 1" in str(again)) == (0.5, [0.5], True)
    newer = york | {"expected.city": "New York"}
    corrected, kept = Labels().with_labels(recipe, [york, newer])
    assert (corrected, kept) == ({"input": "York", "expected": '{"city": "Ely", "day": "today"}'}, newer)


def test_a_label_is_found_however_its_file_spells_the_input(send, write):
    path = Path(write("towns.csv", "id,input,expected.city\n1,Ely,Ely\n2,York,York\n"))
    send(rows=path)
    path.write_text("note,input,expected.city\nx, York ,Ely\ny,Ely,Ely\n")
    assert right() == [1]


def test_an_input_has_one_right_answer_the_newest(send):
    corrected = [row | {"expected.city": "Ely", "id": number} for number, row in enumerate(ROWS)]
    send()
    assert [send(rows=corrected, fresh=True).variants[0].right] == right() == [1]
    assert not frames_of(History()).wrong_scores
    assert right(labels=ROWS) == [0.25]
