"""Store captured calls on a background thread, so that recording never delays or fails a call."""

import logging
import threading
from collections.abc import Callable

from workbench.errors import HistoryError, WorkbenchError
from workbench.history.store import History
from workbench.running.records import Run
from workbench.traffic.capture import Capture

logger = logging.getLogger("workbench")

# Calls are stored in batches. That takes less CPU time, and most calls never wait for this thread's turn.
_BATCH_SECONDS = 0.2
_MAX_WAITING_BYTES = 500_000_000  # If the history cannot be written for long, later calls are not recorded.
_BYTES_PER_CALL = 20_000  # Roughly what a run takes in memory, besides its request and response.


class CallRecorder:
    def __init__(
        self, history: History, make_run: Callable[[Capture], Run], on_run: Callable[[Run], object]
    ) -> None:
        self._history, self._make_run, self._on_run = history, make_run, on_run
        self._captures: list[Capture] = []
        self._waiting_bytes = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="workbench-recorder", daemon=True)
        self._thread.start()

    def add(self, capture: Capture) -> None:
        with self._lock:
            if has_room := self._waiting_bytes + _size(capture) <= _MAX_WAITING_BYTES:
                self._waiting_bytes += _size(capture)
                self._captures.append(capture)
        if not has_room:
            logger.warning("A call was relayed but not recorded: too many are waiting for the history.")

    def close(self) -> None:
        """Store the calls that are still waiting."""
        self._closing.set()
        self._thread.join()

    def _work(self) -> None:
        runs: list[Run] = []
        size, is_last_batch, is_failing = 0, False, False
        while not is_last_batch:
            is_last_batch = self._closing.wait(_BATCH_SECONDS * (10 if is_failing else 1))
            with self._lock:
                captures, self._captures = self._captures, []
            size += sum(map(_size, captures))
            runs += filter(None, map(self._run_of, captures))
            try:
                self._store(runs)
            except HistoryError as error:
                if is_last_batch:
                    logger.error("%d recorded calls are lost. %s", len(runs), error)
                elif not is_failing:
                    logger.warning("Calls are still relayed, and will be stored when possible. %s", error)
                is_failing = True
                continue
            with self._lock:
                self._waiting_bytes -= size
            runs, size, is_failing = [], 0, False

    def _run_of(self, capture: Capture) -> Run | None:
        try:
            return self._make_run(capture)
        except Exception as error:  # noqa: BLE001 - One call that cannot be recorded must not stop the rest.
            _report_skipped(error)
            return None

    def _store(self, runs: list[Run]) -> None:
        try:
            if runs:
                self._history.add(*runs)
        except HistoryError:
            raise
        except Exception as error:  # noqa: BLE001 - One run is the cause, so store the others without it.
            if len(runs) == 1:
                _report_skipped(error)
            else:
                for run in runs:
                    self._store([run])
        else:
            for run in runs:
                self._on_run(run)


def _report_skipped(error: Exception) -> None:
    # Another library's message could quote the request, and so a key.
    why = str(error) if isinstance(error, WorkbenchError) else f"Unexpected {type(error).__name__}."
    logger.warning("A call was relayed but not recorded. %s", why)


def _size(capture: Capture) -> int:
    return len(capture.request) + len(capture.response) + _BYTES_PER_CALL
