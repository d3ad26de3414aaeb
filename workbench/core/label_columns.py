"""Which columns of a dataset's row hold right answers: `expected` and `expected.FIELD`."""

import re
from collections.abc import Mapping
from typing import Any


def label_header_parts(column: str) -> list[str] | None:
    """The keys and positions after `expected` in a header, or None if the column is not a label."""
    head, *parts = re.sub(r"\[(\d+)\]", r".\1", column.strip()).split(".")
    return parts if head.casefold() == "expected" else None


def is_label_column(column: str) -> bool:
    return label_header_parts(column) is not None


def without_labels(row: Mapping[str, Any]) -> dict[str, Any]:
    return {column: cell for column, cell in row.items() if not is_label_column(column)}
