"""The row of ways in, above the Playground's example and under "New or open", and their dialogs."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import streamlit as st

from workbench.core.attachments import MAX_BYTES, Attachment
from workbench.endpoints.demo import RECORDED_RECIPES
from workbench.errors import InputError
from workbench.recipes.recipe import Recipe
from workbench.recipes.tables import starter_recipe, task_name
from workbench.recipes.versions import recording_of
from workbench.render.markup import quiet
from workbench.running.connection import Connection
from workbench.schema.load import read_schema
from workbench.traffic.to_recipe import import_request
from workbench.ui import histories
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, show_html, toast
from workbench.ui.components.session import action, saving, workspace
from workbench.ui.components.upload import take_uploads
from workbench.ui.navigation import go_to
from workbench.ui.start import table
from workbench.ui.start.naming import name_after, named_anew
from workbench.ui.workspace.draft import Draft
from workbench.ui.workspace.inputs import add_files
from workbench.ui.workspace.user_file import UserFile

_STYLE = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
_CLASS = 'class Ticket(BaseModel):\n    team: Literal["billing", "support"]\n    urgent: bool'
_REQUEST = '{"model": "…", "messages": [{"role": "user", "content": "…"}]}'


class _Way(NamedTuple):
    label: str
    icon: str
    result: str


_WAYS = {
    "documents": _Way("Your documents", "description", "Extract data from them"),
    "reply": _Way("A broken reply", "build", "See what repairs it"),
    "schema": _Way("A schema or class", "data_object", "Get a prompt for it"),
    "request": _Way("A request", "send", "Edit it and send it again"),
    "table": _Way("A table of examples", "table", "Score and improve a prompt"),
    "log": _Way("A log", "receipt_long", "Find what goes wrong"),
}


def show_start() -> None:
    """The ways in are shown above the example until it is sent, or the user hides them."""
    ws = workspace()
    with st.container(key="start"):  # Drawn even when empty, so that the page below keeps its place.
        st.html(f"<style>{_STYLE}</style>")
        is_untouched = not (ws.sheet.current or ws.sheet.inputs or ws.playground.send_click or ws.draft.file)
        if recording_of(ws.recipe) and is_untouched and not ws.start.is_hidden:
            _strip()
        if way := ws.start.way:
            draw = {
                "documents": _from_documents,
                "schema": _from_schema,
                "request": _from_request,
                "table": table.show,
                "log": _from_log,
            }[way]
            title = f"Start from {_WAYS[way].label.lower()}"
            st.dialog(title, width="medium", on_dismiss=ws.start.close)(saving()(draw))()


def _strip() -> None:
    ws = workspace()
    with st.container(border=True, gap="xsmall", key="start-strip"):
        with st.container(horizontal=True, vertical_alignment="center", gap="small"):
            aside = quiet("Or press Send below, to try an example with a real model's recorded replies.")
            show_html(f'<div class="wb-heading"><h2>Start from what you have</h2>{aside}</div>')
            if st.button("See the example's results", type="tertiary", icon=":material/grid_on:"):
                ws.experiments.show_started(RECORDED_RECIPES[ws.recipe.name].example)
                go_to("experiments")
            st.button(
                "Hide",
                type="tertiary",
                icon=":material/close:",
                help="These choices stay under New or open.",
                on_click=action(ws.start.bind("is_hidden").set, True),
            )
        if offer_ways("strip"):
            st.rerun()


def offer_ways(place: str) -> bool:
    """True if one was chosen. The caller then reruns the whole page, which opens its dialog."""
    ws = workspace()
    with st.container(key=f"start-ways-{place}"):
        pressed = [
            name
            for name, way in _WAYS.items()
            if st.button(
                f"**{way.label}** {way.result}",
                key=f"start-{place}-{name}",
                icon=f":material/{way.icon}:",
                width="stretch",
            )
        ]
    if "reply" in pressed:
        if ws.inspect.reply is None or ws.inspect.sample_id:  # A reply of the user's own stays.
            ws.inspect.load("")
        go_to("inspect")
    if pressed:
        ws.start.way = pressed[0]
    return bool(pressed)


def _from_documents() -> None:
    take_uploads("Files to extract from", _open_documents, max_megabytes=MAX_BYTES // 1_000_000)
    caption(
        "Each PDF, Word, email, text or image file is one input of a new recipe. "
        "You then write its instructions and schema, and choose a model."
    )


def _open_documents(files: Sequence[tuple[str, bytes]]) -> None:
    ws = workspace()
    ws.open_draft(Draft(recipe=named_anew(Recipe(name=name_after([name for name, _ in files])))))
    for note in add_files(ws, files, histories.history()):
        toast(str(note), icon="info")
    ws.start.close()


def _from_schema() -> None:
    ws = workspace()
    text = code_editor("Schema or class", ws.start.bind("schema_text"), language="python", placeholder=_CLASS)
    caption("Paste JSON Schema, as JSON or YAML, or a Pydantic class. The class is read, and never run.")
    if st.button("Make a recipe", type="primary"):
        if not text.strip():
            raise InputError("There is no schema yet. Paste one above.")
        schema = read_schema(text)
        recipe = starter_recipe(task_name(str(schema.get("title", "untitled"))), schema)
        ws.open_draft(Draft(recipe=named_anew(recipe), texts={"schema": text}))
        ws.start.schema_text = ""
        workspace().start.close()
        st.rerun()


def _from_request() -> None:
    page = workspace().playground
    text = code_editor("Chat request", page.bind("request_text"), language="json", placeholder=_REQUEST)
    caption(
        "Paste a Chat Completions, Responses or Anthropic Messages request, as JSON or a curl command. "
        "The recipe sends the same body, and any difference is listed."
    )
    if st.button("Make a recipe", type="primary"):
        connection = Connection()
        with suppress(InputError):  # An incomplete choice of model names no server yet.
            workspace().model.apply_to(workspace().recipe)
            connection = workspace().model.connection
        imported = import_request(text, connection=connection)
        for file in imported.row.values():
            if isinstance(file, Attachment):
                histories.history().add_attachment(file)
        draft = Draft(recipe=named_anew(imported.recipe))
        page.keep_import(draft.id, imported, connection)
        workspace().open_draft(draft)
        workspace().show_input(imported.row)
        workspace().start.close()
        st.rerun()


def _from_log() -> None:
    caption(
        "Any table with a column of replies, a provider's responses or batch file, or an export of a tracing "
        "tool such as Langfuse or LangSmith. No model is called."
    )
    table.ask_for_file(
        "log", workspace().start.bind("log_text"), '{"input": "…", "text": "the reply"}', _open_log
    )


def _open_log(file: UserFile) -> None:
    workspace().failures.import_log(file)
    workspace().start.log_text = ""
    workspace().start.close()
    go_to("failures")
