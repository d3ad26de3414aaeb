"""Variants side by side."""

from collections.abc import Callable
from functools import partial
from math import isnan
from typing import Any

import pandas as pd
import streamlit as st

from workbench.analysis import compare
from workbench.analysis.failures import field_name
from workbench.analysis.figures import field_values_figure, rates_figure
from workbench.core.words import count
from workbench.render.markup import dollars, duration, escape, quiet, table
from workbench.ui import state
from workbench.ui.components.cache import memo
from workbench.ui.components.choice import choice
from workbench.ui.components.messages import caption, message
from workbench.ui.components.panels import finding, section, show_figure
from workbench.ui.components.views import show_html

_SPENDING: tuple[tuple[str, str, Callable[[float], str]], ...] = (
    ("Model calls", "calls", "{:.2f}".format),
    ("Tokens", "tokens", "{:,.0f}".format),
    ("Cost", "cost", dollars),
    ("Time, median (p50)", "p50", duration),
    ("Time, slow end (p95)", "p95", duration),
)


def show_comparison(runs: pd.DataFrame, identity: object) -> None:
    """`identity` changes whenever `runs` does."""
    rates, values, accuracy = memo(
        "comparison",
        identity,
        lambda: (compare.rates(runs), compare.field_values(runs), compare.field_accuracy(runs)),
    )
    variants = list(rates["variant"].unique())
    with st.container():
        _verdict(runs, identity, list(rates["measure"].unique()))
    left, right = st.columns(2, border=True)
    with left:
        is_scripted = runs["scripted"].any()
        section("Outcomes", "of the script" if is_scripted else "with 95% intervals; an input counts once")
        show_html(_rate_table(rates, "measure", variants, lambda name: _measure(name).capitalize()))
        if left_out := int((~runs["finished"]).sum()):
            caption(f"Left out: {count(left_out, 'run')} that the endpoint failed or that were cancelled.")
    with right:
        show_figure(rates_figure(rates), key="rates")
    left, right = st.columns(2, border=True)
    with left:
        _spending(runs)
        if not accuracy.empty:
            section("Accuracy by field", "against the inputs' expected values")
            show_html(_rate_table(accuracy, "path", variants, field_name))
    with right:
        _distribution(values, has_accuracy=not accuracy.empty)


def _measure(name: str) -> str:
    return compare.MEASURES[name].removeprefix("a ")


def _verdict(runs: pd.DataFrame, identity: object, measures: list[str]) -> None:
    if runs["scripted"].any():
        message("warning", "These replies are scripted, so they say nothing about any prompt or model.")
    elif runs["variant"].nunique() > 1:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False, border=True):
            sentences = st.container(gap="xsmall")
            options = {name: f"Compare on: {_measure(name)}" for name in measures}
            measure = choice(
                "Compare on",
                options,
                state.binding("experiments.measure"),
                "first_try",
                label_visibility="collapsed",
                width=270,
            )
        gaps = memo("differences", (identity, measure), partial(compare.differences, runs, measure))
        with sentences:
            for sentence, is_measured in zip(gaps["sentence"], gaps["inputs"] > 0, strict=True):
                verdict, _, evidence = sentence.partition(": ") if is_measured else (sentence, "", "")
                finding(verdict, evidence)


def _rate_table(rates: pd.DataFrame, by: str, variants: list[str], label: Callable[[str], str]) -> str:
    cells = {(row[by], row["variant"]): row for row in rates.to_dict("records")}
    names = list(rates[by].unique())
    lines = [
        [escape(label(name)), *(_rate(cells.get((name, variant))) for variant in variants)]
        for name in names[:40]
    ]
    return table(["", *variants], lines, len(names))


def _rate(row: dict[Any, Any] | None) -> str:
    if row is None:
        return quiet("–")
    interval = "" if isnan(row["low"]) else quiet(f"{row['low'] * 100:.0f}–{row['high']:.0%}")
    counts = f"{row['hits']:,} of {count(row['runs'], 'run')}, {count(row['inputs'], 'input')}"
    return f'<span class="wb-rate" title="{counts}"><b>{row["rate"]:.0%}</b> {interval}</span>'


def _spending(runs: pd.DataFrame) -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        section("For each usable value", "failures included")
        st.caption("Runs a month", width="content")
        volume = st.number_input(
            "Runs a month",
            1,
            10**12,
            step=10_000,
            label_visibility="collapsed",
            width=110,
            **state.kept("experiments.volume", 100_000),
        )
    spent = compare.spending(runs, volume).to_dict("records")
    measures = (*_SPENDING, (f"A month of {count(volume, 'run')}", "monthly_cost", dollars))
    lines = [[label, *(_figure(row, column, shown) for row in spent)] for label, column, shown in measures]
    show_html(table(["", *(row["variant"] for row in spent)], lines))


def _figure(row: dict[Any, Any], column: str, shown: Callable[[float], str]) -> str:
    if not isnan(row[column]):
        return f"<b>{shown(row[column])}</b>"
    if row["scripted"]:
        return quiet("scripted")
    if not row["usable"] and column != "monthly_cost":
        return quiet("no usable value")
    return quiet("price unknown" if "cost" in column else "unknown")


def _distribution(values: pd.DataFrame, *, has_accuracy: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        section("Values", "valid is not the same as right")
        if values.empty:
            caption("No run gave a usable value.")
            return
        kinds = values.groupby("path", sort=False)["value"].nunique()
        telling = next(iter(kinds[kinds.between(2, 12)].index), None)  # Free text makes a poor first chart.
        options = {str(path): field_name(str(path)) for path in kinds.index}
        path = choice(
            "Field",
            options,
            state.binding("experiments.field"),
            telling,
            label_visibility="collapsed",
            width=220,
        )
    show_figure(field_values_figure(values, path), key="values")
    if not has_accuracy:
        caption("To measure accuracy too, give the inputs a column named expected or expected.FIELD.")
