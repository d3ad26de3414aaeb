"""The SQLite file: opening it safely, migrating it, and turning its errors into ours."""

import logging
import sqlite3
import weakref
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random

from workbench.errors import HistoryError
from workbench.history import migrations
from workbench.history.tables import searchable
from workbench.paths import keep_private, owner_only

_BUSY_TIMEOUT = 30.0  # Seconds to wait for another writer.
_ERASE_TIMEOUT_MS = 3000  # How long a deletion waits for readers.


class Database:
    """Each use gets its own connection, so threads and processes can share the file freely."""

    def __init__(self, path: Path) -> None:
        self.path = path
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
        with self._errors(), closing(self._connect()) as connection, connection:
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("BEGIN IMMEDIATE")
            self._version(connection)  # A later release may have migrated the file since we opened it.
            yield connection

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
