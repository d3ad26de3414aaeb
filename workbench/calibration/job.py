"""`calibrate` in the background, for the app."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from workbench.calibration.api import calibrate
from workbench.calibration.policy import Policy
from workbench.calibration.queue import queue_labels, with_documents
from workbench.errors import InputError
from workbench.history.store import History
from workbench.recipes.recipe import Recipe
from workbench.running.connection import Connection
from workbench.running.jobs import Job
from workbench.scoring.expected import LabelReader


class CalibrationJob(Job):
    """Sends the labelled rows, and those from the queue. In the end it has a `policy` or an `error`."""

    def __init__(
        self,
        id: str,
        recipe: Recipe,
        rows: Sequence[Mapping[str, Any]],
        connection: Connection,
        history: History,
        *,
        per: Literal["answer", "field"],
        second_model: str | None,
        resume: bool,
    ) -> None:
        super().__init__(id)
        labels = LabelReader([recipe.json_schema])
        self.recipe, from_queue = recipe, with_documents(queue_labels(recipe), history)
        self.rows = [row for row in (*rows, *from_queue) if labels.read(row) is not None]
        self.size = len(self.rows) * (2 if second_model else 1)
        self.ended = 0
        self.messages: list[str] = []  # Such as the estimate of the cost.
        self.policy: Policy | None = None
        self._options: dict[str, Any] = {
            "per": per, "second_model": second_model, "resume": resume, "history": history,
            "model": connection.model, "base_url": connection.base_url, "api_key": connection.api_key,
            "limits": connection.limits,
        }  # fmt: skip

    def __call__(self, message: str) -> None:
        self.messages.append(message)

    def count_run(self) -> None:
        self.ended += 1
        if self.cancelled:
            raise InputError("It was stopped.")

    def _work(self) -> None:
        try:
            self.policy = calibrate(self.recipe, self.rows, progress=self, **self._options)
        finally:
            self._options.clear()  # A finished job is kept, and its key need not be.

    def _interrupt(self) -> None:
        """The open requests are finished, because they are paid for. Then `count_run` stops the rest."""
