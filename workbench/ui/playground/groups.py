"""The rest of the recipe, in groups whose headings say what is set. Only an open group is drawn."""

from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st

from workbench.core.words import count
from workbench.recipes.editor_texts import PARTS
from workbench.recipes.recipe import Recipe
from workbench.render.markup import escape, tag
from workbench.ui.components.messages import guarded, show_html
from workbench.ui.playground import editors
from workbench.ui.playground.controls import NUMBERS
from workbench.ui.workspace.draft import Work


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    draw: Callable[[Work], None]
    settings: Callable[[Recipe], list[str]]  # A phrase for each thing that is set. Empty ones are skipped.
    parts: tuple[str, ...]  # The top-level keys of the recipe that it edits.


def setting_groups(work: Work) -> None:
    with_errors = {_group_of(place) for place in work.errors}
    with st.container(gap=None, key="pg-groups"):
        for number, group in enumerate(GROUPS):
            with st.container(gap=None, key=f"pg-group-{number}"):
                # The summary is not in the label, because a new label would close the group during an edit.
                folded = st.expander(group.name, key=f"pg-fold-{number}", on_change="rerun")
                error = tag("has an error", "failed") if group in with_errors else ""
                show_html(f'<p class="pg-set wb-quiet">{error} {escape(summary(group, work.recipe))}</p>')
            if folded.open:
                with folded, guarded():
                    group.draw(work)


def summary(group: Group, recipe: Recipe) -> str:
    return ", ".join(filter(None, group.settings(recipe)))


def editor_location(place: str) -> str:
    """Where the user finds the editor for that place."""
    label = PARTS[place][0] if place in PARTS else NUMBERS.get(place)
    if label is None:
        return f"the input “{place.removeprefix('input.')}”"
    return f"{label}, under “{group.name}”" if (group := _group_of(place)) else label


def _group_of(place: str) -> Group | None:
    if place in ("prompt.instructions", "model.temperature"):  # These are always on screen.
        return None
    return next((group for group in GROUPS if place.partition(".")[0] in group.parts), None)


def _some(number: int, noun: str) -> str:
    return count(number, noun) if number else ""


def _context(recipe: Recipe) -> list[str]:
    prompt = recipe.prompt
    return [
        _some(len(prompt.examples), "example") or "no examples",
        f"the nearest {prompt.nearest_examples} sent" if prompt.nearest_examples else "",
        f"{count(len(prompt.off), 'section')} left out" if prompt.off else "",
        "a quick reference" if prompt.reference else "",
        _some(len(prompt.prohibitions), "prohibition"),
        _some(len(prompt.turns), "earlier turn"),
        _some(len(prompt.attachment_columns), "attachment"),
        "long inputs split" if recipe.split else "",
        _some(len(recipe.tools), "tool"),
        _some(len(recipe.routes), "route"),
    ]


def _repair(recipe: Recipe) -> list[str]:
    repair = recipe.repair
    return [
        _some(len(recipe.rules), "rule") or "no rules",
        _some(len(recipe.checks), "check") or "no checks",
        f"{count(len(repair.off), 'repair')} off" if repair.off else "",
        _some(len(repair.allow), "optional repair"),
    ]


def _retries(recipe: Recipe) -> list[str]:
    retry = recipe.retry
    return [
        count(retry.attempts, "attempt"),
        "failing fields only" if retry.mode == "fields" else "",
        f"retries go to {retry.escalate_to}" if retry.escalate_to else "",
        "a budget" if retry.request_budget or retry.token_budget else "",
        "a fallback value" if recipe.fallback else "no fallback",
    ]


def _request(recipe: Recipe) -> list[str]:
    model = recipe.model
    others = model.model_dump(exclude_defaults=True, exclude={"name", "mode", "temperature", "max_tokens"})
    return [
        editors.MODES[model.mode],
        f"up to {count(model.max_tokens, 'token')}" if model.max_tokens else "",
        _some(len(others), "other setting"),
    ]


def _scoring(recipe: Recipe) -> list[str]:
    return [
        f"own scoring for {count(len(recipe.scoring), 'field')}" if recipe.scoring else "default scoring",
        _some(len(recipe.inputs), "saved input"),
    ]


GROUPS = (
    Group("Examples and context", editors.context, _context, ("prompt", "split", "tools", "routes")),
    Group("Repair and checks", editors.repair, _repair, ("rules", "checks", "repair")),
    Group("Retries and fallback", editors.retries, _retries, ("retry", "fallback")),
    Group("Model and request", editors.model_and_request, _request, ("model",)),
    Group("Scoring and notes", editors.scoring, _scoring, ("scoring", "inputs", "summary", "description")),
)
