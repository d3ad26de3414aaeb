"""The Playground page: the recipe on the left, its replies on the right."""

from importlib.resources import files

import streamlit as st

from workbench.render.theme import OUTCOME_COLOURS
from workbench.ui.components.connection import connection_control
from workbench.ui.components.messages import guarded
from workbench.ui.components.session import workspace
from workbench.ui.components.views import show_html
from workbench.ui.playground.advice import advice_for, show_advice
from workbench.ui.playground.attachments import with_files
from workbench.ui.playground.editors import instructions_and_schema
from workbench.ui.playground.files import toolbar
from workbench.ui.playground.groups import setting_groups
from workbench.ui.playground.replies import show_replies
from workbench.ui.playground.sending import batch, composer, is_sending, send_if_clicked
from workbench.ui.start.ways import show_start

_STYLE = files("workbench.ui.playground").joinpath("style.css").read_text(encoding="utf-8") + "".join(
    f'[class*="st-key-pg-run-{outcome}-"] {{ --tone: {colour}; }}'
    for outcome, colour in OUTCOME_COLOURS.items()
)


def show() -> None:
    st.html(f"<style>{_STYLE}</style>")
    show_start()
    work, page = with_files(workspace().draft.read()), workspace().playground
    left, right = st.columns([46, 54], gap="medium")
    right = right.container(key="pg-replies")
    with right.container(horizontal=True, vertical_alignment="center", wrap=False):
        show_html("<h1>Replies</h1>")
        connection_control(work.recipe.model.name)
    advice = advice_for(work)
    with right.container():
        send_if_clicked(work, next((each.blocker for each in advice if each.blocker), None))
    latest = batch(page.latest)
    with left.container(key="pg-recipe", gap="xsmall"):
        toolbar(work)
        with st.container(key="pg-editors", gap="xsmall"):
            instructions_and_schema(work)
            setting_groups(work)
        composer(work, is_busy=is_sending(latest))
    with right, guarded():
        show_advice(advice)
        show_replies(work, latest, batch(page.previous))
