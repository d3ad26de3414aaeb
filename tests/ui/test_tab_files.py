import json
import os
from pathlib import Path

import pytest

from workbench.errors import InputError
from workbench.paths import home
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import to_data
from workbench.ui.workspace.format_2 import rule_id
from workbench.ui.workspace.model_choice import BASE_URL
from workbench.ui.workspace.tab_files import earlier_tabs, encode, read_tab, supersede_tab, write_tab
from workbench.ui.workspace.workspace import Workspace

ID = "0123456789ab"


def store(content):
    (home() / "tabs").mkdir(parents=True)
    (home() / "tabs" / f"{ID}.json").write_bytes(content)


def reloaded(workspace):
    write_tab(ID, encode(workspace))
    return read_tab(ID)


def test_a_version_1_file_opens():
    store((Path(__file__).parent / "fixtures" / "tab-1.json").read_bytes())
    workspace = read_tab(ID)
    assert (workspace.inspect.reply, workspace.recipe) == ("{'a': \"좋\"}", Recipe(name="mine"))


def test_what_was_typed_for_a_new_experiment_becomes_inputs_and_columns():
    rule = {"action": "drop", "path": "$.x", "because": "Unwanted."}
    draft = {"id": "d", "recipe": {"name": "mine", "rules": [rule]}, "input_texts": {"input": "Typed."}}
    cards = [
        {"letter": "A"},
        {"letter": "B", "settings": {"instructions": "Reworded.", "more": "retry: {attempts: 3}"}},
        {"letter": "C", "rules": {rule_id(to_data(Recipe.from_dict(draft["recipe"]).rules[0])): False}},
        {"letter": "D", "settings": {"instructions": "Kept too.", "more": "retry: ["}},
    ]
    form = {"view": "New experiment", "typed_inputs": "One.\nTwo.", "cards": {"d": cards}, "repeats": 3}
    store(json.dumps({"format": 2, "workspace": {"draft": draft, "experiments": form}}).encode())
    workspace = reloaded(read_tab(ID))
    assert [each.read()[0]["input"] for each in workspace.sheet.inputs.own] == ["Typed.", "One.", "Two."]
    assert [each.changes for each in workspace.sheet.columns] == [
        {"prompt.instructions": "Reworded.", "retry.attempts": 3},
        {"rules": []},
    ]
    assert workspace.playground.unusable_variants == ["instructions: Kept too.\nmore: retry: ["]
    assert (workspace.sheet.repeats, workspace.experiments.view) == (3, "Results")


def test_any_text_comes_back():
    text, workspace = "\ud800\x00\r\n👍", Workspace()
    workspace.inspect.reply = text
    workspace.show_input({"input": text})
    workspace.type_text("rules", text)
    again = reloaded(workspace)
    assert (again.inspect.reply, again.sheet.inputs.own[0].cells["input"], again.draft.text("rules")) == (
        text,
    ) * 3
    assert encode(again) == encode(workspace)


def test_keys_and_mistyped_addresses_stay_off_the_disk():
    workspace = Workspace()
    workspace.model.choose_provider(BASE_URL)
    workspace.model.type_url("http://localhost:1/v1")
    workspace.model.type_url("sk-pasted-into-the-wrong-field")
    workspace.model.api_key = "sk-secret"
    assert "sk-" not in encode(workspace) + repr(workspace)
    assert reloaded(workspace).model.base_url == "http://localhost:1/v1"


@pytest.mark.parametrize("tab_id", ["", "ffffffffffff", f"../tabs/{ID}"])
def test_a_url_names_only_a_saved_tab(tab_id):
    write_tab(ID, encode(Workspace()))
    assert read_tab(tab_id) is None


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        pytest.param(b'{"format": 1, "dra', "starts afresh", id="damaged"),
        pytest.param(b'{"format": 2, "workspace": {"draft": 1}}', "starts afresh", id="wrong-type"),
        pytest.param(b'{"format": 4, "drafts": {}}', "Upgrade", id="newer"),
    ],
)
def test_an_unreadable_file_is_reported(content, remedy):
    store(content)
    with pytest.raises(InputError, match=remedy):
        read_tab(ID)


def test_only_superseded_files_are_ever_deleted():
    text, ids = encode(Workspace()), [f"{number:012x}" for number in range(203)]
    for number, id in enumerate(ids):
        write_tab(id, text)
        os.utime(home() / "tabs" / f"{id}.json", (number, number))
    for id in ids[1:-1]:
        supersede_tab(id)
    assert [id for id in ids if read_tab(id) is None] == [ids[1]]


@pytest.mark.slow
def test_reloads_neither_delete_nor_hide_another_tabs_work(open_tab, monkeypatch):
    monkeypatch.setattr("workbench.ui.workspace.tab_files._MAX_SUPERSEDED", 1)
    monkeypatch.setattr("workbench.ui.workspace.tab_files._MAX_SEARCHED", 2)
    other = Workspace()
    other.type_text("prompt.instructions", "Never saved.")
    write_tab(ID, encode(other))
    tab = open_tab("history")
    tab.set("Search", "mine").reload().reload().reload()
    [earlier] = earlier_tabs(tab.workspace)
    assert (earlier.id, earlier.workspace.recipe.prompt.instructions) == (ID, "Never saved.")
    assert len(list((home() / "tabs").iterdir())) == 3
