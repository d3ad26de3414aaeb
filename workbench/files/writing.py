"""Write a file atomically, and pack several files into a zip archive."""

import io
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from uuid import uuid4

from workbench.errors import InputError
from workbench.paths import keep_private


def check_writable(path: str | os.PathLike[str], *, make_folder: bool = False) -> None:
    """Refuse an output that could not be written, before the work for it is paid for. No file is changed."""
    target = Path(os.path.realpath(path))
    try:
        if make_folder:
            target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_dir():
            problem = "it is a folder. Name a file"
        elif not target.parent.is_dir():
            problem = f"there is no folder {Path(path).parent}. Create it, or choose another path"
        elif target.exists() and not os.access(target, os.W_OK):
            problem = "it is read-only. Change its permissions, or choose another path"
        elif _is_device(Path(path)):
            return
        else:
            TemporaryFile(dir=target.parent).close()  # A file is replaced through a draft beside it.
            return
    except OSError as error:
        problem = f"{error.strerror}. Choose another path"
    raise InputError(f"Cannot write {os.fspath(path)}: {problem}.")


def check_same_kind(path: Path, kind: str, mark: str) -> None:
    """Refuse to replace a file that is no earlier output of this kind: those have `mark` near the start."""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(1000)
        if start.strip() and mark.encode() not in start:
            raise InputError(f"{path} is not {kind}, so it is not replaced. Choose another name.")


def write_output(path: str | os.PathLike[str], content: str | bytes) -> None:
    """`write_atomically` for a path that the user named: a failure is an InputError with its remedy."""
    check_writable(path)
    try:
        write_atomically(Path(path), content)
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)}: {error.strerror}. Choose another path.") from None


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace the file in one step, so that a crash or a full disk leaves the old one intact.

    Text is written as UTF-8. An existing file keeps its permissions, and a symbolic link is followed.
    """
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """`write_atomically` for content that is written in pieces."""
    if _is_device(path):
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    draft = target.parent / f".{uuid4().hex}.tmp"
    try:
        with draft.open("wb") as file:
            yield file
        if target.exists():
            shutil.copymode(target, draft)
        keep_private(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _is_device(path: Path) -> bool:
    """Such as /dev/null or a pipe, which is written to and never replaced."""
    return path.is_char_device() or path.is_fifo()


def zipped(files: Mapping[str, str | bytes]) -> bytes:
    from zipfile import ZIP_DEFLATED, ZipFile

    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
