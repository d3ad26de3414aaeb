"""Replay saved replies under two recipes, and see which verdicts and values change."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import REQUEST_SECTIONS, diff
from workbench.replaying.check import FLIP_KINDS, Checked, Flip, Task, answers, flips
from workbench.replaying.sources import SavedReplies, replies_of

MAX_FLIPS = 100  # Of each kind. More are counted, but not kept.
CANNOT_KNOW = (
    "Replay checks the replies that the model already gave. It cannot know how the model would have "
    "answered another prompt, another schema or another retry message."
)


@dataclass(frozen=True, slots=True, kw_only=True)
class WhatIf:
    total: int
    accepted_before: int
    fixed: int
    broken: int
    altered: int
    moved: int
    flips: tuple[Flip, ...]  # The harmful ones first.
    caveats: tuple[str, ...]  # What this replay cannot know. Never empty.

    @property
    def accepted_after(self) -> int:
        return self.accepted_before + self.fixed - self.broken


def what_if(
    source: SavedReplies,
    before: Recipe,
    after: Recipe,
    *,
    progress: Callable[[int], object] | None = None,
) -> WhatIf:
    """Check every reply against both recipes, one at a time. `progress` gets the number done so far."""
    counts = Counter[str]()

    def checked_before() -> Iterator[Checked]:
        for each in answers(replies_of(source), Task.of(recipe=before)):
            counts["accepted" if each.trace.ok else "rejected"] += 1
            done = counts["accepted"] + counts["rejected"]
            if progress and done % 200 == 0:
                progress(done)
            yield each

    kept: list[Flip] = []
    for _, flip in flips(checked_before(), Task.of(recipe=after)):
        counts[flip.kind] += 1
        if counts[flip.kind] <= MAX_FLIPS:
            kept.append(flip)
    return WhatIf(
        total=counts["accepted"] + counts["rejected"],
        accepted_before=counts["accepted"],
        fixed=counts["fixed"],
        broken=counts["broken"],
        altered=counts["altered"],
        moved=counts["moved"],
        flips=tuple(sorted(kept, key=lambda flip: FLIP_KINDS.index(flip.kind))),
        caveats=_caveats(before, after),
    )


def _caveats(before: Recipe, after: Recipe) -> tuple[str, ...]:
    changed = {change.section for change in diff(before, after)}
    differing = [label for section, label in REQUEST_SECTIONS.items() if section in changed]
    if not differing:
        return (CANNOT_KNOW,)
    return (
        CANNOT_KNOW,
        f"The recipes differ in what the model is sent ({', '.join(differing)}), so its replies would "
        "differ too. Run an experiment to measure that.",
    )
