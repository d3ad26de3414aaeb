"""Rows from a table that is held in memory: a data frame, a dict of columns, or pandas' JSON layouts."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from workbench.core.values import Json, shorten
from workbench.core.words import fold
from workbench.errors import InputError
from workbench.files.records import Row

_CHUNK_ROWS = 1000


def is_table(source: object) -> bool:
    """Whether this is a dict, or a pandas, Polars or Arrow table. None of those libraries is imported."""
    return isinstance(source, Mapping) or hasattr(source, "columns")


def table_rows(source: Any, wanted: Collection[str]) -> Iterator[Row]:
    """The rows of anything that `is_table`, numbered from 1. A dict that is no table is a single row."""
    if isinstance(source, Mapping):
        columns = plain(source)
        rows = rows_of_columns(columns, wanted)
        records = iter([columns] if rows is None else rows)
    elif hasattr(source, "iloc"):
        records = _pandas_records(source)
    elif hasattr(source, "iter_rows"):
        records = source.iter_rows(named=True)
    elif hasattr(source, "to_batches"):
        records = (record for batch in source.to_batches(_CHUNK_ROWS) for record in batch.to_pylist())
    else:
        raise InputError(f"Cannot read a {type(source).__name__}. Convert it to a pandas DataFrame.")
    return (Row(number, plain(record)) for number, record in enumerate(records, 1))


def rows_of_columns(document: Mapping[str, Json], wanted: Collection[str]) -> list[dict[str, Json]] | None:
    """The rows of a table that is stored by column or by index; None if the document is not such a table."""
    parts = list(document.values())
    if not parts:
        return None
    if document.keys() - {"index"} == {"columns", "data"} and all(isinstance(part, list) for part in parts):
        names = [str(name) for name in document["columns"]]  # pandas' orient="split".
        if all(isinstance(row, list) and len(row) == len(names) for row in document["data"]):
            return [dict(zip(names, row, strict=True)) for row in document["data"]]
    if all(isinstance(part, list) for part in parts) and any(map(_are_scalars, parts)):
        if len(lengths := {len(part) for part in parts}) == 1:
            return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
        if names_any(document, wanted):
            raise InputError(
                f"The columns have {min(lengths)} to {max(lengths)} rows. Make them equally long."
            )
    if all(isinstance(part, dict) and part and part.keys() == parts[0].keys() for part in parts):
        index = parts[0]
        if _are_numbers(document) or (names_any(index, wanted) and len(parts) > 1):  # orient="index".
            return parts
        if _are_numbers(index) or len(parts) > 1:  # orient="columns", which is pandas' default.
            return [{name: column[label] for name, column in document.items()} for label in index]
    return None


def names_any(keys: Collection[str], wanted: Collection[str]) -> bool:
    return not set(map(fold, keys)).isdisjoint(map(fold, wanted))


def plain(value: Any) -> Any:
    """Convert NumPy's and pandas' containers and numbers to Python's. Every kind of missing value is None."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "model_dump"):  # A response object of a provider's SDK.
        return value.model_dump(mode="json")
    return plain(value.tolist()) if hasattr(value, "tolist") else value


def _pandas_records(frame: Any) -> Iterator[dict[Any, Any]]:
    if all(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()  # A named index, such as "id", is a column too.
    if twice := [name for name, times in Counter(map(str, frame.columns)).items() if times > 1]:
        raise InputError(f"Two columns are named {shorten(twice[0])!r}. Rename one.")
    for start in range(0, len(frame), _CHUNK_ROWS):
        yield from frame.iloc[start : start + _CHUNK_ROWS].to_dict("records")


def _are_scalars(items: list[Json]) -> bool:
    return not any(isinstance(item, dict | list) for item in items)


def _are_numbers(labels: Collection[str]) -> bool:
    return all(label.isdecimal() for label in labels)
