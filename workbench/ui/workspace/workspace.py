"""`Workspace`: everything that one browser tab is working on.

Pages read it and change it through its methods and bindings. It is saved after every rerun, so it survives
a change of page, a reload and a restart. A selection is always stored as an id, never as a position.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from json import loads
from pathlib import Path
from uuid import uuid4

from pydantic import Field, InstanceOf

from workbench.core.values import Json, dump
from workbench.errors import InputError, RecipeError
from workbench.pipeline.validation.validators import registered_class
from workbench.recipes.editor_texts import PARTS
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import bundled_recipe, digest, recording_of
from workbench.running.connection import Connection
from workbench.running.send import SendMode
from workbench.traffic.to_recipe import ImportedRequest, find_differences
from workbench.ui.workspace.draft import Draft
from workbench.ui.workspace.experiments import ExperimentsState
from workbench.ui.workspace.failures import FailuresState
from workbench.ui.workspace.history import HistoryState
from workbench.ui.workspace.inspect import InspectState
from workbench.ui.workspace.labels import LabelsState
from workbench.ui.workspace.model_choice import ModelChoice
from workbench.ui.workspace.section import Binding, Section, memory_only
from workbench.ui.workspace.sheet import Inputs, Sheet
from workbench.ui.workspace.user_file import UserFile

FIRST_RECIPE = "invoices"  # What a new tab opens on.
MAX_UNDO_STEPS = 30
_MAX_OWN_JOBS = 20
_MAX_CLOSED_SHEETS = 10


class PlaygroundState(Section):
    """The Playground's state, apart from the recipe and its sheet."""

    is_reviewing: bool = False  # Whether the open run is shown beside its document, and not as a timeline.
    pasted_inputs: str = ""  # The editor under "Add inputs".
    compared_model: str | None = None  # The fields under "Compare".
    compared_temperature: float | None = None
    unusable_variants: list[str] = []  # What was typed, with an error, for an earlier release's experiment.
    # The editor under "From a chat request". A pasted command may hold a key, so it stays off the disk.
    request_text: str = memory_only("")
    # How the recipe made from that request differs from it, by the id of the recipe's draft.
    request_differences: dict[str, tuple[str, ...]] = {}
    compared_at: str | None = None  # The model and server for which those were found.
    imported: InstanceOf[ImportedRequest] | None = memory_only()  # To compare it again at another server.
    example_text: str = ""  # The editor under "Infer from JSON".
    saves_model: bool = True  # Whether Save puts the model chosen for this tab into the recipe.
    save_conflict: str | None = memory_only()  # The path that Save is asking about.

    # The id of the experiment that Send will start, so that a second click on that button starts nothing.
    next_send: str = Field(default_factory=lambda: uuid4().hex, exclude=True)
    send_click: tuple[str, SendMode] | None = memory_only()  # One that has not been acted on yet.

    def keep_import(self, draft_id: str, imported: ImportedRequest, connection: Connection) -> None:
        self.imported, self.request_text = imported, ""
        self.request_differences, self.compared_at = {draft_id: imported.differences}, _server(connection)

    def differences_at(self, draft_id: str, connection: Connection) -> tuple[str, ...] | None:
        """How the imported recipe's request to this server differs from the pasted one. None if unknown."""
        if draft_id not in self.request_differences:
            return None
        if self.compared_at not in (None, _server(connection)):
            if (imported := self.imported) is None:
                return None
            differences = find_differences(imported.body, imported.recipe, imported.row, connection)
            self.request_differences, self.compared_at = {draft_id: differences}, _server(connection)
        return self.request_differences[draft_id]

    def click_send(self, id: str, mode: SendMode) -> None:
        if id == self.next_send:
            self.send_click, self.next_send = (id, mode), uuid4().hex


def _server(connection: Connection) -> str:
    return f"{connection.model} at {connection.base_url}"


class UndoStep(Section):
    """An entry of the undo or redo stack."""

    label: str  # What the user did, such as "edit Rules".
    draft: Draft  # The draft to go back to.


class SetAside(Section):
    """Unsaved work that was open when another recipe was opened."""

    draft: Draft
    at: str = Field(default_factory=lambda: datetime.now().astimezone().strftime("%H:%M:%S"))


class StartState(Section):
    """The dialogs of the ways in."""

    is_hidden: bool = False
    way: str | None = memory_only()  # The one whose dialog is open.
    schema_text: str = ""
    table_text: str = ""
    log_text: str = memory_only("")  # It may hold a key.
    table: UserFile | None = memory_only()
    encoding: str | None = memory_only()
    inputs: list[str] | None = memory_only()  # The table's columns. None until the user changes the guess.
    answers: list[str] | None = memory_only()

    def close(self) -> None:
        self.way = None

    def use_table(self, file: UserFile | None) -> None:
        self.table, self.encoding, self.inputs, self.answers = file, None, None, None


def _first_draft() -> Draft:
    if given := registered_class():
        return Draft(recipe=Recipe.from_dict({"name": given.name.partition(":")[2], "schema": given.schema}))
    return Draft(recipe=bundled_recipe(FIRST_RECIPE))


class Workspace(Section):
    draft: Draft = Field(default_factory=_first_draft)
    undo_steps: list[UndoStep] = []  # The last one is the next to be undone.
    redo_steps: list[UndoStep] = []
    unsaved: list[SetAside] = []  # Newest first.
    sheets: dict[str, Sheet] = {}  # By the id of their draft, oldest first.
    own_jobs: list[str] = []  # The ids of the jobs that this tab started.
    file_loads: int = memory_only(0)  # How often the recipe's file was loaded again without asking.

    model: ModelChoice = Field(default_factory=ModelChoice)
    start: StartState = Field(default_factory=StartState)
    playground: PlaygroundState = Field(default_factory=PlaygroundState)
    inspect: InspectState = Field(default_factory=InspectState)
    experiments: ExperimentsState = Field(default_factory=ExperimentsState)
    failures: FailuresState = Field(default_factory=FailuresState)
    history: HistoryState = Field(default_factory=HistoryState)
    labels: LabelsState = Field(default_factory=LabelsState)

    @property
    def recipe(self) -> Recipe:
        return self.draft.recipe

    @property
    def sheet(self) -> Sheet:
        """The working recipe's inputs and columns. They outlast its edits, and no Undo takes them back."""
        id, name = self.draft.id, self.recipe.name
        is_example = recording_of(self.recipe) is not None
        if id not in self.sheets:
            namesakes = [
                each
                for each in self.sheets.values()
                if each.recipe_name == name != Recipe().name and each.is_example == is_example
            ]
            self.sheets[id] = (
                namesakes[-1].model_copy(deep=True) if namesakes else Sheet.for_recipe(self.recipe)
            )
            in_use = {each.draft.id for each in self.unsaved}
            in_use |= {each.draft.id for each in (*self.undo_steps, *self.redo_steps)}
            for closed in [each for each in self.sheets if each not in in_use][:-_MAX_CLOSED_SHEETS]:
                del self.sheets[closed]
        self.sheets[id].recipe_name, self.sheets[id].is_example = name, is_example
        return self.sheets[id]

    @property
    def recipe_as_sent(self) -> Recipe:
        """The working recipe with this tab's model, as the history would store it."""
        with suppress(InputError):
            return self.model.apply_to(self.recipe)
        return self.recipe

    @property
    def uses_app_class(self) -> bool:
        """Whether the class given with `--schema` validates the working recipe's replies."""
        return bool((given := registered_class()) and given.stands_for(self.recipe.json_schema))

    def bind_text(self, place: str) -> Binding[str]:
        """For the editor of one part of the recipe."""
        return Binding(f"recipe.{place}", self.draft.text(place), partial(self.type_text, place))

    def type_text(self, place: str, text: str) -> None:
        """Consecutive edits in one editor count as one undo step."""
        if place == "name" and not text.strip():
            return  # The default name would bring the labels and versions of every recipe that had it.
        if text != self.draft.text(place):
            if place == "name":
                self.labels.check_new_name(self.draft, text.strip())
            self.change_draft(self.draft.with_text(place, text), f"edit {PARTS[place][0]}", merge=True)

    def type_number(self, place: str, number: float | None) -> None:
        """A number that is out of range stays in its field, and is an error until it is corrected."""
        others = {other: bad for other, bad in self.draft.bad_numbers.items() if other != place}
        try:
            draft = self.draft.with_recipe(self.recipe.edit({place: number})).but(bad_numbers=others)
        except RecipeError:
            draft = self.draft.but(bad_numbers=others | {place: number})
        self.change_draft(draft, f"change {place}", merge=True)

    def change_recipe(self, recipe: Recipe, label: str) -> None:
        """Change the working recipe as one undo step. `label` says what was done, such as "add a rule"."""
        if digest(recipe) != digest(self.recipe) or recipe.model != self.recipe.model:
            self.change_draft(self.draft.with_recipe(recipe), label)

    def use_version(self, recipe: Recipe, label: str) -> None:
        """Make a recipe that was run the working recipe, as one undo step. Unsaved work is set aside."""
        if recipe.name != self.recipe.name:
            self.open_recipe(recipe, label=label)
            return
        # A run's recipe names the model that the tab chose. That choice does not belong in the user's file.
        if recipe.model.name == self.recipe_as_sent.model.name:
            own = self.recipe.model
            recipe = recipe.edit({"model.name": own.name, "model.needs_base_url": own.needs_base_url})
        if self.draft.has_unsaved_work:
            self.set_aside(self.draft.but(id=uuid4().hex))
        self.change_recipe(recipe, label)

    def use_with_its_model(self, recipe: Recipe, label: str) -> bool:
        """`use_version`, but this tab's model would override the recipe's. True if it was changed too."""
        has_followed = self.recipe_as_sent.model.name != recipe.model.name and self.model.follow(recipe)
        self.use_version(recipe, label)
        return has_followed

    def open_recipe(
        self,
        recipe: Recipe,
        *,
        row: Mapping[str, Json] | None = None,
        origin: str | None = None,
        label: str = "",
    ) -> None:
        """Start work on another recipe, as one undo step. Any unsaved work is set aside first."""
        self.open_draft(Draft(recipe=recipe, origin=origin), label)
        if row is not None:
            self.show_input(row)

    def show_input(self, row: Mapping[str, Json]) -> None:
        """Add it to the inputs unless it is there, and open it. Its documents must be in the history."""
        inputs = self.sheet.inputs = self.sheet.inputs or Inputs()
        cells = loads(dump(dict(row)))
        inputs.add([cells])
        self.sheet.choose(next(each.id for each in inputs.own if each.read()[0] == cells))

    def use_dataset(self, path: Path) -> None:
        """Its rows take the place of the inputs. If the user had added some, they can be brought back."""
        before = self.sheet.inputs if self.sheet.has_own_inputs else None
        self.sheet.replace_inputs(before, Inputs(table=str(path.absolute())))

    def reopen_unsaved(self, draft_id: str) -> None:
        for entry in [entry for entry in self.unsaved if entry.draft.id == draft_id]:
            self.open_draft(entry.draft)

    def open_draft(self, draft: Draft, label: str = "") -> None:
        before = self.draft
        self.change_draft(draft, label or f"open {draft.recipe.name}")
        self._swap_unsaved(before)

    def _swap_unsaved(self, closed: Draft) -> None:
        """Update the list of unsaved work after `closed` has given way to the current draft."""
        self.unsaved = [entry for entry in self.unsaved if entry.draft.id != self.draft.id]
        if closed.has_unsaved_work or self._own_inputs(closed):
            self.set_aside(closed)

    def set_aside(self, draft: Draft) -> None:
        def content(each: Draft) -> object:
            return each.content, self.sheets[each.id].inputs if each.id in self.sheets else None

        others = [entry for entry in self.unsaved if content(entry.draft) != content(draft)]
        self.unsaved = [SetAside(draft=draft), *others]
        self.drop_saved_work()

    def drop_saved_work(self) -> None:
        """Unlist each draft that a file has, unless it alone has its inputs under its name."""
        edited = [entry for entry in self.unsaved if entry.draft.has_unsaved_work]
        held = [(entry.draft.recipe.name, self._own_inputs(entry.draft)) for entry in edited]
        for entry in [entry for entry in self.unsaved if entry not in edited]:
            name, inputs = entry.draft.recipe.name, self._own_inputs(entry.draft)
            if inputs is None or (name, inputs) in held:
                self.unsaved.remove(entry)
            held.append((name, inputs))

    def _own_inputs(self, draft: Draft) -> Inputs | None:
        sheet = self.sheets.get(draft.id)
        return sheet.inputs if sheet and sheet.has_own_inputs else None

    def change_draft(self, draft: Draft, label: str, *, merge: bool = False) -> None:
        """Make an undo step. With `merge`, it joins the last step if that has the same label."""
        if not (merge and self.undo_label == label and not self.redo_steps):
            self.undo_steps = [*self.undo_steps, UndoStep(label=label, draft=self.draft)][-MAX_UNDO_STEPS:]
        self.draft, self.redo_steps = draft, []

    @property
    def undo_label(self) -> str | None:
        """What `undo` would take back. None if there is nothing to undo."""
        return self.undo_steps[-1].label if self.undo_steps else None

    @property
    def redo_label(self) -> str | None:
        return self.redo_steps[-1].label if self.redo_steps else None

    def undo(self) -> None:
        self._move(self.undo_steps, self.redo_steps)

    def redo(self) -> None:
        self._move(self.redo_steps, self.undo_steps)

    def _move(self, source: list[UndoStep], target: list[UndoStep]) -> None:
        if not source:
            return
        step, before = source.pop(), self.draft
        target.append(step.model_copy(update={"draft": before}))
        if step.draft.id == before.id:  # What is known about the file stays.
            self.draft = step.draft.but(file=before.file)
        else:
            self.draft = step.draft
            self._swap_unsaved(before)

    def claim_job(self, job_id: str) -> None:
        self.own_jobs = [*self.own_jobs, job_id][-_MAX_OWN_JOBS:]

    def owns_job(self, job_id: str) -> bool:
        """Whether this tab started the job. A reload keeps ownership, and a copied URL does not get it."""
        return job_id in self.own_jobs
