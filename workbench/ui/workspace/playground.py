"""The state of the Playground page, apart from the recipe itself."""

from uuid import uuid4

from pydantic import Field, InstanceOf

from workbench.running.connection import Connection
from workbench.traffic.to_recipe import ImportedRequest, find_differences
from workbench.ui.workspace.section import Section, memory_only

MAX_RUNS = 20


class SentFrom(Section):
    """What the comparison of two batches needs and the history does not store."""

    draft_id: str
    base_url: str | None


class PlaygroundState(Section):
    repeats: int = 4
    latest: str | None = None  # The ids of the two batches on the page.
    previous: str | None = None
    sent_from: dict[str, SentFrom] = {}  # For those two, by batch id.
    shown_run: str | None = None  # The id of the run whose details are open.
    is_correcting: bool = False  # Whether the label editor is open.
    # The editor under "From a chat request". A pasted command may hold a key, so it stays off the disk.
    request_text: str = memory_only("")
    # How the recipe made from that request differs from it, by the id of the recipe's draft.
    request_differences: dict[str, tuple[str, ...]] = {}
    compared_at: str | None = None  # The model and server for which those were found.
    imported: InstanceOf[ImportedRequest] | None = (
        memory_only()
    )  # To compare it again when another is chosen.
    example_text: str = ""  # The editor under "From an example".
    saves_model: bool = True  # Whether Save puts the model chosen for this tab into the recipe.
    save_conflict: str | None = memory_only()  # The path that Save is asking about.

    # The id of the batch that Send will start. A second click on the same button therefore starts nothing.
    next_batch: str = Field(default_factory=lambda: uuid4().hex, exclude=True)
    send_click: tuple[str, float] | None = memory_only()  # A click not yet acted on: batch id and time.
    last_sent: tuple[str, float] | None = memory_only()  # What was last sent, and when.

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

    def click_send(self, batch_id: str, now: float) -> None:
        self.send_click, self.next_batch = (batch_id, now), uuid4().hex

    def show_batch(self, batch_id: str, sent_from: SentFrom, *, latest_has_replies: bool) -> None:
        """Make it the latest batch. The old one becomes the previous batch, unless it got no reply."""
        if batch_id != self.latest:
            self.previous = self.latest if latest_has_replies else self.previous
            self.latest, self.shown_run = batch_id, None
            earlier = {id: each for id, each in self.sent_from.items() if id == self.previous}
            self.sent_from = earlier | {batch_id: sent_from}

    @property
    def repeats_error(self) -> str | None:
        return (
            None
            if 1 <= self.repeats <= MAX_RUNS
            else f"Runs must be from 1 to {MAX_RUNS}, not {self.repeats}."
        )


def _server(connection: Connection) -> str:
    return f"{connection.model} at {connection.base_url}"
