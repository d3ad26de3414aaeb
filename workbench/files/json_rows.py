"""Stream the rows of JSON Lines and of JSON documents, which may be too big to load whole."""

import json
import re
from collections.abc import Collection, Generator, Iterator

from workbench.core.values import Json
from workbench.files.records import BadRow, RawRow
from workbench.files.streams import LINE_TOO_LONG, whole_lines
from workbench.files.tables import names_any, rows_of_columns

_WRAPPER_KEYS = "data rows records items results logs replies responses examples runs observations samples"
# The keys that lead to a document's list of rows. A list on the way is searched item by item.
_ROW_PATHS: set[tuple[str, ...]] = {
    (),
    *((key,) for key in _WRAPPER_KEYS.split()),
    ("results", "results"),  # promptfoo.
    ("resourceSpans", "scopeSpans", "spans"),  # OpenTelemetry, in the spellings of its exporters.
    ("resource_spans", "scope_spans", "spans"),
    ("resourceLogs", "scopeLogs", "logRecords"),
    ("resource_logs", "scope_logs", "log_records"),
    ("batches", "scopeSpans", "spans"),
}
_ON_THE_WAY = {path[:length] for path in _ROW_PATHS for length in range(len(path) + 1)}

_SMALL_DOCUMENT = 500_000  # Characters. A larger document is not loaded whole to see what it holds.
_MAX_VALUE = 200_000_000
_SPACE = re.compile(r"[\s\ufeff]*")
_decode = json.JSONDecoder().raw_decode  # Unlike a strict parser, it reads the NaN that Python writes.


def json_lines(pieces: Iterator[str]) -> Iterator[RawRow | BadRow]:
    for line, text in enumerate(whole_lines(pieces), 1):
        if text is None:
            yield BadRow(line, LINE_TOO_LONG)
        elif text.strip():
            yield RawRow(line, text, is_json_text=True)


def json_documents(
    pieces: Iterator[str], wanted: Collection[str], *, may_be_columns: bool
) -> Iterator[RawRow | BadRow]:
    """The rows that each document holds. A document that holds no list of rows is itself a row."""
    scanner = _Scanner(pieces)
    try:
        while start := scanner.peek():
            line, document = scanner.line, scanner.small_object() if start == "{" else None
            if document is None or _wraps_rows(document, wanted):
                found, document = yield from _stream(scanner, (), wanted)
                if found:
                    continue
            else:
                scanner.value()
            is_alone = may_be_columns and not scanner.peek()
            rows = rows_of_columns(document, wanted) if is_alone and isinstance(document, dict) else None
            if rows is None:
                yield RawRow(line, document)
            else:
                yield from (RawRow(number, row) for number, row in enumerate(rows, 1))
            may_be_columns = False
    except _BrokenJson as error:
        yield BadRow(scanner.line, f"The JSON is broken ({error}). Nothing after this point could be read.")


def wrapped_rows(value: Json, path: tuple[str, ...] = ()) -> list[Json] | None:
    """The rows inside a document that is already loaded, such as one page of an API's results."""
    if isinstance(value, list) and path in _ROW_PATHS:
        return value
    if isinstance(value, list):
        found = [wrapped_rows(item, path) for item in value if isinstance(item, dict)]
    elif isinstance(value, dict):
        found = [
            wrapped_rows(item, (*path, key)) for key, item in value.items() if (*path, key) in _ON_THE_WAY
        ]
    else:
        return None
    lists = [rows for rows in found if rows is not None]
    return [row for rows in lists for row in rows] if lists else None


def _wraps_rows(document: dict[str, Json], wanted: Collection[str]) -> bool:
    return not names_any(document, [*wanted, "columns"]) and wrapped_rows(document) is not None


def _stream(
    scanner: "_Scanner", path: tuple[str, ...], wanted: Collection[str]
) -> Generator[RawRow, None, tuple[bool, Json]]:
    """Yield the rows in the next value. Returns whether it had a list of rows, and the rest of the value."""
    found, start = False, scanner.peek()
    if start == "[":
        for _ in scanner.members("]"):
            if path in _ROW_PATHS:
                yield RawRow(scanner.line, scanner.value())
            elif scanner.peek() == "{":
                found |= (yield from _stream(scanner, path, wanted))[0]
            else:
                scanner.value()
        return found or path in _ROW_PATHS, None
    if start != "{":
        return False, scanner.value()
    rest: dict[str, Json] = {}
    is_row = False  # A wanted column shows that this object is a row, and not a wrapper around rows.
    for _ in scanner.members("}"):
        key = scanner.key()
        is_row = is_row or names_any([key], [*wanted, "columns"])
        if (*path, key) in _ON_THE_WAY and not is_row:
            has_rows, rest[key] = yield from _stream(scanner, (*path, key), wanted)
            found |= has_rows
        else:
            rest[key] = scanner.value()
    return found, rest


class _BrokenJson(Exception):
    pass


class _Scanner:
    """Steps through JSON text, keeping only the current value in memory. `json` parses each value."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._text, self._position = pieces, "", 0
        self._line, self._counted = 1, 0

    @property
    def line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._position)
        self._counted = self._position
        return self._line

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            self._position = space.end() if (space := _SPACE.match(self._text, self._position)) else 0
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def members(self, closer: str) -> Iterator[None]:
        """Pause before each member of the list or object that starts here. The caller reads the member."""
        self._position += 1
        while self.peek() != closer:
            yield
            if self.peek() != closer:
                self._expect(",")
        self._position += 1

    def key(self) -> str:
        key = self.value()
        if not isinstance(key, str):
            raise _BrokenJson("expected a key in double quotes")
        self._expect(":")
        return key

    def value(self) -> Json:
        self.peek()
        value, self._position = self._parse(_MAX_VALUE)
        return value

    def small_object(self) -> Json:
        """The next value, without moving past it; None if it is large or broken."""
        try:
            return self._parse(_SMALL_DOCUMENT)[0]
        except _BrokenJson:
            return None

    def _parse(self, limit: int) -> tuple[Json, int]:
        while True:
            try:
                value, end = _decode(self._text, self._position)
                # A number at the very end of the text read so far may have more digits.
                if end + 2 < len(self._text) or not self._read_more():
                    return value, end
            except json.JSONDecodeError as error:
                may_continue = error.pos + 16 > len(self._text) or error.msg.startswith("Unterminated")
                if may_continue and len(self._text) - self._position > limit:
                    raise _BrokenJson(f"a value is longer than {limit:,} characters") from None
                if not (may_continue and self._read_more()):
                    raise _BrokenJson(error.msg.removesuffix(" at").removesuffix(" starting")) from None
            except (ValueError, RecursionError):
                raise _BrokenJson("it is nested too deeply, or holds a number too long to read") from None

    def _expect(self, mark: str) -> None:
        if (found := self.peek()) != mark:
            raise _BrokenJson(f"expected {mark!r}" if found else "the file ends too early")
        self._position += 1

    def _read_more(self) -> bool:
        """At least double the unread text, so that parsing a long value again takes linear time in total."""
        more, missing = [], max(len(self._text) - self._position, 65_536)
        while missing > 0 and (piece := next(self._pieces, "")):
            more.append(piece)
            missing -= len(piece)
        if more:
            self._line, self._counted = self.line, 0
            self._text, self._position = "".join([self._text[self._position :], *more]), 0
        return bool(more)
