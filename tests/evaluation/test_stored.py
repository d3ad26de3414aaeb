"""`Report.from_history`, where its right answers come from, and variants that differ in their model."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel

from tests.support.frames import frames_of
from tests.support.server import Fail
from workbench import History, Recipe, Report, WorkbenchError, evaluate, replay, run, suggest
from workbench.evaluation.columns import experiment_of
from workbench.evaluation.versions import list_versions
from workbench.exports.runs import runs_jsonl
from workbench.files.labels import write_label
from workbench.history.labels import Labels, default_file
from workbench.recipes.near_copies import with_learned
from workbench.recipes.versions import lineage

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


def test_one_recipe_under_two_names_is_one_variant(send):
    send()
    send(model=["small", "big"], fresh=True)
    assert [variant.name for variant in Report.from_history().variants] == ["weather", "big"]


def test_a_version_is_not_described_against_a_model_that_was_only_compared(send):
    send(model=["small", "big"])
    send(Recipe.load("weather.yaml").edit({"prompt.instructions": "Name the town."}))
    assert (
        list_versions(History(), "weather", Labels(History()))[-1].changes == "from v1: instructions edited"
    )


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
    for recipe in (None, taught):
        charted = frames_of(History(), recipe=recipe, filters={"recipe": "taught"})
        assert (len(charted.replies), len(charted.scores), charted.learned_runs) == (2, 2, 3)
    ids = [row.id for row in History().search(recipe="taught")]
    opened = {id: score for id in ids if (score := Labels().score(History().get(id)))}
    assert (Labels().scores(History(), ids), len(opened)) == (opened, 2)
    replayed = replay(History(), filters={"recipe": "taught"})
    assert (replayed.total, len(replayed.frame()), suggest(History(), recipe=taught).total) == (2, 2, 2)
    assert "Not counted: 3 runs" in replayed.caveats[0]
    # The plain recipe's runs count for it, but not in a figure about the one that learned their inputs.
    assert (replay(History()).total, replay(History(), recipe=taught).total) == (7, 4)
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
    key = Labels().key_for(recipe)
    assert (key.answer(york), key.answer(newer)["city"]) == ({"city": "Ely", "day": "today"}, "New York")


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


def verdicts_on_york(history):
    """Whether its first run is right: opened, listed, exported, reported, charted and replayed."""
    first = next(row for row in reversed(history.search(limit=None)) if "York" in row.input)
    labels = Labels(history)
    scores = [
        labels.score(history.get(first.id)),
        labels.scores(history, [first.id]).get(first.id),
        Report.from_history(history, id=first.id).variants[0].results[0].score,
        frames_of(history).scores.get(f"{first.id}/1"),
    ]
    verdicts = {score and score.right for score in scores}
    verdicts.add(json.loads(runs_jsonl(history, id=first.id))["right"])
    is_wrong = "wrong" in replay(history, filters={"id": first.id}).frame("mistakes")["verdict"].to_list()
    assert is_wrong == (False in verdicts)
    return verdicts


@pytest.mark.parametrize("fresh", [True, False])
def test_an_old_run_is_scored_by_a_label_that_was_corrected_since(send, fresh):
    send()
    assert verdicts_on_york(History()) == {False}
    send(rows=[row | {"expected.city": "Ely"} for row in ROWS], fresh=fresh)
    assert verdicts_on_york(History()) == {True}


@pytest.mark.parametrize(("cell", "verdict"), [("Ely", True), ("", None)])
@pytest.mark.parametrize("is_file_first", [True, False])
def test_an_old_run_follows_a_file_that_was_saved_since(send, write, cell, verdict, is_file_first):
    path = Path(write("towns.csv", "input,expected.city\nEly,Ely\nYork,York\n"))
    for rows in (path, ROWS) if is_file_first else (ROWS, path):
        send(rows=rows, fresh=True)
    path.write_text(f"input,expected.city\nEly,Ely\nYork,{cell}\n")
    assert verdicts_on_york(History()) == {verdict}
    assert [json.loads(line)["right"] for line in runs_jsonl(History(), text="york").splitlines()] == [
        verdict
    ] * 2


def test_failures_and_the_report_agree(send, server):
    server.say("no", "no", "no", "no", '{"city": "Bath", "day": "today",}')
    send(model=["small", "big"], rows=[*ROWS, *ROWS[:2], {"input": "Hull"}])
    send(model="big")  # Copies of reused runs.
    report, frames = Report.from_history(), frames_of(History())
    results = [result for variant in report.variants for result in variant.results]
    endings = frames.replies[frames.replies["attempt"] == 1]
    assert dict(zip(endings["run"], endings["outcome"], strict=True)) == {
        r.run_id: r.outcome for r in results
    }
    wrong = {each.run_id for each in results if each.is_wrong and not each.why_invalid}
    assert {id.partition("/")[0] for id in frames.wrong["reply"]} == wrong != set()


def test_a_namesake_of_an_example_has_its_own_labels_and_versions(send):
    example, own = Recipe.load("booking"), Recipe.load("weather.yaml").edit({"name": "booking"})
    evaluate(example, "booking", limit=2, progress=False)
    send(own)
    assert [Labels().key_for(each).file.name for each in (example, own)] == [
        "booking_example.jsonl",
        "booking.jsonl",
    ]
    for recipe in (example, own):
        [version] = list_versions(History(), lineage(recipe), Labels(History()))
        assert (version.name, version.recipe.json_schema) == ("v1", recipe.json_schema)
    assert (
        experiment_of("id", [own.edit({"model.temperature": 1})], ROWS, History(), Labels()).variants[0].name
        == "v2"
    )


def test_a_stored_run_is_scored_by_what_the_class_made_of_it(send):
    class Loud(BaseModel):
        city: Annotated[str, AfterValidator(lambda city: f"{city}!")]
        unit: str = "C"

    send(rows=[{"input": "Ely", "expected": {"city": "Ely!", "unit": "C"}}], schema=Loud).require(
        fail_under=100
    )
    assert Report.from_history().variants[0].right == 1


def test_copying_one_of_two_rows_that_disagree_changes_no_figure(send):
    rows = [ROWS[0], ROWS[0] | {"expected.city": "York"}]
    for table in (rows, [*rows, rows[0]], [*rows, rows[1]]):
        [variant] = send(rows=table).variants
        assert (variant.right, variant.f1, variant.f1_as_parsed) == (0.5, 0.5, 0.5)
