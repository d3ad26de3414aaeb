"""Aligns the lines of two texts for a diff, and finds the characters that changed."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import regex
from rapidfuzz.distance import Indel, Levenshtein

_WINDOW = 2_000  # Alignment is quadratic, so longer sequences are aligned a window at a time.
_MAX_PAIRINGS = 2_500
_ALIKE = 0.5
_WORD = regex.compile(r"(?:[A-Za-z0-9_](?![\p{M}\u200d])){1,40}| {1,40}(?![\p{M}\u200d])|\X")


class Row(NamedTuple):
    """The indexes of two lines shown side by side. None marks an empty side."""

    left: int | None
    right: int | None


class _Block(NamedTuple):
    is_equal: bool
    left: range
    right: range


def align_lines(before: Sequence[str], after: Sequence[str]) -> Iterator[Row]:
    for block in _blocks([line.strip() for line in before], [line.strip() for line in after]):
        if block.is_equal or not 1 < len(block.left) * len(block.right) <= _MAX_PAIRINGS:
            yield from map(Row._make, zip_longest(block.left, block.right))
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


def clusters(text: str) -> list[str]:
    """The characters as a reader counts them: a flag or an accented letter is one."""
    return regex.findall(r"\X", text)


def likeness(left: str, right: str) -> float:
    """The similarity of two texts, from 0 to 1, based on their first 300 characters."""
    return float(Indel.normalized_similarity(left[:300].strip(), right[:300].strip()))


def _blocks(old: Sequence[str], new: Sequence[str]) -> Iterator[_Block]:
    """Equal and differing blocks, lazily and in linear time."""
    i, j = _preamble(old, new), 0
    if i:
        yield _Block(False, range(i), range(0))
    while i < len(old) or j < len(new):
        blocks: list[_Block] = []
        is_last = i + _WINDOW >= len(old) and j + _WINDOW >= len(new)
        # Indel keeps every common item. Levenshtein aligns better where a window cuts the text.
        distance = Indel if is_last else Levenshtein
        for op in distance.opcodes(old[i : i + _WINDOW], new[j : j + _WINDOW]):
            is_equal = op.tag == "equal"
            left, right = i + op.src_start, j + op.dest_start
            if blocks and not is_equal and not blocks[-1].is_equal:
                earlier = blocks.pop()
                left, right = earlier.left.start, earlier.right.start
            blocks.append(_Block(is_equal, range(left, i + op.src_end), range(right, j + op.dest_end)))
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


def _pair_alike(before: Sequence[str], after: Sequence[str], block: _Block) -> Iterator[Row]:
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
        yield from map(Row._make, zip_longest(range(left, i), range(right, j)))
        yield Row(i, j)
        left, right = i + 1, j + 1
    yield from map(Row._make, zip_longest(range(left, block.left.stop), range(right, block.right.stop)))
