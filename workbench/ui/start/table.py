"""From a table of examples to a recipe and a dataset, and on to the Playground or a search."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import streamlit as st

from workbench.core.cells import columns_of
from workbench.core.values import printable, shorten
from workbench.errors import InputError
from workbench.files.datasets import read_inputs
from workbench.files.folder import short_path
from workbench.files.records import Note
from workbench.recipes.tables import Columns, TableTask, choose_columns, keep_in_folder, make_task, task_name
from workbench.render.markup import code
from workbench.schema.describe import describe_schema
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, guarded, message, show_html, toast
from workbench.ui.components.panels import section, toolbar
from workbench.ui.components.session import action, memo, tied, workspace
from workbench.ui.components.upload import readable, take_upload
from workbench.ui.navigation import go_to
from workbench.ui.start.naming import named_anew
from workbench.ui.workspace.draft import Draft
from workbench.ui.workspace.experiments import IMPROVE
from workbench.ui.workspace.section import Binding
from workbench.ui.workspace.user_file import UserFile

_EXAMPLE = "message,team,urgent\nI was charged twice,billing,true"
_MAX_MEGABYTES = 200


def show() -> None:
    state = workspace().start
    if (file := state.table) is None:
        caption("CSV, xlsx or JSON Lines with a header: in each row an input, and the answer that you want.")
        ask_for_file("table", state.bind("table_text"), _EXAMPLE, state.use_table)
        return
    task = None
    with st.container(), guarded():
        task = _task(file)
    with toolbar():
        if task and st.button("Score a first prompt", type="primary", icon=":material/grid_on:"):
            _open(task)
            st.rerun()
        if task and st.button("Search for a better one", icon=":material/trending_up:"):
            _open(task)
            workspace().experiments.view = IMPROVE
            go_to("experiments")
        st.button("Use another table", type="tertiary", on_click=action(state.use_table, None))


def _task(file: UserFile) -> TableTask:
    state = workspace().start
    rows, notes = _read(file)
    guess, names = choose_columns(rows), list(columns_of(rows))
    columns = Columns(
        *(
            st.multiselect(label, names, format_func=printable, **tied(state.bind(field, list(default))))
            for label, field, default in (
                ("Columns that the model reads", "inputs", guess.inputs),
                ("Columns with the right answers", "answers", guess.answers),
            )
        )
    )
    identity = file.id, state.encoding, columns
    task = memo("table-task", identity, lambda: make_task(rows, columns, task_name(file.name)))
    section("The answer's fields", "inferred from the right answers. You can edit them in the Playground.")
    show_html(code(describe_schema(task.recipe.json_schema or {}).partition("\n")[2]))
    _, counted, *findings = task.notes  # The boxes above show the columns.
    caption(f"{shorten(file.name, 60)}: {counted}")
    for note in (*notes, *findings):
        message("info", str(note))
    return task


def _read(file: UserFile) -> tuple[list[dict[str, Any]], list[Note]]:
    def read() -> tuple[list[dict[str, Any]], list[Note]]:
        notes: list[Note] = []
        return read_inputs(file.open(), name=file.name, encoding=encoding, on_note=notes.append), notes

    with readable(file, workspace().start.bind("encoding")) as encoding:
        return memo("table", (file.id, encoding), read, "Reading the table…")


def _open(task: TableTask) -> None:
    ws = workspace()
    recipe_file, dataset = keep_in_folder(replace(task, recipe=named_anew(task.recipe)))
    ws.open_draft(Draft.from_file(recipe_file))
    ws.use_dataset(dataset)
    ws.start.use_table(None)
    ws.start.table_text = ""
    ws.start.close()
    toast(f"Saved {short_path(recipe_file)} and {short_path(dataset)}.")


def ask_for_file(noun: str, text: Binding[str], example: str, use: Callable[[UserFile], object]) -> None:
    take_upload(
        f"Upload the {noun}", lambda *file: use(UserFile.uploaded(*file)), max_megabytes=_MAX_MEGABYTES
    )
    pasted = code_editor("Or paste it", text, height=130, placeholder=example)
    if st.button(f"Read the pasted {noun}"):
        if not pasted.strip():
            raise InputError(f"Nothing is pasted yet. Paste the {noun} above, or upload it.")
        use(UserFile.uploaded(f"pasted-{noun}", pasted.encode(errors="replace")))
        st.rerun()
