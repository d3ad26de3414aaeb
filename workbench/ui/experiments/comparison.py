"""An experiment's verdict, rates, costs and values, with a column for each variant."""

from functools import partial

import pandas as pd
import streamlit as st

from workbench.analysis import compare
from workbench.analysis.failures import field_name
from workbench.analysis.figures import field_values_figure, rates_figure
from workbench.analysis.verdicts import measure_title
from workbench.core.words import count
from workbench.render.comparison import rate_table, spending_table
from workbench.ui.components.cache import memo
from workbench.ui.components.choice import preference
from workbench.ui.components.messages import caption, message
from workbench.ui.components.panels import finding, section, show_figure, toolbar
from workbench.ui.components.session import tied, workspace
from workbench.ui.components.views import show_html


def show_comparison(runs: pd.DataFrame, identity: object) -> None:
    """`identity` changes whenever `runs` does."""
    rates, values, accuracy = memo(
        "comparison",
        identity,
        lambda: (compare.rates(runs), compare.field_values(runs), compare.field_accuracy(runs)),
    )
    with st.container():
        _verdict(runs, identity, list(rates["measure"].unique()))
    left, right = st.columns(2, border=True)
    with left:
        is_scripted = runs["scripted"].any()
        section("Outcomes", "of the script" if is_scripted else "with 95% intervals; an input counts once")
        show_html(rate_table(rates.to_dict("records"), "measure", measure_title))
        if left_out := int((~runs["finished"]).sum()):
            caption(f"Left out: {count(left_out, 'run')} that ended in an endpoint error or were cancelled.")
    with right:
        show_figure(rates_figure(rates), key="rates")
    left, right = st.columns(2, border=True)
    with left:
        _spending(runs)
        if not accuracy.empty:
            section("Accuracy by field", "against the inputs' expected values")
            show_html(rate_table(accuracy.to_dict("records"), "path", field_name))
    with right:
        _distribution(values, has_accuracy=not accuracy.empty)


def _verdict(runs: pd.DataFrame, identity: object, measures: list[str]) -> None:
    if runs["scripted"].any():
        message("warning", "These replies are scripted, so they say nothing about any prompt or model.")
    elif runs["variant"].nunique() > 1:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False, border=True):
            sentences = st.container(gap="xsmall")
            options = {name: f"Compare on: {measure_title(name).lower()}" for name in measures}
            measure = preference(
                "Compare on", options, workspace().experiments.bind("measure"), "first_try", width=270
            )
        gaps = memo("differences", (identity, measure), partial(compare.differences, runs, measure))
        with sentences:
            for sentence, is_measured in zip(gaps["sentence"], gaps["inputs"] > 0, strict=True):
                verdict, _, evidence = sentence.partition(": ") if is_measured else (sentence, "", "")
                finding(verdict, evidence)


def _spending(runs: pd.DataFrame) -> None:
    with toolbar():
        section("For each usable value", "failures included")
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
    show_html(spending_table(compare.spending(runs, volume).to_dict("records"), volume))


def _distribution(values: pd.DataFrame, *, has_accuracy: bool) -> None:
    with toolbar():
        section("Values", "what the model answered")
        if values.empty:
            caption("No run gave a usable value.")
            return
        kinds = values.groupby("path", sort=False)["value"].nunique()
        default = next(iter(kinds[kinds.between(2, 12)].index), None)  # Free text would make a poor chart.
        options = {str(path): field_name(str(path)) for path in kinds.index}
        path = preference("Field", options, workspace().experiments.bind("field"), default, width=220)
    show_figure(field_values_figure(values, path), key="values")
    if not has_accuracy:
        caption("To measure accuracy too, give the inputs a column named expected or expected.FIELD.")
