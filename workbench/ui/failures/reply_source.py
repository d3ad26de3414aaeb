"""The replies that the Failures page shows, and the recipe that is being fixed for them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import streamlit as st

from workbench.core.messages import SavedReply
from workbench.core.values import shorten
from workbench.endpoints.demo import is_demo
from workbench.evaluation.failures import LoggedReplies, StoredReplies
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import diff, digest
from workbench.ui.components.messages import plain
from workbench.ui.components.session import action, workspace
from workbench.ui.workspace.failures import FixDraft
from workbench.ui.workspace.workspace import Workspace

QUICK = 3000  # More replies than this are searched for fixes, or replayed, only when the user asks.
CHECKING_SECTIONS = ("rules", "checks", "schema", "repair")  # The parts of a recipe that replay can test.


@dataclass(frozen=True, kw_only=True)
class ReplySource:
    id: str  # The same after a reload, and when more replies arrive.
    version: str = ""  # Changes whenever the replies do.
    size: int
    replies: LoggedReplies | StoredReplies
    recipe: Recipe | None  # What the replies are checked against. None if each has its own schema.
    recipe_of: Callable[[SavedReply], Recipe]  # The recipe that one reply came with.
    cell: Callable[[Recipe | None], str]  # A notebook cell that does what `replies.frames` does.
    note: str = ""
    # The replies with their requests, if they are an application's calls for one task.
    calls: Callable[[], Iterable[SavedReply]] | None = None

    def cache_key(self, *recipes: Recipe | None) -> tuple[str, ...]:
        """For a result that is computed from these replies and `recipes`."""
        return self.id, self.version, *map(digest, recipes)


@dataclass(frozen=True, kw_only=True)
class Fixing:
    """A source's recipe before the user's changes, and as it is now."""

    workspace: Workspace
    source: ReplySource
    before: Recipe
    current: Recipe
    is_open: bool  # Whether `current` is the working recipe.

    @staticmethod
    def of(workspace: Workspace, source: ReplySource, recipe: Recipe) -> "Fixing":
        """The working recipe counts only if it descends from the source's. A shared name is not enough."""
        baseline = workspace.failures.baselines.get(source.id)
        if baseline and baseline.draft_id == workspace.draft.id:
            before, is_open = baseline.recipe, True
        else:
            before, is_open = recipe, _was_working_recipe(workspace, recipe)
        current = workspace.recipe if is_open else before
        if is_demo(current.model.name) and not is_demo(before.model.name):
            # The model chosen for a tab is written into its runs' recipes, but not into the working recipe.
            current = current.edit({"model.name": before.model.name})
        return Fixing(workspace=workspace, source=source, before=before, current=current, is_open=is_open)

    @property
    def is_changed(self) -> bool:
        """The model's name does not count: a run has the one that its tab chose."""
        return any(change.place != "model.name" for change in diff(self.before, self.current))

    @property
    def changes_verdicts(self) -> bool:
        return any(change.section in CHECKING_SECTIONS for change in diff(self.before, self.current))

    def keep(self, changed: Recipe, label: str) -> None:
        """Make `changed` the working recipe, as one step that Undo takes back."""
        if self.is_open:
            self.workspace.change_recipe(changed, label)
        else:
            self.workspace.open_recipe(changed, label=label)
        baseline = FixDraft(draft_id=self.workspace.draft.id, recipe=self.before)
        self.workspace.failures.baselines[self.source.id] = baseline


def carry_fixes_over(workspace: Workspace, source_id: str, recipe: Recipe) -> None:
    """The recipe that the user typed for a source is now `recipe`. Keep the fixes on top of it."""
    baseline = workspace.failures.baselines.get(source_id)
    if baseline and baseline.draft_id == workspace.draft.id and digest(baseline.recipe) != digest(recipe):
        workspace.change_recipe(combined(baseline.recipe, recipe, workspace.recipe), "edit the pasted schema")
        baseline.recipe = recipe


def combined(base: Recipe, edited: Recipe, current: Recipe) -> Recipe:
    """`current` with the changes that lead from `base` to `edited`."""
    places = {change.place: change.after for change in diff(base, current)}
    changes = {
        change.place: _merged(change.before, change.after, places.get(change.place, change.before))
        for change in diff(base, edited)
    }
    return current.edit(changes)


def _merged(base: Any, edited: Any, current: Any) -> Any:
    """A list gets both sides' additions and removals. For any other value, the edit wins."""
    if not isinstance(base, list):
        return edited
    kept = [item for item in edited if item in current or item not in base]
    return kept + [item for item in current if item not in base and item not in edited]


def _was_working_recipe(workspace: Workspace, recipe: Recipe) -> bool:
    """Whether the open draft is this recipe, or was before some edits. The model's name is ignored."""
    drafts = [workspace.draft, *(step.draft for step in workspace.undo_steps)]
    return any(
        {change.place for change in diff(draft.recipe, recipe)} <= {"model.name"}
        for draft in drafts
        if draft.id == workspace.draft.id and draft.recipe.name == recipe.name
    )


def next_button(label: str, step: str) -> None:
    go = action(workspace().failures.bind("step").set, step)
    st.button(label, type="primary", icon=":material/arrow_forward:", icon_position="right", on_click=go)


def undo_buttons(*, can_undo: bool) -> None:
    """Each names the one change that it would take back or make again."""
    ws = workspace()
    for verb, label, move in (
        ("Undo", can_undo and ws.undo_label, ws.undo),
        ("Redo", ws.redo_label, ws.redo),
    ):
        if label:
            key, icon = f"{verb}-{len(ws.undo_steps)}", f":material/{verb.lower()}:"
            st.button(plain(f"{verb}: {shorten(label, 36)}"), key=key, icon=icon, on_click=action(move))
