"""An experiment's verdict, rates, costs and values, with a column for each variant."""

from dataclasses import replace
from functools import partial

import streamlit as st

from workbench.core.words import count
from workbench.evaluation import display
from workbench.evaluation.cost_plot import cost_plot
from workbench.evaluation.grid import grid_rows
from workbench.evaluation.report import Report
from workbench.evaluation.slices import slicing_columns
from workbench.evaluation.variant import OUTCOME_MEASURES
from workbench.scoring.totals import MEASURES
from workbench.scoring.verdicts import measure_title
from workbench.ui.components.choice import preference
from workbench.ui.components.messages import caption, show_html, without_flags
from workbench.ui.components.panels import section, show_figure, toolbar
from workbench.ui.components.session import memo, tied, workspace

_MEANINGS = {
    "right": "A reply is right only if every labelled field is. F1 gives credit for each field.",
    "f1": "F1 scores field by field. It is 100% when no field is wrong, missing or made up.",
    "f1_as_parsed": "The mean of each input's own F1, where an invalid reply is scored as it was parsed.",
    "precision": "Precision is the share of the fields that the model gave which are right.",
    "recall": "Recall is the share of the expected fields that the model got right.",
}


def show_verdict(report: Report, default_measure: str) -> Report:
    """Say which variant is better. Returns the report on the measure that the user chose."""
    measures = [*MEASURES, *OUTCOME_MEASURES] if report.is_labelled else list(OUTCOME_MEASURES)
    options = {name: f"Compare on: {measure_title(name)}" for name in measures}
    with st.container(border=True, gap="xxsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            sentences = st.container(gap="xxsmall")
            chosen = workspace().experiments.bind("measure")
            measure = preference("Compare on", options, chosen, default_measure, width=270)
        report = memo("on-measure", (report, measure), partial(replace, report, measure=measure))
        with sentences:
            if differences := memo("differences", report.variants, partial(_differences, report)):
                show_html(f'<p class="wb-finding">{differences}</p>')
            show_html(display.verdict_html(report))
            if meaning := _MEANINGS.get(measure):
                caption(meaning)
        for note in report.notes:
            caption(without_flags(note))
    return report


def _differences(report: Report) -> str:
    """Without right answers the verdict is only about validity, so this comes first."""
    if report.is_labelled or len(report.variants) < 2:
        return ""
    rows = grid_rows(report)
    differing = [row for row in rows if row.variants_differ]
    return f"Answers differ on {len(differing):,} of {count(len(rows), 'input')}" if differing else ""


def show_statistics(report: Report) -> None:
    intervals = "in the script" if any(each.scripted for each in report.variants) else "with 95% intervals"
    has_scores = any(variant.by_input for variant in report.variants)
    left, right = st.columns(2, border=True) if has_scores else (st.container(border=True), None)
    with left:
        if has_scores:
            section("Is it right?", intervals)
            show_html(display.accuracy_table(report))
            caption("Precision counts the fields given, recall the fields expected, and F1 combines them.")
        section("Does it fit the schema?", intervals)
        show_html(display.outcome_table(report))
    if right:
        with right:
            section("Which fields are right?", "the lowest score first")
            show_html(fields := display.field_table(report))
            if "as parsed" in fields:
                caption("“As parsed” scores invalid replies too, by the values that could be read in them.")
            if losses := display.losses_html(report):
                section("Where did the points go?", "and what to try")
                show_html(losses)
        with st.container(border=True):
            _slices(report)
            show_html(f'<div class="wb-stack">{display.details_html(report)}</div>')
    left, right = st.columns(2, border=True)
    with left:
        _spending(report)
    with right:
        _distribution(report)


def _spending(report: Report) -> None:
    with toolbar():
        section("What does it take?", "failures included")
        st.caption("Runs a month", width="content")
        volume = st.number_input(
            "Runs a month",
            1,
            10**12,
            step=10_000,
            label_visibility="collapsed",
            width=110,
            **tied(workspace().experiments.bind("monthly_runs")),
        )
    show_html(display.spending_table(report, volume))
    if plot := cost_plot(report.variants, report.measure):
        show_html(plot)


def _slices(report: Report) -> None:
    cases = list(report.variants[0].cases.values())
    columns = memo("slicing-columns", report.variants, partial(slicing_columns, cases))
    with toolbar():
        section("In detail", "the worst first")
        if not columns:
            return
        options = {name: f"Slice by: {name}" for name in columns}
        by = preference("Slice by", options, workspace().experiments.bind("slice_by"), None, width=240)

    def table() -> str:
        return display.slices_html(
            replace(report, variants=[replace(each, by=by) for each in report.variants])
        )

    show_html(memo("slices", (report, by), table))


def _distribution(report: Report) -> None:
    # These import pandas and Plotly, which the grid need not wait for.
    from workbench.evaluation.frames import field_values
    from workbench.replaying.failures import field_name
    from workbench.replaying.figures import field_values_figure

    values = memo("values", report.variants, partial(field_values, report.variants))
    with toolbar():
        section("Values", "what the model answered")
        if values.empty:
            caption("No run gave a valid value.")
            return
        kinds = values.groupby("path", sort=False)["value"].nunique()
        default = next(iter(kinds[kinds.between(2, 12)].index), None)  # Free text would make a poor chart.
        options = {str(path): field_name(str(path)) for path in kinds.index}
        path = preference("Field", options, workspace().experiments.bind("field"), default, width=220)
    show_figure(field_values_figure(values, path), key="values")
