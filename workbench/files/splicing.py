"""Change some cells in the text of a JSON or CSV table, and leave every other character as it is."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator, Mapping

from workbench.core.values import Json, Span, printable
from workbench.files.delimited import find_layout
from workbench.files.grid import HEAD_ROWS

_BETWEEN = re.compile(r"[\s,:\ufeff]*")
_DECODER = json.JSONDecoder()


def json_rows(text: str) -> Iterator[tuple[Span, Json]]:
    """Each row of JSON Lines or of a JSON list, with its place. Raises ValueError for other text."""
    start = text.index("[") + 1 if text.lstrip("\ufeff \r\n\t").startswith("[") else 0
    return _values(text, start)


def _values(text: str, at: int) -> Iterator[tuple[Span, Json]]:
    """The values from `at` to the bracket that closes them. In an object, keys and values alternate."""
    while (between := _BETWEEN.match(text, at)) and text[(start := between.end()) : start + 1] not in "]}":
        value, at = _DECODER.raw_decode(text, start)
        yield (start, at), value


def json_text(value: Json, *, ascii_only: bool) -> str:
    return printable(json.dumps(value, ensure_ascii=ascii_only))


def with_members(row: str, members: Mapping[str, str | None]) -> str:
    """The text of an object with these members set to this JSON text, or removed where it is None."""
    found = list(_values(row, 1))
    pieces, end, remaining = [], 1, dict(members)
    for (_, key), ((start, value_end), _) in zip(found[::2], found[1::2], strict=True):
        value = remaining.pop(key, row[start:value_end])
        if value is not None:
            pieces.append(row[end:start] + value)
        end = value_end
    pieces += [f", {json.dumps(key)}: {value}" for key, value in remaining.items() if value is not None]
    return "{" + re.sub(r"\A\s*, ?", "", "".join(pieces)) + row[end:]


def with_json_row(text: str, row: str) -> str:
    """The text with one more row at its end."""
    newline = _newline(text)
    body = text.rstrip()
    if not body.endswith("]"):
        return f"{body}{newline if body else ''}{row}{newline}"
    rows = body[:-1].rstrip()
    return f"{rows}{'' if rows.endswith('[') else ','}{newline}  {row}{newline}]{text[len(body) :]}"


class DelimitedText:
    """A CSV or TSV file as lines of text, in which single cells can be replaced."""

    def __init__(self, text: str, wanted: Collection[str]) -> None:
        self._lines, self._newline = io.StringIO(text, newline="").readlines(), _newline(text)
        layout = find_layout(self._lines[:HEAD_ROWS], wanted)
        if layout is None:
            raise ValueError("The file has no header.")
        self._header, self._separator, _ = layout
        self.columns = [cell.strip() for cell in self._header.cells]
        stop = re.escape(self._separator)
        self._cell = re.compile(rf' *"(?:[^"]|"")*+"(?=[{stop}\r\n]|\Z)|[^{stop}\r\n]*')
        self._changes: dict[int, Mapping[str, str]] = {}

    def set_cells(self, line: int | None, cells: Mapping[str, str]) -> None:
        """Change the row that starts on this line, or with None, add a row. New columns go at the end."""
        if line is None:
            if not self._lines[-1].endswith(("\r", "\n")):
                self._lines[-1] += self._newline
            self._lines.append(self._newline)
        self._changes[line or len(self._lines)] = cells

    def text(self, row_lines: Collection[int]) -> str:
        """The changed text. `row_lines` are the lines on which rows start, which all get any new column."""
        named = dict.fromkeys(name for cells in self._changes.values() for name in cells)
        added = [name for name in named if name not in self.columns]
        columns, changes = [*self.columns, *added], dict(self._changes)
        if added:
            changes = {line: {} for line in row_lines} | changes | {self._header.line: {n: n for n in added}}
        whole, pieces, end, at = "".join(self._lines), [], 0, 0
        for number, line in enumerate(self._lines, 1):
            if number in changes:
                raw, row_end = self._raw_cells(whole, at)
                # In a file with one column, commas need no quotes until it gets a second one.
                raw = [self._quoted(raw[0])] if len(self.columns) == 1 and raw[0][:1] != '"' else raw
                raw += [""] * (len(columns) - len(raw))
                for name, cell in changes[number].items():
                    raw[columns.index(name)] = self._quoted(cell)
                pieces += [whole[end:at], self._written_separator.join(raw)]
                end = row_end
            at += len(line)
        return "".join([*pieces, whole[end:]])

    @property
    def _written_separator(self) -> str:
        return "," if len(self.columns) == 1 else self._separator

    def _raw_cells(self, text: str, at: int) -> tuple[list[str], int]:
        cells = []
        while match := self._cell.match(text, at):
            cells.append(match[0])
            at = match.end()
            if not text.startswith(self._separator, at):
                break
            at += 1
        return cells, at

    def _quoted(self, cell: str) -> str:
        out = io.StringIO()
        csv.writer(out, delimiter=self._written_separator).writerow([cell] if cell else [])
        return out.getvalue().removesuffix("\r\n")


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text[:100_000] else "\n"
