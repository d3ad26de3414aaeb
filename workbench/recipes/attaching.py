"""Turns the cells of a recipe's attachment columns into `Attachment`s.

Only the caller can name a file: with a `Path`, or with a dataset and its folder. Plain text is never
opened otherwise, since it may come from a recipe's example inputs or from a service's users.
"""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from workbench.core.attachments import Attachment, attachment_name, is_web_address, split_reference
from workbench.core.values import shorten
from workbench.errors import InputError
from workbench.recipes.conversation import attached
from workbench.recipes.recipe import Recipe

Finder: TypeAlias = Callable[[str], Attachment | None]  # From a cell's text to its file.


def attach(recipe: Recipe, row: Mapping[str, Any], find: Finder | None = None) -> dict[str, Any]:
    """The row with its paths, bytes and data URLs as attachments. `find` is asked about other text."""
    row = dict(row)
    for column in recipe.prompt.attachment_columns:
        if files := [_attachment(each, column, find) for each in attached(row.get(column))]:
            row[column] = files if isinstance(row[column], list | tuple) else files[0]
    return row


def attach_all(
    recipes: Iterable[Recipe], rows: Iterable[Mapping[str, Any]], find: Finder | None
) -> list[Mapping[str, Any]]:
    """`attach` for a dataset that several variants share."""
    recipes = [recipe for recipe in recipes if recipe.prompt.attachment_columns]
    result = []
    for number, row in enumerate(rows, 1):
        try:
            for recipe in recipes:
                row = attach(recipe, row, find)
        except InputError as error:
            raise InputError(f"Input {number}: {error}") from None
        result.append(row)
    return result


def files_in(folder: Path) -> Finder:
    """Finds the files that a dataset in `folder` names. A dataset cannot name a file outside its folder."""

    def find(name: str) -> Attachment | None:
        if split_reference(name):
            return None
        # A dataset that was saved on Windows separates folders with backslashes.
        path = folder / name.strip().replace("\\", "/").replace("\0", "")
        if not path.resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"The attachment {shorten(name)!r} is outside the dataset's folder, {folder}. "
                "Move the file into that folder, or the dataset to a folder above the file."
            )
        return Attachment.from_path(path, name)

    return find


def require_attached(recipe: Recipe, row: Mapping[str, Any]) -> None:
    """Raise if a cell only names its file, so that the name is never sent in place of the content."""
    for column in recipe.prompt.attachment_columns:
        for file in attached(row.get(column)):
            if not isinstance(file, Attachment) and not is_web_address(str(file)):
                name = shorten(attachment_name(str(file)))
                raise InputError(
                    f"The input {column} names {name!r}, but that file is not attached. Upload it in the "
                    "app, give a dataset by its path, or pass a pathlib.Path or bytes from Python."
                )


def _attachment(given: Any, column: str, find: Finder | None) -> str:
    if isinstance(given, Mapping) and given.get("bytes"):  # How Hugging Face datasets hold an image.
        return Attachment.from_bytes(given["bytes"], Path(given.get("path") or "").name or None)
    if isinstance(given, PathLike):
        return Attachment.from_path(Path(given))
    if isinstance(given, bytes | bytearray):
        return Attachment.from_bytes(bytes(given))
    if not isinstance(given, str):
        raise InputError(f"The input {column} is a {type(given).__name__}. Give a pathlib.Path, or bytes.")
    if isinstance(given, Attachment) or is_web_address(given):
        return given
    if given.startswith("data:"):
        return Attachment.from_data_url(given)
    return (find and find(given)) or given
