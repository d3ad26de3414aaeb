"""Comments and Pydantic source go from the editors into a recipe file, and come back."""

import pytest

from tests.support.bundled import BUNDLED
from workbench.recipes.bundled import bundled_path
from workbench.recipes.editor_texts import apply_texts
from workbench.recipes.file_texts import texts_in, with_texts
from workbench.recipes.recipe import Recipe

SOURCE = '''\
class Answer(BaseModel):
    """The score."""

    score: int  # Out of ten.

    @field_validator("score")
    @classmethod
    def even(cls, score):
        return score'''


@pytest.mark.parametrize("base", [None, *BUNDLED])
@pytest.mark.parametrize(
    "texts",
    [
        pytest.param({"schema": SOURCE}, id="pydantic"),
        pytest.param({"schema": '{\n  "type": "object"\n}'}, id="json"),
        pytest.param({"fallback": "# Why.\ntemplate: {a: 1}  # Low.\n\n# The end."}, id="comments"),
        pytest.param(
            {"prompt.examples": "# Hard one.\n- input: |\n    # a\n\n    b\n  output: 1"}, id="nested"
        ),
        pytest.param({"inputs": "[{input: a}]  # Short.", "routes": "# None yet."}, id="two-editors"),
    ],
)
def test_the_text_comes_back_and_the_recipe_is_the_same(base, texts):
    recipe, errors = apply_texts(Recipe.load(base) if base else Recipe(), texts)
    saved = with_texts(recipe.to_yaml(), recipe, texts)
    assert (Recipe.from_yaml(saved), errors) == (recipe, {})
    assert {place: texts_in(saved, recipe)[place].strip() for place in texts} == texts
    assert with_texts(saved, recipe, texts) == saved


@pytest.mark.parametrize("name", BUNDLED)
def test_a_file_that_was_only_opened_is_not_changed(name):
    text = bundled_path(name).read_text(encoding="utf-8")
    recipe = Recipe.from_yaml(text)
    assert "schema" in (texts := texts_in(text, recipe))
    assert with_texts(text, recipe, texts) == text


def test_pydantic_source_is_not_shown_once_the_schema_was_edited_in_the_file():
    recipe = apply_texts(Recipe(), {"schema": SOURCE})[0]
    edited = with_texts(recipe.to_yaml(), recipe, {"schema": SOURCE}).replace("integer", "string")
    recipe = Recipe.from_yaml(edited)
    assert "class Answer" not in texts_in(edited, recipe)["schema"]
    assert "class Answer" not in with_texts(
        edited, recipe, {"schema": texts_in(edited, recipe)["schema"] + "# x"}
    )
