"""The data file beside a calibrated recipe that holds its labelled inputs, one JSON object a line.

Only a recipe's file names one. In memory and in the history, `review.labelled` is that file's text.
"""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from workbench.core.config_model import Part
from workbench.core.values import Json, shorten, value_at
from workbench.core.yaml_text import MAX_CHARACTERS
from workbench.errors import RecipeError
from workbench.files.writing import write_atomically
from workbench.recipes.examples_file import require_beside_recipe
from workbench.text import read_text

_Labels = dict[str, list[str | int | float | bool | None]]  # By the field's path.


class _Line(Part):
    input: str
    right: _Labels
    wrong: _Labels | None = None  # What the model gave instead.
    second_wrong: _Labels | None = None


def read_labelled(text: str) -> list[dict[str, Any]]:
    entries = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                entries.append(_Line.model_validate(json.loads(line)).model_dump(exclude_none=True))
        except (ValidationError, ValueError, RecursionError):
            raise RecipeError(
                f"Line {number} of the labelled inputs is not as calibrate wrote it. Calibrate again."
            ) from None
    return entries


def with_labelled_read(data: Json, folder: Path | None) -> Json:
    """A recipe's data, with the labelled inputs in place of the name of their file."""
    if (name := value_at(data, "review", "labelled_file")) is None:
        return data
    try:
        require_beside_recipe("labelled_file", name, folder)
        if folder is None or not (folder / name).is_file():
            raise RecipeError(
                f"Its labelled inputs are in {shorten(name)}. Keep both files in one folder, and open the "
                "recipe from there."
            )
        text = read_text(folder / name, name, limit=MAX_CHARACTERS + 1, has_option=False)
    except OSError as error:
        raise RecipeError(f"Cannot read its labelled inputs in {shorten(name)}: {error.strerror}.") from None
    read_labelled(text)
    review = {key: part for key, part in data["review"].items() if key != "labelled_file"}
    return data | {"review": review | {"labelled": text.replace("\r\n", "\n")}}


def with_labelled_written(data: dict[str, Any], path: Path) -> dict[str, Any]:
    """The data for the recipe's file at `path`. With a hash in its name, the file replaces no other."""
    if not (text := value_at(data, "review", "labelled")):
        return data
    name = f"{path.stem}.labelled-{sha256(text.encode()).hexdigest()[:8]}.jsonl"
    write_atomically(path.parent / name, text)
    review = {key: part for key, part in data["review"].items() if key != "labelled"}
    return data | {"review": review | {"labelled_file": name}}
