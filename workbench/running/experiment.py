"""Experiments: variants of a recipe × input rows × repeats."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import product
from typing import Any
from uuid import uuid4

from workbench.core.messages import EndpointError, Event, ignore
from workbench.endpoints.limits import Limits
from workbench.errors import InputError, WorkbenchError
from workbench.recipes.recipe import Recipe
from workbench.running.function_calls import MAX_ROUNDS
from workbench.running.loop import Loop
from workbench.running.models import Models
from workbench.running.plan import Plan, make_plan
from workbench.running.records import Run, RunKey
from workbench.scoring.expected import expected_values

MAX_RUNS = 1_000_000
_ERRORS_TO_STOP = 3
# Seconds between the workers' first requests: about the processor time of one run. Workers that start
# together stay in step, and then each waits for all the others' replies to be judged and stored.
_STAGGER = 0.008


@dataclass(frozen=True, slots=True)
class Variant:
    name: str
    recipe: Recipe  # With its own model, mode, sections and rules.


@dataclass(frozen=True, slots=True, kw_only=True)
class Experiment:
    id: str = field(default_factory=lambda: uuid4().hex)
    name: str = ""
    variants: Sequence[Variant]
    rows: Sequence[Mapping[str, Any]]
    repeats: int = 1

    def __post_init__(self) -> None:
        if not self.variants or not self.rows or self.repeats < 1:
            raise InputError("There is nothing to run. Give at least one variant, one input and one repeat.")
        if len({variant.name for variant in self.variants}) < len(self.variants):
            raise InputError("Two variants have the same name. Give each its own.")
        if self.size > MAX_RUNS:
            raise InputError(
                f"That is {self.size:,} runs, and the limit is {MAX_RUNS:,}. Split the experiment."
            )

    @property
    def size(self) -> int:
        return len(self.variants) * len(self.rows) * self.repeats

    @property
    def keys(self) -> tuple[RunKey, ...]:
        """Every run, in the order of starting: wherever it is stopped, the variants have had equal turns."""
        return tuple(
            RunKey(experiment=self.id, variant=variant.name, row=row, repeat=repeat)
            for repeat, row, variant in product(range(self.repeats), range(len(self.rows)), self.variants)
        )

    @property
    def request_range(self) -> tuple[int, int]:
        """The fewest and the most requests that it can take, without resends after transport errors."""
        most = sum(_most_requests(variant.recipe) for variant in self.variants)
        return self.size, most * len(self.rows) * self.repeats

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "name": self.name,
            "variants": [{"name": each.name, "recipe": each.recipe.to_dict()} for each in self.variants],
            "rows": [dict(row) for row in self.rows],
            "repeats": self.repeats,
        }

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "Experiment":
        variants = tuple(Variant(each["name"], Recipe.from_dict(each["recipe"])) for each in data["variants"])
        return Experiment(**{**data, "variants": variants, "rows": tuple(data["rows"])})


def _most_requests(recipe: Recipe) -> int:
    most = recipe.retry.attempts + (MAX_ROUNDS if recipe.tools else 0)
    return min(most, recipe.retry.request_budget or most)


async def run_experiment(
    experiment: Experiment,
    *,
    done: Iterable[RunKey] = (),
    on_run: Callable[[Run], object],
    on_event: Callable[[RunKey, Event], None] | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
    limits: Limits | None = None,
    now: datetime | None = None,
) -> None:
    """Run every key that is not `done`, and hand each run to `on_run` as it ends, cancelled ones too.

    Raises `EndpointError` if runs were left unsent because a model cannot be used or kept failing.
    """
    limits = limits or Limits()
    plans = {variant.name: _checked_plan(variant, experiment) for variant in experiment.variants}
    models = Models(
        (plan.recipe for plan in plans.values()), base_url=base_url, api_key=api_key, limits=limits
    )
    finished = set(done)
    pending = (key for key in experiment.keys if key not in finished)
    breaker = _Breaker(len(experiment.rows))

    def deliver(key: RunKey, loop: Loop, run: Run) -> None:
        run = replace(run, key=key, expected=expected_values(run.input, run.recipe.json_schema))
        breaker.see(run, key.row, is_hopeless=loop.is_hopeless)
        on_run(run)

    async def work(turn: int) -> bool:
        await asyncio.sleep(min(turn, 20) * _STAGGER)
        for key in pending:
            if breaker.error:
                return False  # Runs in flight are left to end: they are paid for.
            plan, emit = plans[key.variant], partial(on_event, key) if on_event else ignore
            loop = Loop(plan, experiment.rows[key.row], now=now, emit=emit)
            await loop.run(*models.serve(plan.recipe, key.repeat), partial(deliver, key, loop))
        return True

    try:
        async with models, asyncio.TaskGroup() as group:
            workers = [
                group.create_task(work(turn)) for turn in range(min(limits.concurrency, experiment.size))
            ]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    if breaker.error and not all(worker.result() for worker in workers):
        raise EndpointError(breaker.error)


def _checked_plan(variant: Variant, experiment: Experiment) -> Plan:
    """A row that cannot fill the prompt is refused now, not after the rows above it were paid for."""
    place = f"Variant {variant.name!r}: " if len(experiment.variants) > 1 else ""
    number = 0
    try:
        plan = make_plan(variant.recipe)
        for number, row in enumerate(experiment.rows, 1):  # noqa: B007
            plan.first_request(row)
    except WorkbenchError as error:
        place += f"Input {number}: " if number and len(experiment.rows) > 1 else ""
        raise InputError(f"{place}{error}") from error
    return plan


class _Breaker:
    """Trips at a fault that cannot pass, or when a model fails on one input after another.

    One input that is refused does not trip it.
    """

    def __init__(self, rows: int) -> None:
        self.error: str | None = None
        self._rows_to_stop = min(rows, _ERRORS_TO_STOP)
        self._failed_rows: defaultdict[str, list[int]] = defaultdict(list)

    def see(self, run: Run, row: int, *, is_hopeless: bool) -> None:
        failed = self._failed_rows[run.model]
        if run.outcome != "error":
            failed.clear()
            return
        failed.append(row)
        if is_hopeless:
            self.error = f"Stopped early: {run.error}"
        elif len(failed) >= _ERRORS_TO_STOP and len(set(failed)) >= self._rows_to_stop:
            self.error = f"Stopped early, because the endpoint keeps failing: {run.error}"
