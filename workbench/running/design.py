"""From a recipe and a few choices to the variants and inputs of an experiment."""

from workbench.recipes.recipe import Recipe, Section


def sections_of(recipe: Recipe) -> list[Section]:
    """The prompt sections that hold anything, whether they are on or off."""
    names: list[Section] = ["instructions", "schema", "examples", "reference", "prohibitions"]
    parts = [recipe.prompt, *recipe.routes]
    return [
        name
        for name in names
        if (recipe.json_schema if name == "schema" else any(getattr(part, name) for part in parts))
    ]
