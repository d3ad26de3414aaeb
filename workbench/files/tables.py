"""Rows from a table that is stored by column: a data frame, Parquet, or a dict or JSON object of columns."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import date
from typing import IO, Any

from workbench.core.cells import is_missing, plain
from workbench.core.values import Json, shorten
from workbench.core.words import fold
from workbench.errors import InputError
from workbench.files.records import RawRow

_CHUNK_ROWS = 1000


def is_table(source: object) -> bool:
    """Whether this is a dict, or a pandas, Polars or Arrow table. None of those libraries is imported."""
    return isinstance(source, Mapping) or hasattr(source, "columns")


def table_rows(source: Any, wanted: Collection[str]) -> Iterator[RawRow]:
    """The rows of anything that `is_table`, numbered from 1. A dict that is no table is a single row."""
    if isinstance(source, Mapping):
        columns = plain(source, keep_bytes=True)
        rows = rows_of_columns(columns, wanted)
        records = iter([columns] if rows is None else rows)
    elif hasattr(source, "iloc"):
        records = _pandas_records(source)
    elif hasattr(source, "to_arrow"):
        records = _arrow_records(source.to_arrow().to_batches(_CHUNK_ROWS))
    elif hasattr(source, "to_batches"):
        records = _arrow_records(source.to_batches(_CHUNK_ROWS))
    else:
        raise InputError(f"Cannot read a {type(source).__name__}. Convert it to a pandas DataFrame.")
    return python_rows(records)


def python_rows(records: Iterable[Any]) -> Iterator[RawRow]:
    for number, record in enumerate(records, 1):
        cells = record.items() if isinstance(record, dict) else ()
        dates = {str(name): cell for name, cell in cells if isinstance(cell, date) and not is_missing(cell)}
        yield RawRow(number, plain(record, keep_bytes=True), typed=dates)


def parquet_rows(stream: IO[bytes]) -> Iterator[RawRow]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        batches = ParquetFile(stream).iter_batches(batch_size=_CHUNK_ROWS)
        for number, record in enumerate(_arrow_records(batches), 1):
            yield RawRow(number, record)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"This is not a readable Parquet file ({error}). Export it again.") from error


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


def _arrow_records(batches: Iterable[Any]) -> Iterator[dict[str, Any]]:
    for batch in batches:
        # Most columns need no mending. Arrow's name for float32 is "float", and for float64 "double".
        to_mend = [field for field in batch.schema if "float" in str(field.type) or "map<" in str(field.type)]
        for record in batch.to_pylist():
            yield record | {field.name: _as_stored(record[field.name], field.type) for field in to_mend}


def _as_stored(value: Any, arrow_type: Any) -> Any:
    """pyarrow gives a map as a list of pairs, and the float32 19.99 as 19.989999771118164."""
    import numpy
    from pyarrow import types

    if value is None:
        return None
    if types.is_float32(arrow_type) or types.is_float16(arrow_type):
        return plain(numpy.dtype(arrow_type.to_pandas_dtype()).type(value))
    if types.is_map(arrow_type):
        return {str(key): _as_stored(item, arrow_type.item_type) for key, item in value}
    if types.is_struct(arrow_type):
        return {field.name: _as_stored(value[field.name], field.type) for field in arrow_type}
    if isinstance(value, list):
        return [_as_stored(item, arrow_type.value_type) for item in value]
    return value


def _pandas_records(frame: Any) -> Iterator[dict[Any, Any]]:
    if all(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()  # A named index, such as "id", is a column too.
    if twice := [name for name, times in Counter(map(str, frame.columns)).items() if times > 1]:
        raise InputError(f"Two columns are named {shorten(twice[0])!r}. Rename one.")
    narrow = [name for name, dtype in frame.dtypes.items() if str(dtype).lower() in ("float16", "float32")]
    for start in range(0, len(frame), _CHUNK_ROWS):
        chunk = frame.iloc[start : start + _CHUNK_ROWS]
        # Through their text, or else the float32 19.99 would become 19.989999771118164.
        chunk = chunk.astype(dict.fromkeys(narrow, "string")).astype(dict.fromkeys(narrow, "Float64"))
        yield from chunk.to_dict("records")


def _are_scalars(items: list[Json]) -> bool:
    return not any(isinstance(item, dict | list) for item in items)


def _are_numbers(labels: Collection[str]) -> bool:
    return all(label.isdecimal() for label in labels)
