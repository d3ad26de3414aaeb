"""Many inputs and columns in the Playground, against a scripted server."""

import base64
import json
import re
import threading

import pytest
import streamlit as st

from tests.support.attachments import PNG
from tests.support.documents import docx, pdf, text_pdf
from tests.support.playground_page import (
    SCORE,
    add_lines,
    compare,
    downloaded,
    drop_files,
    grid,
    open_recipe,
    press_in_grid,
    refusal,
    send,
    start,
    upload,
)
from tests.support.server import Fail, Server
from workbench import History
from workbench.evaluation.versions import list_versions
from workbench.files.datasets import read_inputs
from workbench.files.labels import write_label
from workbench.history.labels import Labels, default_file
from workbench.paths import home
from workbench.running import jobs
from workbench.ui.workspace import recipe_file

pytestmark = pytest.mark.slow

ENDPOINTS = "format: 1\nendpoints:\n- name: first\n  base_url: {}\n- name: second\n  base_url: {}\n"
# For each input: its score under the first prompt, and under any other.
SCORES = {"fixed": (1, 7), "broke": (7, 2), "changed": (3, 4), "same": (7, 7), "invalid": (11, 5)}


def by_prompt(request):
    system, user = (message["content"] for message in request["messages"][:2])
    before, after = SCORES.get(user, (7, 7))
    return json.dumps({"score": before if system.startswith("Score the text.") else after})


@pytest.fixture
def tab(open_tab, server):
    tab = start(open_tab(), server)
    server.default = by_prompt
    labelled = [json.dumps({"input": name, "expected.score": 7}) for name in ("fixed", "broke")]
    return add_lines(tab, [*labelled, "changed", "same", "invalid"])


def test_the_heading_and_the_cells_say_what_an_edit_did(tab):
    send(tab)
    assert "Not sent yet: instructions edited." in tab.write("Instructions", "Be fair.").text
    send(tab)
    assert "Since v1: 2 fixed, 1 broke, 1 changed. 50% → 50% right, of 2 inputs." in tab.text
    assert [row[2] for row in grid(tab)[1:]] == [
        "✓ fixed score: 1 → 7",
        "✗ broke score: 7 → 2",
        "changed score: 3 → 4",
        "same",
        "fixed score: 5",
    ]
    assert "is 11" in grid(tab)[5][1]


def test_only_what_changed_is_paid_for(tab, server):
    send(tab)
    first = len(server.requests)
    send(tab)
    assert "Nothing has changed" in tab.toasts[-1]
    send(compare(tab, model="big"))
    assert {request["model"] for request in server.completions[first:]} == {"big"}
    assert "Reused 5 of 10 runs" in tab.text

    del server.requests[:]
    send(tab.click("Add inputs").write("Or type or paste", "Two\nlines").click("Add as one input"))
    assert [request["messages"][-1]["content"] for request in server.requests] == ["Two\nlines"] * 2
    send(tab, "Ask again for all")
    assert len(server.requests) == 2 + 2 * (first + 1)


def test_use_this_makes_a_column_the_recipe_and_keeps_later_edits(tab, server):
    send(compare(tab, model="big", temperature=0.5))
    press_in_grid(tab.write("Instructions", "Edited since."), "use - v2")
    saved = downloaded(tab)
    assert (saved.model.name, saved.model.temperature) == ("big", 0.5)
    assert (saved.prompt.instructions, tab.workspace.sheet.columns) == ("Edited since.", [])
    assert [(head.split()[0], "big" in head, "scripted" in head) for head in grid(tab)[0][1:]] == [
        ("v1", False, True),
        ("v2", True, False),
    ]
    send(tab)
    assert "Since v2: 2 fixed" in tab.text
    assert {each["model"] for each in server.requests if "Edited" in str(each)} == {"big"}


def test_the_heading_says_what_each_of_three_columns_did(tab, server):
    server.default = lambda request: '{"score": 7}' if request["model"] == "big" else by_prompt(request)
    send(compare(tab, model="big"))
    assert "With big: 2 fixed, 1 changed. 50% → 100% right, of 2 inputs." in tab.text
    send(tab.write("Instructions", "Be fair."))
    assert "Since v1: 2 fixed, 1 broke, 1 changed. 50% → 50% right, of 2 inputs." in tab.text
    assert "With big: 1 fixed, 2 changed. 50% → 100% right, of 2 inputs." in tab.text


def test_compare_offers_the_other_models_that_the_server_lists(tab, server):
    server.models = ["scripted", "big", "team/huge"]
    assert tab.click("Compare").widget("Other model").options == ["big", "team/huge"]
    send(tab.set("Other model", "team/huge").click("Add"))
    assert {each["model"] for each in server.completions} == {"scripted", "team/huge"}


def test_compare_asks_the_provider_that_the_key_was_typed_for(open_tab, server):
    home().mkdir(parents=True, exist_ok=True)
    with Server() as other:
        other.models = ["team/huge"]
        (home() / "endpoints.yaml").write_text(ENDPOINTS.format(server.url, other.url))
        tab = upload(open_tab(), SCORE + "model: {name: first/small}\n")
        tab.set("Provider", "second").set("API key", "the-second-key").click("Compare")
        tab.set("Other model", "team/huge").click("Add")
    assert tab.workspace.sheet.columns[0].changes == {"model.name": "second/team/huge"}
    assert (server.requests, other.requests[0].headers["authorization"]) == ([], "Bearer the-second-key")


def test_files_dropped_on_the_example_can_be_taken_back(new_user):
    tab = new_user()
    example = grid(tab)
    for _ in range(2):
        drop_files(tab, {"a.txt": b"A letter.", "b.txt": b"A memo."})
        assert "2 inputs" in tab.text
        assert "The files took the place of the earlier inputs." in tab.text
        assert grid(tab.reload().click("Undo adding them")) == example
    drop_files(tab, {"a.txt": b"A letter.", "b.txt": b"A memo."}).click("Add inputs")
    assert grid(tab.click("Back to the example's inputs")) == example
    assert [row[0] for row in grid(tab.click("Bring the inputs back"))[1:]] == ["a.txt", "b.txt"]


def test_a_dropped_table_gives_way_to_the_one_that_it_replaced(tab):
    before = grid(drop_files(tab, {"old.csv": b"input\nOne\nTwo\n"}))
    assert grid(drop_files(tab, {"new.csv": b"input\nThree\n", "a.txt": b"A letter."})) != before
    assert grid(tab.click("Undo adding them")) == before


def test_each_part_of_a_split_document_is_drawn_as_it_runs(open_tab, server):
    tab = start(open_tab(), server, recipe=SCORE + "split: {pages: 1, overlap: 0}\n")
    may_end = threading.Event()

    def reply(request):
        if len(request["messages"]) > 2:  # The retry.
            may_end.wait(30)
        return json.dumps({"score": 11 if "Second" in request["messages"][-1]["content"] else 7})

    server.default = reply
    drop_files(tab, {"a.pdf": pdf([(50, 50, "First page.")], [(50, 50, "Second page.")])}).click("Send")
    tab.until(lambda: "age 2 · attempt 2 of" in tab.text and "1 of 2 parts done" in tab.text)
    assert "Attempt 1 was rejected" in tab.text
    may_end.set()
    tab.until(lambda: not tab.widget("Send").disabled)


def test_use_this_takes_an_edit_back(tab):
    send(tab)
    send(tab.write("Instructions", "Be fair."))
    assert press_in_grid(tab, "use - v1").editor("Instructions") == "Score the text."
    assert "Since v2: 1 fixed, 2 broke, 1 changed" in tab.text


def test_a_kept_version_stays_as_a_column_and_is_not_sent_again(tab, server):
    send(tab)
    del server.requests[:]
    tab.click("Compare").click("Keep this version")
    for wording in ("Be fair.", "Be very fair."):
        send(tab.write("Instructions", wording))
    assert len(server.completions) == 10
    assert [title.split()[0] for title in grid(tab)[0][1:]] == ["v2", "v3", "v1:"]
    assert [each.name for each in list_versions(History(), "score", Labels())] == ["v1", "v2", "v3"]


def test_inputs_and_outputs_outlast_a_restart_and_stay_out_of_the_recipe(tab):
    drop_files(tab, {"a.pdf": text_pdf("A letter."), "b.docx": docx("A memo.")})
    send(compare(tab, temperature=1.0))
    before = grid(tab)
    assert [row[0] for row in before[-2:]] == ["a.pdf", "b.docx"]
    jobs._jobs.clear()
    st.cache_resource.clear()
    assert grid(tab.go("history").reload().go("")) == before
    assert list(downloaded(tab).inputs) == [{"input": "Some text."}]
    assert grid(open_recipe(open_recipe(tab, "trading"), "score")) == before


def test_a_dropped_document_can_be_labelled(open_tab, server):
    tab = drop_files(start(open_tab(), server), {"a.pdf": text_pdf("A letter."), "b.txt": b"A memo."})
    send(tab)
    press_in_grid(tab, "open").click("Accept as right").click("All inputs").reload()
    assert "2 inputs 1 labelled" in tab.text
    assert [row[1] for row in grid(tab)[1:]] == ["✓ score: 7", "score: 7"]
    assert "100% right of 1 labelled" in grid(tab)[0][1]
    assert "a.pdf" in [run.input for run in History().search()]


def test_the_history_lists_an_input_without_its_right_answer(tab):
    send(tab)
    rows = tab.go("history").component("Runs")[1]["rows"]
    assert {re.search('class="wb-main">(.*?)</div>', row)[1] for row in rows} == set(SCORES)


def test_labels_follow_a_recipe_that_is_renamed(open_tab, server):
    tab = drop_files(start(open_tab(), server), {"a.pdf": text_pdf("A letter."), "b.txt": b"A memo."})
    send(tab)
    press_in_grid(tab, "open").click("Accept as right").click("All inputs")
    assert "2 inputs 1 labelled" in tab.set("Recipe name", "memos").text
    send(tab.set("Recipe name", "letters"))
    assert "2 inputs 1 labelled" in tab.text
    assert grid(tab)[1][1:] == ["✓ score: 7"]


def test_a_correction_follows_a_return_to_an_earlier_name(open_tab, server):
    tab = drop_files(start(open_tab(), server), {"a.txt": b"A letter.", "b.txt": b"A memo."})
    first_name = tab.workspace.recipe.name
    send(tab)
    press_in_grid(tab, "open").click("Accept as right").click("All inputs").set("Recipe name", "trial")
    [row] = read_inputs(default_file("trial"))
    write_label(default_file("trial"), {"input": row["input"]}, {"score": 5})
    send(tab.set("Recipe name", first_name))
    assert "expected 5" in grid(tab)[1][-1]


def test_versions_go_on_through_a_rename_and_share_the_labels_given_since(open_tab, server):
    tab = drop_files(start(open_tab(), server), {"a.txt": b"A letter.", "b.txt": b"A memo."})
    send(tab)
    send(tab.write("Instructions", "Be fair."))
    send(tab.set("Recipe name", "memos").set("Recipe name", "letters"))
    assert (tab.workspace.sheet.current.variant, "The edit name" in tab.text) == ("v2", False)
    send(tab.write("Instructions", "Be strict."))
    press_in_grid(tab, "open").click("Accept as right").click("All inputs")
    versions = list_versions(History(), "letters", Labels(History()))
    assert [(each.name, each.changes, each.figures.right) for each in versions] == [
        ("v1", "", 1),
        ("v2", "instructions edited", 1),
        ("v3", "instructions edited", 1),
    ]
    assert list_versions(History(), "memos", Labels(History())) == []


def test_unsaved_work_lists_a_saved_recipe_only_while_no_other_entry_has_its_inputs(open_tab, server):
    tab = drop_files(start(open_tab(), server), {"a.txt": b"A letter."})
    recipe_file.save(tab.workspace, recipe_file.save_path(tab.workspace.draft))
    assert "Only its inputs are not saved." in open_recipe(tab.rerun(), "grading").click("New or open").text
    open_recipe(tab.rerun(), "score.yaml").write("Instructions", "Be fair.")
    open_recipe(open_recipe(tab, "score.yaml"), "grading")
    [entry] = tab.workspace.unsaved
    assert entry.draft.unsaved_in_words == "Unlike score.yaml: instructions edited"


def test_a_label_that_is_made_between_a_rename_and_the_next_send_follows_too(open_tab, server):
    tab = drop_files(start(open_tab(), server), {"a.txt": b"A letter.", "b.txt": b"A memo."})
    send(tab)
    press_in_grid(tab.set("Recipe name", "letters"), "open").click("Accept as right").click("All inputs")
    assert "2 inputs 1 labelled" in tab.text


def test_inspect_checks_a_reply_against_the_text_of_its_document(open_tab, server):
    recipe = SCORE + "checks: [{path: $.score, grounded: true}]\n"
    tab = drop_files(start(open_tab(), server, recipe=recipe), {"a.pdf": text_pdf("It gets 7.")})
    send(tab)
    assert "It gets 7." in tab.click("Inspect").go("inspect").reload().editor("Input")


def test_a_cell_says_that_its_value_took_a_retry(open_tab, server):
    tab = add_lines(start(open_tab(), server), ["easy", "hard"])
    server.default = lambda request: json.dumps(
        {"score": 11 if request["messages"][-1]["content"] == "hard" else 7}
    )
    send(tab)
    assert grid(tab)[-1][1] == "score: 7 ↻ after a retry"


def test_statistics_compares_the_two_versions_on_screen(tab):
    send(add_lines(tab, [json.dumps({"input": f"Text {n}", "expected.score": 7}) for n in range(9)]))
    send(tab.write("Instructions", "Be fair."))
    assert '"v2" was right as often as "v1"' in tab.click("Statistics").go("experiments").text
    assert tab.workspace.experiments.view == "Versions"


def test_removed_inputs_can_be_brought_back(tab):
    press_in_grid(tab, "open").click("Remove this input")
    assert "4 inputs" in tab.text
    assert "5 inputs" in tab.click("Bring the inputs back").text


def test_an_interrupted_send_says_so_and_only_the_rest_is_sent(tab, server):
    send(tab)
    History().delete(History().search(outcome="valid", limit=1)[0].id)
    jobs._jobs.clear()
    assert "Interrupted: 1 of 5 runs gave no result." in tab.reload().text
    del server.requests[:]
    send(tab)
    assert (len(server.requests), "Interrupted" in tab.text) == (1, False)


def test_a_send_that_got_no_reply_does_not_become_the_baseline(tab, server):
    send(tab)
    server.default = Fail(401)
    send(tab.write("Instructions", "Be fair."))
    server.default = by_prompt
    send(tab.write("Instructions", "Be very fair."))
    assert "Since v1:" in tab.text


def test_a_dropped_table_gives_a_row_each_and_survives_a_reload(open_tab, server):
    tab = drop_files(
        start(open_tab(), server), {"in.csv": "\ufeffINPUT;Note\r\n007;a\r\n\r\nNA;b\r\n".encode()}
    )
    send(tab.reload())
    assert {each["messages"][-1]["content"] for each in server.requests} == {"007", "NA"}


def test_a_spreadsheet_without_the_prompts_column_is_a_document(open_tab, server):
    tab = drop_files(start(open_tab(), server), {"bill.csv": b"item,price\nTea,3\nCake,4\n"})
    assert "bill.csv is one input" in tab.toasts[-1]
    assert send(tab) == ["valid"]
    assert "Cake" in server.requests[0]["messages"][-1]["content"]


def test_a_tables_encoding_is_asked_for_and_not_kept_for_the_next(open_tab, server):
    tab = drop_files(start(open_tab(), server), {"a.csv": "input\nŁódź\nGdańsk\n".encode("cp1250")})
    assert refusal(tab)
    assert grid(tab.set("Encoding", "Windows-1250"))[1][0] == "Łódź"
    assert grid(drop_files(tab, {"b.csv": "input\nKöln\nBonn\n".encode()}))[1][0] == "Köln"


def test_the_files_that_a_table_names_fill_its_rows(open_tab, server):
    tab = start(open_tab(), server, recipe=SCORE.replace("prompt:\n", "prompt:\n  attachments: [photo]\n"))
    drop_files(tab, {"in.csv": b"input,photo\nWhat?,scans/a.png\n"}).click("Send")
    assert "'scans/a.png', but that file is not attached" in " ".join([*tab.alerts, *tab.toasts])
    assert send(drop_files(tab, {"a.png": PNG})) == ["valid"]
    [picture, question] = server.requests[0]["messages"][-1]["content"]
    assert picture["image_url"]["url"].endswith(base64.b64encode(PNG).decode())
    assert question["text"] == "What?"


def test_documents_follow_the_variable_when_it_is_renamed(open_tab, server):
    tab = drop_files(start(open_tab(), server), {"a.txt": b"A letter."})
    assert send(tab.open("Examples").write("User message", "Read: {{ letter }}")) == ["valid"]
    assert server.requests[0]["messages"][-1]["content"] == "Read: A letter."


def test_the_run_stays_while_its_input_is_edited(open_tab, server):
    tab = start(open_tab(), server)
    send(tab)
    assert "This is the run of its earlier text. ✓ Valid as sent." in tab.write("input", "Other text.").text


def test_a_mistake_in_a_label_or_a_number_costs_no_request(tab, server):
    assert "from 1 to 1,000" in tab.set("Runs of each input", 0).click("Send").alerts[0]
    add_lines(tab.set("Runs of each input", 1), [json.dumps({"input": "One.", "expected.scor": 7})])
    tab.click("Send")
    assert "Did you mean" in " ".join([*tab.alerts, *tab.toasts])
    assert (server.requests, History().experiments()) == ([], [])


def test_a_key_typed_for_one_provider_is_not_offered_to_a_column_at_another(open_tab):
    tab = open_tab().set("Provider", "openai").set("API key", "not-a-real-key").set("Model", "some-model")
    tab.workspace.model.listed_models = ("some-model",)  # So that the real provider is not asked for them.
    assert "The key is for openai" in compare(tab, model="groq/other").click("Send").alerts[0]
