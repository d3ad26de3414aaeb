"""Write CSV whose cells a spreadsheet shows as text and never runs as formulas."""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any

from workbench.core.values import dump, printable

_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)*")


def to_csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None) -> bytes:
    """UTF-8 with a BOM, which Excel needs for non-ASCII text. By default, every key is a column."""
    if columns is None:
        rows = list(rows)
        columns = list(dict.fromkeys(column for row in rows for column in row))
    out = io.BytesIO()
    write_csv(out, rows, columns)
    return out.getvalue()


def write_csv(file: IO[bytes], rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> None:
    out = codecs.getwriter("utf-8-sig")(file)
    # Every cell is quoted, so that a spreadsheet that expects another separator cannot split a reply.
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, int | float):
        return str(value)
    text = dump(value) if isinstance(value, dict | list) else printable(str(value)).replace("\0", "\\u0000")
    return f"'{text}" if is_formula(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def is_formula(text: str) -> bool:
    """Whether a spreadsheet might run a cell with this text."""
    return text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_STARTS)
