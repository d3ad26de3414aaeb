"""Spend a search's budget of requests, on its trials and on its final test."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from workbench.history.store import History
from workbench.running.connection import Connection, RequestBudget
from workbench.running.experiment import Experiment, Variant
from workbench.running.records import Run, RunKey
from workbench.running.send import OnRun, SendMode, StoreAs, prepare


class Stopped(Exception):
    """The user asked for the search to stop."""


class SearchBudget:
    def __init__(
        self, total: int, history: History | None, *, fresh: bool, after_run: Callable[[], object]
    ) -> None:
        """`after_run` may raise `Stopped`. With `fresh`, nothing of an earlier search is used."""
        self.total, self.requests = total, RequestBudget(total)
        self._history, self._fresh, self._after_run = history, fresh, after_run
        self.sent: list[Run] = []
        self.reused: list[Run] = []
        self.error: str | None = None  # The last endpoint error.
        self.is_refused = False  # The runs last sent met an error that lasts, such as a wrong key.

    @property
    def used(self) -> int:
        """Reused runs count too, so a resumed search makes the same choices and has no second budget."""
        return self.requests.spent

    @property
    def requests_sent(self) -> int:
        return self.used - sum(run.requests for run in self.reused)

    @property
    def is_spent(self) -> bool:
        """Whether the runs that were last sent needed more than they were allowed."""
        return self.requests.has_refused

    @property
    def requests_per_run(self) -> float:
        return max(self.used / runs, 1) if (runs := len(self.sent) + len(self.reused)) else 1

    def hold_back(self, requests: int) -> None:
        """No trial can spend these, however often it retries."""
        self.requests.limit, self.requests.has_refused = self.total - requests, False

    def send_trial(
        self, variant: Variant, rows: Sequence[Mapping[str, Any]], connection: Connection
    ) -> list[Run | None]:
        """A run for each row, or None where the endpoint failed or the budget ended."""
        experiment = Experiment(variants=[variant], rows=rows)
        runs = self._collect(experiment, connection, "fresh" if self._fresh else "reuse", "trials", set())
        return list(map(runs.get, experiment.keys))

    def send_final_test(
        self, experiment: Experiment, connection: Connection
    ) -> tuple[str, dict[RunKey, Run]]:
        """The experiment's id, and its finished runs. Each was sent for this test, and none is a copy."""
        self.hold_back(0)
        earlier: set[str] = set()
        if self._history and not self._fresh and (id := self._stopped_test(experiment, self._history)):
            experiment = replace(experiment, id=id)
            earlier = _keep_whole_pairs(experiment, self._history)
        return experiment.id, self._collect(experiment, connection, "fresh", "experiment", earlier)

    def _stopped_test(self, experiment: Experiment, history: History) -> str | None:
        if (id := history.latest_like(experiment)) is None:
            return None
        runs = [history.get(row.id) for row in history.search(experiment=id, limit=None)]
        ran_to_its_end = len(history.finished_runs(id)) == experiment.size
        spent_its_budget = any(self.requests.refusal in (run.error or "") for run in runs)
        has_copies = any(run.reused_from for run in runs)  # An earlier release's test may hold some.
        return None if ran_to_its_end or spent_its_budget or has_copies else id

    def _collect(
        self,
        experiment: Experiment,
        connection: Connection,
        mode: SendMode,
        store_as: StoreAs,
        earlier: set[str],
    ) -> dict[RunKey, Run]:
        finished: dict[RunKey, Run] = {}

        def on_run(run: Run) -> None:
            if run.reused_from or run.id in earlier:
                self.reused.append(run)
                self.requests.spent += run.requests
            else:
                self.sent.append(run)
            if run.finished and run.key:
                finished[run.key] = run
            self.error = run.error or self.error
            if run.outcome != "cancelled":
                self._after_run()

        self._send(experiment, replace(connection, budget=self.requests), mode, store_as, on_run)
        return finished

    def _send(
        self, experiment: Experiment, connection: Connection, mode: SendMode, store_as: StoreAs, on_run: OnRun
    ) -> None:
        sent = prepare(experiment, connection, self._history, mode=mode, store_as=store_as).send(on_run)
        self.is_refused = sent.lasting_error is not None and not self.is_spent


def _keep_whole_pairs(experiment: Experiment, history: History) -> set[str]:
    """The ids of the runs that stay. Another model may answer now, so an input gets both its runs or none."""
    by_row: dict[int, list[str]] = {}
    for key, id in history.finished_runs(experiment.id).items():
        by_row.setdefault(key.row, []).append(id)
    whole = {id for ids in by_row.values() if len(ids) == len(experiment.variants) for id in ids}
    history.count_as_trials(id for ids in by_row.values() for id in ids if id not in whole)
    return whole
