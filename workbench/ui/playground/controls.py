"""Widgets that are tied to one place in the working recipe."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.core.values import Json, printable, shorten
from workbench.recipes.editor_texts import PARTS, schema_language
from workbench.recipes.prompt import pick_route
from workbench.render.markup import escape, quiet, tag
from workbench.ui.components.editor import code_editor
from workbench.ui.components.session import tied, workspace
from workbench.ui.components.views import show_html
from workbench.ui.workspace.draft import Work
from workbench.ui.workspace.section import Binding

NUMBERS = {
    "model.temperature": "Temperature",
    "model.max_tokens": "Max tokens",
    "model.top_p": "Top p",
    "model.seed": "Seed",
    "prompt.nearest_examples": "Show each input only its nearest examples",
    "retry.attempts": "Attempts, the first included",
    "retry.request_budget": "Most requests in a run",
    "retry.token_budget": "Most tokens in a run",
}
_EDITORS_HEIGHT = 360  # Pixels that one tab's editors take together, at most.


def bound(key: str, value: Json, changes: Callable[[Any], dict[str, Json]] | None = None) -> dict[str, Any]:
    """Arguments for a widget that shows `value`. It sets the place `key`, or makes `changes` if given."""

    def edit(chosen: Json) -> None:
        edited = workspace().recipe.edit(changes(chosen) if changes else {key: chosen})
        workspace().change_recipe(edited, f"change {key}")

    return tied(Binding(f"set-{key}", value, edit))


def number(place: str, **options: Any) -> None:
    """A field for one of `NUMBERS`.

    It has no limits of its own. With limits, the browser would show an out-of-range number but not send
    it, and Send would use the old one.
    """
    draft, (section, name) = workspace().draft, place.split(".")
    value = draft.bad_numbers.get(place, getattr(getattr(draft.recipe, section), name))
    options = {"step": 1} | options
    if value is not None:
        value = type(options["step"])(value)  # Streamlit wants the value and the step to have one type.
    tie = tied(Binding(f"set-{place}", value, partial(workspace().type_number, place)))
    st.number_input(NUMBERS[place], value=None, **tie, **options)


def member(place: str, name: str, *, on_when_listed: bool) -> dict[str, Any]:
    """Arguments for a switch that puts `name` into the list at `place`, or takes it out."""

    def listed() -> tuple[str, ...]:
        part, field = place.split(".")
        return tuple(getattr(getattr(workspace().recipe, part), field))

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
            if route and getattr(route, section, None) is not None:  # Explain why edits here have no effect.
                replaced = tag(f"the route “{shorten(route.name, 20)}” replaces this", "fallback")
                show_html(f'<p class="pg-title"><b>{PARTS[place][0]}</b> {replaced}</p>')
            else:
                title(PARTS[place][0], hint)
            if section:
                section_switch(section)
        editor(place, height, placeholder)


def editor(place: str, height: int, placeholder: str = "") -> None:
    (label, kind), text = PARTS[place], workspace().bind_text(place)
    language: Literal["python", "yaml", "text"] = "yaml" if kind == "yaml" else "text"
    code_editor(
        label,
        text,
        language=schema_language(text.value) if kind == "schema" else language,
        height=height,
        grow=height / _EDITORS_HEIGHT,
        placeholder=placeholder,
        show_label=False,
    )


def line(place: str, **options: Any) -> None:
    text = workspace().bind_text(place)
    # `live` could be a delay such as "500ms", but Streamlit would import pandas to parse it, which is slow.
    st.text_input(PARTS[place][0], live=True, **tied(replace(text, value=printable(text.value))), **options)
