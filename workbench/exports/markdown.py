"""A report as a short Markdown summary, for a pull request."""

import re
from collections.abc import Sequence

from workbench.core.values import printable
from workbench.core.words import count
from workbench.evaluation.gate import GateCheck
from workbench.evaluation.report import Report
from workbench.evaluation.summary import Table, details_of, largest_loss, overview, short_diff, slice_table

MARK = "<!-- workbench evaluate -->"  # By this a script finds its earlier comment, and the command its file.
_MAX_ROWS = 10
_MAX_LINE = 500
_MARKUP = re.compile(r"[\\`*\[\]|~#]|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;"})  # Nobody is mentioned.
_FORMULA = re.compile(r"\$(?!\d)")


def as_markdown(report: Report, checks: Sequence[GateCheck] = ()) -> str:
    title = _text(report.variants[0].recipe.name)
    if checks:
        title += ": passed" if all(check.passed for check in checks) else ": failed"
    parts = [f"{MARK}\n### {title}", _table(overview(report.variants, report.measure))]
    parts.append(_list([str(check).partition("\n")[0] for check in checks], limit=len(checks)))
    if broke := [line for check in checks for line in check.broke]:
        parts.append(_fold("What broke", _list(broke)))
    parts += [_text(each.sentence) for each in report.comparisons.values()]
    parts.append(_list(report.notes, limit=len(report.notes)))
    if slices := slice_table(report.variants, report.measure):
        parts.append(_table(slices, limit=_MAX_ROWS * len(report.variants)))
    for variant in report.variants:
        if sentence := largest_loss(variant):
            parts.append(f"**{_text(variant.name)}.** {_with_code(sentence)}")
        if variant.wrong:
            wrong = [
                f"{each.case.name}: {'; '.join(short_diff(each).splitlines())}" for each in variant.wrong
            ]
            tables = [_table(each, limit=_MAX_ROWS) for each in details_of(variant)]
            parts.append(_fold(count(len(wrong), "wrong run"), "\n\n".join([*tables, _list(wrong)])))
    if suspects := [f"{each.case.name}: {each.sentence}" for each in report.suspect_labels]:
        parts.append(_fold(f"{count(len(suspects), 'label')} to check", _list(suspects)))
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(table: Table, limit: int | None = None) -> str:
    rule = ["---" if number < table.text_columns else "---:" for number in range(len(table.headers))]
    shown = table.rows[:limit]
    rows = [map(_text, table.headers), rule, *(map(_text, row) for row in shown)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) + _more(len(table.rows) - len(shown))


def _list(lines: Sequence[str], limit: int = _MAX_ROWS) -> str:
    return "\n".join(f"- {_text(line)}" for line in lines[:limit]) + _more(len(lines) - limit)


def _more(number: int) -> str:
    return f"\n\n… and {number:,} more" if number > 0 else ""


def _fold(title: str, markdown: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{markdown}\n\n</details>"


def _with_code(text: str) -> str:
    """What stands between backticks stays code."""
    parts = re.split(r"(`[^`\n\r]+`)", printable(text))
    joined = " ".join(part if number % 2 else _text(part) for number, part in enumerate(parts))
    return re.sub(r"` (?=[.;,])", "`", joined)


def _text(text: str) -> str:
    """On one line, and with nothing that Markdown would read as markup."""
    line = " ".join(printable(text).split())
    line = line if len(line) <= _MAX_LINE else line[:_MAX_LINE] + "…"
    return _FORMULA.sub(r"\\$", _MARKUP.sub(r"\\\g<0>", line).translate(_ENTITIES))
