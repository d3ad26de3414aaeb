"""The ways to add inputs, and the editors of the one that is open."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from workbench.core.attachments import MAX_BYTES, attached, attachment_name, documents_in
from workbench.core.values import dump
from workbench.errors import InputError
from workbench.files.datasets import dataset_path
from workbench.files.folder import file_version, find_files, short_path
from workbench.paths import user_folder
from workbench.recipes.editor_texts import cell_text
from workbench.recipes.prompt import variables
from workbench.recipes.rows import as_row, typed_rows
from workbench.recipes.versions import lineage
from workbench.render.markup import code, escape, fold, quiet
from workbench.render.thumbnail import thumbnail
from workbench.ui import histories
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, guarded, message, plain, show_html, toast
from workbench.ui.components.panels import toolbar
from workbench.ui.components.session import action, dialog, memo, workspace
from workbench.ui.components.upload import readable, take_uploads
from workbench.ui.labels.dataset import current_labels
from workbench.ui.workspace.inputs import (
    TABLE_SUFFIXES,
    InputRows,
    add_files,
    current_inputs,
    own_inputs,
    read_all,
    read_table,
    table_file,
)
from workbench.ui.workspace.section import Binding
from workbench.ui.workspace.sheet import Input, Inputs

NO_INPUTS = InputRows(ids=(), rows=())


def input_rows() -> InputRows:
    """They are read again only when they change. If the table cannot be read, that is shown here."""
    ws, history = workspace(), histories.history()
    inputs, recipe = current_inputs(ws), ws.recipe
    with guarded():
        rows = _table_rows(inputs) if inputs.table else None
        own = [(each.id, each.cells, each.texts) for each in inputs.own]
        version = own, rows, variables(recipe), recipe.prompt.attachment_columns
        return memo("inputs", version, partial(read_all, inputs.own, rows, recipe, history))
    if inputs.table:
        label = plain(f"Remove {Path(attachment_name(inputs.table)).name}")
        st.button(label, on_click=action(ws.sheet.replace_inputs, inputs, Inputs(own=inputs.own)))
    return NO_INPUTS


def _table_rows(inputs: Inputs) -> InputRows:
    assert inputs.table
    recipe, history = workspace().recipe, histories.history()
    read = partial(read_table, inputs, recipe, history)
    if dataset_path(inputs.table) is None:  # It is bundled.
        return memo("input-table", (inputs.table, variables(recipe)), read)
    file = memo("table-file", inputs.table, partial(table_file, inputs.table, history))
    with readable(file, inputs.bind("encoding")) as encoding:
        return memo("input-table", (file.version, variables(recipe), encoding), read)


def labelled_count(inputs: InputRows, *, with_queue: bool = False) -> int:
    labels, recipe = current_labels(), workspace().recipe
    counted = partial(labels.count_labelled, recipe, inputs.rows, inputs.dataset, with_queue=with_queue)
    return memo(f"labelled {with_queue}", (inputs, lineage(recipe), labels.version([recipe.name])), counted)


def add_inputs_button() -> None:
    if st.button("Add inputs", icon=":material/add:", key="pg-add"):
        _add_inputs()


@dialog("Add inputs", width="medium")
def _add_inputs() -> None:
    ws = workspace()
    take_uploads("Documents, or a table", _add_files, max_megabytes=MAX_BYTES // 1_000_000)
    columns = ", ".join(variables(ws.recipe)) or "input"
    caption(
        "Each PDF, Word, email, text or image file is one input, with its right answer in NAME.json. "
        f"A table has a column for {columns}, and right answers under expected or expected.FIELD."
    )
    text = code_editor("Or type or paste", ws.playground.bind("pasted_inputs"), height=130)
    with toolbar():
        is_whole = st.button("Add as one input", type="primary")
        is_list = st.button("Add each line as an input")
    if is_whole or is_list:
        if not text.strip():
            raise InputError("There is no text yet. Type or paste it above.")
        own_inputs(ws).add([as_row(ws.recipe, text)] if is_whole else typed_rows(ws.recipe, text))
        ws.playground.pasted_inputs = ""
        ws.sheet.choose(None)
        st.rerun()
    if path := st.selectbox(
        "Or use a table or a folder on this machine, which new labels are then saved in",
        [short_path(each) for each in find_files("datasets", TABLE_SUFFIXES)],
        index=None,
        placeholder="Choose a dataset, or type its path",
        accept_new_options=True,
    ):
        _use_path(user_folder() / os.path.expanduser(path.strip().strip("\"'")))  # noqa: PTH111
        st.rerun()
    before, example = current_inputs(ws), ws.sheet.example_dataset
    with toolbar():
        if st.button("Remove all inputs", type="tertiary", icon=":material/delete:"):
            ws.sheet.replace_inputs(before, Inputs(own=[Input()]))
            st.rerun()
        if example and before.table != example and st.button("Back to the example's inputs", type="tertiary"):
            ws.sheet.replace_inputs(before, Inputs(table=example))
            st.rerun()


def _use_path(path: Path) -> None:
    if not file_version(path):
        raise InputError(f"There is no file or folder at {path}. Check the path.")
    workspace().use_dataset(path)


def _add_files(files: Sequence[tuple[str, bytes]]) -> None:
    for note in add_files(workspace(), files, histories.history()):
        toast(str(note), icon="info")


def drop_zone() -> None:
    """While files are dragged over the page, the style sheet stretches it over all of it."""
    with st.container(key="pg-drop"):
        take_uploads("Drop documents or a table here", _add_files, max_megabytes=MAX_BYTES // 1_000_000)


def about_inputs(inputs: InputRows) -> None:
    sheet = workspace().sheet
    for note in inputs.notes:
        message("info", str(note))
    if sheet.removed is None:
        return
    news, label = "Removed. Their runs stay in the history.", "Bring the inputs back"
    if sheet.dropped is not None:
        now = current_inputs(workspace())
        ids = {each.id for each in now.own}
        kept_own = all(each.id in ids for each in sheet.removed.own)
        is_added = kept_own and sheet.removed.table in (None, now.table)
        news = "The files were added." if is_added else "The files took the place of the earlier inputs."
        label = "Undo adding them"
    with toolbar():
        caption(news)
        st.button(label, type="tertiary", icon=":material/undo:", on_click=action(sheet.undo_removal))


def remove_input(id: str) -> None:
    before = current_inputs(workspace())
    others = [each for each in before.own if each.id != id]
    after = before.model_copy(update={"own": others if others or before.table else [Input()]})
    workspace().sheet.replace_inputs(before, after)


def edit_input(id: str, row: Mapping[str, Any]) -> None:
    """An editor for each text of the user's own input. A table's row and a document are only shown."""
    recipe = workspace().recipe
    own = next((each for each in current_inputs(workspace()).own if each.id == id), None)
    texts = {}
    for name in variables(recipe):
        cell = row.get(name, "")
        if documents_in(cell) or (name in recipe.prompt.attachment_columns and cell):
            show_html("".join(map(_document, attached(cell))))
        elif name not in recipe.prompt.attachment_columns:
            texts[name] = cell
    if own is None:
        for name, cell in texts.items():
            show_html(f'<p class="pg-text wb-text">{quiet(name)} {escape(cell_text(cell), 20_000)}</p>')
        return
    names = list(texts)
    for some in (names[start : start + 3] for start in range(0, len(names), 3)):
        for column, name in zip(st.columns(len(some), gap="xsmall"), some, strict=True):
            cell = own.cells.get(name, texts[name] if name not in own.texts else "")
            text = own.texts.get(name, cell_text(cell))
            with column:
                code_editor(
                    name,
                    Binding(f"input.{id}.{name}", text, partial(_type, id, name)),
                    language="text" if isinstance(cell, str) else "yaml",
                    height=160 if text.count("\n") > 2 or len(text) > 300 else 62,
                    placeholder=f"Type or paste the text that fills {{{{ {name} }}}}",
                    show_label=len(names) > 1,
                )


def _type(id: str, name: str, text: str) -> None:
    for each in own_inputs(workspace()).own:
        if each.id == id:
            each.texts = each.texts | {name: text}


def _document(file: Any) -> str:
    name = attachment_name(file if isinstance(file, str) else dump(file))
    for document in documents_in(file):
        if document.text:
            return fold(name, code(document.text), aside="its text")
    return f'<p class="pg-file">{thumbnail(file, 32)}<b>{escape(name, 80)}</b></p>'
