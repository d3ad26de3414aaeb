"""HTML as Markdown, which keeps a page's headings, lists and tables in far fewer tokens than its tags."""

import re
from itertools import count

from bs4 import BeautifulSoup, Comment, Tag
from markdownify import MarkdownConverter

from workbench.documents.pages import UnreadableFileError
from workbench.documents.styles import apply_styles

# A browser starts a line at each of these, and markdownify does not.
_BLOCKS = (
    "address", "aside", "center", "details", "dialog", "fieldset", "figure", "footer", "form", "header",
    "hgroup", "legend", "main", "nav", "summary", "title",
)  # fmt: skip
_MAX_SPAN = 100  # Of one cell. A mistaken number must not fill the memory.
_CONVERTER = MarkdownConverter(
    heading_style="ATX",
    strip=["b", "strong", "i", "em"],
    escape_asterisks=False,
    escape_underscores=False,
    table_infer_header=True,
    # With no marks, $19 and a raised 99 would be $1999.
    sup_symbol="<sup>",
    sub_symbol="<sub>",
)


def as_markdown(html: str) -> str:
    """What a browser shows. Unlike Python's own parser, lxml knows which end tags may be left out."""
    try:
        soup = BeautifulSoup(f"{html}\n", "lxml", huge_tree=True)  # bs4 warns of text that is only a URL.
        apply_styles(soup)
        for block in soup.find_all(_BLOCKS):
            block.name = "div"
        for control in soup.find_all(("input", "select", "textarea", "button", "img")):
            control.replace_with(f" {_shown_value(control)} ")
        _unnest_tables(soup)
        for text in soup.find_all(string=re.compile(r"\|")):
            if text.find_parent(("td", "th")) and not isinstance(text, Comment):
                text.replace_with(text.replace("|", "\\|"))
        for table in soup.find_all("table"):
            _repeat_tall_cells(table, soup)
        markdown = _CONVERTER.convert_soup(soup)
    except RecursionError:
        raise UnreadableFileError(
            "has tags that are nested too deeply. Print it to a PDF, and use that."
        ) from None
    return re.sub(r"\n\s*\n", "\n\n", markdown).strip()


def _shown_value(control: Tag) -> str:
    if control.name == "img":  # A tick or a cross is often a picture.
        return f"[image: {description}]" if (description := str(control.get("alt", "")).strip()) else ""
    if control.name in ("textarea", "button"):
        return control.get_text(" ")
    if control.name == "select":
        chosen = control.select("option[selected]") or control.select("option", limit=1)
        return ", ".join(option.get_text(strip=True) for option in chosen)
    kind = str(control.get("type")).lower()
    if kind in ("checkbox", "radio"):
        return "[x]" if control.has_attr("checked") else "[ ]"
    return "" if kind in ("hidden", "password") else str(control.get("value", ""))


def _rows(table: Tag) -> list[Tag]:
    return list(table.select(":scope > tr, :scope > * > tr"))


def _cells(row: Tag) -> list[Tag]:
    return list(row.find_all(("td", "th"), recursive=False))


def _unnest_tables(soup: BeautifulSoup) -> None:
    """Markdown has no table within a table, and would put all of the inner one on one line."""
    numbers = count(1)
    for table in [each for each in soup.find_all("table") if each.find("table")]:
        rows = _rows(table)
        filled = (
            [cell for cell in _cells(row) if cell.text.strip() and not cell.find("table")] for row in rows
        )
        if sum(1 for cells in filled if len(cells) > 1) < 2:  # It only lays out the page.
            for tag in (table, *rows, *(cell for row in rows for cell in _cells(row))):
                tag.name = "div"
            continue
        table.insert_after(below := soup.new_tag("div"))
        while inner := table.find("table"):
            name = f"Table {next(numbers)}"
            inner.replace_with(f" [{name}, below] ")
            below.extend([soup.new_tag("p", string=f"{name}:"), inner])


def _repeat_tall_cells(table: Tag, soup: BeautifulSoup) -> None:
    """Markdown has no `rowspan`, and without the cell the rows below would slip a column to the left."""
    carried: dict[int, tuple[Tag, int]] = {}  # By column: a cell, and the last row that it reaches.
    for number, row in enumerate(_rows(table)):
        column = 0
        for cell in _cells(row):
            while column in carried and carried[column][1] >= number:
                tall = carried[column][0]
                width = _span(tall, "colspan")
                cell.insert_before(soup.new_tag("td", colspan=str(width), string=tall.get_text(" ")))
                column += width
            carried[column] = cell, number + _span(cell, "rowspan") - 1
            column += _span(cell, "colspan")


def _span(cell: Tag, attribute: str) -> int:
    stated = re.match(r"\s*([1-9][0-9]{0,5})", str(cell.get(attribute)))
    return min(int(stated[1]), _MAX_SPAN) if stated else 1
