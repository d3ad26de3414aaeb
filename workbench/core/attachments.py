"""Images and PDFs as inputs."""

import base64
import binascii
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from workbench.core.messages import Message
from workbench.core.values import shorten, walk
from workbench.errors import InputError

MAX_BYTES = 32_000_000  # No provider accepts a larger request.
PDF = "application/pdf"

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF.{4}WEBP",
    PDF: rb"%PDF-",
}
_REFERENCE = re.compile(r"(.{1,200})#sha256=([0-9a-f]{64})")


class Attachment(str):
    """A file's content. As text it is a short reference, `NAME#sha256=DIGEST`.

    So a row or message that holds one can be shown, compared and stored as JSON like any other. The bytes
    are read only to send them, and to store them once in the history.
    """

    name: str
    digest: str
    media_type: str
    read: Callable[[], bytes]

    def __new__(cls, name: str, digest: str, media_type: str, read: Callable[[], bytes]) -> Self:
        name = shorten(" ".join(name.splitlines()), 200)
        self = super().__new__(cls, f"{name}#sha256={digest}")
        self.name, self.digest, self.media_type, self.read = name, digest, media_type, read
        return self

    @classmethod
    def from_bytes(cls, data: bytes, name: str | None = None) -> Self:
        media_type = _media_type(data, name or "The attachment")
        name = name or f"{'document' if media_type == PDF else 'image'}.{media_type.partition('/')[2]}"
        return cls(name, sha256(data).hexdigest(), media_type, lambda: data)

    @classmethod
    def from_path(cls, path: Path, name: str | None = None) -> Self:
        """The file is read again when needed, so a dataset of many files does not fill the memory."""
        path = path.absolute()
        with _reading(path):
            status = path.stat()
        digest, media_type = _describe(path, status.st_mtime_ns, status.st_size)

        def read() -> bytes:
            if sha256(data := _read_file(path)).hexdigest() != digest:
                raise InputError(f"{path} has changed since it was attached. Load the inputs again.")
            return data

        return cls(name or path.name, digest, media_type, read)

    @classmethod
    def from_data_url(cls, url: str, name: str | None = None) -> Self:
        try:
            return cls.from_bytes(base64.b64decode(url.partition(";base64,")[2]), name)
        except (binascii.Error, UnicodeError):
            raise InputError("An attachment's data URL is not valid base64. Copy all of it again.") from None

    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.read()).decode()}"

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.read(), self.name)

    def __deepcopy__(self, memo: object) -> Self:
        return self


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


def has_attachment(row: Mapping[str, Any]) -> bool:
    return any(isinstance(node, str) and split_reference(node) for _, node in walk(dict(row)))


def is_web_address(text: str) -> bool:
    """Such an attachment is passed on for the provider to fetch. The workbench never fetches it."""
    return text[:8].lower().startswith(("http://", "https://"))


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
def _describe(path: Path, *version: int) -> tuple[str, str]:
    """A file's digest and media type. Cached, because the app loads its dataset again on every edit."""
    data = _read_file(path)
    return sha256(data).hexdigest(), _media_type(data, str(path))


def _read_file(path: Path) -> bytes:
    with _reading(path), path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot read the attachment {path}: {cause}. Check its path.") from None


def _media_type(data: bytes, name: str) -> str:
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is larger than {MAX_BYTES // 1_000_000} MB. Make it smaller, or split it.")
    for media_type, signature in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return media_type
    raise InputError(f"{name} is not a PNG, JPEG, GIF, WebP or PDF file. Convert it to one of these.")
