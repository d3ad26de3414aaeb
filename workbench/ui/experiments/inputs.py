"""The table of inputs: the recipe's own, typed, or uploaded."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from workbench.core.values import dump
from workbench.files.datasets import read_inputs
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import typed_rows
from workbench.render.markup import escape, table
from workbench.ui.components.cache import memo
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption
from workbench.ui.components.panels import section, toolbar
from workbench.ui.components.session import tied
from workbench.ui.components.upload import take_upload
from workbench.ui.components.views import show_html
from workbench.ui.workspace.experiments import ExperimentsState
from workbench.ui.workspace.user_file import UserFile

_OWN, _TYPED, _FILE = "The recipe's own", "Typed", "From a file"
_MAX_MEGABYTES = 200
_SHOWN_ROWS, _SHOWN_COLUMNS = 5, 6


def edit_inputs(state: ExperimentsState, recipe: Recipe) -> Sequence[Mapping[str, Any]]:
    with toolbar():
        section("Inputs", "Every variant gets each of them")
        kept = tied(state.bind("inputs_from", _OWN if recipe.inputs else _TYPED))
        kind = st.segmented_control(
            "Inputs", (_OWN, _TYPED, _FILE), required=True, label_visibility="collapsed", **kept
        )
    if kind == _TYPED:
        text = code_editor(
            "Typed inputs",
            state.bind("typed_inputs"),
            height=170,
            placeholder="One input a line",
            show_label=False,
        )
        caption('To measure accuracy, write a line as {"input": "…", "expected.FIELD": …}.')
        return typed_rows(recipe, text)
    rows = recipe.inputs if kind == _OWN else _from_file(state, recipe)
    if rows:
        _preview(rows)
    elif kind == _OWN:
        caption("This recipe has no example inputs.")
    return rows


def _from_file(state: ExperimentsState, recipe: Recipe) -> Sequence[Mapping[str, Any]]:
    def use(name: str, content: bytes) -> None:
        state.inputs_file = UserFile.uploaded(name, content)

    take_upload("Table of inputs", use, max_megabytes=_MAX_MEGABYTES)
    names, file = variables(recipe), state.inputs_file
    if file is None:
        caption(
            f"CSV, TSV, xlsx or JSON Lines, with a column for {', '.join(names) or 'input'}. "
            "Columns named expected or expected.FIELD measure accuracy."
        )
        return []
    rows = memo(
        "inputs", (file.version, names), lambda: read_inputs(file.open(), name=file.name, variables=names)
    )
    caption(f"Read from {file.name}.")
    return rows


def _preview(rows: Sequence[Mapping[str, Any]]) -> None:
    shown = rows[:_SHOWN_ROWS]
    columns = list(dict.fromkeys(name for row in shown for name in row))[:_SHOWN_COLUMNS]
    cells = ((row.get(name, "") for name in columns) for row in shown)
    lines = ([escape(cell if isinstance(cell, str) else dump(cell), 110) for cell in line] for line in cells)
    show_html(table(columns, lines, len(rows)))
