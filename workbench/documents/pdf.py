"""What a PDF's pages show: their text, and a picture of each page that its text does not tell."""

import math
import re
import threading
from bisect import bisect, insort
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from ctypes import POINTER, addressof, c_float, c_int, cast, create_string_buffer
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import ImageChops

from workbench.documents.layout import Box as Box
from workbench.documents.layout import (
    Phrase,
    as_blocks,
    as_phrases,
    breaks_number,
    from_the_left,
    laid_out,
    placed,
)
from workbench.documents.pages import (
    MAX_PAGES,
    MAX_PICTURES,
    PICTURE_PIXELS,
    Page,
    Picture,
    UnreadableFileError,
    as_jpeg,
    check_count,
)

_PDFIUM = threading.RLock()  # PDFium is not thread-safe, even across documents.
_STAMP_CHARACTERS = 200  # A scanner's or a court's stamp is text, on a page that is otherwise a picture.
_MARGIN = 0.1  # Of a page's width or height. Stamps and footers of any length stand there.
_UNMAPPED = re.compile("[\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")  # From a font without a Unicode map.
_WORD = re.compile(r"[^\s\0\x02\ufffe]+[\x02\ufffe]?")
_DIGIT = re.compile(r"\d")
_RULE_POINTS = 4  # A filled shape that is thinner is a line, and covers no text.
_FINE_GRID = 10_000  # PDFium places points on whole pixels.


class _Drawn(NamedTuple):
    """A text, a shape or an image of a page."""

    handle: Any
    kind: int
    to_page: pdfium.PdfMatrix | None  # Set inside a group, which has coordinates of its own.

    @property
    def box(self) -> Box:
        left, bottom, right, top = c_float(), c_float(), c_float(), c_float()
        raw.FPDFPageObj_GetBounds(self.handle, left, bottom, right, top)
        box = left.value, bottom.value, right.value, top.value
        return self.to_page.on_rect(*box) if self.to_page else box


class _Reading(NamedTuple):
    phrases: list[Phrase]
    images: list[Box]
    has_altered_number: bool = False  # Some of its digits are painted over, so no text says what it reads.


def pdf_pages(data: bytes) -> list[Page]:
    with open_pdf(data) as document:
        check_count(len(document), MAX_PAGES, "pages")
        texts, scanned = [], []
        for number in range(len(document)):
            with closing(document[number]) as page:
                reading = _read(page)
                texts.append("\n\n".join(map(laid_out, as_blocks(reading.phrases))))
                if _needs_picture(page, reading, texts[-1]):
                    scanned.append(number)
            if len(scanned) > MAX_PICTURES:
                raise UnreadableFileError(f"has more than {MAX_PICTURES} scanned pages. Split it.")
        return [
            Page(_UNMAPPED.sub("", text), page_picture(document, number)) if number in scanned else Page(text)
            for number, text in enumerate(texts)
        ]


@contextmanager
def open_pdf(data: bytes) -> Iterator[pdfium.PdfDocument]:
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(data)) as document:
            document.init_forms()  # Or a form's filled-in values are not drawn.
            yield document
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableFileError("is encrypted. Save a copy without the password.") from None
        raise UnreadableFileError("is a damaged PDF. Download or export it again.") from None


def page_picture(document: pdfium.PdfDocument, number: int) -> Picture:
    with closing(document[number]) as page:
        return as_jpeg(page.render(scale=PICTURE_PIXELS / max(page.get_size())).to_pil())


def _needs_picture(page: pdfium.PdfPage, reading: _Reading, text: str) -> bool:
    characters = len("".join(text.split()))
    if not characters:
        return bool(raw.FPDFPage_CountObjects(page))  # Else the page is blank.
    if reading.has_altered_number or len(_UNMAPPED.findall(text)) > characters / 4:
        return True
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in reading.images)
    share = area / math.prod(page.get_size())
    if share < 1 / 4:
        return False
    left, bottom, right, top = page.get_bbox()
    across, down = _MARGIN * (right - left), _MARGIN * (top - bottom)
    body = _within(reading.phrases, [(left + across, bottom + down, right - across, top - down)])
    if share > 1 / 2:  # Text beside such an image does not say what is in it. A layer of text on it does.
        body = _within(body, reading.images)
    return sum(len(each.text.replace(" ", "")) for each in body) <= _STAMP_CHARACTERS


def _within(phrases: list[Phrase], areas: list[Box]) -> list[Phrase]:
    def is_inside(phrase: Phrase) -> bool:
        x, y, *_ = phrase.words[len(phrase.words) // 2][0]
        return any(left <= x <= right and bottom <= y <= top for left, bottom, right, top in areas)

    return list(filter(is_inside, phrases))


def word_boxes(document: pdfium.PdfDocument, number: int) -> list[Box]:
    """For each word of the page's text: its left, top, right and bottom, as shares of the page's picture."""
    with closing(document[number]) as page:
        rows = [from_the_left(row) for block in as_blocks(_read(page).phrases) for row in block]
        return [_on_picture(page, ends) for row in rows for phrase in row for ends in phrase.words]


def _on_picture(page: pdfium.PdfPage, boxes: list[Box]) -> Box:
    """The page may be cropped or turned."""
    across, down, x, y = [], [], c_int(), c_int()
    for left, bottom, right, top in boxes:
        for corner in ((left, bottom), (right, top)):
            raw.FPDF_PageToDevice(page, 0, 0, _FINE_GRID, _FINE_GRID, 0, *corner, x, y)
            across.append(x.value / _FINE_GRID)
            down.append(y.value / _FINE_GRID)
    return min(across), min(down), max(across), max(down)


def _read(page: pdfium.PdfPage) -> _Reading:
    drawn = list(_drawn(partial(raw.FPDFPage_GetObject, page.raw), raw.FPDFPage_CountObjects(page)))
    images = [each.box for each in drawn if each.kind == raw.FPDF_PAGEOBJ_IMAGE]
    typed = list(_typed_phrases(page))
    if not (beneath := _texts_under_shapes(page, drawn)):
        return _Reading(_phrases(page) + typed, images)
    # They are read apart from the rest, since PDFium drops a character that is drawn on an equal one.
    is_shown, handles = _visibility(page, beneath), {id(each) for each in beneath}
    others = [each for each in drawn if each.kind == raw.FPDF_PAGEOBJ_TEXT and id(each) not in handles]
    words: list[Phrase] = []
    is_any_covered = is_altered = False
    with _left_out(others), closing(page.get_textpage()) as characters:
        for word in _words(characters):
            covered = [
                word.string[at] for at in range(*word.span()) if not is_shown(characters.get_charbox(at))
            ]
            if len(covered) == len(word[0]):
                is_any_covered = True
            else:
                words += _parts(characters, word)
                is_altered = is_altered or any(map(str.isdigit, covered))
    if not (is_any_covered or is_altered):
        return _Reading(_phrases(page) + typed, images)
    with _left_out(beneath):
        return _Reading(as_phrases(words) + _phrases(page) + typed, images, has_altered_number=is_altered)


def _drawn(
    get: Callable[[int], Any], count: int, to_page: pdfium.PdfMatrix | None = None
) -> Iterator[_Drawn]:
    """In the order of drawing. pypdfium2's own list is slow, and leaves out where a group is placed."""
    for handle in map(get, range(count)):
        if (kind := raw.FPDFPageObj_GetType(handle)) != raw.FPDF_PAGEOBJ_FORM:
            yield _Drawn(handle, kind, to_page)
            continue
        raw.FPDFPageObj_GetMatrix(handle, matrix := raw.FS_MATRIX())
        inner = pdfium.PdfMatrix.from_raw(matrix).multiply(to_page or pdfium.PdfMatrix())
        yield from _drawn(
            partial(raw.FPDFFormObj_GetObject, handle), raw.FPDFFormObj_CountObjects(handle), inner
        )


def _texts_under_shapes(page: pdfium.PdfPage, drawn: list[_Drawn]) -> list[_Drawn]:
    """Those that a filled shape is drawn over, as an editor does to correct or black out a value."""
    shapes = sorted(
        (bottom, top, left, right)
        for annotation, (left, bottom, right, top) in _annotations(page)
        if raw.FPDFAnnot_GetSubtype(annotation) in (raw.FPDF_ANNOT_SQUARE, raw.FPDF_ANNOT_FREETEXT)
    )
    tallest = max((top - bottom for bottom, top, _, _ in shapes), default=0.0)
    found = []
    for each in reversed(drawn):
        if each.kind == raw.FPDF_PAGEOBJ_PATH and _is_filled(each):
            left, bottom, right, top = each.box
            if min(right - left, top - bottom) >= _RULE_POINTS:
                insort(shapes, (bottom, top, left, right))
                tallest = max(tallest, top - bottom)
        elif each.kind == raw.FPDF_PAGEOBJ_TEXT and shapes:
            left, bottom, right, top = each.box
            middle = (bottom + top) / 2
            near = shapes[bisect(shapes, (middle - tallest,)) : bisect(shapes, (middle,))]
            is_under = any(
                middle < high and start + 1 < right and left < end - 1 for _, high, start, end in near
            )
            # A scan's layer of text is never seen, and yet says what the page shows.
            if (
                is_under
                and raw.FPDFTextObj_GetTextRenderMode(each.handle) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
            ):
                found.append(each)
    return found


def _is_filled(path: _Drawn) -> bool:
    raw.FPDFPath_GetDrawMode(path.handle, fill := c_int(), c_int())
    return bool(fill.value) and not raw.FPDFPageObj_HasTransparency(path.handle)


def _visibility(page: pdfium.PdfPage, texts: list[_Drawn]) -> Callable[[Box], bool]:
    """Tells whether these texts change the page's picture in a box. A shape may be clipped, or hollow."""
    render = partial(page.render, scale=PICTURE_PIXELS / max(page.get_size()), grayscale=True)
    with _left_out(texts):
        without = render().to_pil()
    changed = ImageChops.difference(render().to_pil(), without)

    def is_shown(box: Box) -> bool:
        left, top, right, bottom = _on_picture(page, [box])
        if not (0 <= left <= 1 and 0 <= top <= 1):
            return True  # It is outside the picture, and no shape's doing.
        width, height = changed.size
        pixels = left * width, top * height, right * width + 1, bottom * height + 1
        return changed.crop(pixels).getbbox() is not None

    return is_shown


@contextmanager
def _left_out(texts: list[_Drawn]) -> Iterator[None]:
    """Only in memory."""
    for each in texts:
        raw.FPDFPageObj_SetIsActive(each.handle, 0)
    try:
        yield
    finally:
        for each in texts:
            raw.FPDFPageObj_SetIsActive(each.handle, 1)


def _phrases(page: pdfium.PdfPage) -> list[Phrase]:
    with closing(page.get_textpage()) as characters:
        return as_phrases(part for word in _words(characters) for part in _parts(characters, word))


def _words(characters: pdfium.PdfTextPage) -> Iterator[re.Match[str]]:
    """A position in the matched text is that of PDFium's character."""
    at = partial(raw.FPDFText_GetUnicode, characters.raw)
    return _WORD.finditer("".join(map(chr, map(at, range(characters.count_chars())))))


def _parts(characters: pdfium.PdfTextPage, word: re.Match[str]) -> Iterator[Phrase]:
    """PDFium makes one word of all that touches: of 10 and a raised 9, or of two cells that overlap."""
    turns = round(raw.FPDFText_GetCharAngle(characters.raw, word.start()) / (math.pi / 2)) % 4

    def part(start: int, end: int) -> Phrase:
        boxes = [characters.get_charbox(at, loose=True) for at in {start, end - 1}]
        is_typed = word.string[start - 1 : start] == " " and not raw.FPDFText_IsGenerated(
            characters.raw, start - 1
        )
        return placed(_whole_characters(word.string[start:end]), boxes, turns, follows_space=is_typed)

    def drawn_by(at: int) -> int:
        handle = raw.FPDFText_GetTextObject(characters.raw, at)
        return addressof(handle.contents) if handle else 0

    start, end = word.span()
    cuts = []
    if _DIGIT.search(word[0]) and end - start > 1 and drawn_by(start) != drawn_by(end - 1):
        joints = (at for at in range(start + 1, end) if drawn_by(at - 1) != drawn_by(at))
        cuts = [at for at in joints if breaks_number(part(at - 1, at), part(at, at + 1))]
    return (part(*span) for span in pairwise([start, *cuts, end]))


def _whole_characters(word: str) -> str:
    """PDFium gives UTF-16 units, and marks a hyphen that ends a line."""
    joined = word.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return joined.replace("\x02", "-").replace("\ufffe", "-")


def _annotations(page: pdfium.PdfPage) -> Iterator[tuple[Any, Box]]:
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation, box = raw.FPDFPage_GetAnnot(page, number), raw.FS_RECTF()
        raw.FPDFAnnot_GetRect(annotation, box)
        if not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
            yield annotation, (box.left, box.bottom, box.right, box.top)
        raw.FPDFPage_CloseAnnot(annotation)


def _typed_phrases(page: pdfium.PdfPage) -> Iterator[Phrase]:
    """What was typed onto the page, or typed or ticked in a form. It is not part of the page's text."""
    for annotation, box in _annotations(page):
        if value := _typed_value(page.formenv, annotation):
            yield placed(value, [box], turns=0)


def _typed_value(form: pdfium.PdfFormEnv | None, annotation: Any) -> str:
    if raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_FREETEXT:
        return _wide_text(partial(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"))
    if form is None:
        return ""
    if raw.FPDFAnnot_GetFormFieldType(form, annotation) in (
        raw.FPDF_FORMFIELD_CHECKBOX,
        raw.FPDF_FORMFIELD_RADIOBUTTON,
    ):
        return "[x]" if raw.FPDFAnnot_IsChecked(form, annotation) else "[ ]"
    chosen = [  # A list's value is a code, and the page shows its label.
        _wide_text(partial(raw.FPDFAnnot_GetOptionLabel, form, annotation, option))
        for option in range(raw.FPDFAnnot_GetOptionCount(form, annotation))
        if raw.FPDFAnnot_IsOptionSelected(form, annotation, option)
    ]
    return ", ".join(chosen) or _wide_text(partial(raw.FPDFAnnot_GetFormFieldValue, form, annotation))


def _wide_text(fill: Callable[[Any, int], int]) -> str:
    """From a function of PDFium that fills a buffer, and with none returns the size that it needs."""
    buffer = create_string_buffer(size := fill(None, 0))
    fill(cast(buffer, POINTER(raw.FPDF_WCHAR)), size)
    return " ".join(buffer.raw.decode("utf-16-le", "replace").rstrip("\0").split())
