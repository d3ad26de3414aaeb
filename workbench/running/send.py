"""The one sender of a dataset: it checks an experiment, sends the runs that are missing, and stores each."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from typing import Any, Literal, Protocol, TypeAlias, TypeVar
from uuid import uuid4

from workbench.core.label_columns import is_label_column
from workbench.core.messages import ContextOverflowError, EndpointError, Event, OnEvent, ignore
from workbench.core.words import count
from workbench.endpoints.caching import SharedPrefixes
from workbench.endpoints.connect import estimate_prompts
from workbench.endpoints.demo import is_demo, plays_recording, recorded_reply
from workbench.endpoints.local import LOCAL
from workbench.endpoints.resolve import find_model
from workbench.errors import DocumentError, InputError, RecipeError, WorkbenchError
from workbench.recipes.lint import require_sendable
from workbench.recipes.plan import Plan, make_plan
from workbench.recipes.prompt import variables
from workbench.running.blocking import wait_for
from workbench.running.connection import ConnectedModels, Connection
from workbench.running.events import RunEvent, Watch
from workbench.running.experiment import Experiment, Variant
from workbench.running.loop import AttemptLoop, unread_run
from workbench.running.records import USABLE, Run, RunKey
from workbench.running.storing import (
    KeptParts,
    PartShelf,
    Recorder,
    UnsavedRunsError,
    in_thread,
    store,
    unsaved,
)
from workbench.scoring.expected import expected_values
from workbench.scoring.label_notation import with_plain_labels

# fresh: every run is sent. reuse: a stored run of the same request is copied, however old it is.
# resume: the newest experiment of the same design is continued, even if some of its rows were corrected.
SendMode: TypeAlias = Literal["fresh", "reuse", "resume"]
# Runs that are not stored as an experiment are not listed as one, and cannot be resumed.
StoreAs: TypeAlias = Literal["experiment", "single runs", "trials"]
OnRun: TypeAlias = Callable[[Run], object]
OnRunEvent: TypeAlias = Callable[[RunKey, Event], None]
WatchRun: TypeAlias = Callable[[RunKey, RunEvent[Any]], None]

_Task = TypeVar("_Task")

# Seconds between the workers' first requests, about the CPU time of one run. Workers that start together
# also get their replies together, and each would then wait while the others' are validated and stored.
_START_INTERVAL = 0.008
_ERRORS_TO_STOP = 3
# These parts of a recipe change neither what is sent nor how a reply is checked.
_NOT_SENT = ("format", "name", "description", "inputs", "scoring", "learned_from")


class Store(Recorder, PartShelf, Protocol):
    """The part of `History` that an experiment needs."""

    def get(self, id: str, /) -> Run: ...

    def save_experiment(self, experiment: Experiment, /) -> None: ...

    def latest_like(self, experiment: Experiment, /) -> str | None: ...

    def latest_on_other_rows(self, experiment: Experiment, /) -> Experiment | None: ...

    def replace_rows(self, experiment: Experiment, moved: Iterable[Run], /) -> None: ...

    def keyed_runs(self, experiment_id: str, /) -> Sequence[tuple[str, int]]: ...

    def finished_runs(self, experiment_id: str, /) -> Mapping[RunKey, str]: ...

    def failed_runs(self, experiment_id: str, /) -> Mapping[RunKey, str]: ...

    def reusable_runs(
        self, digests: Iterable[str], /, *, experiment: str | None = None, trial: bool | None = None
    ) -> Mapping[str, str]: ...

    def claim(self, experiment_id: str, /) -> AbstractContextManager[object]: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Sent:
    runs: Mapping[RunKey, Run]  # Also those that ended in an error.
    unsent: Sequence[RunKey]
    error: EndpointError | None  # Why some were not sent.
    reused: int
    lasting_error: EndpointError | None  # Such as a wrong key, even if it came too late to stop any run.


class NotBegun(InputError):
    """The history has no such experiment to resume."""


def prepare(
    experiment: Experiment,
    connection: Connection,
    history: Store | None = None,
    *,
    mode: SendMode = "fresh",
    store_as: StoreAs = "experiment",
    now: datetime | None = None,
) -> "Sending":
    """Check every variant, input and model, so that a mistake costs no request. Nothing is sent.

    An experiment whose id is in the history is continued in any mode.
    """
    corrects = None
    if mode == "resume":
        earlier = history.latest_like(experiment) if history else None
        if history and (earlier is None or len(history.finished_runs(earlier)) == experiment.size):
            corrects = _stopped_on_other_rows(experiment, history)
        if (earlier := corrects.id if corrects else earlier) is None:
            raise NotBegun(
                "There is nothing to resume: the history has no experiment with this recipe, model, inputs "
                "and repeats. Leave out --resume to start one."
            )
        experiment = replace(experiment, id=earlier)
    reuse = mode == "reuse"
    return Sending(
        experiment, connection, history, reuse=reuse, store_as=store_as, now=now, corrects=corrects
    )


def _stopped_on_other_rows(experiment: Experiment, history: Store) -> Experiment | None:
    """The unfinished experiment of which this one is a correction: it keeps at least half of the runs."""
    if (stored := history.latest_on_other_rows(experiment)) is None:
        return None
    finished, positions = history.finished_runs(stored.id), _new_positions(stored, experiment)
    kept = sum(1 for key in finished if key.row in positions)
    return stored if len(finished) < stored.size and 2 * kept >= len(finished) else None


def _new_positions(before: Experiment, after: Experiment) -> dict[int, int]:
    """Where each row has gone whose input is unchanged. Its right answers may differ."""
    read = {name for recipe in after.recipes for name in variables(recipe)}
    free: defaultdict[str, list[int]] = defaultdict(list)
    for position in reversed(range(len(after.rows))):
        free[digest_of(_input_cells(after.rows[position], read))].append(position)
    places = (free[digest_of(_input_cells(row, read))] for row in before.rows)
    return {position: each.pop() for position, each in enumerate(places) if each}


def _input_cells(row: Mapping[str, Any], read: Collection[str] = ()) -> dict[str, Any]:
    return {name: row[name] for name in sorted(row) if name in read or not is_label_column(name)}


def reuse_note(started: Collection[datetime], total: int | None = None) -> str | None:
    """How many runs were reused and how old they are, from the times at which they were first sent."""
    if not started:
        return None
    minutes = (datetime.now(UTC) - min(started)).total_seconds() / 60
    if minutes < 1:
        age = "less than a minute"
    elif minutes < 120:
        age = count(int(minutes), "minute")
    elif minutes < 48 * 60:
        age = count(int(minutes / 60), "hour")
    else:
        age = count(int(minutes / 60 / 24), "day")
    runs = f"{len(started):,} of {count(total, 'run')}" if total else count(len(started), "run")
    return f"Reused {runs} from the history, the oldest {age} old."


class Sending:
    """An experiment that `prepare` has checked. It is sent once."""

    def __init__(
        self,
        experiment: Experiment,
        connection: Connection,
        history: Store | None,
        *,
        reuse: bool,
        store_as: StoreAs,
        now: datetime | None,
        corrects: Experiment | None,
    ) -> None:
        self.experiment, self.has_new_rows = experiment, corrects is not None
        self._history, self._store_as, self._now = history, store_as, now
        self._base_url = connection.base_url
        self._lasting: EndpointError | None = None
        self._prefixes = {variant.name: SharedPrefixes(experiment.repeats) for variant in experiment.variants}
        self._plans = {
            each.name: _checked_plan(each, experiment, self._prefixes[each.name])
            for each in experiment.variants
        }
        recipes = [plan.recipe for plan in self._plans.values()]
        self._rows = with_plain_labels(experiment.rows, [recipe.json_schema for recipe in recipes])
        self.warnings = list(map(str, require_sendable(recipes, self._rows)))
        self._models = ConnectedModels(connection, recipes)
        self._workers = min(connection.limits.concurrency, experiment.size)
        self._recipe_digests = {each.name: _recipe_digest(each, connection) for each in experiment.variants}
        self._run_digests: dict[RunKey, str] = {}  # Each one costs a whole prompt, and is needed twice.
        if history and corrects:
            with history.claim(experiment.id):
                history.replace_rows(experiment, self._moved_runs(corrects, history))
        # The ids of the stored runs that need no request.
        self._finished = history.finished_runs(experiment.id) if history else {}
        self._reusable = self._find_reusable(history) if history and reuse else {}

    @property
    def to_reuse(self) -> int:
        return len(self._reusable)

    @property
    def to_send(self) -> int:
        return self.experiment.size - len(self._finished) - len(self._reusable)

    @property
    def continues_elsewhere(self) -> bool:
        """Whether the runs that are already stored were sent to another address."""
        for key, id in self._finished.items():
            assert self._history
            if (stored := self._history.get(id).digest) and (expected := self._digest(key)):
                return stored != expected
        return False

    @property
    def estimate(self) -> str:
        """A sentence on how many runs and requests are to be sent, and one on their price if it is known."""
        size = self.experiment.size
        # An input that is split has a first request for each part, and an unreadable one has none.
        firsts = sum(each.requests for each in self._prefixes.values())
        fewest, most = (bound * firsts * self.to_send // size**2 for bound in self.experiment.request_range)
        requests = f"{fewest:,} to {most:,} requests" if most > fewest else count(most, "request")
        return f"{count(self.to_send, 'run')} to send: {requests}.{self._price_estimate()}"

    def _price_estimate(self) -> str:
        bills = [
            estimate_prompts(plan.recipe.model.name, self._prefixes[name], base_url=self._base_url)
            for name, plan in self._plans.items()
        ]
        known = [bill for bill in bills if bill]
        if len(known) < len(bills) or not self.to_send:
            return ""
        share = self.to_send / self.experiment.size
        tokens, cached, dollars = (sum(column) * share for column in zip(*known, strict=True))
        from_cache = f", {cached:,.0f} of them cached" if cached else ""
        cost = f"about ${dollars:,.2f}" if dollars >= 0.01 else "under a cent"
        return f" Their text is about {tokens:,.0f} tokens{from_cache}: {cost}, before replies and retries."

    def send(
        self, on_run: OnRun | None = None, on_event: OnRunEvent | None = None, *, keep_runs: bool = True
    ) -> Sent:
        """`on_run` gets every run of the experiment as it ends, and first those that were already stored."""
        runs: dict[RunKey, Run] = {}
        unsent, reused, stopped_by = dict.fromkeys(self.experiment.keys), 0, None

        def collect(run: Run) -> None:
            nonlocal reused
            assert run.key
            unsent.pop(run.key, None)
            if run.reused_from:
                reused += 1
            if keep_runs:
                runs[run.key] = run
            if on_run:
                on_run(run)

        for id in self._finished.values():
            assert self._history
            collect(self._history.get(id))
        try:
            wait_for(self.send_missing(collect, on_event))
        except EndpointError as error:
            stopped_by = error
        return Sent(
            runs=runs, unsent=list(unsent), error=stopped_by, reused=reused, lasting_error=self._lasting
        )

    async def send_missing(
        self, on_run: OnRun, on_event: OnRunEvent | None = None, *, watch: WatchRun | None = None
    ) -> None:
        """`on_run` gets each run that the history did not yet hold for this experiment, even a cancelled one.

        Raises `EndpointError` if runs were left unsent because a model cannot be used or kept failing.
        """
        history, experiment = self._history, self.experiment
        not_stored: list[Run] = []

        async def deliver(run: Run) -> None:
            run = replace(run, trial=self._store_as == "trials")
            try:
                if self._store_as == "experiment":
                    await store(history, run)
                elif not run.reused_from:
                    await store(history, replace(run, key=None))
            except UnsavedRunsError as error:
                not_stored.append(error.run)
                raise
            finally:
                on_run(run)  # The run is paid for, so the caller gets it even if the disk is full.

        if history is None:
            await self._send_runs(deliver, on_event, watch, done=(), failed=())
            return
        await in_thread(history.check_writable)
        with history.claim(experiment.id) if self._store_as == "experiment" else nullcontext():
            if self._store_as == "experiment":
                await in_thread(partial(history.save_experiment, experiment))
            # Read again under the claim: another process may have sent some since they were counted.
            done, failed = set(history.finished_runs(experiment.id)), history.failed_runs(experiment.id)
            try:
                for key, id in self._reusable.items():
                    run = await in_thread(partial(history.get, id))
                    original = run.reused_from or run.id
                    await deliver(replace(self._placed(run, key), id=uuid4().hex, reused_from=original))
                    done.add(key)
                await self._send_runs(deliver, on_event, watch, done=done, failed=failed)
            except UnsavedRunsError as error:
                raise unsaved(not_stored, error) from error.__cause__

    def _moved_runs(self, before: Experiment, history: Store) -> Iterator[Run]:
        """The runs whose rows have moved or have new labels. One whose input is gone becomes a single run."""
        positions = _new_positions(before, self.experiment)
        for id, old in history.keyed_runs(before.id):
            if (new := positions.get(old)) is None:
                yield replace(history.get(id), key=None)
            elif new != old or before.rows[old] != self.experiment.rows[new]:
                run = history.get(id)
                assert run.key
                key = replace(run.key, row=new)
                if run.outcome in USABLE:  # The history keeps no instance of the class.
                    pipeline = self._plans[key.variant].pipeline.with_input(run.input)
                    run = replace(run, parsed=pipeline.validate(run.value).parsed)
                yield replace(self._placed(run, key), digest=run.digest)

    def _find_reusable(self, history: Store) -> dict[RunKey, str]:
        missing = (key for key in self.experiment.keys if key not in self._finished)
        digests = {key: digest for key in missing if (digest := self._digest(key))}
        earlier = history.latest_like(self.experiment)
        if self._store_as == "trials":  # Candidates must not be compared with another command's older runs.
            stored = history.reusable_runs(set(digests.values()), trial=True)
        elif earlier and 0 < len(history.finished_runs(earlier)) < self.experiment.size:
            # A stopped experiment was sent to replace the runs before it, so those must not fill its gaps.
            stored = history.reusable_runs(set(digests.values()), experiment=earlier)
        else:
            stored = history.reusable_runs(set(digests.values()))
        return {key: stored[digest] for key, digest in digests.items() if digest in stored}

    def _digest(self, key: RunKey) -> str | None:
        """Equal for runs that send the same requests to the same endpoint, and check the replies alike."""
        if (recipe := self._recipe_digests[key.variant]) is None:
            return None
        if key not in self._run_digests:
            row = self.experiment.rows[key.row]
            try:
                request, _ = self._plans[key.variant].first_request(row)
            except DocumentError:
                return None
            # The row counts because checks and fallbacks can read it. Its right answers may change freely.
            self._run_digests[key] = digest_of([recipe, request.messages, _input_cells(row), key.repeat])
        return self._run_digests[key]

    def _placed(self, run: Run, key: RunKey) -> Run:
        """The run as the one with this key: it gets that variant's recipe, and that row with its answers."""
        recipe, row = self._plans[key.variant].recipe, dict(self._rows[key.row])
        expected = expected_values(row, recipe.json_schema)
        digest = self._digest(key)
        self._run_digests.pop(key, None)  # The run has ended, so nothing asks for it again.
        return replace(run, key=key, recipe=recipe, input=row, expected=expected, digest=digest)

    async def _send_runs(
        self,
        deliver: Callable[[Run], Awaitable[object]],
        on_event: OnRunEvent | None,
        watch: WatchRun | None,
        *,
        done: Collection[RunKey],
        failed: Collection[RunKey],
    ) -> None:
        """Send every run that is not `done`. `deliver` gets each run as it ends, even a cancelled one.

        Runs that `failed` with an error last time go last, so that they cannot hold up the others again.
        """
        rows = self.experiment.rows
        missing = [key for key in self.experiment.keys if key not in done]
        pending = iter(sorted(missing, key=lambda key: key in failed))
        breaker = CircuitBreaker(len(rows), answered={self._model(key) for key in done})
        # A variant's only request would pay to fill a cache that nothing reads.
        prefixes = {
            name: self._prefixes[name]
            for name, runs in Counter(key.variant for key in missing).items()
            if runs > 1
        }

        async def on_run(key: RunKey, run: Run, error: EndpointError | None) -> None:
            breaker.record(run, key.row, error)
            if error and error.lasting:
                self._lasting = error
            await deliver(self._placed(run, key))

        async def send_one(key: RunKey) -> None:
            await send_row(
                self._plans[key.variant],
                rows[key.row],
                self._models,
                partial(on_run, key),
                repeat=key.repeat,
                now=self._now,
                emit=partial(on_event, key) if on_event else ignore,
                watch=partial(watch, key) if watch else None,
                prefixes=prefixes.get(key.variant),
                kept=self._kept_parts(key),
            )

        for name in {key.variant for key in missing}:
            if self._prefixes[name].has_pictures:
                await self._models.require_sight(self._plans[name].recipe)
        async with self._models:
            await work_through(pending, send_one, self._workers, breaker)

    def _kept_parts(self, key: RunKey) -> KeptParts | None:
        recipe, cells = self._plans[key.variant].recipe, _input_cells(self.experiment.rows[key.row])
        if self._history is None or recipe.split is None or self._store_as != "experiment":
            return None
        owner = digest_of([key.experiment, key.variant, key.repeat, cells, self._base_url])
        return KeptParts(self._history, owner, recipe)

    def _model(self, key: RunKey) -> str:
        return self._plans[key.variant].recipe.model.name


async def send_row(
    plan: Plan,
    row: Mapping[str, Any],
    models: ConnectedModels,
    deliver: Callable[[Run, EndpointError | None], Awaitable[object]],
    *,
    repeat: int = 0,
    now: datetime | None = None,
    emit: OnEvent = ignore,
    watch: Watch | None = None,
    prefixes: SharedPrefixes | None = None,
    kept: KeptParts | None = None,
) -> None:
    """`deliver` gets the run, and the endpoint's error if one ended it. A bad row's run is an error."""
    try:
        loop = AttemptLoop(plan, row, now=now, emit=emit, watch=watch, prefixes=prefixes, kept=kept)
        if loop.has_pictures:
            await models.require_sight(plan.recipe)
    except (InputError, RecipeError) as error:
        await deliver(unread_run(plan, row, error), None)
    else:
        run = await loop.run(
            models.for_run(plan.recipe, repeat), lambda run: deliver(run, loop.endpoint_error)
        )
        if kept:
            await kept.settle(run)


async def work_through(
    pending: Iterator[_Task],
    send: Callable[[_Task], Awaitable[None]],
    workers: int,
    breaker: "CircuitBreaker | None" = None,
) -> None:
    """Send several at a time, taking each from `pending` only when a worker is free.

    After any exception nothing new starts, but what was already sent is finished: it is paid for.
    """
    errors: list[Exception] = []

    async def work(number: int) -> None:
        await asyncio.sleep(min(number, 20) * _START_INTERVAL)
        try:
            while not errors and (task := next(pending, None)):
                if breaker and breaker.reason:
                    raise EndpointError(breaker.reason)
                await send(task)
        except Exception as error:  # noqa: BLE001 - Raised below, once the other workers have ended.
            errors.append(error)

    async with asyncio.TaskGroup() as group:
        for number in range(workers):
            group.create_task(work(number))
    if errors:  # A run that could not be stored, say, matters more than why the rest were not sent.
        raise next((error for error in errors if not isinstance(error, EndpointError)), errors[0])


def _checked_plan(variant: Variant, experiment: Experiment, prefixes: SharedPrefixes) -> Plan:
    """Build every row's prompt now, so that a bad row is found before the rows above it are paid for."""
    number = 0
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
            try:
                requests, route = plan.first_requests(row)
            except DocumentError:
                continue  # Its run will be an error, and the other rows are sent.
            for each in requests:
                prefixes.add(each, route)
            if plays_recording(plan.recipe.model.name, plan.recipe.name):
                recorded_reply(plan.recipe.model.name, plan.recipe.name, requests[0])
    except WorkbenchError as error:
        place += f"Input {number}: " if number and len(experiment.rows) > 1 else ""
        raise InputError(f"{place}{error}") from error
    return plan


def _recipe_digest(variant: Variant, connection: Connection) -> str | None:
    """Covers the recipe and its endpoint's address. None if its runs are never reused."""
    name = variant.recipe.model.name
    if is_demo(name) or (variant.has_code and not variant.reuse_despite_code):
        return None
    is_local = not connection.base_url and name.startswith(LOCAL)
    address = None if is_local else find_model(name, connection.base_url)[0].base_url
    data = variant.recipe.wherever_served().to_dict()
    digest = digest_of([address, {key: part for key, part in data.items() if key not in _NOT_SENT}])
    # No digest can tell whether Python code has changed, so runs with code are kept apart from others.
    return f"{digest} with code" if variant.has_code else digest


def digest_of(data: Any) -> str:
    return sha256(json.dumps(data, default=str).encode()).hexdigest()[:32]


class CircuitBreaker:
    """Stops an experiment after a permanent error, such as a wrong key, or several errors in a row.

    Once a model has answered, a request that it refuses (HTTP 400, say) is taken to be about that input,
    and does not count. Until then it may be about a setting that every request has.
    """

    def __init__(self, rows: int, answered: Iterable[str]) -> None:
        self.reason: str | None = None  # Set once the experiment should stop.
        self._rows_to_stop = min(rows, _ERRORS_TO_STOP)
        self._answered = set(answered)
        self._failed_rows: defaultdict[str, list[int]] = defaultdict(list)  # By model.

    def record(self, run: Run, row: int, error: EndpointError | None) -> None:
        if run.outcome == "error" and error is None:  # The row or the caller's code is at fault.
            return
        failed = self._failed_rows[run.model]
        if error is None or run.outcome != "error":
            self._answered.add(run.model)
            failed.clear()
        elif error.lasting:
            self.reason = f"Stopped early: {run.error}"
        elif isinstance(error, ContextOverflowError):
            return  # The next input may be shorter.
        elif error.down or run.model not in self._answered:
            failed.append(row)
            if len(failed) >= _ERRORS_TO_STOP and len(set(failed)) >= self._rows_to_stop:
                self.reason = f"Stopped early, because the endpoint keeps failing: {run.error}"
