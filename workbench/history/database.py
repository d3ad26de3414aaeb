"""The SQLite file: opening it safely, migrating it, and turning its errors into ours."""

import logging
import sqlite3
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random

from workbench.errors import HistoryError, InputError
from workbench.history import migrations
from workbench.history.codec import to_bytes
from workbench.history.tables import searchable
from workbench.paths import keep_private, owner_only

_BUSY_TIMEOUT = 30.0  # Seconds to wait for another writer.
_ERASE_TIMEOUT_MS = 3000  # How long a deletion waits for readers.
_CLAIM_WAIT = 0.25  # Seconds. `is_claimed` in another process holds the lock for a moment.


class Database:
    """Each use gets its own connection, so threads and processes can share the file freely."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._this_thread = threading.local()
        with self._errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Keep one connection open. Closing the last one makes SQLite checkpoint, which is slow.
            idle = self._connect(create=True)
            weakref.finalize(self, idle.close)
            version = self._version(idle)  # Check first, so that another program's file is not modified.
            keep_private(path.parent)
            for suffix in ("", "-wal", "-shm"):  # Wherever it is, it holds every prompt and reply.
                owner_only(Path(f"{path}{suffix}"))
            # Unlike a write, changing the journal mode fails at once if the file is busy.
            retrying = Retrying(
                retry=retry_if_exception(_is_busy),
                stop=stop_after_delay(_BUSY_TIMEOUT),
                wait=wait_random(0, 0.05),
                reraise=True,
            )
            retrying(idle.execute, "PRAGMA journal_mode = WAL").close()
            if version < len(migrations.MIGRATIONS):
                self._migrate()
            # Read once so that this idle connection opens the WAL file and keeps it open between writes.
            self._version(idle)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._errors(), closing(self._connect()) as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction. Once it ends, what it wrote survives the death of the process."""
        with self._errors(), self._for_writing() as connection, connection:
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("BEGIN IMMEDIATE")
            self._version(connection)  # A later release may have migrated the file since we opened it.
            yield connection

    def keep_open(self) -> None:
        """This thread's writes share a connection from now on. Opening one is a third of a run's write."""
        self._this_thread.kept = {}

    def _for_writing(self) -> AbstractContextManager[sqlite3.Connection]:
        kept: dict[int, sqlite3.Connection] | None = getattr(self._this_thread, "kept", None)
        if kept is None or not self.path.exists():
            return closing(self._connect())
        if (file := self.path.stat().st_ino) not in kept:  # Another file may have taken its place.
            kept[file] = self._connect()
        return nullcontext(kept[file])

    def erase_deleted(self) -> None:
        """Empty the WAL file, which still holds the old contents of the pages that a deletion overwrote."""
        with self._errors(), closing(self._connect()) as connection:
            connection.execute(f"PRAGMA busy_timeout = {_ERASE_TIMEOUT_MS}")
            is_busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_busy:
            logging.getLogger("workbench").warning(
                "The runs are deleted, but another program is reading %s, so their text stays in its "
                "WAL file until the next deletion, or until every program has closed the history.",
                self.path,
            )

    def _connect(self, *, create: bool = False) -> sqlite3.Connection:
        if not create and not self.path.exists():
            raise HistoryError(
                f"The history {self.path} was moved or deleted while in use. Restart to begin a new one."
            )
        return sqlite3.connect(
            self.path, timeout=_BUSY_TIMEOUT, isolation_level=None, check_same_thread=False
        )

    def _version(self, connection: sqlite3.Connection) -> int:
        [(owner, version, tables)] = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchall()
        if owner != migrations.APPLICATION_ID and (owner or version or tables):
            raise HistoryError(
                f"Cannot use {self.path}: it is another program's database. Choose another file."
            )
        if version > len(migrations.MIGRATIONS):
            raise HistoryError(
                f"Cannot use {self.path}: it has history format {version}, and this release reads up to "
                f"{len(migrations.MIGRATIONS)}. Upgrade the workbench, or use another WORKBENCH_HOME."
            )
        return int(version)

    def _migrate(self) -> None:
        with self.writing() as connection:
            connection.create_function("searchable", 1, searchable)
            # Read again under the lock: another process may have migrated the file meanwhile.
            for statements in migrations.MIGRATIONS[self._version(connection) :]:
                for statement in statements:
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(migrations.MIGRATIONS)}")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zlib.error, OSError) as error:
            if isinstance(error, zlib.error) or _code(error) in (
                sqlite3.SQLITE_CORRUPT,
                sqlite3.SQLITE_NOTADB,
            ):
                remedy = "It is damaged, or is not a history. Move it aside, and a new one will be started."
            elif _is_busy(error):
                remedy = "Another program has locked it. Close that program, and try again."
            else:
                remedy = "Check the disk's space and permissions, or set WORKBENCH_HOME to another folder."
            raise HistoryError(f"Cannot use the history {self.path}: {error}. {remedy}") from error


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _is_busy(error: BaseException) -> bool:
    return _code(error) == sqlite3.SQLITE_BUSY


@contextmanager
def claim(history_path: Path, experiment_id: str) -> Iterator[None]:
    """Mark an experiment as running, so that no other thread or process sends its runs a second time.

    The mark is an operating-system lock on an empty file, so it ends by itself if the process is killed.
    """
    lock = _claim_lock(history_path, experiment_id)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock.acquire(_CLAIM_WAIT))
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
    lock = _claim_lock(history_path, experiment_id)
    try:
        if Path(lock.lock_file).exists():
            lock.acquire(blocking=False)
            lock.release()
    except Timeout:
        return True
    except OSError:  # A folder that cannot be written holds no running experiment.
        pass
    return False


def _claim_lock(history_path: Path, experiment_id: str) -> FileLock:
    name = sha256(to_bytes(f"{history_path.name}/{experiment_id}")).hexdigest()[:24]
    return FileLock(history_path.parent / ".locks" / name, thread_local=False)
