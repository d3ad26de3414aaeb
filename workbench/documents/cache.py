"""Keeps the pages of documents that were read, by the digest of their bytes."""

import base64
import json
import shutil
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from workbench.documents.formats import TEXT, read_pages
from workbench.documents.pages import Page, Picture
from workbench.paths import home, keep_private

_VERSION = 3  # Raise it when a reader's output changes.
_IN_MEMORY = 12  # A few more than are sent at a time.

_recent: OrderedDict[tuple[str, str], tuple[Page, ...]] = OrderedDict()
_lock = threading.Lock()


def pages_of(digest: str, media_type: str, read: Callable[[], bytes], *, on_disk: bool) -> tuple[Page, ...]:
    """Raises `UnreadableError`. `on_disk` saves them: later commands read a dataset's files again."""
    with _lock:
        pages = _recent.pop((digest, media_type), None)
    path = _folder() / f"{digest}.json" if not media_type.startswith(TEXT) else None
    if pages is None and path:
        pages = _load(path, media_type, read)
    if pages is None:
        pages = tuple(read_pages(data := read(), *media_type.split("; charset=")))
        if path and on_disk:
            _save(path, media_type, pages, data)
    with _lock:
        _recent[digest, media_type] = pages
        if len(_recent) > _IN_MEMORY:
            _recent.popitem(last=False)
    return pages


def forget(digests: Iterable[str]) -> None:
    for digest in digests:
        with suppress(OSError):
            (_folder() / f"{digest}.json").unlink()


def forget_all() -> None:
    with _lock:
        _recent.clear()
    shutil.rmtree(_folder(), ignore_errors=True)


def _folder() -> Path:
    return home() / "extracted-pages"


def _save(path: Path, media_type: str, pages: Iterable[Page], file: bytes) -> None:
    def written(picture: Picture | None) -> tuple[str, str] | None:
        if picture is None:
            return None
        return picture.media_type, "" if picture.data == file else base64.b64encode(picture.data).decode()

    data = {
        "reader": [_VERSION, media_type],
        "pages": [(page.text, written(page.picture), page.note) for page in pages],
    }
    with suppress(OSError):  # On a full or read-only disk, the document is just read again next time.
        path.parent.mkdir(parents=True, exist_ok=True)
        keep_private(path.parent)
        with NamedTemporaryFile("w", dir=path.parent, delete=False) as partial:
            json.dump(data, partial)
        Path(partial.name).replace(path)


def _load(path: Path, media_type: str, read: Callable[[], bytes]) -> tuple[Page, ...] | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        data = json.loads(path.read_bytes())
        if data["reader"] == [_VERSION, media_type]:
            return tuple(
                Page(text, picture and Picture(picture[0], base64.b64decode(picture[1]) or read()), note)
                for text, picture, note in data["pages"]
            )
    return None
