"""Replay saved replies under two recipes, and see which verdicts and values change."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from workbench.core.messages import SavedReply
from workbench.core.values import dump, same
from workbench.logs import BadRow
from workbench.pipeline.trace import Trace
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import REQUEST_SECTIONS, diff
from workbench.replaying.pipelines import Task
from workbench.replaying.sources import Source, replies_of

# fixed: rejected, now accepted. broken: the reverse. altered: accepted both times, with another value.
# moved: the same value, but valid instead of repaired or the reverse; or rejected for other reasons.
Kind: TypeAlias = Literal["broken", "altered", "fixed", "moved"]
KINDS: tuple[Kind, ...] = ("broken", "altered", "fixed", "moved")

MAX_FLIPS = 100  # Of each kind. More are counted, but not kept.
CANNOT_KNOW = (
    "Replay checks the replies that the model already gave. It cannot know how the model would have "
    "answered another prompt, another schema or another retry message."
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Flip:
    """A reply whose result differs between the two recipes."""

    kind: Kind
    reply: SavedReply
    before: Trace
    after: Trace

    @property
    def diff(self) -> tuple[str, str]:
        """The value before and after as JSON text, valid or not. If none was parsed, the reply's own text."""
        return _shown(self.before), _shown(self.after)

    def to_dict(self) -> dict[str, Any]:
        sides = {
            name: {"outcome": trace.outcome, "summary": trace.summary, "text": _shown(trace)}
            for name, trace in (("before", self.before), ("after", self.after))
        }
        return {"kind": self.kind, "id": self.reply.id, "line": self.reply.line, **sides}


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
    unreadable: int  # Rows that held no reply. They are not in `total`.

    @property
    def accepted_after(self) -> int:
        return self.accepted_before + self.fixed - self.broken

    @property
    def summary(self) -> str:
        return (
            f"Accepted {self.accepted_before:,} → {self.accepted_after:,} of {self.total:,}: "
            f"{self.fixed:,} fixed, {self.broken:,} broken, {self.altered:,} with another value."
        )


def what_if(
    source: Source,
    before: Recipe,
    after: Recipe,
    *,
    column: str | None = None,
    progress: Callable[[int], object] | None = None,
) -> WhatIf:
    """Check every reply against both recipes, one at a time. `progress` gets the number done so far."""
    old, new = Task.of(recipe=before), Task.of(recipe=after)
    counts = Counter[str]()
    flips: list[Flip] = []
    for reply in replies_of(source, column=column):
        if (
            isinstance(reply, BadRow)
            or isinstance(was := old.trace(reply), BadRow)
            or isinstance(now := was if old == new else new.trace(reply), BadRow)
        ):
            counts["unreadable"] += 1
            continue
        counts["total"] += 1
        counts["accepted"] += was.ok
        if flip := flip_of(reply, was, now):
            counts[flip.kind] += 1
            if counts[flip.kind] <= MAX_FLIPS:
                flips.append(flip)
        if progress and counts["total"] % 200 == 0:
            progress(counts["total"])
    return WhatIf(
        total=counts["total"],
        accepted_before=counts["accepted"],
        **{kind: counts[kind] for kind in KINDS},
        flips=tuple(sorted(flips, key=lambda flip: KINDS.index(flip.kind))),
        caveats=_caveats(before, after),
        unreadable=counts["unreadable"],
    )


def flip_of(reply: SavedReply, before: Trace, after: Trace) -> Flip | None:
    kind: Kind
    if before.ok != after.ok:
        kind = "fixed" if after.ok else "broken"
    elif before.ok and not same(before.value, after.value):
        kind = "altered"
    elif _verdict(before) != _verdict(after):
        kind = "moved"
    else:
        return None
    return Flip(kind=kind, reply=reply, before=before, after=after)


def _verdict(trace: Trace) -> object:
    return trace.outcome, {(problem.cause, problem.location) for problem in trace.problems}


def _shown(trace: Trace) -> str:
    return trace.text if trace.draft is None and not trace.ok else dump(trace.draft, indent=2)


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
