"""Shows an attached image at a small size."""

import base64
import io
from functools import lru_cache

from workbench.core.attachments import Attachment
from workbench.core.values import Json, walk
from workbench.errors import WorkbenchError
from workbench.render.markup import escape

_PIXELS = 900  # The longest side that is embedded, whatever the size of the file.


def thumbnail(file: object, height: int = 160) -> str:
    """An <img>, or no text for anything but a readable image. An image on the web is never fetched."""
    is_image = isinstance(file, Attachment) and file.media_type.startswith("image/")
    if not isinstance(file, Attachment) or not is_image or not (data := _small_copy(file)):
        return ""
    style = f"max-height:{height}px;max-width:100%;border-radius:4px;border:1px solid #8884"
    return f'<img src="data:image/webp;base64,{data}" alt="{escape(file.name)}" style="{style}">'


def thumbnails(data: Json, height: int = 160) -> str:
    """A row of all the images in an input row or a message."""
    images = " ".join(filter(None, (thumbnail(node, height) for _, node in walk(data))))
    return images and f"<div>{images}</div>"


@lru_cache(maxsize=64)
def _small_copy(file: Attachment) -> str:
    from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(file.read())) as image:
            image.thumbnail((_PIXELS, _PIXELS))
            ImageOps.exif_transpose(image).convert("RGBA").save(small := io.BytesIO(), "WEBP")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, WorkbenchError):
        return ""
    return base64.b64encode(small.getvalue()).decode()
