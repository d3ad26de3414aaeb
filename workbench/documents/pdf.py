"""A PDF's pages, with the text laid out in the rows and columns in which it is printed."""

import math
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from ctypes import POINTER, c_int, cast, create_string_buffer
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from typing import Any, TypeAlias

import pypdfium2 as pdfium
import pypdfium2.raw as raw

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
_MAX_COLUMNS = 200
_STAMP_CHARACTERS = 200  # A scanner's or a court's stamp is text, on a page that is otherwise a picture.
_UNMAPPED = re.compile("[\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")  # From a font without a Unicode map.

_FINE_GRID = 10_000  # PDFium places points on whole pixels.

Box: TypeAlias = tuple[float, float, float, float]


@dataclass(frozen=True, slots=True)
class _Phrase:
    """Words that follow each other on a line. In points, turned so that the text runs from left to right."""

    text: str
    left: float
    right: float
    middle: float  # Grows down the page.
    height: float
    words: tuple[list[Box], ...]  # For each word, the boxes at its two ends, as PDFium gives them.


def pdf_pages(data: bytes) -> list[Page]:
    with open_pdf(data) as document:
        check_count(len(document), MAX_PAGES, "pages")
        texts, scanned = [], []
        for number in range(len(document)):
            with closing(document[number]) as page:
                texts.append(_text_of(page))
                if _needs_picture(page, texts[-1]):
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


def _needs_picture(page: pdfium.PdfPage, text: str) -> bool:
    characters = len("".join(text.split()))
    if not characters:
        return bool(raw.FPDFPage_CountObjects(page))  # Else the page is blank.
    if len(_UNMAPPED.findall(text)) > characters / 4:
        return True
    if characters > _STAMP_CHARACTERS:
        return False
    bounds = [image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(covered > math.prod(page.get_size()) / 4)


def word_boxes(document: pdfium.PdfDocument, number: int) -> list[Box]:
    """For each word of the page's text: its left, top, right and bottom, as shares of the page's picture."""
    with closing(document[number]) as page:
        rows = [row for block in _blocks(page) for row in _rows(block)]
        phrases = (phrase for row in rows for phrase in sorted(row, key=lambda each: each.left))
        return [_on_picture(page, ends) for phrase in phrases for ends in phrase.words]


def _on_picture(page: pdfium.PdfPage, boxes: list[Box]) -> Box:
    """The page may be cropped or turned."""
    across, down, x, y = [], [], c_int(), c_int()
    for left, bottom, right, top in boxes:
        for corner in ((left, bottom), (right, top)):
            raw.FPDF_PageToDevice(page, 0, 0, _FINE_GRID, _FINE_GRID, 0, *corner, x, y)
            across.append(x.value / _FINE_GRID)
            down.append(y.value / _FINE_GRID)
    return min(across), min(down), max(across), max(down)


def _text_of(page: pdfium.PdfPage) -> str:
    return "\n\n".join(map(_laid_out, _blocks(page)))


def _blocks(page: pdfium.PdfPage) -> list[list[_Phrase]]:
    """Text that is printed sideways follows the rest, as a block of its own."""
    with closing(page.get_textpage()) as characters:
        by_direction = _phrases(characters)
    if filled := list(_typed_phrases(page)):
        by_direction[0] += filled
    return sorted(by_direction.values(), key=len, reverse=True)


def _phrases(characters: pdfium.PdfTextPage) -> dict[int, list[_Phrase]]:
    """By direction, in quarter turns. PDFium's own order keeps a phrase whole where two overlap."""
    text = "".join(chr(raw.FPDFText_GetUnicode(characters, at)) for at in range(characters.count_chars()))
    found: dict[int, list[_Phrase]] = defaultdict(list)
    for word in re.finditer(r"[^\s\0\x02\ufffe]+[\x02\ufffe]?", text):
        turns = round(raw.FPDFText_GetCharAngle(characters, word.start()) / (math.pi / 2)) % 4
        boxes = [characters.get_charbox(at, loose=True) for at in (word.start(), word.end() - 1)]
        new, phrases = _placed(_whole_characters(word[0]), boxes, turns), found[turns]
        if phrases and _continues(last := phrases[-1], new):
            left, right = min(last.left, new.left), max(last.right, new.right)
            words = last.words + new.words
            phrases[-1] = replace(last, text=f"{last.text} {new.text}", left=left, right=right, words=words)
        else:
            phrases.append(new)
    return found


def _whole_characters(word: str) -> str:
    """PDFium gives UTF-16 units, and marks a hyphen that ends a line."""
    joined = word.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return re.sub("[\x02\ufffe]", "-", joined)


def _placed(text: str, boxes: list[Box], turns: int) -> _Phrase:
    corners = [corner for left, bottom, right, top in boxes for corner in ((left, -bottom), (right, -top))]
    for _ in range(turns):
        corners = [(y, -x) for x, y in corners]
    across, down = zip(*corners, strict=True)
    middle, height = (min(down) + max(down)) / 2, max(max(down) - min(down), 1.0)
    return _Phrase(text, min(across), max(across), middle, height, (boxes,) * len(text.split()))


def _continues(phrase: _Phrase, word: _Phrase) -> bool:
    gap = max(word.left - phrase.right, phrase.left - word.right)  # The second is for right-to-left scripts.
    return _on_one_line(phrase, word) and abs(gap) < 0.7 * phrase.height


def _on_one_line(first: _Phrase, second: _Phrase) -> bool:
    return abs(first.middle - second.middle) < 0.45 * min(first.height, second.height)


def _typed_phrases(page: pdfium.PdfPage) -> Iterator[_Phrase]:
    """What was typed onto the page, or typed or ticked in a form. It is not part of the page's text."""
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation, box = raw.FPDFPage_GetAnnot(page, number), raw.FS_RECTF()
        raw.FPDFAnnot_GetRect(annotation, box)
        if value := _typed_value(page.formenv, annotation):
            yield _placed(value, [(box.left, box.bottom, box.right, box.top)], turns=0)
        raw.FPDFPage_CloseAnnot(annotation)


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
    return _wide_text(partial(raw.FPDFAnnot_GetFormFieldValue, form, annotation))


def _wide_text(fill: Callable[[Any, int], int]) -> str:
    """From a function of PDFium that fills a buffer, and with none returns the size that it needs."""
    buffer = create_string_buffer(size := fill(None, 0))
    fill(cast(buffer, POINTER(raw.FPDF_WCHAR)), size)
    return " ".join(buffer.raw.decode("utf-16-le", "replace").rstrip("\0").split())


def _rows(phrases: list[_Phrase]) -> list[list[_Phrase]]:
    rows: list[list[_Phrase]] = []
    for phrase in sorted(phrases, key=lambda each: each.middle):
        if rows and _on_one_line(rows[-1][0], phrase):
            rows[-1].append(phrase)
        else:
            rows.append([phrase])
    return rows


def _laid_out(phrases: list[_Phrase]) -> str:
    """Each phrase starts in the column where it is printed, so an empty cell of a table stays empty."""
    margin = min(each.left for each in phrases)
    width = max(each.right for each in phrases) - margin
    usual_character = median((each.right - each.left) / len(each.text) for each in phrases)
    column_width = max(0.9 * usual_character, width / _MAX_COLUMNS, 1.0)
    rows, lines = _rows(phrases), []
    for above, row in zip([rows[0], *rows], rows, strict=False):
        if row[0].middle - above[0].middle > 2 * row[0].height:
            lines.append("")
        line = ""
        for phrase in sorted(row, key=lambda each: each.left):
            if line:
                line += "  "
            line = line.ljust(round((phrase.left - margin) / column_width)) + phrase.text
        lines.append(line)
    return "\n".join(lines)
