"""A Word file as Markdown. mammoth converts it, once what mammoth would get wrong has been written out."""

import re
from collections import defaultdict
from collections.abc import Collection
from io import BytesIO
from string import ascii_lowercase
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring
from zipfile import ZipFile

import mammoth
from mammoth.docx.dingbats import dingbats

from workbench.documents.web_page import as_markdown

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_BODY = re.compile(r"word/document\d*\.xml")
_TAB = "\N{SYMBOL FOR HORIZONTAL TABULATION}"  # Stands in for a tab, which HTML would make a space.
_MAX_BASE_STYLES = 20  # Styles may be based on each other in a circle.
_ROMAN = {
    1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl", 10: "x", 9: "ix",
    5: "v", 4: "iv", 1: "i",
}  # fmt: skip


class WordFile(NamedTuple):
    header: list[str]  # A letterhead has the sender's name and address there.
    body: str
    footer: list[str]
    pictures: list[bytes]


def read_word(archive: ZipFile, *, picture_types: Collection[str]) -> WordFile:
    pictures: list[bytes] = []

    def keep_picture(image: Any) -> list[object]:
        if image.content_type in picture_types:
            with image.open() as file:
                pictures.append(file.read())
        return []

    def without_list_number(paragraph: Any) -> Any:
        is_numbered = paragraph.numbering and paragraph.numbering.is_ordered
        return paragraph.copy(numbering=None) if is_numbered else paragraph

    with ZipFile(copy := BytesIO(), "w") as changed:
        for name in dict.fromkeys(archive.namelist()):
            changed.writestr(name, _as_shown(archive, name) if _BODY.fullmatch(name) else archive.read(name))
    html = mammoth.convert_to_html(
        copy, convert_image=keep_picture, transform_document=mammoth.transforms.paragraph(without_list_number)
    ).value
    body = re.sub(r"\n\s*\n", "\n\n", as_markdown(html.replace("\t", _TAB)).replace(_TAB, "\t"))
    return WordFile(_margin_lines(archive, "header"), body, _margin_lines(archive, "footer"), pictures)


def _margin_lines(archive: ZipFile, part: str) -> list[str]:
    names = sorted(name for name in archive.namelist() if re.fullmatch(rf"word/{part}\d*\.xml", name))
    lines = [
        "".join(run.text or " " for run in paragraph.iter() if run.tag in (f"{_W}t", f"{_W}tab")).strip()
        for name in names
        for paragraph in _with_runs_as_shown(fromstring(archive.read(name)), {}).iter(f"{_W}p")
    ]
    return list(dict.fromkeys(lines))  # The first page and the even pages often repeat the others' lines.


def _as_shown(archive: ZipFile, name: str) -> bytes:
    """The body without its hidden text, and with its fields and automatic numbers as plain text."""
    styles = _by_id(archive, "word/styles.xml", "style", "styleId")
    body, numbering = _with_runs_as_shown(fromstring(archive.read(name)), styles), _Numbering(archive, styles)
    for field in body.iter(f"{_W}fldSimple"):  # Such as a merged name. mammoth reads what a smart tag holds.
        field.tag = f"{_W}smartTag"
    for row in body.iter(f"{_W}tr"):
        if (skipped := _setting(row, "trPr", "gridBefore") or "0") != "0":  # Columns left empty.
            row.insert(0, cell := Element(f"{_W}tc"))
            SubElement(SubElement(cell, f"{_W}tcPr"), f"{_W}gridSpan", {f"{_W}val": skipped})
    for paragraph in list(body.iter(f"{_W}p")):
        if _setting(paragraph, "pPr", "rPr", "del") is None and (number := numbering.next_for(paragraph)):
            paragraph.insert(0, run := Element(f"{_W}r"))
            SubElement(run, f"{_W}t").text = f"{number} "
    return bytes(tostring(body))


def _with_runs_as_shown(part: Element, styles: dict[str | None, Element]) -> Element:
    for run in list(part.iter(f"{_W}r")):
        if _setting(run, "rPr", "vanish") not in (None, "0", "false", "off"):
            run.clear()
        # In the font Symbol, the m of "5 mg" is a µ. Word may also store it at U+F06D.
        if font := _font(run) or _font(styles.get(_setting(run, "rPr", "rStyle"))):
            for text in run.findall(f"{_W}t"):
                codes = (
                    code - 0xF000 if 0xF000 <= code <= 0xF0FF else code for code in map(ord, text.text or "")
                )
                shown = (dingbats.get((font, code)) for code in codes)
                text.text = "".join(
                    chr(new) if new else old for new, old in zip(shown, text.text or "", strict=True)
                )
    return part


def _font(owner: Element | None) -> str | None:
    fonts = None if owner is None else owner.find(f"{_W}rPr/{_W}rFonts")
    return None if fonts is None else fonts.get(f"{_W}ascii")


def _by_id(archive: ZipFile, part: str, tag: str, attribute: str) -> dict[str | None, Element]:
    found = fromstring(archive.read(part)).iter(_W + tag) if part in archive.namelist() else ()
    return {each.get(_W + attribute): each for each in found}


class _Numbering:
    """Counts paragraphs as Word does. Markdown would start each list at 1, and falsify a clause's number."""

    def __init__(self, archive: ZipFile, styles: dict[str | None, Element]) -> None:
        self._styles = styles
        self._lists = _by_id(archive, "word/numbering.xml", "num", "numId")
        self._schemes = _by_id(archive, "word/numbering.xml", "abstractNum", "abstractNumId")
        self._counts: dict[Element, dict[int, int]] = defaultdict(dict)  # By scheme, then by level.
        self._restarted: set[Element] = set()

    def next_for(self, paragraph: Element) -> str:
        """Such as `2.1` or `(a)`. Empty for a bullet, and for a paragraph with no number."""
        numbered_list = self._lists.get(self._inherited(paragraph, "numId"))
        if numbered_list is None or (scheme := self._scheme_of(numbered_list)) is None:
            return ""
        levels = {
            int(each.get(f"{_W}ilvl", 0)): each
            for each in (*scheme.iter(f"{_W}lvl"), *numbered_list.iter(f"{_W}lvl"))
        }
        level, counts = int(self._inherited(paragraph, "ilvl") or 0), self._counts[scheme]
        if level not in levels:
            return ""

        def first(at: int) -> int:
            return int(_setting(levels.get(at), "start") or 1)

        counts[level] = counts[level] + 1 if level in counts else first(level)
        override = numbered_list.find(f"{_W}lvlOverride[@{_W}ilvl='{level}']/{_W}startOverride")
        if override is not None and override not in self._restarted:
            self._restarted.add(override)
            counts[level] = int(override.get(f"{_W}val", 1))
        for deeper in [each for each in counts if each > level]:
            del counts[deeper]

        def written(placeholder: re.Match[str]) -> str:
            at = int(placeholder[1]) - 1
            is_legal = _setting(levels[level], "isLgl") is not None  # Article II has the section 2.1.
            form = "decimal" if is_legal else _setting(levels.get(at), "numFmt")
            return _numeral(counts.setdefault(at, first(at)), form or "decimal")

        if _setting(levels[level], "numFmt") == "bullet":
            return ""
        return re.sub("%([1-9])", written, _setting(levels[level], "lvlText") or "")

    def _scheme_of(self, numbered_list: Element | None) -> Element | None:
        scheme = self._schemes.get(_setting(numbered_list, "abstractNumId"))
        if link := _setting(scheme, "numStyleLink"):
            linked = self._lists.get(_setting(self._styles.get(link), "pPr", "numPr", "numId"))
            return self._schemes.get(_setting(linked, "abstractNumId"))
        return scheme

    def _inherited(self, paragraph: Element, name: str) -> str | None:
        """A setting of the paragraph's numbering: its own, or else that of its style."""
        owner: Element | None = paragraph
        for _ in range(_MAX_BASE_STYLES):
            if owner is None:
                break
            if stated := _setting(owner, "pPr", "numPr", name):
                return stated
            owner = self._styles.get(_setting(owner, "pPr", "pStyle") or _setting(owner, "basedOn"))
        return None


def _setting(element: Element | None, *path: str) -> str | None:
    """None if it is absent. One that is only switched on is empty."""
    found = None if element is None else element.find("/".join(_W + step for step in path))
    return None if found is None else found.get(f"{_W}val", "")


def _numeral(number: int, form: str) -> str:
    if form == "decimalZero":
        return f"{number:02}"
    if not form.endswith(("Letter", "Roman")) or not 0 < number < 4000:
        return "" if form == "none" else str(number)
    if form.endswith("Letter"):  # After z comes aa, and then bb.
        rounds, position = divmod(number - 1, 26)
        text = ascii_lowercase[position] * (rounds + 1)
    else:
        text = ""
        for value, letters in _ROMAN.items():
            times, number = divmod(number, value)
            text += letters * times
    return text.upper() if form.startswith("upper") else text
