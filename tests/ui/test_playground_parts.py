"""The Playground's parts that need no browser."""

import pytest

from workbench.errors import RecipeError
from workbench.recipes import saved
from workbench.recipes.bundled import bundled_names
from workbench.recipes.editor_texts import PARTS, apply_texts, cell_text, read_cell, text_of
from workbench.recipes.recipe import Recipe
from workbench.running.jobs import Live
from workbench.ui.playground.run import live_views


def texts_of(recipe):
    return {place: text_of(recipe, place) for place in PARTS}


@pytest.mark.parametrize("name", bundled_names())
def test_the_editors_texts_read_back_as_the_same_recipe(name):
    recipe = Recipe.load(name)
    emptied, typos = apply_texts(recipe, dict.fromkeys(PARTS, ""))
    assert (texts_of(emptied), typos) == (texts_of(Recipe()), {})
    assert apply_texts(emptied, texts_of(recipe)) == (recipe, {})


@pytest.mark.parametrize(
    ("place", "text", "line"),
    [
        pytest.param("schema", '{\n"type": "object"\n"required": []}', 3, id="json-comma"),
        pytest.param("schema", "type: object\nproperties:\n  a: {type: integr}", 3, id="schema-type"),
        pytest.param("schema", "class A(BaseModel):\n    a: int\n    b: Unknown", 3, id="pydantic-name"),
        pytest.param("rules", "- path: $.a\n  action: dorp\n  because: x", 2, id="rule-action"),
        pytest.param("checks", "- message: x\n  expression: a ==", 2, id="check-expression"),
        pytest.param("prompt.examples", "- input: a\n  output: 1\n- inptu: b", 3, id="example-key"),
        pytest.param("prompt.prohibitions", "Fine.\n\n{{ open", 3, id="prohibition-after-a-gap"),
        pytest.param("prompt.instructions", "Fine.\n{% if %}", 2, id="template"),
        pytest.param("fallback", "template:\n  a: 1\n b: 2", 3, id="indent"),
    ],
)
def test_a_typo_names_its_line_and_the_other_edits_still_count(place, text, line):
    recipe = Recipe.load("grading")
    edited, typos = apply_texts(recipe, {place: text, "description": "New."})
    assert edited == recipe.edit({"description": "New."})
    assert list(typos) == [place]
    assert f"line {line}" in typos[place].lower()


@pytest.mark.parametrize("cell", ["007", "[1]", "", 7, None, [], [{"at": "10:00"}], {"a": True}])
def test_an_input_keeps_its_type(cell):
    assert read_cell(cell_text(cell), cell) == cell


def test_a_name_cannot_lead_out_of_the_folder():
    saved.save(Recipe(name="../../elsewhere"))
    assert [path.name for path in saved.saved_paths()] == ["elsewhere.yaml"]


def test_a_file_that_cannot_be_read_is_not_overwritten():
    saved.folder().mkdir(parents=True)
    path = saved.folder() / "mine.yaml"
    path.write_text("format: 99")
    with pytest.raises(RecipeError, match="Nothing was saved"):
        saved.save(Recipe(name="mine"))
    assert path.read_text() == "format: 99"


def test_a_local_models_download_is_shown():
    html = "".join(live_views(Live(state="loading", detail="120 of 724 MB"), Recipe()))
    assert "loading the model" in html
    assert "120 of 724 MB" in html


def test_a_large_pool_of_examples_needs_the_nearest_setting():
    pool = "".join(f"- {{input: Table {n}, output: {{party_size: {n}}}}}\n" for n in range(101))
    _, typos = apply_texts(Recipe.load("booking"), {"prompt.examples": pool})
    assert "For a larger pool, set `nearest_examples`" in typos["prompt.examples"]
