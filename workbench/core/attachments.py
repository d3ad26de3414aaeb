"""Documents and images as inputs."""

import base64
import binascii
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any, Self

from workbench.core.messages import Message
from workbench.core.values import Json, printable, shorten, walk
from workbench.documents.cache import pages_of
from workbench.documents.formats import PDF as PDF
from workbench.documents.formats import SENDABLE_IMAGES, TEXT, UNKNOWN, media_type_of, suffix_of
from workbench.documents.pages import MAX_BYTES as MAX_BYTES
from workbench.documents.pages import Page, UnreadableFileError, check_size
from workbench.errors import DocumentError, InputError

PARTLY_READ = "Not all was read:"
_UNAVAILABLE = "application/x-unavailable"
_REFERENCE = re.compile(r"(.{1,200})#sha256=([0-9a-f]{64})")


class Attachment(str):
    """A file's content. As text it is a short reference, `NAME#sha256=DIGEST`.

    So a row or message that holds one can be shown, compared and stored as JSON like any other. The bytes
    are read only to send them, and to store them once in the history. Making one never looks at what they
    hold: `read`, `pages` and `prompt_text` raise a `DocumentError` for a file that cannot be used.
    """

    name: str
    digest: str
    media_type: str
    _read: Callable[[], bytes]
    _keeps_pages = False  # On disk, for the next command.
    _pages: tuple[Page, ...] | None = None  # Set for a part of a document.

    def __new__(cls, name: str, digest: str, media_type: str, read: Callable[[], bytes]) -> Self:
        name = shorten(printable(" ".join(name.splitlines())), 200)
        self = super().__new__(cls, f"{name}#sha256={digest}")
        self.name, self.digest, self.media_type, self._read = name, digest, media_type, read
        return self

    @classmethod
    def from_bytes(cls, data: bytes, name: str | None = None, *, encoding: str | None = None) -> Self:
        """Without a name, only a PDF or an image can be told from its bytes."""
        media_type = media_type_of(data, name or "", encoding)
        kind = "image" if media_type.startswith("image/") else "document"
        name = name or f"{kind}{suffix_of(media_type)}"
        return cls(name, sha256(data).hexdigest(), media_type, lambda: data)

    @classmethod
    def from_path(
        cls, path: Path, name: str | None = None, *, encoding: str | None = None, keep_pages: bool = False
    ) -> Self:
        """The file is read again when needed, so a dataset of many files does not fill the memory."""
        path = path.absolute()
        with _reading(path):
            status = path.stat()
        if not path.is_file():
            raise DocumentError(f"{path} is not a file. Give one document, or use a folder as a dataset.")
        digest, media_type = _describe(path, encoding, status.st_mtime_ns, status.st_ctime_ns, status.st_size)

        def read() -> bytes:
            if sha256(data := _read_file(path)).hexdigest() != digest:
                raise DocumentError(f"{path} has changed since it was attached. Load the inputs again.")
            return data

        self = cls(name or path.name, digest, media_type, read)
        self._keeps_pages = keep_pages
        return self

    @classmethod
    def from_data_url(cls, url: str, name: str | None = None) -> Self:
        start, _, encoded = url.partition(";base64,")
        try:
            data = base64.b64decode(encoded)
        except (binascii.Error, ValueError):
            raise InputError("An attachment's data URL is not valid base64. Copy all of it again.") from None
        if name is None and media_type_of(data, "") == UNKNOWN:
            name = f"document{suffix_of(start.removeprefix('data:'))}"
        return cls.from_bytes(data, name)

    @classmethod
    def from_pages(cls, pages: Sequence[Page], name: str) -> Self:
        self = cls.from_bytes(printable("\n\n".join(page.text for page in pages)).encode(), name)
        self.media_type, self._pages = TEXT, tuple(pages)
        return self

    @classmethod
    def unavailable(cls, name: str, reason: str) -> Self:
        """Stands for a file that is named and cannot be opened, so that only its own row fails."""
        return cls(name, sha256(printable(name).encode()).hexdigest(), _UNAVAILABLE, partial(_refuse, reason))

    @property
    def is_available(self) -> bool:
        return self.media_type != _UNAVAILABLE

    @property
    def is_sendable(self) -> bool:
        """Whether providers take this kind of file as it is."""
        return self.media_type in (PDF, *SENDABLE_IMAGES)

    def read(self) -> bytes:
        with self._naming_errors():
            check_size(data := self._read())
        return data

    @property
    def pages(self) -> tuple[Page, ...]:
        with self._naming_errors():
            return self._pages or pages_of(self.digest, self.media_type, self.read, on_disk=self._keeps_pages)

    @property
    def text(self) -> str:
        """For searching and showing. It is empty for a scan, and for a file that cannot be read."""
        with suppress(DocumentError):
            return "\n\n".join(page.text for page in self.pages if page.text)
        return ""

    @property
    def is_all_text(self) -> bool:
        """Whether `text` is all that a model gets of it."""
        with suppress(DocumentError):
            return not any(page.picture for page in self.pages)
        return False

    @property
    def notes(self) -> list[str]:
        """What was left out of it, such as an email's attachment that cannot be read."""
        with suppress(DocumentError):
            return [f"{PARTLY_READ} {self.name} {printable(page.note)}" for page in self.pages if page.note]
        return []

    @property
    def prompt_text(self) -> str:
        """`text`, with a line in the place of each picture."""
        blocks, pictures = [], 0
        for page in self.pages:
            if page.picture:
                pictures += 1
                blocks.append(f"[See the attached picture {pictures}.]")
            blocks.append(page.text)
        return "\n\n".join(filter(None, blocks))

    @property
    def pictures(self) -> list["Attachment"]:
        """The image itself, or the scanned pages."""
        found = []
        for number, picture in enumerate((page.picture for page in self.pages), 1):
            if picture is None:
                continue
            if (digest := sha256(picture.data).hexdigest()) == self.digest:
                found.append(self)
            else:
                read = partial(self._picture_data, number)
                found.append(Attachment(f"{self.name}, page {number}", digest, picture.media_type, read))
        return found

    def _picture_data(self, number: int) -> bytes:
        picture = self.pages[number - 1].picture
        assert picture
        return picture.data

    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.read()).decode()}"

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except UnreadableFileError as error:
            raise DocumentError(f"{self.name} {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return Attachment, (self.name, self.digest, self.media_type, partial(bytes, self.read()))
        except DocumentError as error:
            return Attachment, (self.name, self.digest, self.media_type, partial(_refuse, str(error)))

    def __deepcopy__(self, memo: object) -> Self:
        return self


def _refuse(reason: str) -> bytes:
    raise DocumentError(reason)


def documents_in(data: Json) -> list[Attachment]:
    return [node for _, node in walk(data) if isinstance(node, Attachment)]


def with_texts(data: Json, text_of: Callable[[Attachment], str] = lambda file: file.text) -> Json:
    """A row or a cell, with each document's text in its place."""
    if isinstance(data, Attachment):
        return text_of(data)
    if not isinstance(data, dict | list) or not documents_in(data):
        return data
    if isinstance(data, dict):
        return {name: with_texts(cell, text_of) for name, cell in data.items()}
    return [with_texts(each, text_of) for each in data]


def is_all_text(row: Mapping[str, Any]) -> bool:
    """False if a value may come from a picture, or from a file that is not at hand."""
    return all(
        node.is_all_text if isinstance(node, Attachment) else not split_reference(node)
        for _, node in walk(dict(row))
        if isinstance(node, str)
    )


def split_reference(text: str) -> tuple[str, str] | None:
    """The name and digest in an attachment's reference, or None if the text is not one."""
    found = _REFERENCE.fullmatch(text) if len(text) < 300 else None
    return (found[1], found[2]) if found else None


def attachment_name(text: str) -> str:
    """The name in a reference, which for a dataset's file is its cell as written. Other text is unchanged."""
    return (split_reference(text) or (text,))[0]


def as_written(row: Mapping[str, Any]) -> dict[str, Any]:
    """The row as its dataset has it: with each attachment's name in place of its reference."""

    def written(cell: Any) -> Any:
        return attachment_name(cell) if isinstance(cell, str) else cell

    return {
        name: list(map(written, cell)) if isinstance(cell, list) else written(cell)
        for name, cell in row.items()
    }


def is_web_address(text: str) -> bool:
    """Such an attachment is passed on for the provider to fetch. The workbench never fetches it."""
    return text[:8].lower().startswith(("http://", "https://"))


def has_pictures(messages: Iterable[Message]) -> bool:
    contents = (message.get("content") for message in messages)
    return any("image_url" in part for content in contents if isinstance(content, list) for part in content)


def message_text(message: Message) -> str:
    """A message's content for display, with a line that names each image, PDF or other part."""
    if not isinstance(content := message.get("content") or "", list):
        return str(content)
    return "\n".join(part["text"] if "text" in part else f"[{_part_name(part)}]" for part in content)


def _part_name(part: Mapping[str, Any]) -> str:
    match part:
        case {"image_url": {"url": str(file)}} | {"file": {"file_data": str(file)}}:
            return f"attachment: {shorten(attachment_name(file), 100)}"
    return str(part.get("type"))


@lru_cache(maxsize=100_000)
def _describe(path: Path, encoding: str | None, *version: int) -> tuple[str, str]:
    """A file's digest and media type. Cached, because the app loads its dataset again on every edit."""
    data = _read_file(path)
    return sha256(data).hexdigest(), media_type_of(data, path.name, encoding)


def _read_file(path: Path) -> bytes:
    with _reading(path), path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise DocumentError(f"Cannot read the file {path}: {cause}. Check its path.") from None


def attached(cell: Json) -> list[Json]:
    """The files in one cell of an input row: one, a list of them, or none if it is empty."""
    return [each for each in (cell if isinstance(cell, list | tuple) else [cell]) if each not in (None, "")]


def with_paths_opened(cell: Any) -> Any:
    """The cell with an attachment in the place of each path."""
    if isinstance(cell, PathLike):
        return Attachment.from_path(Path(cell))
    return list(map(with_paths_opened, cell)) if has_path(cell) else cell


def has_path(cell: Any) -> bool:
    return any(isinstance(each, PathLike) for each in (cell if isinstance(cell, list | tuple) else [cell]))
