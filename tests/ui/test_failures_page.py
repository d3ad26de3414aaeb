import io
import json
from zipfile import ZipFile

import pytest
import streamlit as st

from tests.support.playground import SCORE
from tests.support.runs import GOOD, SCHEMA, TOO_HIGH, send, small_recipe
from workbench import History, Recipe, run, suggest
from workbench.recipes.near_copies import with_learned

pytestmark = pytest.mark.slow

EDITOR = "Rules, checks and schema"
MISNAMED = [json.dumps({"score": n, "notes": f"Note {n}."}) for n in range(8)]
EXTRA = [json.dumps({"score": n, "note": "Fine.", "mood": "calm"}) for n in range(5)]


def log(replies, **more):
    return "".join(json.dumps({"text": reply, **more}) + "\n" for reply in replies).encode()


def import_log(tab, content, name="a.jsonl"):
    return tab.click("Import a log").upload("Log file", content, name)


def read_path(tab, path):
    tab.click("Import a log").widget("its path on this machine").set_value(str(path))
    return tab.click("Read")


def add_fix(tab, words):
    [card] = [
        node
        for node in tab.app._tree
        if "-fix-" in getattr(getattr(node, "proto", None), "id", "")
        and node.type != "button"
        and words in node.get("html")[0].value.partition("</b>")[0]
    ]
    card.button[0].click()
    return tab.rerun()


def exported(tab):
    files = ZipFile(io.BytesIO(tab.open("4 · Export").download("Download all")))
    return {name: files.read(name).decode() for name in files.namelist()}


def actions(tab):
    return [rule.action for rule in tab.workspace.recipe.rules]


@pytest.fixture
def two_mistakes(open_tab):
    """Step 2, on a log of 16 replies of which 8 need a rename and 5 a drop."""
    return import_log(open_tab("failures"), log([GOOD] * 3 + MISNAMED + EXTRA, schema=SCHEMA)).click(
        "Find fixes"
    )


def test_an_unclear_column_and_a_missing_schema_are_asked_for(open_tab, tmp_path):
    path = tmp_path / "export.csv"
    path.write_text('when;said\nMonday;"{""score"": 99, ""note"": ""x""}"\n')
    tab = read_path(open_tab("failures"), path)
    assert "Which column holds the replies?" in tab.text
    assert "With no schema, only the JSON syntax is checked" in tab.set("Column of replies", "said").text
    assert "Top failure · score: out of range" in tab.write("Schema or recipe", json.dumps(SCHEMA)).text
    assert "Top failure · score: out of range" in tab.reload().text


def test_a_file_that_is_not_there_gets_a_message_and_other_sources_still_work(open_tab, tmp_path):
    tab = read_path(open_tab("failures"), tmp_path / "none.jsonl")
    assert "Check the path." in tab.alerts[0]
    assert "80 replies" in tab.set("Replies from", "triage").text


def test_what_if_shows_what_breaks_and_changes_nothing_until_it_is_kept(open_tab):
    tab = import_log(open_tab("failures"), log([GOOD, TOO_HIGH], schema=SCHEMA)).open("3 · What if")
    assert "no result changes" in tab.text
    original = tab.editor(EDITOR)
    assert "ine " in tab.write(EDITOR, original + "\nrules: [{action: sett}]").alerts[0]
    tab.write(EDITOR, original.replace("maximum: 25", "maximum: 100").replace("minimum: 0", "minimum: 50"))
    broken, fixed = tab.component("Changed results")[1]["rows"]
    assert (">broken<" in broken, ">fixed<" in fixed) == (True, True)
    assert "Run an experiment to measure that." in tab.text
    assert "with no changes yet" in tab.open("4 · Export").text
    tab.open("3 · What if").click("Keep in the recipe").open("4 · Export")
    assert "minimum: 50" in tab.text_beside("wb-diff")


def test_it_opens_on_the_recordings_and_a_fix_survives_a_reload_and_can_be_undone(open_tab):
    tab = open_tab("failures")
    assert "Unedited replies of HuggingFaceTB" in tab.text
    assert len(tab.app.get("plotly_chart")) == 4
    assert "These replies are scripted" in tab.set("Replies from", "Example log").text
    tab.click("Find fixes").click("Add to recipe").reload()
    assert "Your changes are in the working recipe, trading." in tab.text
    assert "in place of grading" in tab.click("Undo").text
    assert not tab.widgets("Added")


def test_undo_takes_back_one_change_at_a_time_and_redo_restores_it(two_mistakes):
    tab = add_fix(add_fix(two_mistakes, "Rename"), "Drop").open("3 · What if")
    tab.write(EDITOR, tab.editor(EDITOR).replace("maximum: 25", "maximum: 30")).click("Keep in the recipe")
    tab.open("2 · Suggested fixes").click("Undo: schema edited")
    assert (tab.workspace.recipe.json_schema, actions(tab)) == (SCHEMA, ["rename", "drop"])
    assert actions(tab.click("Undo: Drop")) == ["rename"]
    assert actions(tab.click("Redo: Drop")) == ["rename", "drop"]


def test_the_charts_and_suggestions_follow_the_fixes(two_mistakes):
    tab = add_fix(two_mistakes, "Rename")
    assert "Rejected: 5 of 16" in tab.text
    tab.open("1 · What goes wrong")
    assert "Top failure · mood: forbidden key" in tab.text
    assert "Before your changes: 13 rejected, 3 valid." in tab.text


def test_unkept_text_survives_a_fix_and_both_are_kept(two_mistakes):
    tab = two_mistakes.open("3 · What if")
    text = tab.editor(EDITOR) + "\nrules: [{action: drop, path: $.mood, because: Unwanted}]  # Mine.\n"
    tab.write(EDITOR, text).open("2 · Suggested fixes")
    add_fix(tab, "Rename").open("3 · What if")
    assert tab.editor(EDITOR) == text
    assert "The recipe has changed since you started this text: rules edited." in tab.text
    assert "Accepted 3 → 16 of 16" in tab.text
    assert actions(tab.click("Keep in the recipe")) == ["drop", "rename"]


def test_a_repair_section_applies_and_a_prompt_section_is_refused(open_tab):
    schema = {"type": "object", "properties": {"ok": {"type": "boolean"}}}
    tab = import_log(open_tab("failures"), log(['{"ok": "yes"}'], schema=schema)).open("3 · What if")
    text = tab.editor(EDITOR)
    assert "Accepted 0 → 1 of 1" in tab.write(EDITOR, text + "\nrepair: {allow: [boolean_words]}").text
    assert (
        'cannot test a change to "prompt"'
        in tab.write(EDITOR, text + "\nprompt: {instructions: Hi}").alerts[0]
    )


def test_an_upload_survives_a_reload_and_after_a_restart_its_fixes_come_back_with_it(two_mistakes):
    tab = add_fix(two_mistakes, "Rename")
    files = exported(tab)
    assert exported(tab.reload()) == files
    st.cache_resource.clear()  # As a restart does.
    assert "Upload a.jsonl again." in tab.reload().text
    assert not tab.widgets("Download all")
    import_log(tab, log([GOOD] * 3 + MISNAMED + EXTRA, schema=SCHEMA))
    assert "with your changes" in tab.text
    assert exported(tab) == files


def test_runs_are_checked_by_their_own_recipe_not_by_a_working_recipe_of_the_same_name(open_tab, server):
    recipe = small_recipe(
        name="grading", rules=[{"action": "rename", "path": "$.notes", "to": "note", "because": "Typo."}]
    )
    for reply in MISNAMED[:3]:
        send(server, reply, recipe=recipe, history=History())
    tab = open_tab("failures").open("2 · Suggested fixes")
    assert (tab.workspace.recipe.name, "Nothing to suggest" in tab.text) == ("grading", True)
    assert Recipe.from_yaml(exported(tab)["grading.yaml"]) == recipe


def test_the_history_counts_scripted_runs_only_while_there_are_no_others(open_tab, server):
    run(Recipe.load("grading"), "I go.", history=History())
    tab = open_tab("failures")
    assert "These replies are scripted" in tab.text
    real = Recipe.load("grading").edit({"model.name": "real"})
    send(server, "no", "no", "no", recipe=real, history=History())
    assert "Scripted runs are left out." in tab.reload().text
    assert "3 replies" in tab.text


def test_a_valid_reply_from_the_history_becomes_a_worked_example(open_tab, server):
    for number in range(3):
        send(server, '{"note": "No score."}', GOOD, input=f"Hard {number}.", history=History())
    tab = add_fix(open_tab("failures").click("Find fixes"), "worked example")
    assert "input: Hard " in tab.click("Replay").open("4 · Export").text_beside("wb-diff")


def test_a_fix_for_playground_runs_is_exported_with_their_model(open_tab, server):
    server.default = '{"scores": 7}'
    tab = open_tab()
    tab.workspace.open_recipe(Recipe.from_yaml(SCORE))
    tab.rerun().set("Provider", "Base URL").set("Base URL", server.url).set("Model", "scripted").set(
        "Runs", 3
    )
    tab.click("Send").until(lambda: History().count(outcome="failed") == 3)
    tab.go("failures").click("Find fixes").click("Add to recipe").click("Replay")
    assert "Accepted 0 → 6 of 6" in tab.text
    assert "The recipes differ" not in tab.text
    recipe = Recipe.from_yaml(exported(tab)["score.yaml"])
    assert (recipe.model.name, len(recipe.rules)) == ("scripted", 1)


def test_the_exported_tests_stay_after_the_fixed_recipe_is_put_to_use(open_tab, server):
    for reply in MISNAMED[:3]:
        send(server, reply, recipe=small_recipe(retry__attempts=1), history=History())
    tab = add_fix(open_tab("failures").click("Find fixes"), "Rename")
    tests = exported(tab)["test_small.py"]
    send(server, GOOD, recipe=tab.workspace.recipe, history=History())
    assert exported(tab.rerun())["test_small.py"] == tests
    assert exported(open_tab("failures"))["test_small.py"] == tests


def test_the_export_says_how_to_install_and_which_rule_has_no_test(two_mistakes):
    tab = two_mistakes.open("3 · What if")
    tab.write(EDITOR, tab.editor(EDITOR) + "\nrules: [{action: drop, path: $.unseen, because: Unwanted}]")
    files = exported(tab.click("Keep in the recipe"))
    assert "No test covers: drop $.unseen." in tab.text
    assert all("structured-output-workbench" in text for text in (tab.text, files["run_a.py"]))


def test_fixes_stay_when_the_pasted_schema_is_edited(open_tab):
    tab = import_log(open_tab("failures"), log([GOOD, TOO_HIGH, *MISNAMED]))
    tab.set("Checked by", "I paste").write("Schema or recipe", json.dumps(SCHEMA))
    assert "Rejected: 1 of 10" in add_fix(tab.click("Find fixes"), "Rename").text
    looser = json.dumps(SCHEMA).replace('"maximum": 25', '"maximum": 100')
    assert "Rejected: 0 of 10" in tab.write("Schema or recipe", looser).text
    recipe = Recipe.from_yaml(exported(tab)["a.yaml"])
    assert (recipe.json_schema, len(recipe.rules)) == (json.loads(looser), 1)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_pasted_recipe_may_be_json(open_tab, indent):
    tab = import_log(open_tab("failures"), log([TOO_HIGH])).set("Checked by", "I paste")
    tab.write("Schema or recipe", json.dumps(small_recipe().to_dict(), indent=indent))
    assert "Top failure · score: out of range" in tab.text


@pytest.mark.parametrize("is_grounded", [True, False])
def test_the_export_says_which_of_the_users_data_it_holds(open_tab, server, is_grounded):
    rename = {"action": "rename", "path": "$.notes", "to": "note", "because": "Typo."}
    checks = [{"path": "$.note", "grounded": True}] if is_grounded else []
    server.say('{"score": 1, "notes": "Ada"}')
    recipe = small_recipe(rules=[rename], checks=checks)
    run(recipe, "Ada has asthma.", model="m", base_url=server.url, history=History())
    tab = open_tab("failures")
    holds_input = "asthma" in "".join(exported(tab).values())
    assert "The tests hold 1 saved reply" in tab.text
    assert ("pipeline.with_input(input_text)" in tab.text) == is_grounded
    assert holds_input == ("in full 1 input that a check or rule reads" in tab.text) == is_grounded


def test_fixes_and_what_if_count_no_learned_input_and_no_reply_to_an_earlier_schema(open_tab, server):
    def send_all(recipe, reply, inputs):
        server.default = reply
        for text in inputs:
            run(recipe, text, model="m", base_url=server.url, history=History())

    earlier = {"type": "object", "properties": {"mark": {"type": "integer"}}}
    send_all(small_recipe().edit({"schema": earlier}), '{"mark": 1}', ["one", "two", "three"])
    taught = with_learned(small_recipe().edit({"retry.attempts": 1}), [{"input": "seen before"}])
    send_all(taught, MISNAMED[0], ["seen before", "Fwd: Seen before", "red", "green", "blue"])
    tab = open_tab("failures")
    assert "6 replies" in tab.text
    assert "Not counted: 2 runs" in tab.text
    assert "Rejected: 3 of 3 replies" in tab.click("Find fixes").text
    assert "Fixes are tested on 3 of the 6 replies. Left out: 3" in tab.text
    assert "Accepted 0 → 3 of 3" in add_fix(tab, "Rename").open("3 · What if").text
    assert suggest(History(), recipe=taught).summary == "Rejected: 3 of 3 replies."
