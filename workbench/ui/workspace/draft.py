"""The recipe that is being edited, together with the text in its editors and the input to try it on."""

from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from pydantic import ConfigDict, Field
from ruamel.yaml.error import YAMLError

from workbench.core.label_columns import is_label_column
from workbench.core.values import Json, dump
from workbench.core.yaml_text import read_yaml
from workbench.errors import WorkbenchError
from workbench.files.folder import file_version
from workbench.recipes.editor_texts import PARTS, apply_texts, read_cell, says_the_same, text_of
from workbench.recipes.file_texts import YAML_PLACES, texts_in
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.saved import is_stored, read_file
from workbench.recipes.versions import digest
from workbench.recipes.yaml_update import revise_yaml
from workbench.ui.workspace.section import SavedRecipe, Section


@dataclass(frozen=True, slots=True, kw_only=True)
class Work:
    """What Send would use, and the errors that stop it."""

    recipe: Recipe  # If an editor's text has an error, that part keeps its last valid value.
    row: dict[str, Json]
    errors: dict[str, str]  # By place in the recipe, or by "input.NAME".


class OpenedFile(Section):
    """The file that a draft was opened from or last saved to, as it was then."""

    path: str
    version: str | None  # Its `file_version`.
    content: str  # The `Draft.content` of what it held.
    recipe_name: str


class Draft(Section):
    """Immutable, so that the undo stack can keep earlier drafts.

    The editors' text is kept beside the recipe because a recipe holds no comments, Pydantic source or
    half-typed YAML.
    """

    model_config = ConfigDict(frozen=True)

    id: str = Field(default_factory=lambda: uuid4().hex)  # Stays the same until another recipe is opened.
    origin: str | None = None  # Where it was opened from, such as the id of a reply source.
    recipe: SavedRecipe
    texts: dict[str, str] = {}  # By place in the recipe. Only editors that were typed in have an entry.
    row: dict[str, Any] | None = None  # The chosen input. None means the recipe's first example input.
    input_texts: dict[str, str] = {}  # What was typed over that input, by variable.
    bad_numbers: dict[str, float] = {}  # Typed numbers that the recipe refused, by place.
    file: OpenedFile | None = None

    @classmethod
    def from_yaml(cls, text: str) -> Self:
        recipe = Recipe.from_yaml(text)
        return cls(recipe=recipe, texts=texts_in(text, recipe))

    @classmethod
    def from_file(cls, path: Path) -> Self:
        version = file_version(path)  # Taken first, so that a write during the read is noticed later.
        recipe, texts = read_file(path)
        draft = cls(recipe=recipe, texts=texts)
        file = OpenedFile(path=str(path), version=version, content=draft.content, recipe_name=recipe.name)
        return draft.but(file=file)

    def text(self, place: str) -> str:
        return self.texts[place] if place in self.texts else text_of(self.recipe, place)

    @property
    def example_row(self) -> dict[str, Json]:
        """The chosen input before any typing, with a cell for each variable of the prompt."""
        first = self.recipe.inputs[0] if self.recipe.inputs else {}
        chosen = first if self.row is None else self.row
        return {name: first.get(name, "") for name in variables(self.recipe)} | chosen

    @property
    def given_inputs(self) -> set[str]:
        """The variables that have a value, even an empty one, from an example input or from typing."""
        return {*self.input_texts, *(self.row or ()), *(self.recipe.inputs[0] if self.recipe.inputs else ())}

    def read(self) -> Work:
        row, errors = self.example_row, apply_texts(self.recipe, self.texts)[1]
        for name in [name for name in row if name in self.input_texts]:
            try:
                row[name] = read_cell(self.input_texts[name], row[name])
            except WorkbenchError as error:
                errors[f"input.{name}"] = str(error)
        if row != self.example_row:  # The example's right answer does not apply to another input.
            used = variables(self.recipe)
            row = {name: cell for name, cell in row.items() if name in used or not is_label_column(name)}
        for place, number in self.bad_numbers.items():
            try:
                self.recipe.edit({place: number})
            except WorkbenchError as error:
                errors[place] = f"{number:g} cannot be used. {str(error).rpartition(f'{place}: ')[2]}"
        return Work(recipe=self.recipe, row=row, errors=errors)

    @property
    def _own_texts(self) -> dict[str, str]:
        """The texts that hold more than the recipe does: comments, layout, Pydantic source or an error."""
        errors = apply_texts(self.recipe, self.texts)[1]
        return {
            place: text.strip()
            for place, text in sorted(self.texts.items())
            if place in errors
            or (place in YAML_PLACES and text.strip() != text_of(self.recipe, place).strip())
        }

    @property
    def content(self) -> str:
        """A hash of the recipe and its editors' text. The input is not part of it."""
        return sha256(ascii(dump([digest(self.recipe), self._own_texts])).encode()).hexdigest()

    @property
    def has_unsaved_work(self) -> bool:
        """Whether it holds anything that opening a file would not bring back."""
        if self.input_texts:
            return True
        with suppress(WorkbenchError):
            if self.file:
                return self.from_file(Path(self.file.path)).content != self.content
        return bool(self._own_texts) or not is_stored(self.recipe)

    def with_text(self, place: str, text: str) -> Self:
        texts = self.texts | {place: text}
        return self.but(recipe=apply_texts(self.recipe, texts)[0], texts=texts)

    def with_recipe(self, recipe: Recipe) -> Self:
        """Editors of unchanged parts keep their text. Those of changed parts keep their YAML comments."""
        texts = {
            place: text
            if text_of(self.recipe, place) == text_of(recipe, place)
            else _revised(recipe, place, text)
            for place, text in self.texts.items()
        }
        return self.but(recipe=recipe, texts=texts)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


def _revised(recipe: Recipe, place: str, text: str) -> str:
    """The editor's text, changed as little as possible so that it matches the recipe."""
    plain = text_of(recipe, place)
    if PARTS[place][1] in ("yaml", "schema"):
        with suppress(WorkbenchError, YAMLError):  # The text has an error, or is Pydantic source.
            old = read_yaml(text)
            revised = f"{text.rstrip()}\n{plain}" if old is None else revise_yaml(text, old, read_yaml(plain))
            if says_the_same(recipe, place, revised):
                return revised.lstrip("\n")
    return plain
