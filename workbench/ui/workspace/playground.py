"""The state of the Playground page, apart from the recipe itself."""

from uuid import uuid4

from pydantic import Field, InstanceOf

from workbench.running.connection import Connection
from workbench.running.send import SendMode
from workbench.traffic.to_recipe import ImportedRequest, find_differences
from workbench.ui.workspace.section import Section, memory_only


class PlaygroundState(Section):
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
    imported: InstanceOf[ImportedRequest] | None = (
        memory_only()
    )  # To compare it again when another is chosen.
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
