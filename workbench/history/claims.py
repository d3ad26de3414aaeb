"""Marks an experiment as running, so that no other thread or process sends its runs a second time.

The mark is an operating-system lock on an empty file, so it ends by itself if the process is killed.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout

from workbench.errors import HistoryError, InputError
from workbench.history.codec import to_bytes

_WAIT = 0.25  # Seconds. `is_claimed` in another process holds the lock for a moment.


@contextmanager
def claim(history_path: Path, experiment_id: str) -> Iterator[None]:
    lock = _lock(history_path, experiment_id)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock.acquire(_WAIT))
        except Timeout:
            raise InputError(
                "This experiment is already running, in another command or app. "
                "Wait for it to end, or stop it there."
            ) from None
        except OSError as error:
            raise HistoryError(
                f"Cannot create a lock file beside {history_path}: {error.strerror}. "
                "Check the folder's permissions."
            ) from error
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot delete an open file, but there filelock deletes it.
                Path(lock.lock_file).unlink()


def is_claimed(history_path: Path, experiment_id: str) -> bool:
    lock = _lock(history_path, experiment_id)
    try:
        if Path(lock.lock_file).exists():
            lock.acquire(blocking=False)
            lock.release()
    except Timeout:
        return True
    except OSError:  # A folder that cannot be written holds no running experiment.
        pass
    return False


def _lock(history_path: Path, experiment_id: str) -> FileLock:
    name = sha256(to_bytes(f"{history_path.name}/{experiment_id}")).hexdigest()[:24]
    return FileLock(history_path.parent / ".locks" / name, thread_local=False)
