"""A report as text for a terminal, and as the HTML that the app, an exported file and a notebook all show."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from math import isnan
from textwrap import indent
from typing import TYPE_CHECKING, NamedTuple

from workbench.core.values import Json, dump, json_path, shorten, walk
from workbench.core.words import count
from workbench.evaluation.report import Report, VariantReport
from workbench.render.markup import dollars, duration, escape, fold, notice, quiet, table
from workbench.running.records import USABLE
from workbench.scoring.results import field_name
from workbench.scoring.verdicts import FIELD_MEASURES, SCRIPTED, Rate, measure_title

if TYPE_CHECKING:
    import pandas as pd

_MAX_FIELDS = 30
_MAX_CLASSES = 12
_MAX_WRONG_IN_TEXT = 5
_MAX_WRONG_IN_HTML = 100
_MAX_DIFF_LINES = 6
_LOWER_IS_BETTER = ("retried", "fallback", "failed")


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
    """The whole report. The Experiments page lays out the same parts in its own way."""
    parts = [verdict_html(report), notes_html(report)]
    if report.is_labelled:
        parts += [accuracy_table(report), field_table(report)]
    parts += [outcome_table(report), spending_table(report), details_html(report)]
    for variant in report.variants:
        rows = [
            (escape(each.case.name), "<br>".join(map(escape, short_diff(each.diff).split("\n"))))
            for each in variant.wrong[:_MAX_WRONG_IN_HTML]
        ]
        if rows:
            html = table(("Input", "What is wrong"), rows, len(variant.wrong))
            parts.append(fold(f"{variant.name}: {count(len(variant.wrong), 'wrong run')}", html))
    return f'<div class="wb-stack">{"".join(parts)}</div>'


def verdict_html(report: Report) -> str:
    """The best variant against the first, with the others folded below it."""
    first = report.variants[0]
    if any(variant.scripted for variant in report.variants):
        return notice("warning", SCRIPTED)
    if not report.comparisons:
        title = f"{first.name}: {figure_in_words(first, report.measure)}"
        return _finding(title, "There is no other variant to compare it with.")
    made = [each for each in report.comparisons.values() if each.inputs]
    made.sort(key=lambda each: each.interval.estimate, reverse=report.measure not in _LOWER_IS_BETTER)
    best, *others = *made, *(each for each in report.comparisons.values() if not each.inputs)
    verdict, _, evidence = best.sentence.partition(": ")
    html = _finding(verdict, evidence) if best.inputs else _finding("Not compared", best.sentence)
    if others:
        real = len([each for each in made if each.is_real])
        verb = "is" if real == 1 else "are"
        aside = f"{real} of the {len(others) + 1} differences from the baseline {verb} real"
        sentences = "".join(f"<p>{escape(each.sentence)}</p>" for each in others)
        html += fold("The other variants", sentences, aside=aside)
    return html


def notes_html(report: Report) -> str:
    return "<div>" + "".join(f"<p>{quiet(note)}</p>" for note in report.notes) + "</div>"


def accuracy_table(report: Report) -> str:
    variants = report.variants
    lines = {
        "Every field right": [_rate(each.rates.get("right")) for each in variants],
        **{
            measure_title(name): [f"<b>{percent(each.measure(name))}</b>" for each in variants]
            for name in ("precision", "recall", "f1")
        },
        "Scored inputs": [f"{len(each.by_input):,}" for each in variants],
    }
    return _by_variant(report, "Right answers", lines)


def field_table(report: Report) -> str:
    """How often each field is right. If there are too many to list, the worst are kept."""
    paths = list(dict.fromkeys(path for variant in report.variants for path in variant.fields))
    paths.sort(
        key=lambda path: min(each.fields[path].right for each in report.variants if path in each.fields)
    )
    lines = {
        field_name(path): [_rate(each.field_rates.get(path)) for each in report.variants]
        for path in paths[:_MAX_FIELDS]
    }
    return _by_variant(report, "Field", lines, len(paths)) if lines else ""


def outcome_table(report: Report) -> str:
    names = dict.fromkeys(name for variant in report.variants for name in variant.rates if name != "right")
    lines = {measure_title(name): [_rate(each.rates.get(name)) for each in report.variants] for name in names}
    lines["Inputs"] = [f"{len(each.cases):,}" for each in report.variants]
    return _by_variant(report, "Outcome", lines)


def spending_table(report: Report, monthly_runs: int | None = None) -> str:
    def line(amount_of: Callable[[VariantReport], float | None], write: Callable[[float], str]) -> list[str]:
        unknown = "price unknown" if write is dollars else "unknown"
        return [_amount(each, amount_of(each), write, unknown) for each in report.variants]

    lines = {
        "Model calls": line(lambda each: each.per_usable.requests, "{:.2f}".format),
        "Tokens": line(lambda each: each.per_usable.tokens, "{:,.0f}".format),
        "Cost": line(lambda each: each.per_usable.cost, dollars),
        "Time, median (p50)": line(lambda each: each.seconds_p50, duration),
        "Time, slow end (p95)": line(lambda each: each.seconds_p95, duration),
    }
    if any(each.per_usable.cached_tokens for each in report.variants):
        lines["Tokens read from the cache"] = line(
            lambda each: each.per_usable.cached_tokens, "{:,.0f}".format
        )
    if any(each.cost_per_right for each in report.variants):
        lines["Cost for each right value"] = line(lambda each: each.cost_per_right, dollars)
    if monthly_runs:
        title = f"A month of {count(monthly_runs, 'run')}"
        lines[title] = line(lambda each: each.cost_per_run and each.cost_per_run * monthly_runs, dollars)
    return _by_variant(report, "For each valid value", lines)


def details_html(report: Report) -> str:
    """For each variant, the measures of each field, and which values were taken for which."""
    return "".join(
        fold(f"{variant.name}: by field", "".join(map(_html_table, _details(variant))))
        for variant in report.variants
        if variant.fields
    )


def figure_in_words(variant: VariantReport, measure: str) -> str:
    """Such as `62% right`."""
    if (share := variant.measure(measure)) is None:
        return "not graded yet" if variant.ungraded else "no result"
    return f"{percent(share, digits=0)} {FIELD_MEASURES.get(measure) or measure_title(measure).lower()}"


def field_values(report: Report) -> "pd.DataFrame":
    """How often each field took each value, in the values that the model gave. Fallbacks are not counted."""
    from workbench.replaying.columns import from_rows

    rows = []
    path_of, text_of = cache(partial(json_path, any_index=True)), lru_cache(None, typed=True)(_value_text)
    for variant in report.variants:
        fields = defaultdict[str, Counter[str]](Counter)
        numbers: dict[str, float] = {}
        for value in (result.value for result in variant.results if result.outcome in USABLE):
            for location, node in walk(value):
                if not isinstance(node, dict | list) or not node:
                    text = dump(node) if isinstance(node, dict | list) else text_of(node)
                    fields[path_of(location)][text] += 1
                    if isinstance(node, int | float) and not isinstance(node, bool) and abs(node) < 1e308:
                        numbers[text] = node
        for path, counts in fields.items():
            total = counts.total()
            rows += [
                (variant.name, path, text, numbers.get(text), n, n / total)
                for text, n in counts.most_common()
            ]
    return from_rows("field_values", rows)


def percent(share: float | None, *, digits: int = 1) -> str:
    """Never rounds to 0% or 100% unless it is exactly that."""
    if share is None:
        return "-"
    step = 0.01 / 10**digits
    return f"{min(max(share, step), 1 - step) if 0 < share < 1 else share:.{digits}%}"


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
    if any(each.model and each.model not in each.name for each in variants):
        columns["Model"] = [each.model or "-" for each in variants]
    if any(each.left_out for each in variants):
        columns["Left out"] = [f"{len(each.left_out):,}" for each in variants]
    for name in ("usable", "right", "precision", "recall", "f1"):
        title = "Valid" if name == "usable" else name.capitalize()
        columns[title] = [percent(getattr(each, name)) for each in variants]
    costs, tokens = ([getattr(each, f"{what}_per_right") for each in variants] for what in ("cost", "tokens"))
    if any(costs):
        columns["Cost per right"] = ["-" if cost is None else dollars(cost) for cost in costs]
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


def _confusion_table(corner: str, counts: dict[str, dict[str, float]]) -> _Table:
    classes = list(dict.fromkeys([*counts, *(given for row in counts.values() for given in row)]))
    if len(classes) <= _MAX_CLASSES:
        rows = [
            (shorten(name, 24), *(_number(row.get(given, 0)) for given in classes))
            for name, row in counts.items()
        ]
        return _Table((corner, *(shorten(name, 16) for name in classes)), rows)
    # A square table would be too wide, so list the most common confusions.
    pairs = sorted(
        (-n, name, given) for name, row in counts.items() for given, n in row.items() if given != name
    )
    rows = [(shorten(name, 40), shorten(given, 40), _number(-n)) for n, name, given in pairs[:_MAX_CLASSES]]
    return _Table((corner.partition(" ↓")[0], "Given", "Inputs"), rows, len(pairs))


def _number(inputs: float) -> str:
    """An input whose runs disagree is shared among their values."""
    return f"{inputs:,.1f}".removesuffix(".0")


def _aligned(text: _Table) -> str:
    rows = [text.headers, *text.rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    cut = text.total - len(text.rows)
    return "\n".join([*lines, f"… and {cut:,} more"] if cut > 0 else lines)


def _html_table(text: _Table) -> str:
    return table(text.headers, ([*map(escape, row)] for row in text.rows), text.total)


def _finding(title: str, detail: str) -> str:
    return f'<div><p class="wb-finding">{escape(title)}</p><p>{quiet(detail)}</p></div>'


def _by_variant(report: Report, corner: str, lines: Mapping[str, Sequence[str]], total: int = 0) -> str:
    """A table with a column for each variant. `lines` has each line's cells, as HTML, by its title."""
    headers = [corner, *(variant.name for variant in report.variants)]
    html = table(headers, ([escape(title), *cells] for title, cells in lines.items()), total)
    return f'<div class="wb-by-variant" style="--variants:{len(report.variants)}">{html}</div>'


def _rate(rate: Rate | None) -> str:
    if rate is None:
        return quiet("–")
    interval = "" if isnan(rate.low) else quiet(f"{rate.low * 100:.0f}–{rate.high:.0%}")
    counts = f"{rate.hits:,} of {count(rate.runs, 'run')}, {count(rate.inputs, 'input')}"
    title = f"{counts}. The range is the 95% interval." if interval else counts
    return f'<span class="wb-rate" title="{title}"><b>{percent(rate.share)}</b> {interval}</span>'


def _amount(variant: VariantReport, amount: float | None, write: Callable[[float], str], unknown: str) -> str:
    if amount is not None:
        return f"<b>{escape(write(amount))}</b>"
    if variant.scripted:
        return quiet("scripted")
    return quiet(unknown if variant.usable else "no valid value")


def _value_text(node: Json) -> str:
    """The value as JSON text. 3.0 is written as 3, so that both count as one value."""
    whole = isinstance(node, float) and node.is_integer() and abs(node) < 1e15
    return shorten(dump(int(node) if whole else node), 1000)
