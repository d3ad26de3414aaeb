"""The state of the ways in. What is pasted or uploaded stays off the disk until a recipe is made from it."""

from workbench.ui.workspace.section import Section, memory_only
from workbench.ui.workspace.user_file import UserFile


class StartState(Section):
    is_hidden: bool = False
    way: str | None = memory_only()  # The one whose dialog is open.
    schema_text: str = memory_only("")
    table_text: str = memory_only("")
    log_text: str = memory_only("")
    table: UserFile | None = memory_only()
    encoding: str | None = memory_only()
    inputs: list[str] | None = memory_only()  # The table's columns. None until the user changes the guess.
    answers: list[str] | None = memory_only()

    def use_table(self, file: UserFile | None) -> None:
        self.table, self.encoding, self.inputs, self.answers = file, None, None, None
