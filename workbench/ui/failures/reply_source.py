"""The replies under study, and the recipe that is being fixed for them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from workbench.analysis.frames import Frames
from workbench.core.messages import SavedReply
from workbench.endpoints.demo import DEMO
from workbench.files.logs import BadRow
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.ui import state

QUICK = 3000  # Replies. More than that are mined and replayed only on request.

_FIXING = "recipe.fixing"  # Forgotten, like all "recipe.…" drafts, when another recipe is loaded.
_START, _DISPLACED = "recipe.fixing-start", "recipe.fixing-displaced"


@dataclass(frozen=True, kw_only=True)
class Subject:
    id: str  # The same for as long as the user looks at the same source.
    version: str = ""  # Changes with its replies.
    size: int
    replies: Callable[[], Iterable[SavedReply | BadRow]]
    frames: Callable[[], Frames]
    recipe: Recipe | None  # What the replies are judged by; None where each has its own schema.
    recipe_of: Callable[[SavedReply], Recipe]  # The recipe that a reply was checked against.
    is_working: bool = False  # The working recipe is this recipe, or a later edit of it.
    note: str = ""

    @property
    def identity(self) -> tuple[str, ...]:
        return self.id, self.version, digest(self.recipe)


@dataclass(frozen=True, kw_only=True)
class Fixing:
    """One subject's way from the recipe that judged its replies to the one that is exported."""

    subject: Subject
    original: Recipe
    start: Recipe  # Before the first change made on this page.
    current: Recipe
    is_adopted: bool  # `current` is the working recipe.

    @staticmethod
    def of(subject: Subject, original: Recipe) -> "Fixing":
        start = start_of(subject.id)
        is_adopted = start is not None or subject.is_working
        current = state.recipe() if is_adopted else original
        if current.model.name == DEMO != original.model.name:
            # A model chosen for the tab is in its runs' recipes, but not in the working one.
            current = current.edit({"model.name": original.model.name})
        return Fixing(
            subject=subject, original=original, start=start or current, current=current, is_adopted=is_adopted
        )

    @property
    def is_changed(self) -> bool:
        return digest(self.current) != digest(self.original)

    @property
    def can_undo(self) -> bool:
        """Not after an edit elsewhere, which would be lost too."""
        return bool(state.draft(_FIXING) == [self.subject.id, digest(state.recipe())])

    def adopt(self, changed: Recipe) -> None:
        """Make `changed` the working recipe, keeping the way back."""
        displaced = (self.can_undo and state.drafted_recipe(_DISPLACED)) or state.recipe()
        state.set_recipe(changed)
        place = [self.subject.id, digest(changed)]
        state.set_drafts({_FIXING: place, _START: self.start.to_dict(), _DISPLACED: displaced.to_dict()})


def start_of(subject_id: str) -> Recipe | None:
    return state.drafted_recipe(_START) if state.draft(_FIXING, [None])[0] == subject_id else None


def undo() -> None:
    if displaced := state.drafted_recipe(_DISPLACED):
        state.set_recipe(displaced)
