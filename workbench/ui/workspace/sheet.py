"""The right side of the Playground for one recipe: its inputs, its columns, and where their runs are."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

from pydantic import Field

from workbench.core.attachments import split_reference
from workbench.core.label_columns import without_labels
from workbench.core.values import Json
from workbench.endpoints.demo import DEMO, is_demo
from workbench.errors import WorkbenchError
from workbench.evaluation.columns import SentColumn
from workbench.recipes.editor_texts import read_cell
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest, recording_of
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment
from workbench.ui.workspace.section import SavedRecipe, Section

MAX_REPEATS = 1000


def _new_id() -> str:
    return uuid4().hex[:12]


class Input(Section):
    """One that was typed, pasted or dropped. A document's cell is a reference to it in the history."""

    id: str = Field(default_factory=_new_id)
    cells: dict[str, Any] = {}
    texts: dict[str, str] = {}  # What was typed over those cells.

    def read(self) -> tuple[dict[str, Json], dict[str, str]]:
        """The row, and an error for each text that cannot be read."""
        row, errors = dict(self.cells), {}
        for name, text in self.texts.items():
            try:
                row[name] = read_cell(text, row.get(name, ""))
            except WorkbenchError as error:
                errors[f"input.{name}"] = str(error)
        is_edited = any(row[name] != cell for name, cell in self.cells.items())
        return without_labels(row) if is_edited else row, errors  # The answer was that of another input.

    @property
    def is_blank(self) -> bool:
        return all(cell == "" for cell in (self.cells | self.texts).values())


class Inputs(Section):
    own: list[Input] = []
    table: str | None = None  # A path, a bundled dataset's name, or the reference of an upload.
    encoding: str | None = None

    def add(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """A row that is there already is not added again, and a blank one makes way."""
        self.own = [each for each in self.own if not each.is_blank]
        known = {repr(each.read()[0]) for each in self.own}
        self.own += [Input(cells=dict(row)) for row in rows if repr(dict(row)) not in known]


class Column(Section):
    """One more variant to send: the working recipe with `changes`, or else a recipe of its own."""

    id: str = Field(default_factory=_new_id)
    changes: dict[str, Any] = {}  # As `Recipe.edit` takes them.
    recipe: SavedRecipe | None = None
    sent: SentColumn | None = None

    def applies_to(self, working: Recipe) -> bool:
        """An example's other recorded model is of no use beside a real one."""
        return is_demo(working.model.name) or not is_demo(self.changes.get("model.name", ""))

    def recipe_to_send(self, working: Recipe, connection: Connection) -> Recipe:
        """`working` has the tab's model. A recipe of its own keeps its model, unless that is the demo."""
        recipe = self.recipe or working
        if is_demo(recipe.model.name) and not is_demo(working.model.name):
            recipe = connection.apply(recipe)
        return replace(connection, model=None).apply(recipe.edit(self.changes) if self.changes else recipe)


class Sheet(Section):
    recipe_name: str = ""  # A recipe that is opened again under this name gets these inputs.
    is_example: bool = False  # A bundled example and its namesake do not share them.
    example_dataset: str | None = None  # What an example opened with. It stays through a rename.
    inputs: Inputs | None = None  # None until the user changes those that the recipe opens with.
    removed: Inputs | None = None  # The inputs before the last removal or drop, for Undo.
    dropped: list[str] | None = None  # After a drop: the ids of the inputs that it added.
    columns: list[Column] = []
    repeats: int | None = None  # None means once, or as often as the demo's script has outcomes.
    name: str = ""  # For the list on Experiments.

    current: SentColumn | None = None  # The working recipe, as it was last sent.
    previous: SentColumn | None = None  # What that is compared with.
    base_url: str | None = None  # Where `current` was sent. The history stores no address.

    chosen_input: str | None = None  # The id of the input whose run is open.
    chosen_column: str | None = None  # Its title. None means the current one.
    chosen_repeat: int | None = None
    shown: str = "All"  # The filter.
    page: int = 1

    @staticmethod
    def for_recipe(recipe: Recipe) -> "Sheet":
        """An example opens with a column for each other model that was recorded."""
        if (recording := recording_of(recipe)) is None:
            return Sheet()
        columns = [Column(changes={"model.name": f"{DEMO}/{model}"}) for model in recording.models[1:]]
        return Sheet(columns=columns, example_dataset=recording.example)

    @property
    def sent_columns(self) -> list[SentColumn]:
        return list(filter(None, [self.current, self.previous, *(each.sent for each in self.columns)]))

    @property
    def has_own_inputs(self) -> bool:
        """Whether it has inputs that are in no file of the user's folder: typed, pasted or uploaded."""
        if self.inputs is None:
            return False
        is_uploaded = bool(split_reference(self.inputs.table or ""))
        return is_uploaded or not all(each.is_blank for each in self.inputs.own)

    def choose(self, input_id: str | None, column: str | None = None) -> None:
        self.chosen_input, self.chosen_column, self.chosen_repeat = input_id, column, None

    def set_filter(self, name: str) -> None:
        self.shown, self.page = name, 1

    def replace_inputs(self, before: Inputs | None, after: Inputs, dropped: list[str] | None = None) -> None:
        self.removed, self.inputs, self.dropped, self.page = before, after, dropped, 1
        self.choose(None)

    def undo_removal(self) -> None:
        """Inputs that were added since stay."""
        if (removed := self.removed) and self.inputs:
            kept = [each for each in self.inputs.own if each.id not in (self.dropped or ())]
            now = {each.id: each for each in kept if not each.is_blank}
            removed.own = [*(now.pop(each.id, each) for each in removed.own), *now.values()]
            self.inputs, self.removed = removed, None

    def record(self, experiment: Experiment, recipes: Sequence[Recipe], baseline: Recipe | None) -> None:
        """After a send of `recipes`: the working one, then each column's.

        `baseline` is the recipe of `current`, if the new runs are to be compared with that column's.
        """
        sent = {digest(each.recipe): SentColumn(experiment.id, each.name) for each in experiment.variants}
        for column, recipe in zip(self.columns, recipes[1:], strict=True):
            if column.sent and column.sent == self.previous:
                self.previous = sent[digest(recipe)]
            column.sent = sent[digest(recipe)]
        if baseline:
            is_a_column = digest(baseline) in sent and digest(baseline) != digest(recipes[0])
            self.previous = sent[digest(baseline)] if is_a_column else self.current
        self.current, self.chosen_column, self.chosen_repeat = sent[digest(recipes[0])], None, None
        self.removed = None

    def adopt(self, sent: SentColumn | None, column: Column | None) -> None:
        """That column has become the working recipe, which is now compared with the one before."""
        self.columns = [each for each in self.columns if each is not column]
        if sent and sent != self.current:
            self.previous, self.current = self.current, sent
        self.chosen_column = None

    def remove(self, sent: SentColumn | None, column: Column | None) -> None:
        self.columns = [each for each in self.columns if each is not column]
        if sent == self.previous:
            self.previous = None
