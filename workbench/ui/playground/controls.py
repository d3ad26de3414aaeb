"""Widgets that are tied to one place in the working recipe."""

from collections.abc import Callable
from typing import Any, Literal

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.core.values import Json, printable, shorten
from workbench.recipes.editor_texts import PARTS, schema_language, text_of
from workbench.recipes.prompt import pick_route
from workbench.render.markup import escape, quiet, tag
from workbench.ui import state
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import guarded
from workbench.ui.components.views import show_html
from workbench.ui.playground.work import Work

MOST = 1_000_000_000  # For a number field with no natural limit.
_EDITORS_HEIGHT = 360  # Pixels that one tab's editors take together, at most.


def bound(key: str, value: Json, changes: Callable[[Any], dict[str, Json]] | None = None) -> dict[str, Any]:
    """Arguments for a widget that shows `value`. It edits the place `key`, or else makes these `changes`."""

    @guarded()
    def edit(chosen: Json) -> None:
        state.update_recipe(state.recipe().edit(changes(chosen) if changes else {key: chosen}))

    return state.tied(f"set-{key}", value, edit)


def member(place: str, name: str, *, on_when_listed: bool) -> dict[str, Any]:
    """Arguments for a switch that puts `name` into the list at `place`, or takes it out."""

    def listed() -> tuple[str, ...]:
        part, field = place.split(".")
        return tuple(getattr(getattr(state.recipe(), part), field))

    def changes(is_on: bool) -> dict[str, Json]:
        return {place: [other for other in listed() if other != name] + [name] * (is_on == on_when_listed)}

    return bound(f"{place}.{name}", (name in listed()) == on_when_listed, changes)


def title(text: str, hint: str = "") -> None:
    show_html(f'<p class="pg-title"><b>{escape(text)}</b> {quiet(hint)}</p>')


def section_switch(section: str) -> None:
    st.toggle("In the prompt", **member("prompt.off", section, on_when_listed=False))


def header(place: str) -> DeltaGenerator:
    """A row for an editor's title and its switches."""
    return st.container(horizontal=True, vertical_alignment="center", wrap=False, key=f"pg-head-{place}")


def part(work: Work, place: str, hint: str, height: int, placeholder: str = "", section: str = "") -> None:
    """An editor under its title. With a `section`, it has the switch that keeps it out of the prompt."""
    with st.container(gap="xxsmall"):
        with header(place):
            route = pick_route(work.recipe, work.row)
            if route and getattr(route, section, None) is not None:  # Edits here would seem to do nothing.
                replaced = tag(f"the route “{shorten(route.name, 20)}” replaces this", "fallback")
                show_html(f'<p class="pg-title"><b>{PARTS[place][0]}</b> {replaced}</p>')
            else:
                title(PARTS[place][0], hint)
            if section:
                section_switch(section)
        editor(work, place, height, placeholder)


def editor(work: Work, place: str, height: int, placeholder: str = "") -> None:
    (label, kind), key = PARTS[place], f"recipe.{place}"
    text = state.draft(key)
    text = text_of(work.recipe, place) if text is None else text
    language: Literal["python", "yaml", "text"] = "yaml" if kind == "yaml" else "text"
    code_editor(
        label,
        key=key,
        default=text,
        language=schema_language(text) if kind == "schema" else language,
        height=height,
        grow=height / _EDITORS_HEIGHT,
        placeholder=placeholder,
        show_label=False,
    )


def line(work: Work, place: str, **options: Any) -> None:
    kept = state.kept(f"recipe.{place}", printable(text_of(work.recipe, place)))
    # Not a duration such as "500ms": Streamlit would import pandas to read it, on the first page.
    st.text_input(PARTS[place][0], live=True, **kept, **options)
