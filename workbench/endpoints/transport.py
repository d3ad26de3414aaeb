"""Sends HTTP requests with the openai SDK, without its retries, redirects or environment credentials.

Use this module only on the network thread, which owns the connection pool.
"""

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from contextvars import ContextVar
from email.utils import parsedate_to_datetime
from functools import cache, lru_cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, Literal, TypeAlias

import httpx2
import openai

from workbench.core.messages import EndpointError
from workbench.core.values import Json
from workbench.endpoints.presets import Endpoint
from workbench.endpoints.request_body import PreparedRequest
from workbench.endpoints.resolve import Credentials
from workbench.providers.errors import ApiError

MAX_BYTES = 64_000_000  # Generous, because a stream uses a few hundred bytes for each token.

# How a response ended: it was not a stream, the stream ended with [DONE], or it ended without that.
Ending: TypeAlias = Literal["body", "done", "closed"]

_DRAIN_SECONDS = 0.25
_SDK_VARIABLES = ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_CUSTOM_HEADERS")

# All endpoints share one HTTP client, so its request hook reads the details of each call from here.
_call: ContextVar[tuple[Endpoint, Credentials, Callable[[], None]]] = ContextVar("call")


async def post(
    endpoint: Endpoint,
    credentials: Credentials,
    prepared: PreparedRequest,
    *,
    read: Callable[[Json], None],
    on_sent: Callable[[], None],
) -> Ending:
    """Give `read` each event of a stream, or the whole body. `on_sent` is called if a server is reached."""
    _call.set((endpoint, credentials, on_sent))
    with _as_api_errors():
        async with asyncio.timeout(endpoint.deadline):
            # Ask for the raw response: the SDK hides [DONE], and does not validate its own classes.
            response = await _sdk(endpoint).post(
                prepared.path, body=prepared.body, cast_to=httpx2.Response, stream=True
            )
            async with aclosing(response):
                # Check the content type, because some servers answer a stream request with plain JSON.
                if "text/event-stream" in response.headers.get("content-type", "").lower():
                    return await _read_stream(response, read)
                read(_parse(await response.aread(), "the body"))
                return "body"


async def fetch(
    endpoint: Endpoint,
    credentials: Credentials,
    path: str,
    *,
    query: dict[str, str] | None = None,
    body: Json = None,
) -> Json:
    """Ask the server about itself. With a `body`, this is a POST."""
    _call.set((endpoint, credentials, lambda: None))
    with _as_api_errors():
        async with asyncio.timeout(endpoint.deadline):
            sdk = _sdk(endpoint)
            if body is None:
                response = await sdk.get(path, cast_to=httpx2.Response, options={"params": query or {}})
            else:
                response = await sdk.post(path, cast_to=httpx2.Response, body=body)
            return _parse(response.content, "the body")


async def _read_stream(response: httpx2.Response, read: Callable[[Json], None]) -> Ending:
    events: Any = aiter(httpx2.EventSource(response, max_event_size=None))
    async with aclosing(events):
        async for event in events:
            if event.data.startswith("[DONE]"):
                # The connection is reused only if the body is read to its end, but a server may not end it.
                with suppress(TimeoutError, httpx2.RequestError):
                    async with asyncio.timeout(_DRAIN_SECONDS):
                        await anext(events, None)
                return "done"
            if event.data:
                read(_parse(event.data.encode(), "an event of the stream"))
    return "closed"


def _sdk(endpoint: Endpoint) -> openai.AsyncOpenAI:
    return _new_sdk(asyncio.get_running_loop(), endpoint.base_url, *map(os.environ.get, _SDK_VARIABLES))


@lru_cache(maxsize=64)
def _new_sdk(loop: asyncio.AbstractEventLoop, base_url: str, *variables: str | None) -> openai.AsyncOpenAI:
    """The SDK reads its environment variables once, so their values are part of the cache key."""
    return openai.AsyncOpenAI(
        base_url=base_url,
        api_key="none",  # Given None, the SDK would send OPENAI_API_KEY to any address.
        max_retries=0,
        # The SDK's timeout restarts on every read, so `post` sets a deadline for the whole reply.
        timeout=httpx2.Timeout(None, connect=10),
        http_client=_http_client(loop),
    )


@cache
def _http_client(loop: asyncio.AbstractEventLoop) -> httpx2.AsyncClient:
    """Creating one loads the CA certificates, which takes far longer than a request to a local server."""
    return openai.DefaultAsyncHttpxClient(
        follow_redirects=False,
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),  # Callers with different keys share it.
        event_hooks={"request": [_prepare], "response": [_limit_size]},
    )


async def _prepare(request: httpx2.Request) -> None:
    endpoint, credentials, on_sent = _call.get()
    if endpoint.key_variable != "OPENAI_API_KEY":
        # Drop the headers that the SDK adds from OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and so on.
        own = {"Host": request.url.netloc.decode(), "User-Agent": "structured-output-workbench"}
        if request.content:
            own |= {"Content-Type": "application/json", "Content-Length": str(len(request.content))}
        request.headers = httpx2.Headers(own)
    if credentials.key:
        request.headers["Authorization"] = f"Bearer {credentials.key}"
    if "anthropic" in (endpoint.family, endpoint.api):  # Its model list needs these headers too.
        request.headers["anthropic-version"] = "2023-06-01"
        if credentials.key:
            request.headers["x-api-key"] = credentials.key
    request.headers.update(credentials.headers)

    async def trace(step: str, details: dict[str, Any]) -> None:
        if step.endswith("send_request_body.started") and details["request"].method == b"POST":
            on_sent()

    request.extensions["trace"] = trace


def _parse(text: bytes, what: str) -> Json:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        is_cut_short = what != "the body" or text.lstrip()[:1] in (b"{", b"")
        raise ApiError("incomplete" if is_cut_short else "wrong_api", f"{what} was not JSON") from None
    if isinstance(data, dict) and data.get("error"):
        raise ApiError.from_body(data)
    return data


@contextmanager
def _as_api_errors() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise ApiError("deadline") from None
    except openai.APIStatusError as error:
        headers = error.response.headers
        if error.response.is_redirect:
            raise ApiError("redirect", headers.get("location", ""), status=error.status_code) from None
        failure = ApiError.from_body(error.body, error.status_code)
        if "html" in headers.get("content-type", ""):
            failure.detail = ""  # An HTML error page adds nothing useful to the status code.
        failure.retry_after = _retry_after(headers) or failure.retry_after
        failure.should_retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
        raise failure from None
    except (openai.APIConnectionError, httpx2.RequestError) as error:
        cause = error.__cause__ if isinstance(error, openai.APIError) else error
        never_arrived = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
        raise ApiError("unreachable" if never_arrived else "incomplete", str(cause or "")) from None


def _retry_after(headers: httpx2.Headers) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


async def _limit_size(response: httpx2.Response) -> None:
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _SizeLimitedStream(response.stream)


class _SizeLimitedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_BYTES:
                raise EndpointError(
                    f"The endpoint sent over {MAX_BYTES:,} bytes and was stopped. "
                    "Check the base URL, and set a token limit in the recipe."
                )
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
