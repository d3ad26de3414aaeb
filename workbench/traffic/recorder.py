"""Turn captured calls into runs and store them, on a thread, so that this never delays or fails a call."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from workbench.core.messages import Api, Request
from workbench.core.values import dump, shorten
from workbench.endpoints.presets import Endpoint
from workbench.endpoints.prices import price
from workbench.endpoints.settings import known_endpoints
from workbench.errors import HistoryError, WorkbenchError
from workbench.history.store import History
from workbench.providers.reply_builder import ReplyBuilder
from workbench.providers.request import RequestBody
from workbench.recipes.recipe import Recipe
from workbench.running.records import Attempt, Exchange, RecordedCall, Run
from workbench.traffic.capture import (
    MAX_BODY_BYTES,
    Capture,
    error_message,
    read_events,
    read_replies,
    read_request,
    unfinished_turn,
)
from workbench.traffic.checking import CheckedCall, Checker
from workbench.traffic.rewriting import replace_answers
from workbench.traffic.secrets import redact, redact_data, redact_error, remove_credentials

logger = logging.getLogger("workbench")

# Calls are stored in batches. That takes less CPU time, and most calls never wait for this thread's turn.
_BATCH_SECONDS = 0.2
_MAX_WAITING_BYTES = 500_000_000  # If the history cannot be written for long, later calls are not recorded.
_BYTES_PER_CALL = 20_000  # Roughly what a run takes in memory, besides its request and response.
_MAX_ERROR_LENGTH = 1000


class CallRecorder:
    def __init__(
        self, history: History, make_run: Callable[[Capture], Run], on_run: Callable[[Run], object]
    ) -> None:
        self._history, self._make_run, self._on_run = history, make_run, on_run
        self._captures: list[Capture] = []
        self._waiting_bytes = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="workbench-recorder", daemon=True)
        self._thread.start()

    def add(self, capture: Capture) -> None:
        with self._lock:
            if has_room := self._waiting_bytes + _size(capture) <= _MAX_WAITING_BYTES:
                self._waiting_bytes += _size(capture)
                self._captures.append(capture)
        if not has_room:
            logger.warning("A call was relayed but not recorded: too many are waiting for the history.")

    def close(self) -> None:
        """Store the calls that are still waiting."""
        self._closing.set()
        self._thread.join()

    def _work(self) -> None:
        runs: list[Run] = []
        size, is_last_batch, is_failing = 0, False, False
        while not is_last_batch:
            is_last_batch = self._closing.wait(_BATCH_SECONDS * (10 if is_failing else 1))
            with self._lock:
                captures, self._captures = self._captures, []
            size += sum(map(_size, captures))
            runs += filter(None, map(self._run_of, captures))
            try:
                self._store(runs)
            except HistoryError as error:
                if is_last_batch:
                    logger.error("%d recorded calls are lost. %s", len(runs), error)
                elif not is_failing:
                    logger.warning("Calls are still relayed, and will be stored when possible. %s", error)
                is_failing = True
                continue
            with self._lock:
                self._waiting_bytes -= size
            runs, size, is_failing = [], 0, False

    def _run_of(self, capture: Capture) -> Run | None:
        try:
            return self._make_run(capture)
        except Exception as error:  # noqa: BLE001 - One call that cannot be recorded must not stop the rest.
            _report_skipped(error)
            return None

    def _store(self, runs: list[Run]) -> None:
        try:
            if runs:
                self._history.add(*runs)
        except HistoryError:
            raise
        except Exception as error:  # noqa: BLE001 - One run is the cause, so store the others without it.
            if len(runs) == 1:
                _report_skipped(error)
            else:
                for run in runs:
                    self._store([run])
        else:
            for run in runs:
                self._on_run(run)


def _report_skipped(error: Exception) -> None:
    # Another library's message could quote the request, and so a key.
    why = str(error) if isinstance(error, WorkbenchError) else f"Unexpected {type(error).__name__}."
    logger.warning("A call was relayed but not recorded. %s", why)


def _size(capture: Capture) -> int:
    return len(capture.request) + len(capture.response) + _BYTES_PER_CALL


def recorded_run(capture: Capture, checker: Checker, upstream: Endpoint) -> Run:
    """Raises `InputError` if the request is not JSON."""
    assert capture.api
    body = read_request(capture.api, capture.request).body
    secrets = (*capture.secrets, *remove_credentials(body))
    text = dump(body)
    request = RequestBody(body if redact(text, secrets) == text else redact_data(body, secrets), capture.api)
    replies, error, why_unchecked = _read_response(capture.api, capture, secrets)
    is_complete = error is None and all(reply.finished for reply in replies)
    if is_complete and not why_unchecked:
        checked = checker.check(request, replies)
    else:
        checked = CheckedCall(why_unchecked=why_unchecked)
    answer = checked.worst
    recipe = checker.recipe_for(
        request, answer, upstream.name if upstream.name in known_endpoints() else None
    )
    built = answer.reply if answer else replies[0]
    reply = built.to_reply(built.model or request.model, text=answer.trace.text if answer else None)
    if reply.cost is None and upstream.prices:
        reply = replace(reply, cost=price(upstream.prices, request.model, built))
    spelt = b"".join(token.bytes for token in reply.logprobs).decode(errors="replace")
    if redact(spelt, secrets) != spelt:
        reply = replace(reply, logprobs=())
    # In a stream, a key may span two events of these too.
    reasoning, refusal = redact(reply.reasoning, secrets), reply.refusal and redact(reply.refusal, secrets)
    reply = replace(reply, reasoning=reasoning, refusal=refusal, seconds=capture.seconds)
    exchange = Exchange(request=_request(request, recipe), reply=reply)
    run = Run(
        id=capture.id,
        started=capture.started,
        recipe=recipe,
        input=request.row,
        model=request.model,
        outcome="unchecked",
        value=None,
        attempts=(),
        seconds=capture.seconds,
        note=_note(checked),
        call=RecordedCall(
            api=capture.api, body=request.body, status=capture.status, repaired=capture.was_repaired
        ),
    )
    if answer:
        trace = answer.trace
        exchange = replace(exchange, reply=replace(reply, lookups=()))
        attempts = (Attempt(exchanges=(exchange,), trace=trace),)
        outcome = "failed" if trace.outcome == "rejected" else trace.outcome
        return replace(run, outcome=outcome, value=trace.value, attempts=attempts)
    if is_complete or why_unchecked:
        return replace(run, unfinished=(exchange,))
    if reply.text or reply.lookups or reply.reasoning:
        run = replace(run, unfinished=(exchange,))
    else:
        run = replace(run, unanswered=1 if capture.status is not None or capture.is_abandoned else 0)
    if error is None:
        return replace(run, outcome="cancelled", note="The connection was closed before the reply ended.")
    error = shorten(redact_error(error, secrets), _MAX_ERROR_LENGTH)
    return replace(run, outcome="error", error=error)


class _Response(NamedTuple):
    replies: list[ReplyBuilder]  # With no error, one that is not `finished` was abandoned by the application.
    error: str | None = None
    why_unchecked: str | None = None


def _read_response(api: Api, capture: Capture, secrets: tuple[str, ...]) -> _Response:
    nothing = [ReplyBuilder()]
    if capture.status is not None and capture.status >= 300:
        return _Response(nothing, f"HTTP {capture.status}: {error_message(capture.response_text)}")
    if capture.is_too_large:
        return _Response(
            nothing, f"The response was relayed, but is over {MAX_BODY_BYTES:,} bytes: not checked."
        )
    if capture.encoding:
        return _Response(nothing, why_unchecked=f"The response is compressed as {shorten(capture.encoding)}.")
    events = read_events(redact(capture.response_text, secrets), capture.is_stream)
    replace_answers(api, events, lambda text: redact(text, secrets))  # A key may span two events.
    replies, error = read_replies(api, events)
    if why := unfinished_turn(events, replies):
        return _Response(replies, why_unchecked=why)
    if error:
        return _Response(replies, f"The server sent an error: {error}")
    # A connection that ends early after the finish reason has lost only the token counts.
    if capture.is_abandoned or all(reply.finished for reply in replies):
        return _Response(replies)
    return _Response(replies, capture.failure or "The response ended without a complete reply.")


def _request(request: RequestBody, recipe: Recipe) -> Request:
    temperature = request.body.get("temperature")
    return Request(
        messages=request.messages,
        mode=recipe.model.mode,
        temperature=temperature if isinstance(temperature, int | float) else None,
        max_tokens=request.token_limit,
    )


def _note(checked: CheckedCall) -> str | None:
    if (answer := checked.worst) is None:
        return checked.why_unchecked
    if len(checked.answers) > 1:
        several = f"The reply held {len(checked.answers)} answers. All were checked, and the worst is shown."
        return f"{several} {answer.note}" if answer.note else several
    return answer.note
