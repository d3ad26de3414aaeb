"""Write a file atomically, and pack several files into a zip archive."""

import io
import shutil
from collections.abc import Mapping
from pathlib import Path
from uuid import uuid4


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace the file in one step, so that a crash or a full disk leaves the old one intact.

    Text is written as UTF-8. An existing file keeps its permissions, and a symbolic link is followed.
    """
    target = path.resolve()
    draft = target.parent / f".{uuid4().hex}.tmp"
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def zipped(files: Mapping[str, str | bytes]) -> bytes:
    from zipfile import ZIP_DEFLATED, ZipFile

    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
