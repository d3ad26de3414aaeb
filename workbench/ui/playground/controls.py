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
from workbench.ui.components.messages import show_html
from workbench.ui.components.session import tied, workspace
from workbench.ui.workspace.draft import Work
from workbench.ui.workspace.section import Binding

NUMBERS = {
    "model.temperature": "Temperature",
    "model.max_tokens": "Max tokens",
    "model.top_p": "Top p",
    "prompt.nearest_examples": "Send only the nearest examples",
    "retry.attempts": "Attempts, the first included",
    "retry.request_budget": "Most requests in a run",
    "retry.token_budget": "Most tokens in a run",
}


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
        others = [other for other in listed() if other != name]
        return {place: [*others, name] if is_on == on_when_listed else others}

    return bound(f"{place}.{name}", (name in listed()) == on_when_listed, changes)


def title(text: str, hint: str = "") -> None:
    show_html(f'<p class="pg-title"><b>{escape(text)}</b> {quiet(hint)}</p>')


def header(place: str) -> DeltaGenerator:
    """A row for an editor's title and its buttons."""
    return st.container(horizontal=True, vertical_alignment="center", key=f"pg-head-{place}")


def part(work: Work, place: str, hint: str, height: int, placeholder: str = "", grow: float = 0) -> None:
    """An editor under its title."""
    with st.container(gap="xxsmall"):
        part_title(work, place, hint)
        editor(place, height, placeholder, grow)


def part_title(work: Work, place: str, hint: str) -> None:
    """If edits to this part would not reach the prompt, the reason takes the place of the hint."""
    section, route = place.removeprefix("prompt."), pick_route(work.recipe, work.row)
    if section in work.recipe.prompt.off:
        note = tag("left out of the prompt", "fallback")
    elif route and section in type(route).model_fields and getattr(route, section) is not None:
        note = tag(f"the route “{shorten(route.name, 20)}” replaces this", "fallback")
    else:
        note = quiet(hint)
    show_html(f'<p class="pg-title"><b>{PARTS[place][0]}</b> {note}</p>')


def editor(place: str, height: int, placeholder: str = "", grow: float = 0) -> None:
    (label, kind), text = PARTS[place], workspace().bind_text(place)
    language: Literal["python", "yaml", "text"] = "yaml" if kind == "yaml" else "text"
    code_editor(
        label,
        text,
        language=schema_language(text.value) if kind == "schema" else language,
        height=height,
        grow=grow,
        placeholder=placeholder,
        show_label=False,
    )


def line(place: str, *, live: bool = True, **options: Any) -> None:
    text = workspace().bind_text(place)
    # `live` could be a delay such as "500ms", but Streamlit would import pandas to parse it, which is slow.
    st.text_input(PARTS[place][0], live=live, **tied(replace(text, value=printable(text.value))), **options)
