"""Choose where a document has each field of a value, when it says the same thing in several places."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from workbench.core.grounding import source_for
from workbench.core.values import Json, Location, Span, json_path

_MAX_TRIED = 20  # Of the places where a row might start.
_SAME_ROW = 2  # In lines: how far a row that is printed on one line may run over.
_SAME_BLOCK = 30  # And one that is printed field by field.
_CAPTION = 80  # Characters before a value in which its name is looked for.
_NAME_WORD = re.compile(r"[A-Z]?[a-z]{2,}")


def places_of(text: str, scalars: Mapping[Location, Json]) -> dict[Location, Span]:
    """The fields of a list's row are kept together. Any other field prefers a place after its own name."""
    find_all = cache(source_for(text).find_all)
    found = {at: find_all(scalar) for at, scalar in scalars.items() if type(scalar) in (str, int, float)}
    rows: dict[Location, dict[Location, list[Span]]] = defaultdict(dict)
    for at, spans in found.items():
        if spans:
            rows[_row_of(at)][at] = spans
    singles, layout = rows.pop((), {}), _Layout(text)
    # Text tells rows apart better than a number does.
    leads = {
        row: min(fields, key=lambda at: (not isinstance(scalars[at], str), len(found[at])))
        for row, fields in rows.items()
    }
    places: dict[Location, Span] = {}
    last_starts: dict[Location, Span] = {}  # By list.
    for row, lead in leads.items():
        start = layout.start_of_row(rows[row], lead, after=last_starts.get(row[:-1], (-1, -1)))
        places[lead] = last_starts[row[:-1]] = layout.take(start)
    row_lines = {layout.line(span) for span in places.values()}
    columns = layout.usual_columns((places[lead], rows[row]) for row, lead in leads.items())
    for row, lead in leads.items():
        start, others = places[lead], {at: spans for at, spans in rows[row].items() if at != lead}
        is_one_line = any(layout.gap(layout.nearest(spans, start), start) == 0 for spans in others.values())
        for at, spans in others.items():
            span = layout.nearest(spans, start, columns.get(json_path(at, any_index=True)))
            gap = layout.gap(span, start)
            # A number that stands far away, or in another row, is there by chance.
            is_near = (
                gap <= (_SAME_ROW if is_one_line else _SAME_BLOCK) and layout.line(span) not in row_lines
            )
            if gap == 0 or is_near or isinstance(scalars[at], str):
                places[at] = layout.take(span)
    for at, spans in singles.items():
        places[at] = layout.take(layout.best_named(spans, str(at[-1]) if at else ""))
    return places


def _row_of(location: Location) -> Location:
    """Up to the last list position. Empty outside lists."""
    depths = [depth for depth, part in enumerate(location, 1) if isinstance(part, int)]
    return location[: max(depths, default=0)]


def _around(spans: Sequence[Span], start: Span) -> Sequence[Span]:
    at = bisect_left(spans, start)
    return spans[max(at - 2, 0) : at + 6]


class _Layout:
    """A text's lines, and the places that fields have taken."""

    def __init__(self, text: str) -> None:
        self._text, self._taken = text, set[Span]()
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def take(self, span: Span) -> Span:
        self._taken.add(span)
        return span

    def line(self, span: Span) -> int:
        return bisect_right(self._line_starts, span[0]) - 1

    def gap(self, span: Span, other: Span) -> int:
        return abs(self.line(span) - self.line(other))

    def column(self, span: Span) -> int:
        """Counted in words from the end of the line, since a row starts with text of any length."""
        return len(self._text[span[1] : span[1] + _CAPTION].partition("\n")[0].split())

    def usual_columns(self, rows: Iterable[tuple[Span, Mapping[Location, Sequence[Span]]]]) -> dict[str, int]:
        """For each field's path. Where a price equals its amount, the other rows tell which is which."""
        votes: dict[str, Counter[int]] = defaultdict(Counter)
        for start, fields in rows:
            for at, spans in fields.items():
                on_line = (span for span in _around(spans, start) if not self.gap(span, start))
                votes[json_path(at, any_index=True)].update(map(self.column, on_line))
        return {path: column for path, counts in votes.items() for column, _ in counts.most_common(1)}

    def nearest(self, spans: Sequence[Span], start: Span, column: int | None = None) -> Span:
        """The 2 in "Cable, 2 m" is not the quantity, if another stands beside it."""

        def distance(span: Span) -> tuple[int, bool, bool, bool]:
            """A sort key: the gap, then whether it is used, is in another column, or comes first."""
            is_used = span in self._taken or start[0] <= span[0] < start[1]
            is_elsewhere = column is not None and self.column(span) != column
            return self.gap(span, start), is_used, is_elsewhere, span < start

        return min(_around(spans, start), key=distance)

    def start_of_row(self, fields: Mapping[Location, Sequence[Span]], lead: Location, *, after: Span) -> Span:
        """The place of `lead` that is closest to the other fields. Of equal ones, the next after `after`."""
        spans = fields[lead]
        at = bisect_right(spans, after)

        def spread(start: Span) -> tuple[bool, int]:
            gaps = (self.gap(self.nearest(each, start), start) for each in fields.values())
            return start in self._taken, sum(min(gap, _SAME_BLOCK) for gap in gaps)

        return min([*spans[at : at + _MAX_TRIED], *spans[: min(at, _MAX_TRIED)]], key=spread)

    def best_named(self, spans: Sequence[Span], name: str) -> Span:
        words = {word.lower() for word in _NAME_WORD.findall(name)}

        def doubt(span: Span) -> tuple[int, bool]:
            before = self._text[max(self._line_starts[self.line(span)], span[0] - _CAPTION) : span[0]]
            return len(words - set(re.findall(r"\w+", before.lower()))), span in self._taken

        return min(spans, key=doubt)
