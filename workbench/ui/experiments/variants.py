"""A card for each variant of the working recipe."""

from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any, get_args

import streamlit as st

from workbench.core.values import printable, shorten
from workbench.recipes.recipe import Mode, Recipe
from workbench.recipes.versions import diff
from workbench.render.markup import escape
from workbench.running.design import sections_of
from workbench.running.experiment import Variant
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import guarded, plain
from workbench.ui.components.session import action, tied
from workbench.ui.components.views import show_html
from workbench.ui.workspace.experiments import VariantCard, rule_id
from workbench.ui.workspace.section import Binding

_MOST = 4  # The charts have this many colours.


def edit_variants(cards: list[VariantCard], base: Recipe) -> list[Variant] | None:
    """The first variant is the baseline. Returns None while a card has an error."""
    variants: list[Variant] = []
    for card, column in zip(cards, st.columns(len(cards), border=True), strict=True):
        letter = card.letter
        with column, st.container(gap="xsmall", key=f"variant-{letter}"):
            title = st.container(horizontal=True, vertical_alignment="center", wrap=False)
            recipe = None
            with guarded():
                recipe = base.edit(_changes(base, card))
            changes = diff(variants[0].recipe, recipe) if recipe and variants else []
            words = [change.label for change in changes]
            what = ", ".join(words) or ("baseline" if card is cards[0] else "same as the baseline")
            with title:
                show_html(f'<p class="wb-finding">{letter}: {escape(what)}</p>')
                if len(cards) > 1:
                    st.button(
                        "Remove", key=f"drop-{letter}", type="tertiary", on_click=action(cards.remove, card)
                    )
            if recipe:
                variants.append(Variant(f"{letter}: {shorten(what, 48)}", recipe))
    return variants if len(variants) == len(cards) else None


def offer_variant(cards: list[VariantCard]) -> None:
    letter = min(set(ascii_uppercase) - {card.letter for card in cards})
    add = action(cards.append, VariantCard(letter=letter))
    st.button(
        "Add a variant",
        key=f"add-{letter}",
        icon=":material/add:",
        disabled=len(cards) >= _MOST,
        on_click=add,
    )


def _changes(base: Recipe, card: VariantCard) -> dict[str, Any]:
    letter, present = card.letter, sections_of(base)
    usual = [name for name in present if name not in base.prompt.off]
    if letter == "B" and len(usual) > 1:  # So that the two default variants differ.
        usual.remove("examples" if "examples" in usual else usual[-1])
    on = _sections(present, _setting(card, "sections", usual)) if present else []
    with st.container(horizontal=True, gap="xsmall"):
        mode = st.selectbox(
            "Mode", get_args(Mode), width=110, **tied(_setting(card, "mode", base.model.mode))
        )
        kept = tied(_setting(card, "temperature", base.model.temperature))
        temperature = st.number_input(
            "Temperature", 0.0, 2.0, None, 0.1, "%g", placeholder="Default", width=110, **kept
        )
        model = st.text_input(
            "Model name", placeholder=printable(base.model.name), **tied(_setting(card, "model", ""))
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
                is_on = {
                    id: st.checkbox(plain(rule.label), **tied(card.bind("rules", True, key=id)))
                    for id, rule in {rule_id(rule): rule for rule in base.rules}.items()
                }
                changes["rules"] = [rule for rule in base.rules if is_on[rule_id(rule)]]
    return changes


def _setting(card: VariantCard, name: str, default: Any) -> Binding[Any]:
    return card.bind("settings", default, key=name)


def _sections(options: Sequence[str], binding: Binding[list[str]]) -> list[str]:
    chosen = replace(binding, value=[name for name in binding.value if name in options])
    return st.pills(
        "Prompt sections", options, selection_mode="multi", size="small", wrap=True, **tied(chosen)
    )


def _wording(base: Recipe, card: VariantCard) -> dict[str, Any]:
    text = code_editor("Instructions", _setting(card, "instructions", base.prompt.instructions), height=180)
    form = st.segmented_control(
        "Examples as",
        ("few_shot", "worked"),
        format_func={"few_shot": "Earlier turns", "worked": "Worked, in the prompt"}.__getitem__,
        required=True,
        **tied(_setting(card, "examples_as", base.prompt.examples_as)),
    )
    return {"prompt.instructions": text, "prompt.examples_as": form}
