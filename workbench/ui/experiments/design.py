"""A new experiment: variants × inputs × repeats, and what it will take."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

import streamlit as st

from workbench.core.words import count
from workbench.render.markup import quiet
from workbench.running.connection import model_names
from workbench.running.experiment import Experiment, Variant
from workbench.running.jobs import find_job
from workbench.ui import state
from workbench.ui.components.connection import connection_control, job_connection, with_connection
from workbench.ui.components.messages import caption, guarded, message
from workbench.ui.components.panels import section
from workbench.ui.components.views import show_html
from workbench.ui.experiments.inputs import edit_inputs
from workbench.ui.experiments.sending import start
from workbench.ui.experiments.shown import show_experiment
from workbench.ui.experiments.variants import edit_variants, offer_variant

_TICKET = "_next-experiment"


def show_design() -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, gap="xsmall"):
        section("Variants", f"of the working recipe, {state.recipe().name}")
        offer_variant()
        connection_control(state.recipe().model.name)
    base = None
    with st.container(), guarded():
        base = with_connection(state.recipe())
    variants = edit_variants(base or state.recipe())
    left, right = st.columns([2, 1])
    rows: Sequence[Mapping[str, Any]] = ()
    with left, guarded():
        rows = edit_inputs(state.recipe())
    with right, st.container(border=True, gap="xsmall"), guarded():
        _plan(variants if base else None, rows)


def _plan(variants: Sequence[Variant] | None, rows: Sequence[Mapping[str, Any]]) -> None:
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        name = st.text_input(
            "Name", max_chars=80, placeholder="Optional", **state.kept("experiments.name", "")
        )
        repeats = st.number_input("Repeats", 1, 1000, width=120, **state.kept("experiments.repeats", 4))
    if not variants or not rows:
        caption("Mend the error above." if not variants else "Give at least one input.")
        st.button("Start", type="primary", disabled=True, width="stretch")
        return
    id = st.session_state.setdefault(_TICKET, uuid4().hex)
    title = (name or "").strip() or state.recipe().name
    experiment = Experiment(id=id, name=title, variants=variants, rows=rows, repeats=repeats)
    fewest, most = experiment.request_range
    sizes = f"{count(len(variants), 'variant')} × {count(len(rows), 'input')} × {count(repeats, 'repeat')}"
    limit = f"At most {most:,}, with every retry and look-up" * (most > fewest)
    show_html(f'<p class="wb-figure">{count(fewest, "request")}</p><p>{sizes}</p><p>{quiet(limit)}</p>')
    if not model_names(experiment.recipes):
        message(
            "warning",
            "The demo model plays scripted replies.",
            "To test a prompt, choose a real model above.",
        )
    elif len(rows) < 10:
        caption("With so few inputs, only a large difference can be told from chance.")
    job_connection().check(experiment.recipes)
    # The key changes with each start, so a second click finds no button.
    if st.button("Start", key=f"start-{id}", type="primary", width="stretch"):
        if find_job(id) is None:
            start(experiment)
        show_experiment(id)
        del st.session_state[_TICKET]
        st.rerun()
