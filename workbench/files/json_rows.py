"""Stream the rows of JSON Lines and of JSON documents, which may be too big to load whole."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import ijson

from workbench.files.records import MAX_ROW_CHARACTERS, NOT_UTF8, BadRow, Row, undecoded

_CHUNK = 65_536
_MAX_DEPTH = 250
_OPENS, _CLOSES = ("start_map", "start_array"), ("end_map", "end_array")
# The paths at which a document may hold its list of rows: the root, or promptfoo's results.
_LISTS: tuple[list[str], ...] = ([], ["results", "results"])


def json_lines(pieces: Iterator[str]) -> Iterator[Row | BadRow]:
    for line, text in enumerate(pieces, 1):
        if len(text) >= MAX_ROW_CHARACTERS:
            yield BadRow(line, f"The line is longer than {MAX_ROW_CHARACTERS:,} characters.")
            while text and not text.endswith(("\n", "\r")):
                text = next(pieces, "")
        elif not text.isspace():
            yield Row(line, text, True)


def json_document(pieces: Iterable[str]) -> Iterator[Row | BadRow]:
    """The items of the document's list of rows, one at a time; or, if it has none, the document."""
    path: list[str | None] = []  # The key that is open at each level; None in a list.
    document, item = ijson.ObjectBuilder(), None
    start, rows_depth, had_rows = 0, None, False
    for line, event, value in _events(pieces):
        if event == "error" or len(path) > _MAX_DEPTH:
            why = value if event == "error" else f"The JSON is nested over {_MAX_DEPTH} deep."
            yield BadRow(line, f"{why} Nothing after this point could be read.")
            return
        if not path or (len(path) == rows_depth and item is None):
            start = line
        if rows_depth is None:
            document.event(event, value)
            if event == "start_array" and path in _LISTS:
                rows_depth, had_rows = len(path) + 1, True
        elif len(path) == rows_depth and event == "end_array":
            document.event(event, value)
            rows_depth = None
        else:
            item = item or ijson.ObjectBuilder()
            item.event(event, value)

        if event in _OPENS:
            path.append(None)
        elif event in _CLOSES:
            path.pop()
        elif event == "map_key":
            path[-1] = value

        if item and len(path) == rows_depth:
            yield Row(start, item.value)
            item = None
        elif not path:
            if not had_rows:
                yield Row(start, document.value)
            document, had_rows = ijson.ObjectBuilder(), False


def _events(pieces: Iterable[str]) -> Iterator[tuple[int, str, Any]]:
    """Parser events with their line. The last one may be an "error" with a message."""
    events = ijson.sendable_list()
    # The C backend is quicker, but it turns a lone surrogate into "?" and refuses 20-digit integers.
    parser = ijson.get_backend("python").basic_parse_coro(events, multiple_values=True, use_float=True)
    line, ended, failure = 0, True, None
    try:
        for piece in pieces:
            line, ended = line + ended, piece.endswith(("\n", "\r"))
            if undecoded(piece):
                failure = NOT_UTF8
                break
            for offset in range(0, len(piece), _CHUNK):
                parser.send(piece[offset : offset + _CHUNK].encode())
                yield from ((line, event, value) for event, value in events)
                events.clear()
        else:
            parser.close()
    except (ijson.JSONError, ValueError) as error:
        failure = f"The JSON is broken ({str(error)[:80]})."
    finally:
        with suppress(ijson.JSONError, ValueError):  # An unclosed parser warns when garbage-collected.
            parser.close()
    yield from ((line, event, value) for event, value in events)
    if failure:
        yield line, "error", failure
