"""Say which class validates replies, when the app was started with `--schema MODULE:CLASS`."""

import streamlit as st

from workbench.pipeline.validation.validators import registered_class
from workbench.ui.components.messages import caption, message
from workbench.ui.components.session import action, workspace


def show_app_class() -> None:
    if (given := registered_class()) is None:
        return
    recipe = workspace().recipe
    if given.stands_for(recipe.json_schema):
        caption(
            f"The class {given.name} validates replies for the open recipe, and any other with its schema."
        )
        return

    def use_class() -> None:
        workspace().change_recipe(workspace().recipe.edit({"schema": given.schema}), "use the class's schema")

    with st.container(horizontal=True, vertical_alignment="center"):
        message(
            "warning",
            f"The class {given.name} does not validate the recipe {recipe.name}, whose schema differs.",
        )
        st.button("Use the class's schema", on_click=action(use_class), size="small")
