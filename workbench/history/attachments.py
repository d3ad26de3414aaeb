"""Stores each document or image once, by its digest, however many runs and experiments use it."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from workbench.core.attachments import Attachment, documents_in, split_reference
from workbench.core.values import Json
from workbench.documents import cache
from workbench.errors import HistoryError, InputError
from workbench.history.database import Database


def insert(connection: sqlite3.Connection, data: Json, owner: str | None) -> None:
    """Store the attachments in `data` for the run or experiment with the id `owner`, if there is one."""
    for file in {each.digest: each for each in documents_in(data)}.values():
        # A file that was moved after it was sent must not stop the paid reply from being stored.
        with suppress(InputError, HistoryError):
            if not connection.execute("SELECT 1 FROM attachments WHERE digest = ?", [file.digest]).fetchone():
                row = (file.digest, file.media_type, file.read())
                connection.execute("INSERT INTO attachments VALUES (?, ?, ?)", row)
            if owner is not None:
                connection.execute(
                    "INSERT OR IGNORE INTO attachment_uses VALUES (?, ?)", (owner, file.digest)
                )


def delete_unused(connection: sqlite3.Connection, *, uploads_too: bool) -> None:
    """Delete those whose last run or experiment has gone. An upload that was never sent has no owner."""
    released = connection.execute(
        "DELETE FROM attachment_uses WHERE owner NOT IN (SELECT id FROM runs) "
        "AND owner NOT IN (SELECT id FROM experiments) RETURNING digest"
    ).fetchall()
    unused = "DELETE FROM attachments WHERE digest NOT IN (SELECT digest FROM attachment_uses)"
    if uploads_too:
        connection.execute(unused)
        cache.forget_all()
    else:
        connection.executemany(f"{unused} AND digest = ?", set(released))
        cache.forget(digest for (digest,) in released)


def find(database: Database, reference: str) -> Attachment | None:
    if (found := split_reference(reference)) is None:
        return None
    with database.reading() as connection:
        row = connection.execute("SELECT media_type FROM attachments WHERE digest = ?", [found[1]]).fetchone()
    return Attachment(*found, row[0], partial(_read, database, *found)) if row else None


def restore(database: Database, owner: str, data: Json) -> Json:
    """The stored data of a run or experiment, with each reference replaced by its attachment."""
    with database.reading() as connection:
        has_any = connection.execute("SELECT 1 FROM attachment_uses WHERE owner = ?", [owner]).fetchone()
    return with_files(database, data) if has_any else data


def with_files(database: Database, data: Json) -> Json:
    """`data` with each reference replaced by its attachment, whose bytes are read only when needed."""
    return _replace_texts(data, lambda text: find(database, text) or text)


def _replace_texts(data: Json, change: Callable[[str], str]) -> Json:
    if isinstance(data, dict):
        return {key: _replace_texts(item, change) for key, item in data.items()}
    if isinstance(data, list):
        return [_replace_texts(item, change) for item in data]
    return change(data) if isinstance(data, str) else data


def _read(database: Database, name: str, digest: str) -> bytes:
    with database.reading() as connection:
        row = connection.execute("SELECT data FROM attachments WHERE digest = ?", [digest]).fetchone()
    if row is None:
        raise InputError(f"{name} was deleted from the history together with its runs. Attach it again.")
    return bytes(row[0])
