"""Open a file, detect its type, and stream its rows."""

import io
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain
from pathlib import PurePath
from typing import IO, Any

from workbench.errors import InputError
from workbench.files.delimited import delimited_rows
from workbench.files.json_rows import json_documents, json_lines
from workbench.files.records import MAX_ROW_CHARACTERS, BadRow, OnNote, Row, log_note
from workbench.files.streams import decompressed, is_file, opened, peek, read_whole
from workbench.files.tables import is_table, plain, table_rows
from workbench.files.text import EncodingError, open_text

_JSON_LINES = (".jsonl", ".ndjson")
_HEAD_LINES = 20
_ZIP, _PARQUET, _OLD_EXCEL = b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"


def read_rows(
    source: Any,
    wanted: Collection[str],
    *,
    name: str | None = None,
    encoding: str | None = None,
    on_note: OnNote = log_note,
    as_lines: bool = False,
) -> Iterator[Row | BadRow]:
    """Every row of a file, a data frame, a dict of columns or a list.

    The `wanted` column names help to find the header below a title. `name` replaces the file's own name.
    With `as_lines`, each line of a text file is one row and is not parsed.
    """
    if is_table(source):
        yield from table_rows(source, wanted)
        return
    if not is_file(source):
        yield from (Row(number, plain(item)) for number, item in enumerate(source, 1))
        return
    with opened(source) as file:
        path = PurePath(name or str(getattr(file, "name", "")))
        shown = "standard input" if path.name == "<stdin>" else path.name or "the file"
        head, stream = peek(file, 16)
        if unpacked := decompressed(head, stream):
            path = path if path.suffix.lower() in (*_JSON_LINES, ".json", ".csv") else PurePath(path.stem)
            head, stream = peek(unpacked, 16)
        suffix = path.suffix.lower()
        if head.startswith(_OLD_EXCEL):
            raise InputError("This is an .xls or password-protected workbook. Save it as .xlsx or CSV.")
        if head.startswith((_ZIP, _PARQUET)) or suffix in (".xlsx", ".parquet"):
            from workbench.files.archives import parquet_rows, zip_rows

            # Both formats are read from their end, which a pipe or a compressed stream does not allow.
            stream = file if file.seekable() and not unpacked else io.BytesIO(read_whole(stream))
            is_parquet = head.startswith(_PARQUET) or (suffix == ".parquet" and not head.startswith(_ZIP))
            yield from parquet_rows(stream) if is_parquet else zip_rows(stream, wanted, on_note)
            return
        with open_text(stream, shown, encoding=encoding, newline="", on_note=on_note) as text:
            pieces = _pieces(text, shown)
            if as_lines and suffix != ".json":
                yield from _raw_lines(pieces)
            else:
                yield from _text_rows(_unfenced(pieces), suffix, wanted, on_note)


def _pieces(text: IO[str], name: str) -> Iterator[str]:
    """The lines of the text. A line over the size limit comes in several pieces."""
    pieces = iter(partial(text.readline, MAX_ROW_CHARACTERS), "")
    first = next(pieces, "")
    if "\0" in first[:4]:
        guess = "utf-16-be" if first.startswith("\0") else "utf-16-le"
        raise EncodingError(f"Cannot read {name}: it is not UTF-8 text.", guess, has_option=True)
    return chain(filter(None, [first.lstrip("\ufeff")]), pieces)


def _raw_lines(pieces: Iterator[str]) -> Iterator[Row | BadRow]:
    for row in json_lines(pieces):
        yield Row(row.line, row.data.rstrip("\r\n")) if isinstance(row, Row) else row


def _text_rows(
    pieces: Iterator[str], suffix: str, wanted: Collection[str], on_note: OnNote
) -> Iterator[Row | BadRow]:
    head: list[str] = []
    filled: list[str] = []
    for piece in pieces:
        head.append(piece)
        filled += [] if piece.isspace() else [piece]
        if len(filled) == _HEAD_LINES or len(piece) == MAX_ROW_CHARACTERS:
            break
    if not filled:
        return iter(())
    pieces, first = chain(head, pieces), filled[0].strip()
    if suffix in (".csv", ".tsv"):
        return delimited_rows(pieces, wanted, on_note)
    if first.startswith("//") and suffix in (*_JSON_LINES, ".json"):  # Comment lines become empty lines.
        return _text_rows(
            ("\n" if each.lstrip().startswith("//") else each for each in pieces), suffix, wanted, on_note
        )
    is_list = first == "[" or (first.startswith("[") and suffix not in _JSON_LINES)
    if not is_list and len(filled) > 1 and any(map(_is_whole_row, filled)) and not _opens_document(filled):
        return json_lines(pieces)
    if first.startswith(("[", "{")):
        return json_documents(pieces, wanted, may_be_columns=suffix not in _JSON_LINES)
    if suffix in (*_JSON_LINES, ".json"):
        return json_lines(pieces)
    return delimited_rows(pieces, wanted, on_note)


def _unfenced(pieces: Iterator[str]) -> Iterator[str]:
    """Remove the code fence around text that was copied from a chat. Line numbers do not change."""
    first = next(pieces, "\n")
    if not first.startswith("```"):
        return chain([first], pieces)

    def inside() -> Iterator[str]:
        held = ["\n"]  # The last line with text, and the empty ones after it.
        for piece in pieces:
            if not piece.isspace():
                yield from held
                held.clear()
            held.append(piece)
        if held[0].strip() != "```":
            yield from held

    return inside()


def _is_whole_row(text: str) -> bool:
    return text.startswith(("{", '"')) and isinstance(Row(0, text, True).decode(), Row)


def _opens_document(lines: list[str]) -> bool:
    """Whether the first line starts an object that continues below, as in `{"data": [`."""
    return lines[0].lstrip().startswith("{") and lines[0].rstrip().endswith(("{", "["))
