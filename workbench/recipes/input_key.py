"""What makes two rows the same input: the cells that the prompt reads.

The key is the unit of every figure, interval, split, label look-up and baseline. Recipes and baselines
store keys, so a change to how they are computed needs a new format of both.
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any, TypeAlias

from workbench.core.attachments import split_reference
from workbench.core.cells import plain
from workbench.core.label_columns import without_labels
from workbench.core.values import Json
from workbench.core.words import fold
from workbench.recipes.prompt import all_templates, variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import Finder, attach

Recipes: TypeAlias = Recipe | Iterable[Recipe]

_sorted_json = json.JSONEncoder(sort_keys=True).encode
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0")


def input_key(recipes: Recipes, row: Mapping[str, Any]) -> str:
    """Equal for rows that give these recipes the same input, whatever their ids, labels and file format.

    An attached file counts by its content. A dataset's cell only names the file until it is attached.
    """
    return InputReader(recipes).key(row)


class InputReader:
    """`input_key` for many rows. With several recipes, a cell counts if any of them reads it."""

    def __init__(self, recipes: Recipes) -> None:
        self._recipes: Sequence[Recipe] = [recipes] if isinstance(recipes, Recipe) else list(recipes)
        templates = [template for recipe in self._recipes for template in all_templates(recipe)]
        names = [name for recipe in self._recipes for name in variables(recipe)]
        names += [name for template in templates for name in template.row_columns]
        self.columns = tuple(dict.fromkeys(names))
        self._reads_whole_row = any(template.reads_whole_row for template in templates)
        attached = frozenset(name for recipe in self._recipes for name in recipe.prompt.attachment_columns)
        self._has_attachments = bool(attached)
        self._reads = self.columns, self._reads_whole_row, attached

    def __eq__(self, other: object) -> bool:
        """Readers that give the same keys are equal, so that one can be the key of a cache."""
        return isinstance(other, InputReader) and self._reads == other._reads

    def __hash__(self) -> int:
        return hash(self._reads)

    def cells(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """The cells that the prompts read.

        Saved replies may come with a table that has none of them. Its other cells then tell the inputs
        apart, and its ids only if there is nothing else.
        """
        if self._reads_whole_row:
            return without_labels(row)
        if read := {name: row[name] for name in self.columns if name in row}:
            return read
        others = without_labels(row)
        return {name: cell for name, cell in others.items() if fold(name) != "id"} or others

    def key(self, row: Mapping[str, Any], find: Finder | None = None) -> str:
        """`find` gives the files that a dataset's cells name."""
        cells = self.cells(row)
        if self._has_attachments or any(type(cell) is not str for cell in cells.values()):
            for recipe in self._recipes:
                cells = attach(recipe, cells, find)
        texts = {name: text for name, cell in cells.items() if (text := _as_text(plain(cell)))}
        return sha256(_sorted_json(texts).encode()).hexdigest()[:16]


def _as_text(cell: Json) -> str:
    """One spelling for what CSV holds as text, and JSON or a spreadsheet as a number, a boolean or a list."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    if isinstance(cell, list | dict):
        return json.dumps(_files_by_content(cell), sort_keys=True)
    text = "" if cell is None else unicodedata.normalize("NFC", str(cell)).replace("\r\n", "\n").strip()
    if text in ("True", "TRUE", "False", "FALSE"):
        return text.lower()
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    return str(_files_by_content(text))


def _files_by_content(cell: Json) -> Json:
    if isinstance(cell, list):
        return [_files_by_content(each) if isinstance(each, str) else each for each in cell]
    if isinstance(cell, str) and (reference := split_reference(cell)):
        _, digest = reference
        return f"sha256={digest}"
    return cell
