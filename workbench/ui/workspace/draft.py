"""The recipe that is being edited, together with the text in its editors."""

from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from pydantic import ConfigDict, Field
from ruamel.yaml.error import YAMLError

from workbench.core.values import Json, dump, shorten
from workbench.core.yaml_text import read_yaml
from workbench.errors import WorkbenchError
from workbench.files.folder import file_version
from workbench.recipes.editor_texts import PARTS, apply_texts, says_the_same, text_of
from workbench.recipes.file_texts import YAML_PLACES, texts_in
from workbench.recipes.recipe import Recipe
from workbench.recipes.saved import is_stored, read_file
from workbench.recipes.versions import diff, digest
from workbench.recipes.yaml_update import revise_yaml
from workbench.ui.workspace.section import SavedRecipe, Section


@dataclass(frozen=True, slots=True, kw_only=True)
class Work:
    """What Send would use, and the errors that stop it."""

    recipe: Recipe  # If an editor's text has an error, that part keeps its last valid value.
    row: dict[str, Json]  # The input that is open, or else the first.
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

    def read(self) -> Work:
        errors = apply_texts(self.recipe, self.texts)[1]
        for place, number in self.bad_numbers.items():
            try:
                self.recipe.edit({place: number})
            except WorkbenchError as error:
                errors[place] = f"{number:g} cannot be used. {str(error).rpartition(f'{place}: ')[2]}"
        return Work(recipe=self.recipe, row={}, errors=errors)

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
        """A hash of the recipe and its editors' text."""
        return sha256(ascii(dump([digest(self.recipe), self._own_texts])).encode()).hexdigest()

    @property
    def has_unsaved_work(self) -> bool:
        """Whether it holds anything that opening a file would not bring back."""
        with suppress(WorkbenchError):
            if self.file:
                return self.from_file(Path(self.file.path)).content != self.content
        return bool(self._own_texts) or not is_stored(self.recipe)

    @property
    def unsaved_in_words(self) -> str:
        """What tells it from its file, and from other drafts of its name."""
        if not self.has_unsaved_work:
            return "Only its inputs are not saved."
        with suppress(WorkbenchError):
            if self.file and (changes := diff(read_file(Path(self.file.path))[0], self.recipe)):
                summary = ", ".join(change.summary for change in changes)
                return shorten(f"Unlike {Path(self.file.path).name}: {summary}", 70)
        return shorten(self.recipe.prompt.instructions.partition("\n")[0], 50)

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
