"""The model and temperature below the editors, and Send above the outputs."""

from typing import Any

import streamlit as st

from workbench.core.messages import EndpointError
from workbench.endpoints.demo import NOT_RECORDED
from workbench.errors import InputError
from workbench.evaluation.columns import ONE_INPUT, experiment_of
from workbench.recipes.versions import digest
from workbench.running.jobs import ExperimentJob, start_job
from workbench.running.send import SendMode, prepare
from workbench.ui import histories
from workbench.ui.components.connection import connection_control
from workbench.ui.components.messages import caption, guarded, message, toast
from workbench.ui.components.session import action, tied, workspace
from workbench.ui.labels.dataset import current_labels
from workbench.ui.playground import controls
from workbench.ui.playground.columns import compare_button, sent_recipe
from workbench.ui.workspace.inputs import InputRows, plays_script
from workbench.ui.workspace.sheet import MAX_REPEATS

_SCRIPTED_RUNS = 4  # The demo's scripts show another outcome in each.


def model_row() -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="pg-settings"):
        connection_control(workspace().recipe.model.name)
        compare_button()
        st.text("Temperature")
        options: dict[str, Any] = {"label_visibility": "collapsed", "placeholder": "Default", "width": 90}
        controls.number("model.temperature", step=0.1, format="%g", **options)


def running_job() -> ExperimentJob | None:
    ids = {each.experiment for each in workspace().sheet.sent_columns}
    return next((job for job in map(ExperimentJob.find, ids) if job and not job.finished), None)


def _repeats() -> int:
    if (chosen := workspace().sheet.repeats) is not None:
        return chosen
    return _SCRIPTED_RUNS if plays_script(workspace().recipe_as_sent) else 1


def send_buttons(inputs: InputRows) -> None:
    ws, job = workspace(), running_job()
    page, id = ws.playground, ws.playground.next_send
    is_busy = bool(job and ws.owns_job(job.id))  # A copied tab need not wait for the original's runs.
    with st.container(key="pg-stop", width="content"):  # Drawn even when empty, so that Send keeps its place.
        if job:
            stop_button(job)
    # An error in an editor does not disable Send: the edit that fixes it may arrive only with the click.
    st.button(
        f"Send {len(inputs.rows):,}" if len(inputs.rows) > 1 else "Send",
        key=f"send-{id}",
        type="primary",
        shortcut="Mod+Enter",
        disabled=is_busy,
        on_click=action(page.click_send, id, "reuse"),
    )
    with st.popover("Options", icon=":material/tune:", key="pg-icon-options"), st.container(width=320):
        # No limits here: the browser would keep a number out of range to itself, and send the old one.
        st.number_input("Runs of each input", step=1, **tied(ws.sheet.bind("repeats", _repeats())))
        st.text_input(
            "Name on Experiments", max_chars=80, placeholder="Optional", **tied(ws.sheet.bind("name"))
        )
        caption("An input is sent again only if its request, or what is done with a reply, has changed.")
        st.button(
            "Ask again for all",
            key=f"fresh-{id}",
            icon=":material/refresh:",
            disabled=is_busy,
            on_click=action(page.click_send, id, "fresh"),
        )


def stop_button(job: ExperimentJob) -> None:
    icon, key, stop = ":material/stop_circle:", f"stop-{job.id}", action(_stop, job)
    if workspace().owns_job(job.id):
        st.button("Stop", key=key, icon=icon, on_click=stop)
        return
    with st.popover("Stop…", icon=icon, key="stop-question"), st.container(width=300):
        message("warning", "Another tab started these runs.", "Stopping them here stops them there too.")
        st.button("Stop that tab's runs", key=key, on_click=stop)


def _stop(job: ExperimentJob) -> None:
    job.cancel()
    job.wait(1)


def send_if_clicked(inputs: InputRows, blocker: str | None) -> None:
    """Act on a click of Send. Streamlit may end a rerun early, so the click is cleared only at the end."""
    page = workspace().playground
    if page.send_click:
        with guarded():
            if blocker:
                toast(f"Nothing was sent. {blocker}", icon="block")
            else:
                _send(*page.send_click, inputs)
        page.send_click = None


def _send(id: str, mode: SendMode, inputs: InputRows) -> None:
    ws, history = workspace(), histories.history()
    sheet, connection, job = ws.sheet, ws.model.connection, running_job()
    if ExperimentJob.find(id) or (job and ws.owns_job(job.id)):
        return
    if not 1 <= (repeats := _repeats()) <= MAX_REPEATS:
        raise InputError(
            f"Nothing was sent. Runs of each input must be from 1 to {MAX_REPEATS:,}, not {repeats}."
        )
    working = ws.model.apply_to(ws.recipe)
    sheet.columns = [column for column in sheet.columns if column.applies_to(working)]
    recipes = [working, *(column.recipe_to_send(working, connection) for column in sheet.columns)]
    if ws.model.is_demo(ws.recipe) and not plays_script(working):
        repeats = 1  # One reply was recorded. Copies of it would look like runs that agree.
    options: dict[str, Any] = {"name": sheet.name.strip(), "repeats": repeats, "dataset": inputs.dataset}
    experiment = experiment_of(id, recipes, inputs.rows, history, current_labels(), **options)
    try:
        sending = prepare(experiment, connection, history, mode=mode)
    except InputError as error:
        if isinstance(error.__cause__, EndpointError) and ws.model.is_demo(ws.recipe):
            raise InputError(f"{NOT_RECORDED} To send it, choose a real model under Model.") from None
        raise
    before = sent_recipe(sheet.current)
    is_same = (
        before is not None and digest(before) == digest(working) and sheet.base_url == connection.base_url
    )
    if (
        sheet.current
        and is_same
        and not sending.to_send
        and history.latest_like(experiment) == sheet.current[0]
    ):
        toast(
            "Nothing has changed, so nothing was sent. To ask again, open Options beside Send.", icon="info"
        )
        return
    if before and sheet.base_url == connection.base_url:  # A new name alone is no edit to compare.
        is_same = digest(before.model_copy(update={"name": working.name})) == digest(working)
    has_replies = sheet.current and history.count(experiment=sheet.current.experiment, finished=True)
    job = start_job(experiment, history=history, connection=connection, prepared=sending)
    ws.claim_job(id)
    sheet.record(experiment, recipes, before if has_replies and (mode == "fresh" or not is_same) else None)
    sheet.base_url = connection.base_url
    if experiment.name != ONE_INPUT:
        ws.experiments.choose(id)
    job.wait(0.25)  # Quick replies then appear at once, with no flash of "waiting".
