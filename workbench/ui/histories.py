"""Open the user's history, and the sample history that pages show while it is empty."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

import streamlit as st

from workbench.examples import recorded_runs
from workbench.history.store import Filters, History


@st.cache_resource(show_spinner=False)
def history() -> History:
    return History()


def recordings() -> History:
    """The shipped recordings in a history of their own, so that they never mix with the user's runs."""
    return _recordings()[0]


@st.cache_resource(show_spinner=False)
def _recordings() -> tuple[History, TemporaryDirectory[str]]:
    folder = TemporaryDirectory(prefix="workbench-")  # Removed when the app ends.
    recorded = History(Path(folder.name) / "recordings.sqlite")
    recorded.add(*recorded_runs())
    return recorded, folder


def version(store: History, **filters: Unpack[Filters]) -> str:
    """A cache key that changes whenever a run that matches the filters is added or deleted."""
    return f"{store.count(**filters)} {[row.id for row in store.search(limit=1, **filters)]}"
