"""Open the user's history, and notice when its runs change."""

from pathlib import Path
from typing import Unpack

import streamlit as st

from workbench.history.store import Filters, History
from workbench.paths import home


def history() -> History:
    return _history_of(home())


@st.cache_resource(show_spinner=False)
def _history_of(data_folder: Path) -> History:
    """One for each data folder, shared by all tabs."""
    return History()


def version(store: History, **filters: Unpack[Filters]) -> str:
    """A cache key that changes whenever a run that matches the filters is added or deleted."""
    return f"{store.count(**filters)} {[row.id for row in store.search(**filters | {'newest': 1})]}"
