"""What a change to the recipe would have done to the saved replies."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from workbench.core.messages import SavedReply
from workbench.pipeline.pipeline import Pipeline
from workbench.recipes.recipe import Recipe
from workbench.replaying.pipelines import Task
from workbench.replaying.whatif import Flip, flip_of
from workbench.suggestions.evidence import Case

_SAMPLES = 3


@dataclass(frozen=True, slots=True)
class Backtest:
    flips: dict[Case, Flip]

    def cases(self, kind: str) -> list[Case]:
        return [case for case, flip in self.flips.items() if flip.kind == kind]

    def figures(self) -> dict[str, Any]:
        """The fields of a `Fix` that a backtest fills."""
        fixed = self.cases("fixed")
        # A run would have ended at its first accepted reply, so only later attempts count as saved.
        earliest = {(case.task, case.run): case for case in reversed(fixed)}
        spared = [reply for case in earliest.values() for reply in case.retries]
        shown = [*self.cases("broken"), *self.cases("altered"), *fixed][:_SAMPLES]
        return {
            "fixes": len(fixed),
            "breaks": len(self.cases("broken")),
            "alters": len(self.cases("altered")),
            "calls_saved": len(spared),
            "tokens_saved": _tokens(spared),
            "samples": tuple(self.flips[case] for case in shown),
        }


def backtest(cases: Iterable[Case], change: Callable[[Task], Recipe]) -> Backtest:
    """Repair each reply again with the recipe that `change` gives, and record the results that differ."""

    @cache
    def pipeline(task: Task) -> Pipeline:
        return task.pipeline(change(task))

    flips = {}
    for case in cases:
        after = (
            pipeline(case.task).with_input(case.reply.input).repair(case.reply.text, case.reply.finish_reason)
        )
        if flip := flip_of(case.reply, case.trace, after):
            flips[case] = flip
    return Backtest(flips)


def _tokens(replies: Sequence[SavedReply]) -> int | None:
    counts = [reply.tokens for reply in replies]
    return None if None in counts else sum(count or 0 for count in counts)
