"""A tab's labelling: the labels that Undo can take back, its calibration, and its place in the queue."""

from typing import Any, Literal

from pydantic import Field

from workbench.errors import InputError
from workbench.history.labels import carry_corrections, carry_labels, default_file, has_label_files
from workbench.history.store import History
from workbench.recipes.versions import lineage
from workbench.ui.workspace.draft import Draft
from workbench.ui.workspace.section import Section

_MAX_CHANGES = 50


class LabelChange(Section):
    run_id: str  # The run that was on screen.
    files: list[str] = []
    inputs: dict[str, Any] = {}  # The cells that find the input's row.
    other_spellings: list[dict[str, Any]] = []  # Of those cells, in further rows of the same input.
    before_by_path: dict[str, Any] | None = None  # The input's earlier right answer, if it had one.
    before: Any = None  # The same as plain JSON, in tab files of earlier releases.
    queue_rows: dict[str, dict[str, Any]] = {}  # By file of the review queue, the cells that find the row.
    queue_before_by_path: dict[str, Any] | None = None


class CalibrateState(Section):
    max_percent: float = 5.0
    per: Literal["answer", "field"] = "answer"
    second_model: str = ""
    job_id: str | None = None  # The last calibration that this tab started.
    recipe_name: str = ""  # What that calibrated.
    recipe_digest: str = ""


class QueueState(Section):
    recipe: str | None = None  # Its name.
    part: str = "doubtful"  # Or "sample".
    page: int = 1
    open_run: str | None = None


class LabelsState(Section):
    changes: list[LabelChange] = []  # The last one is the next to be undone.
    calibrate: CalibrateState = Field(default_factory=CalibrateState)
    queue: QueueState = Field(default_factory=QueueState)
    names: dict[str, list[str]] = {}  # For the open draft's id, each `lineage` that it has had, in order.

    def check_new_name(self, draft: Draft, name: str) -> None:
        """Raises if a rename would mix the draft's labels with those of another recipe."""
        old_name = lineage(draft.recipe)
        own_files = map(default_file, [old_name, *self.names.get(draft.id, [])])
        if default_file(name) not in own_files and has_label_files(name) and has_label_files(old_name):
            raise InputError(
                f"A recipe named {name!r} has labels of its own, which this one's would be mixed with. "
                "Choose another name."
            )

    def follow(self, draft: Draft, history: History) -> None:
        """If the draft has been renamed since the last call, bring its labels and versions along."""
        names, name = self.names.get(draft.id, []), lineage(draft.recipe)
        self.names = {draft.id: [*(each for each in names if each != name), name]}
        if names and names[-1] != name:
            if name in names:
                carry_corrections(names[-1], draft.recipe)
            carry_labels(names[-1], draft.recipe)
            if name == draft.recipe.name:  # An example's versions are its own.
                history.carry_versions(names[-1], name)

    def record(self, change: LabelChange) -> None:
        self.changes = [*self.changes, change][-_MAX_CHANGES:]
