"""Saving recipes, and the user's folder."""

import pytest

from tests.support.playground_page import SCORE, downloaded, go_live, open_recipe, upload
from workbench.paths import FOLDER_VARIABLE, home
from workbench.recipes.recipe import Recipe
from workbench.replaying.samples import pinned

SOURCE = "class Answer(BaseModel):\n    score: int  # Out of ten."


def save(tab):
    return tab.open("Save").click("Save to my folder")


def instructions(path):
    return Recipe.load(path).prompt.instructions


def edit_outside(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def file(tmp_path, monkeypatch):
    """A recipe in a project that was given with --folder."""
    (tmp_path / "project" / "prompts").mkdir(parents=True)
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "project"))
    (path := tmp_path / "project" / "prompts" / "mine.yml").write_text(f"# Ours.\n{SCORE}")
    return path


@pytest.mark.parametrize("names", [("untitled", "untitled"), ("C++", "C#")])
def test_save_asks_before_replacing_another_recipe_and_can_keep_both(open_tab, names):
    tab = open_tab()
    for name, text in zip(names, ("FIRST", "SECOND"), strict=True):
        save(open_recipe(tab, "Empty recipe").set("Recipe name", name).write("Instructions", text))
    [first] = (home() / "recipes").iterdir()
    assert (instructions(first), "Nothing was saved yet" in tab.text) == ("FIRST", True)
    save(tab.click("Save as").write("Instructions", "THIRD"))
    assert (instructions(first), instructions(first.with_stem(f"{first.stem}-2"))) == ("FIRST", "THIRD")


def test_a_saved_recipe_opens_in_another_tab_and_is_saved_back_with_no_question(open_tab):
    assert (
        "Saved" in save(open_tab().set("Recipe name", "채점/v2").write("Instructions", "First.")).toasts[-1]
    )
    other = open_recipe(open_tab(), "채점_v2.yaml")
    assert other.editor("Instructions") == "First."
    assert "Saved" in save(other.write("Instructions", "Second.")).toasts[-1]
    assert instructions(home() / "recipes" / "채점_v2.yaml") == "Second."
    assert other.click("Undo").editor("Instructions") == "First."


def test_a_replaced_recipe_is_listed_as_unsaved_work(open_tab):
    save(open_tab().set("Recipe name", "채점/v2").write("Instructions", "First."))
    other = save(open_tab().set("Recipe name", "채점/v2").write("Instructions", "Second."))
    assert "Saved" in other.click("Replace 채점_v2.yaml").toasts[-1]
    assert instructions(home() / "recipes" / "채점_v2.yaml") == "Second."
    assert open_recipe(other, "채점").editor("Instructions") == "First."


def test_pydantic_source_and_comments_are_saved_and_downloaded(open_tab):
    tab = upload(open_tab()).write("Schema", SOURCE).open("Repair and checks").write("Checks", "# None yet.")
    content = save(tab).download("Download as YAML").decode()
    assert open_recipe(tab, "grading").workspace.unsaved == []
    for other in (open_recipe(open_tab(), "score.yaml"), upload(open_tab(), content)):
        assert other.editor("Schema") == SOURCE
        assert other.open("Repair and checks").editor("Checks").strip() == "# None yet."


def test_text_that_could_not_be_saved_stays_as_unsaved_work(open_tab):
    tab = open_recipe(save(upload(open_tab()).write("Schema", "type: [")), "grading")
    assert open_recipe(tab, "score").editor("Schema") == "type: ["


def test_a_recipe_saved_at_a_base_url_is_not_sent_to_the_endpoint_of_its_name(open_tab, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    save(go_live(upload(open_tab()), f"{server.url}/private", model="openai/gpt-oss-20b"))
    other = open_recipe(open_tab(), "score.yaml").click("Send")
    assert ("at a base URL, so nothing was sent" in other.text, server.requests) == (True, [])


def test_a_saved_recipe_reopens_on_the_model_that_was_chosen(open_tab):
    tab = save(upload(open_tab()).set("Provider", "ollama").set("Model", "small"))
    assert open_recipe(open_tab(), "score.yaml").workspace.recipe.model.name == "ollama/small"
    go_live(tab, "http://127.0.0.1:1/v1", model="on-trial").set("With this tab's model", False)
    assert downloaded(save(tab)).model.name == "ollama/small"


def test_the_folder_holds_recipes_and_samples_but_no_history(open_tab, file):
    project = file.parents[1]
    (project / "compose.yaml").write_text("services: {}")
    (project / ".github").mkdir()
    (project / ".github" / "hidden.yaml").write_text(SCORE)
    tab = open_tab().click("New or open")
    assert [button.key for button in tab.app.button if "saved" in (button.key or "")] == [
        f"open-saved-{file}"
    ]
    save(tab.click("mine.yml").write("Instructions", "Edited."))
    assert file.read_text() == f"# Ours.\n{SCORE}".replace("Score the text.", "Edited.")
    save(tab.set("Recipe name", "new"))
    tab.go("inspect").click("Save")
    created = {path.relative_to(project).as_posix() for path in project.rglob("*") if path.is_file()}
    known = {"compose.yaml", ".github/hidden.yaml", "prompts/mine.yml"}
    assert created - known == {"recipes/new.yaml", f"samples/{pinned()[0].id}.json"}


def test_a_file_changed_in_an_editor_is_picked_up_on_any_page(open_tab, file):
    tab = open_recipe(open_tab(), "mine.yml").write("input", "Typed.")
    edit_outside(file, "Score the text.", "From the editor.")
    assert "was changed outside this tab" in tab.go("history").toasts[-1]
    assert (tab.go("").editor("Instructions"), tab.editor("input")) == ("From the editor.", "Typed.")
    assert tab.click("Undo").rerun().editor("Instructions") == "Score the text."


def test_when_both_have_changed_neither_is_lost(open_tab, file):
    tab = open_recipe(open_tab(), "mine.yml").write("Instructions", "From the app.")
    edit_outside(file, "Score the text.", "From the editor.")
    assert "This tab has unsaved edits too" in tab.rerun().text
    assert tab.click("Load the file").editor("Instructions") == "From the editor."
    assert tab.click("Undo").editor("Instructions") == "From the app."

    edit_outside(file, "From the editor.", "Again.")
    assert "unsaved edits too" not in tab.rerun().click("Keep this tab's version").text
    assert "Nothing was saved yet" in save(tab).text
    tab.widget("Replace mine.yml").click()
    edit_outside(file, "Again.", "While the question was open.")
    tab.rerun()
    assert instructions(file) == "While the question was open."
    tab.click("Replace mine.yml")
    assert instructions(file) == "From the app."


def test_a_broken_or_deleted_file_is_reported_and_the_recipe_stays(open_tab, file):
    tab = open_recipe(open_tab(), "mine.yml")
    file.write_text("prompt: [")
    assert "cannot be loaded" in tab.rerun().text
    assert "Nothing was saved yet" in save(tab).text
    file.unlink()
    assert "cannot be loaded" in tab.rerun().text
    save(tab)
    assert (instructions(file), "cannot be loaded" in tab.text) == ("Score the text.", False)
