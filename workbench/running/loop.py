"""The attempt loop: send a request, answer tool calls, validate the reply, then retry or fall back."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple, TypeAlias
from uuid import uuid4

from workbench.core.attachments import documents_in, has_pictures
from workbench.core.finish import PARTS_CONFLICT
from workbench.core.messages import (
    ContextOverflowError,
    EndpointError,
    Event,
    Model,
    OnEvent,
    Reply,
    Request,
    ignore,
)
from workbench.core.values import dump
from workbench.core.words import count
from workbench.endpoints.caching import SharedPrefixes
from workbench.endpoints.demo import is_demo
from workbench.endpoints.limits import estimate_tokens
from workbench.errors import WorkbenchError
from workbench.pipeline.pipeline import Pipeline
from workbench.pipeline.trace import Trace
from workbench.recipes.fallback import fill_fallback, summarize
from workbench.recipes.lookups import MAX_ROUNDS, look_up, lookup_messages
from workbench.recipes.plan import Plan, SplitInput
from workbench.recipes.promise import has_promise
from workbench.recipes.prompt import document_columns
from workbench.running.events import Narrator, PartEvent, RunEvent, Watch
from workbench.running.field_retry import Patch
from workbench.running.merging import merge_parts
from workbench.running.records import USABLE, Attempt, Exchange, Outcome, Run
from workbench.running.retry import AttemptRequest, retry_request
from workbench.running.storing import KeptParts
from workbench.running.tracing import attempt_span, describe_attempt, describe_run, run_span

logger = logging.getLogger("workbench")

Deliver: TypeAlias = Callable[[Run], Awaitable[object]]

_PARTS_AT_ONCE = 4
_RAN_OUT_THINKING = (
    "The model's reasoning used up the token limit. Raise max_tokens, or lower reasoning_effort."
)


class RunModels(NamedTuple):
    main: Model
    escalation: Model | None = None  # For the last attempt.
    second: Model | None = None  # The recipe's `review.second_model`.


class _Stop(Exception):
    """Ends a run before its attempts are used up. The message becomes the run's note."""


class AttemptLoop:
    """The state of one run in progress."""

    def __init__(
        self,
        plan: Plan,
        row: Mapping[str, Any],
        *,
        now: datetime | None = None,
        emit: OnEvent = ignore,
        watch: Watch | None = None,
        prefixes: SharedPrefixes | None = None,
        kept: KeptParts | None = None,
    ) -> None:
        """`emit` gets the progress of each request, and `watch` the events of `stream`.

        `prefixes` knows the requests that are sent beside this one, so that their start is cached.
        """
        self._plan, self._row, self._now, self._emit = plan, dict(row), now, emit
        self._first, self._route = plan.first_request(row)
        if prefixes is not None:
            is_whole = plan.recipe.split is None  # Otherwise it is the parts' requests that were added.
            shared = (
                prefixes.for_request(self._first, self._route) if is_whole else prefixes.find(self._route)
            )
            self._first = replace(self._first, shared_prefix=shared)
        documents = documents_in([row[name] for name in document_columns(plan.recipe, row)])
        self._unread = [note for file in documents for note in file.notes]
        self._pipeline = plan.pipeline.with_input(row)
        self._narrator = Narrator(watch, self._pipeline.schema) if watch else None
        self._split, self._kept = plan.split(row), kept
        self._parts: dict[int, Run] = {}  # By position, as they end.
        self._attempts: list[Attempt] = []
        self._pending: list[Exchange] = []  # The exchanges of the current attempt.
        self._unanswered = 0
        self._started, self._clock = datetime.now(UTC), perf_counter()
        self.endpoint_error: EndpointError | None = None  # Set if one ended the run.

    @property
    def has_pictures(self) -> bool:
        return has_pictures(self._first.messages)

    async def run(self, models: RunModels, deliver: Deliver) -> Run:
        """`deliver` gets the run however it ends, so that a reply is kept even when this raises."""
        with run_span(self._plan.recipe) as span:

            async def describe_and_deliver(run: Run) -> None:
                describe_run(span, run)
                await deliver(run)

            return await self._run(models, describe_and_deliver)

    async def _run(self, models: RunModels, deliver: Deliver) -> Run:
        """With no span of its own, so that a part or a second model is not counted as one more run."""
        try:
            if self._split:
                run = await self._run_parts(self._split, models._replace(second=None))
            else:
                run = await self._try_attempts(models)
        except asyncio.CancelledError:
            await deliver(self._record("cancelled"))
            raise
        except Exception as error:  # From the caller's own check, rule, validator or tool.
            run = self._record("error", error=f"The run was stopped by {type(error).__name__}: {error}")
            vars(error).setdefault("run", run)
            error.add_note("The run so far, with any reply, is in this exception's `run` attribute.")
            await deliver(run)
            raise
        if models.second and _wants_second_model(run):
            run = await self._ask_second(run, RunModels(models.second, models.escalation), deliver)
        else:
            await deliver(run)
        if self._narrator:
            self._narrator.end(run)
        return run

    async def _ask_second(self, first: Run, models: RunModels, deliver: Deliver) -> Run:
        """If the second model gives no valid value, the first answer stands, and still needs review."""
        joined = first

        async def join(second: Run) -> None:
            nonlocal joined
            assert first.recipe.review
            second = replace(second, recipe=first.recipe)
            if second.error:
                logger.warning("The second model of recipe %r failed; the run says why.", first.recipe.name)
            if first.recipe.review.ask == "in_doubt" and second.outcome in USABLE:
                joined = replace(second, started=first.started, other_run=first, escalated=True)
            else:
                joined = replace(first, other_run=second, note=first.note or second.error)
            joined = replace(
                joined,
                seconds=first.seconds + second.seconds,
                unanswered=first.unanswered + second.unanswered,
            )
            await deliver(joined)

        await AttemptLoop(self._plan.for_second_model, self._row, now=self._now)._run(models, join)
        return joined

    async def _run_parts(self, split: SplitInput, models: RunModels) -> Run:
        """Once a part has failed no other is started, since the value could not be whole."""
        pending, errors = enumerate(split.rows), list[Exception]()
        earlier = self._kept.earlier if self._kept else ()
        answered = {dump(part.exchanges[0].request.messages): part for part in earlier}

        async def keep(position: int, run: Run) -> None:
            name = split.parts[position].name
            self._parts[position] = replace(run, recipe=self._plan.recipe, input={"part": name})
            self._unanswered += run.unanswered
            if self._kept:
                await self._kept.keep(self._parts[position])

        def report(position: int, event: Event | RunEvent[Any]) -> None:
            name, parts = split.parts[position].name, len(split.parts)
            self._emit(PartEvent(kind="part", position=position, name=name, parts=parts, event=event))

        async def work() -> None:
            for position, row in pending:
                if errors or any(run.outcome not in USABLE for run in self._parts.values()):
                    return
                try:
                    emit = None if self._emit is ignore else partial(report, position)
                    watch = emit if self._narrator else None
                    loop = AttemptLoop(split.plan, row, emit=emit or ignore, watch=watch)
                    if paid := answered.get(dump(loop._first.messages)):
                        await keep(position, replace(paid, reused_from=paid.id))
                        continue
                    loop._first = replace(loop._first, shared_prefix=self._first.shared_prefix)
                    await loop._run(models, partial(keep, position))
                    self.endpoint_error = self.endpoint_error or loop.endpoint_error
                except Exception as error:  # noqa: BLE001 - Raised below, once the other parts have ended.
                    vars(error).pop("run", None)
                    errors.append(error)

        async with asyncio.TaskGroup() as group:
            for _ in range(_PARTS_AT_ONCE):
                group.create_task(work())
        if errors:
            raise errors[0]
        runs = [self._parts[position] for position in sorted(self._parts)]
        if failed := next((run for run in runs if run.outcome not in USABLE), None):
            return self._end_at_part(failed)
        return self._merge(split, runs)

    def _end_at_part(self, part: Run) -> Run:
        name, fallback = part.input["part"], self._plan.recipe.fallback
        if part.error:
            run = self._record("error", error=f"{name}: {part.error}")
            is_down = self.endpoint_error and self.endpoint_error.down
            return self._fall_back(run) if is_down and fallback and fallback.when_down else run
        self._attempts = list(part.attempts)
        problems = part.attempts[-1].trace.problems if part.attempts else ()
        why = part.note or problems[0].message
        if any(problem.cause == "cut_off" for problem in problems):
            why += " Lower split.tokens, or raise model.max_tokens."
        return self._fall_back(self._record("failed", note=f"{name} gave no valid value. {why}"))

    def _merge(self, split: SplitInput, runs: list[Run]) -> Run:
        recipe = self._plan.recipe
        assert recipe.split
        values = [run.value for run in runs]
        value, conflicts = merge_parts(split.parts, values, self._pipeline.schema, recipe.split.prefer)
        trace = self._pipeline.repair(dump(value), "stop")
        if conflicts:
            trace = replace(trace, problems=(*conflicts, *trace.problems), fixed_by=None, parsed=None)
            trace = replace(trace, finish_reason=PARTS_CONFLICT)
        reply = Reply(
            text=trace.text, finish_reason=trace.finish_reason, model=runs[0].exchanges[0].reply.model
        )
        self._attempts = [Attempt(exchanges=(Exchange(request=self._first, reply=reply),), trace=trace)]
        if not trace.ok:
            if self._narrator:
                self._narrator.reject(trace)
            return self._fall_back(self._record("failed"))
        outcomes = {"repaired" if trace.fixed_by else "valid", *(run.outcome for run in runs)}
        outcome: Outcome = (
            "retried" if "retried" in outcomes else "repaired" if "repaired" in outcomes else "valid"
        )
        return self._record(outcome, trace.value, parsed=trace.parsed, summary=summarize(recipe, trace.value))

    async def _try_attempts(self, models: RunModels) -> Run:
        recipe = self._plan.recipe
        try:
            trace = await self._attempt(models.main, AttemptRequest(request=self._first))
            for number in range(2, recipe.retry.attempts + 1):
                if trace.ok:
                    break
                is_last = number == recipe.retry.attempts
                chosen = models.escalation if models.escalation and is_last else models.main
                trace = await self._attempt(
                    chosen, retry_request(self._plan, self._pipeline, self._attempts[-1])
                )
        except _Stop as stop:
            return self._fall_back(self._record("failed", note=str(stop)))
        except EndpointError as error:
            self.endpoint_error = error
            run = self._record("error", error=f"{error}{_split_advice(error)}")
            return (
                self._fall_back(run) if error.down and recipe.fallback and recipe.fallback.when_down else run
            )
        if not trace.ok:
            note = _RAN_OUT_THINKING if self._attempts[-1].reply.ran_out_thinking else None
            return self._fall_back(self._record("failed", note=note))
        outcome: Outcome = "retried" if len(self._attempts) > 1 else "repaired" if trace.fixed_by else "valid"
        return self._record(outcome, trace.value, parsed=trace.parsed, summary=summarize(recipe, trace.value))

    async def _attempt(self, model: Model, ask: AttemptRequest) -> Trace:
        self._check_budgets()
        if self._narrator and ask.feedback:
            self._narrator.retry(ask.feedback, asks_for_whole=ask.patch is None)
        with attempt_span(self._plan.recipe, model.name, ask.request, len(self._attempts) + 1) as span:
            reply = await self._answer_within_limit(model, ask.request)
            trace = self._repair(reply, ask.patch)
            attempt = Attempt(exchanges=tuple(self._pending), trace=trace, feedback=ask.feedback)
            describe_attempt(span, attempt)
        self._attempts.append(
            replace(attempt, kind="fields" if ask.patch else "full") if ask.feedback else attempt
        )
        self._pending = []
        if self._narrator and not trace.ok:
            self._narrator.reject(trace)
        if not trace.ok and (reply.refusal or reply.finish_reason == "content_filter"):
            # A retry message about the format would not change a refusal.
            raise _Stop(
                f"The model refused: {reply.refusal}"
                if reply.refusal
                else "A content filter stopped the reply."
            )
        return trace

    async def _answer_within_limit(self, model: Model, request: Request) -> Reply:
        """A retry may raise the token limit past the model's own. That must not end the run as an error."""
        earlier_limit = self._attempts[-1].request.max_tokens if self._attempts else request.max_tokens
        try:
            return await self._answer(model, request)
        except EndpointError as error:
            if request.max_tokens == earlier_limit or error.down or error.lasting:
                raise
        self._check_budgets()
        return await self._answer(model, replace(request, max_tokens=earlier_limit))

    async def _answer(self, model: Model, request: Request) -> Reply:
        """Send the request, and the results of any look-ups, until the model answers."""
        while True:
            rounds = [exchange for exchange in self._exchanges() if exchange.lookup_results]
            if len(rounds) >= MAX_ROUNDS:
                request = replace(request, tools=())
            reply = await self._send(model, request)
            if not (reply.lookups and request.tools):
                return reply
            results = tuple([await look_up(self._plan.lookups, call) for call in reply.lookups])
            self._pending[-1] = replace(self._pending[-1], lookup_results=results)
            request = replace(request, messages=(*request.messages, *lookup_messages(reply, results)))
            self._check_budgets()

    async def _send(self, model: Model, request: Request) -> Reply:
        """Send one request. An interrupted one is recorded too, because it may still be billed."""
        progress = _RequestProgress(model.name, self._report)
        progress.on_event(Event(kind="restart"))
        budget = self._plan.recipe.retry.request_budget
        left = None if budget is None else budget - self._requests()
        is_watched = self._emit is not ignore or self._narrator is not None
        outgoing = replace(request, is_watched=is_watched, answer_schema=self._pipeline.schema)
        try:
            reply = await model.complete(outgoing, progress.on_event, max_requests=left)
        except (asyncio.CancelledError, EndpointError) as error:
            usage = error.usage if isinstance(error, EndpointError) else {}
            if (
                usage
                or progress.has_output
                or (progress.is_sent and isinstance(error, asyncio.CancelledError))
            ):
                self._pending.append(
                    Exchange(request=request, reply=replace(progress.partial_reply(), **usage))
                )
            else:
                self._unanswered += progress.requests
            raise
        if reply.resends != progress.resends:
            reply = replace(reply, resends=progress.resends)
        self._pending.append(Exchange(request=request, reply=reply))
        return reply

    def _report(self, event: Event) -> None:
        self._emit(event)
        if self._narrator:
            self._narrator.hear(event)

    def _repair(self, reply: Reply, patch: Patch | None) -> Trace:
        pipeline, repair = self._pipeline, self._plan.recipe.repair
        if patch is None:
            return pipeline.repair(reply.text, reply.finish_reason)
        answer = Pipeline(off=repair.off, allow=repair.allow).repair(reply.text, reply.finish_reason)
        return pipeline.repair(dump(patch.merge(answer.value), indent=2), "stop") if answer.ok else answer

    def _exchanges(self) -> list[Exchange]:
        return [*(exchange for attempt in self._attempts for exchange in attempt.exchanges), *self._pending]

    def _requests(self) -> int:
        return sum(exchange.requests for exchange in self._exchanges()) + self._unanswered

    def _check_budgets(self) -> None:
        retry, exchanges = self._plan.recipe.retry, self._exchanges()
        if retry.request_budget is not None and self._requests() >= retry.request_budget:
            raise _Stop(f"The budget of {count(retry.request_budget, 'request')} is spent.")
        if retry.token_budget is not None:
            spent = sum(_tokens(exchange.request, exchange.reply) for exchange in exchanges)
            if spent >= retry.token_budget:
                raise _Stop(f"The budget of {count(retry.token_budget, 'token')} is spent.")

    def _record(self, outcome: Outcome, value: Any = None, **fields: Any) -> Run:
        parts = tuple(self._parts[position] for position in sorted(self._parts))
        waited = sum(exchange.reply.waited for exchange in self._exchanges())
        if parts:  # They waited side by side.
            waited = sum(
                each.reply.waited for part in parts if not part.reused_from for each in part.exchanges
            )
            waited /= min(len(parts), _PARTS_AT_ONCE)
        if self._unread:
            fields["note"] = " ".join(filter(None, [fields.get("note"), *self._unread]))
        return Run(
            id=uuid4().hex,
            started=self._started,
            recipe=self._plan.recipe,
            input=self._row,
            model=self._plan.recipe.model.name,
            outcome=outcome,
            value=value,
            attempts=tuple(self._attempts),
            seconds=max(perf_counter() - self._clock - waited, 0.0),
            unfinished=tuple(self._pending),
            unanswered=self._unanswered,
            route=self._route,
            parts=parts,
            **fields,
        )

    def _fall_back(self, run: Run) -> Run:
        if run.recipe.fallback is None:
            return run
        try:
            trace = self._pipeline.validate(fill_fallback(run.recipe, self._row, self._now or self._started))
        except WorkbenchError as error:
            return _without_fallback(run, f"The fallback cannot be filled in: {error}")
        run = replace(run, fallback=trace)
        if not trace.ok:
            return _without_fallback(run, f"The fallback is not valid: {trace.problems[0].message}")
        # Log the causes only. Messages quote the reply, which may be private.
        causes = sorted({problem.cause for attempt in run.attempts for problem in attempt.trace.problems})
        why = "the endpoint is down" if run.error else ", ".join(causes) or "budget"
        logger.warning(
            "Run %s of recipe %r used its fallback after %s (%s).",
            *(run.id, run.recipe.name, count(run.requests, "request"), why),
        )
        return replace(run, outcome="fallback", value=trace.value, parsed=trace.parsed)


def _split_advice(error: EndpointError) -> str:
    if not isinstance(error, ContextOverflowError):
        return ""
    # A quarter leaves room for the prompt, and for a reply that is longer than the part.
    tokens = min(max((error.context_tokens or 16_000) // 4, 50), 4000)
    return f" A long input can go in smaller parts: in the recipe, set `split: {{tokens: {tokens}}}` or less."


def unread_run(plan: Plan, row: Mapping[str, Any], error: WorkbenchError) -> Run:
    """The run of an input that cannot be used, such as an unreadable document. Nothing was sent."""
    return Run(
        id=uuid4().hex,
        started=datetime.now(UTC),
        recipe=plan.recipe,
        input=dict(row),
        model=plan.recipe.model.name,
        outcome="error",
        value=None,
        attempts=(),
        seconds=0.0,
        error=str(error),
    )


def _wants_second_model(run: Run) -> bool:
    """Without a promise a person reads every answer, so a second request would be wasted."""
    review = run.recipe.review
    if review is None or not run.finished or not has_promise(run.recipe):
        return False
    return review.ask == "always" or run.needs_review


def _without_fallback(run: Run, reason: str) -> Run:
    logger.error(
        "Run %s of recipe %r could not use its fallback; its note says why.", run.id, run.recipe.name
    )
    return replace(run, note=f"{run.note} {reason}" if run.note else reason)


def _tokens(request: Request, reply: Reply) -> int:
    """What the endpoint counted, or else an estimate."""
    sent, received = reply.prompt_tokens, reply.completion_tokens
    if sent is None:
        sent = estimate_tokens([request.messages, request.schema])
    if received is None:
        received = estimate_tokens([reply.text, reply.reasoning, [call.arguments for call in reply.lookups]])
    return sent + received


class _RequestProgress:
    """Watches one request's events and passes them on, so that an interrupted reply can still be recorded."""

    def __init__(self, model: str, emit: OnEvent) -> None:
        self.is_sent = False  # False while the request waits for a rate limit, a backoff or a local model.
        self.has_output = False
        self.requests = 0  # How many the server received. The demo and local models report none.
        self._model, self._emit = model, emit
        self._pieces: list[str] = []
        self._discard_on_next_text = False
        self._started = self._last_event = perf_counter()
        self._waited = 0.0

    @property
    def resends(self) -> int:
        return max(self.requests - 1, 0)

    def on_event(self, event: Event) -> None:
        if event.kind == "sent":
            self.requests += 1
            return
        self._update_times()
        self.is_sent = event.kind not in ("waiting", "loading")
        self.has_output |= event.kind in ("text", "reasoning", "lookup")
        if event.kind == "restart":
            # Keep the old text until new text arrives. If none does, it is all that we received.
            self._discard_on_next_text = True
        elif event.kind == "text":
            if self._discard_on_next_text:
                self._pieces, self._discard_on_next_text = [], False
            self._pieces.append(event.text)
        self._emit(event)

    def partial_reply(self) -> Reply:
        """The reply so far. It has no token counts, because endpoints send those last."""
        self._update_times()
        return Reply(
            text="".join(self._pieces),
            finish_reason=None,
            model=self._model,
            seconds=max(self._last_event - self._started - self._waited, 0.0),
            waited=self._waited,
            resends=self.resends,
            scripted=is_demo(self._model),
        )

    def _update_times(self) -> None:
        now = perf_counter()
        self._waited += 0.0 if self.is_sent else now - self._last_event
        self._last_event = now
