"""The recipe that is being edited, together with the text in its editors and the input to try it on."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self
from uuid import uuid4

from pydantic import ConfigDict, Field
from ruamel.yaml.error import YAMLError

from workbench.core.values import Json
from workbench.core.yaml_text import read_yaml
from workbench.errors import WorkbenchError
from workbench.recipes.editor_texts import PARTS, apply_texts, read_cell, says_the_same, text_of
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.saved import is_stored
from workbench.recipes.yaml_update import revise_yaml
from workbench.ui.workspace.section import SavedRecipe, Section


@dataclass(frozen=True, slots=True, kw_only=True)
class Work:
    """What Send would use, and the errors that stop it."""

    recipe: Recipe  # If an editor's text has an error, that part keeps its last valid value.
    row: dict[str, Json]
    errors: dict[str, str]  # By place in the recipe, or by "input.NAME".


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

    def text(self, place: str) -> str:
        return self.texts[place] if place in self.texts else text_of(self.recipe, place)

    @property
    def example_row(self) -> dict[str, Json]:
        """The chosen input before any typing, with a cell for each variable of the prompt."""
        first = self.recipe.inputs[0] if self.recipe.inputs else {}
        chosen = first if self.row is None else self.row
        return {name: first.get(name, "") for name in variables(self.recipe)} | chosen

    def read(self) -> Work:
        row, errors = self.example_row, apply_texts(self.recipe, self.texts)[1]
        for name in [name for name in row if name in self.input_texts]:
            try:
                row[name] = read_cell(self.input_texts[name], row[name])
            except WorkbenchError as error:
                errors[f"input.{name}"] = str(error)
        return Work(recipe=self.recipe, row=row, errors=errors)

    @property
    def has_unsaved_work(self) -> bool:
        """Whether it holds anything that opening a file would not bring back."""
        has_own_text = any(
            text.strip() != text_of(self.recipe, place).strip() for place, text in self.texts.items()
        )
        return has_own_text or bool(self.input_texts) or not is_stored(self.recipe)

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
