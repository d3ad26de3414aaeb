"""The replies that suggestions are based on: a sample of the source, repaired and grouped by schema."""

import heapq
import json
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from workbench.core.messages import SavedReply
from workbench.logs import BadRow
from workbench.logs.report import LogReport
from workbench.pipeline.pipeline import Pipeline
from workbench.recipes.versions import lineage
from workbench.replaying.check import Checked, Task, answers, check, pipeline_for
from workbench.replaying.sources import SavedReplies, asked_like, counted_replies, is_history, replies_of

MAX_REPLIES = 1000
MAX_CHARACTERS = 2_000_000


@dataclass(slots=True, kw_only=True, eq=False)
class Witness(Checked):
    """One saved reply, with its result under the unchanged recipe."""

    task: Task
    run: int  # Attempts of the same run have the same number, within one task.
    # The requests that accepting this reply would have saved: the later attempts of its run. A log
    # does not show those, so one more request of the same size is assumed.
    retries: Sequence[SavedReply]


@dataclass(slots=True)
class Evidence:
    tasks: dict[Task, list[Witness]] = field(default_factory=dict)
    total: int = 0  # Replies in the source, sampled or not.
    unchecked: int = 0  # Those that have no schema.
    log: LogReport = field(default_factory=LogReport)

    @property
    def witnesses(self) -> list[Witness]:
        return [witness for witnesses in self.tasks.values() for witness in witnesses]


def recurs(times: int, rejected: int) -> bool:
    """Whether a mistake is frequent enough to act on. Among many failures, a few match by chance."""
    return times >= max(3, rejected / 100)


def gather(
    source: SavedReplies,
    given: Task,
    *,
    column: str | None,
    encoding: str | None,
) -> Evidence:
    evidence = Evidence()
    rows: Iterable[SavedReply | BadRow]
    if is_history(source):
        # A history holds other tasks too, whose replies were never meant for this recipe.
        own = source.lineages().get(lineage(given.recipe), {}) if given.recipe_json else {}
        if source.count(**own | {"scripted": False, "newest": 1}):
            own = own | {"scripted": False}
        if given.recipe_json:
            own = asked_like(source, own, given.recipe)
        rows = counted_replies(source, own, [given.recipe], evidence.log.notes.append)
    else:
        rows = replies_of(source, column=column, encoding=encoding, on_note=evidence.log.notes.append)
    groups: dict[str, list[list[SavedReply]]] = {}
    for run in _sample(_runs(rows, given, evidence)):
        schema_text = json.dumps(given.for_reply(run[0]).schema, sort_keys=True, default=str)
        groups.setdefault(schema_text, []).append(run)
    for runs in groups.values():
        # Use the newest run's recipe, so that rules added since the older runs are not suggested again.
        task = given.for_reply(runs[-1][0])
        evidence.tasks[task] = [
            Witness(
                checked.reply,
                checked.trace,
                checked.pipeline,
                task=task,
                run=number,
                retries=run[position + 1 :] if checked.reply.run_id else run,
            )
            for number, run in enumerate(runs)
            for position, checked in enumerate(answers(run, task))
        ]
    evidence.tasks = {task: witnesses for task, witnesses in evidence.tasks.items() if witnesses}
    return evidence


def _runs(rows: Iterable[SavedReply | BadRow], task: Task, evidence: Evidence) -> Iterator[list[SavedReply]]:
    """The attempts of each run together; a log's replies one at a time."""

    def replies() -> Iterator[SavedReply]:
        for row in rows:
            if isinstance(row, SavedReply):
                pipeline = pipeline_for(row, task)
                if row.tool or isinstance(pipeline, str):  # Only these can turn out to be no answer.
                    checked = next(check([row], task))
                    row = checked if isinstance(checked, BadRow) else row
                if isinstance(row, SavedReply) and isinstance(pipeline, Pipeline):
                    evidence.total += 1
                    if pipeline.accepts_anything:
                        evidence.unchecked += 1
                    yield row
            evidence.log.add(row)

    return (list(run) for _, run in groupby(replies(), lambda reply: reply.run_id or object()))


def _sample(runs: Iterable[list[SavedReply]]) -> list[list[SavedReply]]:
    """A seeded, uniform sample within the limits, in the source's order."""
    draw = random.Random(0).random
    kept: list[tuple[float, int, int, list[SavedReply]]] = []
    replies = characters = 0
    # The highest priority evicted so far. Skip runs below it, or the sample would favour short replies.
    min_priority = 0.0
    for position, run in enumerate(runs):
        if (priority := draw()) < min_priority:
            continue
        size = sum(len(reply.text) for reply in run)
        heapq.heappush(kept, (priority, position, size, run))
        replies, characters = replies + len(run), characters + size
        while len(kept) > 1 and (replies > MAX_REPLIES or characters > MAX_CHARACTERS):
            min_priority, _, size, evicted = heapq.heappop(kept)
            replies, characters = replies - len(evicted), characters - size
    return [entry[-1] for entry in sorted(kept, key=lambda entry: entry[1])]
