"""History: every run, searchable. Any one opens in Inspect or the Playground."""

import streamlit as st

from workbench.analysis.recorded import CREDIT
from workbench.ui import histories
from workbench.ui.components.messages import heading, message
from workbench.ui.history.detail import show_detail
from workbench.ui.history.listing import choose_filters, choose_run, offer_deletion, offer_export
from workbench.ui.navigation import go_to


def show() -> None:
    heading("History", "Every run from the app and the command line, with its recipe, replies and traces.")
    is_own = histories.history().count() > 0
    if not is_own:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            message(
                "info", "You have no runs yet, so these are the recordings that ship with the app.", CREDIT
            )
            if st.button("Send your first", type="primary", icon=":material/play_circle:"):
                go_to("playground")
    store = histories.history() if is_own else histories.recordings()
    with st.container(horizontal=True, gap="xsmall"):
        filters = choose_filters(store)
        total = store.count(**filters)
        offer_export(store, filters, total)
        if is_own:
            offer_deletion(store, filters, total)
    left, right = st.columns([5, 6], gap="medium")
    with left:
        chosen = choose_run(store, filters, total)
    if chosen:
        with right:
            show_detail(store, chosen, can_delete=is_own)
