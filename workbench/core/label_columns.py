"""The columns of a row that hold right answers, `expected` and `expected.FIELD`, and what they can say."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from workbench.core.values import Json
from workbench.errors import InputError


class SomeItems(dict[int, Json]):
    """A list of which only some positions are labelled, as by a column `expected.tags.0`."""


class SomeFields(dict[str, Json]):
    """An object of which only some fields are labelled, as by a column `expected.city`."""


class NullAnswer(dict[str, Json]):
    """The right answer `null`, since None means that a row has none. It is scored as any empty answer is."""


def is_partial(answer: Json) -> bool:
    """Whether only some parts of it are labelled. No single JSON cell can say so."""
    if isinstance(answer, SomeFields | SomeItems):
        return True
    return isinstance(answer, dict) and any(map(is_partial, answer.values()))


def label_header_parts(column: str) -> list[str] | None:
    """The keys and positions after `expected` in a header, or None if the column is not a label."""
    head, *parts = re.sub(r"\[(\d+)\]", r".\1", column.strip()).split(".")
    return parts if head.casefold() == "expected" else None


@lru_cache(maxsize=1024)  # It is asked of each cell of each row, several times.
def is_label_column(column: str) -> bool:
    return label_header_parts(column) is not None


def without_labels(row: Mapping[str, Any]) -> dict[str, Any]:
    return {column: cell for column, cell in row.items() if not is_label_column(column)}


def unclear_number(column: str, cell: str) -> InputError:
    """For a label such as 1.500 or 1,125, whose mark the rest of its table does not explain."""
    return InputError(
        f"{column} has {cell!r}, whose mark may start the decimals or separate thousands. Write all numbers "
        "in the table's labels as 1500 or 1.5: with a decimal point, no thousands mark and no padding."
    )
