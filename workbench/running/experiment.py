"""Experiments: variants of a recipe × input rows × repeats."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias
from uuid import uuid4

from workbench.core.messages import EndpointError, Event, ignore
from workbench.core.words import count
from workbench.endpoints.demo import plays_recording, recorded_reply
from workbench.endpoints.limits import Limits
from workbench.errors import InputError, WorkbenchError
from workbench.pipeline.validation.validators import validator_for
from workbench.recipes.attaching import attach_all, files_in
from workbench.recipes.lint import require_sendable
from workbench.recipes.recipe import Recipe
from workbench.running.circuit_breaker import CircuitBreaker
from workbench.running.connection import ConnectedModels, Connection
from workbench.running.function_calls import MAX_ROUNDS
from workbench.running.loop import AttemptLoop
from workbench.running.plan import Plan, log_warning, make_plan
from workbench.running.records import Run, RunKey
from workbench.running.reuse import recipe_digest, request_digest
from workbench.scoring.expected import expected_values

OnRunEvent: TypeAlias = Callable[[RunKey, Event], None]

MAX_RUNS = 1_000_000
# Seconds between the workers' first requests, about the CPU time of one run. Workers that start together
# also get their replies together, and each would then wait while the others' are validated and stored.
_START_INTERVAL = 0.008


@dataclass(frozen=True, slots=True)
class Variant:
    name: str
    recipe: Recipe
    # Python code, as in `run`: a class that validates the replies, and functions. None of it is stored.
    schema: Any = None
    rules: Sequence[Callable[..., Any]] = ()
    checks: Sequence[Callable[..., Any]] = ()
    tools: Sequence[Callable[..., Any]] = ()
    reuse_despite_code: bool = False  # For a caller that checks the stored replies again itself.

    @property
    def unchecked(self) -> tuple[str, ...]:
        """A warning for each constraint that is written in the schema and not applied."""
        return validator_for(self.recipe.json_schema if self.schema is None else self.schema).unchecked

    @property
    def has_code(self) -> bool:
        return self.schema is not None or bool(self.rules or self.checks or self.tools)


@dataclass(frozen=True, slots=True, kw_only=True)
class Experiment:
    id: str = field(default_factory=lambda: uuid4().hex)
    name: str = ""
    variants: Sequence[Variant]
    rows: Sequence[Mapping[str, Any]]
    repeats: int = 1
    dataset: str | None = None  # The absolute path of the file that the rows came from. New labels go there.

    def __post_init__(self) -> None:
        if not self.variants or not self.rows or self.repeats < 1:
            raise InputError("There is nothing to run. Give at least one variant, one input and one repeat.")
        if len({variant.name for variant in self.variants}) < len(self.variants):
            raise InputError("Two variants have the same name. Rename one of them.")
        if self.size > MAX_RUNS:
            raise InputError(
                f"The experiment has {self.size:,} runs, and the limit is {MAX_RUNS:,}. Split it up."
            )
        if any(recipe.prompt.attachment_columns for recipe in self.recipes):
            find = files_in(Path(self.dataset).parent) if self.dataset else None
            object.__setattr__(self, "rows", attach_all(self.recipes, self.rows, find))

    @property
    def size(self) -> int:
        return len(self.variants) * len(self.rows) * self.repeats

    @property
    def recipes(self) -> list[Recipe]:
        return [variant.recipe for variant in self.variants]

    @property
    def distinct_inputs(self) -> int:
        return len({json.dumps(dict(row), default=str) for row in self.rows})

    @property
    def duplicates_note(self) -> str | None:
        """Comparisons treat equal rows as repeats of one input, which the user should know."""
        if (distinct := self.distinct_inputs) == len(self.rows):
            return None
        return (
            f"The {len(self.rows):,} rows hold only {count(distinct, 'distinct input')}. "
            "Every row is sent, but a comparison counts equal rows as repeats of one input."
        )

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
    on_event: OnRunEvent | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
    limits: Limits | None = None,
    now: datetime | None = None,
) -> None:
    """Run an experiment without storing it. `resume.send_missing` does the same with a history."""
    connection = Connection(base_url=base_url, api_key=api_key, limits=limits or Limits())
    runner = ExperimentRunner(experiment, connection, now=now)
    for warning in runner.warnings:
        log_warning(warning)

    async def deliver(run: Run) -> None:
        on_run(run)

    await runner.run(deliver, on_event, done=set(done))


class ExperimentRunner:
    """Creating one checks every variant, input and model, so that a mistake costs no request."""

    def __init__(
        self, experiment: Experiment, connection: Connection, *, now: datetime | None = None
    ) -> None:
        self._experiment, self._now = experiment, now
        self._plans = {variant.name: self._checked_plan(variant) for variant in experiment.variants}
        recipes = [plan.recipe for plan in self._plans.values()]
        self.warnings = list(map(str, require_sendable(recipes, experiment.rows)))
        self.warnings += filter(None, [experiment.duplicates_note])
        self._models = ConnectedModels(connection, recipes)
        self._workers = min(connection.limits.concurrency, experiment.size)
        # No digest can tell whether Python code has changed, so runs with code are kept apart from others.
        self._digests = {
            variant.name: digest + " with code" * variant.has_code
            for variant in experiment.variants
            if (variant.reuse_despite_code or not variant.has_code)
            and (digest := recipe_digest(variant.recipe, connection.base_url))
        }
        self._run_digests: dict[RunKey, str] = {}  # Each one costs a whole prompt, and is needed twice.

    def digest(self, key: RunKey) -> str | None:
        """Equal for runs that send the same requests to the same endpoint, and check the replies alike."""
        if (recipe := self._digests.get(key.variant)) is None:
            return None
        if key not in self._run_digests:
            row = self._experiment.rows[key.row]
            request = self._plans[key.variant].first_request(row)[0]
            self._run_digests[key] = request_digest(recipe, request, row, key.repeat)
        return self._run_digests[key]

    def placed(self, run: Run, key: RunKey) -> Run:
        """The run as the one with this key: it gets that variant's recipe, and that row with its answers."""
        recipe, row = self._plans[key.variant].recipe, dict(self._experiment.rows[key.row])
        expected = expected_values(row, recipe.json_schema)
        digest = self.digest(key)
        self._run_digests.pop(key, None)  # The run has ended, so nothing asks for it again.
        return replace(run, key=key, recipe=recipe, input=row, expected=expected, digest=digest)

    async def run(
        self,
        deliver: Callable[[Run], Awaitable[object]],
        on_event: OnRunEvent | None = None,
        *,
        done: Collection[RunKey] = (),
        failed: Collection[RunKey] = (),
    ) -> None:
        """Send every run that is not `done`. `deliver` gets each run as it ends, even a cancelled one.

        Runs that `failed` with an error last time go last, so that they cannot hold up the others again.
        After any exception no new run starts, but those already sent are finished: they are paid for.
        Raises `EndpointError` if runs were left unsent because a model cannot be used or kept failing.
        """
        rows = self._experiment.rows
        missing = [key for key in self._experiment.keys if key not in done]
        pending = iter(sorted(missing, key=lambda key: key in failed))
        breaker = CircuitBreaker(len(rows), answered={self._model(key) for key in done})
        errors: list[Exception] = []

        async def on_run(key: RunKey, loop: AttemptLoop, run: Run) -> None:
            breaker.record(run, key.row, loop.endpoint_error)
            await deliver(self.placed(run, key))

        async def work(number: int) -> None:
            await asyncio.sleep(min(number, 20) * _START_INTERVAL)
            while not (breaker.reason or errors) and (key := next(pending, None)):
                plan, emit = self._plans[key.variant], partial(on_event, key) if on_event else ignore
                try:
                    loop = AttemptLoop(plan, rows[key.row], now=self._now, emit=emit)
                    await loop.run(*self._models.for_run(plan.recipe, key.repeat), partial(on_run, key, loop))
                except Exception as error:  # noqa: BLE001 - Raised below, once the other workers have ended.
                    errors.append(error)

        async with self._models, asyncio.TaskGroup() as group:
            for number in range(self._workers):
                group.create_task(work(number))
        if errors:
            raise errors[0]
        if breaker.reason and next(pending, None):
            raise EndpointError(breaker.reason)

    def _model(self, key: RunKey) -> str:
        return self._plans[key.variant].recipe.model.name

    def _checked_plan(self, variant: Variant) -> Plan:
        """Build every row's prompt now, so that a bad row is found before the rows above it are paid for."""
        experiment, number = self._experiment, 0
        place = f"Variant {variant.name!r}: " if len(experiment.variants) > 1 else ""
        try:
            plan = make_plan(
                variant.recipe,
                schema=variant.schema,
                rules=variant.rules,
                checks=variant.checks,
                tools=variant.tools,
            )
            for number, row in enumerate(experiment.rows, 1):  # noqa: B007
                request, _ = plan.first_request(row)
                if plays_recording(plan.recipe.model.name, plan.recipe.name):
                    recorded_reply(request)
        except WorkbenchError as error:
            place += f"Input {number}: " if number and len(experiment.rows) > 1 else ""
            raise InputError(f"{place}{error}") from error
        return plan
