"""The Code dialog: three ways to use the recipe on screen from a program."""

from functools import partial

import streamlit as st

from workbench.endpoints.presets import EXAMPLE_MODEL
from workbench.exports.code import data_notice, export, file_stem
from workbench.exports.snippets import has_no_api, keep_copy, python_snippet, sdk_snippet, serve_commands
from workbench.files.writing import zipped
from workbench.recipes.versions import shown_yaml
from workbench.ui.components.copy import code_to_copy
from workbench.ui.components.messages import caption, guarded, message
from workbench.ui.components.session import dialog, workspace
from workbench.ui.workspace.draft import Work


def offer_code(work: Work) -> None:
    if st.button("Code", icon=":material/code:", key="pg-code"):
        _show_code(work)


@dialog("Use this recipe from code", width="large")
def _show_code(work: Work) -> None:
    current = workspace()
    recipe, base_url = current.model.apply_to(current.recipe), current.model.base_url
    recipe = recipe.model_copy(update={"inputs": (work.row,)})  # Only its shape is used.
    path = keep_copy(recipe)
    if any(not place.startswith("input.") for place in work.errors):
        message("warning", "The recipe has an error. The code uses that part's last valid value.")
    python, sdk, http, file = st.tabs(["Python", "Your own client", "HTTP", "The recipe"])
    with python, guarded():
        snippet = python_snippet(recipe, path, base_url=base_url, schema_text=current.draft.text("schema"))
        about = (
            "With repair, checks, retries and fallback. For a document, give its pathlib.Path as the input."
        )
        code_to_copy(about, snippet, "python", key="python")
    with sdk, guarded():
        about = "One request by the provider's SDK, then repair and checks. Retries are up to you."
        if has_no_api(recipe, base_url):
            about += f" This model has no API, so {EXAMPLE_MODEL} stands in."
        code_to_copy(about, sdk_snippet(recipe, path, base_url=base_url), "python", key="sdk")
    with http, guarded():
        serve, curl = serve_commands(recipe, path, base_url=base_url)
        code_to_copy("Start the service:", serve, "bash", key="serve")
        code_to_copy("Then call it, from any language:", curl, "bash", key="curl")
    with file:
        caption("As it is on screen, with the chosen model and none of your inputs.")
        st.code(shown_yaml(recipe.model_copy(update={"inputs": ()})), "yaml", wrap_lines=True, height=420)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        caption(
            "The code loads a fixed copy of this recipe, and takes any key from the environment. "
            f"To ship it, put the download in your project and change the path. {data_notice(recipe)}"
        )
        st.download_button(
            "Download the recipe",
            partial(zipped, export(recipe)),
            f"{file_stem(recipe)}.zip",
            "application/zip",
            on_click="ignore",
            icon=":material/download:",
        )
