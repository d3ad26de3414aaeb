"""The state of the History page."""

from typing import Any, Self

from workbench.ui.workspace.section import Section


class HistoryState(Section):
    @classmethod
    def from_format_1(cls, drafts: dict[str, Any]) -> Self:
        return cls.from_drafts(drafts, "history.", {})
