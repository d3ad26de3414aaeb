"""A tab's state, with no Streamlit."""

import re
from pathlib import Path

import pytest

from workbench.errors import InputError
from workbench.recipes.recipe import Recipe
from workbench.ui.workspace.model_choice import BASE_URL
from workbench.ui.workspace.tab_files import encode
from workbench.ui.workspace.user_file import UserFile
from workbench.ui.workspace.workspace import MAX_UNDO_STEPS, Workspace

RULE = {"action": "drop", "path": "$.extra", "because": "Unused."}
SOURCE = "class A(BaseModel):\n    n: int  # Why."


@pytest.fixture
def workspace():
    workspace = Workspace()
    workspace.open_recipe(Recipe())
    return workspace


def test_undo_and_redo_go_one_step_at_a_time(workspace):
    states = [workspace.draft]
    workspace.change_recipe(workspace.recipe.edit({"rules": [RULE]}), "add a rule")
    states.append(workspace.draft)
    for text in ("Be", "Be brief."):
        workspace.type_text("prompt.instructions", text)
    states.append(workspace.draft)
    workspace.change_recipe(workspace.recipe.edit({"model.temperature": 1}), "set the temperature")
    states.append(workspace.draft)

    for label, state in zip(
        ("set the temperature", "edit Instructions", "add a rule"), states[-2::-1], strict=True
    ):
        assert workspace.undo_label == label
        workspace.undo()
        assert workspace.draft == state
    for state in states[1:]:
        workspace.redo()
        assert workspace.draft == state
    assert workspace.redo_label is None


def test_the_undo_stack_is_bounded(workspace):
    for number in range(1, MAX_UNDO_STEPS + 10):
        workspace.change_recipe(workspace.recipe.edit({"model.max_tokens": number}), "set max tokens")
    assert len(workspace.undo_steps) == MAX_UNDO_STEPS


def test_undo_leaves_the_typed_input(workspace):
    workspace.type_text("prompt.instructions", "Be brief.")
    workspace.show_input({"input": "Typed later."})
    workspace.undo()
    assert [each.cells for each in workspace.sheet.inputs.own] == [{"input": "Typed later."}]


def test_a_change_from_another_page_keeps_the_text_of_other_editors(workspace):
    workspace.type_text("schema", SOURCE)
    workspace.type_text("checks", "- half: [")
    workspace.change_recipe(workspace.recipe.edit({"rules": [RULE]}), "add a rule")
    assert (workspace.draft.text("schema"), workspace.draft.text("checks")) == (SOURCE, "- half: [")


def test_opening_a_recipe_sets_unsaved_work_aside_and_can_be_undone(workspace):
    workspace.type_text("schema", SOURCE)
    mine = workspace.draft
    workspace.open_recipe(Recipe.load("trading"), origin="log")
    assert ([entry.draft for entry in workspace.unsaved], workspace.draft.origin) == ([mine], "log")
    workspace.undo()
    assert (workspace.draft, workspace.unsaved) == (mine, [])


def test_a_key_is_dropped_when_its_address_changes(workspace):
    model = workspace.model
    model.choose_provider(BASE_URL)
    for change in (lambda: model.type_url("http://127.0.0.1:2/v1"), lambda: model.choose_provider("groq")):
        model.type_url("http://127.0.0.1:1/v1")
        model.api_key = "sk-secret"
        model.type_url("http://127.0.0.1:1/v1/")
        assert model.connection.api_key == "sk-secret"
        change()
        assert model.connection.api_key is None


def test_after_a_reload_a_path_is_read_again_and_an_upload_is_reported_missing(tmp_path):
    def reloaded(file):
        return UserFile.model_validate(file.model_dump())

    assert reloaded(UserFile.at_path(tmp_path / "log.csv")).open() == tmp_path / "log.csv"
    upload = UserFile.uploaded("log.csv", b"text\nhello")
    assert (upload.open().read(), reloaded(upload).id) == (b"text\nhello", upload.id)
    with pytest.raises(InputError, match=r"Upload log\.csv again"):
        reloaded(upload).open()


def test_a_binding_follows_its_default_until_it_is_set(workspace):
    page, before = workspace.inspect, encode(workspace)
    assert page.bind("switches", True, key="fence").value is True
    assert encode(workspace) == before
    page.bind("switches", True, key="fence").set(False)
    assert page.bind("switches", True, key="fence").value is False


def test_only_components_use_streamlits_state_or_private_markup():
    ui = Path(__file__).parents[2] / "workbench" / "ui"
    files = [path for path in ui.rglob("*") if path.suffix in (".py", ".css", ".js")]
    using = [path for path in files if re.search(r"session_state|query_params|data-testid", path.read_text())]
    assert {path.parent.name for path in using} == {"components"}
