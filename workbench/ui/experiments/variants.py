"""A card for each variant of the working recipe."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any, get_args

import streamlit as st

from workbench.core.values import printable, shorten
from workbench.recipes.recipe import Mode, Recipe
from workbench.recipes.versions import diff
from workbench.render.markup import escape
from workbench.running.design import sections_of
from workbench.running.experiment import Variant
from workbench.ui import state
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import guarded, plain
from workbench.ui.components.views import show_html

# Only what the user moves is kept, so the rest follows the recipe as it is edited in the Playground.
_LETTERS, _CARD = "recipe.variants", "recipe.variant."
_MOST = 4  # The figures have this many colours.


def edit_variants(base: Recipe) -> list[Variant] | None:
    """The first is the baseline. None while a card has an error."""
    letters: str = state.draft(_LETTERS, "AB")
    variants: list[Variant] = []
    for letter, column in zip(letters, st.columns(len(letters), border=True), strict=True):
        with column, st.container(gap="xsmall", key=f"variant-{letter}"):
            title = st.container(horizontal=True, vertical_alignment="center", wrap=False)
            recipe = None
            with guarded():
                recipe = base.edit(_changes(base, letter))
            changes = diff(variants[0].recipe, recipe) if recipe and variants else []
            words = [change.label for change in changes]
            what = ", ".join(words) or ("baseline" if letter == letters[0] else "same as the baseline")
            with title:
                show_html(f'<p class="wb-finding">{letter}: {escape(what)}</p>')
                if len(letters) > 1:
                    st.button("Remove", key=f"drop-{letter}", type="tertiary", on_click=_drop, args=(letter,))
            if recipe:
                variants.append(Variant(f"{letter}: {shorten(what, 48)}", recipe))
    return variants if len(variants) == len(letters) else None


def offer_variant() -> None:
    letters: str = state.draft(_LETTERS, "AB")
    more = letters + next(letter for letter in ascii_uppercase if letter not in letters)
    is_full = len(letters) >= _MOST
    st.button(
        "Add a variant",
        icon=":material/add:",
        disabled=is_full,
        on_click=state.set_draft,
        args=(_LETTERS, more),
    )


def _drop(letter: str) -> None:
    state.forget_drafts(f"{_CARD}{letter}.")
    state.set_draft(_LETTERS, state.draft(_LETTERS, "AB").replace(letter, ""))


def _changes(base: Recipe, letter: str) -> dict[str, Any]:
    card, present = f"{_CARD}{letter}.", sections_of(base)
    usual = [name for name in present if name not in base.prompt.off]
    if letter == "B" and len(usual) > 1:  # The page opens on a question worth asking.
        usual.remove("examples" if "examples" in usual else usual[-1])
    on = _some_of("Prompt sections", present, usual, card + "sections") if present else []
    with st.container(horizontal=True, gap="xsmall"):
        mode = st.selectbox("Mode", get_args(Mode), width=110, **state.kept(card + "mode", base.model.mode))
        kept = state.kept(card + "temperature", base.model.temperature)
        temperature = st.number_input(
            "Temperature", 0.0, 2.0, None, 0.1, "%g", placeholder="Default", width=110, **kept
        )
        model = st.text_input(
            "Model name", placeholder=printable(base.model.name), **state.kept(card + "model", "")
        )
    changes: dict[str, Any] = {
        "prompt.off": [name for name in dict.fromkeys([*base.prompt.off, *present]) if name not in on],
        "model.mode": mode,
        "model.temperature": temperature,
        "model.name": (model or "").strip() or base.model.name,
    }
    with st.container(horizontal=True, gap="xsmall"):
        with st.popover("Wording", size="small", key=f"wording-{letter}"), st.container(width=520):
            changes |= _wording(base, card)
        if base.rules:
            with (
                st.popover("Rules", size="small", key=f"rules-{letter}"),
                st.container(width=520, gap="xsmall"),
            ):
                changes["rules"] = [
                    rule
                    for number, rule in enumerate(base.rules)
                    if st.checkbox(plain(rule.label), **state.kept(f"{card}rule.{number}", True))
                ]
    return changes


def _some_of(label: str, options: Sequence[str], usual: Sequence[str], name: str) -> list[str]:
    if (drafted := state.draft(name)) and not set(drafted) <= set(options):
        state.set_draft(name, [each for each in drafted if each in options])
    return st.pills(
        label, options, selection_mode="multi", size="small", wrap=True, **state.kept(name, list(usual))
    )


def _wording(base: Recipe, card: str) -> dict[str, Any]:
    text = code_editor(
        "Instructions", state.binding(card + "instructions", base.prompt.instructions), height=180
    )
    form = st.segmented_control(
        "Examples as",
        ("few_shot", "worked"),
        format_func={"few_shot": "Earlier turns", "worked": "Worked, in the prompt"}.__getitem__,
        required=True,
        **state.kept(card + "examples_as", base.prompt.examples_as),
    )
    return {"prompt.instructions": text, "prompt.examples_as": form}
