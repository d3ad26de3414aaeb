"""Slow results, kept between reruns until their inputs change."""

from collections.abc import Callable
from typing import TypeVar

import streamlit as st

_Result = TypeVar("_Result")


def memo(name: str, identity: object, make: Callable[[], _Result], working_on: str = "") -> _Result:
    """Call `make` unless its last result had the same `identity`. A tab keeps one result for each name."""
    if not is_ready(name, identity):
        with st.spinner(working_on or "Working…", show_time=True):
            st.session_state[f"_memo-{name}"] = identity, make()
    result: _Result = st.session_state[f"_memo-{name}"][1]
    return result


def is_ready(name: str, identity: object) -> bool:
    return f"_memo-{name}" in st.session_state and st.session_state[f"_memo-{name}"][0] == identity
