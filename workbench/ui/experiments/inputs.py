"""The table of inputs: the recipe's own, typed, or read from a file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import streamlit as st

from workbench.core.attachments import MAX_BYTES, Attachment, as_written
from workbench.core.values import dump
from workbench.endpoints.demo import RECORDED_RECIPES
from workbench.errors import InputError
from workbench.files.datasets import read_inputs
from workbench.files.folder import find_files, short_path
from workbench.files.labels import can_hold_labels
from workbench.files.records import Note
from workbench.history.labels import default_file
from workbench.paths import user_folder
from workbench.recipes.attaching import attach_all, require_attached
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import typed_rows
from workbench.render.grid import summary
from workbench.render.markup import escape, table
from workbench.ui import histories
from workbench.ui.components.cache import memo
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, message
from workbench.ui.components.panels import section, toolbar
from workbench.ui.components.session import tied
from workbench.ui.components.upload import readable, take_upload
from workbench.ui.components.views import show_html
from workbench.ui.workspace.experiments import FROM_FILE, OWN, SOURCES, TYPED, ExperimentsState
from workbench.ui.workspace.section import Binding
from workbench.ui.workspace.user_file import UserFile

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson", ".parquet")
_MAX_MEGABYTES = 200
_SHOWN_ROWS, _SHOWN_COLUMNS = 5, 6


def inputs_source(state: ExperimentsState, recipe: Recipe) -> str:
    usual = FROM_FILE if recipe.name in RECORDED_RECIPES else OWN if recipe.inputs else TYPED
    return state.inputs_from or usual


def edit_inputs(state: ExperimentsState, recipe: Recipe) -> Sequence[Mapping[str, Any]]:
    with toolbar():
        section("Inputs", "Every variant gets each of them")
        kept = tied(state.bind("inputs_from", inputs_source(state, recipe)))
        kind = st.segmented_control("Inputs", SOURCES, required=True, label_visibility="collapsed", **kept)
    if kind == TYPED:
        text = code_editor(
            "Typed inputs",
            state.bind("typed_inputs"),
            height=170,
            placeholder="One input a line",
            show_label=False,
        )
        caption('To measure accuracy, write a line as {"input": "…", "expected.FIELD": …}.')
        return _with_attachments(state, recipe, typed_rows(recipe, text), ask=True)
    if kind == FROM_FILE:
        return dataset_rows(state, recipe)
    if recipe.inputs:
        _preview(recipe.inputs)
    else:
        caption("This recipe has no example inputs.")
    return _with_attachments(state, recipe, recipe.inputs, ask=True)


def dataset_rows(state: ExperimentsState, recipe: Recipe) -> Sequence[Mapping[str, Any]]:
    """Let the user choose or upload a file, and return its rows."""
    if rows := _from_file(state, recipe):
        _preview(rows)
    return _with_attachments(state, recipe, rows, ask=not (state.inputs_file and state.inputs_file.path))


def _with_attachments(
    state: ExperimentsState, recipe: Recipe, rows: Sequence[Mapping[str, Any]], *, ask: bool
) -> Sequence[Mapping[str, Any]]:
    """With `ask`, the rows' files are uploaded too. A dataset on disk has its files beside it instead."""
    if not (rows and recipe.prompt.attachment_columns):
        return rows
    history, cells = histories.history(), dict[str, str]()

    def keep(name: str, content: bytes) -> None:
        history.add_attachment(file := Attachment.from_bytes(content, name))
        state.attachments = state.attachments | {name: str(file)}

    def find(cell: str) -> Attachment | None:
        name = PureWindowsPath(cell.strip()).name  # A browser does not say which folder a file is from.
        if ask and cells.setdefault(name, cell) != cell and name in state.attachments:
            raise InputError(
                f"Two inputs name a file {name} in different folders. Choose the dataset by its path."
            )
        uploaded = state.attachments.get(name) if ask else None
        return history.attachment(uploaded or cell)

    if ask:
        label = "The images and PDFs that these inputs name"
        take_upload(label, keep, max_megabytes=MAX_BYTES // 1_000_000, many=True)
    rows = attach_all([recipe], rows, find)
    for row in rows if ask else ():
        require_attached(recipe, row)
    return rows


def _from_file(state: ExperimentsState, recipe: Recipe) -> Sequence[Mapping[str, Any]]:
    _choose_file(state)
    names, file = variables(recipe), state.inputs_file
    if file is None and recipe.name in RECORDED_RECIPES:
        caption("Until you choose a file, the bundled booking dataset is used.")
        return read_inputs(RECORDED_RECIPES[recipe.name].example)
    if file is None:
        caption(
            f"CSV, TSV, xlsx or JSON Lines, with a column for {', '.join(names) or 'input'}. "
            "Right answers go in columns named expected or expected.FIELD."
        )
        return []

    def read() -> tuple[list[dict[str, Any]], list[Note]]:
        notes: list[Note] = []
        rows = read_inputs(
            file.open(), name=file.name, variables=names, encoding=encoding, on_note=notes.append
        )
        return rows, notes

    with readable(file, state.bind("inputs_encoding")) as encoding:
        rows, notes = memo("inputs", (file.version, names, encoding), read)
    for note in notes:
        message("info", str(note))
    is_writable = file.path and can_hold_labels(Path(file.path))
    labels = "that file" if is_writable else short_path(default_file(recipe.name))
    caption(f"Read from {file.name}. Labels that you add will be saved in {labels}.")
    return rows


def _choose_file(state: ExperimentsState) -> None:
    def use_path(typed: str | None) -> None:
        path = user_folder() / os.path.expanduser((typed or "").strip().strip("\"'"))  # noqa: PTH111
        state.inputs_file = UserFile.at_path(path) if typed else None

    def use_upload(name: str, content: bytes) -> None:
        state.inputs_file = UserFile.uploaded(name, content)

    chosen = (
        short_path(Path(state.inputs_file.path)) if state.inputs_file and state.inputs_file.path else None
    )
    paths = dict.fromkeys([*map(short_path, find_files("datasets", _SUFFIXES)), *filter(None, [chosen])])
    with toolbar():
        tie = tied(Binding("dataset", chosen, use_path))
        st.selectbox(
            "Dataset",
            list(paths),
            None,
            placeholder="Choose a file, or type its path",
            accept_new_options=True,
            **tie,
        )
    take_upload("Or upload a table of inputs", use_upload, max_megabytes=_MAX_MEGABYTES)


def _preview(rows: Sequence[Mapping[str, Any]]) -> None:
    shown = list(map(as_written, rows[:_SHOWN_ROWS]))
    columns = list(dict.fromkeys(name for row in shown for name in row))[:_SHOWN_COLUMNS]
    cells = ((row.get(name, "") for name in columns) for row in shown)
    show_html(table(columns, ([escape(_cell_text(cell), 110) for cell in line] for line in cells), len(rows)))


def _cell_text(cell: Any) -> str:
    if isinstance(cell, dict):
        return summary(cell)
    return cell if isinstance(cell, str) else dump(cell)
