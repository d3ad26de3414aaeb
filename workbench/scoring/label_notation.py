"""Read a column of labels in the one notation that it uses.

Alone, 1.500 may be 1.5 or 1500, and 03/04/2026 may be in March or in April. The other cells tell which.
"""

import re
from collections.abc import Collection, Iterable, Sequence

from workbench.core.cells import InputCells, columns_of
from workbench.core.label_columns import unclear_number
from workbench.core.values import Json, dump
from workbench.core.written_values import (
    DateOrder,
    date_readings,
    decimal_marks_shown,
    has_unclear_mark,
    in_century,
    is_money,
    read_amount,
    read_date,
)
from workbench.schema.compiled import Schema
from workbench.schema.index import Form, forms_of
from workbench.scoring.expected import LabelReader
from workbench.scoring.matching import members_named

LIST_SEPARATORS = ";|,"
_DATE_ORDERS: tuple[DateOrder, ...] = ("DMY", "MDY")
_LAST_SHORT_YEAR = 2029  # Excel too reads 29 as 2029, but 30 as 1930, which is as often wrong as right.


def with_plain_labels(rows: Sequence[InputCells], schemas: Iterable[Schema | None]) -> Sequence[InputCells]:
    """The rows, with each label written so that it has the same meaning alone.

    Only where the schema wants a number, a date or a list of enum members. Raises if a number cannot be told.
    """
    reader = LabelReader(schemas)
    numbers: dict[str, list[str]] = {}
    integers: set[str] = set()
    rewritten: dict[str, dict[str, str]] = {}
    for column in columns_of(rows):
        forms = [form for form in reader.forms_of_column(column) if form.types != {"null"}]
        if not forms:
            continue
        cells = list({cell: None for row in rows if isinstance(cell := row.get(column), str)})
        types = {name for form in forms for name in form.types} - {"null"}
        if types <= {"number", "integer"}:
            numbers[column] = cells
            if types == {"integer"}:
                integers.add(column)
        elif types == {"array"}:
            rewritten[column] = _json_lists(cells, forms)
        elif all(form.schema.get("format") in ("date", "date-time") for form in forms):
            rewritten[column] = _iso_dates(cells)
    marks_of_table = decimal_marks_shown(cell for cells in numbers.values() for cell in cells)
    for column, cells in numbers.items():
        mark = decimal_mark_of_column(cells, marks_of_table, is_integer=column in integers)
        if mark is None:
            raise unclear_number(column, least_clear_number(cells))
        if mark == ",":  # A cell alone is read with a decimal point.
            rewritten[column] = _with_decimal_points(cells)
    if not any(rewritten.values()):
        return rows
    return [
        {
            column: rewritten.get(column, {}).get(cell, cell) if isinstance(cell, str) else cell
            for column, cell in row.items()
        }
        for row in rows
    ]


def split_labels(cell: str, separator: str) -> list[str]:
    return list(filter(None, map(str.strip, cell.split(separator))))


def _json_lists(cells: Collection[str], forms: Sequence[Form]) -> dict[str, str]:
    """For each cell such as `refund; late` that has one reading as a list of the enum's members."""
    items = forms_of(form.child(0) for form in forms)
    members: list[Json] = [member for item in items for member in item.members or ()]
    lists = {}
    for cell in cells if members else ():
        for labels in ([cell], *(split_labels(cell, separator) for separator in LIST_SEPARATORS)):
            named = [members_named(label, members) for label in labels]
            if named and all(len(each) == 1 for each in named):
                lists[cell] = dump([each[0] for each in named])
                break
    return lists


def date_order_of_column(cells: Collection[str]) -> DateOrder | None:
    """The one order of day and month that all its dates fit, if there is one."""
    dates = [text for cell in cells if date_readings(text := in_century(cell, 20))]
    orders = [order for order in _DATE_ORDERS if all(read_date(text, order) for text in dates)]
    return orders[0] if len(orders) == 1 else None


def _iso_dates(cells: Collection[str]) -> dict[str, str]:
    order, dates = date_order_of_column(cells), {}
    for cell in cells:
        day = None if read_date(cell) else read_date(in_century(cell, 20), order)
        if day and (read_date(cell, order) or day.year <= _LAST_SHORT_YEAR):
            dates[cell] = day.isoformat()
    return dates


def decimal_mark_of_column(
    cells: Collection[str], marks_of_table: Collection[str] = (), *, is_integer: bool = False
) -> str | None:
    """None if the column has a number such as 1.500, and does not settle what that means."""
    own_marks = decimal_marks_shown(cells)
    marks = own_marks or set(marks_of_table)
    unclear = [cell for cell in cells if has_unclear_mark(cell, ".")]
    is_padded = any(map(_is_padded, unclear))
    # One cell typed as 4,5 does not make thousands of a spreadsheet's 1.125.
    shows_thousands = is_integer or is_padded or any(re.search(r"\.\d{3}[.,]\d", cell) for cell in cells)
    has_commas = marks == {","} or (is_integer and unclear and not marks)
    if has_commas and (shows_thousands or not unclear):
        return ","
    return None if unclear and (has_commas or "," in own_marks or (is_padded and not marks)) else "."


def least_clear_number(cells: Collection[str]) -> str:
    """The one to name, of a column that has no decimal mark."""
    return max((cell for cell in cells if has_unclear_mark(cell, ".")), key=_is_padded)


def _is_padded(cell: str) -> bool:
    """Few write 1.5 as 1.500."""
    return bool(re.search(r"0\D*$", cell))


def _with_decimal_points(cells: Collection[str]) -> dict[str, str]:
    amounts = {cell: amount for cell in cells if (amount := read_amount(cell, ","))}
    return {
        cell: f"{amount.number.normalize():f}"
        for cell, amount in amounts.items()
        if not amount.unit or is_money(amount.unit)
    }
