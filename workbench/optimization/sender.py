"""Send a search's requests: within the budget, never twice, and with every run kept in the history."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from workbench.core.messages import EndpointError
from workbench.history.store import History
from workbench.recipes.recipe import Recipe
from workbench.running.connection import Connection, RequestBudget
from workbench.running.experiment import Experiment, Variant
from workbench.running.records import Run
from workbench.running.send import prepare

Row = Mapping[str, Any]


class Stopped(Exception):
    """The user asked for the search to stop."""


class Sender:
    def __init__(
        self,
        connection: Connection,
        history: History,
        budget: int,
        *,
        schema: Any = None,
        on_run: Callable[[], object],
    ) -> None:
        """`schema` is a Python class that validates the replies. `on_run` may raise `Stopped`."""
        self.budget = RequestBudget(budget)
        self.connection, self._history = replace(connection, budget=self.budget), history
        self._schema, self._on_run = schema, on_run
        self.runs: list[Run] = []
        self._reused_requests = 0
        self.error: str | None = None  # The last endpoint error.

    @property
    def used(self) -> int:
        """Reused runs count too, so a resumed search makes the same choices and has no second budget."""
        return self.budget.spent

    @property
    def sent(self) -> int:
        return self.budget.spent - self._reused_requests

    @property
    def requests_per_run(self) -> float:
        return max(self.used / len(self.runs), 1) if self.runs else 1

    def send(self, recipe: Recipe, rows: Sequence[Row]) -> list[Run | None]:
        """A run for each row, or None where the endpoint failed."""
        # A trial's replies go through the class again when they are scored, so it may change meanwhile.
        variant = Variant(recipe.name, recipe, self._schema, reuse_despite_code=True)
        experiment = Experiment(variants=[variant], rows=rows)
        return self.send_experiment(experiment, self.connection, is_listed=False)[recipe.name]

    def send_experiment(
        self, experiment: Experiment, connection: Connection, *, is_listed: bool
    ) -> dict[str, list[Run | None]]:
        """The runs by variant. With `is_listed`, the experiment appears on the Experiments page."""
        found: dict[str, list[Run | None]] = {
            each.name: [None] * len(experiment.rows) for each in experiment.variants
        }

        def on_run(run: Run) -> None:
            self.runs.append(run)
            if run.reused_from:
                self.budget.spent += run.requests
                self._reused_requests += run.requests
            if run.finished and run.key:
                found[run.key.variant][run.key.row] = run
            self.error = run.error or self.error
            if run.outcome != "cancelled":
                self._on_run()

        with suppress(EndpointError):  # Its cause is in `self.error`, and the unsent runs stay None.
            self._send(experiment, connection, on_run, is_listed=is_listed)
        return found

    def _send(
        self,
        experiment: Experiment,
        connection: Connection,
        on_run: Callable[[Run], None],
        *,
        is_listed: bool,
    ) -> None:
        store_as: Any = "experiment" if is_listed else "trials"
        prepare(experiment, connection, self._history, mode="reuse", store_as=store_as).send(on_run)
