"""From a recipe and a few choices to the variants and inputs of an experiment."""

from collections.abc import Sequence

from workbench.endpoints.demo import DEMO
from workbench.recipes.recipe import Recipe, Section
from workbench.running.experiment import Experiment


def sections_of(recipe: Recipe) -> list[Section]:
    """The prompt sections that hold anything, whether they are on or off."""
    names: list[Section] = ["instructions", "schema", "examples", "reference", "prohibitions"]
    parts = [recipe.prompt, *recipe.routes]
    return [
        name
        for name in names
        if (recipe.json_schema if name == "schema" else any(getattr(part, name) for part in parts))
    ]


def model_names(experiment: Experiment) -> Sequence[str]:
    """The real models that it asks."""
    names = dict.fromkeys(variant.recipe.model.name for variant in experiment.variants)
    return [name for name in names if name != DEMO]
