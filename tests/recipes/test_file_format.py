import pytest

from workbench import Recipe
from workbench.errors import RecipeError
from workbench.recipes.versions import diff, digest


@pytest.mark.parametrize("name", ["booking", "grading", "trading", "digest"])
def test_a_recipe_with_only_the_first_keys_stays_format_1(name):
    recipe = Recipe.load(name)
    assert recipe.to_dict()["format"] == recipe.format == 1
    assert Recipe.from_dict(recipe.to_dict() | {"format": 2}).to_dict() == recipe.to_dict()


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"scoring": {"$.a": "exact", "$.b": {"within": "1%"}}}, id="scoring"),
        pytest.param({"prompt.examples": [{"input": {"a": "x"}, "output": 1}]}, id="example-row"),
    ],
)
def test_a_new_key_makes_it_format_2_for_as_long_as_it_is_used(changes):
    recipe = Recipe().edit(changes)
    assert recipe.to_yaml().startswith("format: 2\n")
    assert Recipe.from_yaml(recipe.to_yaml()) == recipe
    assert recipe.edit(dict.fromkeys(changes)).to_dict() == {"format": 1, "name": "untitled"}


def test_saving_updates_the_format_and_keeps_comments(tmp_path):
    path = tmp_path / "r.yaml"
    path.write_text("format: 1\nname: a  # why\n")
    Recipe.load(path).edit({"scoring": {"$.a": "exact"}}).save(path)
    assert path.read_text() == "format: 2\nname: a  # why\nscoring:\n  $.a: exact\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("$.a: exactt", "line 2.*Did you mean 'exact'"),
        ("$.a: {witin: 1}", "line 2.*Did you mean 'within'"),
        ("$.a: {within: -1}", "not negative"),
        ("$.a: {within: 0, exact: true}", "cannot be combined"),
        ("$.a[0]: exact", "line 2.*Positions and filters"),
    ],
)
def test_a_bad_scoring_section_is_refused(text, words):
    with pytest.raises(RecipeError, match=words):
        Recipe.from_yaml(f"scoring:\n  {text}")


def test_diff_names_every_change_and_digest_sees_what_equality_misses():
    before = Recipe.load("grading")
    after = before.edit({"model.temperature": 1.5, "prompt.examples": [], "retry.attempts": 1})
    assert [change.label for change in diff(before, after)] == [
        "temperature 1.5",
        "no examples",
        "retry attempts 1",
    ]
    one, true = (Recipe().edit({"schema": {"const": value}}) for value in (1, True))
    assert digest(one) != digest(true)
    assert [change.summary for change in diff(one, true)] == ["schema edited"]
