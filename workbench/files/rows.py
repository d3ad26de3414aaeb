"""Open a file, detect its type, and stream its rows."""

import io
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeAlias, cast

from workbench.errors import InputError
from workbench.files.delimited import delimited_rows
from workbench.files.json_rows import json_document, json_lines
from workbench.files.records import MAX_ROW_CHARACTERS, NOT_UTF8, BadRow, Row

File: TypeAlias = str | os.PathLike[str] | IO[bytes]

_LINES = (".jsonl", ".ndjson")
_HEAD_LINES = 20
_ZIP, _PARQUET = b"PK\x03\x04", b"PAR1"


@contextmanager
def opened(file: File) -> Iterator[IO[bytes]]:
    """Open the file at its start. A file that the caller opened is left open."""
    if isinstance(file, io.TextIOBase):
        raise InputError('The file is open as text. Pass its path, or open it with mode "rb".')
    if not isinstance(file, str | os.PathLike):
        if file.seekable():
            file.seek(0)
        yield file
        return
    try:
        stream = Path(file).open("rb")  # noqa: SIM115
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"Cannot open {os.fspath(file)[:200]}: {reason}. Check the path.") from error
    with stream:
        yield stream


def read_rows(file: File, name: str | None, wanted: Collection[str]) -> Iterator[Row | BadRow]:
    """Every row of the file. The `wanted` column names help to find the header below a title."""
    with opened(file) as stream:
        suffix = Path(name or str(getattr(stream, "name", ""))).suffix.lower()
        magic = b""
        if stream.seekable():
            magic = stream.read(4)
            stream.seek(0)
        elif isinstance(stream, io.BufferedReader) and (magic := stream.peek(4)[:4]) in (_ZIP, _PARQUET):
            stream = io.BytesIO(stream.read())  # These formats need to seek, which a pipe cannot do.
        if magic == _ZIP or suffix == ".xlsx":
            from workbench.files.workbook import workbook_rows

            yield from workbook_rows(stream, wanted)
        elif magic == _PARQUET or suffix == ".parquet":
            yield from _parquet_rows(stream)
        elif suffix in (".xls", ".gz", ".zst", ".bz2"):
            raise InputError(f"A {suffix} file cannot be read. Unpack it, or save it as .xlsx or CSV.")
        else:
            text = io.TextIOWrapper(cast(Any, stream), "utf-8-sig", "surrogateescape", newline="")
            try:
                yield from _text_rows(iter(partial(text.readline, MAX_ROW_CHARACTERS), ""), suffix, wanted)
            finally:
                if not stream.closed:
                    text.detach()  # Otherwise the wrapper would close the caller's file.


def _text_rows(pieces: Iterator[str], suffix: str, wanted: Collection[str]) -> Iterator[Row | BadRow]:
    head: list[str] = []
    filled: list[str] = []
    pieces = _unfenced(pieces)
    for piece in pieces:
        head.append(piece)
        filled += [] if piece.isspace() else [piece]
        if len(filled) == _HEAD_LINES or len(piece) == MAX_ROW_CHARACTERS:
            break
    if not filled:
        return iter(())
    if "\0" in filled[0][:4]:
        raise InputError(NOT_UTF8)
    pieces, first = chain(head, pieces), filled[0].strip()
    if suffix in (".csv", ".tsv"):
        return delimited_rows(pieces, wanted)
    is_list = first == "[" or (first.startswith("[") and suffix not in _LINES)
    if not is_list and len(filled) > 1 and any(map(_is_whole_row, filled)):
        return json_lines(pieces)
    if first.startswith(("[", "{")):
        return json_document(pieces)
    return json_lines(pieces) if suffix in (*_LINES, ".json") else delimited_rows(pieces, wanted)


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


def _parquet_rows(stream: IO[bytes]) -> Iterator[Row]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        batches = ParquetFile(stream).iter_batches(batch_size=1000)
        for number, data in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1):
            yield Row(number, data)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"This is not a readable Parquet file ({error}). Export it again.") from error
