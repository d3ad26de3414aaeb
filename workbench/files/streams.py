"""Open a file as bytes, look at its start without consuming it, and decompress it."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any, TypeAlias, TypeGuard

from workbench.errors import InputError

File: TypeAlias = str | os.PathLike[str] | IO[bytes]

MAX_UNPACKED_BYTES = 200_000_000  # For formats that cannot be read as a stream.

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
# The module that opens each kind of compressed file, by the bytes that such a file starts with.
_DECOMPRESSORS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "lzma", b"\x28\xb5\x2f\xfd": _ZSTD} | {
    b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 10)
}


def is_file(source: object) -> TypeGuard[File]:
    return isinstance(source, str | os.PathLike) or callable(getattr(source, "read", None))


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


def peek(stream: IO[bytes], size: int) -> tuple[bytes, IO[bytes]]:
    """The first bytes, and a new stream that still starts with them. Closing it leaves `stream` open."""
    head = stream.read(size)
    return head, io.BufferedReader(_Rejoined(head, stream), 65_536)


def decompressed(head: bytes, stream: IO[bytes]) -> IO[bytes] | None:
    """The contents of a gzip, bzip2, xz or zstd file that starts with `head`; None for any other file."""
    module = next((name for magic, name in _DECOMPRESSORS.items() if head.startswith(magic)), None)
    return None if module is None else io.BufferedReader(_Unpacked(import_module(module).open(stream)))


def read_whole(stream: IO[bytes]) -> bytes:
    content = stream.read(MAX_UNPACKED_BYTES + 1)
    if len(content) > MAX_UNPACKED_BYTES:
        raise InputError(f"The file unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Export it as JSON Lines.")
    return content


class _Rejoined(io.RawIOBase):
    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class _Unpacked(io.RawIOBase):
    def __init__(self, decompressor: Any) -> None:
        self._decompressor = decompressor

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._decompressor.readinto(buffer))
        except Exception as error:  # Each decompressor has its own exception classes.
            raise InputError(f"The compressed file is damaged ({error}). Download it again.") from error
