"""Words with their places on a page, as text in the rows and columns in which they are printed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import median
from typing import TypeAlias

_MAX_COLUMNS = 200
# These two are shares of a line's height.
_TOUCHING = 0.18  # Less than a space.
_RAISED = 0.22  # More than the letters of two fonts differ by on one baseline.

Box: TypeAlias = tuple[float, float, float, float]
Rows: TypeAlias = list[list["Phrase"]]


@dataclass(frozen=True, slots=True)
class Phrase:
    """Words that follow each other on a line. In points, turned so that the text runs from left to right."""

    text: str
    left: float
    right: float
    middle: float  # Grows down the page.
    height: float
    words: tuple[list[Box], ...]  # For each word, boxes that span it: left, bottom, right and top in the PDF.
    turns: int  # Its direction, in quarter turns.
    follows_space: bool = False  # One that was typed, and not one that is guessed from a gap.

    @property
    def bottom(self) -> float:
        return self.middle + self.height / 2


def placed(text: str, boxes: list[Box], turns: int, *, follows_space: bool = False) -> Phrase:
    corners = [corner for left, bottom, right, top in boxes for corner in ((left, -bottom), (right, -top))]
    for _ in range(turns):
        corners = [(y, -x) for x, y in corners]
    across, down = zip(*corners, strict=True)
    middle, height = (min(down) + max(down)) / 2, max(max(down) - min(down), 1.0)
    return Phrase(
        text, min(across), max(across), middle, height, (boxes,) * len(text.split()), turns, follows_space
    )


def breaks_number(before: Phrase, after: Phrase) -> bool:
    """Whether two neighbouring characters would make a number that is not printed, as 10⁹ would make 109."""
    is_drawn_over = after.left < (before.left + before.right) / 2
    is_at_number = before.text.isdigit() or after.text.isdigit()
    return is_at_number and (is_drawn_over or _is_shifted(before, after))


def as_phrases(words: Iterable[Phrase]) -> list[Phrase]:
    """The words come in the order in which they are drawn, which keeps a phrase whole where two overlap."""
    phrases: dict[int, list[Phrase]] = defaultdict(list)  # By direction.
    last_words: dict[int, Phrase] = {}
    for word in words:
        found = phrases[word.turns]
        between = _separator(found[-1], last_words[word.turns], word) if found else None
        if between is None:
            found.append(word)
        else:
            found[-1] = _joined(found[-1], between, word)
        last_words[word.turns] = word
    return [phrase for found in phrases.values() for phrase in found]


def _separator(phrase: Phrase, last: Phrase, word: Phrase) -> str | None:
    """What stands between a phrase's last word and the next word. None if that starts another phrase."""
    is_touching = abs(word.left - last.right) < _TOUCHING * max(last.height, word.height)
    if is_touching and not word.follows_space and _is_shifted(last, word):
        is_raised = word.height < last.height and word.bottom < last.bottom
        if is_raised and word.text.lstrip("-−+")[:1].isdigit():
            return "^"
        return " " if last.text[-1].isdigit() and word.text[0].isdigit() else ""
    gap = max(word.left - phrase.right, phrase.left - word.right)  # The second is for right-to-left scripts.
    most_overlap = 0.7 if word.follows_space else 0.3  # The boxes of slanted words overlap.
    return " " if _on_one_line(phrase, word) and -most_overlap < gap / phrase.height < 0.7 else None


def _is_shifted(first: Phrase, second: Phrase) -> bool:
    """Whether one is raised or lowered within the other's line."""
    return _RAISED < abs(first.bottom - second.bottom) / max(first.height, second.height) < 0.8


def _joined(phrase: Phrase, between: str, word: Phrase) -> Phrase:
    words, line = phrase.words + word.words, phrase
    if between != " ":
        words = (*phrase.words[:-1], phrase.words[-1] + word.words[0])
        line = max(phrase, word, key=lambda each: each.height)  # A phrase may start with a raised mark.
    left, right = min(phrase.left, word.left), max(phrase.right, word.right)
    return Phrase(phrase.text + between + word.text, left, right, line.middle, line.height, words, line.turns)


def _on_one_line(first: Phrase, second: Phrase) -> bool:
    return abs(first.middle - second.middle) < 0.45 * min(first.height, second.height)


def as_blocks(phrases: Iterable[Phrase]) -> list[Rows]:
    """Text that is printed sideways follows the rest as a block of its own, unless it heads a column."""
    by_direction: dict[int, list[Phrase]] = defaultdict(list)
    for phrase in phrases:
        by_direction[phrase.turns].append(phrase)
    if not by_direction:
        return []
    main, *others = sorted(by_direction.values(), key=len, reverse=True)
    rows, blocks = _rows(main), []
    for sideways in others:
        headers = _column_headers(sideways, main)
        rows += (
            [header] for header in headers.values()
        )  # On one line, they would be wider than the columns.
        blocks.append(_rows([each for position, each in enumerate(sideways) if position not in headers]))
    return [sorted(rows, key=lambda row: row[0].middle), *filter(None, blocks)]


def _column_headers(sideways: list[Phrase], main: list[Phrase]) -> dict[int, Phrase]:
    """By their position in `sideways`: those that stand on a cell or beside one that does, set upright."""
    if (sideways[0].turns - main[0].turns) % 2 == 0:
        return {}

    def upright(phrase: Phrase) -> Phrase:
        turned = placed(phrase.text, [box for word in phrase.words for box in word], main[0].turns)
        return replace(turned, middle=turned.bottom - phrase.height, height=phrase.height, words=phrase.words)

    def stands_on(header: Phrase, cell: Phrase) -> bool:
        is_below = 0 < cell.middle - header.middle < 4 * header.height
        return is_below and cell.left < header.right and header.left < cell.right

    headers = list(map(upright, sideways))
    feet = {round(each.middle) for each in headers if any(stands_on(each, cell) for cell in main)}
    return {
        position: each
        for position, each in enumerate(headers)
        if any(abs(each.middle - foot) < each.height / 2 for foot in feet)
    }


def _rows(phrases: list[Phrase]) -> Rows:
    rows: Rows = []
    for phrase in sorted(phrases, key=lambda each: each.middle):
        if rows and _on_one_line(rows[-1][0], phrase):
            rows[-1].append(phrase)
        else:
            rows.append([phrase])
    return rows


def from_the_left(row: list[Phrase]) -> list[Phrase]:
    return sorted(row, key=lambda each: each.left)


def laid_out(rows: Rows) -> str:
    """Each phrase starts in the column where it is printed, so an empty cell of a table stays empty."""
    phrases = [phrase for row in rows for phrase in row]
    margin = min(each.left for each in phrases)
    width = max(each.right for each in phrases) - margin
    usual_character = median((each.right - each.left) / len(each.text) for each in phrases)
    column_width = max(0.9 * usual_character, width / _MAX_COLUMNS, 1.0)
    lines = []
    for above, row in zip([rows[0], *rows], rows, strict=False):
        if row[0].middle - above[0].middle > 2 * row[0].height:
            lines.append("")
        line = ""
        for phrase in from_the_left(row):
            if line:
                line += "  "
            line = line.ljust(round((phrase.left - margin) / column_width)) + phrase.text
        lines.append(line)
    return "\n".join(lines)
