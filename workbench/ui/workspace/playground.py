"""The state of the Playground page, apart from the recipe itself."""

from typing import Any, Self
from uuid import uuid4

from pydantic import Field

from workbench.ui.workspace.section import Section, memory_only


class PlaygroundState(Section):
    repeats: int = 4
    latest: str | None = None  # The ids of the two batches on the page.
    previous: str | None = None
    shown_run: str | None = None  # The id of the run whose details are open.
    request_text: str = ""  # The editor under "From a chat request".
    example_text: str = ""  # The editor under "From an example".

    # The id of the batch that Send will start. A second click on the same button therefore starts nothing.
    next_batch: str = Field(default_factory=lambda: uuid4().hex, exclude=True)
    send_click: tuple[str, float] | None = memory_only()  # A click not yet acted on: batch id and time.
    last_sent: tuple[str, float] | None = memory_only()  # What was last sent, and when.

    def click_send(self, batch_id: str, now: float) -> None:
        self.send_click, self.next_batch = (batch_id, now), uuid4().hex

    def show_batch(self, batch_id: str, *, latest_has_replies: bool) -> None:
        """Make it the latest batch. The old one becomes the previous batch, unless it got no reply."""
        if batch_id != self.latest:
            self.previous = self.latest if latest_has_replies else self.previous
            self.latest, self.shown_run = batch_id, None

    @classmethod
    def from_format_1(cls, drafts: dict[str, Any]) -> Self:
        names = {name: name for name in ("repeats", "latest", "previous")}
        names |= {"request_text": "request", "example_text": "example"}
        return cls.from_drafts(drafts, "playground.", names)
