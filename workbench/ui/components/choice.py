"""Select boxes whose options can change between reruns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from workbench.core.values import printable
from workbench.ui.components.session import tied
from workbench.ui.workspace.section import Binding


def choice(label: str, options: Mapping[str, str], binding: Binding[Any], **looks: Any) -> str | None:
    """The chosen key of `options`, or None if that option has gone. The caller then says so.

    The first option is stored when it is first shown, so a newer one cannot take its place.
    """
    chosen = next(iter(options)) if binding.value is None else binding.value
    binding.set(chosen)
    preference(
        label, {**options, chosen: options.get(chosen, "No longer available")}, binding, chosen, **looks
    )
    return chosen if chosen in options else None


def preference(
    label: str, options: Mapping[str, str], binding: Binding[Any], default: str | None = None, **looks: Any
) -> str:
    """For a way of viewing something, such as a measure. `default` applies if the choice has gone."""
    chosen: str = binding.value if binding.value in options else default or next(iter(options))
    # The browser remembers a choice by its label, so new labels need a new widget.
    name = f"{binding.name}-{hash(tuple(options.items())):x}"
    st.selectbox(
        label,
        list(options),
        format_func=lambda option: printable(options[option]),
        label_visibility="collapsed",
        **tied(replace(binding, name=name, value=chosen)),
        **looks,
    )
    return chosen
