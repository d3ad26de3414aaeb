"""The form for a new experiment: its variants, inputs and repeats, and the number of requests."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from workbench.core.messages import EndpointError
from workbench.core.words import count
from workbench.endpoints.demo import NOT_RECORDED, RECORDED_NOTE, RECORDED_RECIPES
from workbench.errors import InputError
from workbench.history.codec import design_digest
from workbench.recipes.bundled import bundled_names
from workbench.recipes.lint import require_sendable
from workbench.render.markup import quiet
from workbench.running.connection import Connection, model_names
from workbench.running.experiment import Experiment, Variant
from workbench.running.jobs import find_job
from workbench.running.send import prepare
from workbench.scoring.verdicts import power_note
from workbench.ui.components.cache import memo
from workbench.ui.components.connection import connection_control
from workbench.ui.components.messages import caption, guarded, message
from workbench.ui.components.panels import section, toolbar
from workbench.ui.components.session import tied, workspace
from workbench.ui.components.views import show_html
from workbench.ui.experiments.inputs import edit_inputs, inputs_source
from workbench.ui.experiments.sending import ask_for_model, start
from workbench.ui.experiments.variants import edit_variants, offer_variant
from workbench.ui.workspace.experiments import FROM_FILE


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
    is_from_file = inputs_source(state, ws.recipe) == FROM_FILE
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        name = st.text_input("Name", max_chars=80, placeholder="Optional", **tied(state.bind("name")))
        tie = tied(state.bind("repeats", 1 if is_from_file else 4))
        repeats = st.number_input("Repeats", 1, 1000, width=120, help="Runs of each input.", **tie)
    if not variants or not rows:
        caption("Fix the error above." if not variants else "Give at least one input.")
        st.button("Start", type="primary", disabled=True, width="stretch")
        return
    title = (name or "").strip() or ws.recipe.name
    file = state.inputs_file if is_from_file else None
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
    if not model_names(experiment.recipes) and ws.recipe.name not in bundled_names():
        ask_for_model()
        return
    if not model_names(experiment.recipes):
        _about_demo(experiment)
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


def _about_demo(experiment: Experiment) -> None:
    """Raises if the demo model cannot answer, so that Start is not offered."""
    if not any(recipe.name in RECORDED_RECIPES for recipe in experiment.recipes):
        message(
            "warning", "The demo model plays scripted replies.", "To test a prompt, choose one under Model."
        )
        return
    try:
        memo("recorded", design_digest(experiment), lambda: prepare(experiment, Connection()))
    except InputError as error:
        if isinstance(error.__cause__, EndpointError):
            raise InputError(f"{NOT_RECORDED} To send it, choose a real model under Model, above.") from None
        raise
    caption(RECORDED_NOTE)


def _warnings(experiment: Experiment) -> list[str]:
    """Raises for a mistake that would waste the requests, such as a misspelt column of right answers."""
    findings = dict.fromkeys(map(str, require_sendable(experiment.recipes, experiment.rows)))
    return [*filter(None, [experiment.duplicates_note]), *list(findings)[:5]]
