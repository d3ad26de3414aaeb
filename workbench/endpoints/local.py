"""Runs a Hugging Face chat model in this process, without a key or server. Needs the `local` extra."""

import asyncio
import re
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
from time import perf_counter

from workbench.core.attachments import message_text
from workbench.core.messages import EndpointError, Event, Model, OnEvent, Reply, Request, ignore
from workbench.core.values import dump, printable, shorten
from workbench.endpoints.request_body import PreparedRequest

LOCAL = "local/"
DEFAULT_MAX_TOKENS = 1024

# Accept only a Hub id and never a file path, because the name may come from an untrusted recipe.
_HUB_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9][\w.-]{0,95}", re.ASCII)

# Generating one reply uses every core, so all requests share one worker thread.
_WORKER = ThreadPoolExecutor(max_workers=1, thread_name_prefix="local-model")
_QUEUED: set[Future[Reply]] = set()


class _Cancelled(BaseException):
    """Stops the worker after a cancellation. A BaseException, so that libraries do not catch it."""


def prepare_local_request(name: str, request: Request) -> PreparedRequest:
    notes = []
    if request.mode != "text":
        notes.append(f"A local/ model has no {request.mode} mode, so only the prompt asked for JSON.")
    if request.tools:
        notes.append("A local/ model cannot call tools, so the look-ups were left out.")
    parts = (
        part for each in request.messages if isinstance(each.get("content"), list) for part in each["content"]
    )
    if any("text" not in part for part in parts):
        raise EndpointError(
            "A local/ model takes only text. To send images, serve the model with llama.cpp or Ollama."
        )
    if unused := [
        key
        for key in ("reasoning_effort", "seed", "top_p", "stop", "logprobs", "extra_body")
        if getattr(request, key) not in (None, {}) and getattr(request, key) is not False
    ]:
        notes.append(f"A local/ model does not take {', '.join(unused)}, so that was left out.")
    messages = [
        {"role": message["role"], "content": printable(message_text(message))} for message in request.messages
    ]
    body = {
        "model": name.removeprefix(LOCAL),
        "messages": messages,
        "temperature": request.temperature,
        "max_tokens": request.max_tokens or DEFAULT_MAX_TOKENS,
    }
    return PreparedRequest(path="", body=body, notes=tuple(notes), wrapped=False)


class LocalModel(Model):
    def __init__(self, name: str) -> None:
        if not _HUB_ID.fullmatch(name.removeprefix(LOCAL)):
            raise EndpointError(
                f"{dump(shorten(name))} is not a Hugging Face Hub model id. Write local/OWNER/NAME, "
                "such as local/HuggingFaceTB/SmolLM2-360M-Instruct."
            )
        if not (find_spec("torch") and find_spec("transformers")):
            raise EndpointError(
                f"{name} needs torch and transformers, which come with the `local` extra. In the project's "
                "folder, use `uv run --extra local workbench` or `pip install '.[local]'`."
            )
        self.name = name

    async def complete(
        self, request: Request, on_event: OnEvent | None = None, *, max_requests: int | None = None
    ) -> Reply:
        emit = on_event or ignore
        prepared = prepare_local_request(self.name, request)
        loop = asyncio.get_running_loop()
        stopped = threading.Event()

        def report(event: Event | None) -> None:
            """The worker calls this after every token, so it is also where a cancellation takes effect."""
            if stopped.is_set():
                raise _Cancelled
            if event:
                loop.call_soon_threadsafe(lambda: stopped.is_set() or emit(event))

        def work() -> Reply:
            report(Event(kind="loading", text=f"Starting {self.name}."))
            from workbench.endpoints.local_generate import generate  # It imports torch, which takes seconds.

            return generate(self.name, prepared.body, report)

        if not all(other.done() for other in _QUEUED.copy()):
            emit(Event(kind="waiting", text="Queued: the local model writes one reply at a time."))
        began = perf_counter()
        future = _WORKER.submit(work)
        _QUEUED.add(future)
        future.add_done_callback(_QUEUED.discard)
        try:
            reply = await asyncio.wrap_future(future)
        finally:
            stopped.set()
        return replace(reply, waited=perf_counter() - began - reply.seconds, notes=prepared.notes)
