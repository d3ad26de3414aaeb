"""Open the user's history, and notice when its runs change."""

from typing import Unpack

import streamlit as st

from workbench.history.store import Filters, History


@st.cache_resource(show_spinner=False)
def history() -> History:
    return History()


def version(store: History, **filters: Unpack[Filters]) -> str:
    """A cache key that changes whenever a run that matches the filters is added or deleted."""
    return f"{store.count(**filters)} {[row.id for row in store.search(limit=1, **filters)]}"
