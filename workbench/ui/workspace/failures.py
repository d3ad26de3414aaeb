"""The state of the Failures page: which replies are shown, and how far their fix has come."""

from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.ui.workspace.section import SavedRecipe, Section
from workbench.ui.workspace.user_file import UserFile

STEPS = SEE, FIX, REPLAY, EXPORT = ("1 · What goes wrong", "2 · Suggested fixes", "3 · What if", "4 · Export")
LOG = "log"  # The value of `source` that means the imported log.


class LogChoice(Section):
    """An imported log, and how to read it."""

    file: UserFile
    column: str | None = None  # None lets the reader find the replies.
    encoding: str | None = None
    task: str | None = None
    checked_by: dict[str, str] = {}  # By task: which schema or recipe the replies are checked against.


class FixDraft(Section):
    """Links a source of replies to the draft that holds its fixes."""

    draft_id: str
    recipe: SavedRecipe  # The source's recipe before the first fix.


class WhatIfEdit(Section):
    """What was typed or chosen in step 3, and not yet kept in the recipe."""

    base: SavedRecipe  # The recipe that the edit started from.
    text: str | None = None
    allow: list[str] | None = None
    off: list[str] | None = None

    @property
    def is_empty(self) -> bool:
        return self.text is None and self.allow is None and self.off is None


class FailuresState(Section):
    source: str | None = None
    step: str = SEE
    log: LogChoice | None = None
    pasted_schema: str = ""
    count_all: bool = False  # Whether the charts count every run of a large history.
    sent_by: dict[str, str] = {}  # By recipe name: an application's "calls", or the workbench's "runs".
    baselines: dict[str, FixDraft] = {}  # By source id.
    edits: dict[str, WhatIfEdit] = {}  # By source id.
    reply_id: str | None = None
    reply_page: int = 1
    flip_id: str | None = None

    def import_log(self, file: UserFile) -> None:
        """Importing the same log again, as after a reload, keeps its choices and the current step."""
        if self.log and self.log.file.id == file.id:
            self.log.file = file
        else:
            self.log, self.step = LogChoice(file=file), SEE
        self.source = LOG

    def edit_of(self, source_id: str, recipe: Recipe) -> WhatIfEdit:
        """The source's unkept edit. An empty one follows `recipe`."""
        edit = self.edits.get(source_id) or self.edits.pop(digest(recipe), None)
        if edit is None or (edit.is_empty and digest(edit.base) != digest(recipe)):
            edit = WhatIfEdit(base=recipe)
        self.edits = {id: each for id, each in self.edits.items() if not each.is_empty} | {source_id: edit}
        return edit
