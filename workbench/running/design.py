"""What can be varied between the variants of an experiment."""

from workbench.core.values import Json
from workbench.core.yaml_text import read_yaml
from workbench.errors import RecipeError
from workbench.recipes.recipe import Recipe, Section
from workbench.recipes.versions import KEYED_SECTIONS


def sections_of(recipe: Recipe) -> list[Section]:
    """The prompt sections that have content, whether they are on or off."""
    names: list[Section] = ["instructions", "schema", "examples", "reference", "prohibitions"]
    parts = [recipe.prompt, *recipe.routes]
    return [
        name
        for name in names
        if (recipe.json_schema if name == "schema" else any(getattr(part, name) for part in parts))
    ]


def with_changes(recipe: Recipe, text: str) -> Recipe:
    """The recipe with the changes in YAML `text`, whose keys are sections or dotted paths.

    Under `model`, `prompt`, `repair` and `retry`, only the keys that are given change.
    """
    written = read_yaml(text) or {}
    if not isinstance(written, dict):
        raise RecipeError("Write each change as a key and its value, such as retry.attempts: 3.")
    changes: dict[str, Json] = {}
    for place, value in written.items():
        is_keyed = place in KEYED_SECTIONS and isinstance(value, dict)
        changes |= (
            {f"{place}.{key}": item for key, item in value.items()} if is_keyed else {str(place): value}
        )
    return recipe.edit(changes) if changes else recipe
