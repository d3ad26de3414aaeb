"""What can be varied between the variants of an experiment."""

from workbench.recipes.recipe import Recipe, Section


def sections_of(recipe: Recipe) -> list[Section]:
    """The prompt sections that have content, whether they are on or off."""
    names: list[Section] = ["instructions", "schema", "examples", "reference", "prohibitions"]
    parts = [recipe.prompt, *recipe.routes]
    return [
        name
        for name in names
        if (recipe.json_schema if name == "schema" else any(getattr(part, name) for part in parts))
    ]
