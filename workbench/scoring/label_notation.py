"""Read a column of labels in the one notation that it uses.

Alone, 1.500 may be 1.5 or 1500, and 03/04/2026 may be in March or in April. The other cells tell which.
"""

import re
from collections.abc import Collection, Iterable, Sequence

from workbench.core.cells import InputCells, columns_of
from workbench.core.label_columns import unclear_number
from workbench.core.written_values import (
    DateOrder,
    date_readings,
    decimal_marks_shown,
    has_unclear_mark,
    is_currency_sign,
    read_amount,
    read_date,
)
from workbench.schema.compiled import Schema
from workbench.scoring.expected import LabelReader

_DATE_ORDERS: tuple[DateOrder, ...] = ("DMY", "MDY")


def with_plain_labels(rows: Sequence[InputCells], schemas: Iterable[Schema | None]) -> Sequence[InputCells]:
    """The rows, with each number and date label written so that it has the same meaning alone.

    Only where the schema wants a number or a date. Raises if a number cannot be told.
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
        elif all(form.schema.get("format") in ("date", "date-time") for form in forms):
            rewritten[column] = _iso_dates(cells)
    marks_of_table = decimal_marks_shown(cell for cells in numbers.values() for cell in cells)
    for column, cells in numbers.items():
        marks = decimal_marks_shown(cells) or marks_of_table
        rewritten[column] = _plain_numbers(column, cells, marks, is_integer=column in integers)
    if not any(rewritten.values()):
        return rows
    return [
        {
            column: rewritten.get(column, {}).get(cell, cell) if isinstance(cell, str) else cell
            for column, cell in row.items()
        }
        for row in rows
    ]


def _iso_dates(cells: Collection[str]) -> dict[str, str]:
    """Empty, unless the dates fit only one order of day and month."""
    dates = [cell for cell in cells if date_readings(cell)]
    orders = [order for order in _DATE_ORDERS if all(read_date(cell, order) for cell in dates)]
    if len(orders) != 1:
        return {}
    return {
        cell: day.isoformat() for cell in dates if not read_date(cell) and (day := read_date(cell, orders[0]))
    }


def _plain_numbers(
    column: str, cells: Collection[str], marks: set[str], *, is_integer: bool
) -> dict[str, str]:
    """Empty if the decimal mark is a point, which is how a cell is read alone."""
    unclear = [cell for cell in cells if has_unclear_mark(cell, ".")]
    padded = [cell for cell in unclear if re.search(r"0\D*$", cell)]  # Few write 1.5 as 1.500.
    # One cell typed as 4,5 does not make thousands of a spreadsheet's 1.125.
    shows_thousands = is_integer or padded or any("." in cell and "," in cell for cell in cells)
    has_commas = marks == {","} or (is_integer and unclear and not marks)
    if has_commas and (shows_thousands or not unclear):
        amounts = {cell: amount for cell in cells if (amount := read_amount(cell, ","))}
        return {
            cell: f"{amount.number.normalize():f}"
            for cell, amount in amounts.items()
            if not amount.unit or is_currency_sign(amount.unit)
        }
    if unclear and (has_commas or "," in decimal_marks_shown(cells) or (padded and not marks)):
        raise unclear_number(column, (padded or unclear)[0])
    return {}
