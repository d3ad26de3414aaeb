"""Open a file as bytes, decompress it, and cut its text into lines, all with bounded memory."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias, TypeGuard

from xopen import xopen

from workbench.errors import InputError
from workbench.files.records import MAX_ROW_CHARACTERS
from workbench.text import CHUNK_BYTES

File: TypeAlias = str | os.PathLike[str] | IO[bytes]

MAX_UNPACKED_BYTES = 200_000_000  # For formats that cannot be read as a stream.
LINE_TOO_LONG = f"The line is longer than {MAX_ROW_CHARACTERS:,} characters. Shorten or remove it."


def is_file(source: object) -> TypeGuard[File]:
    return isinstance(source, str | os.PathLike) or callable(getattr(source, "read", None))


def is_folder(source: object) -> bool:
    # Unlike Path.is_dir, this is False for "" and for a name that is too long.
    return isinstance(source, str | os.PathLike) and os.path.isdir(source)  # noqa: PTH112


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


def unpacked(file: IO[bytes]) -> IO[bytes]:
    """The contents of a gzip, bzip2, xz or zstd file. Any other file is returned as it is."""
    return xopen(file, "rb", threads=0)  # With no threads, xopen starts no other program.


def read_chunks(stream: IO[bytes]) -> Iterator[bytes]:
    try:
        while chunk := stream.read(CHUNK_BYTES):
            yield chunk
    except Exception as error:  # Each decompressor has its own exception classes.
        raise InputError(f"The file is damaged ({error}). Download or save it again.") from error


def read_whole(chunks: Iterable[bytes]) -> bytes:
    content = io.BytesIO()
    for chunk in chunks:
        content.write(chunk)
        if content.tell() > MAX_UNPACKED_BYTES:
            raise InputError(
                f"The file unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Export it as JSON Lines."
            )
    return content.getvalue()


def line_pieces(texts: Iterable[str]) -> Iterator[str]:
    """The lines, with their ends. A line over the size limit comes in several pieces."""
    unfinished: list[str] = []
    length = 0
    for text in texts:
        if unfinished and unfinished[-1].endswith("\r") and not text.startswith("\n"):
            yield "".join(unfinished)
            unfinished, length = [], 0
        lines = io.StringIO(text, newline="").readlines()
        # The last line may go on in the next text, if only with the LF of its CRLF.
        rest = lines.pop() if lines and not lines[-1].endswith("\n") else ""
        if lines:
            lines[0] = "".join([*unfinished, lines[0]])
            unfinished, length = [], 0
            yield from lines
        if rest:
            unfinished.append(rest)
            length += len(rest)
        if length > MAX_ROW_CHARACTERS and not rest.endswith("\r"):
            yield "".join(unfinished)
            unfinished, length = [], 0
    if unfinished:
        yield "".join(unfinished)


def whole_lines(pieces: Iterator[str]) -> Iterator[str | None]:
    """Each line of `line_pieces`, with None in place of one that is over the size limit."""
    for piece in pieces:
        if len(piece) <= MAX_ROW_CHARACTERS:
            yield piece
            continue
        yield None
        while piece and not piece.endswith(("\n", "\r")):
            piece = next(pieces, "")
