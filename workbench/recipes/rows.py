"""Turn what a user gives as input into rows, with an `Attachment` for each cell that gives a file.

Only the caller can name a file: with a `Path`, or with a dataset and its folder. Plain text is never
opened otherwise, since it may come from a recipe's example inputs or from a service's users.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from workbench.core.attachments import (
    Attachment,
    attached,
    attachment_name,
    documents_in,
    has_path,
    is_web_address,
    split_reference,
    with_paths_opened,
)
from workbench.core.cells import plain
from workbench.core.values import dump, shorten
from workbench.errors import DocumentError, InputError
from workbench.files.documents import document_in
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe

Finder: TypeAlias = Callable[[str], Attachment | None]  # From a cell's text to its file.

_INPUT_NAME = re.compile(r"(?<![\w.])(input|row)\b")


def as_row(recipe: Recipe, given: str | PathLike[str] | bytes | Mapping[str, Any]) -> dict[str, Any]:
    """Text or a document fills the prompt's variable if it has exactly one, and `input` otherwise."""
    if isinstance(given, bytes):
        given = Attachment.from_bytes(given)
    if isinstance(given, str | PathLike):
        names = variables(recipe)
        return attach(recipe, {names[0] if len(names) == 1 else "input": given})
    if getattr(given, "ndim", None) == 1 and hasattr(given, "to_dict"):  # One row of a pandas data frame.
        given = given.to_dict()
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise InputError(
            f"The input is a {type(given).__name__}. Give text, a Path, or a dict with text keys."
        )
    # A path that the prompt does not read is only a name, which no check may open.
    return {name: plain(cell) if has_path(cell) else cell for name, cell in attach(recipe, given).items()}


def typed_rows(recipe: Recipe, text: str) -> list[dict[str, Any]]:
    """One input per line. A JSON object with one of the prompt's variables as a key is a whole row."""
    names, rows = variables(recipe), []
    for number, line in enumerate(text.split("\n"), 1):
        if not (line := line.strip()):
            continue
        row = None
        with suppress(ValueError, RecursionError):
            row = json.loads(line)
        if isinstance(row, dict) and not row.keys().isdisjoint(names):
            rows.append(row)
        elif len(names) > 1:
            shape = dump(dict.fromkeys(names, "…"))
            raise InputError(f"Line {number}: the prompt has several variables. Write each input as {shape}.")
        else:
            rows.append(as_row(recipe, line))
    return rows


def reads_input(recipe: Recipe) -> bool:
    """Whether a rule or check may give another result when it has the reply's input."""
    expressions = [rule.expression or "" for rule in recipe.rules]
    expressions += [check.expression for check in recipe.checks]
    return (
        any(check.grounded for check in recipe.checks)
        or any(rule.needs_input for rule in recipe.rules)
        or any(map(_INPUT_NAME.search, expressions))
    )


def attach(recipe: Recipe, row: Mapping[str, Any], find: Finder | None = None) -> dict[str, Any]:
    """The row with its paths, bytes and data URLs as attachments. `find` is asked about other text.

    Outside the recipe's attachment columns, only a `Path` is a file.
    """
    row = dict(row)
    if paths := [name for name, cell in row.items() if has_path(cell)]:
        row |= {name: with_paths_opened(row[name]) for name in paths if name in variables(recipe)}
    for column in recipe.prompt.attachment_columns:
        if files := [_attachment(each, column, find) for each in attached(row.get(column))]:
            row[column] = files if isinstance(row[column], list | tuple) else files[0]
            for file in documents_in(files):
                if not file.is_available:
                    file.read()  # Raises, with the reason.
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

    return lambda name: None if split_reference(name) else document_in(folder, name)


def require_attached(recipe: Recipe, row: Mapping[str, Any]) -> None:
    """Raise if a cell only names its file, so that the name is never sent in place of the content."""
    for column in recipe.prompt.attachment_columns:
        for file in attached(row.get(column)):
            if isinstance(file, Attachment):
                file.read()  # Raises if it is too large, or has changed.
            elif not is_web_address(str(file)):
                name = shorten(attachment_name(str(file)))
                raise InputError(
                    f"The input {column} names {name!r}, but that file is not attached. Upload it in the "
                    "app, give a dataset by its path, or pass a pathlib.Path or bytes from Python."
                )
    for column in variables(recipe):
        if type(cell := row.get(column)) is str and (reference := split_reference(cell)):
            raise DocumentError(f"The document {reference[0]} is no longer at hand. Give the file again.")


def _attachment(given: Any, column: str, find: Finder | None) -> str:
    if isinstance(given, Mapping) and given.get("bytes"):  # How Hugging Face datasets hold an image.
        return Attachment.from_bytes(given["bytes"], Path(given.get("path") or "").name or None)
    if isinstance(given, bytes | bytearray):
        return Attachment.from_bytes(bytes(given))
    if not isinstance(given, str):
        raise InputError(f"The input {column} is a {type(given).__name__}. Give a pathlib.Path, or bytes.")
    if isinstance(given, Attachment) or is_web_address(given):
        return given
    if given.startswith("data:"):
        return Attachment.from_data_url(given)
    return (find and find(given)) or given
