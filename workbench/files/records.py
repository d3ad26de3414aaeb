"""What every file reader yields."""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

MAX_ROW_CHARACTERS = 16_000_000
NOT_UTF8 = 'The text is not UTF-8. Save the file as UTF-8 (in Excel, "CSV UTF-8").'

_UNDECODED = re.compile(r"[\udc80-\udcff]")  # What `surrogateescape` makes of a byte that is not UTF-8.


@dataclass(frozen=True, slots=True)
class BadRow:
    """A row that holds nothing to judge. It never counts as a bad reply."""

    line: int
    message: str
    provider_error: bool = False  # The row is readable, and records a request that failed.

    def __str__(self) -> str:
        return f"Line {self.line}: {self.message}"


class Row(NamedTuple):
    line: int  # Where the row starts; in a workbook or Parquet file, its number.
    data: Any
    encoded: bool = False  # `data` is a line of JSON, left for whoever has a core to spare.

    def decode(self) -> "Row | BadRow":
        if not self.encoded:
            return self
        if undecoded(self.data):
            return BadRow(self.line, NOT_UTF8)
        try:
            # Files that were joined end to end have a BOM on later lines too.
            return Row(self.line, json.loads(self.data.removeprefix("\ufeff")))
        except json.JSONDecodeError as error:
            return BadRow(self.line, f"The line is not JSON ({error.msg}: column {error.pos + 1}).")
        except (ValueError, RecursionError):
            return BadRow(self.line, "The line is nested too deeply, or holds a number too long to read.")


def undecoded(text: str) -> bool:
    return not text.isascii() and _UNDECODED.search(text) is not None
