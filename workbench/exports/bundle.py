"""Choose the saved replies that become the exported tests of a recipe."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from workbench.pipeline.trace import Trace, problem_groups
from workbench.recipes.grounded_fields import reads_input
from workbench.recipes.recipe import Recipe
from workbench.replaying.check import Task, answers
from workbench.replaying.samples import Sample
from workbench.replaying.sources import SavedReplies, replies_of

_MAX_MISTAKES = 12  # Samples for mistakes that the earlier recipe rejected. Every rule gets one besides.
_COMPARED_REPLIES = 3000  # Later replies are read only while a rule or opt-in still has no sample.


class Coverage(NamedTuple):
    samples: list[Sample]
    untested: list[str]  # The rules and opt-ins that no accepted reply needs.


def covering_samples(source: SavedReplies, before: Recipe, after: Recipe) -> Coverage:
    """A reply for each rule and optional repair of `after`, and each mistake that only `after` accepts.

    The rules' samples do not depend on `before`, so they stay after the fixed recipe has been put to use.
    """
    task, earlier = Task.of(recipe=after), Task.of(recipe=before)
    untested: dict[Hashable, str] = {number: rule.label for number, rule in enumerate(after.rules)}
    untested |= {name: f"optional repair {name}" for name in after.repair.allow}
    mistakes: set[Hashable] = set()
    samples: list[Sample] = []
    for number, checked in enumerate(answers(replies_of(source), task)):
        is_compared = number < _COMPARED_REPLIES and len(mistakes) < _MAX_MISTAKES
        if not (is_compared or untested):
            break
        reply, trace = checked.reply, checked.trace
        if not trace.ok:
            continue
        titles = [untested.pop(part) for part in _parts_used(trace) if part in untested]
        # A reply from a run is compared with the recipe of that run, which may be older than `before`.
        for was in answers([reply] if is_compared else [], Task.of() if reply.recipe else earlier):
            groups = problem_groups(was.trace)
            titles += [problems[0].message for kind, problems in groups.items() if kind not in mistakes]
            mistakes.update(groups)
        if titles:
            sample = Sample(
                id=f"fixed-{len(samples) + 1}",
                title=titles[0],
                text=reply.text,
                finish_reason=reply.finish_reason,
                recipe=after.to_dict(),
                input=dict(reply.input) if reply.input and reads_input(after) else None,
                expect={"value": trace.value},
                origin="pinned",
            )
            samples.append(sample)
    return Coverage(samples, list(untested.values()))


def _parts_used(trace: Trace) -> Iterator[Hashable]:
    """The positions of the rules that changed the value, and the kind of each change, such as an opt-in."""
    if trace.outcome == "repaired":
        yield from (number for number, part in enumerate(trace.step("rules").parts) if part.changes)
        yield from (change.kind for change in trace.changes)
