"""A card for each variant of the working recipe."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from string import ascii_uppercase
from typing import Any, get_args

import streamlit as st

from workbench.core.values import printable, shorten
from workbench.files.folder import file_version, short_path
from workbench.recipes.bundled import bundled_names
from workbench.recipes.recipe import Mode, Recipe
from workbench.recipes.saved import saved_paths
from workbench.recipes.versions import diff
from workbench.render.markup import escape
from workbench.running.design import sections_of, with_changes
from workbench.running.experiment import Variant
from workbench.ui.components.choice import preference
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import guarded, plain
from workbench.ui.components.session import action, tied
from workbench.ui.components.views import show_html
from workbench.ui.workspace.experiments import VariantCard, rule_id
from workbench.ui.workspace.section import Binding

_IN_A_ROW = 3
_WORKING = ""
_MORE_HINT = (
    "retry.attempts: 3\nschema.properties.city: {type: string}\nprompt:\n  prohibitions: [Never guess.]"
)


def edit_variants(
    cards: list[VariantCard], working: Recipe, with_model: Callable[[Recipe], Recipe]
) -> list[Variant] | None:
    """The first variant is the baseline. Returns None while a card has an error."""
    width = 2 if len(cards) == 4 else min(len(cards), _IN_A_ROW)
    columns = [column for _ in range(0, len(cards), width) for column in st.columns(width)]
    variants: list[Variant] = []
    for card, column in zip(cards, columns, strict=False):
        with column, st.container(gap="xsmall", key=f"variant-{card.letter}", border=True, height="stretch"):
            title = st.container(horizontal=True, vertical_alignment="center", wrap=False)
            recipe = None
            with guarded():
                recipe = _edit_card(card, working, with_model)
            what = "baseline" if card is cards[0] else _differences(variants, recipe)
            with title:
                show_html(f'<p class="wb-finding">{card.letter}: {escape(what, 90)}</p>')
                if len(cards) > 1:
                    st.button(
                        "Remove",
                        key=f"drop-{card.letter}",
                        type="tertiary",
                        on_click=action(cards.remove, card),
                    )
            if recipe:
                variants.append(Variant(f"{card.letter}: {shorten(what, 48)}", recipe))
    return variants if len(variants) == len(cards) else None


def _differences(earlier: Sequence[Variant], recipe: Recipe | None) -> str:
    if not (recipe and earlier):
        return ""
    if recipe.name != earlier[0].recipe.name:
        return recipe.name
    return ", ".join(change.label for change in diff(earlier[0].recipe, recipe)) or "same as the baseline"


def offer_variant(cards: list[VariantCard]) -> None:
    if free := set(ascii_uppercase) - {card.letter for card in cards}:
        add = action(cards.append, VariantCard(letter=min(free)))
        st.button("Add a variant", key=f"add-{min(free)}", icon=":material/add:", on_click=add)


def _edit_card(card: VariantCard, working: Recipe, with_model: Callable[[Recipe], Recipe]) -> Recipe:
    """The "More" popover is read first, so that it can be used even if the chosen recipe cannot be read."""
    controls, popovers = st.container(gap="xsmall"), st.container(horizontal=True, gap="xsmall")
    before_more = popovers.container(horizontal=True, gap="xsmall", width="content")
    with popovers, st.popover("More", size="small", key=f"more-{card.letter}"), st.container(width=520):
        source, text = _more(card, working)
    base = with_model(working if source == _WORKING else _load(source, file_version(Path(source))))
    with controls:
        changes = _changes(base, card, is_working=source == _WORKING)
    with before_more:
        changes |= _popovers(base, card)
    return with_changes(base.edit(changes), text)


@lru_cache(maxsize=16)
def _load(source: str, version: str | None) -> Recipe:
    return Recipe.load(source)


def _more(card: VariantCard, working: Recipe) -> tuple[str, str]:
    """The recipe that the variant starts from, and the YAML text of its other changes."""
    first_draft, improved = "booking", "booking-nearest"
    chosen = _setting(
        card, "recipe", improved if (card.letter, working.name) == ("B", first_draft) else _WORKING
    )
    options = {_WORKING: f"Start from the working recipe, {working.name}"}
    options |= {str(path): f"Start from {short_path(path)}" for path in saved_paths()}
    options |= {name: f"Start from the bundled recipe {name}" for name in bundled_names()}
    options.setdefault(chosen.value, f"Start from {chosen.value} (gone)")
    source = preference("Start from", options, chosen)
    return source, code_editor(
        "Other changes", _setting(card, "more", ""), language="yaml", height=160, placeholder=_MORE_HINT
    )


def _changes(base: Recipe, card: VariantCard, *, is_working: bool) -> dict[str, Any]:
    present = sections_of(base)
    usual = [name for name in present if name not in base.prompt.off]
    # So that the two default variants differ, B starts without a section unless it has another change.
    is_unchanged = is_working and not card.settings.get("more", "").strip()
    if card.letter == "B" and is_unchanged and len(usual) > 1:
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
    return {
        "prompt.off": [name for name in dict.fromkeys([*base.prompt.off, *present]) if name not in on],
        "model.mode": mode,
        "model.temperature": temperature,
        "model.name": (model or "").strip() or base.model.name,
    }


def _popovers(base: Recipe, card: VariantCard) -> dict[str, Any]:
    with st.popover("Wording", size="small", key=f"wording-{card.letter}"), st.container(width=520):
        changes = _wording(base, card)
    if base.rules:
        with (
            st.popover("Rules", size="small", key=f"rules-{card.letter}"),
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
