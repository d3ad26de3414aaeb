"""The labels that a tab has written, so that Undo can take them back one at a time."""

from typing import Any

from workbench.ui.workspace.section import Section

_MAX_CHANGES = 50


class LabelChange(Section):
    run_id: str  # The run that was on screen.
    files: list[str]
    inputs: dict[str, Any]
    before: Any = None  # The input's earlier right answer, or None if it had none.


class LabelsState(Section):
    changes: list[LabelChange] = []  # The last one is the next to be undone.

    def record(self, change: LabelChange) -> None:
        self.changes = [*self.changes, change][-_MAX_CHANGES:]
