"""The form for a new experiment: its variants, inputs and repeats, and the number of requests."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from workbench.analysis.verdicts import power_note
from workbench.core.words import count
from workbench.history.codec import design_digest
from workbench.recipes.lint import require_sendable
from workbench.render.markup import quiet
from workbench.running.connection import model_names
from workbench.running.experiment import Experiment, Variant
from workbench.running.jobs import find_job
from workbench.ui.components.cache import memo
from workbench.ui.components.connection import connection_control
from workbench.ui.components.messages import caption, guarded, message
from workbench.ui.components.panels import section, toolbar
from workbench.ui.components.session import tied, workspace
from workbench.ui.components.views import show_html
from workbench.ui.experiments.inputs import FROM_FILE, edit_inputs
from workbench.ui.experiments.sending import start
from workbench.ui.experiments.variants import edit_variants, offer_variant


def show_design() -> None:
    ws = workspace()
    cards = ws.experiments.cards_of(ws.draft.id)
    with toolbar():
        section(
            "Variants",
            f"of the working recipe, {ws.recipe.name}. Under More, a variant can differ in anything.",
        )
        offer_variant(cards)
        connection_control(ws.recipe.model.name)
    has_model = False
    with st.container(), guarded():
        has_model = bool(ws.model.apply_to(ws.recipe))
    variants = edit_variants(cards, ws.recipe, ws.model.apply_to if has_model else lambda recipe: recipe)
    left, right = st.columns([2, 1])
    rows: Sequence[Mapping[str, Any]] = ()
    with left, guarded():
        rows = edit_inputs(ws.experiments, ws.recipe)
    with right, st.container(border=True, gap="xsmall"), guarded():
        _plan(variants if has_model else None, rows)


def _plan(variants: Sequence[Variant] | None, rows: Sequence[Mapping[str, Any]]) -> None:
    ws = workspace()
    state = ws.experiments
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        name = st.text_input("Name", max_chars=80, placeholder="Optional", **tied(state.bind("name")))
        repeats = st.number_input("Repeats", 1, 1000, width=120, **tied(state.bind("repeats")))
    if not variants or not rows:
        caption("Fix the error above." if not variants else "Give at least one input.")
        st.button("Start", type="primary", disabled=True, width="stretch")
        return
    title = (name or "").strip() or ws.recipe.name
    file = state.inputs_file if state.inputs_from == FROM_FILE else None
    experiment = Experiment(
        id=state.next_id,
        name=title,
        variants=variants,
        rows=rows,
        repeats=repeats,
        dataset=file.path if file else None,
    )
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
    elif len(variants) > 1:
        caption(power_note(experiment.distinct_inputs, repeats, len(variants)))
    for warning in memo("lint", design_digest(experiment), partial(_warnings, experiment)):
        message("warning", warning)
    ws.model.connection.check(experiment.recipes)
    # The key changes with each start, so the second click of a double click does nothing.
    if st.button("Start", key=f"start-{experiment.id}", type="primary", width="stretch"):
        if find_job(experiment.id) is None:
            start(experiment)
        state.show_started(experiment.id)
        st.rerun()


def _warnings(experiment: Experiment) -> list[str]:
    """Raises for a mistake that would waste the requests, such as a misspelt column of right answers."""
    findings = dict.fromkeys(map(str, require_sendable(experiment.recipes, experiment.rows)))
    return [*filter(None, [experiment.duplicates_note]), *list(findings)[:5]]
