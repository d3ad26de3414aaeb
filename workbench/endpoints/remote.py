"""A model behind an HTTP API: one request with its rate limits, resends and downgrades."""

import asyncio
import math
from asyncio import sleep
from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter
from typing import Any, Self

from workbench.core.attachments import has_pictures, message_text
from workbench.core.finish import has_open_brackets
from workbench.core.messages import EndpointError, Event, Model, OnEvent, Reply, Request, ignore
from workbench.core.values import Json
from workbench.endpoints.caching import after_first, with_recent_prefix
from workbench.endpoints.failures import downgrade, explain, reply_in_error
from workbench.endpoints.limits import Limiter, Limits, estimate_tokens
from workbench.endpoints.network_thread import on_network_thread
from workbench.endpoints.ollama import OllamaContext, is_ollama
from workbench.endpoints.presets import Endpoint
from workbench.endpoints.prices import price
from workbench.endpoints.request_body import PreparedRequest, endpoint_for, prepare_request
from workbench.endpoints.resolve import Credentials
from workbench.endpoints.runaway import RunawayError, RunawayGuard
from workbench.endpoints.send_back import ProviderFields
from workbench.providers.bodies import APIS
from workbench.providers.errors import ApiError
from workbench.providers.reply_builder import ReplyBuilder
from workbench.schema.strict import unwrap

MAX_RETRY_AFTER = 120.0  # Seconds. If the server asks for a longer wait, report the error instead.
SLOW_SECONDS = 5.0

_CAUSES = {"unreachable": "The server cannot be reached", "incomplete": "The reply was interrupted"}
_COUNTS = ("prompt_tokens", "completion_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens")
_LONGEST_BACKOFF = 10  # Seconds.

_slow: set[tuple[str | None, str]] = set()  # The address and model of each reply that took SLOW_SECONDS.


class _CallEvents:
    """Passes on the events of one call to `complete`, and tracks its time and its number of requests."""

    def __init__(self, on_event: OnEvent, max_requests: int | None) -> None:
        self._on_event = on_event
        self._is_showing = False
        self.seconds = 0.0
        self.tries = 0  # The first try and each resend, whether or not they reached the server.
        self.requests_left = math.inf if max_requests is None else max_requests
        self.replies: list[ReplyBuilder] = []  # One for each request. An interrupted one is billed too.

    def __call__(self, event: Event) -> None:
        self._is_showing = event.kind != "restart"
        self._on_event(event)

    def count_sent(self) -> None:
        self.requests_left -= 1
        self._on_event(Event(kind="sent"))

    def clear(self) -> None:
        """Tell the listener to discard what it shows, such as a partial reply or a waiting message."""
        if self._is_showing:
            self(Event(kind="restart"))


class RemoteModel(Model):
    """Its private methods run on the network thread."""

    def __init__(
        self, name: str, endpoint: Endpoint, model: str, credentials: Credentials, limits: Limits
    ) -> None:
        self.name = name
        self._model, self._endpoint, self._credentials = model, endpoint, credentials
        self._downgraded: dict[Endpoint, Endpoint] = {}  # The simpler settings that the server accepts.
        self._limiter = Limiter(endpoint, model, limits)
        self._provider_fields = ProviderFields()
        self._ollama = OllamaContext(endpoint, model, credentials)

    async def __aenter__(self) -> Self:
        self._limiter.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._limiter.close()

    async def complete(
        self, request: Request, on_event: OnEvent | None = None, *, max_requests: int | None = None
    ) -> Reply:
        return await on_network_thread(
            lambda emit: self._complete(request, _CallEvents(emit, max_requests)), on_event or ignore
        )

    async def _complete(self, request: Request, progress: _CallEvents) -> Reply:
        request = with_recent_prefix(self._endpoint, self._model, request)
        endpoint = endpoint_for(self._endpoint, self._model, request)
        outgoing = self._provider_fields.restore(request)

        began = perf_counter()
        async with after_first(endpoint, self._model, request, progress), self._limiter.slot(progress):
            await self._ollama.check_request(request)
            try:
                prepared, reply = await self._send_with_resends(endpoint, outgoing, progress)
            except EndpointError as error:
                error.usage = await self._usage(progress.replies)
                raise
            if not reply.ran_away:
                await self._ollama.check_reply(request, reply)
        waited = perf_counter() - began - progress.seconds
        self._provider_fields.remember(request, reply)
        text = unwrap(reply.text) if prepared.wrapped else reply.text
        if text != reply.text:
            progress.clear()
            progress(Event(kind="text", text=text))
        changes = _changes(endpoint, self._downgraded.get(endpoint, endpoint))
        answer = reply.to_reply(self.name, text=text)
        interrupted = [each for each in progress.replies if each is not reply]
        usage: dict[str, Any] = {"cost": await self._cost(reply)}
        if reply.prompt_tokens is not None and any(each.prompt_tokens for each in interrupted):
            usage = await self._usage([*interrupted, reply])
        notes = (*prepared.notes, *reply.notes, *changes, *_reply_notes(request, reply, answer))
        return replace(
            answer,
            default_max_tokens=None
            if request.max_tokens or reply.ran_away
            else prepared.body.get("max_tokens"),
            seconds=progress.seconds,
            waited=waited,
            resends=progress.tries - 1,
            notes=(*notes, *_billing_notes(interrupted)),
            **usage,
        )

    async def _send_with_resends(
        self, endpoint: Endpoint, request: Request, progress: _CallEvents
    ) -> tuple[PreparedRequest, ReplyBuilder]:
        while True:
            try:
                return await self._send_with_downgrades(endpoint, request, progress)
            except ApiError as failure:
                tries = progress.tries
                if tries > endpoint.resends or not _worth_resending(failure):
                    raise explain(failure, endpoint, self._credentials, tries=tries) from None
                self._require_budget(failure, endpoint, progress)
                seconds = max(min(2 ** (tries - 1), _LONGEST_BACKOFF), failure.retry_after or 0)
                cause = _CAUSES.get(failure.kind, "The server failed")
                if failure.status:
                    cause = f"HTTP {failure.status}"
            again = f"sending again in {seconds:.3g} s ({tries} of {endpoint.resends})"
            progress(Event(kind="waiting", text=f"{cause}; {again}."))
            await sleep(seconds)

    async def _send_with_downgrades(
        self, configured: Endpoint, request: Request, progress: _CallEvents
    ) -> tuple[PreparedRequest, ReplyBuilder]:
        """Send the request, and send it again with simpler settings if a parameter is rejected."""
        progress.tries += 1
        endpoint = self._downgraded.get(configured, configured)
        tried = set()
        is_whole = self._may_come_whole(endpoint, request, progress)
        while True:
            tried.add(endpoint)
            used = replace(endpoint, stream=False) if is_whole else endpoint
            prepared = prepare_request(used, self._model, request)
            try:
                reply = await self._send(used, prepared, request, progress)
            except ApiError as failure:
                progress.clear()
                if quoted := reply_in_error(failure, request, progress):
                    return prepared, quoted
                if is_whole and failure.wants_stream:
                    self._require_budget(failure, endpoint, progress)
                    is_whole = False
                    continue
                simpler = downgrade(endpoint, prepared, failure)
                if simpler is None or simpler in tried:
                    if failure.is_temporary:  # The parameters were accepted, so the resend keeps them.
                        self._downgraded[configured] = endpoint
                    raise
                if progress.requests_left < 1:  # Or every later input would be refused in the same way.
                    self._downgraded[configured] = simpler
                self._require_budget(failure, endpoint, progress)
                endpoint = simpler
            else:
                if len(tried) > 1:  # Keep a downgrade only once it has worked.
                    self._downgraded[configured] = endpoint
                return prepared, reply

    def _require_budget(self, failure: ApiError, endpoint: Endpoint, progress: _CallEvents) -> None:
        if progress.requests_left < 1:
            raise explain(
                failure, endpoint, self._credentials, tries=progress.tries, is_over_budget=True
            ) from None

    def _may_come_whole(self, endpoint: Endpoint, request: Request, progress: _CallEvents) -> bool:
        """Whether to ask for the reply in one piece, which costs less to read than a stream.

        A resend is always a stream, in case a gateway gave up on the silence.
        """
        if not endpoint.stream or request.is_watched or progress.tries > 1 or not _is_short(request):
            return False
        # Only a stream shows that a reply runs away, and its cost is nothing beside a provider's own time.
        # An unnamed server may be so fast that it does matter, so it has until its first slow reply.
        is_slow = bool(endpoint.family) or is_ollama(endpoint) or (endpoint.base_url, self._model) in _slow
        return request.max_tokens is not None or not is_slow

    async def _send(
        self, endpoint: Endpoint, prepared: PreparedRequest, request: Request, progress: _CallEvents
    ) -> ReplyBuilder:
        # aiohttp is slow to import, which must not block the caller's event loop.
        from workbench.endpoints.transport import post

        reserved = await self._limiter.wait_for_rate(lambda: _most_tokens(request), progress)
        progress.clear()
        reply = ReplyBuilder(progress, request.answer_tool)
        progress.replies.append(reply)
        guard = RunawayGuard(request) if request.max_tokens is None else None

        def read(data: Json) -> None:
            APIS[endpoint.api].read(data, reply)
            if guard:
                guard.check(reply)

        began, ending = perf_counter(), None
        try:
            ending = await post(endpoint, self._credentials, prepared, read=read, on_sent=progress.count_sent)
        except RunawayError as error:
            _end_runaway(request, reply, str(error))
        except ApiError as failure:
            # Once the finish reason has arrived, a broken stream loses only the usage figures.
            if not (reply.finished and failure.kind in ("incomplete", "deadline")):
                raise
        finally:
            seconds = perf_counter() - began
            progress.seconds += seconds
            if seconds >= SLOW_SECONDS:
                _slow.add((endpoint.base_url, self._model))
        if not reply.finished and ending == "done" and _seems_whole(reply):
            reply.finish(None)
            reply.notes = ("The endpoint gave no finish reason, so it is unknown why the model stopped.",)
        if not reply.finished and ending == "body":
            raise ApiError("incomplete", "the response contained no reply")
        if not reply.finished:
            advice = "If that always happens, set `stream: false` for this endpoint or model"
            raise ApiError("incomplete", f"the stream ended with no finish reason. {advice}")
        reply.correct_finish_reason(prepared.body)
        self._limiter.record_usage(reserved, (reply.prompt_tokens or 0) + (reply.completion_tokens or 0))
        return reply

    async def _usage(self, replies: list[ReplyBuilder]) -> dict[str, Any]:
        """The fields of a `Reply` that total what the endpoint stated. Empty if it stated nothing."""
        billed = [
            replace(reply, completion_tokens=reply.completion_tokens or 0)
            for reply in replies
            if reply.prompt_tokens is not None
        ]
        if not billed:
            return {}
        costs = [await self._cost(reply) for reply in billed]
        counts = {name: sum(getattr(reply, name) for reply in billed) for name in _COUNTS}
        return counts | {"cost": None if None in costs else sum(filter(None, costs))}

    async def _cost(self, reply: ReplyBuilder) -> float | None:
        if reply.cost is not None or self._endpoint.prices is None:
            return reply.cost
        # Loading the price list would delay every other stream.
        return await asyncio.to_thread(price, self._endpoint.prices, self._model, reply)


def _end_runaway(request: Request, reply: ReplyBuilder, note: str) -> None:
    """Endpoints send the usage last, and without an estimate no cost could be counted."""
    reply.finish("length")
    reply.ran_away, reply.notes = True, (note,)
    reply.prompt_tokens = reply.prompt_tokens or _most_tokens(request)
    reply.completion_tokens = estimate_tokens([*reply.logged_texts, reply.reasoning])


def _is_short(request: Request) -> bool:
    """Whether the reply should come well within the minute after which many gateways hang up."""
    has_long_input = len(message_text(request.messages[-1])) > 4000 or has_pictures(request.messages)
    return not (has_long_input or request.reasoning_effort or (request.max_tokens or 0) > 4096)


def _most_tokens(request: Request) -> int:
    tools = [[tool.description, tool.parameters] for tool in request.tools]
    return estimate_tokens([request.messages, request.schema, tools]) + (request.max_tokens or 0)


def _seems_whole(reply: ReplyBuilder) -> bool:
    """Some servers never send a finish reason, but some gateways also send [DONE] after a broken stream."""
    text = "".join(reply.logged_texts)
    return reply.prompt_tokens is not None or (bool(text) and not has_open_brackets(text))


def _changes(before: Endpoint, now: Endpoint) -> Iterator[str]:
    if now.api != before.api and now.api == "responses":
        yield f"{now.name} refused this over Chat Completions, so the Responses API was used."
    if now.token_parameter != before.token_parameter:
        yield f"{now.name} refused {before.token_parameter}, so {now.token_parameter} was sent."
    if now.stream != before.stream:
        yield f"{now.name} refused to stream, so the reply came in one piece."


def _reply_notes(request: Request, reply: ReplyBuilder, answer: Reply) -> Iterator[str]:
    if reply.prompt_tokens is None:
        yield "The endpoint reported no usage, so tokens and cost are unknown."
    has_thought = reply.reasoning or reply.reasoning_tokens or answer.ran_out_thinking
    if reply.finish_reason == "length" and has_thought and not reply.ran_away:
        yield "Reasoning used up part of the token limit. Raise the limit."
    if request.logprobs and answer.text and not answer.logprobs:
        yield "The endpoint gave no logprobs for this reply."
    if request.mode == "tool" and reply.text and not reply.calls:
        yield "The model answered in plain text, not through the tool."
    if "tools" in request.extra_body and not request.tools and reply.lookups:
        yield f"The model called {reply.lookups[0].name}, a tool that the recipe offers but cannot run."


def _billing_notes(interrupted: list[ReplyBuilder]) -> Iterator[str]:
    if any(reply.prompt_tokens for reply in interrupted):
        yield "Tokens and cost include the usage that an interrupted reply stated."
    if any(reply.prompt_tokens is None and (reply.text or reply.reasoning) for reply in interrupted):
        yield "Tokens and cost leave out an interrupted reply that stated no usage. It may be billed."


def _worth_resending(failure: ApiError) -> bool:
    if failure.is_permanent or (failure.retry_after or 0) > MAX_RETRY_AFTER:
        return False
    return failure.is_temporary if failure.should_retry is None else failure.should_retry
