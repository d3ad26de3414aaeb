import json

import pytest

from tests.support.playground import SCORE
from tests.support.server import Fail
from tests.support.tables import table_row
from workbench import History, Recipe
from workbench.running.jobs import find_job

pytestmark = pytest.mark.slow

SEVEN = '{"score": 7}'


@pytest.fixture
def design(open_tab, server):
    """The form, on the `score` recipe and the test's server. Variant B starts without the schema section."""

    def design(inputs, repeats=1, recipe=SCORE):
        server.default = SEVEN
        tab = open_tab("experiments")
        tab.workspace.open_recipe(Recipe.from_yaml(recipe))
        tab.open("New experiment").set("Provider", "Base URL").set("Base URL", server.url)
        tab.set("Model", "scripted").set("Inputs", "Typed").set("Repeats", repeats)
        return tab.write("Typed inputs", "\n".join(inputs))

    return design


def finish(tab, button="Start"):
    tab.click(button)
    assert find_job(tab.workspace.experiments.experiment_id).wait(30)
    return tab.rerun()


def set_on_card(tab, number, label, value):
    tab.widgets(label)[number].set_value(value)
    return tab.rerun()


def test_it_opens_on_the_recordings_with_intervals_and_a_verdict(open_tab):
    tab = open_tab("experiments")
    assert "Unedited replies of HuggingFaceTB" in tab.text
    assert "over 20 inputs" in tab.text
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
    tab.upload("Table of inputs", "\ufeffINPUT;Note\r\n007;a\r\n\r\nNA;b\r\n".encode(), "inputs.csv")
    assert "2 variants × 2 inputs × 1 repeat" in tab.text
    assert "<th>C: other-model, temperature 0.9</th>" in finish(tab).html
    sent = {
        (each["model"], each.get("temperature"), each["messages"][-1]["content"]) for each in server.requests
    }
    assert sent == {
        (*model, cell) for model in (("scripted", None), ("other-model", 0.9)) for cell in ("007", "NA")
    }
    assert "C: other-model" in tab.download("Export as HTML").decode()


def test_an_uploaded_table_that_a_reload_dropped_is_asked_for_by_name(design):
    tab = design([]).set("Inputs", "From a file").upload("Table of inputs", b"input\na\n", "mine.csv")
    assert "Upload mine.csv again." in tab.reload().alerts[0]


def test_the_demo_is_labelled_and_gives_no_claim(open_tab):
    tab = open_tab("experiments").open("New experiment")
    assert "The demo model plays scripted replies." in tab.text
    assert "they say nothing about any prompt or model" in finish(tab).text
    assert table_row(tab.html, "Valid as sent") == ["25%"] * 2
    assert table_row(tab.html, "Model calls") == ["scripted"] * 2


def test_a_key_typed_for_one_provider_is_not_offered_to_a_variant_at_another(open_tab):
    tab = set_on_card(open_tab("experiments").open("New experiment"), 1, "Model name", "groq/other")
    tab.set("Provider", "openai").set("API key", "not-a-real-key").set("Model", "some-model")
    assert "The key is for openai" in tab.alerts[0]
    assert not tab.widgets("Start")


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
