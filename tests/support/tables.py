"""Read the tables of a page's HTML."""

import html
import re


def table_row(markup, label):
    """The text of the cells after the first one that reads `label`."""
    for row in re.findall(r"<tr>(.*?)</tr>", markup):
        cells = [
            html.unescape(re.sub(r"<[^>]*>", "", cell)).strip() for cell in re.findall(r"<td.*?</td>", row)
        ]
        if cells[:1] == [label]:
            return cells[1:]
    raise AssertionError(f"No table has a row {label!r}.")
