"""A report as text for a terminal, and as the HTML that the app, an exported file and a notebook all show."""

import re
from collections.abc import Callable, Mapping, Sequence
from math import isnan
from textwrap import indent

from workbench.core.words import count, percent
from workbench.evaluation.cost_plot import cost_plot
from workbench.evaluation.report import Report
from workbench.evaluation.summary import (
    Table,
    details_of,
    largest_loss,
    overview,
    points,
    short_diff,
    shows_as_parsed,
    slice_table,
)
from workbench.evaluation.variant import VariantReport
from workbench.render.markup import dollars, duration, escape, fold, notice, quiet, table
from workbench.scoring.losses import CAUSES
from workbench.scoring.results import field_name
from workbench.scoring.totals import AS_PARSED
from workbench.scoring.verdicts import FIELD_MEASURES, SCRIPTED, Rate, measure_title

_MAX_WRONG_IN_TEXT = 5
_MAX_WRONG_IN_HTML = 100
_MAX_FIELDS = 30  # In the table that compares variants. Each variant's own table has them all.
_MAX_ROWS_IN_TEXT = 15
_MAX_ROWS_IN_HTML = 500
_LOWER_IS_BETTER = ("retried", "fallback", "failed")


def as_text(report: Report) -> str:
    parts = [
        _aligned(overview(report.variants, report.measure)),
        "\n".join(each.sentence for each in report.comparisons.values()),
    ]
    parts.append("\n".join(report.notes))
    if slices := slice_table(report.variants, report.measure):
        parts.append(_aligned(slices))
    for variant in report.variants:
        details = [largest_loss(variant), *map(_aligned, details_of(variant))]
        if wrong := variant.wrong[:_MAX_WRONG_IN_TEXT]:
            lines = [f"{each.case.name}\n{indent(short_diff(each), '  ')}" for each in wrong]
            shown = f"; the first {len(wrong)}" if len(wrong) < len(variant.wrong) else ""
            details.append("\n".join([f"{count(len(variant.wrong), 'wrong run')}{shown}:", *lines]))
        if any(details):
            parts.append(f"{variant.name}\n" + indent("\n\n".join(filter(None, details)), "  "))
    if suspects := report.suspect_labels:
        shown = f"; the first {_MAX_WRONG_IN_TEXT}" if len(suspects) > _MAX_WRONG_IN_TEXT else ""
        lines = [f"  {each.case.name}\n    {each.sentence}" for each in suspects[:_MAX_WRONG_IN_TEXT]]
        parts.append("\n".join([f"{count(len(suspects), 'label')} to check{shown}:", *lines]))
    return "\n\n".join(filter(None, parts))


def as_html(report: Report) -> str:
    """The whole report. The Experiments page lays out the same parts in its own way."""
    notes = "".join(f"<p>{quiet(note)}</p>" for note in report.notes)
    parts = [verdict_html(report), f"<div>{notes}</div>"]
    if report.is_labelled:
        parts += [
            accuracy_table(report),
            cost_plot(report.variants, report.measure),
            losses_html(report),
            field_table(report),
        ]
    parts += [slices_html(report), outcome_table(report), spending_table(report), details_html(report)]
    if suspects := report.suspect_labels:
        rows = [(escape(each.case.name), escape(each.sentence)) for each in suspects[:_MAX_WRONG_IN_HTML]]
        html = table(("Input", "Why"), rows, len(suspects))
        parts.append(fold(f"{count(len(suspects), 'label')} to check", html, aside="the most suspect first"))
    for variant in report.variants:
        rows = [
            (escape(each.case.name), "<br>".join(map(escape, short_diff(each).split("\n"))))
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


def accuracy_table(report: Report) -> str:
    variants = report.variants
    lines = {
        "Every field right": [_rate(each.rates.get("right")) for each in variants],
        **{
            measure_title(name): [f"<b>{percent(each.measure(name))}</b>" for each in variants]
            for name in (
                "precision",
                "recall",
                "f1",
                *([AS_PARSED] if shows_as_parsed(report.variants, report.measure) else []),
            )
        },
    }
    if any(each.macro_f1 is not None for each in variants):
        lines["Macro F1 of the labels"] = [f"<b>{percent(each.macro_f1)}</b>" for each in variants]
    lines["Scored inputs"] = [f"{len(each.by_input):,}" for each in variants]
    return _by_variant(report, "Right answers", lines)


def field_table(report: Report) -> str:
    """How often each field is right. If there are too many to list, the worst are kept."""
    paths = list(dict.fromkeys(path for variant in report.variants for path in variant.fields))
    paths.sort(
        key=lambda path: min(each.fields[path].right for each in report.variants if path in each.fields)
    )
    lines = {
        field_name(path): [_field_cell(each, path) for each in report.variants]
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
        "Time of a run, median (p50)": line(lambda each: each.seconds_p50, duration),
        "Time of a run, slow end (p95)": line(lambda each: each.seconds_p95, duration),
    }
    has_price = any(each.cost_per_run is not None for each in report.variants)
    if not has_price:
        del lines["Cost"]
    if any(each.per_usable.cached_tokens for each in report.variants):
        lines["Tokens read from the cache"] = line(
            lambda each: each.per_usable.cached_tokens, "{:,.0f}".format
        )
    if any(each.cost_per_run for each in report.variants):
        lines["Cost for each run"] = line(lambda each: each.cost_per_run, dollars)
    if any(each.cost_per_right for each in report.variants):
        lines["Cost for each right value"] = line(lambda each: each.cost_per_right, dollars)
    if monthly_runs and has_price:
        title = f"A month of {count(monthly_runs, 'run')}"
        lines[title] = line(lambda each: each.cost_per_run and each.cost_per_run * monthly_runs, dollars)
    return _by_variant(report, "For each valid value", lines)


def losses_html(report: Report) -> str:
    """What each cause costs each variant, and what to do about the largest."""
    lines = {
        title.capitalize(): [f"<b>{points(each.losses[cause])}</b>" for each in report.variants]
        for cause, title in CAUSES.items()
        if any(each.losses[cause] for each in report.variants)
    }
    if not lines:
        return ""
    advice = [
        f"<p><b>{escape(variant.name)}.</b> {_with_code(sentence)}</p>"
        for variant in report.variants
        if (sentence := largest_loss(variant))
    ]
    html = _by_variant(report, "Points of F1 lost to", lines)
    return f'<div class="wb-stack">{html}{"".join(advice)}</div>'


def slices_html(report: Report) -> str:
    return _html_table(slices) if (slices := slice_table(report.variants, report.measure)) else ""


def details_html(report: Report) -> str:
    """For each variant, the measures of each field and label, and which labels were taken for which."""
    return "".join(
        fold(
            f"{variant.name}: by field" + (" and label" if variant.labels else ""),
            "".join(map(_html_table, details_of(variant))),
        )
        for variant in report.variants
        if variant.fields
    )


def figure_in_words(variant: VariantReport, measure: str) -> str:
    """Such as `62% right`."""
    if (share := variant.measure(measure)) is None:
        return "not graded yet" if variant.ungraded else "no result"
    return f"{percent(share, digits=0)} {FIELD_MEASURES.get(measure) or measure_title(measure).lower()}"


def scored_part(variant: VariantReport, measure: str) -> str:
    """Such as `of 3 labelled`, where the figure does not cover every input that was run. Otherwise empty."""
    scored = len(variant.totals_by_input(measure))
    return f"of {scored:,} labelled" if 0 < scored < len(variant.totals_by_input("usable")) else ""


def _aligned(text: Table) -> str:
    rows = [text.headers, *text.rows[:_MAX_ROWS_IN_TEXT]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligners = [str.ljust if number < text.text_columns else str.rjust for number in range(len(widths))]
    lines = [
        "  ".join(
            align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True)
        ).rstrip()
        for row in rows
    ]
    cut = len(text.rows) - _MAX_ROWS_IN_TEXT
    return "\n".join([*lines, f"… and {cut:,} more"] if cut > 0 else lines)


def _html_table(text: Table) -> str:
    rows = ([*map(escape, row)] for row in text.rows[:_MAX_ROWS_IN_HTML])
    return table(text.headers, rows, len(text.rows))


def _with_code(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def _finding(title: str, detail: str) -> str:
    return f'<div><p class="wb-finding">{escape(title)}</p><p>{quiet(detail)}</p></div>'


def _by_variant(report: Report, corner: str, lines: Mapping[str, Sequence[str]], total: int = 0) -> str:
    """A table with a column for each variant. `lines` has each line's cells, as HTML, by its title."""
    headers = [corner, *(variant.name for variant in report.variants)]
    html = table(headers, ([escape(title), *cells] for title, cells in lines.items()), total)
    return f'<div class="wb-by-variant" style="--variants:{len(report.variants)}">{html}</div>'


def _field_cell(variant: VariantReport, path: str) -> str:
    rate, as_parsed = variant.field_rates.get(path), variant.fields_as_parsed.get(path)
    if rate and as_parsed and as_parsed.right != variant.fields[path].right:
        return f"{_rate(rate)} {quiet(f'· {percent(as_parsed.right, digits=0)} as parsed')}"
    return _rate(rate)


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
