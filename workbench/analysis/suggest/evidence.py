"""The replies that suggestions rest on: a bounded sample of the source, judged once and grouped by schema."""

import heapq
import json
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from workbench.analysis.sources import Source, is_history, replies_of
from workbench.errors import SchemaError
from workbench.files.logs import BadRow, LoggedReply
from workbench.pipeline.pipeline import Pipeline
from workbench.pipeline.rules.rule import Rule
from workbench.pipeline.trace import Trace
from workbench.recipes.recipe import Recipe

MAX_REPLIES = 1000
MAX_CHARACTERS = 2_000_000


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Task:
    """A recipe as it stands, with the schema that stands in for its own."""

    recipe: Recipe
    schema: Any

    def pipeline(self, changed: Recipe | None = None) -> Pipeline:
        return (changed or self.recipe).pipeline(schema=self.schema)

    def with_rules(self, rules: Iterable[Rule]) -> Recipe:
        return self.recipe.edit({"rules": [*self.recipe.rules, *rules]})


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Case:
    task: Task
    reply: LoggedReply
    trace: Trace
    run: int  # With the task, the same for the attempts of one run.
    # The requests that accepting this reply would have spared: the later attempts of its run or,
    # for a log, which does not show them, one more like itself.
    retries: Sequence[LoggedReply]


@dataclass(slots=True)
class Evidence:
    tasks: dict[Task, list[Case]] = field(default_factory=dict)
    total: int = 0  # Replies in the source, sampled or not.
    unreadable: int = 0

    @property
    def cases(self) -> list[Case]:
        return [case for cases in self.tasks.values() for case in cases]


def recurs(times: int, rejected: int) -> bool:
    """Whether a mistake is a habit. Among many failures, a few unrelated ones coincide by chance."""
    return times >= max(3, rejected / 100)


def gather(source: Source, schema: Any, recipe: Recipe | None, column: str | None) -> Evidence:
    evidence = Evidence()
    given = Task(recipe=recipe or Recipe(), schema=schema)
    has_schema = given.pipeline().schema is not None
    # A history holds other tasks too, whose replies were never meant for this recipe.
    named = (
        {"recipe": recipe.name} if recipe and is_history(source) and source.count(recipe=recipe.name) else {}
    )
    groups: dict[str, list[list[LoggedReply]]] = {}
    for run in _sample(_runs(replies_of(source, column=column, **named), evidence)):
        own = None if has_schema else run[0].schema
        groups.setdefault(json.dumps(own, sort_keys=True, default=str), []).append(run)
    for runs in groups.values():
        latest = runs[-1][0]
        # Runs are judged by their latest recipe, so that rules it has by now are not suggested again.
        stored = latest.recipe and Recipe.from_dict(json.loads(latest.recipe))
        task = given if has_schema else Task(recipe=recipe or stored or given.recipe, schema=latest.schema)
        try:
            pipeline = task.pipeline()
        except SchemaError:
            evidence.unreadable += sum(map(len, runs))
            evidence.total -= sum(map(len, runs))
            continue
        evidence.tasks[task] = [
            Case(
                task=task,
                reply=reply,
                trace=pipeline.repair(reply.text, reply.finish_reason),
                run=number,
                retries=run[position + 1 :] if reply.recipe else run,
            )
            for number, run in enumerate(runs)
            for position, reply in enumerate(run)
        ]
    return evidence


def run_id(reply: LoggedReply) -> str | None:
    """The run that a reply was an attempt of. A log's replies have none."""
    return reply.id.rpartition("/")[0] if reply.recipe and reply.id else None


def _runs(rows: Iterable[LoggedReply | BadRow], evidence: Evidence) -> Iterator[list[LoggedReply]]:
    """The attempts of each run together; a log's replies one at a time."""

    def replies() -> Iterator[LoggedReply]:
        for row in rows:
            if isinstance(row, BadRow):
                evidence.unreadable += 1
            else:
                evidence.total += 1
                yield row

    return (list(run) for _, run in groupby(replies(), lambda reply: run_id(reply) or object()))


def _sample(runs: Iterable[list[LoggedReply]]) -> list[list[LoggedReply]]:
    """A seeded, uniform sample within the limits, in the source's order."""
    draw = random.Random(0).random
    kept: list[tuple[float, int, int, list[LoggedReply]]] = []
    replies = characters = 0
    bar = 0.0  # The best lot that was put out. A short reply must not get in where a long one lost.
    for position, run in enumerate(runs):
        if (lot := draw()) < bar:
            continue
        size = sum(len(reply.text) for reply in run)
        heapq.heappush(kept, (lot, position, size, run))
        replies, characters = replies + len(run), characters + size
        while len(kept) > 1 and (replies > MAX_REPLIES or characters > MAX_CHARACTERS):
            bar, _, size, out = heapq.heappop(kept)
            replies, characters = replies - len(out), characters - size
    return [entry[-1] for entry in sorted(kept, key=lambda entry: entry[1])]
