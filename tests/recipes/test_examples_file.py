import json
import shutil

import pytest

from tests.support.runs import GOOD, VALUE, small_recipe
from workbench import History, Recipe, WorkbenchError, run
from workbench.recipes import saved
from workbench.recipes.file_texts import with_texts


def with_examples(number, text="Sentence"):
    return small_recipe(prompt__examples=[{"input": f"{text} {n}", "output": VALUE} for n in range(number)])


@pytest.mark.parametrize(("number", "files"), [(20, ["a.yaml"]), (21, ["a.examples.jsonl", "a.yaml"])])
def test_more_than_twenty_examples_go_beside_the_recipe(tmp_path, number, files):
    (folder := tmp_path / "recipes").mkdir()
    with_examples(number).save(folder / "a.yaml")
    assert sorted(each.name for each in folder.iterdir()) == files
    assert ("Sentence 3" in (folder / "a.yaml").read_text()) == (number == 20)
    assert Recipe.load(folder / "a.yaml") == with_examples(number)


def test_saving_again_keeps_comments_and_leaves_a_copy_of_the_recipe_whole(tmp_path):
    path, copy = tmp_path / "a.yaml", tmp_path / "copy.yaml"
    saved.save(with_examples(30), path, texts={"rules": "# None yet."})
    assert "# None yet." in path.read_text()
    with_examples(31).save(path)
    assert [each.name for each in tmp_path.glob("*.jsonl")] == ["a.examples.jsonl"]
    shutil.copy(path, copy)
    with_examples(32).save(path)
    assert [len(Recipe.load(each).prompt.examples) for each in (path, copy)] == [32, 31]
    assert "# None yet." in path.read_text()


def test_a_file_of_that_name_that_is_not_the_recipes_is_kept(tmp_path):
    (theirs := tmp_path / "a.examples.jsonl").write_text("Mine.")
    with_examples(30).save(tmp_path / "a.yaml")
    assert (theirs.read_text(), Recipe.load(tmp_path / "a.yaml")) == ("Mine.", with_examples(30))


def test_an_edited_data_file_is_sent_and_the_history_holds_the_recipe_whole(tmp_path, server):
    server.default, path, history = GOOD, tmp_path / "a.yaml", History()
    for text in ("Old", "Newer"):
        with_examples(21, text).save(path)
        result = run(path, "I go.", base_url=server.url, history=history)
        assert server.requests[-1]["messages"][1]["content"] == f"{text} 0"
    (tmp_path / "a.examples.jsonl").unlink()
    assert history.get(result.id).recipe == with_examples(21, "Newer")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../outside.jsonl", "own folder"),
        ("link.jsonl", "own folder"),
        ("a.yaml", "own folder"),
        ("gone.jsonl", "gone.jsonl, which is missing"),
        ("other.jsonl", "other.jsonl, line 2"),
    ],
)
def test_a_recipe_reads_only_examples_and_only_from_its_own_folder(tmp_path, name, message):
    (tmp_path / "outside.jsonl").write_text('{"input": "a", "output": 1}\n')
    (folder := tmp_path / "recipes").mkdir()
    (folder / "link.jsonl").symlink_to(tmp_path / "outside.jsonl")
    (folder / "other.jsonl").write_text('\n{"private": 1}\n')
    (folder / "a.yaml").write_text(text := f"prompt:\n  examples_file: {name}\n")
    with pytest.raises(WorkbenchError, match=message):
        Recipe.load(folder / "a.yaml")
    with pytest.raises(WorkbenchError, match=r"Keep both files in one folder|own folder"):
        Recipe.from_yaml(text)


def test_a_large_pool_opens_from_one_text_and_is_then_saved_beside_the_recipe(tmp_path):
    recipe = small_recipe(
        prompt__nearest_examples=3,
        prompt__examples=[{"input": f"A: #b\u2028\n{n}", "output": VALUE} for n in range(12_000)],
    )
    text = with_texts(recipe.to_yaml(), recipe, {"schema": f"# Ours.\n{json.dumps(recipe.json_schema)}"})
    path = tmp_path / "a.yaml"
    path.write_text(text, newline="\r\n")
    opened, texts = saved.read_file(path)
    assert (opened == recipe, "# Ours." in texts["schema"]) == (True, True)
    recipe.save(path)
    assert (Recipe.load(path) == recipe, "# Ours." in path.read_text()) == (True, True)
    assert path.stat().st_size < 2000
    with pytest.raises(WorkbenchError, match=f"line {text.count(chr(10)) + 1}: write each example"):
        Recipe.from_yaml(text + "    - {broken\n")
