"""A side-by-side diff of two texts as HTML. Long texts are abridged to keep the HTML small."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypeAlias

from workbench.core.words import count
from workbench.render.align import Row, align_lines, mark_changes
from workbench.render.markup import abridged, cut, escape

_Numbers: TypeAlias = tuple[Sequence[int], Sequence[int]]

_CONTEXT = 3  # Unchanged lines kept beside a change.
_MAX_ROWS = 300
_MAX_UNFOLDED = 200  # A longer unchanged run is left out, not only folded.
_MAX_HTML = 120_000
_PIECE_END = 200  # The characters shown at each end of a long piece of a line.
_MAX_LINE_HTML = 15_000
# The browser's time goes by the number of elements. After this many marks, lines are coloured as a whole.
_MAX_MARKS = 400
_ESCAPE = re.compile(r"\\\\|(?:\\u[0-9a-fA-F]{4})+")


def readable(text: str) -> str:
    r"""Valid JSON with its \uXXXX escapes decoded. Any other text is returned unchanged."""
    if "\\u" not in text:
        return text
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text

    def spell(match: re.Match[str]) -> str:
        return json.dumps(json.loads(f'"{match[0]}"'), ensure_ascii=False)[1:-1]

    return _ESCAPE.sub(spell, text)


def diff_html(
    before: str, after: str, labels: tuple[str, str] = ("before", "after"), numbers: _Numbers | None = None
) -> str:
    """Aligned, numbered lines with the changed characters marked. It needs `page.stylesheet()`.

    `numbers` gives each side's line numbers, where they should not simply count from 1.
    """
    old, new = before.split("\n"), after.split("\n")
    numbers = numbers or (range(1, len(old) + 1), range(1, len(new) + 1))
    parts: list[str] = []
    size = 0
    for html in _rows(old, new, numbers):
        if size > _MAX_HTML or len(parts) >= _MAX_ROWS:
            parts.append(_gap(f"The rest of {count(max(len(old), len(new)), 'line')} is not shown"))
            break
        parts.append(html)
        size += len(html)
    head = "".join(f'<th colspan="2">{escape(label)}</th>' for label in labels)
    return f'<div class="wb-diff">{_table(f"<tr>{head}</tr>" + "".join(parts))}</div>'


def _table(rows: str) -> str:
    return f'<table><colgroup><col class="wb-n"><col><col class="wb-n"><col></colgroup>{rows}</table>'


def _rows(old: Sequence[str], new: Sequence[str], numbers: _Numbers) -> Iterator[str]:
    def is_same(row: Row) -> bool:
        return row.left is not None and row.right is not None and old[row.left] == new[row.right]

    marks, with_marks = 0, True
    for same, group in groupby(align_lines(old, new), is_same):
        if not same:
            for row in group:
                if with_marks and marks >= _MAX_MARKS:
                    with_marks = False
                    yield _gap("From here on, the changes within a line are not marked")
                yield (html := _row(old, new, row, numbers, with_marks=with_marks))
                marks += html.count("<del>") + html.count("<ins>")
            continue
        rows = list(group)
        head = 0 if rows[0] == (0, 0) else _CONTEXT
        tail = 0 if rows[-1] == (len(old) - 1, len(new) - 1) else _CONTEXT
        hidden = rows[head : len(rows) - tail]
        if len(hidden) < 4:
            yield from (_row(old, new, row, numbers) for row in rows)
            continue
        yield from (_row(old, new, row, numbers) for row in rows[:head])
        title = count(len(hidden), "unchanged line")
        inner = (
            "".join(_row(old, new, row, numbers) for row in hidden) if len(hidden) <= _MAX_UNFOLDED else ""
        )
        if 0 < len(inner) < _MAX_HTML // 3:
            folded = f"<details><summary>{title}</summary>{_table(inner)}</details>"
            yield f'<tr><td colspan="4" class="wb-folded">{folded}</td></tr>'
        else:
            yield _gap(title)
        yield from (_row(old, new, row, numbers) for row in rows[len(rows) - tail :])


def _gap(text: str) -> str:
    return f'<tr><td colspan="4" class="wb-gap">{text}</td></tr>'


def _row(
    old: Sequence[str], new: Sequence[str], row: Row, numbers: _Numbers, *, with_marks: bool = True
) -> str:
    left = "" if row.left is None else old[row.left]
    right = "" if row.right is None else new[row.right]
    if None in row or not with_marks:
        cells, changed = (_piece(left), _piece(right)), True
    elif left == right:
        cells, changed = (_piece(left),) * 2, False
    else:
        cells, changed = _marked(left, right), True
    return "<tr>{}{}</tr>".format(
        _cell(row.left, numbers[0], cells[0], "wb-old" * changed),
        _cell(row.right, numbers[1], cells[1], "wb-new" * changed),
    )


def _cell(index: int | None, numbers: Sequence[int], html: str, style: str) -> str:
    if index is None:
        return '<td class="wb-n wb-void"></td><td class="wb-void"></td>'
    return f'<td class="wb-n {style}">{numbers[index]}</td><td class="{style}">{html}</td>'


def _marked(before: str, after: str) -> tuple[str, str]:
    left = right = ""
    for changed, group in groupby(mark_changes(before, after), lambda piece: piece[2]):
        if len(left) + len(right) > _MAX_LINE_HTML:
            rest = cut("the rest of this line")
            return left + rest, right + rest
        olds, news, _ = zip(*group, strict=True)
        old, new = _piece("".join(olds)), _piece("".join(news))
        left += f"<del>{old}</del>" if changed and old else old
        right += f"<ins>{new}</ins>" if changed and new else new
    return left, right


def _piece(text: str) -> str:
    return abridged(text, head=_PIECE_END, tail=_PIECE_END)
