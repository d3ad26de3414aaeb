"""A model behind an OpenAI-compatible endpoint."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter
from typing import Self

from workbench.core.messages import Event, Message, OnEvent, Reply, Request, ignore
from workbench.core.values import Json
from workbench.endpoints.backoff import resending
from workbench.endpoints.downgrade import adapt
from workbench.endpoints.faults import explain
from workbench.endpoints.limits import Gate, Limits, estimate_tokens
from workbench.endpoints.presets import Endpoint
from workbench.endpoints.prices import price
from workbench.endpoints.transport import Transport
from workbench.endpoints.wire import Wire, to_wire
from workbench.providers import chat, responses
from workbench.providers.faults import Fault
from workbench.providers.reply_builder import Draft, pick
from workbench.schema.object_root import unwrap


class _Progress:
    """One call to `complete`: its events, and the time that it has spent with the endpoint."""

    def __init__(self, on_event: OnEvent) -> None:
        self._on_event = on_event
        self._stale = False
        self.seconds = 0.0
        self.sends = 0

    def __call__(self, event: Event) -> None:
        self._stale = event.kind != "restart"
        self._on_event(event)

    def clear(self) -> None:
        """Take back what the watcher was last told: half a reply, or that we are waiting."""
        if self._stale:
            self(Event(kind="restart"))


class RemoteModel:
    def __init__(self, name: str, endpoint: Endpoint, model: str, key: str | None, limits: Limits) -> None:
        self.name = name
        self._model = model
        self._key = key
        self._configured = endpoint
        self._endpoint = endpoint  # With what its refusals have taught us.
        self._gate = Gate(limits)
        self._transport = Transport(endpoint, key)
        self._signatures: dict[str, Json] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.aclose()

    async def complete(self, request: Request, on_event: OnEvent | None = None) -> Reply:
        progress = _Progress(on_event or ignore)
        request = replace(request, messages=tuple(map(self._signed, request.messages)))
        began = perf_counter()
        async with self._gate.turn(progress):
            negotiate = resending(self._endpoint, progress).wraps(self._negotiate)
            try:
                wire, draft = await negotiate(request, progress)
            except Fault as fault:
                raise explain(fault, self._endpoint, self._key, progress.sends) from None
        waited = perf_counter() - began - progress.seconds
        self._signatures |= {call.id: call.extra for call in draft.calls.values() if call.extra}
        text = unwrap(draft.text) if wire.wrapped else draft.text
        if text != draft.text:
            progress.clear()
            progress(Event(kind="text", text=text))
        return Reply(
            text=text,
            finish_reason=draft.finish_reason,
            model=self.name,
            lookups=draft.lookups,
            reasoning=draft.reasoning,
            refusal=draft.refusal,
            prompt_tokens=draft.prompt_tokens,
            completion_tokens=draft.completion_tokens,
            cost=await self._cost(draft),
            seconds=progress.seconds,
            waited=waited,
            resends=progress.sends - 1,
            notes=(*wire.notes, *self._remarks(request, draft)),
        )

    async def _negotiate(self, request: Request, progress: _Progress) -> tuple[Wire, Draft]:
        """Send the request, in a plainer dialect each time that a parameter is refused."""
        progress.sends += 1
        tried = set()
        while True:
            endpoint = self._endpoint
            tried.add(endpoint)
            wire = to_wire(endpoint, self._model, request)
            try:
                return wire, await self._send(endpoint, wire, request, progress)
            except Fault as fault:
                progress.clear()
                if salvaged := _salvage(fault, request, progress):
                    return wire, salvaged
                plainer = adapt(endpoint, wire, fault)
                if plainer is None or plainer in tried:
                    raise
                if self._endpoint == endpoint:  # Otherwise a concurrent request has learnt it, or more.
                    self._endpoint = plainer

    async def _send(self, endpoint: Endpoint, wire: Wire, request: Request, progress: _Progress) -> Draft:
        estimate = estimate_tokens(wire.body) + (request.max_tokens or 0)
        await self._gate.spend(estimate, progress)
        progress.clear()
        draft = Draft(progress)
        read = responses.read if endpoint.api == "responses" else chat.read
        began = perf_counter()
        try:
            streamed = await self._transport.post(wire, lambda data: read(data, draft))
        except Fault as fault:
            if not (draft.finished and fault.kind in ("broken", "deadline")):  # Else only the usage was lost.
                raise
        finally:
            progress.seconds += perf_counter() - began
        if not draft.finished:
            raise Fault(
                "broken", "the stream ended with no finish reason" if streamed else "it held no reply"
            )
        self._gate.settle(estimate, (draft.prompt_tokens or 0) + (draft.completion_tokens or 0))
        return draft

    def _signed(self, message: Message) -> Message:
        """Gemini refuses a conversation whose tool calls have lost the signatures that they came with."""
        calls = [
            {**call, "extra_content": self._signatures[call["id"]]}
            if call["id"] in self._signatures
            else call
            for call in message.get("tool_calls") or ()
        ]
        return {**message, "tool_calls": calls} if calls else message

    async def _cost(self, draft: Draft) -> float | None:
        provider, prompt, completion = self._endpoint.prices, draft.prompt_tokens, draft.completion_tokens
        if provider is None or prompt is None or completion is None:
            return None
        # The endpoint's own name for the model comes first: ours may be an alias or an Azure deployment.
        for model in dict.fromkeys((draft.model or self._model, self._model)):
            cost = await asyncio.to_thread(  # Loading the price list would hold up every other stream.
                price, provider, model, prompt=prompt, completion=completion, cached=draft.cached_tokens
            )
            if cost is not None:
                return cost
        return None

    def _remarks(self, request: Request, draft: Draft) -> Iterator[str]:
        yield from draft.notes
        now, before = self._endpoint, self._configured
        if now.api != before.api:
            yield f"{now.name} refused this over Chat Completions, so the Responses API was used."
        if now.token_parameter != before.token_parameter:
            yield f"{now.name} refused {before.token_parameter}, so {now.token_parameter} was sent."
        if now.stream != before.stream:
            yield f"{now.name} refused to stream, so the reply came in one piece."
        if draft.prompt_tokens is None:
            yield "The endpoint reported no usage, so tokens and cost are unknown."
        if draft.finish_reason == "length" and (draft.reasoning or draft.reasoning_tokens):
            yield "Reasoning used up part of the token limit. Raise the limit."
        if request.mode == "tool" and draft.text and not draft.calls:
            yield "The model answered in plain text, not through the tool."


def _salvage(fault: Fault, request: Request, emit: OnEvent) -> Draft | None:
    """Groq reports a model's bad JSON as an error with the text attached. That is a reply, not a fault."""
    text = pick(fault.error, str, "failed_generation")
    if text is None:
        return None
    cut_off = text.startswith("max completion tokens reached")
    is_lookup = pick(fault.error, str, "code") == "tool_use_failed" and any(
        tool.name in text for tool in request.tools
    )
    draft = Draft(emit)
    draft.add_content("" if cut_off or is_lookup else text)
    draft.finish("length" if cut_off else None)
    draft.notes.append(
        "The endpoint rejected a malformed call to a look-up tool."
        if is_lookup
        else "The endpoint rejected what the model wrote; this is the text that it returned with the error."
    )
    return draft
