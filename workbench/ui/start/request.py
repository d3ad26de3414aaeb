"""From a pasted request to a recipe that sends the same body."""

from contextlib import suppress

import streamlit as st

from workbench.core.attachments import Attachment
from workbench.errors import InputError
from workbench.running.connection import Connection
from workbench.traffic.to_recipe import import_request
from workbench.ui import histories
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption
from workbench.ui.components.session import workspace
from workbench.ui.start.ways import close
from workbench.ui.workspace.draft import Draft

_EXAMPLE = '{"model": "…", "messages": [{"role": "user", "content": "…"}]}'


def show() -> None:
    page = workspace().playground
    text = code_editor("Chat request", page.bind("request_text"), language="json", placeholder=_EXAMPLE)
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
        draft = Draft(recipe=imported.recipe, row={name: str(cell) for name, cell in imported.row.items()})
        page.keep_import(draft.id, imported, connection)
        workspace().open_draft(draft)
        close()
        st.rerun()
