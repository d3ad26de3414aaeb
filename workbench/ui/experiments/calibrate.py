"""Calibrate: find which answers of the working recipe can go through unseen, and keep that recipe."""

from functools import partial

import streamlit as st

from workbench.calibration.job import CalibrationJob, plan_calibration, policy_path, stored_policy
from workbench.calibration.policy import Policy
from workbench.core.words import count
from workbench.endpoints.demo import RECORDED_RECIPES
from workbench.errors import InputError
from workbench.files.folder import file_version
from workbench.recipes.promise import why_void
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.ui import histories
from workbench.ui.components.messages import caption, guarded, message, toast, without_flags
from workbench.ui.components.panels import finding, section, show_figure
from workbench.ui.components.session import action, fragment, memo, tied, workspace
from workbench.ui.experiments.jobs import job_form, recipe_to_start, show_progress
from workbench.ui.labels.dataset import current_labels
from workbench.ui.playground.advice import show_void
from workbench.ui.workspace.inputs import InputRows

_PER = {"answer": "Whole answers", "field": "Single fields"}


def show_calibrate() -> None:
    ws = workspace()
    job = CalibrationJob.find(ws.labels.calibrate.job_id)
    if job and not job.finished:
        _show_progress(job)
        return
    if job and job.recipe.name != ws.recipe.name:
        job = None  # Its result is shown again when its own recipe is open.
    policy = None
    with st.container(), guarded():  # Drawn even when empty, so that the form below keeps its place.
        show_void()
        if job and job.error:
            lead = "" if job.policy else "The calibration ended early. "
            message("error", f"{lead}{without_flags(job.error)}", "Its finished runs are kept.")
        if policy := (job and job.policy) or _stored_policy():
            _show_policy(policy)
        elif ws.recipe.review and ws.recipe.review.promise and not why_void(ws.recipe_as_sent):
            message("info", ws.recipe.review.promise, "This is the working recipe's promise.")
    _show_form(job, is_calibrated=policy is not None)


def _stored_policy() -> Policy | None:
    """That of the working recipe, or else of the version that this tab calibrated last."""
    ws = workspace()
    state, version = ws.labels.calibrate, digest(ws.recipe_as_sent)
    if state.recipe_name == ws.recipe.name and not policy_path(version).exists():
        version = state.recipe_digest
    return memo(
        "stored-policy", (version, file_version(policy_path(version))), partial(stored_policy, version)
    )


def _show_form(earlier: CalibrationJob | None, *, is_calibrated: bool) -> None:
    ws = workspace()
    state = ws.labels.calibrate
    purpose = "Learn which answers can go through with no person looking."
    with job_form("Calibrate", purpose) as (inputs, labelled):
        st.selectbox("Accept or review", list(_PER), format_func=_PER.__getitem__, **tied(state.bind("per")))
        hint = "Optional: a stronger model, asked before a person"
        st.text_input("Second model", placeholder=hint, **tied(state.bind("second_model")))
        has_model = not ws.model.is_demo(ws.recipe) or ws.recipe.name in RECORDED_RECIPES
        if recipe := recipe_to_start(labelled, has_model=has_model):
            _offer_start(recipe, inputs, labelled, earlier, is_calibrated=is_calibrated)


def _offer_start(
    recipe: Recipe, inputs: InputRows, labelled: int, earlier: CalibrationJob | None, *, is_calibrated: bool
) -> None:
    ws = workspace()
    state = ws.labels.calibrate
    second_model = state.second_model.strip() or None
    labels = current_labels().version([recipe.name])
    planned = partial(plan_calibration, recipe, inputs.rows, histories.history())
    plan = memo("calibration", (digest(recipe), inputs, labels), planned)
    to_whom = "each model" if second_model else recipe.model.name
    caption(f"{plan.describe(to_whom)} You choose the error afterwards.")
    if 0 < state.max_percent < 100 and (shortfall := plan.shortfall(state.max_percent / 100)):
        message("warning", shortfall, "Label more inputs, or allow more error.")
    id = f"calibrate {digest(recipe)} {state.per} {second_model} {labelled}"
    # With no job, the app was stopped while it ran, unless its result is there.
    is_unfinished = not is_calibrated
    if earlier:
        is_unfinished = earlier.policy is None and (earlier.ended > 0 or earlier.is_resumed)
    can_resume = id == state.job_id and is_unfinished
    # The keys change with each job, so the second click of a double click does nothing.
    resume = can_resume and st.button(
        "Resume", key=f"resume-{hash(earlier)}", type="primary", width="stretch"
    )
    is_first = not (can_resume or is_calibrated)
    start = st.button(
        "Start" if is_first else "Start again",
        key=f"calibrate-{hash(earlier)}",
        type="primary" if is_first else "secondary",
        width="stretch",
        disabled=not plan.counted,
    )
    if start or resume:
        job = CalibrationJob(
            id, plan, ws.model.connection, histories.history(),
            per=state.per, second_model=second_model, resume=resume,
        )  # fmt: skip
        state.job_id, state.recipe_name, state.recipe_digest = job.start().id, recipe.name, digest(recipe)
        st.rerun()


@fragment(run_every=1)
def _show_progress(job: CalibrationJob) -> None:
    show_progress(job, f"Calibrating {job.recipe.name}", job.ended / job.size)
    caption(" ".join([f"{job.ended:,} of {count(job.size, 'run')}.", *job.messages[:1]]))


def _show_policy(found: Policy) -> None:
    ws = workspace()
    state = ws.labels.calibrate
    about = f"{count(found.inputs, 'labelled input')}, on {found.fitted.model.name}"
    section(f"Calibration of {found.fitted.name}", about)
    chart, side = st.columns([3, 2], gap="medium")
    verdict = side.container()
    side.number_input(
        "Most error allowed, in percent", step=0.5, format="%.1f", **tied(state.bind("max_percent"))
    )
    if not 0 < round(state.max_percent, 2) < 100:
        raise InputError("The error must be above 0 and below 100 percent.")
    policy = memo("policy", (found, state.max_percent), lambda: found.at(round(state.max_percent / 100, 6)))
    with chart:
        figure = memo("curve", policy, policy.figure).update_layout(height=320, margin={"b": 10})
        if clicked := show_figure(figure, key="curve", is_clickable=True):
            point = found.curve[clicked[0]["point_index"]]
            reached = found.reaching(point)
            state.max_percent = round(reached.max_error * 100, 1)
            if reached.accepted > point.share:
                toast("The least error that can be promised there lets more through as well.", icon="info")
            st.rerun()
    with verdict:
        finding(policy.verdict, "To accept more or fewer, change the error or click a point of the curve.")
    with side:
        for note in filter(None, (policy.chain_note, *policy.notes)):
            caption(without_flags(note))
        if digest(policy.recipe) == digest(ws.recipe_as_sent):
            message("success", "This is the working recipe now.", "Save it in the Playground.")
        elif policy.point:
            has_promise = ws.recipe.review and not why_void(ws.recipe_as_sent)
            if not has_promise and not policy_path(digest(ws.recipe_as_sent)).exists():
                lead = "The recipe has been edited since."
                message("warning", lead, "Keeping this goes back to the version that was calibrated.")
            keep = action(ws.use_version, policy.recipe, "keep the calibration")
            st.button("Keep this recipe", type="primary", icon=":material/check:", on_click=keep)
