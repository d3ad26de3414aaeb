"""Send a table's rows as they are read, here or on an executor's workers, and continue after a stop."""

import asyncio
import inspect
import json
import math
import pickle
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from uuid import uuid4

from workbench.core.attachments import PARTLY_READ
from workbench.core.cells import columns_of
from workbench.core.grounding import input_text
from workbench.core.label_columns import is_label_column
from workbench.core.messages import EndpointError
from workbench.core.values import Json, as_tuple
from workbench.core.words import count
from workbench.endpoints.caching import SharedPrefixes
from workbench.endpoints.demo import DEMO
from workbench.endpoints.limits import Limiter, Limits, estimate_tokens
from workbench.endpoints.local import LOCAL
from workbench.endpoints.network_thread import on_network_thread
from workbench.endpoints.resolve import find_model
from workbench.errors import InputError, WorkbenchError
from workbench.files.datasets import TableRow
from workbench.files.writing import write_atomically
from workbench.history.store import History
from workbench.recipes.input_key import InputReader
from workbench.recipes.lint import require_sendable
from workbench.recipes.plan import Plan, make_plan
from workbench.recipes.prompt import sections, unfilled, variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import attach, files_in, reads_input
from workbench.recipes.versions import digest
from workbench.running.blocking import wait_for
from workbench.running.connection import ConnectedModels, Connection, RequestBudget
from workbench.running.experiment import most_requests
from workbench.running.loop import unread_run
from workbench.running.records import USABLE, Run, read_run, write_body
from workbench.running.send import CircuitBreaker, digest_of, reuse_note, send_row, work_through
from workbench.running.storing import GroupedStore, KeptParts

TableCells: TypeAlias = dict[str, Any]
DeliverRow: TypeAlias = Callable[
    [int, Run, EndpointError | None], Awaitable[None]
]  # With the row's position.

_ROWS_AT_ONCE = 200  # Read, and looked up in the history, together.
_SAMPLE_ROWS = 8  # Their prompts show what the provider can cache.
_SLICES_IN_FLIGHT = 32  # On an executor.
_SENDS_OF_A_REQUEST = 4  # With its resends.


@dataclass(slots=True)
class Progress:
    """The rows that have ended. Requests and cost are those of this call alone."""

    outcomes: Counter[str] = field(default_factory=Counter)
    requests: int = 0
    cost: float = 0.0  # US dollars, where the price is known.
    for_review: Counter[str] = field(default_factory=Counter)  # By `Decision.veto`, if the recipe has review.

    @property
    def rows(self) -> int:
        return self.outcomes.total()


class Budget:
    """Lets a row start only if what is left would cover it and every row in flight.

    Each of those is taken to need as much as the dearest row so far, or what the longest input's own tokens
    cost. One can still need more, as after a lost connection, so `requests` also counts each request.
    """

    def __init__(self, recipe: Recipe, *, requests: int | None, dollars: float | None) -> None:
        for name, limit in (("budget", requests), ("max_cost", dollars)):
            if limit is not None and not (isinstance(limit, int | float) and 0 < limit < math.inf):
                raise InputError(f"The {name} is {limit!r}. Give a number above 0.")
        self.requests = None if requests is None else RequestBudget(int(requests))
        self._dollars = dollars
        self._allowed_requests = most_requests(recipe)  # For one row, with all its retries.
        self._dearest_requests = 1
        self._dollars_per_row: float | None = None  # Unknown until a row has been billed.
        self._dollars_per_token = math.inf  # The lowest so far, which is nearest to the price of input.
        self._longest_input = 0  # In tokens.
        self._has_no_price = False
        self._rows_in_flight = 0
        self._turn = asyncio.Lock()

    async def admit(self, inputs: Sequence[TableCells], spent: Progress) -> int:
        """How many of these rows may start. It waits until one may, and raises if none ever could."""
        async with self._turn:  # Rows start in order, so that a stopped call has no gap among its rows.
            for row in inputs if self._dollars else ():
                with suppress(WorkbenchError):  # That row's run will say why.
                    self._longest_input = max(self._longest_input, estimate_tokens(input_text(row)))
            while True:
                affordable = min(self._rows_within_requests(spent), self._rows_within_dollars(spent))
                admitted = int(min(len(inputs), affordable - self._rows_in_flight))
                if admitted > 0:
                    self._rows_in_flight += admitted
                    return admitted
                if not self._rows_in_flight:
                    raise InputError(self._refusal(spent))
                await asyncio.sleep(0.005)  # The rows in flight may need less than was set aside for them.

    def release(self, rows: int) -> None:
        self._rows_in_flight -= rows

    def record(self, run: Run) -> None:
        self._dearest_requests = max(self._dearest_requests, run.requests)
        if run.exchanges and run.cost is not None:
            self._dollars_per_row = max(self._dollars_per_row or 0.0, run.cost)
            self._dollars_per_token = min(self._dollars_per_token, run.cost / run.tokens if run.tokens else 0)
        elif run.finished:
            self._has_no_price = True

    def _rows_within_requests(self, spent: Progress) -> float:
        if self.requests is None:
            return math.inf
        left = self.requests.limit - spent.requests
        # The last rows go one by one, so that a budget of N is enough for N rows that need no retry.
        if self._dearest_requests <= left < self._allowed_requests:
            return 1
        return left // max(self._dearest_requests, self._allowed_requests)

    def _rows_within_dollars(self, spent: Progress) -> float:
        if self._dollars is None:
            return math.inf
        if self._has_no_price:
            return 0
        if self._dollars_per_row is None:
            return 1  # The first row goes alone, and shows what one costs.
        if self._dollars_per_row == 0:  # A free model.
            return math.inf
        dollars_per_row = max(self._dollars_per_row, self._longest_input * self._dollars_per_token)
        return (self._dollars - spent.cost) // dollars_per_row

    def _refusal(self, spent: Progress) -> str:
        if self._dollars and self._has_no_price:
            return "Stopped, because the model's price is not known. Give a budget of requests instead."
        used = count(spent.requests, "request") + (f" and ${spent.cost:,.4f}" if spent.cost else "")
        return (
            f"Stopped after {used}, because one more row could pass the budget. "
            "Run it again to spend as much on the remaining rows, or raise the budget."
        )


class Setup:
    """All that a worker needs to send rows. Not a dataclass, which Dask would search for nested tasks."""

    def __init__(self, recipe: Recipe, connection: Connection, now: datetime | None, **code: Any) -> None:
        self._id = uuid4().hex
        self._recipe = pickle.dumps(recipe)  # Once, and not for each slice of rows.
        self._code = code | {name: as_tuple(name, code[name]) for name in ("rules", "checks", "tools")}
        self.has_class = code["schema"] is not None and not isinstance(code["schema"], dict)
        self.has_own_rules_or_checks = bool(self._code["rules"] or self._code["checks"])
        self.has_code = self.has_class or any(map(callable, (*self._code["rules"], *self._code["checks"])))
        self.connection, self.now = connection, now
        self.prefixes = SharedPrefixes()

    def __hash__(self) -> int:
        return hash(self._id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Setup) and other._id == self._id

    @property
    def digest(self) -> str:
        """Changes with the recipe, and with the text of the caller's own classes and functions."""
        code = self._code
        parts = (code["schema"], code["context"], *code["rules"], *code["checks"], *code["tools"])
        return digest_of([digest(_plan(self).recipe), *map(_source, parts)])

    def make_plan(self) -> Plan:
        return make_plan(pickle.loads(self._recipe), **self._code)


_plan = lru_cache(maxsize=4)(Setup.make_plan)  # So that a worker prepares the recipe once.


def _source(part: Any) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(part)
    return getattr(part, "__qualname__", None) or repr(part)


def unread_note(run: Run) -> str | None:
    """If the model was not given a part of the input, such as an email's zip file."""
    return run.note if PARTLY_READ in (run.note or "") else None


def _lacks_second_opinion(run: Run) -> bool:
    return bool(run.other_run and run.other_run.error)


class _PendingRow(NamedTuple):
    position: int
    row: TableRow
    digest: str  # Of the job and the input. Its run is stored with it.
    stored_id: str | None = None
    failed_before: bool = False


class _Outgoing(NamedTuple):
    input: TableCells
    kept: KeptParts | None


class TableJob:
    """One call's way through a table. Creating one checks the recipe and the model."""

    def __init__(
        self,
        setup: Setup,
        history: History,
        *,
        source: str | None,
        budget: Budget,
        executor: Executor | None,
        on_note: Callable[[object], object],
    ) -> None:
        self._setup, self._plan, self._history = setup, _plan(setup), history
        self._source, self._budget, self._executor, self._on_note = source, budget, executor, on_note
        self.recipe = self._plan.recipe
        self._models = ConnectedModels(setup.connection, [self.recipe])
        self._variables, self._prompt_reader = variables(self.recipe), InputReader(self.recipe)
        self._may_read_any_column = bool(
            setup.has_own_rules_or_checks
            or reads_input(self.recipe)
            or self.recipe.routes
            or self.recipe.fallback
        )
        self._find = files_in(Path(source).parent) if source else None
        self._address = digest_of(setup.connection.base_url)
        self._id = uuid4().hex
        self._progress = Progress()
        self._has_gaps = False
        self._has_lost_second_model = False

    def send(
        self,
        rows: Iterator[TableRow],
        convert: Callable[[TableCells, Run], TableCells],
        keep: Callable[[TableCells], object],
        on_progress: Callable[[Progress], object] | None,
        *,
        fresh: bool,
        resume: bool,
    ) -> None:
        """`convert` gets each row's cells and run as it ends, and `keep` the results in the table's order."""
        rows = map(self._sendable, rows)
        first = list(islice(rows, _ROWS_AT_ONCE))
        inputs = [row.input for row in first if row.problem is None]
        self._check_first_rows(inputs)
        typical_tokens = self._try_sample(inputs)
        self._history.check_writable()
        self._first_inputs = sorted({digest_of(self._cells_that_count(row))[:8] for row in inputs})
        self._record = self._find_record()
        waiting: dict[int, TableCells] = {}
        kept = 0

        def on_run(task: _PendingRow, run: Run) -> None:
            nonlocal kept
            waiting[task.position] = convert(task.row.cells, run)
            while kept in waiting:
                keep(waiting.pop(kept))
                kept += 1
            self._progress.outcomes[run.outcome] += 1
            if unread := unread_note(run):
                self._on_note(f"Row {task.position + 1:,}: {unread}")
            if run.recipe.review and run.needs_review:
                self._progress.for_review[run.decision.veto] += 1
            if on_progress:
                on_progress(self._progress)

        with self._history.claim(self._record.name) if self._source else nullcontext():
            continues = not fresh and self._continue_earlier(even_finished=resume)
            self._write_record(is_finished=False)
            tasks = self._tasks(chain(first, rows), continues=continues)
            wait_for(self._send(tasks, on_run, typical_tokens))

    def finish(self) -> None:
        """Call it once the result is safe. With no row in error, the same call then starts anew."""
        self._write_record(is_finished=not self._has_gaps)

    def _find_record(self) -> Path:
        """Rows get corrected, so a file is known by its path, and any other table by most of its start."""
        folder, recipe = self._history.path.parent / ".jobs", self._setup.digest
        if self._source:
            return folder / digest_of([recipe, self._source])
        own = folder / recipe / digest_of(self._first_inputs)
        for record in [] if own.exists() else own.parent.glob("*"):
            with suppress(OSError, ValueError, KeyError):
                earlier = json.loads(record.read_bytes())["unfinished_inputs"]
                if 2 * len(set(earlier) & set(self._first_inputs)) > len(earlier):
                    return record.rename(own)
        return own

    def _continue_earlier(self, *, even_finished: bool) -> bool:
        with suppress(OSError, ValueError, KeyError):
            earlier = json.loads(self._record.read_bytes())
            if even_finished or (earlier["address"] == self._address and not earlier["finished"]):
                self._id = earlier["id"]
                return True
        if even_finished:
            raise InputError("There is nothing to resume for this recipe and table. Leave out --resume.")
        return False

    def _write_record(self, *, is_finished: bool) -> None:
        self._record.parent.mkdir(parents=True, exist_ok=True)
        record: dict[str, Json] = {"id": self._id, "address": self._address, "finished": is_finished}
        if not is_finished:
            record["unfinished_inputs"] = self._first_inputs
        write_atomically(self._record, json.dumps(record))

    def _sendable(self, row: TableRow) -> TableRow:
        """Labels are only carried along: nothing is scored here, and they must not change the prompt."""
        cells = {
            name: cell
            for name, cell in row.input.items()
            if name in self._variables or not is_label_column(name)
        }
        try:
            return row._replace(input=attach(self.recipe, cells, self._find))
        except InputError as error:
            return row._replace(input=cells, problem=str(error))

    def _check_first_rows(self, inputs: Sequence[TableCells]) -> None:
        if not inputs:
            return
        for warning in require_sendable(self.recipe, inputs):
            self._on_note(warning)
        if not self.recipe.routes and unfilled(sections(self.recipe, None), columns_of(inputs)):
            self._plan.first_request(inputs[0])  # Raises, and names the column that every row lacks.

    def _try_sample(self, inputs: Sequence[TableCells]) -> int:
        """Build a few prompts, and return roughly how many tokens one has."""
        sizes = []
        for row in inputs[:_SAMPLE_ROWS]:
            with suppress(WorkbenchError):  # That row's run will say why.
                requests, route = self._plan.first_requests(row)
                for request in requests:
                    self._setup.prefixes.add(request, route)
                    sizes.append(estimate_tokens([request.messages, request.schema]))
        return sum(sizes) // max(len(sizes), 1)

    def _tasks(self, table: Iterator[TableRow], *, continues: bool) -> Iterator[_PendingRow]:
        numbered = enumerate(table)
        while rows := list(islice(numbered, _ROWS_AT_ONCE)):
            digests = [digest_of([self._id, self._cells_that_count(row.input)]) for _, row in rows]
            stored = self._history.runs_with(digests) if continues else []
            finished = {digest: id for digest, id, is_finished in stored if is_finished}
            tried = {digest for digest, _, _ in stored}
            for (position, row), each in zip(rows, digests, strict=True):
                yield _PendingRow(position, row, each, finished.get(each), failed_before=each in tried)

    def _cells_that_count(self, row: TableCells) -> list[tuple[str, Any]]:
        """Those that can change a run. An edit to any other must not make the row be paid for again."""
        read = self._prompt_reader.cells(row)
        others = {name: cell for name, cell in row.items() if cell not in ("", None)}
        return sorted((others | read if self._may_read_any_column else read).items())

    def _outgoing(self, task: _PendingRow) -> _Outgoing:
        kept = KeptParts(self._history, task.digest, self.recipe) if self.recipe.split else None
        return _Outgoing(task.row.input, kept)

    def _reusable(self, run_id: str) -> Run | None:
        run = self._history.get(run_id)
        return None if _lacks_second_opinion(run) else self._checked_again(run)

    def _checked_again(self, run: Run) -> Run | None:
        """None if the caller's code now gives another verdict. No digest can show all that it depends on."""
        if not (self._setup.has_code and run.attempts):
            return run
        last = run.attempts[-1].trace
        trace = self._plan.pipeline.with_input(run.input).repair(last.text, last.finish_reason)
        if trace.ok != (run.outcome in USABLE):
            return None
        return replace(run, value=trace.value, parsed=trace.parsed) if trace.ok else run

    async def _send(
        self, tasks: Iterator[_PendingRow], on_run: Callable[[_PendingRow, Run], None], typical_tokens: int
    ) -> None:
        progress, store = self._progress, GroupedStore(self._history)
        breaker, reused = CircuitBreaker(rows=_ROWS_AT_ONCE, answered=()), list[datetime]()

        async def deliver(
            tasks: Sequence[_PendingRow], index: int, run: Run, error: EndpointError | None
        ) -> None:
            task = tasks[index]
            requests, dollars = run.newly_spent
            progress.requests += requests
            progress.cost += dollars
            self._budget.record(run)
            self._has_gaps = self._has_gaps or not run.finished or _lacks_second_opinion(run)
            # Rows that fail each time must not stop every later call too.
            if not (task.failed_before and error and not error.lasting):
                breaker.record(run, task.position, error)
            if run.requests or error:
                await store.store(replace(run, digest=task.digest))
            if run.other_run and _lacks_second_opinion(run) and not self._has_lost_second_model:
                self._has_lost_second_model = True
                self._on_note(
                    "The second model failed, so such rows need review. "
                    f"The same call sends only those again. {run.other_run.error}"
                )
            if self._executor and self._setup.has_class:  # A worker returns no instance of the class.
                run = self._checked_again(run) or run
            if run.outcome != "cancelled":
                on_run(task, run)

        async def send_slice(tasks: list[_PendingRow]) -> None:
            unsent = []
            for task in tasks:
                if task.row.problem:
                    run = unread_run(self._plan, task.row.input, InputError(task.row.problem))
                    await deliver([task], 0, run, None)
                elif task.stored_id and (stored := self._reusable(task.stored_id)):
                    reused.append(stored.started)
                    on_run(task, stored)
                else:
                    unsent.append(task)
            await asyncio.sleep(0)  # Or a long stretch of stored rows could not be interrupted.
            while unsent:
                admitted = await self._budget.admit([task.row.input for task in unsent], progress)
                now, unsent = unsent[:admitted], unsent[admitted:]
                try:
                    await sender.send(list(map(self._outgoing, now)), partial(deliver, now))
                finally:
                    self._budget.release(admitted)

        sender: _Here | _Elsewhere
        if self._executor is None:
            sender = _Here(self._setup, self._models)
        else:
            sender = _Elsewhere(self._setup, self._executor, typical_tokens)
        slices = iter(lambda: list(islice(tasks, sender.slice_rows)), [])
        try:
            async with self._models:
                await work_through(slices, send_slice, sender.slices_at_once, breaker)
        finally:
            if reused:
                self._on_note(f"Continued an earlier call. {reuse_note(reused)}")


class _Here:
    """Sends rows from this process."""

    slice_rows = 1

    def __init__(self, setup: Setup, models: ConnectedModels) -> None:
        self._setup, self._plan, self._models = setup, _plan(setup), models
        self.slices_at_once = setup.connection.limits.concurrency

    async def send(self, rows: Sequence[_Outgoing], deliver: DeliverRow) -> None:
        async def send_one(numbered: tuple[int, _Outgoing]) -> None:
            index, (row, kept) = numbered
            now, prefixes, on_run = self._setup.now, self._setup.prefixes, partial(deliver, index)
            await send_row(self._plan, row, self._models, on_run, now=now, prefixes=prefixes, kept=kept)

        if len(rows) == 1:
            await send_one((0, rows[0]))
        else:
            await work_through(enumerate(rows), send_one, len(rows))


class _Elsewhere:
    """Sends slices of rows on an executor. Its workers know nothing of each other, so the rate is kept here.

    Before a row leaves, as many requests as it can need are taken from the limit. Those that it did not
    use go to later rows.
    """

    slices_at_once = _SLICES_IN_FLIGHT

    def __init__(self, setup: Setup, executor: Executor, typical_tokens: int) -> None:
        self._setup, self._executor, self._tokens = setup, executor, typical_tokens
        self._recipe, connection = _plan(setup).recipe, setup.connection
        self.slice_rows = connection.limits.concurrency
        if rate := connection.limits.requests_per_minute:  # A slice leaves at once, so keep it a small share.
            self.slice_rows = min(self.slice_rows, max(rate // 20, 1))
        name = self._recipe.model.name
        self._limiter = None
        if connection.base_url or not (name == DEMO or name.startswith(LOCAL)):
            self._limiter = Limiter(*find_model(name, connection.base_url), connection.limits)
        self._spare_requests = 0
        self._turn = asyncio.Lock()

    async def send(self, rows: Sequence[_Outgoing], deliver: DeliverRow) -> None:
        reserved = len(rows) * most_requests(self._recipe)
        async with self._turn:
            while self._limiter and self._spare_requests < reserved:
                await on_network_thread(partial(self._limiter.wait_for_rate, lambda: self._tokens))
                self._spare_requests += 1
            self._spare_requests -= reserved
        budget = self._setup.connection.budget
        share = await budget.reserve(self._requests_to_allow(rows)) if budget else None
        try:
            sent = self._executor.submit(_Slice(self._setup, rows, share).send)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                "Your class or functions cannot be sent to the workers. Define them in a module."
            ) from error
        results, failure = await asyncio.wrap_future(sent)
        runs = [(index, read_run(body, self._recipe), error) for index, body, error in results]
        requests = sum(run.newly_spent[0] for _, run, _ in runs)
        if budget and share:
            budget.settle(share, requests)
        self._spare_requests += reserved - requests
        if self._limiter:
            self._limiter.record_usage(requests * self._tokens, sum(run.tokens or 0 for _, run, _ in runs))
        await asyncio.gather(*(deliver(*each) for each in runs))
        for index, run, _ in runs:
            if kept := rows[index].kept:
                await kept.settle(run)
        if failure:
            raise failure

    def _requests_to_allow(self, rows: Sequence[_Outgoing]) -> int:
        """A worker cannot ask for more, so it gets enough for every part of each row, and for resends."""
        parts = len(rows)
        for row in rows:
            with suppress(WorkbenchError):  # That row's run will say why.
                if split := _plan(self._setup).split(row.input):
                    parts += len(split.parts) - 1
        return parts * most_requests(self._recipe) * _SENDS_OF_A_REQUEST


class _Slice:
    def __init__(self, setup: Setup, rows: Sequence[_Outgoing], max_requests: int | None) -> None:
        self._setup, self._rows, self._max_requests = setup, rows, max_requests

    def send(self) -> tuple[list[tuple[int, Json, EndpointError | None]], Exception | None]:
        """On a worker. An exception of the caller's code is returned beside the runs, which are paid for."""
        setup, results = self._setup, []

        async def deliver(index: int, run: Run, error: EndpointError | None) -> None:
            results.append((index, write_body(run), error))

        async def send_all() -> None:
            budget = RequestBudget(self._max_requests) if self._max_requests else None
            connection = replace(setup.connection, limits=Limits(concurrency=len(self._rows)), budget=budget)
            async with ConnectedModels(connection, [_plan(setup).recipe]) as models:
                await _Here(setup, models).send(self._rows, deliver)

        try:
            wait_for(send_all())
        except Exception as error:  # noqa: BLE001
            vars(error).pop("run", None)
            return results, error
        return results, None
