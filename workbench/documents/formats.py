"""Which kind of document a file is, and the reader of each kind. Libraries are imported when first needed."""

import codecs
import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from email import message_from_bytes, policy
from email.message import EmailMessage
from io import BytesIO
from itertools import chain
from mimetypes import guess_extension
from pathlib import PurePath
from typing import Any
from zipfile import ZipFile

import webencodings

from workbench.documents.pages import (
    MAX_PAGES,
    MAX_PICTURES,
    MAX_TEXT_BYTES,
    Page,
    Picture,
    UnreadableFileError,
    as_jpeg,
    check_count,
    check_size,
)
from workbench.errors import InputError
from workbench.text import EncodingError, read_text

PDF = "application/pdf"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
HTML, XML, EMAIL, TEXT = "text/html", "application/xml", "message/rfc822", "text/plain"
UNKNOWN = "application/octet-stream"
SENDABLE_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # What providers take as it is.

_BY_SIGNATURE = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF.{4}WEBP",
    "image/tiff": rb"II\*\0|MM\0\*",
    PDF: rb"%PDF-",
}
BY_SUFFIX = {
    ".pdf": PDF,
    ".docx": DOCX,
    ".xlsx": XLSX,
    ".eml": EMAIL,
    ".xml": XML,
    **dict.fromkeys((".html", ".htm", ".xhtml"), HTML),
    **dict.fromkeys((".txt", ".text", ".md", ".markdown", ".csv", ".tsv", ".log"), TEXT),
    **dict.fromkeys((".jpg", ".jpeg"), "image/jpeg"),
    **dict.fromkeys((".tif", ".tiff"), "image/tiff"),
    **{f".{kind}": f"image/{kind}" for kind in ("png", "gif", "webp", "bmp")},
}
_MAX_UNZIPPED_BYTES = 100_000_000
_ENCRYPTED_OFFICE_FILE = b"\xd0\xcf\x11\xe0"  # Office wraps an encrypted file in its older container.
_CAPTION_CHARACTERS = 200  # With no more text than this, a document's content is in its pictures.
# Attachments that come with many mails: signatures, invitations, contact cards and logos.
_NO_DOCUMENTS = (".p7s", ".asc", ".sig", ".ics", ".vcf", ".svg", ".emz", ".wmz")
_LOGO_PIXELS = 200  # A picture that is narrower or lower is no scan and no screenshot.
_EMBEDDED_PICTURE = re.compile(
    rb"""src=["']data:image/\w+;base64,((?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2,3})?)"""
)
_EMAIL_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_EXIF_ORIENTATION = 0x0112


def media_type_of(data: bytes, name: str, encoding: str | None = None) -> str:
    """A binary format is known by its first bytes, whatever the file is called. The rest, by the name.

    `encoding` becomes the charset of text that is not UTF-8, since one folder may hold both.
    """
    for media_type, signature in _BY_SIGNATURE.items():
        if re.match(signature, data, re.DOTALL):
            return media_type
    media_type = BY_SUFFIX.get(PurePath(name).suffix.lower(), UNKNOWN)
    # An email's parts are packed, so whether they are UTF-8 shows only when it is read.
    if encoding and (media_type == EMAIL or (media_type in (HTML, XML, TEXT) and not _is_utf8(data))):
        return f"{media_type}; charset={encoding}"
    return media_type


def _is_utf8(data: bytes) -> bool:
    text = data.decode(errors="replace")
    return "\ufffd" not in text and "\0" not in text


def suffix_of(media_type: str) -> str:
    bare = media_type.partition(";")[0]
    if bare.startswith("image/"):
        return f".{bare.removeprefix('image/')}"
    other_text = ".txt" if bare.startswith("text/") else ""
    return next((suffix for suffix, known in BY_SUFFIX.items() if known == bare), other_text)


def read_pages(data: bytes, media_type: str, encoding: str | None = None) -> list[Page]:
    """Raises `UnreadableFileError`. `encoding` is for text that does not state its own."""
    check_size(data)
    if media_type == UNKNOWN:
        raise UnreadableFileError(
            "is not a PDF, DOCX, xlsx, HTML, XML, email, CSV, text or image file. Convert it to one of these."
        )
    if not data:
        raise UnreadableFileError("is empty. Copy it again, or remove it.")
    if media_type == PDF:
        from workbench.documents.pdf import pdf_pages

        pages = pdf_pages(data)
    elif media_type.startswith("image/"):
        pages = _image_pages(data)
    elif media_type == DOCX:
        pages = _word_pages(data)
    elif media_type == XLSX:
        pages = _sheet_pages(data)
    elif media_type == EMAIL:
        pages = _email_pages(data, encoding)
    else:
        text = _text(data, media_type, encoding)
        embedded = _EMBEDDED_PICTURE.findall(data) if media_type == HTML else []
        pages = [Page(text), *_pasted_pages(text, (b64decode(each + b"==") for each in embedded))]
    check_count(len(pages), MAX_PAGES, "pages")
    check_count(sum(1 for page in pages if page.picture is not None), MAX_PICTURES, "pictures")
    if not any(page.text.strip() or page.picture for page in pages):
        raise UnreadableFileError("has no text and no picture. Export it again, or remove it.")
    return pages


@contextmanager
def _damaged(kind: str) -> Iterator[None]:
    try:
        yield
    except UnreadableFileError:
        raise
    except Exception:  # noqa: BLE001  On a damaged file, these libraries raise errors of any class.
        raise UnreadableFileError(f"is a damaged {kind}. Download or export it again.") from None


def _text(data: bytes, media_type: str, encoding: str | None) -> str:
    if len(data) > MAX_TEXT_BYTES:
        raise UnreadableFileError(f"has more than {MAX_TEXT_BYTES // 1_000_000} MB of text. Split it.")
    if media_type in (HTML, XML):
        from bs4.dammit import EncodingDetector

        encoding = EncodingDetector.find_declared_encoding(data, is_html=media_type == HTML) or encoding
    # Pages and mails go by the web's labels, among which iso-8859-1 means Windows-1252.
    on_the_web = webencodings.lookup(encoding or "")
    try:
        text = read_text(data, "it", encoding=on_the_web.codec_info.name if on_the_web else encoding)
    except EncodingError as error:
        raise UnreadableFileError(f"is {error.misfit}. {error.remedy}") from None
    except InputError as error:
        raise UnreadableFileError(f"cannot be read. {error}") from None
    if "\0" in text:
        raise UnreadableFileError("holds binary data, and not text. Export it again, or remove it.")
    if media_type != HTML:
        return text.strip("\n")
    from workbench.documents.web_page import as_markdown

    return as_markdown(text)


def _image_pages(data: bytes) -> list[Page]:
    from PIL import Image, ImageOps, ImageSequence

    with _damaged("image"), Image.open(BytesIO(data)) as image:
        media_type = image.get_format_mimetype()
        if media_type == "image/tiff":  # A scanner puts each page in a frame.
            check_count(getattr(image, "n_frames", 1), MAX_PICTURES, "scanned pages")
            return [Page(picture=as_jpeg(frame)) for frame in ImageSequence.Iterator(image)]
        image.load()
        if media_type in SENDABLE_IMAGES and image.getexif().get(_EXIF_ORIENTATION, 1) == 1:
            return [Page(picture=Picture(media_type, data))]
        return [Page(picture=as_jpeg(ImageOps.exif_transpose(image)))]  # Models do not read the camera's tag.


def _office_archive(data: bytes) -> ZipFile:
    if data.startswith(_ENCRYPTED_OFFICE_FILE):
        raise UnreadableFileError(
            "is encrypted, or in Office's older format. Save a copy without a password."
        )
    archive = ZipFile(BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > _MAX_UNZIPPED_BYTES:
        raise UnreadableFileError(f"unpacks to more than {_MAX_UNZIPPED_BYTES // 1_000_000} MB. Split it.")
    return archive


def _word_pages(data: bytes) -> list[Page]:
    from workbench.documents.word import read_word

    with _damaged("Word file"), _office_archive(data) as archive:
        header, body, footer, pictures = read_word(archive, picture_types=BY_SUFFIX.values())
    pages = [Page("\n\n".join(filter(None, [*header, body, *footer])))]
    if len(body) <= _CAPTION_CHARACTERS:
        pages += [page for picture in pictures for page in _image_pages(picture)]
    return pages


def _sheet_pages(data: bytes) -> list[Page]:
    from workbench.documents.sheets import sheet_pages

    with _damaged("workbook"), _office_archive(data) as archive:
        return sheet_pages(data, archive)


def _email_pages(data: bytes, encoding: str | None) -> list[Page]:
    """The message, then each attached document. An invoice is seldom in the body itself."""
    with _damaged("email"):
        message = message_from_bytes(data.removeprefix(codecs.BOM_UTF8), policy=policy.default)
        texts, pictures, attached = [], [], []
        for part in _shown_parts(message):
            kind = part.get_content_type()
            if kind in (HTML, TEXT) and not (part.is_attachment() or part.get_filename()):
                texts.append(_text(_payload(part), kind, _charset(part, encoding)))
            elif kind.startswith("image/") and part["Content-ID"] and not part.is_attachment():
                pictures.append(_payload(part))
            elif part.is_attachment() or part.get_filename() or kind in (EMAIL, PDF):
                attached += _attached_pages(part, encoding)
        headers = "\n".join(f"{name}: {message[name]}" for name in _EMAIL_HEADERS if message[name])
    body = "\n\n".join(texts)
    if all(page.note for page in attached):
        attached += _pasted_pages(body, pictures)
    if attached and not body.strip() and all(page.note for page in attached):
        raise UnreadableFileError(attached[0].note)
    return [Page(f"{headers}\n\n{body}".strip()), *attached]


def _charset(part: EmailMessage, encoding: str | None) -> str | None:
    return part.get_content_charset(None if _is_utf8(_payload(part)) else encoding)


def _shown_parts(part: Any) -> Iterator[EmailMessage]:
    """In order. Apple Mail puts a file in the middle of the text, which then goes on in another part."""
    if part.get_content_maintype() != "multipart":
        yield part
        return
    inner = [list(_shown_parts(each)) for each in part.iter_parts()]
    if part.get_content_subtype() == "alternative":  # The richest version that is readable comes last.
        inner = [each for each in inner if any(one.get_content_type() in (HTML, TEXT) for one in each)][-1:]
    yield from chain.from_iterable(inner)


def _pasted_pages(text: str, pictures: Iterable[bytes]) -> list[Page]:
    """The pictures in a text, where that is only their caption. An icon or a small logo is left out."""
    from PIL import Image, UnidentifiedImageError

    pages = []
    for picture in pictures if len(text) <= _CAPTION_CHARACTERS else ():
        with _damaged("image"), suppress(UnidentifiedImageError), Image.open(BytesIO(picture)) as image:
            if min(image.size) >= _LOGO_PIXELS:
                pages += _image_pages(picture)
    return pages


def _attached_pages(part: EmailMessage, encoding: str | None) -> list[Page]:
    name = part.get_filename() or f"unnamed{guess_extension(part.get_content_type()) or ''}"
    data = _payload(part)
    media_type = EMAIL if part.get_content_type() == EMAIL else media_type_of(data, name)
    if media_type == UNKNOWN and name.lower().endswith(_NO_DOCUMENTS):
        return [Page(f"Attachment {name}: not a document.")]
    try:
        first, *others = read_pages(
            data, media_type, encoding if media_type == EMAIL else _charset(part, encoding)
        )
    except UnreadableFileError as error:
        problem = f"has the attachment {name}, which {error}"
        if media_type in (PDF, DOCX, XLSX, EMAIL):  # The answer is probably in it.
            raise UnreadableFileError(problem) from None
        return [Page(f"Attachment {name}: could not be read.", note=problem)]
    return [replace(first, text=f"Attachment {name}:\n\n{first.text}".strip()), *others]


def _payload(part: Any) -> bytes:
    if part.get_content_type() == EMAIL:
        return bytes(part.get_content().as_bytes())
    return bytes(part.get_payload(decode=True) or b"")
