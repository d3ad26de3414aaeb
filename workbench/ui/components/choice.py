"""A select box whose options come and go."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import streamlit as st

from workbench.core.values import printable
from workbench.ui import state


def choice(
    label: str, options: Mapping[str, str], name: str, default: str | None = None, **looks: Any
) -> str:
    """One of the keys of `options`, kept in the draft `name`. A choice that has gone gives the default."""
    kept = state.draft(name)
    chosen: str = kept if kept in options else default or next(iter(options))
    # The browser holds a choice by its label, so new labels need a new widget.
    tie = state.tied(f"{name}-{hash(tuple(options.items())):x}", chosen, partial(state.set_draft, name))
    st.selectbox(label, list(options), format_func=lambda option: printable(options[option]), **tie, **looks)
    return chosen
