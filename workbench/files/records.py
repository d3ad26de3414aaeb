"""What every file reader yields: a row, or the reason why a row cannot be used."""

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, NamedTuple, TypeAlias

MAX_ROW_CHARACTERS = 16_000_000

# unreadable: the row may stand for a reply, but that reply could not be read.
# failed: the row records a request that failed, so the model never answered.
# skipped: the row records something other than an answer, such as a user's message or a tool's result.
BadRowKind: TypeAlias = Literal["unreadable", "failed", "skipped"]


@dataclass(frozen=True, slots=True)
class BadRow:
    """A row with no reply to check. It is reported, but never counted as a rejected reply."""

    line: int
    message: str  # A sentence. For a skipped row it is a short label, such as "user message".
    kind: BadRowKind = "unreadable"
    cells: dict[str, str] | None = field(default=None, compare=False)  # Those that a ragged row has.

    @property
    def provider_error(self) -> bool:
        return self.kind == "failed"

    def __str__(self) -> str:
        return f"Line {self.line}: {self.message}"


class RawRow(NamedTuple):
    line: int  # The line where the row starts, or the row number in a file that has no lines.
    data: Any
    is_json_text: bool = False  # `data` is not parsed yet, so that a worker process can do it.
    # The cells that `data` has as text, and the table as dates or numbers.
    typed: Mapping[str, date | float] | None = None

    def decode(self) -> "RawRow | BadRow":
        if not self.is_json_text:
            return self
        try:
            # Concatenated files may have a BOM at the start of any line.
            return RawRow(self.line, json.loads(self.data.removeprefix("\ufeff")))
        except json.JSONDecodeError as error:
            return BadRow(self.line, f"The line is not JSON ({error.msg}: column {error.pos + 1}).")
        except (ValueError, RecursionError):
            return BadRow(self.line, "The line is nested too deeply, or holds a number too long to read.")


@dataclass(frozen=True, slots=True)
class Note:
    """Something that the user should know about how a file was read, such as a sheet that was left out."""

    message: str
    is_incomplete: bool = False  # Part of the file was not read.

    def __str__(self) -> str:
        return self.message


OnNote: TypeAlias = Callable[[Note], object]


def log_note(note: Note) -> None:
    logging.getLogger("workbench").warning("%s", note)
