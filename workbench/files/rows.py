"""Open a file, detect its type, and stream its rows."""

import io
import sys
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import PurePath
from typing import IO, Any

from workbench.errors import InputError
from workbench.files.delimited import delimited_rows
from workbench.files.json_rows import json_documents, json_lines
from workbench.files.records import MAX_ROW_CHARACTERS, BadRow, OnNote, RawRow, log_note
from workbench.files.streams import (
    File,
    is_file,
    is_folder,
    line_pieces,
    opened,
    read_chunks,
    read_whole,
    unpacked,
)
from workbench.files.tables import is_table, parquet_rows, python_rows, table_rows
from workbench.text import EncodingError, decode

if sys.version_info >= (3, 14):
    import zipfile
else:  # Inspect AI compresses with zstd, which older versions of `zipfile` cannot read.
    from backports.zstd import zipfile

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
) -> Iterator[RawRow | BadRow]:
    """Every row of a file, a data frame, a dict of columns or a list.

    The `wanted` column names help to choose the separator and the sheet. `name` replaces the file's own.
    With `as_lines`, each line of a text file is one row and is not parsed.
    """
    if is_table(source):
        yield from table_rows(source, wanted)
        return
    if not is_file(source):
        yield from python_rows(source)
        return
    with opened(source) as file:
        path = PurePath(name or str(getattr(file, "name", "")))
        shown = "standard input" if path.name == "<stdin>" else path.name or "the file"
        content = unpacked(file)
        if content is not file and path.suffix.lower() not in (*_JSON_LINES, ".json", ".csv"):
            path = PurePath(path.stem)  # From a.csv.gz to a.csv.
        suffix = path.suffix.lower()
        chunks = read_chunks(content)
        head = next(chunks, b"")
        chunks = chain([head], chunks)
        if head.startswith(_OLD_EXCEL):
            raise InputError("This is an .xls or password-protected workbook. Save it as .xlsx or CSV.")
        if head.startswith((_ZIP, _PARQUET)) or suffix in (".xlsx", ".parquet"):
            # Both formats are read from their end, which a pipe or a compressed stream does not allow.
            stream = file if content is file and file.seekable() else io.BytesIO(read_whole(chunks))
            is_parquet = head.startswith(_PARQUET) or (suffix == ".parquet" and not head.startswith(_ZIP))
            yield from parquet_rows(stream) if is_parquet else _zip_rows(stream, wanted, on_note)
            return
        pieces = line_pieces(decode(chunks, shown, encoding=encoding))
        if as_lines and suffix != ".json":
            yield from _raw_lines(pieces)
        else:
            yield from _text_rows(_unfenced(pieces), suffix, wanted, on_note)


def encoding_problem(source: File, name: str) -> EncodingError | None:
    """Why the file cannot be read until its encoding is named. None if it can, or if it is not text."""
    if is_folder(source):
        return None
    with opened(source) as file:
        chunks = read_chunks(unpacked(file))
        head = next(chunks, b"")
        if head.startswith((_ZIP, _PARQUET, _OLD_EXCEL)):
            return None
        try:
            for _ in decode(chain([head], chunks), name):
                pass
        except EncodingError as error:
            return error
    return None


def encoding_if_needed(source: object, encoding: str | None) -> str | None:
    """Where one option names the encoding of two files, it must not garble the one that is UTF-8."""
    if encoding and is_file(source) and not is_folder(source):
        with opened(source) as file:
            if file.seekable() and not encoding_problem(file, "the file"):  # A pipe can be read only once.
                return None
    return encoding


def _zip_rows(stream: IO[bytes], wanted: Collection[str], on_note: OnNote) -> Iterator[RawRow | BadRow]:
    """The samples of an Inspect AI log, or the rows of an Excel workbook."""
    try:
        with zipfile.ZipFile(stream) as archive:
            names = dict.fromkeys(archive.namelist())  # A rewritten sample appears twice. The last is read.
            if "header.json" in names or "_journal/start.json" in names:
                samples = (name for name in names if name.startswith("samples/") and name.endswith(".json"))
                for number, name in enumerate(samples, 1):
                    with archive.open(name) as member:
                        yield RawRow(number, read_whole(read_chunks(member)).decode(), is_json_text=True)
                return
    except InputError:
        raise
    except Exception as error:  # `zipfile` passes on whatever a decompressor raises.
        raise InputError(f"The workbook or zip archive is damaged ({error}). Save it again.") from error
    if "[Content_Types].xml" not in names:
        raise InputError("This zip archive is not an .xlsx workbook or an Inspect AI log. Unpack it first.")
    from workbench.files.workbook import workbook_rows

    yield from workbook_rows(stream, wanted, on_note)


def _raw_lines(pieces: Iterator[str]) -> Iterator[RawRow | BadRow]:
    for row in json_lines(pieces):
        yield RawRow(row.line, row.data.rstrip("\r\n")) if isinstance(row, RawRow) else row


def _text_rows(
    pieces: Iterator[str], suffix: str, wanted: Collection[str], on_note: OnNote
) -> Iterator[RawRow | BadRow]:
    head: list[str] = []
    filled: list[str] = []
    for piece in pieces:
        head.append(piece)
        if not piece.isspace():
            filled.append(piece)
        if len(filled) == _HEAD_LINES or len(piece) > MAX_ROW_CHARACTERS:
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
    # Below a header, a line in double quotes is a CSV cell, and not a JSON string.
    starts = ("{", '"') if first.startswith(("{", '"')) or suffix in (*_JSON_LINES, ".json") else ("{",)
    has_whole_row = any(text.startswith(starts) and _is_json(text) for text in filled)
    if has_whole_row and len(filled) > 1 and not is_list and not _opens_document(filled):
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


def _is_json(text: str) -> bool:
    return isinstance(RawRow(0, text, is_json_text=True).decode(), RawRow)


def _opens_document(lines: list[str]) -> bool:
    """Whether the first line starts an object that continues below, as in `{"data": [`."""
    return lines[0].lstrip().startswith("{") and lines[0].rstrip().endswith(("{", "["))
