"""What every reader gives, and the limits that all of them keep."""

from dataclasses import dataclass
from io import BytesIO
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_BYTES = 32_000_000  # No provider accepts a larger request.
MAX_TEXT_BYTES = 5_000_000  # More than a million tokens.
MAX_PAGES = 1_000
MAX_PICTURES = 100  # Anthropic's limit for one request.
PICTURE_PIXELS = 2_000  # On the longer side. Providers scale a larger picture down.


@dataclass(frozen=True, slots=True)
class Picture:
    media_type: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Page:
    """A format without pages is one page. A scanned page has a picture, and little or no text."""

    text: str = ""
    picture: Picture | None = None
    note: str = ""  # Tells the user of a part that was left out. It follows the file's name.


class UnreadableFileError(Exception):
    """Its message follows the file's name: "is encrypted. Save a copy without the password."."""


def as_jpeg(image: "Image") -> Picture:
    image = image.convert("RGB")
    image.thumbnail((PICTURE_PIXELS, PICTURE_PIXELS))
    image.save(buffer := BytesIO(), "JPEG", quality=85)
    return Picture("image/jpeg", buffer.getvalue())


def check_size(data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise UnreadableFileError(
            f"is larger than {MAX_BYTES // 1_000_000} MB. Make it smaller, or split it."
        )


def check_count(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise UnreadableFileError(f"has {count:,} {things}, and the limit is {limit:,}. Split it.")
