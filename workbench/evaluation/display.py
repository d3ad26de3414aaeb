"""A report as text for a terminal, and as HTML for a notebook. Both show the same tables."""

from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import NamedTuple

from workbench.core.values import shorten
from workbench.core.words import count
from workbench.evaluation.report import Report, VariantReport
from workbench.render import markup
from workbench.render.page import styled
from workbench.scoring.results import field_name

_MAX_FIELDS = 30
_MAX_CLASSES = 12
_MAX_WRONG_IN_TEXT = 5
_MAX_WRONG_IN_HTML = 100
_MAX_DIFF_LINES = 6


class _Table(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    total: int = 0  # The number of rows before some were cut.


def as_text(report: Report) -> str:
    parts = [_aligned(_overview(report)), "\n".join(each.sentence for each in report.comparisons.values())]
    parts.append("\n".join(report.notes))
    for variant in report.variants:
        details = [_aligned(table) for table in _details(variant)]
        if wrong := variant.wrong[:_MAX_WRONG_IN_TEXT]:
            lines = [f"{each.case.name}\n{indent(short_diff(each.diff), '  ')}" for each in wrong]
            shown = f"; the first {len(wrong)}" if len(wrong) < len(variant.wrong) else ""
            details.append("\n".join([f"{count(len(variant.wrong), 'wrong run')}{shown}:", *lines]))
        if details:
            parts.append(f"{variant.name}\n" + indent("\n\n".join(details), "  "))
    return "\n\n".join(filter(None, parts))


def as_html(report: Report) -> str:
    parts = [f"<p><b>{markup.escape(each.sentence)}</b></p>" for each in report.comparisons.values()]
    parts.append(_html_table(_overview(report)))
    parts += [f"<p>{markup.quiet(note)}</p>" for note in report.notes]
    for variant in report.variants:
        if tables := "".join(map(_html_table, _details(variant))):
            html = f'<div class="wb-stack">{tables}</div>'
            parts.append(markup.fold(f"{variant.name}: by field", html, is_open=len(report.variants) == 1))
        if variant.wrong:
            rows = [
                (
                    markup.escape(each.case.name),
                    "<br>".join(map(markup.escape, short_diff(each.diff).split("\n"))),
                )
                for each in variant.wrong[:_MAX_WRONG_IN_HTML]
            ]
            html = markup.table(("Input", "What is wrong"), rows, len(variant.wrong))
            parts.append(markup.fold(f"{variant.name}: {count(len(variant.wrong), 'wrong run')}", html))
    return styled(f'<div class="wb-stack">{"".join(parts)}</div>')


def percent(share: float | None) -> str:
    """Never rounds to 0% or 100% unless it is exactly that."""
    if share is None:
        return "-"
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def short_diff(diff: str) -> str:
    lines = diff.split("\n")
    more = [f"… and {len(lines) - _MAX_DIFF_LINES:,} more fields"] if len(lines) > _MAX_DIFF_LINES else []
    return "\n".join(lines[:_MAX_DIFF_LINES] + more)


def _overview(report: Report) -> _Table:
    variants = report.variants
    columns = {
        "Variant": [each.name for each in variants],
        "Inputs": [f"{each.inputs:,}" for each in variants],
    }
    if any(each.left_out for each in variants):
        columns["Left out"] = [f"{len(each.left_out):,}" for each in variants]
    for name in ("usable", "right", "precision", "recall", "f1"):
        title = "Valid" if name == "usable" else name.capitalize()
        columns[title] = [percent(getattr(each, name)) for each in variants]
    costs, tokens = ([getattr(each, f"{what}_per_right") for each in variants] for what in ("cost", "tokens"))
    if any(costs):
        columns["Cost per right"] = ["-" if cost is None else markup.dollars(cost) for cost in costs]
    if any(tokens):
        columns["Tokens per right"] = ["-" if number is None else f"{number:,.0f}" for number in tokens]
    return _Table(list(columns), list(zip(*columns.values(), strict=True)))


def _details(variant: VariantReport) -> Iterator[_Table]:
    """The fields, worst first, and the confusion table of each enum that was ever wrong."""
    fields = sorted(variant.fields.items(), key=lambda item: item[1].right)
    if rows := [
        (
            shorten(field_name(path), 50),
            f"{totals.runs - totals.right_runs:,}",
            percent(totals.right),
            percent(totals.precision if totals.given else None),
            percent(totals.recall if totals.wanted else None),
            percent(totals.f1 if totals.given or totals.wanted else None),
        )
        for path, totals in fields[:_MAX_FIELDS]
    ]:
        yield _Table(("Field", "Wrong runs", "Right", "Precision", "Recall", "F1"), rows, len(fields))
    for path, counts in variant.confusion.items():
        if variant.fields[path].right < 1:
            yield _confusion_table(f"{shorten(field_name(path), 30)}: expected ↓ given →", counts)


def _confusion_table(corner: str, counts: dict[str, dict[str, int]]) -> _Table:
    classes = list(dict.fromkeys([*counts, *(given for row in counts.values() for given in row)]))
    if len(classes) <= _MAX_CLASSES:
        rows = [
            (shorten(name, 24), *(f"{row.get(given, 0):,}" for given in classes))
            for name, row in counts.items()
        ]
        return _Table((corner, *(shorten(name, 16) for name in classes)), rows)
    # A square table would be too wide, so list the most common confusions.
    pairs = sorted(
        (-n, name, given) for name, row in counts.items() for given, n in row.items() if given != name
    )
    rows = [(shorten(name, 40), shorten(given, 40), f"{-n:,}") for n, name, given in pairs[:_MAX_CLASSES]]
    return _Table((corner.partition(" ↓")[0], "Given", "Times"), rows, len(pairs))


def _aligned(table: _Table) -> str:
    rows = [table.headers, *table.rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    cut = table.total - len(table.rows)
    return "\n".join([*lines, f"… and {cut:,} more"] if cut > 0 else lines)


def _html_table(table: _Table) -> str:
    return markup.table(table.headers, ([*map(markup.escape, row)] for row in table.rows), table.total)
