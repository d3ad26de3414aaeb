"""The records that every file reader yields: a row, or the reason why a row cannot be used."""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

MAX_ROW_CHARACTERS = 16_000_000
NOT_UTF8 = 'The text is not UTF-8. Save the file as UTF-8 (in Excel, "CSV UTF-8").'

_UNDECODED = re.compile(r"[\udc80-\udcff]")  # What `surrogateescape` makes of a byte that is not UTF-8.


@dataclass(frozen=True, slots=True)
class BadRow:
    """A row with no reply to check. It is reported, but never counted as a rejected reply."""

    line: int
    message: str
    provider_error: bool = False  # The row is readable, and records a request that failed.

    def __str__(self) -> str:
        return f"Line {self.line}: {self.message}"


class Row(NamedTuple):
    line: int  # The line where the row starts, or the row number in a workbook or Parquet file.
    data: Any
    encoded: bool = False  # `data` is still JSON text, so that a worker process can do the parsing.

    def decode(self) -> "Row | BadRow":
        if not self.encoded:
            return self
        if undecoded(self.data):
            return BadRow(self.line, NOT_UTF8)
        try:
            # Concatenated files may have a BOM at the start of any line.
            return Row(self.line, json.loads(self.data.removeprefix("\ufeff")))
        except json.JSONDecodeError as error:
            return BadRow(self.line, f"The line is not JSON ({error.msg}: column {error.pos + 1}).")
        except (ValueError, RecursionError):
            return BadRow(self.line, "The line is nested too deeply, or holds a number too long to read.")


def undecoded(text: str) -> bool:
    return not text.isascii() and _UNDECODED.search(text) is not None
