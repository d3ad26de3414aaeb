"""Save and list the recipes in the user's own folder."""

import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from workbench.errors import RecipeError
from workbench.files.folder import find_files
from workbench.files.writing import write_atomically
from workbench.paths import user_folder
from workbench.recipes.bundled import bundled_names
from workbench.recipes.file_texts import texts_in, with_texts
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.text import read_text

_RECIPE_KEY = re.compile(rb"^(format|prompt|schema):", re.MULTILINE)


class NameTaken(RecipeError):
    """Saving would replace another file. `free_path` is an unused name under which both can be kept."""

    def __init__(self, path: Path) -> None:
        numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
        self.path, self.free_path = path, next(each for each in numbered if not each.exists())
        super().__init__(
            f"Nothing was saved, because {path.name} already exists and holds something else. "
            f"Rename the recipe, save it as {self.free_path.name}, or choose to replace that file."
        )


def folder() -> Path:
    return user_folder() / "recipes"


def path_for(recipe: Recipe) -> Path:
    stem = re.sub(r"[^\w-]+", "_", recipe.name)[:60].strip("_-")
    return folder() / f"{stem or 'recipe'}.yaml"


def saved_paths() -> list[Path]:
    """A project holds other YAML files too, so those outside `recipes/` must have a recipe's keys."""
    paths = find_files("recipes", (".yaml", ".yml"))
    return [path for path in paths if path.parent == folder() or _has_recipe_keys(path)]


def _has_recipe_keys(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return bool(_RECIPE_KEY.search(file.read(100_000)))
    except OSError:
        return False


def read_file(path: Path) -> tuple[Recipe, dict[str, str]]:
    """The recipe, and the editors' text as the file has it."""
    recipe = Recipe.load(path)
    try:
        return recipe, texts_in(read_text(path, path.name), recipe)
    except OSError as error:
        raise RecipeError(f"Cannot read {path}: {error.strerror}.") from None


def save(
    recipe: Recipe,
    path: Path | None = None,
    *,
    overwrite: Path | None = None,
    texts: Mapping[str, str] | None = None,
) -> Path:
    """Save the recipe under its name, or at `path`, and return where it went.

    Raises `NameTaken` if that file holds something else, unless it is the file given as `overwrite`: the
    one that the recipe was opened from, or one that the user agreed to replace. `texts` is the editors'
    text by place, whose comments and Pydantic source are saved too.
    """
    path = path or path_for(recipe)
    try:
        if path != overwrite and path.exists() and not _holds(path, recipe):
            raise NameTaken(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        recipe.save(path)
        if texts:
            write_atomically(
                path, with_texts(read_text(path, path.name), recipe, texts, path.resolve().parent)
            )
    except OSError as error:
        raise RecipeError(
            f"Cannot save in {path.parent}: {error.strerror}. Download the recipe, or use another --folder."
        ) from None
    return path


def is_stored(recipe: Recipe) -> bool:
    """Whether the recipe is the same as a saved file of its name, a bundled recipe or an empty recipe."""
    files = [path for path in saved_paths() if path.stem.startswith(path_for(recipe).stem)]
    sources: list[Path | str] = [*files, *{recipe.name}.intersection(bundled_names())]
    is_empty = digest(recipe) == digest(Recipe(name=recipe.name))
    return is_empty or any(_holds(source, recipe) for source in sources)


def _holds(source: Path | str, recipe: Recipe) -> bool:
    try:
        return digest(Recipe.load(source)) == digest(recipe)
    except RecipeError:
        return False
