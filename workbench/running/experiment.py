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
from workbench.running.connection import ConnectedModels, Connection
from workbench.running.function_calls import MAX_ROUNDS
from workbench.running.loop import AttemptLoop
from workbench.running.plan import Plan, make_plan
from workbench.running.records import Run, RunKey
from workbench.scoring.expected import expected_values

MAX_RUNS = 1_000_000
_ERRORS_TO_STOP = 3
# Seconds between the workers' first requests, about the CPU time of one run. Workers that start together
# also get their replies together, and each would then wait while the others' are validated and stored.
_START_INTERVAL = 0.008


@dataclass(frozen=True, slots=True)
class Variant:
    name: str
    recipe: Recipe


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
            raise InputError("Two variants have the same name. Rename one of them.")
        if self.size > MAX_RUNS:
            raise InputError(
                f"The experiment has {self.size:,} runs, and the limit is {MAX_RUNS:,}. Split it up."
            )

    @property
    def size(self) -> int:
        return len(self.variants) * len(self.rows) * self.repeats

    @property
    def recipes(self) -> list[Recipe]:
        return [variant.recipe for variant in self.variants]

    @property
    def keys(self) -> tuple[RunKey, ...]:
        """Every run, in sending order. Variants alternate, so that stopping early favours none of them."""
        return tuple(
            RunKey(experiment=self.id, variant=variant.name, row=row, repeat=repeat)
            for repeat, row, variant in product(range(self.repeats), range(len(self.rows)), self.variants)
        )

    @property
    def request_range(self) -> tuple[int, int]:
        """The fewest and the most requests that it can need, not counting resends after network errors."""
        most = sum(map(_most_requests, self.recipes))
        return self.size, most * len(self.rows) * self.repeats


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
    """Run an experiment without storing it. `resume.send_missing` does the same with a history."""
    connection = Connection(base_url=base_url, api_key=api_key, limits=limits or Limits())
    await ExperimentRunner(experiment, connection, now=now).run(done, on_run, on_event)


class ExperimentRunner:
    """Creating one checks every variant, input and model, so that a mistake costs no request."""

    def __init__(
        self, experiment: Experiment, connection: Connection, *, now: datetime | None = None
    ) -> None:
        self._experiment, self._now = experiment, now
        self._plans = {variant.name: _checked_plan(variant, experiment) for variant in experiment.variants}
        self._models = ConnectedModels(connection, [plan.recipe for plan in self._plans.values()])
        self._workers = min(connection.limits.concurrency, experiment.size)

    async def run(
        self,
        done: Iterable[RunKey],
        on_run: Callable[[Run], object],
        on_event: Callable[[RunKey, Event], None] | None = None,
    ) -> None:
        """Send every run that is not `done`. `on_run` gets each run as it ends, even a cancelled one.

        Raises `EndpointError` if runs were left unsent because a model cannot be used or kept failing.
        """
        experiment, finished = self._experiment, set(done)
        pending = (key for key in experiment.keys if key not in finished)
        breaker = _CircuitBreaker(len(experiment.rows))

        def deliver(key: RunKey, loop: AttemptLoop, run: Run) -> None:
            run = replace(run, key=key, expected=expected_values(run.input, run.recipe.json_schema))
            breaker.record(run, key.row, loop.endpoint_error)
            on_run(run)

        async def work(number: int) -> bool:
            """Returns whether it ran out of work, as opposed to being stopped."""
            await asyncio.sleep(min(number, 20) * _START_INTERVAL)
            for key in pending:
                if breaker.reason:
                    return False  # Other workers finish their current runs, which are already paid for.
                plan, emit = self._plans[key.variant], partial(on_event, key) if on_event else ignore
                loop = AttemptLoop(plan, experiment.rows[key.row], now=self._now, emit=emit)
                await loop.run(*self._models.for_run(plan.recipe, key.repeat), partial(deliver, key, loop))
            return True

        try:
            async with self._models, asyncio.TaskGroup() as group:
                workers = [group.create_task(work(number)) for number in range(self._workers)]
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        if breaker.reason and not all(worker.result() for worker in workers):
            raise EndpointError(breaker.reason)


def _checked_plan(variant: Variant, experiment: Experiment) -> Plan:
    """Build every row's prompt now, so that a bad row is found before the rows above it are paid for."""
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


class _CircuitBreaker:
    """Stops an experiment after a permanent error, such as a wrong key, or several errors in a row.

    The errors must be on different inputs, so one input that the server refuses does not stop the rest.
    """

    def __init__(self, rows: int) -> None:
        self.reason: str | None = None  # Set once the experiment should stop.
        self._rows_to_stop = min(rows, _ERRORS_TO_STOP)
        self._failed_rows: defaultdict[str, list[int]] = defaultdict(list)  # By model.

    def record(self, run: Run, row: int, error: EndpointError | None) -> None:
        failed = self._failed_rows[run.model]
        if error is None or run.outcome != "error":
            failed.clear()
            return
        failed.append(row)
        if error.lasting:
            self.reason = f"Stopped early: {run.error}"
        elif len(failed) >= _ERRORS_TO_STOP and len(set(failed)) >= self._rows_to_stop:
            self.reason = f"Stopped early, because the endpoint keeps failing: {run.error}"
