"""Decide when an experiment should stop because its endpoint keeps failing."""

from collections import defaultdict
from collections.abc import Iterable

from workbench.core.messages import EndpointError
from workbench.running.records import Run

_ERRORS_TO_STOP = 3


class CircuitBreaker:
    """Stops an experiment after a permanent error, such as a wrong key, or several errors in a row.

    Once a model has answered, a request that it refuses (HTTP 400, say) is taken to be about that input,
    and does not count. Until then it may be about a setting that every request has.
    """

    def __init__(self, rows: int, answered: Iterable[str]) -> None:
        self.reason: str | None = None  # Set once the experiment should stop.
        self._rows_to_stop = min(rows, _ERRORS_TO_STOP)
        self._answered = set(answered)
        self._failed_rows: defaultdict[str, list[int]] = defaultdict(list)  # By model.

    def record(self, run: Run, row: int, error: EndpointError | None) -> None:
        failed = self._failed_rows[run.model]
        if error is None or run.outcome != "error":
            self._answered.add(run.model)
            failed.clear()
        elif error.lasting:
            self.reason = f"Stopped early: {run.error}"
        elif error.down or run.model not in self._answered:
            failed.append(row)
            if len(failed) >= _ERRORS_TO_STOP and len(set(failed)) >= self._rows_to_stop:
                self.reason = f"Stopped early, because the endpoint keeps failing: {run.error}"
