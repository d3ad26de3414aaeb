"""Export saved samples as a pytest file."""

from collections.abc import Sequence

from workbench.exports.code import export_tests, file_stem
from workbench.recipes.recipe import Recipe
from workbench.replaying.samples import Sample


def export_samples(samples: Sequence[Sample], recipe: Recipe) -> dict[str, str]:
    """The test file and the recipe that it loads, by file name."""
    stem = file_stem(recipe)
    return {
        f"test_{stem}.py": export_tests(samples, recipe, keep_settings=True),
        f"{stem}.yaml": recipe.to_yaml(),
    }
