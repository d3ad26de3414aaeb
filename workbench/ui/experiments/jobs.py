"""What Improve and Calibrate share: the Playground's inputs beside a form, and a job's progress."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from workbench.core.words import count
from workbench.errors import InputError
from workbench.recipes.input_key import InputReader
from workbench.recipes.recipe import Recipe
from workbench.render.grid import input_name
from workbench.render.markup import escape, table
from workbench.running.jobs import Job
from workbench.ui.components.connection import connection_control
from workbench.ui.components.messages import guarded, message, show_html
from workbench.ui.components.panels import section, toolbar
from workbench.ui.components.session import workspace
from workbench.ui.playground.inputs import add_inputs_button, input_rows, labelled_count
from workbench.ui.workspace.inputs import InputRows

_PREVIEWED = 5


@contextmanager
def job_form(verb: str, purpose: str) -> Iterator[tuple[InputRows, int]]:
    """The block draws the settings. It gets the inputs, and how many of them are labelled."""
    recipe = workspace().recipe
    with toolbar():
        section(f"{verb} {recipe.name}", purpose)
        connection_control(recipe.model.name)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        inputs, reader = input_rows(), InputReader(recipe)
        labelled = labelled_count(inputs)
        with toolbar():
            where = " outside Review" if labelled_count(inputs, with_queue=True) > labelled else ""
            section(count(len(inputs.rows), "input"), f"as in the Playground, {labelled:,} labelled{where}")
            add_inputs_button()
        names = [[escape(input_name(reader.cells(row)), 140)] for row in inputs.rows[:_PREVIEWED]]
        show_html(table(["Input"], names, len(inputs.rows)))
    with right, st.container(border=True, gap="xsmall"), guarded():
        yield inputs, labelled


def recipe_to_start(labelled: int, *, has_model: bool) -> Recipe | None:
    """The working recipe with this tab's model. If something is missing, that is shown, and it is None."""
    ws = workspace()
    if not (labelled and has_model):
        need = "Choose a real model to start: open Model, above."
        message("info", need if labelled else "Add inputs with right answers, or label some.")
        st.button("Start", type="primary", disabled=True, width="stretch")
        return None
    if ws.draft.read().errors:
        raise InputError("The working recipe has an error. Correct it in the Playground first.")
    return ws.model.apply_to(ws.recipe)


def show_progress(job: Job, title: str, share_done: float) -> None:
    """Call it in a fragment. It reruns the page once the job has ended."""
    if job.finished:
        st.rerun()
    with toolbar():
        section(title, "It runs in the background, so you can change page or reload.")
        label = "Stopping…" if job.cancelled else "Stop"
        st.button(label, key="stop-job", icon=":material/stop:", on_click=job.cancel, disabled=job.cancelled)
    st.progress(min(share_done, 1.0))
