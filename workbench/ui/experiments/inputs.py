"""The table of inputs: the recipe's own, typed, or uploaded."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

import streamlit as st

from workbench.core.values import dump
from workbench.files.datasets import read_inputs
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import typed_rows
from workbench.render.markup import escape, table
from workbench.ui import state
from workbench.ui.components.cache import memo
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption
from workbench.ui.components.panels import section
from workbench.ui.components.views import show_html

_OWN, _TYPED, _FILE = "The recipe's own", "Typed", "From a file"
_UPLOAD = "_inputs-upload"  # In memory only, but kept over a change of page.
_SHOWN_ROWS, _SHOWN_COLUMNS = 5, 6


def edit_inputs(recipe: Recipe) -> Sequence[Mapping[str, Any]]:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        section("Inputs", "Every variant gets each of them")
        kept = state.kept("experiments.inputs", _OWN if recipe.inputs else _TYPED)
        kind = st.segmented_control(
            "Inputs", (_OWN, _TYPED, _FILE), required=True, label_visibility="collapsed", **kept
        )
    if kind == _TYPED:
        text = code_editor(
            "Typed inputs",
            state.binding("experiments.typed", ""),
            height=170,
            placeholder="One input a line",
            show_label=False,
        )
        caption('To measure accuracy, write a line as {"input": "…", "expected.FIELD": …}.')
        return typed_rows(recipe, text)
    rows = recipe.inputs if kind == _OWN else _uploaded(recipe)
    if rows:
        _preview(rows)
    elif kind == _OWN:
        caption("This recipe has no example inputs.")
    return rows


def _uploaded(recipe: Recipe) -> Sequence[Mapping[str, Any]]:
    def take() -> None:
        file = st.session_state["inputs-file"]
        st.session_state[_UPLOAD] = file and (file.file_id, file.name, file.getvalue())

    st.file_uploader("Table of inputs", key="inputs-file", on_change=take, label_visibility="collapsed")
    names = variables(recipe)
    if not st.session_state.get(_UPLOAD):
        caption(
            f"CSV, TSV, xlsx or JSON Lines, with a column for {', '.join(names) or 'input'}. "
            "Columns named expected or expected.FIELD measure accuracy."
        )
        return []
    id, name, content = st.session_state[_UPLOAD]
    rows = memo("inputs", (id, names), lambda: read_inputs(BytesIO(content), name=name, variables=names))
    caption(f"Read from {name}.")
    return rows


def _preview(rows: Sequence[Mapping[str, Any]]) -> None:
    shown = rows[:_SHOWN_ROWS]
    columns = list(dict.fromkeys(name for row in shown for name in row))[:_SHOWN_COLUMNS]
    cells = ((row.get(name, "") for name in columns) for row in shown)
    lines = ([escape(cell if isinstance(cell, str) else dump(cell), 110) for cell in line] for line in cells)
    show_html(table(columns, lines, len(rows)))
