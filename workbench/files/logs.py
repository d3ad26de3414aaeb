"""Read the replies in a log, in any of the supported formats."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

from workbench.core.messages import SavedReply
from workbench.core.values import Json, shorten
from workbench.core.words import fold
from workbench.errors import InputError
from workbench.files.log_formats import (
    ProviderError,
    as_text,
    finish_reason,
    provider_answers,
    token_counts,
)
from workbench.files.records import BadRow, Row
from workbench.files.rows import read_rows
from workbench.files.streams import File

__all__ = ["BadRow", "UnclearColumn", "log_rows", "read_log", "replies_in"]

REPLY_COLUMNS = ("text", "response", "reply", "output", "completion", "content")

_ROLES = {
    "finishreason": "finish_reason", "stopreason": "finish_reason", "schema": "schema", "error": "error",
    "id": "id", "customid": "custom_id", "input": "input", "model": "model", "usage": "usage",
    "prompttokens": "prompt_tokens", "inputtokens": "prompt_tokens",
    "completiontokens": "completion_tokens", "outputtokens": "completion_tokens",
}  # fmt: skip
_HEAD_ROWS = 50  # How many rows are examined to decide whether the reply column is clear.


class UnclearColumn(InputError):
    """The user has to say which column holds the replies. `columns` are the ones to offer."""

    def __init__(self, message: str, columns: Sequence[str] = (), is_ambiguous: bool = False) -> None:
        super().__init__(message)
        self.columns, self.is_ambiguous = tuple(columns), is_ambiguous


def read_log(
    file: File, *, name: str | None = None, column: str | None = None
) -> Iterator[SavedReply | BadRow]:
    """Stream a log. `name` replaces the file's own name, and `column` names the column of replies."""
    for row in log_rows(file, name=name, column=column):
        yield from replies_in(row, column)


def log_rows(file: File, *, name: str | None = None, column: str | None = None) -> Iterator[Row | BadRow]:
    """The first half of `read_log`. The slower half, `replies_in`, may run in another process."""
    rows = read_rows(file, [column] if column else REPLY_COLUMNS, name=name)
    head = list(islice(rows, _HEAD_ROWS))
    if not head:
        raise InputError("The log has no rows. Check that the export finished.")
    _ask_if_unclear(head, column)
    yield from head
    yield from rows


def replies_in(row: Row | BadRow, column: str | None) -> Sequence[SavedReply | BadRow]:
    if isinstance(row, Row):
        row = row.decode()
    if isinstance(row, BadRow):
        return (row,)
    try:
        return _replies(row, column)
    except UnclearColumn as error:
        return (BadRow(row.line, str(error) if error.is_ambiguous else "The row lacks the reply column."),)


def _ask_if_unclear(head: Sequence[Row | BadRow], column: str | None) -> None:
    """Raise UnclearColumn if any row has several possible reply columns, or if no row has one."""
    question, found = None, False
    for row in (each.decode() for each in head if isinstance(each, Row)):
        try:
            if isinstance(row, Row):
                found |= any(isinstance(reply, SavedReply) for reply in _replies(row, column))
        except UnclearColumn as error:
            if error.is_ambiguous:
                raise
            question = question or error
    if question and not found:
        raise question


def _replies(row: Row, column: str | None) -> list[SavedReply | BadRow]:
    line, record = row.line, row.data
    if isinstance(record, str):
        return [SavedReply(record, line=line)]
    if not isinstance(record, dict):
        return [BadRow(line, "The row is neither an object nor a string.")]
    candidates, roles = _layout(tuple(record))
    known = {role: value for role, key in roles if (value := record[key]) is not None and value != ""}
    try:
        answers = None if column else provider_answers(record)
        if answers is None:
            answers = _column_answers(record, known, column, candidates)
        schema = _schema(known.get("schema"))
    except ProviderError as error:
        return [BadRow(line, str(error), "failed")]
    except UnclearColumn:
        raise
    except InputError as error:
        return [BadRow(line, str(error))]
    except (KeyError, TypeError, AttributeError, RecursionError):
        return [BadRow(line, "The row looks like a provider's response, but its reply is missing.")]
    id = known.get("custom_id", known.get("id"))
    shared: dict[str, Any] = {
        "line": line,
        "schema": schema,
        "id": None if id is None else str(id),
        "input": {"input": known["input"]} if "input" in known else None,
    }
    return [replace(reply, model=reply.model or known.get("model"), **shared) for reply in answers]


@lru_cache(maxsize=256)
def _layout(keys: tuple[str, ...]) -> tuple[list[str], list[tuple[str, str]]]:
    """The keys that may hold the reply, and the role of each other key that has one."""
    candidates = [key for key in keys if fold(key) in REPLY_COLUMNS]
    return candidates, [(_ROLES[fold(key)], key) for key in keys if fold(key) in _ROLES]


def _column_answers(
    record: dict[str, Any], known: dict[str, Any], column: str | None, candidates: list[str]
) -> list[SavedReply]:
    failed = known.get("error") and str(known["error"]).strip().casefold() not in (
        "false",
        "null",
        "none",
        "0",
    )
    try:
        value = _named_column(record, column) if column else _default_column(record, candidates)
    except UnclearColumn as error:
        if error.is_ambiguous or not failed:
            raise
        value = None
    # An error next to a reply is usually the application's own parse error. That reply is still checked.
    if failed and value in (None, ""):
        raise ProviderError(known["error"])
    if value is None:
        raise InputError("The row's reply is null.")
    if isinstance(value, dict):
        if (answers := provider_answers(value)) is not None:
            return answers
        if list(value) == ["error"] and isinstance(value["error"], dict) and "message" in value["error"]:
            raise ProviderError(value)
    if isinstance(value, bytes):
        raise InputError("The row's reply is binary. Store it as a string.")
    counted = "prompt_tokens" in known or "completion_tokens" in known
    tokens = token_counts(known if counted else known.get("usage"))
    return [SavedReply(as_text(value), finish_reason(known.get("finish_reason")), **tokens)]


def _default_column(record: dict[str, Any], candidates: list[str]) -> Json:
    if len(candidates) == 1:
        return record[candidates[0]]
    if candidates:
        raise _unclear("More than one column could hold the reply", candidates, is_ambiguous=True)
    raise _unclear(f"No column has a usual name for a reply ({', '.join(REPLY_COLUMNS)})", list(record))


def _named_column(record: Json, column: str) -> Json:
    """The column's value. Dots lead into nested objects."""
    if column in record:
        return record[column]
    keys = {fold(key): key for key in record}
    if fold(column) in keys:
        return record[keys[fold(column)]]
    outer, _, inner = column.partition(".")
    if inner and fold(outer) in keys and isinstance(nested := record[keys[fold(outer)]], dict):
        return _named_column(nested, inner)
    raise _unclear(f"There is no column {shorten(column)!r}", list(record))


def _unclear(cause: str, columns: list[str], is_ambiguous: bool = False) -> UnclearColumn:
    listed = ", ".join(repr(shorten(name, 40)) for name in columns[:20]) or "none"
    return UnclearColumn(
        f"{cause}. Choose the reply column (--column) from: {listed}.", columns, is_ambiguous
    )


def _schema(stated: Json) -> dict[str, Any] | None:
    if isinstance(stated, str):
        if not stated.lstrip().startswith("{"):
            return None  # A schema's name or version, such as "v2".
        try:
            stated = json.loads(stated)
        except ValueError as error:
            raise InputError(f"The row's schema is not JSON ({error}).") from error
    return stated if isinstance(stated, dict) else None
