"""The first screen: the ways in, and the example."""

import json

import pytest

from tests.support.experiments_page import finish
from tests.support.playground_page import SCORE, grid, open_recipe, press_in_grid, send, upload
from workbench import History, Report
from workbench.endpoints.demo import RECORDED_RECIPES
from workbench.optimization.api import SearchJob
from workbench.paths import user_folder

pytestmark = pytest.mark.slow

WAYS = ["Your documents", "A broken reply", "A schema or class", "A request", "A table of examples", "A log"]
TABLE = "id,message,team\n" + "".join(
    f"{n},Ticket number {n},{('sales', 'help')[n % 2]}\n" for n in range(24)
)


def connect(tab, server):
    return tab.set("Provider", "Base URL").set("Base URL", server.url).set("Model", "m")


def test_the_ways_in_are_shown_on_the_example_and_stay_under_new_or_open(new_user):
    tab = new_user()
    assert tab.workspace.recipe.name in RECORDED_RECIPES
    assert all(map(tab.widgets, WAYS))
    assert not any(map(tab.click("Hide").reload().widgets, WAYS))
    assert all(map(tab.click("New or open").widgets, WAYS))
    assert not any(map(new_user().click("New or open").click("grading").widgets, WAYS))


def test_send_plays_the_recorded_replies_and_an_edit_asks_for_a_model(new_user):
    tab = new_user()
    send(tab)
    assert not any(map(tab.widgets, WAYS))
    assert "% right" in grid(tab)[0][1]
    assert "recorded from smollm2" in press_in_grid(tab, "open").text
    runs = History().count()
    tab.write("Instructions", "Be exact.").click("Send")
    assert "no recorded reply" in tab.text
    assert History().count() == runs


def test_the_examples_results_have_a_verdict_and_differences_and_stay_out_of_the_history(new_user):
    tab = new_user("experiments")
    assert '"smollm2:360m" had lower F1 than "smollm2:1.7b"' in tab.text
    tab.workspace.experiments.choose("booking")
    tab.rerun()
    assert '"booking-nearest" had higher F1 than "booking"' in tab.text
    assert "Wrong · " in tab.component("Grid")[1]["html"]
    assert "time: 9am → Saturday" in tab.set("Show", "Unlabelled").component("Grid")[1]["html"]
    assert History().count() == 0


def test_documents_become_the_inputs_of_a_new_recipe(new_user):
    tab = new_user().click("Your documents").upload("Files to extract from", b"A memo.", "memo.txt")
    assert (tab.workspace.recipe.name, tab.workspace.start.way) == ("memo", None)
    assert "1 input" in tab.text
    assert "memo.txt" in tab.text


def test_a_recipe_that_shares_the_examples_name_gets_none_of_its_inputs_or_columns(new_user):
    tab = upload(new_user(), SCORE.replace("name: score", "name: invoices"))
    assert (tab.editor("input"), tab.workspace.sheet.columns) == ("Some text.", [])
    assert not any(map(tab.widgets, WAYS))
    open_recipe(tab, "invoices").write("Schema", "type: object").set("Recipe name", "bills")
    assert (len(grid(tab)), len(tab.workspace.sheet.columns)) == (21, 1)


def test_a_class_becomes_a_recipe_that_keeps_its_source(new_user):
    tab = new_user().click("A schema or class").write("Schema or class", "{").click("Make a recipe")
    assert tab.alerts
    source = "class Ticket(BaseModel):\n    urgent: bool"
    tab.write("Schema or class", source).click("Make a recipe")
    assert (tab.workspace.recipe.name, tab.editor("Schema")) == ("Ticket", source)


def test_a_pasted_log_is_opened_in_failures(new_user):
    log = "\n".join(json.dumps({"text": text}) for text in ("{'a': 1}", "No."))
    tab = new_user().click("A log").write("Or paste it", log).click("Read the pasted log").go("failures")
    assert tab.widget("Replies from").value == "log"


def test_a_table_leads_to_the_grid_and_on_to_a_search(new_user, server):
    server.default = '{"team": "sales"}'
    tab = new_user().click("A table of examples").upload("Upload the table", TABLE.encode(), "tickets.csv")
    assert '"help", "sales"' in tab.text
    tab.click("Score a first prompt")
    assert "Choose a real model for this recipe" in tab.text
    assert "24 inputs 24 labelled" in connect(tab.reload(), server).text
    assert "50% right" in finish(tab).text
    assert (user_folder() / "recipes" / "tickets.yaml").exists()

    tab.click("Search for a better prompt").set("Budget", 40).click("Start")
    assert SearchJob.find(tab.workspace.experiments.improve.search_id).wait(60)
    assert "What was tried" in tab.rerun().text


def test_a_table_without_answers_says_so_and_saves_nothing(new_user):
    tab = new_user().click("A table of examples").upload("Upload the table", b"input\nHello\n", "t.csv")
    assert "at least one column of right answers" in tab.alerts[0]
    assert not tab.widgets("Score a first prompt")
    assert tab.click("Use another table").widgets("Upload the table")


def test_a_new_recipe_inherits_no_labels_or_versions_even_after_a_rename(new_user, server):
    def start_from_memo(tab):
        tab.click("New or open").click("Your documents").upload("Files to extract from", b"Hi.", "memo-1.txt")
        send(connect(tab, server).write("Schema", "type: object"))
        return tab

    server.default = '{"score": 7}'
    first = start_from_memo(open_recipe(new_user(), "grading")).click("Accept as right")
    assert (first.workspace.recipe.name, "1 labelled" in first.text) == ("memo", True)
    assert "1 labelled" in first.set("Recipe name", "delivery").text
    assert first.set("Recipe name", "").workspace.recipe.name == "delivery"

    second = start_from_memo(open_recipe(new_user(), "grading"))
    assert (second.workspace.recipe.name, second.workspace.sheet.current.variant) == ("memo-2", "v1")
    assert "labelled" not in second.text
    assert Report.from_history(recipe="memo").variants[0].right == 1

    second.click("Accept as right").set("Recipe name", "delivery")
    assert second.workspace.recipe.name == "memo-2"
    assert "has labels of its own" in " ".join([*second.alerts, *second.toasts])
    assert first.set("Recipe name", "memo").workspace.recipe.name == "memo"


def test_empty_recipes_get_names_of_their_own_and_are_no_unsaved_work(new_user):
    tab = open_recipe(new_user(), "Empty recipe").write("Instructions", "Mine.")
    assert open_recipe(tab, "Empty recipe").workspace.recipe.name == "untitled-2"
    assert [each.draft.recipe.name for each in open_recipe(tab, "grading").workspace.unsaved] == ["untitled"]
    assert open_recipe(new_user(), "Empty recipe").workspace.recipe.name == "untitled-2"
