"""History: search every run, and open one in Inspect or the Playground."""

import streamlit as st

from workbench.examples import CREDIT
from workbench.ui import histories
from workbench.ui.components.messages import heading, message
from workbench.ui.components.panels import toolbar
from workbench.ui.components.session import workspace
from workbench.ui.history.detail import show_detail
from workbench.ui.history.listing import choose_filters, choose_run, offer_deletion, offer_export
from workbench.ui.navigation import go_to


def show() -> None:
    heading("History", "Every run from the app, the commands and the proxy, with its replies and traces.")
    is_own = histories.history().count() > 0
    if not is_own:
        with toolbar():
            message(
                "info", "You have no runs yet, so these are the recordings that ship with the app.", CREDIT
            )
            if st.button("Send your first", type="primary", icon=":material/play_circle:"):
                go_to("playground")
    store, state = histories.history() if is_own else histories.recordings(), workspace().history
    state.show_store(is_own=is_own)
    with toolbar():
        filters = choose_filters(store, state)
        total = store.count(**filters)
        offer_export(store, filters, total)
        if is_own:
            offer_deletion(store, state, filters, total)
    left, right = st.columns([5, 6], gap="medium")
    with left:
        chosen = choose_run(store, state, filters, total)
    if chosen:
        with right:
            show_detail(store, state, chosen, can_delete=is_own)
