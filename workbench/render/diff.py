"""A side-by-side diff of two texts as HTML. Long texts are abridged to keep the HTML small."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple, TypeAlias

import regex
from rapidfuzz.distance import Indel, Levenshtein

from workbench.core.words import count
from workbench.render.markup import abridged, clusters, cut, escape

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


_WINDOW = 2_000  # Alignment is quadratic, so longer sequences are aligned a window at a time.
_MAX_PAIRINGS = 2_500
_ALIKE = 0.5
_WORD = regex.compile(r"(?:[A-Za-z0-9_](?![\p{M}\u200d])){1,40}| {1,40}(?![\p{M}\u200d])|\X")


class LinePair(NamedTuple):
    """The indexes of two lines shown side by side. None marks an empty side."""

    left: int | None
    right: int | None


class _LineRun(NamedTuple):
    is_equal: bool
    left: range
    right: range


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
    def is_same(row: LinePair) -> bool:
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
    old: Sequence[str], new: Sequence[str], row: LinePair, numbers: _Numbers, *, with_marks: bool = True
) -> str:
    left = "" if row.left is None else old[row.left]
    right = "" if row.right is None else new[row.right]
    if None in row or not with_marks:
        cells, changed = (_piece(left), _piece(right)), True
    elif left == right:
        cells, changed = (_piece(left), _piece(right)), False
    else:
        cells, changed = _marked(left, right), True
    return "<tr>{}{}</tr>".format(
        _cell(row.left, numbers[0], cells[0], "wb-old" if changed else ""),
        _cell(row.right, numbers[1], cells[1], "wb-new" if changed else ""),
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


def align_lines(before: Sequence[str], after: Sequence[str]) -> Iterator[LinePair]:
    for block in _blocks([line.strip() for line in before], [line.strip() for line in after]):
        if block.is_equal or not 1 < len(block.left) * len(block.right) <= _MAX_PAIRINGS:
            yield from map(LinePair._make, zip_longest(block.left, block.right))
        else:
            yield from _pair_alike(before, after, block)


def mark_changes(before: str, after: str) -> Iterator[tuple[str, str, bool]]:
    """Pieces of two lines, in order, and whether they differ. No grapheme cluster is split."""
    old, new = _WORD.findall(before), _WORD.findall(after)
    for block in _blocks(old, new):
        left = "".join(old[block.left.start : block.left.stop])
        right = "".join(new[block.right.start : block.right.stop])
        # Compare letters only within similar words, so that unrelated words do not share matching letters.
        if block.is_equal or len(left) + len(right) > 200 or likeness(left, right) < 0.7:
            yield left, right, not block.is_equal
            continue
        lefts, rights = clusters(left), clusters(right)
        for inner in _blocks(lefts, rights):
            pair = "".join(lefts[i] for i in inner.left), "".join(rights[i] for i in inner.right)
            yield *pair, not inner.is_equal


def likeness(left: str, right: str) -> float:
    """The similarity of two texts, from 0 to 1, based on their first 300 characters."""
    return float(Indel.normalized_similarity(left[:300].strip(), right[:300].strip()))


def _blocks(old: Sequence[str], new: Sequence[str]) -> Iterator[_LineRun]:
    """Equal and differing blocks, lazily and in linear time."""
    i, j = _preamble(old, new), 0
    if i:
        yield _LineRun(False, range(i), range(0))
    while i < len(old) or j < len(new):
        blocks: list[_LineRun] = []
        is_last = i + _WINDOW >= len(old) and j + _WINDOW >= len(new)
        # Indel keeps every common item. Levenshtein aligns better where a window cuts the text.
        distance = Indel if is_last else Levenshtein
        for op in distance.opcodes(old[i : i + _WINDOW], new[j : j + _WINDOW]):
            is_equal = op.tag == "equal"
            left, right = i + op.src_start, j + op.dest_start
            if blocks and not is_equal and not blocks[-1].is_equal:
                earlier = blocks.pop()
                left, right = earlier.left.start, earlier.right.start
            blocks.append(_LineRun(is_equal, range(left, i + op.src_end), range(right, j + op.dest_end)))
        if not is_last:
            # The far half of a window is aligned again with what follows it.
            blocks = [b for b in blocks if max(b.left.start - i, b.right.start - j) <= _WINDOW // 2]
        yield from blocks
        i, j = blocks[-1].left.stop, blocks[-1].right.stop


def _preamble(old: Sequence[str], new: Sequence[str]) -> int:
    """The length of a removed opening, such as reasoning, that is longer than half a window."""
    anchor = new[1:17]  # Not the first item, which the removal may have cut into.
    if len(old) - len(new) < _WINDOW // 2 or not anchor:
        return 0
    starts = (n for n, item in enumerate(old) if item == anchor[0] and old[n : n + len(anchor)] == anchor)
    start = next(starts, 0) - 1
    return start if start >= _WINDOW // 2 else 0


def _pair_alike(before: Sequence[str], after: Sequence[str], block: _LineRun) -> Iterator[LinePair]:
    """Within a changed block, pair each line with the one that it most likely became."""
    best: list[tuple[float, tuple[tuple[int, int], ...]]] = [(0.0, ())] * (len(block.right) + 1)
    for i in block.left:
        above, best = best, [(0.0, ())]
        for column, j in enumerate(block.right):
            options = [best[-1], above[column + 1]]
            if (score := likeness(before[i], after[j])) >= _ALIKE:
                options.append((above[column][0] + score, (*above[column][1], (i, j))))
            best.append(max(options, key=lambda option: option[0]))
    left, right = block.left.start, block.right.start
    for i, j in best[-1][1]:
        yield from map(LinePair._make, zip_longest(range(left, i), range(right, j)))
        yield LinePair(i, j)
        left, right = i + 1, j + 1
    yield from map(LinePair._make, zip_longest(range(left, block.left.stop), range(right, block.right.stop)))
