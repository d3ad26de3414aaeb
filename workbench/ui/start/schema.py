"""From a pasted schema or class to a recipe in the Playground."""

import streamlit as st

from workbench.errors import InputError
from workbench.recipes.tables import starter_recipe, task_name
from workbench.schema.load import read_schema
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption
from workbench.ui.components.session import workspace
from workbench.ui.start.ways import close
from workbench.ui.workspace.draft import Draft

_EXAMPLE = 'class Ticket(BaseModel):\n    team: Literal["billing", "support"]\n    urgent: bool'


def show() -> None:
    ws = workspace()
    text = code_editor(
        "Schema or class", ws.start.bind("schema_text"), language="python", placeholder=_EXAMPLE
    )
    caption("Paste JSON Schema, as JSON or YAML, or a Pydantic class. The class is read, and never run.")
    if st.button("Make a recipe", type="primary"):
        if not text.strip():
            raise InputError("There is no schema yet. Paste one above.")
        schema = read_schema(text)
        recipe = starter_recipe(task_name(str(schema.get("title", "untitled"))), schema)
        ws.open_draft(Draft(recipe=recipe, texts={"schema": text}))
        ws.start.schema_text = ""
        close()
        st.rerun()
