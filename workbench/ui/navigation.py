"""The six pages. Each is a module in `pages/` with a `show()`, imported on its first visit."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, Literal, NoReturn, TypeAlias

import streamlit as st
from streamlit.navigation.page import Page

from workbench.recipes.recipe import Recipe
from workbench.ui.components.session import workspace

PageName: TypeAlias = Literal["playground", "inspect", "experiments", "review", "failures", "history"]

ICONS: dict[PageName, str] = {
    "playground": ":material/play_circle:",
    "inspect": ":material/frame_inspect:",
    "experiments": ":material/science:",
    "review": ":material/fact_check:",
    "failures": ":material/troubleshoot:",
    "history": ":material/history:",
}


def page(name: PageName) -> Page:
    """The page as `st.navigation` and `st.page_link` take it."""

    def show() -> None:
        import_module(f"workbench.ui.pages.{name}").show()

    return st.Page(show, title=name.title(), icon=ICONS[name], url_path=name, default=name == "playground")


def go_to(name: PageName) -> NoReturn:
    """Switch page. Call it under `if st.button(...)`, not in a callback."""
    st.switch_page(page(name))


def open_in_inspect(
    text: str, finish_reason: str | None, *, recipe: Recipe, input: Mapping[str, Any] | None
) -> NoReturn:
    """`input` is the row that the reply answered, if it is known."""
    workspace().inspect.load(text, finish_reason, recipe=recipe, input=input)
    go_to("inspect")


def open_in_playground(recipe: Recipe, row: Mapping[str, Any] | None = None) -> NoReturn:
    """Any unsaved work in the Playground is set aside first."""
    workspace().open_recipe(recipe, row=row)
    go_to("playground")
