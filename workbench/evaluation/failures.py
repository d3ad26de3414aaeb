"""The replies that count in the figures of what goes wrong, from the history or from a log.

Both kinds take the recipes that the figures are about, and leave out the inputs that those learned from.
`frames` checks the replies against the first of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from workbench.core.messages import SavedReply
from workbench.evaluation.report import scored_report
from workbench.evaluation.stored import NoRuns, variants_in
from workbench.history.labels import Labels
from workbench.history.store import Filters, History
from workbench.logs import BadRow
from workbench.recipes.near_copies import learned_rows
from workbench.recipes.recipe import Recipe
from workbench.replaying.check import Task
from workbench.replaying.frames import Frames, checked_frames, rechecked_frames, stored_frames
from workbench.replaying.sources import asked_like, counted_replies, learned_runs
from workbench.running.records import USABLE
from workbench.scoring.results import Score


@dataclass(frozen=True)
class StoredReplies:
    history: History
    filters: Filters
    recipe: Recipe  # Only the runs that asked for its fields are checked again.
    newest: int | None = None  # The frames hold only this many runs.

    @cached_property
    def to_check(self) -> Filters:
        return asked_like(self.history, self.filters, self.recipe)

    def counted(self, *recipes: Recipe) -> Iterator[SavedReply]:
        return counted_replies(self.history, self.to_check, recipes, on_note=lambda _: None)

    def total(self) -> int:
        """How many replies count under the recipes that asked for them, as in `frames` with no recipe."""
        learned = learned_runs(self.history, self.filters, ())
        return len([run for run in self.history.attempt_rows(**self.filters)["run"] if run not in learned])

    def charted(self, *, is_checked_again: bool) -> Filters:
        return (self.to_check if is_checked_again else self.filters) | {"newest": self.newest}

    def frames(self, labels: Labels, *recipes: Recipe) -> Frames:
        """With no recipe, the runs' report says which of them count and which values are wrong."""
        filters = self.charted(is_checked_again=bool(recipes))
        if recipes:
            return rechecked_frames(self.history, filters, Task.of(recipe=recipes[0]), labels, recipes)
        try:
            variants = scored_report(variants_in(self.history, labels, filters, as_parsed=False)[0]).variants
        except NoRuns:  # Such as calls that asked for no structured output.
            variants = []
        scores: dict[str, Score | None] = {}
        for variant in variants:
            for result in (*variant.results, *(each.result for each in variant.left_out)):
                if result and result.run_id:
                    scores[result.run_id] = result.score if result.outcome in USABLE else None
        learned = sum(len(variant.learned) for variant in variants)
        return replace(stored_frames(self.history, scores), learned_runs=learned)


@dataclass(frozen=True)
class LoggedReplies:
    replies: Sequence[SavedReply]
    recipe: Recipe | None  # What `frames` checks them against by default. With None, each has its schema.
    bad_rows: Sequence[BadRow] = ()

    def counted(self, *recipes: Recipe) -> list[SavedReply]:
        """An application never saw a recipe's examples, but a search may have fitted rules to its inputs."""
        rows = [reply.input or {} for reply in self.replies]
        learned = {at for recipe in recipes if recipe.learned_from for at in learned_rows(recipe, rows)}
        return [reply for at, reply in enumerate(self.replies) if at not in learned]

    def frames(self, labels: Labels, *recipes: Recipe) -> Frames:
        if not recipes and self.recipe:
            recipes = (self.recipe,)
        counted = self.counted(*recipes)
        frames = checked_frames([*counted, *self.bad_rows], Task.of(recipe=next(iter(recipes), None)), labels)
        return replace(frames, learned_runs=len(self.replies) - len(counted))
