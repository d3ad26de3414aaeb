"""A select box whose options can change between reruns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from workbench.core.values import printable
from workbench.ui.components.messages import toast
from workbench.ui.components.session import tied
from workbench.ui.workspace.section import Binding


def choice(
    label: str, options: Mapping[str, str], binding: Binding[Any], default: str | None = None, **looks: Any
) -> str:
    """The chosen key of `options`. It is stored when first shown, so a new first option cannot replace it."""
    chosen: str = binding.value if binding.value in options else default or next(iter(options))
    if chosen != binding.value:
        if binding.value is not None:
            toast(f"{label}: your earlier choice is no longer available. Showing {options[chosen]}.", "info")
        binding.set(chosen)
    # The browser remembers a choice by its label, so new labels need a new widget.
    name = f"{binding.name}-{hash(tuple(options.items())):x}"
    tie = tied(replace(binding, name=name, value=chosen))
    st.selectbox(label, list(options), format_func=lambda option: printable(options[option]), **tie, **looks)
    return chosen
