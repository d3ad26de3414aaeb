import json
import threading

import pytest

from tests.support.experiments_page import SEVEN, design, finish
from tests.support.playground_page import SCORE
from tests.support.runs import small_experiment
from tests.support.server import Fail
from tests.support.tables import table_row
from workbench import History, Recipe
from workbench.recipes.saved import save

pytestmark = pytest.mark.slow

__all__ = ["design"]


def set_on_card(tab, number, label, value):
    tab.widgets(label)[number].set_value(value)
    return tab.rerun()


def test_it_opens_on_the_recordings_with_intervals_and_a_verdict(open_tab):
    tab = open_tab("experiments")
    assert "The replies are recorded" in tab.text
    assert "over 50 inputs" in tab.text
    tab.set("View", "Statistics")
    assert ["–" in cell for cell in table_row(tab.html, "Valid as sent")] == [True, True]
    assert table_row(tab.html, "Cost") == ["price unknown"] * 2


def test_waiting_for_the_endpoint_is_shown_as_waiting(design, server):
    tab = design(["one"])
    server.default = Fail(429, headers={"Retry-After": "9"})
    tab.click("Start").until(lambda: "0 of 2 runs done, 2 waiting" in tab.text)
    tab.click("Cancel").until(lambda: "No run has finished" in tab.text)


def test_variants_and_an_uploaded_table_reach_the_endpoint(design, server):
    tab = design([])
    assert tab.widget("Start").disabled
    tab.click("Add a variant")
    set_on_card(tab, 2, "Temperature", 0.9)
    set_on_card(tab, 2, "Model name", "other-model")
    tab.widgets("Remove")[1].click()
    tab.rerun().set("Inputs", "From a file")
    tab.upload("table of inputs", "\ufeffINPUT;Note\r\n007;a\r\n\r\nNA;b\r\n".encode(), "inputs.csv")
    assert "2 variants × 2 inputs × 1 repeat" in tab.text
    assert "<th>C: other-model, temperature 0.9<br>" in finish(tab).component("Grid")[1]["html"]
    sent = {
        (each["model"], each.get("temperature"), each["messages"][-1]["content"]) for each in server.requests
    }
    assert sent == {
        (*model, cell) for model in (("scripted", None), ("other-model", 0.9)) for cell in ("007", "NA")
    }
    assert "C: other-model" in tab.download("Export as HTML").decode()


def test_an_uploaded_table_that_a_reload_dropped_is_asked_for_by_name(design):
    tab = design([]).set("Inputs", "From a file").upload("table of inputs", b"input\na\n", "mine.csv")
    assert "Upload mine.csv again." in tab.reload().alerts[0]


def test_the_demo_is_labelled_and_gives_no_claim(open_tab):
    tab = open_tab("experiments").open("New experiment")
    assert "The demo model plays scripted replies." in tab.text
    assert "they say nothing about any prompt or model" in finish(tab).text
    tab.set("View", "Statistics")
    assert table_row(tab.html, "Valid as sent") == ["25.0%"] * 2
    assert table_row(tab.html, "Model calls") == ["scripted"] * 2


def test_a_key_typed_for_one_provider_is_not_offered_to_a_variant_at_another(open_tab):
    tab = set_on_card(open_tab("experiments").open("New experiment"), 1, "Model name", "groq/other")
    tab.set("Provider", "openai").set("API key", "not-a-real-key").set("Model", "some-model")
    assert "The key is for openai" in tab.alerts[0]
    assert not tab.widgets("Start", ["button"])


def test_a_rule_stays_switched_off_when_another_is_put_before_it(design):
    drop = {"action": "drop", "path": "$.x", "because": "Unwanted."}
    rename = {"action": "rename", "path": "$.s", "to": "score", "because": "Shortened."}
    tab = design(["one"], recipe=SCORE + f"rules: {json.dumps([drop])}")
    tab.app.checkbox[1].uncheck()
    tab.rerun().workspace.change_recipe(tab.workspace.recipe.edit({"rules": [rename, drop]}), "add a rule")
    experiment = History().experiment(finish(tab.rerun()).workspace.experiments.experiment_id)
    assert [[rule.action for rule in each.rules] for each in experiment.recipes] == [
        ["rename", "drop"],
        ["rename"],
    ]


def test_an_experiment_deleted_elsewhere_is_reported(design):
    tab = finish(design(["one"]))
    History().delete_experiment(tab.workspace.experiments.experiment_id)
    assert "The experiment that was open has been deleted." in tab.rerun().text
    assert not tab.widgets("Delete")


def test_a_misspelt_column_of_right_answers_blocks_the_start(design):
    tab = design([json.dumps({"input": "One.", "expected.scor": 7})])
    assert "Did you mean" in tab.alerts[0]
    assert not tab.widgets("Start", ["button"])


def test_the_form_names_equal_rows_and_the_smallest_difference(design):
    tab = design(["same"] * 9 + [f"Text {n}." for n in range(19)])
    assert "The 28 rows hold only 20 distinct inputs." in tab.text
    assert "20 inputs can show a difference of 30 points at best" in tab.text
    assert "The 28 rows hold only 20 distinct inputs." in finish(tab).text


def test_six_variants_may_differ_in_anything(design, server, tmp_path):
    tab = design(["one"])
    for _ in range(4):
        tab.click("Add a variant")
    other = Recipe.from_yaml(SCORE).edit({"name": "other", "prompt.instructions": "Another prompt."})
    path = save(other)
    cards = tab.workspace.experiments.cards_of(tab.workspace.draft.id)
    cards[1].settings["more"] = "schema.properties.score.maximum: 5\nretry: {attempts: 1}"
    cards[2].settings["recipe"] = str(path)
    cards[3].settings["more"] = "retry: {atempts: 1}"
    assert "atempts" in tab.rerun().alerts[0]
    cards[3].settings["more"] = ""
    experiment = History().experiment(finish(tab.rerun()).workspace.experiments.experiment_id)
    assert [variant.name for variant in experiment.variants][:3] == [
        "A: baseline",
        "B: other schema, retry attempts 1",
        "C: other",
    ]
    assert (History().count(), History().count(outcome="failed")) == (6, 1)
    assert sum("Another prompt." in each["messages"][0]["content"] for each in server.requests) == 1


def test_refused_inputs_are_named_once_however_often_it_is_resumed(design, server):
    tab = design(["one", "two", "too long", "four"])
    refusal = Fail(400, "The prompt is too long for this model.")
    server.default = lambda request: refusal if request["messages"][-1]["content"] == "too long" else SEVEN
    finish(finish(finish(tab), "Resume"), "Resume")
    assert "Left out: 2 runs that ended in an endpoint error" in tab.text
    [row, reason] = table_row(tab.html, "A: baseline")
    assert (row, "The prompt is too long for this model." in reason) == ("3: too long", True)
    assert "Left out of A: baseline: input 3" in tab.download("Export as HTML").decode()


def test_resume_sends_runs_that_were_deleted(design, server):
    tab = finish(design(["one", "two"]))
    History().delete(History().search(limit=1)[0].id)
    assert "Unfinished: 1 of 4 runs to go." in tab.rerun().text
    assert ("Unfinished" in finish(tab, "Resume").text, len(server.requests)) == (False, 5)


def test_an_experiment_that_another_program_runs_cannot_be_resumed(open_tab):
    history, experiment = History(), small_experiment(rows=6)
    history.save_experiment(experiment)
    with history.claim(experiment.id):
        tab = open_tab("experiments")
        assert "Another program" in tab.text
        assert (tab.widgets("Resume"), tab.widgets("Delete")) == ([], [])
    assert tab.rerun().widgets("Resume")


def test_another_tab_is_asked_before_it_cancels(design, open_tab, server):
    tab, released = design(["one"]), threading.Event()
    server.default = lambda request: released.wait(30) and SEVEN
    tab.click("Start")
    try:
        assert [each.label for each in tab.reload().widgets("Cancel")] == ["Cancel"]
        other = open_tab("experiments")
        assert "started in another tab" in other.text
        other.click("Cancel the other tab's experiment")
        tab.until(lambda: "It was cancelled." in tab.text)
    finally:
        released.set()
