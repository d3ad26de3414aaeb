"""The labels that a tab has written, so that Undo can take them back one at a time."""

from typing import Any

from workbench.ui.workspace.section import Section

_MAX_CHANGES = 50


class LabelChange(Section):
    run_id: str  # The run that was on screen.
    is_from_queue: bool = False  # Then the run says which file and row hold the label.
    files: list[str] = []
    inputs: dict[str, Any] = {}  # The cells that find the input's row.
    other_spellings: list[dict[str, Any]] = []  # Of those cells, in further rows of the same input.
    before_by_path: dict[str, Any] | None = None  # The input's earlier right answer, if it had one.
    before: Any = None  # The same as plain JSON, in tab files of earlier releases.


class LabelsState(Section):
    changes: list[LabelChange] = []  # The last one is the next to be undone.

    def record(self, change: LabelChange) -> None:
        self.changes = [*self.changes, change][-_MAX_CHANGES:]
