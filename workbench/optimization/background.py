"""Searches that run on background threads, so that they outlive a page change or a reload."""

import logging
import threading
from hashlib import sha256

from workbench.errors import WorkbenchError
from workbench.history.codec import to_json
from workbench.history.store import History
from workbench.optimization.result import Optimization
from workbench.optimization.search import Job, Search
from workbench.recipes.versions import digest

_KEPT_SEARCHES = 5  # Ended searches kept in memory. An older one is rebuilt from the history by resuming.

_searches: dict[str, "BackgroundSearch"] = {}
_searches_lock = threading.Lock()


class BackgroundSearch:
    """Any thread may read it or stop it. Once it has ended, it has a `result` or an `error`."""

    def __init__(self, job: Job, history: History) -> None:
        self.id = search_id(job)
        self.is_stopping = False
        self.result: Optimization | None = None
        self.error: str | None = None
        self.search = Search(job, history, lambda _: None)
        self._ended = threading.Event()

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    def stop(self) -> None:
        """The requests that are open are finished first, because they are paid for."""
        self.is_stopping = True
        self.search.stop()

    def wait(self, timeout: float | None = None) -> bool:
        return self._ended.wait(timeout)

    def _work(self) -> None:
        try:
            self.result = self.search.run()
        except WorkbenchError as error:
            self.error = str(error)
        except Exception as error:  # No caller can catch it on this thread, so keep it for the page to show.
            logging.getLogger("workbench").exception("Search %s failed.", self.id)
            self.error = f"Unexpected {type(error).__name__}: {error}"
        finally:
            self._ended.set()


def search_id(job: Job) -> str:
    """Equal for searches that send the same requests, so that one resumes the other."""
    rows = [dict(case.input) for case in (*job.split.examples, *job.split.tuning, *job.split.test)]
    teacher = job.teacher and job.teacher.model
    settings = [digest(job.recipe), job.budget, job.measure, job.connection.base_url, teacher]
    return sha256(to_json([settings, rows])).hexdigest()[:16]


def start_search(job: Job, history: History) -> BackgroundSearch:
    """Start or resume the search. If it is running already, as after a double click, that one is returned."""
    new = BackgroundSearch(job, history)
    with _searches_lock:
        if (earlier := _searches.get(new.id)) and not earlier.has_ended:
            return earlier
        _searches.pop(new.id, None)
        _searches[new.id] = new
        for old in [id for id, each in _searches.items() if each.has_ended][:-_KEPT_SEARCHES]:
            del _searches[old]
    threading.Thread(target=new._work, name=f"search-{new.id}", daemon=True).start()
    return new


def find_search(id: str | None) -> BackgroundSearch | None:
    with _searches_lock:
        return _searches.get(id or "")
