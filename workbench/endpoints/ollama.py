"""Finds out whether Ollama read the whole prompt.

To fit its context, Ollama drops the oldest messages and then the start of the text, and its
OpenAI-compatible API does not say so. Its own API can be asked to refuse such a prompt instead.
"""

from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

from workbench.core.attachments import message_text
from workbench.core.messages import ContextOverflowError, Request
from workbench.core.values import Json, printable
from workbench.endpoints.limits import estimate_tokens
from workbench.endpoints.presets import Endpoint
from workbench.endpoints.resolve import Credentials
from workbench.providers.errors import ApiError
from workbench.providers.fields import pick
from workbench.providers.reply_builder import ReplyBuilder

_PORT = 11434
_FINGERPRINT = "fp_ollama"
_SMALLEST_CONTEXT = 2048  # The lowest default that Ollama has had.
_ALWAYS_FITS = 256  # Tokens, even where a user has lowered the context.
_TEMPLATE_TOKENS = 16  # The most that a chat template usually adds to one message.


def is_ollama(endpoint: Endpoint) -> bool:
    return endpoint.family == "ollama" or urlsplit(endpoint.base_url or "").port == _PORT


def own_api(endpoint: Endpoint) -> Endpoint:
    """A local server has its own API beside the OpenAI-compatible one."""
    return replace(endpoint, base_url=(endpoint.base_url or "").removesuffix("/v1"))


class OllamaContext:
    """The context of one model, which may turn out to be Ollama's. Use it on the network thread."""

    def __init__(self, endpoint: Endpoint, model: str, credentials: Credentials) -> None:
        self._endpoint, self._model, self._credentials = endpoint, model, credentials
        self._is_ollama = is_ollama(endpoint)
        self._size: int | None = None
        self._knows_size = False  # Or that the server does not tell.

    async def size(self) -> int | None:
        """The tokens that it holds. That depends on the server's memory, so the model is loaded first."""
        if not self._knows_size:
            with suppress(ApiError):
                self._size = await self._loaded_size()
                if self._size is None:
                    await self._ask("/api/chat", {"model": self._model, "messages": []})
                    self._size = await self._loaded_size()
            self._knows_size = True
        return self._size

    async def check_request(self, request: Request) -> None:
        """Refuse a prompt that is too long before minutes are spent on a part of it."""
        if not self._is_ollama:
            return
        tokens = estimate_tokens(list(map(message_text, request.messages)))
        if tokens < _SMALLEST_CONTEXT:
            return
        size = await self.size()
        if size and tokens > size and await self._is_refused(request):
            raise self._overflow("The prompt does not")

    async def check_reply(self, request: Request, reply: ReplyBuilder) -> None:
        """Raise if the reply was written without a part of the prompt."""
        self._is_ollama = self._is_ollama or reply.fingerprint == _FINGERPRINT
        if not self._is_ollama:
            return
        sizes = [len(printable(message_text(each)).encode()) + _TEMPLATE_TOKENS for each in request.messages]
        read, written = reply.prompt_tokens or 0, reply.completion_tokens or 0
        most = max(sum(sizes), read)  # No token is shorter than a byte.
        if most + written < (_ALWAYS_FITS if reply.fingerprint == _FINGERPRINT else _SMALLEST_CONTEXT):
            return
        size = await self.size()
        if size and read + written > size:  # Ollama made room while it wrote, by forgetting the start.
            raise self._overflow("The prompt and the reply together do not")
        if most < (size or _SMALLEST_CONTEXT):
            return
        # Ollama drops no more than it must, and keeps at least half of a text that it cuts.
        if size and read and read + max(sizes[:-1], default=0) < size and read < size // 3:
            return
        is_refused = await self._is_refused(request)
        if is_refused is None:  # Only the count of tokens is left to go by.
            # Contexts are powers of two, and a text that was cut fills one exactly.
            fills_context = read >= (size or _SMALLEST_CONTEXT) and (
                size is not None or read.bit_count() == 1
            )
            expected = estimate_tokens(list(map(message_text, request.messages)))
            is_refused = fills_context or 0 < read < expected // 2  # Even plain English needs more.
        if is_refused:
            raise self._overflow("The prompt does not")

    async def _is_refused(self, request: Request) -> bool | None:
        """Ollama's own verdict on the prompt's length. None if its own API gives none."""
        messages = [
            {
                "role": message["role"].replace("developer", "system"),
                "content": printable(message_text(message)),
            }
            for message in request.messages
        ]
        tools = [
            {"type": "function", "function": {"name": tool.name, "description": tool.description}}
            for tool in request.tools
        ]
        body = {"model": self._model, "messages": messages, "tools": tools, "stream": False}
        try:
            answer = await self._ask("/api/chat", body | {"truncate": False, "options": {"num_predict": 1}})
        except ApiError as failure:
            return True if failure.kind == "overflow" else None
        read = pick(answer, int, "prompt_eval_count")
        if read is None:
            return None
        return self._size is not None and read >= self._size  # Older versions ignore `truncate`.

    async def _loaded_size(self) -> int | None:
        names = (self._model.lower(), f"{self._model.lower()}:latest")
        for loaded in pick(await self._ask("/api/ps"), list, "models") or ():
            if (pick(loaded, str, "name") or "").lower() in names:
                return pick(loaded, int, "context_length") or None
        return None

    async def _ask(self, path: str, body: Json = None) -> Json:
        from workbench.endpoints.transport import fetch  # aiohttp is slow to import.

        return await fetch(own_api(self._endpoint), self._credentials, path, body=body)

    def _overflow(self, subject: str) -> ContextOverflowError:
        holds = f" of {self._size:,} tokens" if self._size else ""
        return ContextOverflowError(
            f"{subject} fit Ollama's context{holds}, so the model would answer without a part of it. "
            "Start Ollama with a higher OLLAMA_CONTEXT_LENGTH, or send a shorter input or fewer examples.",
            context_tokens=self._size,
        )
