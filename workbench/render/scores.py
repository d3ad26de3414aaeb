"""How a value differs from its right answer, and where its fields appear in the input."""

from collections.abc import Iterable

from workbench.core.values import Json, Span, dump
from workbench.render.markup import MAX_ROWS, abridged, escape, quiet, table, tag, visible
from workbench.scoring.results import Score, field_name

_KINDS = {
    "right": "valid",
    "wrong": "wrong",
    "missing": "wrong",
    "made_up": "wrong",
    "order": "wrong",
    "ungraded": "cancelled",
}
_CONTEXT = 1500  # Characters of a long input that are shown on each side of a marked value.


def kind_tag(kind: str) -> str:
    return tag(kind.replace("_", " "), _KINDS[kind])


def field_value(value: Json) -> str:
    return quiet("not given") if value is None else f"<code>{visible(dump(value), 400)}</code>"


def mismatch_table(score: Score) -> str:
    rows = [
        (
            escape(field_name(each.path)),
            kind_tag(each.kind),
            field_value(each.value),
            f"{field_value(each.expected)} {quiet(each.reason)}",
        )
        for each in score.mismatches[:MAX_ROWS]
    ]
    return table(("Field", "", "The model gave", "Right answer"), rows, len(score.mismatches))


def marked_input(text: str, marks: Iterable[tuple[Span, str, str]], images: str = "") -> str:
    """The input, with each (span, field name, outcome colour) highlighted. Overlapping spans are skipped."""
    by_span: dict[Span, list[tuple[str, str]]] = {}
    for span, name, tone in marks:
        by_span.setdefault(span, []).append((name, tone))
    parts, position = [], 0
    for (start, end), fields in sorted(by_span.items(), key=lambda mark: (mark[0][0], -mark[0][1])):
        if start >= position:
            names = escape(", ".join(name for name, _ in fields), 40)
            tone = min((tone for _, tone in fields), key=lambda tone: tone in ("valid", "repaired"))
            parts.append(abridged(text[position:start], head=_CONTEXT, tail=_CONTEXT))
            parts.append(
                f'<span class="wb-quote wb-{tone}" data-field="{names}">{visible(text[start:end])}</span>'
            )
            position = end
    parts.append(abridged(text[position:], head=_CONTEXT * 4, tail=_CONTEXT))
    return f'<div class="wb-source wb-text">{images}{"".join(parts) or quiet("(empty)")}</div>'
