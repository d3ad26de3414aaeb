import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.bundled import BUNDLED
from tests.support.rounds import rounds
from workbench import Recipe
from workbench.core.values import dump, walk
from workbench.errors import RecipeError
from workbench.recipes import saved
from workbench.recipes.bundled import bundled_path

OWN = """\
# Ours.
name: 'ticket'   # Short.
format: 1
model: { name: openai/a, mode: text }

prompt:
    instructions: >
        Triage
        this.
    user: "{{ input }}"  # As it comes.

rules:
- action: drop   # Noise.
  path: $.a
  because: A.

# Twice is enough.
retry:
    attempts: 2
"""
DROP_A = {"action": "drop", "path": "$.a", "because": "A."}
DROP_B = {"action": "drop", "path": "$.b", "because": "B."}
RULE_B = "- action: drop\n  path: $.b\n  because: B.\n"


@pytest.mark.parametrize(
    ("changes", "before", "after"),
    [
        pytest.param({}, "", "", id="nothing"),
        pytest.param({"name": "other"}, "'ticket'", "other", id="word"),
        pytest.param({"model.mode": "json"}, "mode: text", "mode: json", id="default-in-braces"),
        pytest.param({"retry.attempts": 3}, "attempts: 2", "attempts: 3", id="default"),
        pytest.param({"rules": [DROP_A, DROP_B]}, "A.\n", f"A.\n{RULE_B}", id="last-rule"),
        pytest.param({"rules": [DROP_B, DROP_A]}, "rules:\n", f"rules:\n{RULE_B}", id="first-rule"),
        pytest.param({"rules.0.because": "Not used."}, "A.", "Not used.", id="in-a-rule"),
        pytest.param({"prompt.reference": "R"}, "this.\n", "this.\n    reference: R\n", id="new-key"),
        pytest.param({"model.name": "demo"}, "model: { name: openai/a, mode: text }\n", "", id="gone"),
        pytest.param(
            {"prompt.user": "a\nb"},
            '"{{ input }}"  # As it comes.',
            "|-  # As it comes.\n      a\n      b",
            id="block",
        ),
    ],
)
def test_saving_over_a_file_touches_only_what_changed(tmp_path, changes, before, after):
    path = tmp_path / "own.yaml"
    path.write_text(OWN)
    path.chmod(0o600)
    Recipe.load(path).edit(changes).save(path)
    assert path.read_text() == OWN.replace(before, after)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("description: &a x\n*a : 1\n", id="broken"),
        pytest.param("```yaml\ndescription: x\n```\n", id="fenced"),
        pytest.param('{"description": "x"}', id="json"),
    ],
)
def test_what_cannot_be_revised_is_written_anew(tmp_path, text):
    (tmp_path / "r.yaml").write_text(text)
    recipe = Recipe.from_dict({"name": "y", "description": "x"})
    recipe.save(tmp_path / "r.yaml")
    assert Recipe.load(tmp_path / "r.yaml") == recipe


ALIASED = """\
# Ours.
name: &name ticket  # Short.
description: *name
schema:
  properties:
    # Who pays.
    payer: &party
      type: object  # Never text.
      required: &keys [name]
    payee: *party  # The same.
    agent:
      <<: *party
      title: Agent
  required: *keys
"""


@pytest.mark.parametrize(
    ("changes", "aliases_left"),
    [
        ({"retry.attempts": 3}, 4),
        ({"name": "other"}, 3),
        ({"description": "Other."}, 3),
        ({"schema.properties.payer.type": "string"}, 2),
        ({"schema.properties.payer.title": "Payer"}, 1),
        ({"schema.properties.payer.required": ["name", "id"]}, 1),
        ({"schema.properties.payee.type": "string"}, 3),
        ({"schema.properties.agent.type": "string"}, 4),
        ({"schema.properties.agent": {"type": "object", "title": "Agent"}}, 3),
    ],
)
def test_a_change_to_an_aliased_value_changes_only_its_own_place(tmp_path, changes, aliases_left):
    (path := tmp_path / "r.yaml").write_text(ALIASED)
    recipe = Recipe.load(path).edit(changes)
    recipe.save(path)
    assert dump(Recipe.load(path).to_dict()) == dump(recipe.to_dict())
    assert re.findall("#.*", path.read_text()) == re.findall("#.*", ALIASED)
    assert path.read_text().count("*") == aliases_left


@pytest.mark.parametrize("name", [*BUNDLED, None])
def test_any_edit_is_saved_and_the_comments_between_sections_stay(tmp_path, name):
    source = bundled_path(name) if name else Path(__file__).parent / "fixtures/format-1.yaml"
    dice, path = random.Random(1), tmp_path / "r.yaml"
    path.write_text(re.sub(r"^(?=\w)", "# Kept.\n", source.read_text("utf-8"), flags=re.MULTILINE), "utf-8")
    recipe, comments = Recipe.load(path), path.read_text("utf-8").count("# Kept.")
    values = ["a", "a: b #c", "a\n\n b\n", "", 1, None, [], ["a"], {}, {"type": "string"}]
    for _ in range(rounds(25)):
        place = dice.choice([location for location, _ in walk(recipe.to_dict()) if location])
        with suppress(RecipeError):
            recipe = recipe.edit({".".join(map(str, place)): dice.choice(values)})
        recipe.save(path)
        assert dump(Recipe.load(path).to_dict()) == dump(recipe.to_dict())
        assert path.read_text("utf-8").count("# Kept.") == comments


@pytest.mark.parametrize("names", [("untitled", "untitled"), ("C++", "C#"), ("a b", "a_b")])
def test_saving_never_replaces_another_recipe_unasked(names):
    first, second = (Recipe(name=name, description=str(number)) for number, name in enumerate(names))
    path = saved.save(first)
    assert saved.save(first) == path
    with pytest.raises(saved.NameTaken) as taken:
        saved.save(second)
    saved.save(second, taken.value.free_path)
    assert (Recipe.load(path), Recipe.load(taken.value.free_path)) == (first, second)
    assert saved.is_stored(second)
    saved.save(second, overwrite=path)
    assert Recipe.load(path) == second
