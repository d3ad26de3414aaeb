"""What a change to the recipe would have done to the saved replies."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

from workbench.recipes.recipe import Recipe
from workbench.replaying.check import Flip, Task, flips, total_of
from workbench.suggestions.evidence import Witness

_SAMPLES = 3


@dataclass(frozen=True, slots=True)
class Backtest:
    flips: dict[Witness, Flip]

    def cases(self, kind: str) -> list[Witness]:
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
            "tokens_saved": total_of([reply.tokens for reply in spared]),
            "samples": tuple(self.flips[case] for case in shown),
        }


def backtest(cases: Iterable[Witness], change: Callable[[Task], Recipe]) -> Backtest:
    """A what-if: the results that differ under the recipe that `change` gives for each task."""
    changed = cache(lambda task: task.pipeline(change(task)))
    found: dict[Witness, Flip] = {}
    for task, own in groupby(cases, lambda case: case.task):
        found.update(flips(own, changed(task)))
    return Backtest(found)
