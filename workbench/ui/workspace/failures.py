"""The state of the Failures page."""

from typing import Any, Self

from workbench.ui.workspace.section import Section


class FailuresState(Section):
    @classmethod
    def from_format_1(cls, drafts: dict[str, Any]) -> Self:
        return cls.from_drafts(drafts, "failures.", {})
