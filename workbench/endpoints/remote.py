"""A model behind an OpenAI-compatible endpoint."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter

from workbench.core.messages import Event, Message, Model, OnEvent, Reply, Request, ignore
from workbench.core.values import Json
from workbench.endpoints.backoff import resending
from workbench.endpoints.downgrade import downgrade
from workbench.endpoints.error_messages import explain
from workbench.endpoints.limits import Limiter, Limits, estimate_tokens
from workbench.endpoints.presets import Endpoint
from workbench.endpoints.prices import price
from workbench.endpoints.request_body import PreparedRequest, prepare_request
from workbench.endpoints.transport import Transport
from workbench.providers import chat, responses
from workbench.providers.errors import ApiError
from workbench.providers.reply_builder import ReplyBuilder, pick
from workbench.schema.object_root import unwrap


class _Progress:
    """Passes on the events of one call to `complete`, and tracks its time and number of sends."""

    def __init__(self, on_event: OnEvent) -> None:
        self._on_event = on_event
        self._is_showing = False
        self.seconds = 0.0
        self.sends = 0

    def __call__(self, event: Event) -> None:
        self._is_showing = event.kind != "restart"
        self._on_event(event)

    def clear(self) -> None:
        """Tell the listener to discard what it shows, such as a partial reply or a waiting message."""
        if self._is_showing:
            self(Event(kind="restart"))


class RemoteModel(Model):
    def __init__(self, name: str, endpoint: Endpoint, model: str, key: str | None, limits: Limits) -> None:
        self.name = name
        self._model = model
        self._key = key
        self._configured = endpoint
        self._endpoint = endpoint  # Replaced by simpler settings when the server rejects a parameter.
        self._limiter = Limiter(limits)
        self._transport = Transport(endpoint, key)
        self._signatures: dict[str, Json] = {}

    async def __aexit__(self, *_: object) -> None:
        await self._transport.aclose()

    async def complete(self, request: Request, on_event: OnEvent | None = None) -> Reply:
        progress = _Progress(on_event or ignore)
        request = replace(request, messages=tuple(map(self._with_signatures, request.messages)))
        began = perf_counter()
        async with self._limiter.slot(progress):
            send = resending(self._endpoint, progress).wraps(self._send_with_downgrades)
            try:
                prepared, reply = await send(request, progress)
            except ApiError as failure:
                raise explain(failure, self._endpoint, self._key, progress.sends) from None
        waited = perf_counter() - began - progress.seconds
        self._signatures |= {call.id: call.extra for call in reply.calls.values() if call.extra}
        text = unwrap(reply.text) if prepared.wrapped else reply.text
        if text != reply.text:
            progress.clear()
            progress(Event(kind="text", text=text))
        return Reply(
            text=text,
            finish_reason=reply.finish_reason,
            model=self.name,
            lookups=reply.lookups,
            reasoning=reply.reasoning,
            refusal=reply.refusal,
            prompt_tokens=reply.prompt_tokens,
            completion_tokens=reply.completion_tokens,
            cost=await self._cost(reply),
            seconds=progress.seconds,
            waited=waited,
            resends=progress.sends - 1,
            notes=(*prepared.notes, *self._notes(request, reply)),
        )

    async def _send_with_downgrades(
        self, request: Request, progress: _Progress
    ) -> tuple[PreparedRequest, ReplyBuilder]:
        """Send the request, and send it again with simpler settings if a parameter is rejected."""
        progress.sends += 1
        tried = set()
        while True:
            endpoint = self._endpoint
            tried.add(endpoint)
            prepared = prepare_request(endpoint, self._model, request)
            try:
                return prepared, await self._send(endpoint, prepared, request, progress)
            except ApiError as failure:
                progress.clear()
                if attached := _reply_in_error(failure, request, progress):
                    return prepared, attached
                simpler = downgrade(endpoint, prepared, failure)
                if simpler is None or simpler in tried:
                    raise
                if self._endpoint == endpoint:  # Keep any change made by a concurrent request.
                    self._endpoint = simpler

    async def _send(
        self, endpoint: Endpoint, prepared: PreparedRequest, request: Request, progress: _Progress
    ) -> ReplyBuilder:
        estimate = estimate_tokens(prepared.body) + (request.max_tokens or 0)
        await self._limiter.wait_for_rate(estimate, progress)
        progress.clear()
        reply = ReplyBuilder(progress)
        read = responses.read if endpoint.api == "responses" else chat.read
        began = perf_counter()
        try:
            streamed = await self._transport.post(prepared, lambda data: read(data, reply))
        except ApiError as failure:
            # Once the finish reason has arrived, a broken stream loses only the usage figures.
            if not (reply.finished and failure.kind in ("incomplete", "deadline")):
                raise
        finally:
            progress.seconds += perf_counter() - began
        if not reply.finished:
            why = "the stream ended with no finish reason" if streamed else "the response contained no reply"
            raise ApiError("incomplete", why)
        self._limiter.record_usage(estimate, (reply.prompt_tokens or 0) + (reply.completion_tokens or 0))
        return reply

    def _with_signatures(self, message: Message) -> Message:
        """Restore the signatures on earlier tool calls. Gemini rejects a conversation without them."""
        calls = [
            {**call, "extra_content": self._signatures[call["id"]]}
            if call["id"] in self._signatures
            else call
            for call in message.get("tool_calls") or ()
        ]
        return {**message, "tool_calls": calls} if calls else message

    async def _cost(self, reply: ReplyBuilder) -> float | None:
        provider, prompt, completion = self._endpoint.prices, reply.prompt_tokens, reply.completion_tokens
        if provider is None or prompt is None or completion is None:
            return None
        # Try the model name in the response first: the requested one may be an alias or a deployment.
        for model in dict.fromkeys((reply.model or self._model, self._model)):
            cost = await asyncio.to_thread(  # Loading the price list would block the event loop.
                price, provider, model, prompt=prompt, completion=completion, cached=reply.cached_tokens
            )
            if cost is not None:
                return cost
        return None

    def _notes(self, request: Request, reply: ReplyBuilder) -> Iterator[str]:
        yield from reply.notes
        now, before = self._endpoint, self._configured
        if now.api != before.api:
            yield f"{now.name} refused this over Chat Completions, so the Responses API was used."
        if now.token_parameter != before.token_parameter:
            yield f"{now.name} refused {before.token_parameter}, so {now.token_parameter} was sent."
        if now.stream != before.stream:
            yield f"{now.name} refused to stream, so the reply came in one piece."
        if reply.prompt_tokens is None:
            yield "The endpoint reported no usage, so tokens and cost are unknown."
        if reply.finish_reason == "length" and (reply.reasoning or reply.reasoning_tokens):
            yield "Reasoning used up part of the token limit. Raise the limit."
        if request.mode == "tool" and reply.text and not reply.calls:
            yield "The model answered in plain text, not through the tool."


def _reply_in_error(failure: ApiError, request: Request, emit: OnEvent) -> ReplyBuilder | None:
    """Groq reports a model's bad JSON as an error with the text attached. Treat that text as the reply."""
    text = pick(failure.body, str, "failed_generation")
    if text is None:
        return None
    cut_off = text.startswith("max completion tokens reached")
    is_lookup = pick(failure.body, str, "code") == "tool_use_failed" and any(
        tool.name in text for tool in request.tools
    )
    reply = ReplyBuilder(emit)
    reply.add_content("" if cut_off or is_lookup else text)
    reply.finish("length" if cut_off else None)
    problem = "a malformed call to a look-up tool" if is_lookup else "this reply, and quoted it in the error"
    reply.notes = (f"The endpoint rejected {problem}.",)
    return reply
