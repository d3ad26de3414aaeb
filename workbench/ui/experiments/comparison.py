"""An experiment's verdict, rates, costs and values, with a column for each variant."""

from functools import partial

import pandas as pd
import streamlit as st

from workbench.evaluation import compare
from workbench.render.comparison import accuracy_table, rate_table, spending_table
from workbench.render.markup import escape, fold, quiet
from workbench.replaying.failures import field_name
from workbench.replaying.figures import field_values_figure
from workbench.scoring.verdicts import FIELD_MEASURES, MEASURES, SCRIPTED, measure_title
from workbench.ui.components.cache import memo
from workbench.ui.components.choice import preference
from workbench.ui.components.messages import caption, message
from workbench.ui.components.panels import finding, section, show_figure, toolbar
from workbench.ui.components.session import tied, workspace
from workbench.ui.components.views import show_html

_MEANINGS = {
    "right": "A reply is right only if every labelled field is. F1 gives credit for each field.",
    "f1": "F1 scores field by field. It is 100% when no field is wrong, missing or made up.",
    "precision": "Precision is the share of the fields that the model gave which are right.",
    "recall": "Recall is the share of the expected fields that the model got right.",
}


def show_verdict(runs: pd.DataFrame, cache_key: object, first_measure: str | None) -> str:
    """Say which variant is better. Returns the measure that they are compared on."""
    default = compare.default_measure(runs)
    measures = [
        *(["right", *FIELD_MEASURES] if default == "right" else []),
        *(m for m in MEASURES if m != "right"),
    ]
    options = {name: f"Compare on: {measure_title(name)}" for name in measures}
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        sentences = st.container(gap="xxsmall")
        measure = preference(
            "Compare on",
            options,
            workspace().experiments.bind("measure"),
            first_measure or default,
            width=270,
        )
    with sentences:
        if runs["scripted"].any():
            message("warning", SCRIPTED)
        elif runs["variant"].nunique() == 1:
            [(name, figure)] = variant_figures(runs, measure).items()
            finding(f"{name}: {figure}", "There is no other variant to compare it with.")
        else:
            gaps = memo("differences", (cache_key, measure), partial(compare.differences, runs, measure))
            show_html(_findings(gaps, is_lower_better=measure in ("retried", "fallback", "failed")))
        if meaning := _MEANINGS.get(measure):
            caption(meaning)
    return measure


def _findings(gaps: pd.DataFrame, *, is_lower_better: bool) -> str:
    """The best variant's sentence, with the others folded below it."""
    sentences = gaps.sort_values("difference", ascending=is_lower_better, kind="stable")["sentence"].to_list()
    verdict, _, evidence = sentences[0].partition(": ") if gaps["inputs"].any() else (sentences[0], "", "")
    others = "".join(f"<p>{escape(sentence)}</p>" for sentence in sentences[1:])
    real = int(gaps["real"].sum())
    aside = f"{real} of the {len(gaps)} differences from the baseline {'is' if real == 1 else 'are'} real"
    rest = fold("The other variants", others, aside=aside) if others else ""
    return f'<p class="wb-finding">{escape(verdict)}</p><p>{quiet(evidence)}</p>{rest}'


def variant_figures(runs: pd.DataFrame, measure: str) -> dict[str, str]:
    """Each variant's result in words, such as "62% right"."""
    if measure in FIELD_MEASURES:
        frame, column, words = compare.accuracy(runs), measure, FIELD_MEASURES[measure]
    else:
        frame, column, words = compare.rates(runs, [measure]), "rate", measure_title(measure).lower()
    figures = {
        name: f"{share:.0%} {words}" for name, share in zip(frame["variant"], frame[column], strict=True)
    }
    return dict.fromkeys(runs["variant"], "no result") | figures


def show_statistics(runs: pd.DataFrame, cache_key: object) -> None:
    tallies = (compare.rates, compare.field_values, compare.accuracy, compare.field_accuracy)
    rates, values, accuracy, by_field = memo(
        "statistics", cache_key, lambda: [tally(runs) for tally in tallies]
    )
    left, right = st.columns(2, border=True) if not accuracy.empty else (st.container(border=True), None)
    with left:
        if not accuracy.empty:
            section("Is it right?")
            show_html(accuracy_table(accuracy.to_dict("records")))
            caption(f"{_MEANINGS['precision']} {_MEANINGS['recall']} F1 combines the two.")
        is_scripted = runs["scripted"].any()
        section("Does it fit the schema?", "in the script" if is_scripted else "with 95% intervals")
        show_html(rate_table(rates.to_dict("records"), "measure", measure_title))
    if right:
        with right:
            section("Which fields are right?", "with 95% intervals")
            show_html(rate_table(by_field.to_dict("records"), "path", field_name))
    left, right = st.columns(2, border=True)
    with left:
        _spending(runs)
    with right:
        _distribution(values)


def _spending(runs: pd.DataFrame) -> None:
    with toolbar():
        section("For each valid value", "failures included")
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


def _distribution(values: pd.DataFrame) -> None:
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
