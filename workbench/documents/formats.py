"""Which kind of document a file is, and the reader of each kind. Libraries are imported when first needed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from email import message_from_bytes, policy
from email.message import EmailMessage
from io import BytesIO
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
    if encoding and media_type in (HTML, XML, EMAIL, TEXT):
        text = data.decode(errors="replace")
        if "\ufffd" in text or "\0" in text:
            return f"{media_type}; charset={encoding}"
    return media_type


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
        pages = [Page(_text(data, media_type, encoding))]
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

    with _damaged("workbook"), _office_archive(data):
        return sheet_pages(data)


def _email_pages(data: bytes, encoding: str | None) -> list[Page]:
    """The message, then each attached document. An invoice is seldom in the body itself."""
    with _damaged("email"):
        message = message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=policy.default)
        lines = [f"{header}: {message[header]}" for header in _EMAIL_HEADERS if message[header]]
        if (body := message.get_body(("html", "plain"))) is not None:
            media_type = HTML if body.get_content_type() == HTML else TEXT
            lines += ["", _text(_payload(body), media_type, body.get_content_charset(encoding))]
        pages = [Page("\n".join(lines).strip())]
        for part in _attached_parts(message):
            pages += _attached_pages(part, encoding)
    return pages


def _attached_parts(message: Any) -> Iterator[EmailMessage]:
    """A picture that the body shows, such as a logo, is not attached."""
    for part in message.iter_parts():
        is_in_body = part["Content-ID"] and part.get_content_maintype() == "image"
        if part.get_content_maintype() == "multipart":
            yield from _attached_parts(part)
        elif (
            part.is_attachment()
            or part.get_content_type() == EMAIL
            or (part.get_filename() and not is_in_body)
        ):
            yield part


def _attached_pages(part: EmailMessage, encoding: str | None) -> list[Page]:
    name = part.get_filename() or f"unnamed{guess_extension(part.get_content_type()) or ''}"
    data = _payload(part)
    media_type = EMAIL if part.get_content_type() == EMAIL else media_type_of(data, name)
    if media_type == UNKNOWN and name.lower().endswith(_NO_DOCUMENTS):
        return [Page(f"Attachment {name}: not a document.")]
    try:
        first, *others = read_pages(data, media_type, part.get_content_charset(encoding))
    except UnreadableFileError as error:
        raise UnreadableFileError(f"has the attachment {name}, which {error}") from None
    return [Page(f"Attachment {name}:\n\n{first.text}".strip(), first.picture), *others]


def _payload(part: Any) -> bytes:
    if part.get_content_type() == EMAIL:
        return bytes(part.get_content().as_bytes())
    return bytes(part.get_payload(decode=True) or b"")
