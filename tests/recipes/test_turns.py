import pytest

from workbench import Recipe
from workbench.errors import RecipeError
from workbench.recipes.prompt import build_prompt, variables

TURNS = [{"role": "user", "content": "I am {{ name }}."}, {"role": "assistant", "content": "Hello."}]


def test_earlier_turns_come_between_the_examples_and_the_user_message():
    prompt = {"instructions": "Be kind.", "examples": [{"input": "a", "output": 1}], "turns": TURNS}
    recipe = Recipe.from_dict({"prompt": prompt})
    messages = build_prompt(recipe, {"input": "Bye.", "name": "Ana"}).messages
    assert [each["content"] for each in messages] == ["Be kind.", "a", "1", "I am Ana.", "Hello.", "Bye."]
    assert variables(recipe) == ("input", "name")


@pytest.mark.parametrize(
    "change",
    [{"prompt.turns": TURNS}, {"prompt.attachments": ["a"]}, {"model.seed": 0}, {"model.stream": False}],
)
def test_only_a_recipe_that_uses_a_new_setting_needs_format_2(change):
    recipe = Recipe.load("grading")
    assert (recipe.to_dict()["format"], recipe.edit(change).to_dict()["format"]) == (1, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"prompt.turns": [{"role": "asistant", "content": "a"}]}, "Did you mean 'assistant'"),
        ({"prompt.turns": [{"role": "user"}]}, "needs content"),
        ({"prompt.turns": [{"role": "user", "content": ["a"]}]}, "Write each part"),
        ({"prompt.turns": [{"role": "user", "content": "{{ a"}]}, "turns"),
        ({"prompt.turns": [{"role": "tool", "content": "a"}]}, "tool_call_id"),
        ({"prompt.turns": [{"role": "assistant", "tool_calls": [{"id": "a"}]}]}, "name and arguments"),
        ({"model.stop": [1]}, "must be text"),
        ({"model.top-p": 1}, "Did you mean 'top_p'"),
        ({"model.extra_body": {"messages": []}}, "comes from the prompt"),
    ],
)
def test_a_mistake_in_a_new_setting_is_explained(change, message):
    with pytest.raises(RecipeError, match=message):
        Recipe().edit(change)
