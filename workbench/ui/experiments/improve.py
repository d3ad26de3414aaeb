"""Improve: search for a better version of the working recipe, and adopt it."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from workbench.core.words import count
from workbench.optimization.api import SearchJob
from workbench.optimization.plan import SearchPlan, describe_search, plan_search
from workbench.optimization.result import (
    TRIALS_CAVEAT,
    Optimization,
    changes_view,
    trials_table,
    verdict_view,
)
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.render.markup import fold
from workbench.scoring.verdicts import measure_title
from workbench.ui import histories
from workbench.ui.components.messages import caption, message, show_html, without_flags
from workbench.ui.components.panels import section, show_figure, toolbar
from workbench.ui.components.session import action, fragment, memo, tied, workspace
from workbench.ui.experiments.jobs import job_form, recipe_to_start, show_progress
from workbench.ui.labels.dataset import current_labels
from workbench.ui.workspace.experiments import VERSIONS
from workbench.ui.workspace.inputs import InputRows

_MEASURES = ("f1", "right", "precision", "recall")


def show_improve() -> None:
    search = SearchJob.find(workspace().experiments.improve.search_id)
    if search and not search.finished:
        _show_progress(search)
        return
    if search and search.search.plan.recipe.name != workspace().recipe.name:
        search = None  # Its result is shown again when its own recipe is open.
    with st.container():  # Drawn even when empty, so that the form below keeps its place.
        if search and search.result:
            _show_result(search.result)
        elif search:
            message("error", f"The search ended early. {search.error}", "Its finished runs are kept.")
    _show_form(search)


def _show_form(earlier: SearchJob | None) -> None:
    ws = workspace()
    state = ws.experiments.improve
    purpose = "Search for a better recipe, and test it on inputs that it never saw."
    with job_form("Improve", purpose) as (inputs, labelled):
        with st.container(horizontal=True, wrap=False, gap="xsmall"):
            # No minimum here: the browser would keep a lower number to itself, and the old one would be used.
            st.number_input("Budget, in requests", step=100, **tied(state.bind("budget")))
            st.selectbox("Measure", _MEASURES, format_func=measure_title, **tied(state.bind("measure")))
        hint = "Optional: a stronger model that rewrites the wording"
        st.text_input("Teacher", placeholder=hint, **tied(state.bind("teacher")))
        if recipe := recipe_to_start(labelled, has_model=not ws.model.is_demo(ws.recipe)):
            _offer_start(*_planned(recipe, inputs), earlier)


def _planned(recipe: Recipe, inputs: InputRows) -> tuple[SearchPlan, str, list[str]]:
    """The search, its id, and the estimate of its cost."""
    ws = workspace()
    state, connection = ws.experiments.improve, ws.model.connection

    def planned() -> tuple[SearchPlan, str, list[str]]:
        plan = plan_search(
            recipe,
            inputs.rows,
            connection,
            budget=state.budget,
            measure=state.measure,
            teacher=state.teacher.strip() or None,
            path=inputs.dataset,
        )
        return plan, plan.id, describe_search(plan)

    dataset = current_labels().version([recipe.name]), inputs
    return memo(
        "search", (digest(recipe), dataset, connection, state.budget, state.measure, state.teacher), planned
    )


def _offer_start(plan: SearchPlan, id_now: str, estimate: Sequence[str], earlier: SearchJob | None) -> None:
    state = workspace().experiments.improve
    for sentence in estimate:
        caption(sentence)
    for note in plan.notes:
        message("warning", note)
    label = "Start"
    if id_now == state.search_id:
        has_ended = earlier and earlier.result and not earlier.result.stopped
        label = "Run again" if has_ended else "Resume"
        cost = "The final test is sent again." if has_ended else "Only the rest is sent."
        caption(f"These are the last search's settings, so its trials are reused. {cost}")
    # The key changes with each search, so the second click of a double click does nothing.
    if st.button(label, key=f"search-{id(earlier)}", type="primary", width="stretch"):
        state.search_id = SearchJob(plan, histories.history()).start().id
        st.rerun()


@fragment(run_every=1)
def _show_progress(running: SearchJob) -> None:
    plan = running.search.plan
    used = min(running.search.used, plan.budget)
    show_progress(running, f"Improving {plan.recipe.name}", used / plan.budget)
    caption(f"{used:,} of at most {count(plan.budget, 'request')}. {running.search.doing}")
    if trials := tuple(running.search.trials):
        section("What was tried", TRIALS_CAVEAT)
        show_html(trials_table(trials, plan.measure))


def _show_result(result: Optimization) -> None:
    ws = workspace()
    show_html(verdict_view(replace(result, notes=list(map(without_flags, result.notes)))))
    with toolbar():
        if digest(result.recipe) == digest(result.start):
            caption("There is no change to adopt.")
        elif digest(result.recipe) == digest(ws.recipe_as_sent):
            caption("This is the working recipe now. Save it in the Playground.")
        else:
            st.button(
                "Adopt as a new version" if result.improved else "Adopt without proof",
                type="primary" if result.improved else "secondary",
                icon=":material/check:",
                on_click=action(_adopt, result),
            )
        if result.experiment_id:
            st.button(
                "See the final test",
                icon=":material/grid_on:",
                on_click=action(ws.experiments.show_started, result.experiment_id),
            )
    if result.recipe.learned_from != result.start.learned_from:
        caption(
            "The inputs that it learned from count in no later score or calibration of it. "
            "To calibrate it, label others."
        )
    if result.trials:
        section("What was tried", TRIALS_CAVEAT)
        show_figure(result.figure(), key="trials")
        show_html(fold("The trials by number", trials_table(result.trials, result.measure)))
    if changes := changes_view(result):
        show_html(changes)
    st.divider()


def _adopt(result: Optimization) -> None:
    ws = workspace()
    ws.use_version(result.recipe, "adopt the search's result")
    ws.experiments.versions.choose(result.recipe.name, digest(result.start), digest(result.recipe))
    ws.experiments.versions.measure, ws.experiments.view = result.measure, VERSIONS
