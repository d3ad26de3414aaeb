"""Save and list the recipes in the user's own folder."""

import re
from pathlib import Path

from workbench.errors import RecipeError
from workbench.paths import home
from workbench.recipes.bundled import bundled_names
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest


def folder() -> Path:
    return home() / "recipes"


def path_for(recipe: Recipe) -> Path:
    stem = re.sub(r"[^\w-]+", "_", recipe.name)[:60].strip("_-")
    return folder() / f"{stem or 'recipe'}.yaml"


def saved_paths() -> list[Path]:
    return sorted(folder().glob("*.yaml"))


def save(recipe: Recipe) -> Recipe | None:
    """Save the recipe, and return the one that it replaced. A file that is not a recipe is never replaced."""
    path = path_for(recipe)
    try:
        replaced = Recipe.load(path) if path.exists() else None
        path.parent.mkdir(parents=True, exist_ok=True)
    except RecipeError as error:
        raise RecipeError(
            f"Nothing was saved, because an unreadable file has the same name. Rename the recipe. {error}"
        ) from None
    except OSError as error:
        raise RecipeError(
            f"Cannot save in {path.parent}: {error.strerror}. Download the recipe, or set WORKBENCH_HOME."
        ) from None
    recipe.save(path)
    return replaced


def is_stored(recipe: Recipe) -> bool:
    """Whether the recipe is the same as its saved file, a bundled recipe or an empty recipe."""
    sources: list[Path | str] = [path_for(recipe), *{recipe.name}.intersection(bundled_names())]
    return digest(recipe) == digest(Recipe()) or any(_holds(source, recipe) for source in sources)


def _holds(source: Path | str, recipe: Recipe) -> bool:
    try:
        return digest(Recipe.load(source)) == digest(recipe)
    except RecipeError:
        return False
