"""Read the file types that are not text: Parquet, and the zip archives of Excel and Inspect AI."""

import sys
from collections.abc import Collection, Iterator
from itertools import chain
from typing import IO

from workbench.errors import InputError
from workbench.files.records import BadRow, OnNote, Row
from workbench.files.streams import read_whole

if sys.version_info >= (3, 14):
    import zipfile
else:  # Inspect AI compresses with zstd, which older versions of `zipfile` cannot read.
    from backports.zstd import zipfile


def parquet_rows(stream: IO[bytes]) -> Iterator[Row]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        batches = ParquetFile(stream).iter_batches(batch_size=1000)
        for number, data in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1):
            yield Row(number, data)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"This is not a readable Parquet file ({error}). Export it again.") from error


def zip_rows(stream: IO[bytes], wanted: Collection[str], on_note: OnNote) -> Iterator[Row | BadRow]:
    try:
        with zipfile.ZipFile(stream) as archive:
            names = dict.fromkeys(archive.namelist())  # A rewritten sample appears twice. The last is read.
            if "header.json" in names or "_journal/start.json" in names:
                samples = (name for name in names if name.startswith("samples/") and name.endswith(".json"))
                for number, name in enumerate(samples, 1):
                    with archive.open(name) as member:
                        yield Row(number, read_whole(member).decode(), True)
                return
    except InputError:
        raise
    except Exception as error:  # `zipfile` passes on whatever a decompressor raises.
        raise InputError(f"The workbook or zip archive is damaged ({error}). Save it again.") from error
    if "[Content_Types].xml" not in names:
        raise InputError("This zip archive is not an .xlsx workbook or an Inspect AI log. Unpack it first.")
    from workbench.files.workbook import workbook_rows

    yield from workbook_rows(stream, wanted, on_note)
