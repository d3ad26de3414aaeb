"""The state of the Experiments page."""

from typing import Any, Self

from workbench.ui.workspace.section import Section


class ExperimentsState(Section):
    @classmethod
    def from_format_1(cls, drafts: dict[str, Any]) -> Self:
        return cls.from_drafts(drafts, "experiments.", {})
